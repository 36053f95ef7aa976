//! Addresses.

use anyhow::{Context, Result, bail};

use super::register::Register;
use super::{Operand, OperandReader, Value};
use crate::isa::effects::Access;
use crate::isa::expression::Expression;
use crate::isa::{Number, Size, camel_case, split_list};

/// As `arm64_asm`'s `Addressing`: how an address differs from its base, a general register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Addressing {
    /// What is added, if that is a constant number of bytes.
    pub offset: Option<Number>,
    pub writeback: Writeback,
}

impl Addressing {
    pub const INDEXED: Self = Self {
        offset: None,
        writeback: Writeback::None,
    };
}

/// Whether the sum goes back to the base, and if so whether before or after the access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Writeback {
    None,
    Before,
    After,
}

impl OperandReader<'_> {
    pub(super) fn memory(&mut self, text: &str) -> Result<Operand> {
        let (inside, after) = text[1..].split_once(']').context("expected `]`")?;
        let parts = split_list(inside);
        let (base, parts) = parts.split_first().context("expected a base")?;
        let base = Register::parse(base)?;
        let has_vector = base.bank == "Z" || parts.first().is_some_and(|one| one.starts_with('Z'));
        let mut operand = match has_vector {
            true => self.vector_memory(&base, parts)?,
            false => self.scalar_memory(&base, parts, after)?,
        };

        let step = after.strip_prefix(", ");
        let (writeback, access) = match (step, after) {
            (Some(_), _) => (Writeback::After, Access::ReadWrite),
            (None, "!") => (Writeback::Before, Access::ReadWrite),
            _ => (Writeback::None, Access::Read),
        };
        let registers = &mut operand.registers.others;
        registers.push((self.field_of(&base)?, access));
        let added = step.or(parts.first().copied()).unwrap_or("#0");
        let offset = match added.strip_prefix('#') {
            Some(_) if parts.contains(&"mul vl") => None,
            Some(offset) => Some(Number::new(&Expression::parse(offset)?, self.pattern, 0)?),
            None => {
                registers.push((self.field_of(&Register::parse(added)?)?, Access::Read));
                None
            }
        };
        // The operands of a copy or a fill are not in the usual base's field.
        if base.bank != "Z" && base.number == "n" {
            operand.addressing = Some(Addressing { offset, writeback });
        }
        Ok(operand)
    }

    fn scalar_memory(
        &mut self,
        base: &Register<'_>,
        parts: &[&str],
        after: &str,
    ) -> Result<Operand> {
        let base = self.general(base)?;
        let step = after.strip_prefix(", ");
        let offset = parts.first().and_then(|part| part.strip_prefix('#'));
        let codec = match (offset, parts, step, after) {
            (_, [], _, "") => Value::call("OffsetCodec", [base, self.number("0")?]),
            (_, [], _, "!") => Value::call("AdvancingCodec", [base]),
            (_, [], Some(step), _) => match step.strip_prefix('#') {
                Some(step) => Value::call("PostIndexCodec", [base, self.number(step)?]),
                None => Value::call(
                    "PostIndexRegisterCodec",
                    [base, self.general(&Register::parse(step)?)?],
                ),
            },
            (Some(offset), [_], _, "") => Value::call("OffsetCodec", [base, self.number(offset)?]),
            (Some(offset), [_], _, "!") => {
                Value::call("PreIndexCodec", [base, self.number(offset)?])
            }
            (Some(offset), [_, "mul vl"], _, "") => {
                Value::call("VectorLengthsCodec", [base, self.number(offset)?])
            }
            (None, [index, shift @ ..], _, "") => {
                let ("lsl", amount) = modifier(shift)? else {
                    bail!("an index can only have `lsl`")
                };
                let amount = Value::text(Expression::parse(amount)?.as_constant()?);
                Value::call(
                    "ScaledIndexCodec",
                    [base, self.general(&Register::parse(index)?)?, amount],
                )
            }
            _ => bail!("there is no such address"),
        };
        Ok(Operand::new("Mem", Size::NONE, codec, "address"))
    }

    fn vector_memory(&mut self, base: &Register<'_>, parts: &[&str]) -> Result<Operand> {
        let is_vector = base.bank == "Z";
        let first = if is_vector {
            self.number(base.number)?
        } else {
            self.general(base)?
        };
        let (added, size, second) = match parts {
            [] => ("Offset", base.size, self.number("0")?),
            [offset] if offset.starts_with('#') => {
                ("Offset", base.size, self.number(&offset[1..])?)
            }
            [index] if index.starts_with('X') => {
                ("Scalar", base.size, self.general(&Register::parse(index)?)?)
            }
            [index, rest @ ..] => {
                let index = Register::parse(index)?;
                let (kind, amount) = modifier(rest)?;
                let extend = match kind {
                    "lsl" => "None".to_owned(),
                    _ => format!("Some(Extend::{})", camel_case(kind)),
                };
                let parts = [
                    self.number(index.number)?,
                    Value::Text(extend),
                    self.number(amount)?,
                ];
                ("Vector", index.size, Value::call("VectorIndexCodec", parts))
            }
        };
        let variant = format!(
            "VectorMemCodec::{}Plus{added}",
            if is_vector { "Vector" } else { "Scalar" }
        );
        Ok(Operand::new(
            "VectorMem",
            size,
            Value::call(&variant, [first, second]),
            "addresses",
        ))
    }
}

/// The kind and the amount of what follows an index: `lsl #2`, `sxtw`, or nothing.
fn modifier<'a>(parts: &[&'a str]) -> Result<(&'a str, &'a str)> {
    match parts {
        [] => Ok(("lsl", "0")),
        [text] => Ok(text.split_once(" #").unwrap_or((text, "0"))),
        _ => bail!("an index has at most one shift or extension"),
    }
}
