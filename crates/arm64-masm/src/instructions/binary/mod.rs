//! Arithmetic with and without carry, logic, and the comparisons and negations that are aliases of
//! them. The submodules `products`, `ranges` and `shifts` have the other operations on a source.

mod expand;
pub(crate) mod operation;
pub(crate) mod products;
pub(crate) mod ranges;
pub(crate) mod shifts;

use core::fmt::Display;

use arm64_asm::Width;
use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Fpr, Gpr, Operand, Reg, RegList, ShiftedImm, XReg};
use arm64_asm::registers::XZR;
use expand::{Omits, Spelling};
pub(super) use operation::Operation;

use super::overloads::{Operands, forward, forward_vectors, method, record_as, word_or};
use super::source::Text;
use super::{IntoSource, Source};
use crate::MacroAssembler;

impl MacroAssembler {
    /// The part of [`widen`](Self::widen) for this module and its submodules.
    #[track_caller]
    pub(super) fn widen_binary(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        let mut spellings = WITH_THREE_OPERANDS.iter().chain(WITH_TWO_OPERANDS);
        let Some(spelling) = spellings.find(|spelling| spelling.mnemonic == mnemonic) else {
            return self.widen_product(mnemonic, operands)
                || self.widen_extreme(mnemonic, operands)
                || self.widen_branch(mnemonic, operands)
                || self.widen_shift(mnemonic, operands);
        };
        let ((rd, rn), source) = match (spelling.omits, operands) {
            (Omits::Nothing, &[Operand::Reg(rd), Operand::Reg(rn), source]) => ((rd, rn), source),
            (Omits::Rd | Omits::Rn, &[Operand::Reg(given), source]) => {
                (spelling.omits.registers(given), source)
            }
            _ => return false,
        };
        let Some(source) = Source::of_operand(source) else {
            return false;
        };
        self.expand_binary(spelling, rd, rn, source);
        true
    }

    /// A register with the value of `source`, for an instruction that reads `inputs` too, and
    /// takes a register of `width` last. `result` is used if no scratch register is free.
    #[inline(never)]
    #[track_caller]
    fn source_register(
        &mut self,
        mnemonic: &str,
        source: Source,
        width: Width,
        inputs: RegList,
        result: Option<XReg>,
    ) -> Reg {
        let operands: [&dyn Display; 2] = [&"...", &source];
        let user = Text(mnemonic, &operands);
        match source.checked(width) {
            Ok(source) => {
                self.in_register(source, width, &mut (inputs | source.reads()), result, &user)
            }
            Err(cause) => {
                self.refuse(format_args!("{user}: {cause}"));
                XZR.with_width(width)
            }
        }
    }
}

macro_rules! spelling {
    ($name:ident, $operation:ident, $omits:ident) => {
        Spelling {
            mnemonic: stringify!($name),
            operation: Operation::$operation,
            omits: Omits::$omits,
        }
    };
}

