//! Why no form takes an instruction, by the encodings that came nearest.

use std::collections::BTreeSet;

use arm64_asm::internal::codec::Miss;
use arm64_asm::internal::{Encoding, Slot};
use arm64_asm::operand::{Destination, Operand};

use super::argument::Argument;
use super::line::Line;
use super::shape::{Kind, Shape};
use crate::syntax::{Cursor, Diagnostic, Word};

/// More alternatives than these are no help to a reader.
const MOST_SHOWN: usize = 12;

#[cold]
pub fn unknown(name: Word<'_>, cursor: Cursor<'_>) -> Diagnostic {
    let predicate = match name.to_ascii_lowercase().as_slice() {
        [] => return cursor.expected("an instruction, a directive or a label"),
        [b'b', b'.', ..] | [b'b', b'c', b'.', ..] => {
            "has no condition after its dot: eq, ne, hs, cs, lo, cc, mi, pl, vs, vc, hi, ls, ge, \
             lt, gt, le, al or nv"
        }
        name if name.contains(&b'.') => {
            "is not an instruction; outside Apple's dialect an arrangement goes on each register, \
             as in `v0.4s`"
        }
        _ if cursor.is_at_end() => {
            "is not an instruction (a label ends with `:`, and a comment starts with `//`)"
        }
        _ => "is not an instruction",
    };
    Diagnostic::about(name.span(), predicate)
}

/// Why an encoding stopped at an operand, from the farthest miss to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Surplus,
    Missing,
    OtherType,
    Unreadable,
    Refused(Miss),
    /// Every operand is valid alone.
    Overlap,
}

/// A shape's operands, as far as they could be made, and the reason if that is not all.
struct Reading<'a> {
    shape: &'a Shape,
    operands: Vec<Operand>,
    diagnostic: Option<Diagnostic>,
}

impl Line<'_> {
    #[cold]
    pub(super) fn diagnose(&self, shapes: &[Shape]) -> Diagnostic {
        let readings: Vec<Reading<'_>> = shapes.iter().map(|shape| self.reading(shape)).collect();
        let mut nearest: Vec<(&Reading<'_>, &Encoding)> = Vec::new();
        let mut farthest = (0, Stop::Surplus);
        for reading in &readings {
            for encoding in reading.shape.form.encodings {
                let progress = self.progress(reading, encoding);
                if progress > farthest {
                    farthest = progress;
                    nearest.clear();
                }
                if progress == farthest {
                    nearest.push((reading, encoding));
                }
            }
        }

        let ((place, stop), (reading, _)) = (farthest, nearest[0]);
        if let (Stop::Unreadable, Some(diagnostic)) = (stop, &reading.diagnostic) {
            return diagnostic.clone();
        }
        let forms = || self.forms(nearest.iter().map(|(reading, _)| reading.shape));
        let number = place + usize::from(!reading.shape.form.mnemonic.ends_with(".cond"));
        let Some(argument) = self.arguments.get(place) else {
            return match stop {
                Stop::Missing => Diagnostic::new(
                    self.cursor.at(),
                    format!("operand {number} is missing: {}", forms()),
                ),
                _ => Diagnostic::new(
                    self.name.span().start,
                    reading.shape.form.diagnose(&reading.operands).2,
                ),
            };
        };
        let slots = nearest.iter().filter_map(|(_, near)| near.slots.get(place));
        let is_word =
            |(near, _): &(&Reading<'_>, _)| near.shape.kinds[place].look() == Kind::Integer.look();
        let text = self.cursor.within(argument.span.clone());
        let is_remark = text.peek() == b'@' || text.rest().starts_with(b"# ");
        if stop == Stop::Surplus && is_remark {
            return text.expected("the end of the statement");
        }
        let cause = match (stop, reading.operands.get(place)) {
            (Stop::Surplus, _) => format!("is one too many: {}", forms()),
            (Stop::OtherType, _)
                if reading.shape.kinds[place] == Kind::Destination
                    && nearest.iter().all(is_word) =>
            {
                "must be a label or a distance; a label cannot have a register's name".to_owned()
            }
            (Stop::OtherType, _) if !nearest.iter().all(is_word) => {
                format!("{}: {}", self.misfit(argument), forms())
            }
            (Stop::Refused(_), Some(Operand::Destination(Destination::Relative(distance)))) => {
                format!("is {distance} bytes away, but must be {}", valid(slots))
            }
            _ => format!("must be {}", valid(slots)),
        };
        let text = self.cursor.quote(argument.span.start..argument.end);
        Diagnostic::new(
            argument.span.start,
            format!("operand {number}, {text}, {cause}"),
        )
    }

    /// What to say of an operand whose type no form takes.
    fn misfit(&self, argument: &Argument) -> &'static str {
        let mut text = self.cursor.within(argument.span.clone());
        let is_name = argument.operand.is_none() && text.peek().is_ascii_alphabetic();
        match is_name && !self.scope.knows(text.word()) {
            true => "is neither a register nor a defined name",
            false => "does not fit",
        }
    }

    fn reading<'a>(&self, shape: &'a Shape) -> Reading<'a> {
        let (mut operands, mut diagnostic) = (Vec::new(), None);
        for (place, (argument, kind)) in self.arguments.iter().zip(shape.kinds).enumerate() {
            let operand = match argument.operand {
                _ if argument.kind.look() != kind.look() => Ok(None),
                None => self.interpret(place, shape),
                known => Ok(known),
            };
            match operand {
                Ok(Some(operand)) => operands.push(operand),
                other => {
                    diagnostic = other.err();
                    break;
                }
            }
        }
        Reading {
            shape,
            operands,
            diagnostic,
        }
    }

    /// The operand at which `encoding` stops, and why.
    fn progress(&self, reading: &Reading<'_>, encoding: &Encoding) -> (usize, Stop) {
        let mut word = encoding.bits;
        let pairs = encoding.slots.iter().zip(&reading.operands);
        for (place, (Slot(size, codec), &operand)) in pairs.enumerate() {
            match codec.encode_any(operand, *size, word) {
                Ok(more) => word = more,
                Err(Miss::Type) => return (place, Stop::OtherType),
                Err(miss) => return (place, Stop::Refused(miss)),
            }
        }
        let place = reading.operands.len();
        let stop = match (place < self.arguments.len(), place < encoding.slots.len()) {
            (true, true) if reading.diagnostic.is_some() => Stop::Unreadable,
            (true, true) => Stop::OtherType,
            (true, false) => Stop::Surplus,
            (false, true) => Stop::Missing,
            (false, false) => Stop::Overlap,
        };
        (place, stop)
    }

    fn forms<'a>(&self, shapes: impl Iterator<Item = &'a Shape>) -> String {
        let name = self.name.as_str().to_ascii_lowercase();
        let rows = distinct(shapes.flat_map(|shape| shape.syntax.split('\n')));
        let forms = rows.iter().map(|row| {
            let operands = row.strip_prefix("cond, ").unwrap_or(row);
            format!("`{}`", format!("{name} {operands}").trim_end())
        });
        format!("expected {}", alternatives(forms.collect(), " or "))
    }
}

/// What any of the slots takes.
fn valid<'a>(slots: impl Iterator<Item = &'a Slot>) -> String {
    alternatives(distinct(slots.map(Slot::to_string)), "; or ")
}

fn distinct<T: Ord + Clone>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(item.clone())).collect()
}

fn alternatives(mut texts: Vec<String>, separator: &str) -> String {
    if texts.len() > MOST_SHOWN + 1 {
        let others = texts.split_off(MOST_SHOWN).len();
        texts.push(format!("one of {others} others"));
    }
    texts.join(separator)
}
