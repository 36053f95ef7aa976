//! Services for numbers and strings.

use std::io::{self, Write};

use super::{Arguments, Outcome, Vm};
use crate::heap::Heap;
use crate::layout::*;
use crate::syntax::{Binary, Unary};

impl Vm {
    pub(super) fn new_number(&mut self, value: f64) -> Outcome {
        self.reserve(number::SIZE.into())?;
        Ok(self.heap.new_number(value))
    }

    fn new_string(&mut self, text: &str) -> Outcome {
        let bytes = Heap::string_size(text.len() as u32);
        self.reserve(bytes.into())?;
        let new = self.heap.allocate(bytes);
        Ok(self.heap.fill_string(new, text))
    }

    pub(super) fn box_number(&mut self, _: Arguments) -> Outcome {
        self.new_number(f64::from_bits(self.heap.variable(Root::Unboxed).get()))
    }

    /// The code has done every operand that is a number.
    pub(super) fn unary(&mut self, arguments: Arguments) -> Outcome {
        let [operand, operator] = arguments.get();
        let text = Unary::ALL[operator.to_count() as usize].text();
        Err(self.type_error(&format!("`{text}` needs a number"), operand))
    }

    /// What the code leaves: strings, the harder remainders, and errors.
    pub(super) fn binary(&mut self, arguments: Arguments) -> Outcome {
        let [left, right, operator] = arguments.get();
        let (heap, operator) = (&self.heap, Binary::ALL[operator.to_count() as usize]);
        let has_string = [left, right]
            .map(|it| heap.type_of(it))
            .contains(&Type::String);
        match (operator, heap.number(left).zip(heap.number(right))) {
            (Binary::Remainder, Some((a, b))) => return self.new_number(a % b),
            (Binary::Add, _) if has_string => {
                if let Some((a, b)) = heap.text(left).zip(heap.text(right)) {
                    return self.new_string(&(a + &b));
                }
            }
            _ => {
                let strings = heap.string(left).zip(heap.string(right));
                if let Some(holds) = strings.and_then(|(a, b)| compare(operator, &a, &b)) {
                    return Ok(heap.root(if holds { Root::True } else { Root::False }));
                }
            }
        }
        let (text, left, right) = (operator.text(), heap.describe(left), heap.describe(right));
        Err(match operator {
            Binary::Increment | Binary::Decrement => {
                format!("type error: `{text}` needs a number, not {left}")
            }
            _ => format!("type error: `{text}` cannot take {left} and {right}"),
        })
    }

    #[expect(clippy::wrong_self_convention, reason = "the name is JavaScript's")]
    pub(super) fn to_fixed(&mut self, arguments: Arguments) -> Outcome {
        let [value, digits] = arguments.get();
        let Some(value) = self.heap.number(value) else {
            return Err(self.type_error("`toFixed` needs a number", value));
        };
        if !digits.is_smi() || digits.to_count() > 100 {
            return Err(self.type_error("`toFixed` needs 0 to 100 digits", digits));
        }
        self.new_string(ryu_js::Buffer::new().format_to_fixed(value, digits.to_count() as u8))
    }

    pub(super) fn log(&mut self, arguments: Arguments) -> Outcome {
        let printed = |value| match self.heap.number(value) {
            Some(zero) if zero == 0.0 && zero.is_sign_negative() => Ok("-0".into()),
            _ => (self.heap.text(value))
                .ok_or_else(|| self.type_error("`console.log` prints only primitives", value)),
        };
        let words = arguments
            .iter()
            .map(printed)
            .collect::<Result<Vec<_>, _>>()?;
        if let [format, _, ..] = &words[..] {
            if "sdifjoOc%"
                .chars()
                .any(|c| format.contains(&format!("%{c}")))
            {
                return Err("`console.log` does not support formats such as `%d`".into());
            }
        }
        writeln!(io::stdout(), "{}", words.join(" ")).map_err(|e| format!("cannot print: {e}"))?;
        Ok(self.heap.root(Root::Undefined))
    }
}

/// `None` unless `operator` is a comparison. JavaScript orders strings by their UTF-16.
fn compare(operator: Binary, a: &str, b: &str) -> Option<bool> {
    let order = a.encode_utf16().cmp(b.encode_utf16());
    Some(match operator {
        Binary::Less => order.is_lt(),
        Binary::LessOrEqual => order.is_le(),
        Binary::Greater => order.is_gt(),
        Binary::GreaterOrEqual => order.is_ge(),
        Binary::Equal => order.is_eq(),
        Binary::NotEqual => order.is_ne(),
        _ => return None,
    })
}
