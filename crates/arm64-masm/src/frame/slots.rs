//! Which of its slots a `Frame` has given out.
//!
//! A `Mem` is a base and an offset, and remembers nothing. So the frame keeps what the checks of
//! its accesses need.

use core::panic::Location;

/// The most bytes of one access, in words: those of `ld4`.
const LONGEST_ACCESS: usize = 8;
/// Below this offset, a macro may need a register or two steps for an address.
const FARTHEST_IMMEDIATE: i64 = -256;

/// All offsets are from x29.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SlotUses {
    /// The lowest and the highest offset of a local, and those of a stack argument.
    ranges: [Option<(i64, i64)>; 2],
    /// Who last asked for each of the words nearest to x29. One more entry takes the other words,
    /// which saves a branch that the processor could not predict.
    near_end: [Option<&'static Location<'static>>; LONGEST_ACCESS + 1],
}

impl SlotUses {
    #[inline]
    #[track_caller]
    pub fn note(&mut self, offset: i64) {
        let range = &mut self.ranges[usize::from(offset >= 0)];
        if !range.is_some_and(|(lowest, highest)| (lowest..=highest).contains(&offset)) {
            let (lowest, highest) = range.unwrap_or((offset, offset));
            *range = Some((lowest.min(offset), highest.max(offset)));
        }
        self.near_end[word_index(offset)] = Some(Location::caller());
    }

    /// Adds the uses of another `Frame` of the same frame.
    pub fn add(&mut self, other: Self) {
        if self.ranges == [None; 2] {
            *self = other;
            return;
        }
        for (range, other) in self.ranges.iter_mut().zip(other.ranges) {
            let both = range.zip(other).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            *range = both.or(*range).or(other);
        }
        for (caller, other) in self.near_end.iter_mut().zip(other.near_end) {
            *caller = other.or(*caller);
        }
    }

    /// Whether a stack argument is among them.
    pub fn has_incoming(&self) -> bool {
        self.ranges[1].is_some()
    }

    pub fn caller_near_end(&self, offset: i64) -> Option<&'static Location<'static>> {
        *self.near_end[..LONGEST_ACCESS].get(word_index(offset))?
    }

    /// Whether an instruction that adds `offset`, or a register, to x29 may come from a slot.
    pub fn may_have_given(&self, offset: Option<i64>) -> bool {
        let is_far = |offset| offset < FARTHEST_IMMEDIATE;
        (self.ranges.iter().flatten()).any(|&(lowest, highest)| {
            offset.is_some_and(|offset| (lowest..=highest).contains(&offset))
                || (offset.is_none_or(is_far) && is_far(lowest))
        })
    }
}

/// 0 for the word just below x29, and so on downwards, or `LONGEST_ACCESS` if it is none of those.
#[inline]
fn word_index(offset: i64) -> usize {
    (!offset as u64 / 8).min(LONGEST_ACCESS as u64) as usize
}