macro_rules! with_three_operands {
    ($($(#[$doc:meta])* $mnemonic:ident $method:ident $plain:ident;)*) => {
        static WITH_THREE_OPERANDS: &[Spelling] = &[$(spelling!($method, $mnemonic, Nothing)),*];

        $(method! {
            $(#[$doc])*
            ///
            /// The last operand is any [`Source`], and any register may be sp. On vectors, this is
            /// the assembler's method.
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
                static SPELLING: Spelling = spelling!($method, $mnemonic, Nothing);
                let (rd, rn, source) = self;
                word_or!(
                    masm,
                    operation::$mnemonic(masm.raw.buffer.features(), rd.untyped(), rn.untyped(), source),
                    <D: GeneralSize, N: GeneralSize, S: IntoSource> |rd: Gpr<D>, rn: Gpr<N>, source: S| {
                        masm.binary_slow_path(&SPELLING, rd.untyped(), rn.untyped(), source.into())
                    }
                );
            }

            record_as!(|(rd, rn, source)| [rd.untyped().into(), rn.untyped().into(), Into::<Source>::into(source).operand()]);
        }

        forward!($mnemonic to $plain: <D, N, S> (Fpr<D>, N, S));
        forward_vectors!($mnemonic to $plain: N, S);
    )*};
}

with_three_operands! {
    /// `rd = rn + source`
    #[doc(alias = "Add", alias = "AddSubMacro")]
    Add add AddOperands;
    /// `rd = rn + source`, and sets the flags.
    #[doc(alias = "Adds")]
    Adds adds AddsOperands;
    /// `rd = rn - source`
    #[doc(alias = "Sub")]
    Sub sub SubOperands;
    /// `rd = rn - source`, and sets the flags.
    #[doc(alias = "Subs")]
    Subs subs SubsOperands;
    /// `rd = rn + source + carry`
    #[doc(alias = "Adc", alias = "AddSubWithCarryMacro")]
    Adc adc AdcOperands;
    /// `rd = rn + source + carry`, and sets the flags.
    #[doc(alias = "Adcs")]
    Adcs adcs AdcsOperands;
    /// `rd = rn - source - !carry`
    #[doc(alias = "Sbc")]
    Sbc sbc SbcOperands;
    /// `rd = rn - source - !carry`, and sets the flags.
    #[doc(alias = "Sbcs")]
    Sbcs sbcs SbcsOperands;
    /// `rd = rn & source`
    #[doc(alias = "And", alias = "LogicalMacro")]
    And and AndOperands;
    /// `rd = rn & source`, and sets the flags.
    #[doc(alias = "Ands")]
    Ands ands AndsOperands;
    /// `rd = rn & !source`
    #[doc(alias = "Bic")]
    Bic bic BicOperands;
    /// `rd = rn & !source`, and sets the flags.
    #[doc(alias = "Bics")]
    Bics bics BicsOperands;
    /// `rd = rn | source`
    #[doc(alias = "Orr")]
    Orr orr OrrOperands;
    /// `rd = rn | !source`
    #[doc(alias = "Orn")]
    Orn orn OrnOperands;
    /// `rd = rn ^ source`
    #[doc(alias = "Eor")]
    Eor eor EorOperands;
    /// `rd = rn ^ !source`
    #[doc(alias = "Eon")]
    Eon eon EonOperands;
}

/// The aliases in which the destination or the first source is the zero register.
macro_rules! with_two_operands {
    ($($(#[$doc:meta])* $mnemonic:ident $method:ident($first:ident) $plain:ident = $operation:ident without $omits:ident;)*) => {
        static WITH_TWO_OPERANDS: &[Spelling] = &[$(spelling!($method, $operation, $omits)),*];

        $(method! {
            $(#[$doc])*
            ///
            /// The last operand is any [`Source`], and any register may be sp.
            $mnemonic: $method($first: R, source: S)
        }

        impl<R: GeneralSize + SameSize<S::Size>, S: IntoSource> Operands<$mnemonic> for (Gpr<R>, S) {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn emit(self, masm: &mut MacroAssembler) {
                static SPELLING: Spelling = spelling!($method, $operation, $omits);
                let (given, source) = self;
                let (rd, rn) = Omits::$omits.registers(given.untyped());
                word_or!(
                    masm,
                    operation::$operation(masm.raw.buffer.features(), rd, rn, source),
                    <R: GeneralSize, S: IntoSource> |given: Gpr<R>, source: S| {
                        let (rd, rn) = Omits::$omits.registers(given.untyped());
                        masm.binary_slow_path(&SPELLING, rd, rn, source.into())
                    }
                );
            }

            record_as!(|(given, source)| [given.untyped().into(), Into::<Source>::into(source).operand()]);
        }

        forward!($mnemonic to $plain: <R, S> (Fpr<R>, S));
        forward_vectors!($mnemonic to $plain: S);
    )*};
}

with_two_operands! {
    /// Sets the flags by `rn - source`.
    #[doc(alias = "Cmp")]
    Cmp cmp(rn) CmpOperands = Subs without Rd;
    /// Sets the flags by `rn + source`.
    #[doc(alias = "Cmn")]
    Cmn cmn(rn) CmnOperands = Adds without Rd;
    /// Sets the flags by `rn & source`.
    #[doc(alias = "Tst")]
    Tst tst(rn) TstOperands = Ands without Rd;
    /// `rd = -source`
    #[doc(alias = "Neg")]
    Neg neg(rd) NegOperands = Sub without Rn;
    /// `rd = -source`, and sets the flags.
    #[doc(alias = "Negs")]
    Negs negs(rd) NegsOperands = Subs without Rn;
    /// `rd = -source - !carry`
    #[doc(alias = "Ngc")]
    Ngc ngc(rd) NgcOperands = Sbc without Rn;
    /// `rd = -source - !carry`, and sets the flags.
    #[doc(alias = "Ngcs")]
    Ngcs ngcs(rd) NgcsOperands = Sbcs without Rn;
    /// `rd = !source`
    #[doc(alias = "Mvn")]
    Mvn mvn(rd) MvnOperands = Orn without Rn;
}

// An explicit `lsl #12` asks for one particular encoding.
forward!(Add to AddOperands: <D, N> (Gpr<D>, Gpr<N>, ShiftedImm));
forward!(Adds to AddsOperands: <D, N> (Gpr<D>, Gpr<N>, ShiftedImm));
forward!(Sub to SubOperands: <D, N> (Gpr<D>, Gpr<N>, ShiftedImm));
forward!(Subs to SubsOperands: <D, N> (Gpr<D>, Gpr<N>, ShiftedImm));
forward!(Cmp to CmpOperands: <N> (Gpr<N>, ShiftedImm));
forward!(Cmn to CmnOperands: <N> (Gpr<N>, ShiftedImm));
