//! Division by a constant, as a multiplication by its reciprocal.
//!
//! With `m = ceil(2^p / d)`, the product `n * m / 2^p` is too large by `n * e / (d * 2^p)`, where
//! `e = m * d - 2^p`. That is below `1 / d`, and so leaves the integer part alone, if
//! `e <= 2^(p - b)` for numerators of `b` bits (Granlund and Montgomery, 1994).

use core::fmt::{self, Display};

use arm64_asm::internal::sizes::{Constant, SameSize};
use arm64_asm::operand::Gpr;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::prelude::*;

use super::Signedness::{self, Signed, Unsigned};
use crate::MacroAssembler;

/// `multiplier / 2^(width + shift)`
struct Reciprocal {
    multiplier: u128,
    shift: u32,
}

impl Reciprocal {
    /// The one with the smallest shift, for numerators of `bits` bits. `divisor` is not a power of
    /// two.
    fn new(divisor: u64, width: Width, bits: u32) -> Self {
        let divisor = u128::from(divisor);
        // The error is below the divisor, so this ends by the time that 2^shift reaches that.
        let mut shift = 0;
        loop {
            let below_power = u128::MAX >> (128 - width.bits() - shift);
            if divisor - 1 - below_power % divisor <= 1 << (width.bits() + shift - bits) {
                let multiplier = below_power / divisor + 1;
                return Self { multiplier, shift };
            }
            shift += 1;
        }
    }

    fn fits(&self, bits: u32) -> bool {
        self.multiplier >> bits == 0
    }
}

/// A call of one of the methods, with valid operands.
#[derive(Clone, Copy)]
struct Division {
    method: &'static str,
    sign: Signedness,
    rd: Reg,
    rn: Reg,
    /// The divisor's absolute value.
    magnitude: u64,
    is_negative: bool,
}

impl Display for Division {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.method)
    }
}

