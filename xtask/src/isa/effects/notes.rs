//! What the notes of a row say about its effects.

use anyhow::{Result, bail, ensure};

use super::registers::{Access, FixedRegisters};
use crate::isa::expression::Expression;
use crate::isa::reader::Declarations;
use crate::isa::variables::Binding;
use crate::isa::{Size, first_word, split_list};

/// The words that start a note about effects, other than the names of `effect` lines.
const KEYWORDS: [&str; 18] = [
    "roles",
    "reads",
    "writes",
    "modifies",
    "loads",
    "stores",
    "accesses",
    "prefix",
    "unprefixed",
    "jumps",
    "branches",
    "calls",
    "returns",
    "traps",
    "enters_system",
    "generic",
    "merges",
    "is_prefix",
];

/// How control leaves an instruction. The operands tell a direct transfer from an indirect one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Transfer {
    #[default]
    None,
    Jump,
    Branch,
    Call,
    Return,
    Trap,
    SystemCall,
}

/// What an `accesses` note says.
#[derive(Clone, Copy, Debug)]
pub enum Amount {
    Bytes(i64),
    /// So many bytes for each element of a list of scalable vectors.
    Each(i64),
    Any,
}

#[derive(Clone, Debug, Default)]
pub struct EffectNotes {
    /// For the first operands that are registers: the access, and how many registers it covers.
    pub roles: Option<Vec<(Access, u32)>>,
    pub reads: FixedRegisters,
    pub writes: FixedRegisters,
    pub loads: bool,
    pub stores: bool,
    pub amount: Option<Amount>,
    pub merges: bool,
    pub is_prefix: bool,
    pub takes_prefix: Option<bool>,
    pub prefix_element: Option<Size>,
    pub transfer: Transfer,
    pub is_generic: bool,
}

impl EffectNotes {
    /// Whether `note` is about effects.
    pub fn takes(note: &str, declarations: &Declarations) -> bool {
        let (word, _) = first_word(note);
        KEYWORDS.contains(&word) || declarations.effects.contains_key(word)
    }

    pub fn add(
        &mut self,
        note: &str,
        binding: &Binding<'_>,
        declarations: &Declarations,
    ) -> Result<()> {
        match first_word(note) {
            ("roles", list) => {
                self.roles = Some(list.split_whitespace().map(role).collect::<Result<_>>()?);
            }
            ("reads", names) => self.reads.add(FixedRegisters::parse(names)?),
            ("writes", names) => self.writes.add(FixedRegisters::parse(names)?),
            ("modifies", names) => {
                let registers = FixedRegisters::parse(names)?;
                self.reads.add(registers);
                self.writes.add(registers);
            }
            ("merges", "") => self.merges = true,
            ("is_prefix", "") => self.is_prefix = true,
            ("loads", "") => self.loads = true,
            ("stores", "") => self.stores = true,
            ("accesses", text) => self.amount = Some(amount(&binding.operands(text))?),
            ("prefix", "") => self.takes_prefix = Some(true),
            ("prefix", size) => self.prefix_element = Some(Size::parse(&binding.operands(size))?),
            ("unprefixed", "") => self.takes_prefix = Some(false),
            ("jumps", "") => self.transfer = Transfer::Jump,
            ("branches", "") => self.transfer = Transfer::Branch,
            ("calls", "") => self.transfer = Transfer::Call,
            ("returns", "") => self.transfer = Transfer::Return,
            ("traps", "") => self.transfer = Transfer::Trap,
            ("enters_system", "") => self.transfer = Transfer::SystemCall,
            ("generic", "") => self.is_generic = true,
            (name, "") if declarations.effects.contains_key(name) => {
                for note in split_list(&declarations.effects[name]) {
                    self.add(note, binding, declarations)?;
                }
            }
            _ => bail!("`{note}` is not a note about effects"),
        }
        Ok(())
    }
}

/// `rw`, or `w*8` for eight registers in a row.
fn role(text: &str) -> Result<(Access, u32)> {
    let (access, count) = text.split_once('*').unwrap_or((text, "1"));
    Ok((Access::parse(access)?, count.parse()?))
}

fn amount(text: &str) -> Result<Amount> {
    Ok(match first_word(text) {
        ("any", "") => Amount::Any,
        (size, "each") => Amount::Each(bytes(size)?),
        _ => Amount::Bytes(bytes(text)?),
    })
}

/// The value of an expression, or the bytes of a mnemonic's suffix such as `h` or `sw`.
fn bytes(text: &str) -> Result<i64> {
    let unsigned = text.strip_prefix('s').filter(|rest| !rest.is_empty());
    let bytes = match Size::parse(unsigned.unwrap_or(text)) {
        Ok(size) => size.bytes(),
        Err(_) => Expression::parse(text)?.as_constant()?,
    };
    ensure!(bytes > 0, "`{text}` is not a number of bytes");
    Ok(bytes)
}
