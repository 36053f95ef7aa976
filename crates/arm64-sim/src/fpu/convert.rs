//! Conversions between formats, to and from integers, and to whole numbers.

use super::{
    ALTERNATIVE_HALF, Class, FLUSH_HALVES, Format, Fpu, INEXACT, INVALID, Number, Rounding,
};

/// An integer or fixed-point type.
#[derive(Clone, Copy)]
pub(crate) struct IntegerType {
    pub bits: u32,
    pub is_signed: bool,
    pub fraction_bits: i32,
}

impl IntegerType {
    /// The greatest magnitude on one side of zero.
    #[inline(always)]
    fn limit(self, is_negative: bool) -> u64 {
        match (self.is_signed, is_negative) {
            (true, _) => (1 << (self.bits - 1)) - u64::from(!is_negative),
            (false, true) => 0,
            (false, false) => u64::MAX >> (64 - self.bits),
        }
    }
}

impl Fpu {
    /// `fcvt`, which never flushes halves. It alone knows their alternative format, whose highest
    /// exponent holds numbers, so that it has no infinity or NaN.
    pub fn convert(&mut self, a: u64, to: Format, rounding: Rounding) -> u64 {
        let mut unit = self.silent(0, FLUSH_HALVES);
        let is_alternative = |format| self.fpcr & ALTERNATIVE_HALF != 0 && format == Format::HALF;
        let number = (self.format).unpack(unit.flush(a), is_alternative(self.format));
        let result = if is_alternative(to) {
            unit.round_to_alternative_half(number, rounding)
        } else if number.class == Class::Nan {
            let nan = unit.propagate_nan(&[a]).expect("it is a NaN");
            self.format.move_payload(nan, to)
        } else {
            unit.round_to(to, number, rounding)
        };
        self.fpsr = unit.fpsr;
        self.report_subnormals(&[a]);
        result
    }

    fn round_to_alternative_half(&mut self, number: Number, rounding: Rounding) -> u64 {
        let half = Format::HALF;
        let magnitude = match number.class {
            Class::Zero => Some(0),
            Class::Finite => self.round_below(half.sign(), half, number, rounding),
            Class::Infinite | Class::Nan => None,
        };
        let magnitude = magnitude.unwrap_or_else(|| {
            self.fpsr |= INVALID;
            u64::from(number.class != Class::Nan) * (half.sign() - 1)
        });
        half.with_sign(number.is_negative, magnitude)
    }

    /// `bfcvt`
    pub fn round_to_bfloat(&mut self, a: u64) -> u64 {
        self.approximately(|fpu| fpu.convert(a, Format::BFLOAT, fpu.rounding()))
    }

    /// Raises no inexact flag.
    pub fn round_to_whole(&mut self, a: u64, rounding: Rounding) -> u64 {
        let number = self.unpack(a);
        if number.exponent >= 0 {
            return self.propagate_nan(&[a]).unwrap_or(a);
        }
        // It is no longer than the significand, so the host converts it exactly.
        let whole = number.in_units(0, rounding).0 as i64;
        (self.format).with_sign(number.is_negative, self.format.exactly(whole as f64))
    }

    /// `frint32z` and its like: a whole number that a signed integer holds, or else the least such.
    pub fn round_to_integer_range(&mut self, a: u64, bits: u32, rounding: Rounding) -> u64 {
        let least = self.format.exactly(-((1_u64 << (bits - 1)) as f64));
        let whole = self.round_to_whole(a, rounding);
        if whole != least && self.format.magnitude(whole) >= self.format.magnitude(least) {
            self.fpsr |= INVALID;
            return least;
        }
        if whole != self.flush(a) {
            self.fpsr |= INEXACT;
        }
        whole
    }

    /// `flogb`: the exponent of the highest bit, as a signed integer of the format's size.
    #[cfg(feature = "sve")]
    pub fn logarithm(&mut self, a: u64) -> i64 {
        let (number, greatest) = (self.unpack(a), (self.format.sign() - 1) as i64);
        self.report_subnormals(&[a]);
        match number.class {
            Class::Finite => number.scale().into(),
            Class::Infinite => greatest,
            Class::Zero | Class::Nan => {
                self.fpsr |= INVALID;
                !greatest
            }
        }
    }

    /// `frintx`
    pub fn round_to_whole_and_signal(&mut self, a: u64) -> u64 {
        let whole = self.round_to_whole(a, self.rounding());
        if !self.format.is_nan(a) && whole != self.flush(a) {
            self.fpsr |= INEXACT;
        }
        whole
    }

    /// Saturates, and makes a NaN zero. A negative result is extended to 64 bits.
    #[inline(always)]
    pub fn float_to_integer(&mut self, a: u64, to: IntegerType, rounding: Rounding) -> u64 {
        let number = self.unpack(a);
        let (magnitude, is_inexact) = number.in_units(-to.fraction_bits, rounding);
        let limit = match number.class {
            Class::Nan => 0,
            _ => to.limit(number.is_negative),
        };
        // An infinite half would otherwise count as 2^16.
        let magnitude = match number.class {
            Class::Infinite | Class::Nan => u128::MAX,
            _ => magnitude,
        };
        if magnitude > limit.into() {
            self.fpsr |= INVALID;
        } else if is_inexact {
            self.fpsr |= INEXACT;
        }
        with_sign(number.is_negative, magnitude.min(limit.into()) as u64)
    }

    #[inline(always)]
    pub fn integer_to_float(&mut self, bits: u64, from: IntegerType) -> u64 {
        let is_negative = bits > from.limit(false);
        let magnitude = with_sign(is_negative, bits) & u64::MAX >> (64 - from.bits);
        let is_exact = magnitude >> Format::DOUBLE.fraction_bits == 0;
        if self.format == Format::DOUBLE && from.fraction_bits == 0 && is_exact {
            return (with_sign(is_negative, magnitude) as i64 as f64).to_bits();
        }
        self.round(Number::new(
            is_negative,
            magnitude.into(),
            -from.fraction_bits,
        ))
    }

    /// JavaScript's ToInt32, which wraps around, and whether converting back gives the same bits.
    pub fn float_to_javascript_integer(&mut self, a: u64) -> (u32, bool) {
        const INT32: IntegerType = IntegerType {
            bits: 32,
            is_signed: true,
            fraction_bits: 0,
        };
        // The flags are those of the conversion that saturates.
        self.float_to_integer(a, INT32, Rounding::TowardZero);
        let number = self.unpack(a);
        let (magnitude, _) = number.in_units(0, Rounding::TowardZero);
        let wrapped = with_sign(number.is_negative, magnitude as u64) as i32;
        (wrapped as u32, f64::from(wrapped).to_bits() == a)
    }
}

#[inline(always)]
fn with_sign(is_negative: bool, magnitude: u64) -> u64 {
    match is_negative {
        true => magnitude.wrapping_neg(),
        false => magnitude,
    }
}
