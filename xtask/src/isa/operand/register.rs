//! Registers, their lanes, and lists of them.

use anyhow::{Context, Result, bail, ensure};

use super::{Operand, OperandReader, Value};
use crate::isa::Size;
use crate::isa::effects::{Access, Bank, Field};

/// The parts of `Zm.S[i]` or `X(m<31)/sp`.
pub struct Register<'a> {
    pub bank: &'a str,
    pub number: &'a str,
    pub size: Size,
    index: Option<&'a str>,
    /// `/sp`, `/z`, `/m`, `!`, or nothing.
    suffix: &'a str,
}

impl<'a> Register<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (bank, rest) = text.split_at(text.find(|c: char| !c.is_ascii_uppercase()).unwrap_or(0));
        ensure!(!bank.is_empty(), "expected a register, not `{text}`");
        let (rest, index) = match rest.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            Some((rest, index)) => (rest, Some(index)),
            None => (rest, None),
        };
        let after_number = rest.rfind(')').map_or(0, |place| place + 1);
        let end = rest[after_number..]
            .find(['.', '/', '!'])
            .map_or(rest.len(), |end| after_number + end);
        let (number, rest) = rest.split_at(end);
        let (size, suffix) = match rest.strip_prefix('.') {
            Some(size) => (Size::parse(size)?, ""),
            None => (Size::NONE, rest),
        };
        Ok(Self {
            bank,
            number,
            size,
            index,
            suffix,
        })
    }

    /// `rd` or `zn`.
    fn parameter(&self) -> String {
        let prefix = match self.bank {
            "W" | "X" => "r",
            "Z" => "z",
            "P" | "PN" => "p",
            _ => "v",
        };
        let letter = self.number.chars().find(char::is_ascii_lowercase);
        format!("{prefix}{}", letter.unwrap_or('n'))
    }

    /// The marker type of an SVE register's bank.
    fn scalable_bank(&self) -> Option<&'static str> {
        match self.bank {
            "Z" => Some("bank::Z"),
            "P" => Some("bank::P"),
            "PN" => Some("bank::Pn"),
            _ => None,
        }
    }
}

