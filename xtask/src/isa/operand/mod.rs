//! The operands of a row: from their text to a Rust type and a codec.

mod kind;
mod memory;
mod register;

use anyhow::{Context, Result, bail};
pub use kind::Kind;
pub use memory::Addressing;

use super::effects::{Access, Bank, Field, FixedRegisters, OperandRegisters};
use super::expression::Expression;
use super::pattern::Pattern;
use super::reader::Declarations;
use super::{Number, Size, camel_case, first_word, split_list};

#[derive(Clone, Debug)]
pub struct Operand {
    pub kind: Kind,
    pub size: Size,
    /// The codec's Rust type.
    pub codec_type: String,
    pub codec: Value,
    /// A name for the method's parameter.
    pub name: String,
    /// Whether it may be a list of one register, for which that register may stand.
    pub is_single: bool,
    pub registers: OperandRegisters,
    /// Whether it is a predicate under which inactive elements keep their values.
    pub is_merging: bool,
    pub addressing: Option<Addressing>,
}

/// A constant Rust expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Number(Number),
    Text(String),
    Call(String, Vec<Value>),
}

impl Value {
    fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string())
    }

    fn call<const N: usize>(function: &str, arguments: [Self; N]) -> Self {
        Self::Call(function.to_owned(), arguments.into())
    }
}

impl Operand {
    /// An operand whose codec's type is the first word of the call that makes it.
    fn new(kind: &str, size: Size, codec: Value, name: &str) -> Self {
        let (Value::Call(function, _) | Value::Text(function)) = &codec else {
            unreachable!("a codec is never a bare number")
        };
        let codec_type = function.split("::").next().unwrap_or(function).to_owned();
        Self {
            kind: Kind::named(kind),
            size,
            codec_type,
            codec,
            name: name.to_owned(),
            is_single: false,
            registers: OperandRegisters::default(),
            is_merging: false,
            addressing: None,
        }
    }
}

/// Splits a row's operands, keeping a post-index with its address.
pub fn split_operands(text: &str) -> Vec<String> {
    let mut operands: Vec<String> = Vec::new();
    for part in split_list(text) {
        match operands.last_mut() {
            Some(last) if last.starts_with('[') && last.ends_with(']') => {
                *last += &format!(", {part}")
            }
            _ => operands.push(part.to_owned()),
        }
    }
    operands
}

/// The name and the arguments of `name(a, b)`.
pub fn as_call(text: &str) -> Option<(&str, Vec<&str>)> {
    let (name, arguments) = text.strip_suffix(')')?.split_once('(')?;
    name.starts_with(char::is_lowercase)
        .then(|| (name, split_list(arguments)))
}

/// Reads the operands of one encoding, in order.
pub struct OperandReader<'a> {
    declarations: &'a Declarations,
    pattern: &'a Pattern,
    /// The bits of the operands before the current one.
    earlier: u32,
    /// Those, and the bits of the current one.
    pub claimed: u32,
    pub reference: Option<String>,
}

impl<'a> OperandReader<'a> {
    pub fn new(declarations: &'a Declarations, pattern: &'a Pattern) -> Self {
        Self {
            declarations,
            pattern,
            earlier: 0,
            claimed: 0,
            reference: None,
        }
    }

    pub fn read(&mut self, text: &str) -> Result<Operand> {
        self.earlier = self.claimed;
        let operand = if let Some((name, arguments)) = as_call(text) {
            self.call(name, &arguments)
        } else if let Some(number) = text.strip_prefix('#') {
            let codec = Value::call("ConstantCodec", [self.number(number)?]);
            Ok(Operand::new("Integer", Size::NONE, codec, "value"))
        } else if text.starts_with('[') {
            self.memory(text)
        } else if text.starts_with('{') {
            self.list(text)
        } else {
            self.single(text)
        };
        operand.with_context(|| format!("in the operand `{text}`"))
    }

    /// The field of a register whose number is `text`.
    fn field(&self, bank: Bank, text: &str) -> Result<Field> {
        let number = Number::new(&Expression::parse(text)?, self.pattern, 0)?;
        Ok(Field::one(bank, number))
    }

