//! The instructions of extensions that compare with a register or a small constant, for any source.

use arm64_asm::internal::overloads as plain;
use arm64_asm::internal::sizes::{IsDestination, SameSize};
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;

use crate::instructions::overloads::{Operands, forward_vectors, method, record_as};
use crate::{IntoSource, MacroAssembler, Source};

/// Each line ends with the constants that one instruction takes.
macro_rules! extremes {
    ($($(#[$doc:meta])* $mnemonic:ident $method:ident $plain:ident $range:pat,)*) => {
        impl MacroAssembler {
            /// These methods' part of [`widen`](Self::widen). What a method passes on unchanged is
            /// left to the assembler, or it would come back here.
            #[track_caller]
            pub(super) fn widen_extreme(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
                let &[Operand::Reg(rd), Operand::Reg(rn), source] = operands else {
                    return false;
                };
                match (mnemonic, Source::of_operand(source)) {
                    $(
                        (stringify!($method), Some(Source::Register(_) | Source::Constant($range))) => return false,
                        (stringify!($method), Some(source)) => self.$method(rd, rn, source),
                    )*
                    _ => return false,
                }
                true
            }
        }

        $(method! {
            $(#[$doc])*
            ///
            /// On general registers this needs `Feature::Cssc`, and `source` is any [`Source`].
            $mnemonic: $method(rd: D, rn: N, source: S)
        }

        impl<D, N, S> Operands<$mnemonic> for (Gpr<D>, Gpr<N>, S)
        where
            D: GeneralSize + SameSize<N> + SameSize<S::Size>,
            N: GeneralSize + SameSize<S::Size>,
            S: IntoSource,
        {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn emit(self, masm: &mut MacroAssembler) {
                let (rd, rn) = (self.0.untyped(), self.1.untyped());
                let rm = match self.2.into() {
                    Source::Constant(value @ $range) => return plain::$plain::emit((rd, rn, value), masm),
                    Source::Register(rm) => rm,
                    source => masm.source_register(stringify!($method), source, rn.width(), RegList::from([rn]), Some(rd.x())),
                };
                plain::$plain::emit((rd, rn, rm), masm);
            }

            record_as!(|(rd, rn, source)| [rd.untyped().into(), rn.untyped().into(), Into::<Source>::into(source).operand()]);
        }

        forward_vectors!($mnemonic to $plain: N, S);
    )*};
}

extremes! {
    /// The larger of `rn` and `source`, as signed numbers.
    Smax smax SmaxOperands -128..=127,
    /// The smaller of `rn` and `source`, as signed numbers.
    Smin smin SminOperands -128..=127,
    /// The larger of `rn` and `source`, as unsigned numbers.
    Umax umax UmaxOperands 0..=255,
    /// The smaller of `rn` and `source`, as unsigned numbers.
    Umin umin UminOperands 0..=255,
}

/// Each line ends with the constants that one instruction takes.
macro_rules! branches {
    ($($method:ident $plain:ident $relation:literal $range:pat,)*) => {
        impl MacroAssembler {
            /// As [`widen_extreme`](Self::widen_extreme), for the branches.
            #[track_caller]
            pub(super) fn widen_branch(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
                let &[Operand::Reg(rt), source, Operand::Destination(destination)] = operands else {
                    return false;
                };
                match (mnemonic, Source::of_operand(source)) {
                    $(
                        (stringify!($method), Some(Source::Register(_) | Source::Constant($range))) => return false,
                        (stringify!($method), Some(source)) => self.$method(rt, source, destination),
                    )*
                    _ => return false,
                }
                true
            }
        }

        impl MacroAssembler {$(
            #[doc = concat!("Branches if `rt` is ", $relation, ", and keeps the flags.")]
            ///
            /// It needs `Feature::Cmpbr`. `source` is any [`Source`].
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[track_caller]
            pub fn $method<T, S, D>(&mut self, rt: Gpr<T>, source: S, destination: D)
            where
                T: GeneralSize + SameSize<S::Size>,
                S: IntoSource,
                D: IsDestination,
            {
                let rt = rt.untyped();
                let rm = match source.into() {
                    Source::Constant(value @ $range) => return plain::$plain::emit((rt, value, destination), self),
                    Source::Register(rm) => rm,
                    source => self.source_register(stringify!($method), source, rt.width(), RegList::from([rt]), None),
                };
                plain::$plain::emit((rt, rm, destination), self);
            }
        )*}
    };
}

branches! {
    cbeq CbeqOperands "equal to `source`" 0..=63,
    cbne CbneOperands "not equal to `source`" 0..=63,
    cbgt CbgtOperands "greater than `source`, as signed numbers" 0..=63,
    cbge CbgeOperands "at least `source`, as signed numbers" 1..=64,
    cblt CbltOperands "less than `source`, as signed numbers" 0..=63,
    cble CbleOperands "at most `source`, as signed numbers" -1..=62,
    cbhi CbhiOperands "greater than `source`, as unsigned numbers" 0..=63,
    cbhs CbhsOperands "at least `source`, as unsigned numbers" 1..=64,
    cblo CbloOperands "less than `source`, as unsigned numbers" 0..=63,
    cbls CblsOperands "at most `source`, as unsigned numbers" 0..=62,
}
