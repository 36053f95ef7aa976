//! Why no encoding of a form takes some operands, in words.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Display};

use super::{Encoding, Form, Refusal, Rule, Slot};
use crate::ErrorKind;
use crate::codec::Miss;
use crate::operand::{Destination, Operand};

/// An instruction as assembly text.
#[derive(Debug)]
pub struct Text<'a>(pub &'a str, pub &'a [Operand]);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operands = match (self.0.strip_suffix("cond"), self.1) {
            (Some(stem), [cond, rest @ ..]) => write!(f, "{stem}{cond}").map(|()| rest)?,
            _ => f.write_str(self.0).map(|()| self.1)?,
        };
        for (index, operand) in operands.iter().enumerate() {
            write!(f, "{}{operand}", if index == 0 { " " } else { ", " })?;
        }
        Ok(())
    }
}

/// Prints what the slot takes.
impl Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.1.describe_any(self.0, f)
    }
}

impl Form {
    /// Explains a refusal by the encodings that came nearest: the kind of error, the operand to
    /// blame if it is just one, and the cause.
    pub fn diagnose(&self, operands: &[Operand]) -> (ErrorKind, Option<usize>, String) {
        let refusals: Vec<(&Encoding, Refusal)> = self
            .encodings
            .iter()
            .filter_map(|encoding| Some((encoding, encoding.attempt(operands).err()?)))
            .collect();
        match refusals.iter().max_by_key(|(_, refusal)| *refusal) {
            Some(&(encoding, Refusal::Rule(index))) => (
                ErrorKind::Unpredictable,
                None,
                overlap(encoding.rules[index]).to_string(),
            ),
            Some(&(_, nearest @ Refusal::Operand(index, miss))) => {
                let mut valid: Vec<String> = Vec::new();
                for (encoding, _) in refusals.iter().filter(|(_, refusal)| *refusal == nearest) {
                    let text = encoding.slots[index].to_string();
                    if !valid.contains(&text) {
                        valid.push(text);
                    }
                }
                let kind = match (operands[index], miss) {
                    (Operand::Destination(Destination::Relative(_)), Miss::Value) => {
                        ErrorKind::OutOfReach
                    }
                    _ => ErrorKind::InvalidOperand,
                };
                let (operand, mut valid) = (operands[index], valid.join("; or "));
                if miss == Miss::Type && self.reference.is_some() && index + 1 == operands.len() {
                    valid = "a destination: a label, a symbol, `Relative` or `Absolute`".into();
                }
                (
                    kind,
                    Some(index),
                    format!("operand {}, {operand}, must be {valid}", index + 1),
                )
            }
            Some((_, Refusal::Count)) | None => {
                let count = self
                    .encodings
                    .first()
                    .map_or(0, |encoding| encoding.slots.len());
                let cause = format!("it takes {count} operands, not {}", operands.len());
                (ErrorKind::InvalidOperand, None, cause)
            }
        }
    }
}

fn overlap(rule: Rule) -> &'static str {
    match rule {
        Rule::DistinctFromBase(..) => {
            "the result is unpredictable where the base register is also another operand; use \
             distinct registers"
        }
        Rule::Distinct(..) | Rule::Apart(..) | Rule::Copy(..) => {
            "the result is unpredictable where one register is given twice; use distinct registers"
        }
    }
}
