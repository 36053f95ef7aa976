//! Products of 16-bit floats that are added to a single. The unit's format is that of the sum.

use super::{ALTERNATE_HANDLING, DEFAULT_NAN, EXTENDED_BFLOAT, FLUSH_TO_ZERO, ROUNDING_MODE};
use super::{Class, Format, Fpu, Number, Rounding};

impl Fpu {
    /// A half or a BFloat16 as a single. A signalling NaN stays one, and nothing is raised.
    pub fn widen(&self, from: Format, a: u64) -> u64 {
        if from == Format::BFLOAT {
            return a << 16;
        }
        let mut narrow = Self {
            format: from,
            ..*self
        };
        match narrow.unpack(a) {
            number if number.class == Class::Nan => from.move_payload(a, Format::SINGLE),
            number => narrow.round_to(Format::SINGLE, number, Rounding::TiesToEven),
        }
    }

    /// `fmlal`
    pub fn multiply_add_halves(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        let [a, b] = [a, b].map(|it| self.widen(Format::HALF, it));
        self.multiply_add(addend, a, b)
    }

    /// `bfmlalb`
    pub fn multiply_add_bfloats(&mut self, addend: u64, a: u64, b: u64) -> u64 {
        let [a, b] = [a, b].map(|it| self.widen(Format::BFLOAT, it));
        self.approximately(|fpu| fpu.multiply_add(addend, a, b))
    }

    /// `fdot` of halves.
    #[cfg(feature = "sve")]
    pub fn half_dot_add(&mut self, addend: u64, a: [u64; 2], b: [u64; 2]) -> u64 {
        let [a, b] = [a, b].map(|pair| pair.map(|it| self.widen(Format::HALF, it)));
        self.dot_add(addend, a, b)
    }

    /// `bfdot`, which raises nothing and gives only the default NaN.
    pub fn bfloat_dot_add(&self, addend: u64, a: [u64; 2], b: [u64; 2]) -> u64 {
        let [a, b] = [a, b].map(|pair| pair.map(|it| self.widen(Format::BFLOAT, it)));
        if self.fpcr & EXTENDED_BFLOAT != 0 {
            return self.silent(DEFAULT_NAN, 0).dot_add(addend, a, b);
        }
        let mut fixed = self.silent(FLUSH_TO_ZERO, ALTERNATE_HANDLING | ROUNDING_MODE);
        (fixed.dot_add_to_odd(addend, a, b)).unwrap_or(self.default_nan())
    }

    /// The sum of the two products is rounded once, and then added.
    fn dot_add(&mut self, addend: u64, a: [u64; 2], b: [u64; 2]) -> u64 {
        // Among four NaNs, alternate handling changes only the default one.
        let set_aside = match self.fpcr & DEFAULT_NAN {
            0 => self.fpcr & ALTERNATE_HANDLING,
            _ => 0,
        };
        let operands = [a[0], a[1], b[0], b[1]];
        self.fpcr ^= set_aside;
        let nan = self.propagate_nan(&operands);
        self.fpcr ^= set_aside;
        let dot = nan.unwrap_or_else(|| {
            self.on_numbers(operands, |fpu, [a0, a1, b0, b1]| {
                match a0.times(b0).zip(a1.times(b1)) {
                    Some((first, second)) => fpu.sum(first, second),
                    None => fpu.invalid(),
                }
            })
        });
        self.add(addend, dot)
    }

    /// Each of the four steps is rounded to odd. A NaN is `None`.
    fn dot_add_to_odd(&mut self, addend: u64, a: [u64; 2], b: [u64; 2]) -> Option<u64> {
        let mut product = |at: usize| {
            let product = self.number(a[at])?.times(self.number(b[at])?)?;
            Some(self.round_to_odd(product))
        };
        let (first, second) = (product(0)?, product(1)?);
        let mut add = |a, b| {
            let (a, b) = (self.number(a)?, self.number(b)?);
            Some(self.round_to_odd(self.unrounded_sum(a, b)?))
        };
        let dot = add(first, second)?;
        add(addend, dot)
    }

    fn number(&mut self, a: u64) -> Option<Number> {
        Some(self.unpack(a)).filter(|it| it.class != Class::Nan)
    }

    /// Unlike that of `fcvtxn`, this overflows to infinity.
    fn round_to_odd(&mut self, mut number: Number) -> u64 {
        if number.class == Class::Finite && number.scale() > self.format.bias() {
            number.class = Class::Infinite;
        }
        self.round_to(self.format, number, Rounding::ToOdd)
    }
}
