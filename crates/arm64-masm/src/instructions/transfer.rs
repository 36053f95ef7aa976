//! The loads and stores that take any address.

use arm64_asm::internal::sizes::{OnlySDQ, OnlyW, OnlyX, SameSize};
use arm64_asm::internal::{Sink, encode};
use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{
    Absolute, Destination, Fpr, Gpr, Label, Mem, Operand, Relative, SymbolRef,
};

use super::memory::{Access, Transfer};
use super::overloads::{
    Operands, forward, forward_vectors, method, record_as, refuse_bare_vector, word_or,
};
use crate::{AnyReg, MacroAssembler};

/// Each line has an impl's generics, the registers' types, their variant of
/// [`Transfer`] and their encoder. The comment beside a method is for users: the compiler quotes
/// that line when a later operand has the wrong type.
macro_rules! transfers {
    ($(
        $(#[$doc:meta])*
        $mnemonic:ident: $method:ident $parameters:tt {
            $([$($size:ident: $bank:ident $(+ $bound:ident $(<$other:ident>)?)*),*] ($($register:ident: $type:ty),*) $variant:ident $encoder:ident;)*
        }
    )*) => {
        /// The method `mnemonic`, if it takes registers of this kind.
        fn access_named(mnemonic: &str, transfer: Transfer) -> Option<Access> {
            match (mnemonic, transfer) {
                $($((stringify!($method), Transfer::$variant(..)) => Some(Access::$mnemonic),)*)*
                _ => None,
            }
        }

        $(method! {
            $(#[$doc])*
            ///
            /// The address may have any offset, step or index. A mark goes to the access itself.
            $mnemonic: $method $parameters
        }

        $(
            impl<$($size: $bank $(+ $bound $(<$other>)?)*),*> Operands<$mnemonic> for ($($type,)* Mem) {
                #[cfg_attr(not(debug_assertions), inline(always))]
                fn emit(self, masm: &mut MacroAssembler) {
                    let ($($register,)* address) = self;
                    word_or!(
                        masm,
                        encode::$encoder(masm.raw.buffer.features(), $($register.untyped(),)* address),
                        <$($size: $bank),*> |$($register: $type,)* address: Mem| {
                            let transfer = Transfer::$variant($($register.untyped()),*);
                            masm.access_slow_path(Access::$mnemonic, transfer, address)
                        }
                    );
                }

                record_as!(|($($register,)* address)| [$($register.untyped().into(),)* address.into()]);
            }
        )*
    )*};
}

transfers! {
    /// Loads a register of any size, sp or an [`AnyReg`]. W, X, S, D and Q registers can also be
    /// loaded from a label, a symbol or an [`Absolute`] address, at any distance.
    #[doc(alias = "Ldr", alias = "LoadStoreMacro")]
    Ldr: ldr(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize] (rt: Gpr<T>) General ldr_reg_mem;
        [T: FloatSize] (rt: Fpr<T>) Float ldr_fp_reg_mem;
    }
    /// Stores a register of any size, sp or an [`AnyReg`].
    #[doc(alias = "Str")]
    Str: str(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize] (rt: Gpr<T>) General str_reg_mem;
        [T: FloatSize] (rt: Fpr<T>) Float str_fp_reg_mem;
    }
    /// Loads a byte, extended by zeros.
    #[doc(alias = "Ldrb")]
    Ldrb: ldrb(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyW] (rt: Gpr<T>) General ldrb_reg_mem;
    }
    /// Loads a halfword, extended by zeros.
    #[doc(alias = "Ldrh")]
    Ldrh: ldrh(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyW] (rt: Gpr<T>) General ldrh_reg_mem;
    }
    /// Loads a byte, extended by its sign.
    #[doc(alias = "Ldrsb")]
    Ldrsb: ldrsb(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize] (rt: Gpr<T>) General ldrsb_reg_mem;
    }
    /// Loads a halfword, extended by its sign.
    #[doc(alias = "Ldrsh")]
    Ldrsh: ldrsh(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize] (rt: Gpr<T>) General ldrsh_reg_mem;
    }
    /// Loads a word, extended by its sign.
    #[doc(alias = "Ldrsw")]
    Ldrsw: ldrsw(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyX] (rt: Gpr<T>) General ldrsw_reg_mem;
    }
    /// Stores a byte.
    #[doc(alias = "Strb")]
    Strb: strb(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyW] (rt: Gpr<T>) General strb_reg_mem;
    }
    /// Stores a halfword.
    #[doc(alias = "Strh")]
    Strh: strh(rt: T, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyW] (rt: Gpr<T>) General strh_reg_mem;
    }
    /// Loads two registers, the second from the higher address.
    #[doc(alias = "Ldp")]
    Ldp: ldp(rt: T, rt2: U, address: A) { // write `V0.d()` or `V0.q()` for a scalar, `X0.at(0)` for an address
        [T: GeneralSize + SameSize<U>, U: GeneralSize] (rt: Gpr<T>, rt2: Gpr<U>) GeneralPair ldp_reg_reg_mem;
        [T: FloatSize + OnlySDQ + SameSize<U>, U: FloatSize + OnlySDQ] (rt: Fpr<T>, rt2: Fpr<U>) FloatPair ldp_fp_reg_fp_reg_mem;
    }
    /// Stores two registers, the second at the higher address.
    #[doc(alias = "Stp")]
    Stp: stp(rt: T, rt2: U, address: A) { // write `V0.d()` or `V0.q()` for a scalar, `X0.at(0)` for an address
        [T: GeneralSize + SameSize<U>, U: GeneralSize] (rt: Gpr<T>, rt2: Gpr<U>) GeneralPair stp_reg_reg_mem;
        [T: FloatSize + OnlySDQ + SameSize<U>, U: FloatSize + OnlySDQ] (rt: Fpr<T>, rt2: Fpr<U>) FloatPair stp_fp_reg_fp_reg_mem;
    }
    /// Loads two words, each extended by its sign.
    #[doc(alias = "Ldpsw")]
    Ldpsw: ldpsw(rt: T, rt2: U, address: A) { // write `X0.at(0)` for an address
        [T: GeneralSize + OnlyX, U: GeneralSize + OnlyX] (rt: Gpr<T>, rt2: Gpr<U>) GeneralPair ldpsw_reg_reg_mem;
    }
}

