//! The window: the part of the buffer ahead of the cursor that the fast path may fill.
//!
//! The vector's length is not the code's, but the window's end. An instruction that fits is stored
//! after one comparison, and one that does not takes the slow path. So that end stands for the
//! capacity, the size limit and an island's deadline at once, and closing the window forces the slow
//! path.
//!
//! The *limit* is where the sink must next do its bookkeeping. Safe code can lengthen a vector only
//! by writing to it, so the window grows towards the limit in steps, and a reused buffer starts with
//! all its old words. Bookkeeping happens only at the limit, so the code does not depend on what the
//! buffer held before.

use super::Buffer;
use crate::Code;

/// A limit is at the next multiple of so many words, or before it. That is far less than the reach
/// of a `tbz`, so a branch that is made on the fast path is seen in time.
const PERIOD: usize = 2048;

/// The window grows by as many words as have been emitted since it was last closed, and at least by
/// these. So few words are cleared in vain, and long code seldom takes the slow path.
pub(super) const SMALLEST_STEP: usize = 64;

/// Positions are in words.
#[derive(Debug)]
pub(super) struct Window {
    limit: usize,
    closed_at: usize,
    /// Whether the limit is beyond the period, as it may be until something has a deadline.
    pub is_wide: bool,
}

impl Window {
    /// For new code, where the vector already has so many words. Each is overwritten before it is
    /// code again.
    #[inline]
    pub fn first(words: usize) -> Self {
        Self {
            limit: words.max(PERIOD),
            closed_at: 0,
            is_wide: words > PERIOD,
        }
    }
}

impl Buffer {
    /// Whether the window has room for a word.
    #[inline(always)]
    pub fn is_open(&self) -> bool {
        self.filled < self.words.len()
    }

    /// Gives the window room for so many bytes, and says if it could without passing the limit.
    #[inline(always)]
    #[must_use]
    pub fn extend_window(&mut self, bytes: u32) -> bool {
        let end = self.filled + bytes.div_ceil(4) as usize;
        end <= self.words.len() || self.grow_window(end)
    }

    #[cold]
    fn grow_window(&mut self, end: usize) -> bool {
        let Window {
            limit, closed_at, ..
        } = self.window;
        if end <= limit {
            let step = (self.filled - closed_at).max(SMALLEST_STEP);
            (self.words).resize((self.filled + step).clamp(end, limit), [0; 4]);
        }
        end <= limit
    }

    /// Sets a new limit, at the offset `deadline` or before it.
    pub fn open_window(&mut self, deadline: u32) {
        if self.error.is_some() || self.slack != 0 {
            return self.close_window();
        }
        self.set_limit(deadline as usize / 4);
        let _ = self.extend_window(4);
    }

    /// Notes that the next instruction has a deadline, and so must be seen when the period ends.
    #[inline(always)]
    pub fn narrow_window(&mut self) {
        if self.window.is_wide {
            self.set_limit(usize::MAX);
        }
    }

    #[cold]
    fn set_limit(&mut self, deadline: usize) {
        let limit = (self.filled + 1).next_multiple_of(PERIOD).min(deadline);
        let limit = limit.min(Code::MAX_SIZE / 4);
        (self.window.limit, self.window.is_wide) = (limit, false);
        self.words.truncate(limit.max(self.filled));
    }

    /// Makes the next emission take the slow path, and the sink do its bookkeeping there.
    #[inline]
    pub fn close_window(&mut self) {
        self.words.truncate(self.filled);
        self.window = Window {
            limit: self.filled,
            closed_at: self.filled,
            is_wide: false,
        };
    }

    /// Grows the window at once for about so many more words.
    #[inline]
    pub fn expect_words(&mut self, words: usize) {
        let end = (self.filled + words).min(self.window.limit);
        if end > self.words.len() {
            self.words.resize(end, [0; 4]);
        }
    }
}