macro_rules! divisions {
    ($($(#[$doc:meta])* $method:ident: $sign:ident $expansion:ident;)*) => {
        impl MacroAssembler {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $method<D, N>(&mut self, rd: Gpr<D>, rn: Gpr<N>, divisor: impl Constant)
            where
                D: GeneralSize + SameSize<N>,
                N: GeneralSize,
            {
                let (method, divisor) = (stringify!($method), divisor.constant().value());
                if let Some(division) = self.division(method, $sign, rd.untyped(), rn.untyped(), divisor) {
                    self.$expansion(division);
                }
            }
        )*}
    };
}

divisions! {
    /// `rd = rn / divisor`, unsigned, without a division instruction. The divisor must not be zero,
    /// and beside W registers must fit in a `u32`. It keeps the flags, and may take a scratch
    /// register.
    udiv_by: Unsigned quotient;
    /// As [`udiv_by`](Self::udiv_by), but signed, so beside W registers the divisor must fit in
    /// an `i32`. It rounds towards zero and wraps around, as `sdiv` does.
    sdiv_by: Signed quotient;
    /// The remainder of [`udiv_by`](Self::udiv_by). If `rd` is `rn`, it may take two scratch
    /// registers.
    urem_by: Unsigned remainder;
    /// The remainder of [`sdiv_by`](Self::sdiv_by), which has the sign of `rn`. If `rd` is `rn`,
    /// it may take two scratch registers.
    srem_by: Signed remainder;
}

impl MacroAssembler {
    #[track_caller]
    fn division(
        &mut self,
        method: &'static str,
        sign: Signedness,
        rd: Reg,
        rn: Reg,
        divisor: i64,
    ) -> Option<Division> {
        if !self.admit_operands(method, &[rd, rn])
            || !self.admit_constant(method, sign, rn, divisor)
        {
            return None;
        }
        if divisor == 0 {
            self.refuse(format_args!(
                "`{method} {rd}, {rn}, #{divisor}`: the divisor must not be 0"
            ));
            return None;
        }
        let is_negative = sign == Signed && divisor < 0;
        Some(Division {
            method,
            sign,
            rd,
            rn,
            magnitude: match sign {
                Signed => divisor.unsigned_abs(),
                Unsigned => divisor as u64,
            },
            is_negative,
        })
    }

    /// A register that is not `rn`, but may be `rd`.
    #[track_caller]
    fn beside_numerator(&mut self, division: Division) -> Reg {
        let Division { rd, rn, .. } = division;
        self.temporary(RegList::from([rn]), Some(rd.x()), &division)
            .with_width(rd.width())
    }

    /// A register that is neither `rn` nor `rd`.
    #[track_caller]
    fn beside_both(&mut self, division: Division) -> Reg {
        let Division { rd, rn, .. } = division;
        self.temporary(RegList::from([rn, rd]), None, &division)
            .with_width(rd.width())
    }

    #[track_caller]
    fn quotient(&mut self, division: Division) {
        let Division { rd, rn, .. } = division;
        let (log, zero) = (division.magnitude.ilog2(), XZR.with_width(rd.width()));
        match (division.magnitude.is_power_of_two(), division.sign) {
            (true, _) if log == 0 && division.is_negative => self.raw.neg(rd, rn),
            (true, _) if log == 0 => self.mov(rd, rn),
            (true, Unsigned) => self.raw.lsr(rd, rn, log),
            (true, Signed) => {
                let biased = self.biased(division);
                match division.is_negative {
                    true => self.raw.sub(rd, zero, biased.asr(log)),
                    false => self.raw.asr(rd, biased, log),
                }
            }
            (false, Unsigned) => self.unsigned_quotient(division),
            (false, Signed) => self.signed_quotient(division),
        }
    }

    /// The numerator, plus one less than the divisor if it is negative. Shifting that rounds
    /// towards zero.
    #[track_caller]
    fn biased(&mut self, division: Division) -> Reg {
        let (rn, biased) = (division.rn, self.beside_numerator(division));
        let (bits, log) = (rn.width().bits(), division.magnitude.ilog2());
        if log > 1 {
            self.raw.asr(biased, rn, bits - 1);
        }
        let signs = if log > 1 { biased } else { rn };
        self.raw.add(biased, rn, signs.lsr(bits - log));
        biased
    }

    #[track_caller]
    fn unsigned_quotient(&mut self, division: Division) {
        let Division {
            rd, rn, magnitude, ..
        } = division;
        let (width, zeros) = (rd.width(), magnitude.trailing_zeros());
        let reciprocal = Reciprocal::new(magnitude, width, width.bits());
        if reciprocal.fits(width.bits()) {
            let factor = self.beside_numerator(division);
            return self.multiply_high(Unsigned, rd, rn, factor, reciprocal);
        }
        let other = self.beside_both(division);
        if zeros > 0 {
            // A shorter numerator makes do with a shorter multiplier.
            let reciprocal = Reciprocal::new(magnitude >> zeros, width, width.bits() - zeros);
            self.raw.lsr(rd, rn, zeros);
            return self.multiply_high(Unsigned, rd, rd, other, reciprocal);
        }
        // The multiplier's top bit adds the numerator once more. Halving first avoids a carry.
        self.multiply_high(
            Unsigned,
            other,
            rn,
            other,
            Reciprocal {
                shift: 0,
                ..reciprocal
            },
        );
        self.raw.sub(rd, rn, other);
        self.raw.add(rd, other, rd.lsr(1));
        self.raw.lsr(rd, rd, reciprocal.shift - 1);
    }

    #[track_caller]
    fn signed_quotient(&mut self, division: Division) {
        let Division { rd, rn, .. } = division;
        let (floor, sign_bit) = (self.beside_numerator(division), rd.width().bits() - 1);
        let reciprocal = Reciprocal::new(division.magnitude, rd.width(), sign_bit);
        if reciprocal.fits(sign_bit) {
            self.multiply_high(Signed, floor, rn, floor, reciprocal);
        } else {
            // The multiplier reads as negative, which subtracts the numerator once.
            self.multiply_high(
                Signed,
                floor,
                rn,
                floor,
                Reciprocal {
                    shift: 0,
                    ..reciprocal
                },
            );
            self.raw.add(floor, floor, rn);
            self.raw.asr(floor, floor, reciprocal.shift);
        }
        self.raw.add(rd, floor, rn.lsr(sign_bit));
        if division.is_negative {
            self.raw.neg(rd, rd);
        }
    }

    /// `rd = rn * by`, with as many of the multiplier's bits as fit in `factor`, which is not `rn`.
    #[track_caller]
    fn multiply_high(&mut self, sign: Signedness, rd: Reg, rn: Reg, factor: Reg, by: Reciprocal) {
        let raw = &mut self.raw;
        raw.load_constant(factor, by.multiplier as u64 & rd.width().mask());
        match (rd.width(), sign) {
            (Width::W32, Signed) => raw.smull(rd.x(), rn, factor),
            (Width::W32, Unsigned) => raw.umull(rd.x(), rn, factor),
            (Width::W64, Signed) => raw.smulh(rd, rn, factor),
            (Width::W64, Unsigned) => raw.umulh(rd, rn, factor),
        }
        match (by.shift + 64 - rd.width().bits(), sign) {
            (0, _) => {}
            (shift, Signed) => raw.asr(rd.x(), rd.x(), shift),
            (shift, Unsigned) => raw.lsr(rd.x(), rd.x(), shift),
        }
    }

    #[track_caller]
    fn remainder(&mut self, division: Division) {
        let Division {
            rd, rn, magnitude, ..
        } = division;
        if magnitude == 1 {
            return self.mov(rd, 0);
        }
        if magnitude.is_power_of_two() && division.sign == Unsigned {
            return self.and(rd, rn, imm(magnitude - 1));
        }
        if magnitude.is_power_of_two() {
            let multiple = self.biased(division);
            self.raw
                .and(multiple, multiple, imm(magnitude.wrapping_neg()));
            return self.raw.sub(rd, rn, multiple);
        }
        let of_magnitude = Division {
            rd: if rd == rn {
                self.beside_both(division)
            } else {
                rd
            },
            is_negative: false,
            ..division
        };
        self.quotient(of_magnitude);
        let divisor = self.beside_both(of_magnitude);
        self.raw.load_constant(divisor, magnitude);
        self.raw.msub(rd, of_magnitude.rd, divisor, rn);
    }
}
