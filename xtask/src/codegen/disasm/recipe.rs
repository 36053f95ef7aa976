//! A row's codecs as the data of `arm64-disasm`'s `Recipe`, where they are simple enough.

use super::candidates::Candidate;
use crate::isa::{Linear, Operand, Value};

/// The most operands that a recipe has.
const PICKS: usize = 3;

/// With a space, a mnemonic must fit in one of the disassembler's pieces of text.
const LONGEST_STEM: usize = 6;

/// A mask, and the bits that a word has under it.
pub type Pattern = (u32, u32);

pub struct Recipe {
    /// The first arguments of `Recipe::new`.
    pub arguments: String,
    /// The words that a codec refuses, and for which the recipe therefore does not hold.
    pub exceptions: Vec<Pattern>,
}

/// The recipe for those of the candidate's words that have the pattern `known`.
pub fn of(candidate: &Candidate<'_>, known: Pattern) -> Option<Recipe> {
    let encoding = candidate.encoding();
    let count = encoding.operands.len();
    let stem = candidate.form.mnemonic.trim_end_matches("cond");
    if count > PICKS || stem.len() > LONGEST_STEM {
        return None;
    }
    if encoding.is_spaced || candidate.vital_rules().next().is_some() {
        return None;
    }
    let mut reader = Reader {
        known,
        exceptions: Vec::new(),
    };
    let (mut picks, mut last) = (Vec::new(), "Picked, Linear::ZERO".to_owned());
    for (index, operand) in encoding.operands.iter().enumerate() {
        let (codec, arguments) = call(&operand.codec)?;
        let numbered = (index + 1 == count).then(|| reader.numbered(codec, arguments));
        picks.push(match numbered.flatten() {
            Some((kind, pick, number)) => {
                last = format!("{kind}, {}", number.to_rust());
                pick
            }
            None => reader.picked(operand, index == 0 && stem.ends_with('.'))?,
        });
    }
    let (row, picks) = (super::row(candidate), picks.join(", "));
    Some(Recipe {
        arguments: format!("{row}, {stem:?}, &[{picks}], Last::{last}"),
        exceptions: reader.exceptions,
    })
}

fn call(value: &Value) -> Option<(&str, &[Value])> {
    match value {
        Value::Call(codec, arguments) => Some((codec, arguments)),
        _ => None,
    }
}

fn means_sp(r31: &Value) -> bool {
    matches!(r31, Value::Text(text) if text == "R31::Sp")
}

struct Reader {
    known: Pattern,
    exceptions: Vec<Pattern>,
}

impl Reader {
    fn linear(&self, value: &Value) -> Option<Linear> {
        match value {
            Value::Number(number) => number.linear(self.known),
            _ => None,
        }
    }

    fn constant(&self, value: &Value) -> Option<i64> {
        let number = self.linear(value)?;
        (number.len == 0).then_some(number.offset)
    }

    /// A pick from a bank whose members take `len` bits to tell apart.
    fn pick(&self, bank: &str, len: u32, field: &Value) -> Option<String> {
        let number = self.linear(field)?;
        let bank = match (bank, number.offset) {
            (_, 0) => bank,
            ("Small", 32) => "Larger",
            _ => return None,
        };
        let is_plain = (number.len, number.is_signed, number.scale) == (len, false, 1);
        is_plain.then(|| format!("Pick::new(Bank::{bank}, {})", number.lsb))
    }

    /// An operand that comes whole from the table. A condition must be the mnemonic's suffix.
    fn picked(&self, operand: &Operand, is_suffix: bool) -> Option<String> {
        let (codec, arguments) = call(&operand.codec)?;
        let size = operand.size.text().to_uppercase();
        match (codec, arguments) {
            ("GeneralCodec", [field, r31]) if means_sp(r31) => {
                self.pick(&(size + "OrSp"), 5, field)
            }
            ("GeneralCodec", [field, _]) => self.pick(&size, 5, field),
            ("ScalarCodec", [field]) => self.pick(&size, 5, field),
            ("ConstantCodec", [field]) => self.pick("Small", 5, field),
            ("CondCodec", [field]) if is_suffix => self.pick("Cond", 4, field),
            _ => None,
        }
    }

    /// A last operand with a number in it: its variant of `Last`, its pick and that number.
    fn numbered<'a>(
        &mut self,
        codec: &'a str,
        arguments: &[Value],
    ) -> Option<(&'a str, String, Linear)> {
        let (kind, number) = match (codec, arguments) {
            ("OffsetCodec" | "PreIndexCodec" | "PostIndexCodec", [base, number]) => {
                let (_, [field, r31]) = call(base)? else {
                    return None;
                };
                let base = self.pick("Base", 5, field).filter(|_| means_sp(r31))?;
                return Some((codec.strip_suffix("Codec")?, base, self.linear(number)?));
            }
            ("LabelCodec", [Value::Text(reference)]) => ("Destination", self.distance(reference)?),
            ("ConstantCodec", [number]) => ("Imm", self.linear(number)?),
            ("MaybeShiftedCodec", [number, flag, _]) if self.constant(flag)? == 0 => {
                ("Imm", self.linear(number)?)
            }
            ("WideCodec" | "InvertedWideCodec", [Value::Text(bits), position, halfword]) => {
                let (shift, halfword) = (self.constant(position)? * 16, self.linear(halfword)?);
                let is_inverted = codec != "WideCodec";
                let number = self.wide(bits.parse().ok()?, shift, halfword, is_inverted)?;
                ("Imm", number)
            }
            _ => return None,
        };
        Some((kind, "Pick::NOTHING".to_owned(), number))
    }

    /// What `movz` or `movn` loads into a register of so many `bits`.
    fn wide(&mut self, bits: i64, shift: i64, field: Linear, is_inverted: bool) -> Option<Linear> {
        if shift >= bits || (field.len, field.scale, field.offset) != (16, 1, 0) {
            return None;
        }
        let mask = 0xffff << field.lsb;
        self.exceptions.extend((shift != 0).then_some((mask, 0)));
        (self.exceptions).extend((is_inverted && bits == 32).then_some((mask, mask)));
        let (sign, offset) = if is_inverted { (-1, -1) } else { (1, 0) };
        Some(Linear {
            is_signed: shift + 16 == bits,
            scale: sign << shift,
            offset,
            ..field
        })
    }

    fn distance(&self, reference: &str) -> Option<Linear> {
        // The two lowest bits of `adr` and `adrp` are among the known ones.
        let low = i64::from(self.known.1 >> 29 & 3);
        let (lsb, len, scale, offset) = match reference.strip_prefix("Reference::")? {
            "Branch26" => (0, 26, 4, 0),
            "Branch19" | "Literal19" => (5, 19, 4, 0),
            "Branch14" => (5, 14, 4, 0),
            "Address21" => (5, 19, 4, low),
            "Page21" => (5, 19, 4 << 12, low << 12),
            _ => return None,
        };
        Some(Linear {
            lsb,
            len,
            is_signed: true,
            scale,
            offset,
        })
    }
}
