//! Checking that a label does come next, where a macro has left out the jump to it.

use core::ops::Range;
use core::panic::Location;

use crate::ErrorKind;
use crate::buffer::Buffer;
use crate::opcodes::{B, NOP};
use crate::operand::Label;

/// A jump that was left out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FallThrough {
    from: Label,
    to: Label,
    location: &'static Location<'static>,
}

impl Buffer {
    /// Notes that execution must get from the cursor to `to` without a jump. `finish` checks it.
    #[track_caller]
    pub fn fall_through_to(&mut self, to: Label) {
        if self.index_of(to).is_some() {
            // A label moves over an island as `to` does.
            let (from, location) = (self.label(), Location::caller());
            self.bind(from);
            self.notes
                .fall_throughs
                .push(FallThrough { from, to, location });
        }
    }

    /// Checks the fall-throughs, once every reference is resolved.
    #[inline(never)]
    pub(in crate::buffer) fn check_fall_throughs(&mut self) {
        // Padding that several share is walked only once.
        let mut checked = 0..0;
        while let Some(FallThrough { from, to, location }) = self.notes.fall_throughs.pop() {
            let from = self.offset_of(from).unwrap_or(0);
            let arrives = |&to: &u32| {
                (to == checked.end && self.is_padding(from..checked.start))
                    || self.is_padding(from..to)
            };
            let Some(to) = self.offset_of(to).filter(arrives) else {
                let message = "the label that is given as `next` must be bound right after this";
                return self.fail_at(
                    ErrorKind::InvalidOperand,
                    from,
                    location,
                    format_args!("{message}"),
                );
            };
            checked = from..to;
        }
    }

    /// Whether execution gets from `start` to `end` by nothing but `nop`s and forward jumps.
    fn is_padding(&self, Range { mut start, end }: Range<u32>) -> bool {
        while start < end && start % 4 == 0 {
            start += match self.word_at(start) {
                NOP => 4,
                word if (1..1 << 25).contains(&(word ^ B)) => 4 * (word ^ B),
                _ => return false,
            };
        }
        start == end
    }
}
