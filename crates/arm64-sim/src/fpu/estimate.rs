//! The estimates of reciprocals, which the architecture defines to the bit.
//!
//! Each looks at the top bits of its operand, takes the middle of the interval that they stand for,
//! and rounds the true result there.

use super::{Class, Format, Fpu, Number, PRECISE_ESTIMATES};

/// How many bits an estimate looks at, and how many it has after the point.
#[derive(Clone, Copy)]
struct Precision {
    operand: u32,
    result: u32,
}

impl Precision {
    const USUAL: Self = Self {
        operand: 9,
        result: 8,
    };
    const INCREASED: Self = Self {
        operand: 12,
        result: 12,
    };

    /// From [1/2, 1) to [1, 2).
    fn reciprocal(self, operand: u64) -> u64 {
        ((4 << (self.operand + self.result)) / (2 * operand + 1)).div_ceil(2)
    }

    /// From [1/4, 1) to [1, 2). From 1/2 on, the intervals are twice as wide.
    fn reciprocal_root(self, operand: u64) -> u64 {
        let middle = match operand >> (self.operand - 1) {
            0 => 2 * operand + 1,
            _ => 2 * (operand | 1),
        };
        let square = ((8 << (self.operand + 2 * self.result)) - 1) / middle;
        square.isqrt().div_ceil(2)
    }

    fn top_bits(self, number: Number) -> u64 {
        let wide = number.widened().significand;
        (wide >> (wide.ilog2() + 1 - self.operand)) as u64
    }
}

/// `urecpe`
pub(crate) fn unsigned_reciprocal(a: u32) -> u32 {
    match a >> 23 {
        ..256 => u32::MAX,
        top => (Precision::USUAL.reciprocal(top.into()) as u32) << 23,
    }
}

/// `ursqrte`
pub(crate) fn unsigned_reciprocal_root(a: u32) -> u32 {
    match a >> 23 {
        ..128 => u32::MAX,
        top => (Precision::USUAL.reciprocal_root(top.into()) as u32) << 23,
    }
}

const ONE: Number = Number::new(false, 1, 0);

impl Fpu {
    fn estimate(&mut self, a: u64, of: fn(&mut Self, Number, Precision) -> u64) -> u64 {
        let is_precise = self.fpcr & PRECISE_ESTIMATES != 0;
        let precision = match self.format {
            Format::SINGLE if is_precise => Precision::INCREASED,
            _ => Precision::USUAL,
        };
        self.approximately(|fpu| fpu.on_numbers([a], |fpu, [a]| of(fpu, a, precision)))
    }

    /// `frecpe`. Rounding the estimate changes no bit, but overflows and flushes as it should.
    pub fn reciprocal_estimate(&mut self, a: u64) -> u64 {
        self.estimate(a, |fpu, a, precision| match a.class {
            Class::Finite => {
                let estimate = precision.reciprocal(precision.top_bits(a)).into();
                let exponent = -a.scale() - 1 - precision.result as i32;
                fpu.round(Number::new(a.is_negative, estimate, exponent))
            }
            _ => fpu.quotient(ONE, a),
        })
    }

    /// `frsqrte`
    pub fn reciprocal_root_estimate(&mut self, a: u64) -> u64 {
        self.estimate(a, |fpu, a, precision| match a.class {
            Class::Finite | Class::Infinite if a.is_negative => fpu.invalid(),
            Class::Finite => {
                // What is split off must be an even power of two.
                let exponent = -a.scale() - 1;
                let estimate = precision.reciprocal_root(precision.top_bits(a) >> (exponent & 1));
                let exponent = (exponent >> 1) - precision.result as i32;
                fpu.round(Number::new(false, estimate.into(), exponent))
            }
            _ => fpu.quotient(ONE, a),
        })
    }

    /// `frecpx`
    pub fn reciprocal_exponent(&mut self, a: u64) -> u64 {
        self.approximately(|fpu| {
            let (format, a) = (fpu.format, fpu.flush(a));
            let greatest = format.infinity() - format.least_normal();
            let inverted = (!a & format.infinity()).min(greatest);
            (fpu.propagate_nan(&[a])).unwrap_or(a & format.sign() | inverted)
        })
    }
}
