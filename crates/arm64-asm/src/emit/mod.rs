//! The way of an instruction from its method into the buffer.
//!
//! A method's inlined encoder handles the common case: valid operands, a feature that is already
//! recorded, and room in the window. All else goes to [`put_form`], which encodes again from the
//! table. So each call has one cold branch, and the text assembler has the same entry.

mod emitter;
pub(crate) mod sink;
pub(crate) mod slow_path;

pub use emitter::{Emitter, FeatureScope};
use sink::{Room, Sink};

use crate::buffer::declined;
use crate::operand::{Destination, Operand};
use crate::table::{Form, Sequel, Text};
use crate::{ErrorKind, Reference, RelocationTarget};

/// The fast path: appends `word` if there is one and the window has room.
#[inline(always)]
#[must_use]
pub fn put(sink: &mut impl Sink, word: Option<u32>) -> bool {
    match word {
        Some(word) => sink.buffer_mut().try_put(word),
        None => declined(),
    }
}

/// The fast path of an instruction with a destination.
#[cfg_attr(not(debug_assertions), inline(always))]
#[track_caller]
#[must_use]
pub fn put_reference(
    sink: &mut impl Sink,
    word: Option<u32>,
    reference: Reference,
    destination: Destination,
) -> bool {
    match (word, destination) {
        (Some(word), Destination::Label(label)) => {
            let loads_ahead =
                reference == Reference::Literal19 && sink.buffer().offset_of(label).is_none();
            let has_deadline = sink.has_deadlines();
            loads_ahead && sink.extend_load(word, destination)
                || sink
                    .buffer_mut()
                    .try_put_reference(word, reference, label, has_deadline)
        }
        _ => false,
    }
}

/// The slow path: appends the instruction, or records why not.
#[cold]
#[inline(never)]
#[track_caller]
pub fn put_form(sink: &mut dyn Sink, form: &Form, operands: &[Operand]) {
    let buffer = sink.buffer_mut();
    if buffer.error().is_some() {
        return;
    }
    let text = Text(form.mnemonic, operands);
    let Some((encoding, word)) = form.encode(operands) else {
        if operands.iter().any(Operand::has_virtual) {
            let cause = "only the `FunctionBuilder` that made a virtual register takes it";
            buffer.fail(ErrorKind::InvalidOperand, format_args!("`{text}`: {cause}"));
        } else if !sink.expand(form, operands) {
            let (kind, _, cause) = form.diagnose(operands);
            sink.buffer_mut()
                .fail(kind, format_args!("`{text}`: {cause}"));
        }
        return;
    };
    if !buffer.require(encoding.needs) {
        if !sink.expand(form, operands) {
            let lack = encoding.needs.lacking_in(sink.buffer().target().features());
            sink.buffer_mut()
                .fail(ErrorKind::MissingFeature, format_args!("`{text}` {lack}"));
        }
        return;
    }
    if let (Some(Reference::Literal19), Some(&Operand::Destination(source))) =
        (form.reference, operands.last())
    {
        if sink.extend_load(word, source) {
            return;
        }
    }

    match form.sequel {
        Sequel::Keep(bytes) => sink.keep_together(bytes),
        Sequel::Prefixed => sink.keep_together(8),
        Sequel::Any | Sequel::Unreached => {}
    }
    make_room_for(sink, word);
    if form.sequel == Sequel::Prefixed {
        sink.buffer_mut().note_prefix();
    }
    match (form.reference, operands.last()) {
        (Some(reference), Some(&Operand::Destination(destination))) => {
            put_destination(sink, word, reference, destination, &text);
        }
        _ => sink.buffer_mut().force_put(word),
    }
    if form.sequel == Sequel::Unreached {
        sink.after_jump();
    }
}

#[track_caller]
fn make_room_for(sink: &mut dyn Sink, word: u32) {
    if !sink.buffer_mut().extend_window(4) {
        sink.make_room(Room::Instruction(word));
    }
}

#[track_caller]
fn put_destination(
    sink: &mut dyn Sink,
    word: u32,
    reference: Reference,
    destination: Destination,
    text: &Text<'_>,
) {
    // What an address outside the code must be a multiple of.
    let unit = match reference {
        Reference::Page21 => 1,
        _ => reference.unit(),
    };
    match destination {
        Destination::Label(label) => match sink.buffer_mut().index_of(label) {
            Some(index) if sink.buffer().is_behind_reach(reference, index) => {
                sink.reach_back(word, reference, index);
            }
            Some(index) => sink
                .buffer_mut()
                .force_put_reference(word, reference, index),
            None => {}
        },
        Destination::Relative(distance) if sink.keeps_distances() => {
            let buffer = sink.buffer_mut();
            if !matches!(reference, Reference::Literal19 | Reference::Page21) {
                // One before the code's start wraps to far beyond its end.
                buffer.add_entry(buffer.cursor().wrapping_add(distance as u32));
            }
            if reference != Reference::Page21 {
                buffer.count_distance(distance);
            }
            buffer.force_put(word);
        }
        Destination::Relative(_) => sink.buffer_mut().fail(
            ErrorKind::InvalidOperand,
            format_args!(
                "`{text}`: outside a block, an island may come between any two instructions; use \
                 a label"
            ),
        ),
        Destination::Absolute(address) => {
            if address % u64::from(unit) != 0 {
                return sink.buffer_mut().fail(
                    ErrorKind::Misaligned,
                    format_args!("`{text}`: the address must be a multiple of {unit}"),
                );
            }
            sink.reach_address(word, reference, RelocationTarget::Absolute(address));
        }
        Destination::Symbol(symbol) => {
            if let Some(target) = sink.buffer_mut().import(symbol, unit) {
                sink.reach_address(word, reference, target);
            }
        }
    }
}
