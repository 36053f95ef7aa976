//! From exact numbers to floats and integers.

use super::{Class, Format, Fpu, INEXACT, Number, OVERFLOW, ROUNDING_MODE, UNDERFLOW};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    TiesToEven,
    Up,
    Down,
    TowardZero,
    TiesAway,
    /// An inexact result gets its lowest bit set, so that rounding it again does no harm.
    ToOdd,
}

impl Number {
    /// The magnitude of a finite number in whole units of `2^unit`, and whether it was rounded.
    ///
    /// A magnitude of 2^64 or more may come out too small, but is still at least that, and has the
    /// right low 64 bits.
    #[inline(always)]
    pub(super) fn in_units(self, unit: i32, rounding: Rounding) -> (u128, bool) {
        if unit <= self.exponent {
            return (self.significand << (self.exponent - unit).min(64), false);
        }
        let shift = (unit - self.exponent).min(127);
        let (whole, half) = (self.significand >> shift, 1 << (shift - 1));
        let rest = self.significand - (whole << shift);
        let is_odd = whole & 1 == 1;
        let increments = match rounding {
            Rounding::TiesToEven => rest > half || rest == half && is_odd,
            Rounding::TiesAway => rest >= half,
            Rounding::Up => rest != 0 && !self.is_negative,
            Rounding::Down => rest != 0 && self.is_negative,
            Rounding::TowardZero => false,
            Rounding::ToOdd => rest != 0 && !is_odd,
        };
        (whole + u128::from(increments), rest != 0)
    }
}

impl Fpu {
    /// The mode that FPCR selects.
    #[inline(always)]
    pub fn rounding(&self) -> Rounding {
        match (self.fpcr & ROUNDING_MODE) >> ROUNDING_MODE.trailing_zeros() {
            0 => Rounding::TiesToEven,
            1 => Rounding::Up,
            2 => Rounding::Down,
            _ => Rounding::TowardZero,
        }
    }

    /// Any number but a NaN, in the operands' format and the current mode.
    pub(super) fn round(&mut self, number: Number) -> u64 {
        self.round_to(self.format, number, self.rounding())
    }

    pub(super) fn round_to(&mut self, format: Format, number: Number, rounding: Rounding) -> u64 {
        let magnitude = match number.class {
            Class::Zero => 0,
            Class::Finite => (self.round_below(format.infinity(), format, number, rounding))
                .unwrap_or_else(|| self.overflow(format, number.is_negative, rounding)),
            _ => format.infinity(),
        };
        format.with_sign(number.is_negative, magnitude)
    }

    /// The magnitude of a finite number, if that is less than `limit`.
    pub(super) fn round_below(
        &mut self,
        limit: u64,
        format: Format,
        number: Number,
        rounding: Rounding,
    ) -> Option<u64> {
        let (least_scale, fraction_bits) = (1 - format.bias(), format.fraction_bits as i32);
        // Arm judges this before rounding. Alternate handling judges it after, as x86 does.
        let mut is_tiny = number.scale() < least_scale;
        if self.is_alternate() && number.scale() == least_scale - 1 {
            let (units, _) = number.in_units(number.scale() - fraction_bits, rounding);
            is_tiny = units >> fraction_bits == 1;
        }
        if is_tiny && self.flushes(format) {
            self.fpsr |= UNDERFLOW | if self.is_alternate() { INEXACT } else { 0 };
            return Some(0);
        }
        let scale = number.scale().max(least_scale);
        let (units, is_inexact) = number.in_units(scale - fraction_bits, rounding);
        // The leading one adds itself to the exponent, and so does a carry from rounding.
        let magnitude = (((scale - least_scale) as u128) << fraction_bits) + units;
        if magnitude >= limit.into() {
            return None;
        }
        if is_inexact {
            self.fpsr |= INEXACT | if is_tiny { UNDERFLOW } else { 0 };
        }
        Some(magnitude as u64)
    }

    /// The magnitude of a result that is too great: infinity, or the greatest number.
    fn overflow(&mut self, format: Format, is_negative: bool, rounding: Rounding) -> u64 {
        self.fpsr |= OVERFLOW | INEXACT;
        let stays_finite = match rounding {
            Rounding::TiesToEven | Rounding::TiesAway => false,
            Rounding::Up => is_negative,
            Rounding::Down => !is_negative,
            Rounding::TowardZero | Rounding::ToOdd => true,
        };
        format.infinity() - u64::from(stays_finite)
    }
}