impl MacroAssembler {
    /// The loads' and stores' part of [`widen`](Self::widen).
    #[track_caller]
    pub(super) fn widen_transfer(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        use Operand::{FpReg, Mem, Reg};
        let (transfer, address) = match *operands {
            [Reg(rt), Mem(address)] => (Transfer::General(rt), address),
            [FpReg(rt), Mem(address)] => (Transfer::Float(rt), address),
            [Reg(rt), Reg(rt2), Mem(address)] => (Transfer::GeneralPair(rt, rt2), address),
            [FpReg(rt), FpReg(rt2), Mem(address)] => (Transfer::FloatPair(rt, rt2), address),
            _ => return false,
        };
        let Some(access) = access_named(mnemonic, transfer) else {
            return false;
        };
        self.expand_access(access, transfer, address);
        true
    }
}

/// Makes the call for the bank that an [`AnyReg`] turns out to be in.
macro_rules! either_bank {
    ($mnemonic:ident $method:ident: $address:ty) => {
        impl Operands<$mnemonic> for (AnyReg, $address) {
            type Route = super::overloads::NoRoute;

            #[inline]
            fn emit(self, masm: &mut MacroAssembler) {
                match self {
                    (AnyReg::General(rt), address) => masm.$method(rt, address),
                    (AnyReg::Float(rt), address) => masm.$method(rt, address),
                }
            }

            #[inline]
            fn record<K: Sink>(self, sink: &mut K, widened: impl FnOnce(&mut K, &[Operand])) {
                match self {
                    (AnyReg::General(rt), to) => {
                        Operands::<$mnemonic>::record((rt, to), sink, widened)
                    }
                    (AnyReg::Float(rt), to) => {
                        Operands::<$mnemonic>::record((rt, to), sink, widened)
                    }
                }
            }
        }
    };
}

either_bank!(Ldr ldr: Mem);
either_bank!(Str str: Mem);

/// A literal load is the assembler's, which asks `far::loads` how to reach.
macro_rules! literal_loads {
    ($($destination:ty),*) => {$(
        forward!(Ldr to LdrOperands: <T> (Gpr<T>, $destination), <T> (Fpr<T>, $destination));
        forward!(Ldrsw to LdrswOperands: <T> (Gpr<T>, $destination));
        either_bank!(Ldr ldr: $destination);
    )*};
}

literal_loads!(Label, Relative, Absolute, SymbolRef, Destination);
forward_vectors!(Ldr to LdrOperands: A);
forward_vectors!(Str to StrOperands: A);
refuse_bare_vector!(Ldp: U, A);
refuse_bare_vector!(Stp: U, A);
