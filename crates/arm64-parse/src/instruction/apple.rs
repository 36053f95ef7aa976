//! Apple's spelling of vector instructions, with the arrangement on the mnemonic: `add.4s v0, v1,
//! v2`.
//!
//! The suffix is that of the first vector operand. The table then says what the others are. In
//! `mov s0, v1[1]` there is none, and the table says it all.

use arm64_asm::internal::{Size, Slot};
use arm64_asm::operand::{Operand, VReg};

use super::argument::Argument;
use super::line::Line;
use super::register::{Register, Suffix, split_suffix};
use super::shape::{Kind, MAX_OPERANDS};
use super::{Encoded, TOO_MANY, index, list, operand};
use crate::syntax::{Cursor, Diagnostic, Scope, Word};

/// A vector operand that is written without its size.
#[derive(Clone, Copy)]
struct Bare {
    register: VReg,
    /// The length, if it is a list.
    count: Option<u32>,
    lane: Option<i64>,
}

impl Bare {
    fn read(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Option<Self>, Diagnostic> {
        let mut ahead = *cursor;
        let is_list = ahead.eat(b'{');
        let Some(first @ Register::Vector(register, Suffix::None)) =
            Register::read(&mut ahead, scope)
        else {
            return Ok(None);
        };
        *cursor = ahead;
        let mut count = None;
        if is_list {
            count = Some(list::extent(first, cursor, scope)?.0);
            cursor.expect(b'}')?;
        }
        let lane = (cursor.peek() == b'[').then(|| operand::index(cursor, scope));
        Ok(Some(Self {
            register,
            count,
            lane: lane.transpose()?,
        }))
    }

    fn sized(self, suffix: Suffix) -> Option<Operand> {
        Some(match (self.lane, suffix, self.count) {
            (Some(lane), _, None) => suffix.lane(self.register, lane).into(),
            (Some(lane), _, Some(count)) => suffix.lane(self.register, lane).list(count).into(),
            (None, Suffix::Arrangement(all), None) => self.register.arranged(all).into(),
            (None, Suffix::Arrangement(all), Some(count)) => {
                self.register.arranged(all).list(count).into()
            }
            (None, ..) => return None,
        })
    }
}

/// `None` if `name` is not a mnemonic, with or without a suffix.
pub fn read(
    name: Word<'_>,
    mut cursor: Cursor<'_>,
    scope: &Scope<'_>,
) -> Option<Result<Encoded, Diagnostic>> {
    let (stem, suffix) = split_suffix(&name);
    let (suffix, (shapes, None)) = (Suffix::named(suffix)?, index::find(stem)?) else {
        return None;
    };
    let (mut arguments, mut bare) = ([Argument::EMPTY; MAX_OPERANDS], [None; MAX_OPERANDS]);
    let count = match operands(&mut arguments, &mut bare, &mut cursor, scope) {
        Ok(count) => count,
        Err(error) => return Some(Err(error)),
    };
    let (name, arguments) = (name.prefix(stem.len()), &mut arguments[..count]);
    let Some(first) = bare.iter().position(Option::is_some) else {
        let predicate = "has an arrangement, so it needs a vector register without one";
        return Some(Err(Diagnostic::about(name.span(), predicate)));
    };
    let line = Line {
        name,
        cursor,
        scope,
        arguments: &[],
    };
    let size = |arguments: &mut [Argument], suffix_at: &dyn Fn(usize) -> Suffix| {
        for (place, (argument, bare)) in arguments.iter_mut().zip(bare).enumerate() {
            if let Some(bare) = bare {
                argument.operand = Some(bare.sized(suffix_at(place))?);
            }
        }
        Some(())
    };
    let (signature, mut found) = (Line { arguments, ..line }.signature(), None::<Encoded>);
    for shape in shapes.iter().filter(|shape| shape.signature == signature) {
        for encoding in shape.form.encodings {
            let suffix_at = |place: usize| suffix_of(&encoding.slots[place]);
            let agrees = suffix == Suffix::None || suffix_at(first) == suffix;
            let encoded = (agrees.then(|| size(arguments, &suffix_at)).flatten())
                .and_then(|()| Line { arguments, ..line }.encode(std::slice::from_ref(shape)));
            if found
                .zip(encoded)
                .is_some_and(|(one, other)| one.word != other.word)
            {
                let predicate = "may be several instructions: put an arrangement on each register";
                return Some(Err(Diagnostic::about(name.span(), predicate)));
            }
            found = found.or(encoded);
        }
    }
    if let Some(encoded) = found {
        return Some(Ok(encoded));
    }
    Some(Err(match size(arguments, &|_| suffix) {
        Some(()) => Line { arguments, ..line }.diagnose(shapes),
        None => Diagnostic::about(name.span(), "needs an arrangement such as `.4s`"),
    }))
}

/// Gives their number.
fn operands(
    arguments: &mut [Argument],
    bare: &mut [Option<Bare>],
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<usize, Diagnostic> {
    for (place, (argument, bare)) in arguments.iter_mut().zip(bare).enumerate() {
        let start = cursor.at();
        *bare = Bare::read(cursor, scope)?;
        let has_more = match bare {
            None => argument.read(cursor, scope)?,
            Some(_) => {
                (argument.kind, argument.span) = (Kind::Vector, start..cursor.at());
                argument.finish(cursor)?
            }
        };
        if !has_more {
            return Ok(place + 1);
        }
    }
    Err(Diagnostic::new(cursor.at(), TOO_MANY))
}

fn suffix_of(Slot(size, _): &Slot) -> Suffix {
    match *size {
        Size::Scalar(element) => Suffix::Element(element),
        Size::Vector(arrangement) => Suffix::Arrangement(arrangement),
        Size::None | Size::General(_) => Suffix::None,
    }
}