impl OperandReader<'_> {
    /// An operand that is one register, or a lane of one.
    pub(super) fn single(&mut self, text: &str) -> Result<Operand> {
        let register = Register::parse(text)?;
        let field = self.field_of(&register)?;
        let is_partial = register.index.is_some();
        let suffix = register.suffix;
        let mut operand = self.register(register)?;
        match suffix {
            "!" => operand.registers.others.push((field, Access::ReadWrite)),
            _ => operand.registers.own = Some(field),
        }
        operand.registers.is_partial = is_partial;
        operand.is_merging = suffix == "/m";
        Ok(operand)
    }

    pub(super) fn field_of(&self, register: &Register<'_>) -> Result<Field> {
        let bank = match (register.bank, register.suffix) {
            ("W" | "X", "/sp") => Bank::XOrSp,
            ("W" | "X", _) => Bank::X,
            ("Z", _) => Bank::Z,
            ("P" | "PN", _) => Bank::P,
            _ => Bank::V,
        };
        self.field(bank, register.number)
    }

    fn register(&mut self, register: Register<'_>) -> Result<Operand> {
        let Register {
            bank,
            size,
            index,
            suffix,
            ..
        } = register;
        let name = register.parameter();
        if let Some(bank) = register.scalable_bank() {
            return match (index, suffix) {
                (None, "") => self.scalable("Scalable", bank, &register, []),
                (Some(index), "") => {
                    let index = self.number(index)?;
                    self.scalable("ScalableLane", bank, &register, [index])
                }
                (None, "/z") => self.scalable(
                    "Governing",
                    bank,
                    &register,
                    [Value::text("Inactive::Zeroed")],
                ),
                (None, "/m") => self.scalable(
                    "Governing",
                    bank,
                    &register,
                    [Value::text("Inactive::Merged")],
                ),
                _ => bail!("an SVE register cannot have `{suffix}`"),
            };
        }
        if bank == "V" {
            let (kind, codec) = self.vector(&register)?;
            return Ok(Operand::new(kind, size, codec, &name));
        }
        let own_size = Size::parse(bank)?;
        ensure!(
            size == Size::NONE && index.is_none(),
            "only V, Z and P registers have lanes"
        );
        Ok(match suffix {
            "!" => {
                let codec = Value::call("UpdatedCodec", [self.general(&register)?]);
                Operand::new("Updated", Size::NONE, codec, &name)
            }
            _ if own_size.is_general() => {
                Operand::new("Reg", own_size, self.general(&register)?, &name)
            }
            "" if own_size.is_scalar() => {
                let codec = Value::call("ScalarCodec", [self.number(register.number)?]);
                Operand::new("FpReg", own_size, codec, &name)
            }
            _ => bail!("a scalar register cannot have `{suffix}`"),
        })
    }

    /// The `GeneralCodec` of a W or X register.
    pub(super) fn general(&mut self, register: &Register<'_>) -> Result<Value> {
        ensure!(
            matches!(register.bank, "W" | "X"),
            "expected a general register"
        );
        let r31 = match register.suffix {
            "/sp" => "R31::Sp",
            "" | "!" => "R31::Zero",
            suffix => bail!("a general register cannot have `{suffix}`"),
        };
        Ok(Value::call(
            "GeneralCodec",
            [self.number(register.number)?, Value::text(r31)],
        ))
    }

    /// The type and the codec of a V register or its lane.
    fn vector(&mut self, register: &Register<'_>) -> Result<(&'static str, Value)> {
        let number = self.number(register.number)?;
        match register.index {
            Some(index) => Ok((
                "Lane",
                Value::call("LaneCodec", [number, self.number(index)?]),
            )),
            None if register.size.lanes() == 0 || register.size.is_scalar() => {
                bail!("a vector needs an arrangement, or an index")
            }
            None => Ok(("Vector", Value::call("VectorCodec", [number]))),
        }
    }

    /// An operand of the generic type `family`, whose codec takes the register's and then `more`.
    fn scalable<const N: usize>(
        &mut self,
        family: &str,
        bank: &str,
        register: &Register<'_>,
        more: [Value; N],
    ) -> Result<Operand> {
        let own = Value::call("ScalableCodec::new", [self.number(register.number)?]);
        let codec = match N {
            0 => own,
            _ => Value::Call(
                format!("{family}Codec"),
                [own].into_iter().chain(more).collect(),
            ),
        };
        let operand = Operand::new(
            &format!("{family}<{bank}>"),
            register.size,
            codec,
            &register.parameter(),
        );
        Ok(Operand {
            codec_type: format!("{family}Codec<{bank}>"),
            ..operand
        })
    }

    /// `{Vt.4S x2}`, `{Vt.S x2}[i]` or `{Z(t0u).S x2 by 8}`.
    pub(super) fn list(&mut self, text: &str) -> Result<Operand> {
        let (inside, index) = text[1..].split_once('}').context("expected `}`")?;
        let (first, count) = inside
            .trim()
            .rsplit_once(" x")
            .context("expected a count, such as `x2`")?;
        let (count, stride) = count.split_once(" by ").unwrap_or((count, "1"));
        let (count, stride): (u8, u8) = (count.trim().parse()?, stride.trim().parse()?);
        let first = format!("{}{index}", first.trim());
        let register = Register::parse(&first)?;
        let shape = [count, stride].map(Value::text);
        let mut operand = match register.scalable_bank() {
            Some(bank) if index.is_empty() => {
                self.scalable("ScalableList", bank, &register, shape)?
            }
            Some(bank) if register.bank == "Z" => {
                let list = self.scalable("ScalableList", bank, &register, shape)?;
                let index = self.number(register.index.context("expected an index")?)?;
                let codec = Value::call("ZLaneListCodec", [list.codec, index]);
                Operand::new("ZLaneList", register.size, codec, "")
            }
            None if register.bank == "V" && stride == 1 => {
                let (member, codec) = self.vector(&register)?;
                let codec = Value::call(&format!("{member}ListCodec"), [codec, Value::text(count)]);
                Operand::new(&format!("{member}List"), register.size, codec, "")
            }
            _ => bail!("there is no such list"),
        };
        operand.registers.own = Some(Field {
            members: (0..count).map(|member| 1 << (member * stride)).sum(),
            ..self.field_of(&register)?
        });
        operand.registers.is_partial = !index.is_empty();
        Ok(Operand {
            name: "list".to_owned(),
            is_single: count == 1,
            ..operand
        })
    }
}
