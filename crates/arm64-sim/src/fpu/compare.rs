//! Comparisons, minima and maxima. These need no unpacking: floats are ordered as their bits are.

use std::cmp::Ordering;

use super::{Fpu, INVALID};

/// Whether comparing with a quiet NaN is an invalid operation. With a signalling one it always is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unordered {
    Quiet,
    Signals,
}

impl Fpu {
    /// An integer in the order of the numbers, and the same for both zeros.
    #[inline(always)]
    fn rank(&self, bits: u64) -> i64 {
        match self.format.magnitude(bits) {
            magnitude if magnitude == bits => magnitude as i64,
            magnitude => -(magnitude as i64),
        }
    }

    #[inline(always)]
    pub fn compare(&mut self, a: u64, b: u64, unordered: Unordered) -> Option<Ordering> {
        let (format, a, b) = (self.format, self.flush(a), self.flush(b));
        if !format.is_nan(a) && !format.is_nan(b) {
            self.report_subnormals(&[a, b]);
            return Some(self.rank(a).cmp(&self.rank(b)));
        }
        if unordered == Unordered::Signals || format.is_signalling(a) || format.is_signalling(b) {
            self.fpsr |= INVALID;
        }
        None
    }

    /// The operand that is on the `wanted` side of the other, with -0 below +0.
    pub fn extreme(&mut self, a: u64, b: u64, wanted: Ordering) -> u64 {
        let (a, b) = (self.flush(a), self.flush(b));
        if self.is_alternate() {
            // As on x86, the second wins unless the first is beyond it.
            let order = self.compare(a, b, Unordered::Signals);
            return if order == Some(wanted) { a } else { b };
        }
        (self.propagate_nan(&[a, b])).unwrap_or_else(|| self.choose(a, b, wanted))
    }

    fn choose(&self, a: u64, b: u64, wanted: Ordering) -> u64 {
        let order = self.rank(a).cmp(&self.rank(b)).then(b.cmp(&a));
        if order == wanted { a } else { b }
    }

    /// As [`extreme`](Self::extreme) without alternate handling, but a quiet NaN loses to a number.
    pub fn extreme_number(&mut self, a: u64, b: u64, wanted: Ordering) -> u64 {
        let (format, a, b) = (self.format, self.flush(a), self.flush(b));
        let loses = |nan, other| format.is_quiet_nan(nan) && !format.is_nan(other);
        let (a, b) = match (loses(a, b), loses(b, a)) {
            (true, _) => (b, b),
            (_, true) => (a, a),
            _ => (a, b),
        };
        self.propagate_nan(&[a, b]).unwrap_or_else(|| {
            self.report_subnormals(&[a, b]);
            match self.choose(a, b, wanted) {
                // What was not flushed as an operand may be flushed as the result.
                tiny if format.is_subnormal(tiny) => self.round(format.unpack(tiny, false)),
                chosen => chosen,
            }
        })
    }
}
