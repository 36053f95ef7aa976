//! The instruction table of `crates/arm64-asm/isa`, read and expanded. Its README has the syntax.

mod docs;
pub mod effects;
mod expression;
mod notes;
mod number;
mod operand;
mod pattern;
mod reader;
mod row;
mod size;
mod system_registers;
mod variables;

use std::collections::BTreeMap;

use effects::{EffectTables, Effects};
pub use notes::{Needs, Role, Sequel};
pub use number::{Linear, Number};
pub use operand::{Addressing, Kind, Operand, Value};
pub use reader::load;
pub use size::Size;
pub use system_registers::SystemRegister;

/// Everything that the table says.
#[derive(Debug, Default)]
pub struct Table {
    pub groups: Vec<Group>,
    /// In the order of their first rows.
    pub forms: Vec<Form>,
    /// By their names in the table.
    pub enums: BTreeMap<String, Enum>,
    /// The doc line of each mnemonic.
    pub docs: BTreeMap<String, String>,
    pub system_registers: Vec<SystemRegister>,
    pub effects: EffectTables,
}

/// One file of the table.
#[derive(Debug)]
pub struct Group {
    /// The name of its trait.
    pub name: String,
    pub doc: String,
    /// The name of what is generated for it, such as `base_arithmetic`.
    pub module: String,
    /// The cargo feature of `arm64-asm` that it is behind.
    pub cargo_feature: Option<&'static str>,
}

/// An enum of keywords.
#[derive(Debug, Default)]
pub struct Enum {
    pub doc: String,
    /// Each set's keywords, with their bits.
    pub sets: BTreeMap<String, Vec<(String, u32)>>,
}

/// The encodings of one mnemonic for one list of operand types.
#[derive(Debug)]
pub struct Form {
    pub mnemonic: String,
    pub method: String,
    /// The name of its encoder, and in upper case of its static, such as `add_reg_reg_imm`.
    pub name: String,
    pub kinds: Vec<Kind>,
    /// The group of its first row, as an index.
    pub group: usize,
    pub sequel: Sequel,
    /// The variant of `Reference` that holds the last operand.
    pub reference: Option<String>,
    pub encodings: Vec<Encoding>,
}

/// One row at one value of each of its variables.
#[derive(Clone, Debug)]
pub struct Encoding {
    /// Counts the rows of the whole table, in order.
    pub row: usize,
    /// The row's operands as the docs show them, and the values of its variables.
    pub syntax: (String, String),
    pub bits: u32,
    /// The bits that belong to no operand and are not ignored.
    pub mask: u32,
    /// Those of them whose other value only makes the word unpredictable.
    pub should_be: u32,
    pub operands: Vec<Operand>,
    /// Values of `Rule`, as Rust.
    pub rules: Vec<String>,
    pub needs: Needs,
    /// The number of the group of system registers that it takes, or 0.
    pub register_group: u8,
    pub effects: Effects,
    pub role: Role,
    /// Whether two spaces are printed after each comma.
    pub is_spaced: bool,
    /// If there are any, it is printed only where the word has the bits of one `(mask, bits)`.
    pub when: Vec<(u32, u32)>,
}

impl Encoding {
    /// The place of the operand that is a system register.
    pub fn system_register(&self) -> Option<usize> {
        let kind = Kind::named("SysReg");
        self.operands.iter().position(|one| one.kind == kind)
    }
}

/// `range_prefetch` as `RangePrefetch`.
pub fn camel_case(name: &str) -> String {
    let words = name.split(['_', '.']).filter(|word| !word.is_empty());
    words
        .map(|word| word[..1].to_uppercase() + &word[1..].to_lowercase())
        .collect()
}

/// `RangePrefetch` as `range_prefetch`.
pub fn snake_case(name: &str) -> String {
    let mut text = String::new();
    for letter in name.chars().filter(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && !text.is_empty() {
            text.push('_');
        }
        text.push(letter.to_ascii_lowercase());
    }
    text
}

/// Splits at the commas that no bracket encloses.
fn split_list(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |letter| {
        match letter {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            _ => {}
        }
        letter == ',' && depth == 0
    };
    text.split(is_separator)
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect()
}

/// The first word, and the rest.
fn first_word(text: &str) -> (&str, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}
