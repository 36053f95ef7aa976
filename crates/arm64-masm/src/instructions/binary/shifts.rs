//! Shifts by an amount that a compiler chooses at run time.

use arm64_asm::internal::overloads as plain;
use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;

use crate::instructions::overloads::{Operands, as_assembler, record_as};
use crate::{MacroAssembler, Source};

// The assembler's forms take any `Integer`, so that only a blanket impl can forward them all. The
// compiler infers one of these two types, which keeps that impl apart from the one for a `Source`.

/// The operands are those of one of the assembler's forms.
#[derive(Debug)]
pub enum Plain {}

/// The amount is a [`Source`].
#[derive(Debug)]
pub enum BySource {}

macro_rules! shifts {
    ($($(#[$doc:meta])* $mnemonic:ident $method:ident $plain:ident;)*) => {
        impl MacroAssembler {
            /// The shifts' part of [`widen`](Self::widen). A constant counts as an integer, which
            /// must be below the width, and not as a [`Source`].
            #[track_caller]
            pub(super) fn widen_shift(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
                let &[Operand::Reg(rd), Operand::Reg(rn), amount] = operands else {
                    return false;
                };
                match (mnemonic, Source::of_operand(amount)) {
                    (_, Some(Source::Register(_) | Source::Constant(_))) => return false,
                    $((stringify!($method), Some(amount)) => self.$method(rd, rn, amount),)*
                    _ => return false,
                }
                true
            }
        }

        $(#[doc(hidden)]
        #[derive(Debug)]
        pub enum $mnemonic {}

        impl MacroAssembler {
            $(#[$doc])*
            ///
            /// `amount` is a register, an integer below the width, or a [`Source`]. A register and
            /// a `Source` count modulo the width. On vectors, this is the assembler's method.
            #[inline(always)]
            #[track_caller]
            pub fn $method<D, N, A, Kind>(&mut self, rd: D, rn: N, amount: A)
            where
                (D, N, A): Operands<($mnemonic, Kind)>,
            {
                Operands::<($mnemonic, Kind)>::emit((rd, rn, amount), self);
            }
        }

        impl<D, N, A> Operands<($mnemonic, Plain)> for (D, N, A)
        where
            (D, N, A): plain::$plain,
        {
            as_assembler!($plain);
        }

        impl<D: GeneralSize + SameSize<N>, N: GeneralSize> Operands<($mnemonic, BySource)> for (Gpr<D>, Gpr<N>, Source) {
            #[inline]
            fn emit(self, masm: &mut MacroAssembler) {
                let (rd, rn, amount) = (self.0.untyped(), self.1.untyped(), self.2);
                if let Source::Constant(amount) = amount {
                    return plain::$plain::emit((rd, rn, amount as u32 % rd.width().bits()), masm);
                }
                let rm = masm.source_register(stringify!($method), amount, rd.width(), RegList::from([rn]), Some(rd.x()));
                plain::$plain::emit((rd, rn, rm), masm);
            }

            record_as!(|(rd, rn, amount)| [rd.untyped().into(), rn.untyped().into(), amount.operand()]);
        }
    )*};
}

shifts! {
    /// `rd = rn << amount`
    #[doc(alias = "Lsl")]
    Lsl lsl LslOperands;
    /// `rd = rn >> amount`, bringing in zeros.
    #[doc(alias = "Lsr")]
    Lsr lsr LsrOperands;
    /// `rd = rn >> amount`, bringing in the sign.
    #[doc(alias = "Asr")]
    Asr asr AsrOperands;
    /// Rotates `rn` right by `amount`.
    #[doc(alias = "Ror")]
    Ror ror RorOperands;
}