    /// The registers of a declared codec, by what its line says of its `arguments`.
    fn codec_registers(&self, notes: &str, arguments: &[&str]) -> Result<OperandRegisters> {
        let mut registers = OperandRegisters::default();
        let field = |text: &str| {
            let (bank, position) = text.split_once(" at ").context("expected `X at 2`")?;
            let bank = match bank {
                "X" => Bank::X,
                "X/sp" => Bank::XOrSp,
                "P" => Bank::P,
                _ => bail!("a codec's register is X, X/sp or P, not `{bank}`"),
            };
            let argument = arguments.get(position.parse::<usize>()?.wrapping_sub(1));
            self.field(bank, argument.context("there is no such argument")?)
        };
        for note in split_list(notes) {
            match first_word(note) {
                ("is", name) => registers.own_fixed = FixedRegisters::parse(name)?,
                ("in", name) => {
                    registers.own_fixed = FixedRegisters::parse(name)?;
                    registers.is_partial = true;
                }
                ("reads", names) => registers.fixed_reads = FixedRegisters::parse(names)?,
                _ => registers.others.push((field(note)?, Access::Read)),
            }
        }
        Ok(registers)
    }

    fn number(&mut self, text: &str) -> Result<Value> {
        let number = Number::new(&Expression::parse(text)?, self.pattern, self.earlier)?;
        self.claimed |= number.mask();
        Ok(Value::Number(number))
    }

    fn call(&mut self, name: &str, arguments: &[&str]) -> Result<Operand> {
        match (name, arguments) {
            ("named", [set, field]) => return self.named(set, field),
            ("label", [reference, field]) => {
                self.claimed |= self.pattern.mask_of(field);
                let reference = self.reference.insert(camel_case(reference));
                let codec = Value::call(
                    "LabelCodec",
                    [Value::text(format!("Reference::{reference}"))],
                );
                return Ok(Operand::new(
                    "Destination",
                    Size::NONE,
                    codec,
                    "destination",
                ));
            }
            _ => {}
        }
        let Some(declared) = self.declarations.codecs.get(name) else {
            bail!("no `codec` line declares `{name}`");
        };
        // A lower-case letter is a field, so a size is told by its case, or by its leading digit.
        let size = arguments
            .first()
            .filter(|first| !first.starts_with(char::is_lowercase));
        let size = size.and_then(|first| Size::parse(first).ok());
        let mut values = Vec::new();
        for argument in &arguments[usize::from(size.is_some())..] {
            values.push(match Expression::parse(argument)?.as_constant() {
                Ok(constant) if !argument.starts_with("fixed") => Value::text(constant),
                _ => self.number(argument)?,
            });
        }
        let codec = Value::Call(camel_case(name) + "Codec", values);
        let kind = Kind::named(&declared.kind);
        let size = size.unwrap_or(Size::NONE);
        Ok(Operand {
            is_single: declared.kind == "TileList",
            registers: self.codec_registers(&declared.registers, arguments)?,
            addressing: (declared.kind == "Mem").then_some(Addressing::INDEXED),
            ..Operand::new(&declared.kind, size, codec, &kind.parameter())
        })
    }

    fn named(&mut self, set: &str, field: &str) -> Result<Operand> {
        let (name, subset) = set.split_once('.').unwrap_or((set, ""));
        let keywords = self
            .declarations
            .enums
            .get(name)
            .and_then(|known| known.sets.get(subset));
        let keywords = keywords.with_context(|| format!("no `names` line defines `{set}`"))?;
        let pairs: Vec<String> = keywords
            .iter()
            .map(|(text, bits)| format!("({text:?}, {bits})"))
            .collect();
        let list = Value::text(format!("&[{}]", pairs.join(", ")));
        let codec = Value::call("NamedCodec", [list, self.number(field)?]);
        Ok(Operand {
            kind: Kind::Keyword(camel_case(name)),
            ..Operand::new("Name", Size::NONE, codec, name)
        })
    }
}
