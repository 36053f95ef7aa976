//! Arithmetic that jumps when the result does not fit.

use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Destination, Gpr};
use arm64_asm::prelude::*;

use super::Signedness::{self, Signed, Unsigned};
use crate::{IntoSource, MacroAssembler, Source};

macro_rules! checked {
    ($($(#[$doc:meta])* $method:ident by $expansion:ident;)*) => {
        impl MacroAssembler {$(
            $(#[$doc])*
            #[inline]
            #[track_caller]
            pub fn $method<D, N, S>(&mut self, sign: Signedness, rd: Gpr<D>, rn: Gpr<N>, source: S, overflow: impl Into<Destination>)
            where
                D: GeneralSize + SameSize<N> + SameSize<S::Size>,
                N: GeneralSize + SameSize<S::Size>,
                S: IntoSource,
            {
                let (rd, rn, source) = (rd.untyped(), rn.untyped(), source.into());
                if let Source::Constant(constant) = source {
                    if !self.admit_constant(stringify!($method), sign, rn, constant) {
                        return;
                    }
                }
                let overflow = overflow.into();
                let held = self.prepare_jump(overflow, source.reads().with(rd).with(rn));
                self.$expansion(sign, rd, rn, source, overflow);
                self.let_go(held);
            }
        )*}
    };
}

checked! {
    /// `rd = rn + source`, wrapping around, and jumps to `overflow` if it did. The flags are
    /// undefined afterwards.
    ///
    /// Beside W registers, a constant must fit in an `i32` if `sign` is signed, and in a `u32` if
    /// not. Beside X registers, its 64 bits are read as `sign` says.
    checked_add by add_or_jump;
    /// As [`checked_add`](Self::checked_add), for `rn - source`. To negate, subtract from the zero
    /// register.
    checked_sub by subtract_or_jump;
    /// As [`checked_add`](Self::checked_add), for `rn * source`. X registers take a scratch
    /// register.
    checked_mul by multiply_or_jump;
}

impl MacroAssembler {
    /// `rd = rn / source`, rounding towards zero. If the divisor is zero or the quotient does not
    /// fit, it jumps to `overflow` with `rd` unchanged. The flags are undefined afterwards.
    #[inline]
    #[track_caller]
    pub fn checked_div<D, N, S>(
        &mut self,
        sign: Signedness,
        rd: Gpr<D>,
        rn: Gpr<N>,
        source: S,
        overflow: impl Into<Destination>,
    ) where
        D: GeneralSize + SameSize<N> + SameSize<S::Size>,
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let overflow = overflow.into();
        self.checked_div_with(sign, rd, rn, source, overflow, overflow);
    }

    /// As [`checked_div`](Self::checked_div), with a destination for each cause. Only the most
    /// negative number overflows, when it is divided by -1.
    #[inline]
    #[track_caller]
    pub fn checked_div_with<D, N, S>(
        &mut self,
        sign: Signedness,
        rd: Gpr<D>,
        rn: Gpr<N>,
        source: S,
        by_zero: impl Into<Destination>,
        overflow: impl Into<Destination>,
    ) where
        D: GeneralSize + SameSize<N> + SameSize<S::Size>,
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (rd, rn, source) = (rd.untyped(), rn.untyped(), source.into());
        if let Source::Constant(constant) = source {
            if !self.admit_constant("checked_div", sign, rn, constant) {
                return;
            }
        }
        let destinations = [by_zero.into(), overflow.into()];
        let held = self.prepare_jumps(destinations, source.reads().with(rd).with(rn));
        self.divide_or_jump(sign, rd, rn, source, destinations);
        self.let_go(held);
    }

    /// `rd = |rn|`, where the most negative value stays as it is. The flags are undefined
    /// afterwards.
    #[track_caller]
    pub fn wrapping_abs<D, N>(&mut self, rd: Gpr<D>, rn: Gpr<N>)
    where
        D: GeneralSize + SameSize<N>,
        N: GeneralSize,
    {
        match self.has_feature(Feature::Cssc) {
            true => self.abs(rd.untyped(), rn.untyped()),
            false => self.absolute_with_flags(rd.untyped(), rn.untyped()),
        }
    }

    /// As [`wrapping_abs`](Self::wrapping_abs), and jumps to `overflow` for the most negative value.
    #[doc(alias = "Abs")]
    #[track_caller]
    pub fn checked_abs<D, N>(&mut self, rd: Gpr<D>, rn: Gpr<N>, overflow: impl Into<Destination>)
    where
        D: GeneralSize + SameSize<N>,
        N: GeneralSize,
    {
        let (rd, rn, overflow) = (rd.untyped(), rn.untyped(), overflow.into());
        let held = self.prepare_jump(overflow, RegList::from([rd, rn]));
        self.absolute_with_flags(rd, rn);
        self.b_cond(Cond::Vs, overflow);
        self.let_go(held);
    }

    #[track_caller]
    fn absolute_with_flags(&mut self, rd: Reg, rn: Reg) {
        // Subtracting 1 overflows for the most negative value alone.
        self.cmp(rn, 1);
        self.cneg(rd, rn, Cond::Lt);
    }

    #[track_caller]
    fn add_or_jump(&mut self, sign: Signedness, rd: Reg, rn: Reg, source: Source, to: Destination) {
        self.adds(rd, rn, source);
        self.b_cond(if sign == Signed { Cond::Vs } else { Cond::Hs }, to);
    }

    #[track_caller]
    fn subtract_or_jump(
        &mut self,
        sign: Signedness,
        rd: Reg,
        rn: Reg,
        source: Source,
        to: Destination,
    ) {
        self.subs(rd, rn, source);
        self.b_cond(if sign == Signed { Cond::Vs } else { Cond::Lo }, to);
    }

    #[track_caller]
    fn multiply_or_jump(
        &mut self,
        sign: Signedness,
        rd: Reg,
        rn: Reg,
        source: Source,
        to: Destination,
    ) {
        const USER: &str = "checked_mul";
        if !self.admit_destination(USER, rd, &[]) {
            return;
        }
        let Some(rm) = self.second_operand(USER, rd, rn, source) else {
            return;
        };
        if rd.width() == Width::W32 {
            let extended = match sign {
                Signed => {
                    self.raw.smull(rd.x(), rn, rm);
                    rd.sxtw()
                }
                Unsigned => {
                    self.raw.umull(rd.x(), rn, rm);
                    rd.uxtw()
                }
            };
            self.raw.cmp(rd.x(), extended);
            self.raw.mov(rd, rd);
            return self.b_cond(Cond::Ne, to);
        }
        let high = self.temporary(RegList::from([rd, rn, rm]), None, &"`checked_mul`");
        match sign {
            Signed => self.raw.smulh(high, rn, rm),
            Unsigned => self.raw.umulh(high, rn, rm),
        }
        self.raw.mul(rd, rn, rm);
        match sign {
            Signed => self.compare_and_branch(high, rd.asr(63), Cond::Ne, to),
            Unsigned => self.cbnz(high, to),
        }
    }

    #[track_caller]
    fn divide_or_jump(
        &mut self,
        sign: Signedness,
        rd: Reg,
        rn: Reg,
        source: Source,
        [by_zero, overflow]: [Destination; 2],
    ) {
        // `rd` must survive the jump, so it cannot hold a constant.
        let held = self.hold(RegList::from([rd]));
        let rm = self.second_operand("checked_div", rd, rn, source);
        self.let_go(held);
        let Some(rm) = rm else {
            return;
        };
        self.cbz(rm, by_zero);
        if sign == Unsigned {
            return self.raw.udiv(rd, rn, rm);
        }
        let held = self.hold(RegList::from([rd, rn, rm]));
        self.cmn(rm, 1);
        self.ccmp(rn, 1, Nzcv::NONE, Cond::Eq);
        self.let_go(held);
        self.b_cond(Cond::Vs, overflow);
        self.raw.sdiv(rd, rn, rm);
    }

    /// A register with the value of `source`, unless the operands are refused.
    #[track_caller]
    fn second_operand(&mut self, user: &str, rd: Reg, rn: Reg, source: Source) -> Option<Reg> {
        if !self.admit_operands(user, &[rd, rn]) {
            return None;
        }
        match source.checked(rd.width()) {
            Ok(source) => {
                let mut live = source.reads().with(rn);
                Some(self.in_register(
                    source,
                    rd.width(),
                    &mut live,
                    None,
                    &format_args!("`{user}`"),
                ))
            }
            Err(cause) => {
                self.refuse(format_args!("`{user} {rd}, {rn}, {source}`: {cause}"));
                None
            }
        }
    }
}
