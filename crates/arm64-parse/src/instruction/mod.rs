//! From the text of one instruction to its form and its word.
//!
//! Registers, lists and addresses mean the same in any instruction, and are read once. Any other
//! operand stays text until a form says what it should be: `#1` may be an integer, a float, flags,
//! a pattern or a distance, and `eq` a condition or a label.

mod address;
mod apple;
mod argument;
mod condition;
mod destination;
mod diagnosis;
mod gnu;
mod index;
mod line;
mod list;
mod modifier;
mod operand;
mod register;
pub mod shape;
mod value;

use argument::Argument;
use arm64_asm::internal::{Encoding, Form};
use arm64_asm::operand::{Cond, Operand};
pub use destination::NOT_A_PLACE;
use line::Line;
pub use register::{Register, split_suffix};
use shape::{MAX_OPERANDS, Shape, signature_with};

use crate::syntax::{Cursor, Diagnostic, Scope, Word};

const TOO_MANY: &str = "no instruction has so many operands";

#[derive(Clone, Copy, Debug)]
pub struct Encoded {
    pub form: &'static Form,
    pub encoding: &'static Encoding,
    pub word: u32,
}

/// Reads the operands of the instruction `name`.
#[inline]
pub fn read(name: Word<'_>, cursor: Cursor<'_>, scope: &Scope<'_>) -> Result<Encoded, Diagnostic> {
    let in_apple_spelling =
        || (scope.syntax.is_apple()).then(|| apple::read(name, cursor, scope))?;
    match index::find(&name) {
        Some((shapes, condition)) => read_operands(name, shapes, condition, cursor, scope)
            .or_else(|error| in_apple_spelling().and_then(Result::ok).ok_or(error)),
        None => in_apple_spelling().unwrap_or_else(|| Err(diagnosis::unknown(name, cursor))),
    }
}

#[inline]
fn read_operands(
    name: Word<'_>,
    shapes: &[Shape],
    condition: Option<Cond>,
    mut cursor: Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<Encoded, Diagnostic> {
    let mut arguments = [Argument::EMPTY; MAX_OPERANDS];
    let mut count = 0;
    if let Some(condition) = condition {
        arguments[0] = Argument::condition(condition, name.span());
        count = 1;
    }
    let mut has_more = !cursor.is_at_end();
    while has_more {
        let Some(argument) = arguments.get_mut(count) else {
            return Err(Diagnostic::new(cursor.at(), TOO_MANY));
        };
        has_more = argument.read(&mut cursor, scope)?;
        count += 1;
    }

    let line = Line {
        name,
        cursor,
        scope,
        arguments: &arguments[..count],
    };
    match line.encode(shapes).or_else(|| line.as_gnu_spelling(shapes)) {
        Some(encoded) => Ok(encoded),
        None if scope.is_waiting.get() => Err(scope.wait(name.span().start)),
        None => Err(line.diagnose(shapes)),
    }
}

impl Line<'_> {
    #[inline]
    fn signature(&self) -> u32 {
        (self.arguments.iter()).fold(0, |earlier, one| signature_with(earlier, one.kind))
    }

    /// By the first of `shapes` that takes the operands.
    #[inline]
    fn encode(&self, shapes: &[Shape]) -> Option<Encoded> {
        let mut operands = [Operand::Cond(Cond::Eq); MAX_OPERANDS];
        let (operands, signature) = (&mut operands[..self.arguments.len()], self.signature());
        let mut fitting = shapes.iter().filter(|shape| shape.signature == signature);
        fitting.find_map(|shape| {
            for (place, operand) in operands.iter_mut().enumerate() {
                *operand = match self.arguments[place].operand {
                    Some(known) => known,
                    None => self.interpret(place, shape).ok()??,
                };
            }
            let (form, (encoding, word)) = (shape.form, shape.form.encode(operands)?);
            Some(Encoded {
                form,
                encoding,
                word,
            })
        })
    }
}
