//! From the text of one instruction to its form, operands and word.
//!
//! Registers, lists and addresses mean the same in any instruction, and are read once. Any other
//! operand stays text until a form says what it should be: `#1` may be an integer, a float, flags,
//! a pattern or a distance, and `eq` a condition or a label.

mod address;
mod argument;
mod condition;
mod diagnosis;
mod index;
mod line;
mod list;
mod modifier;
mod operand;
mod register;
pub mod shape;
mod value;

use argument::Argument;
use arm64_asm::internal::Form;
use arm64_asm::operand::{Cond, Operand};
use line::Line;
use shape::{Kind, MAX_OPERANDS, Shape, signature_with};

use crate::syntax::{Cursor, Diagnostic, Scope, Word};

/// Reads the operands of the instruction `name`, and gives `take` the form, operands and word.
#[inline]
pub fn read<T>(
    name: Word<'_>,
    mut cursor: Cursor<'_>,
    scope: &Scope<'_>,
    take: impl FnOnce(&'static Form, &[Operand], u32) -> T,
) -> Result<T, Diagnostic> {
    let Some((shapes, condition)) = index::find(&name) else {
        return Err(diagnosis::unknown(name, cursor));
    };
    let mut arguments = [Argument::EMPTY; MAX_OPERANDS];
    let mut operands = [Operand::Cond(Cond::Eq); MAX_OPERANDS];
    let (mut count, mut signature) = (0, 0);
    if let Some(condition) = condition {
        arguments[0] = Argument::condition(condition, name.span());
        (count, signature) = (1, signature_with(0, Kind::Condition));
    }
    let mut has_more = !cursor.is_at_end();
    while has_more {
        let Some(argument) = arguments.get_mut(count) else {
            return Err(Diagnostic::new(
                cursor.at(),
                "no instruction has so many operands",
            ));
        };
        has_more = argument.read(&mut cursor, scope)?;
        (count, signature) = (count + 1, signature_with(signature, argument.kind));
    }

    let line = Line {
        name,
        cursor,
        scope,
        arguments: &arguments[..count],
    };
    let operands = &mut operands[..count];
    for shape in shapes.iter().filter(|shape| shape.signature == signature) {
        if let Some(word) = line.encode(shape, operands) {
            return Ok(take(shape.form, operands, word));
        }
    }
    Err(line.diagnose(shapes))
}

impl Line<'_> {
    #[inline]
    fn encode(&self, shape: &Shape, operands: &mut [Operand]) -> Option<u32> {
        for (place, operand) in operands.iter_mut().enumerate() {
            *operand = match self.arguments[place].operand {
                Some(known) => known,
                None => self.interpret(place, shape).ok()??,
            };
        }
        Some(shape.form.encode(operands)?.1)
    }
}
