//! The registers that an operand names, and those that notes name.

use anyhow::{Context, Result, bail, ensure};

use crate::isa::Number;

/// As `arm64_asm`'s `Bank`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Bank {
    /// General registers, where 31 is the zero register.
    X,
    /// General registers, where 31 is sp.
    XOrSp,
    V,
    Z,
    P,
}

/// What an instruction does to a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    Read,
    Write,
    ReadWrite,
}

impl Access {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(match text {
            "r" => Self::Read,
            "w" => Self::Write,
            "rw" => Self::ReadWrite,
            _ => bail!("a role is `r`, `w` or `rw`, not `{text}`"),
        })
    }

    pub fn reads(self) -> bool {
        self != Self::Write
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// One register or a list, by the field that has its number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub bank: Bank,
    pub number: Number,
    /// A bit for each member, counted from the first.
    pub members: u32,
}

impl Field {
    pub fn one(bank: Bank, number: Number) -> Self {
        Self {
            bank,
            number,
            members: 1,
        }
    }
}

/// The registers of an operand.
#[derive(Clone, Debug, Default)]
pub struct OperandRegisters {
    /// What the row's role for the operand applies to.
    pub own: Option<Field>,
    /// The same, where no field chooses it: `za`.
    pub own_fixed: FixedRegisters,
    /// Whether the operand is only a part of that.
    pub is_partial: bool,
    /// Bases and indices, whose use the syntax decides.
    pub others: Vec<(Field, Access)>,
    pub fixed_reads: FixedRegisters,
}

impl OperandRegisters {
    pub fn has_own(&self) -> bool {
        self.own.is_some() || self.own_fixed != FixedRegisters::default()
    }
}

/// Registers by name, in the layout of `arm64_asm`'s `RegisterSet`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FixedRegisters(pub [u32; 4]);

/// They follow the 16 predicates in the last word of a set.
const SPECIAL: [&str; 7] = ["nzcv", "fpcr", "fpsr", "fpmr", "ffr", "za", "zt0"];

impl FixedRegisters {
    /// Reads `x30 sp nzcv z0-z31`.
    pub fn parse(text: &str) -> Result<Self> {
        let mut set = Self::default();
        for name in text.split_whitespace() {
            let (first, last) = name.split_once('-').unwrap_or((name, name));
            let ((word, first), (last_word, last)) = (bit_of(first)?, bit_of(last)?);
            ensure!(word == last_word && first <= last, "`{name}` is no range");
            (first..=last).for_each(|bit| set.0[word] |= 1 << bit);
        }
        Ok(set)
    }

    pub fn has_flags(self) -> bool {
        bit_of("nzcv").is_ok_and(|(word, bit)| self.0[word] >> bit & 1 != 0)
    }

    pub fn add(&mut self, other: Self) {
        (self.0.iter_mut().zip(other.0)).for_each(|(word, more)| *word |= more);
    }
}

/// The word of a set that has the register, and its bit there.
fn bit_of(name: &str) -> Result<(usize, usize)> {
    if let Some(index) = SPECIAL.iter().position(|special| *special == name) {
        return Ok((3, 16 + index));
    }
    let numbered = |(word, (letter, count)): (usize, (char, usize))| {
        let number = name.strip_prefix(letter)?.parse().ok()?;
        (number < count).then_some((word, number))
    };
    let banks = [('x', 31), ('v', 32), ('z', 32), ('p', 16)];
    let found = banks.into_iter().enumerate().find_map(numbered);
    (found.or((name == "sp").then_some((0, 31))))
        .with_context(|| format!("`{name}` is not a register"))
}
