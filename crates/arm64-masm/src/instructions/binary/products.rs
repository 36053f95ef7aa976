//! Multiplication and division by any source.

use arm64_asm::internal::overloads as plain;
use arm64_asm::internal::sizes::{OnlyW, OnlyX, SameSize};
use arm64_asm::operand::size::{GeneralSize, W, X};
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;

use crate::Signedness::{self, Signed, Unsigned};
use crate::instructions::overloads::{Operands, forward_vectors, method, record_as};
use crate::{IntoSource, MacroAssembler, Source};

/// Each line has the method, its registers' bounds, and how it treats a constant: a function that
/// says whether it has dealt with it.
macro_rules! products {
    ($(
        $(#[$doc:meta])*
        $mnemonic:ident $method:ident($($ra:ident: $addend:ident)?) $plain:ident [$($bounds:tt)*] $(, $constant:ident($($sign:ident)?))?;
    )*) => {
        impl MacroAssembler {
            /// The products' part of [`widen`](Self::widen). A plain register is left to the
            /// assembler, since the methods end with its instruction and would come back here.
            #[track_caller]
            pub(super) fn widen_product(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
                let &[Operand::Reg(rd), Operand::Reg(rn), source, ref rest @ ..] = operands else {
                    return false;
                };
                match (mnemonic, Source::of_operand(source), rest) {
                    (_, Some(Source::Register(_)), _) => return false,
                    $((stringify!($method), Some(source), &[$(Operand::Reg($ra))?]) => {
                        self.$method(rd, rn, source $(, $ra)?);
                    })*
                    _ => return false,
                }
                true
            }
        }

        $(method! {
            $(#[$doc])*
            ///
            /// `source` is any [`Source`].
            $mnemonic: $method(rd: D, rn: N, source: S $(, $ra: $addend)?)
        }

        impl<D, N, S $(, $addend)?> Operands<$mnemonic> for (Gpr<D>, Gpr<N>, S $(, Gpr<$addend>)?)
        where
            D: GeneralSize,
            N: GeneralSize,
            S: IntoSource,
            $($addend: GeneralSize,)?
            $($bounds)*
        {
            #[cfg_attr(not(debug_assertions), inline(always))]
            fn emit(self, masm: &mut MacroAssembler) {
                let (rd, rn, source $(, $ra)?) = self;
                let (rd, rn, source) = (rd.untyped(), rn.untyped(), source.into());
                let rm = match source {
                    Source::Register(rm) => rm,
                    $(Source::Constant(value) if masm.$constant(stringify!($method), $($sign,)? rd, rn, value) => return,)?
                    _ => {
                        let inputs = RegList::from([rn $(, $ra.untyped())?]);
                        masm.source_register(stringify!($method), source, rn.width(), inputs, Some(rd.x()))
                    }
                };
                plain::$plain::emit((rd, rn, rm $(, $ra.untyped())?), masm);
            }

            record_as!(|(rd, rn, source $(, $ra)?)| [
                rd.untyped().into(),
                rn.untyped().into(),
                Into::<Source>::into(source).operand(),
                $($ra.untyped().into())?
            ]);
        }
    )*};
}

products! {
    /// `rd = rn * source`. Zero, and a constant that a shift or one sum can apply, take one
    /// instruction and no scratch register.
    #[doc(alias = "Mul")]
    Mul mul() MulOperands [D: SameSize<N> + SameSize<S::Size>, N: SameSize<S::Size>], multiply_at_once();
    /// `rd = -(rn * source)`
    Mneg mneg() MnegOperands [D: SameSize<N> + SameSize<S::Size>, N: SameSize<S::Size>];
    /// `rd = ra + rn * source`
    Madd madd(ra: A) MaddOperands [D: SameSize<N> + SameSize<S::Size> + SameSize<A>, N: SameSize<S::Size>];
    /// `rd = ra - rn * source`
    Msub msub(ra: A) MsubOperands [D: SameSize<N> + SameSize<S::Size> + SameSize<A>, N: SameSize<S::Size>];
    /// `rd = rn / source`, signed, or 0 if `source` is 0. With a constant it is
    /// [`sdiv_by`](Self::sdiv_by).
    Sdiv sdiv() SdivOperands [D: SameSize<N> + SameSize<S::Size>, N: SameSize<S::Size>], divide(Signed);
    /// `rd = rn / source`, unsigned, or 0 if `source` is 0. With a constant it is
    /// [`udiv_by`](Self::udiv_by).
    Udiv udiv() UdivOperands [D: SameSize<N> + SameSize<S::Size>, N: SameSize<S::Size>], divide(Unsigned);
    /// The high 64 bits of the signed `rn * source`.
    Smulh smulh() SmulhOperands [D: OnlyX, N: OnlyX, X: SameSize<S::Size>];
    /// The high 64 bits of the unsigned `rn * source`.
    Umulh umulh() UmulhOperands [D: OnlyX, N: OnlyX, X: SameSize<S::Size>];
    /// `rd = rn * source`, in 64 bits from signed 32-bit factors.
    Smull smull() SmullOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>], refuse_factor(Signed);
    /// `rd = rn * source`, in 64 bits from unsigned 32-bit factors.
    Umull umull() UmullOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>], refuse_factor(Unsigned);
    /// `rd = -(rn * source)`, in 64 bits from signed 32-bit factors.
    Smnegl smnegl() SmneglOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>], refuse_factor(Signed);
    /// `rd = -(rn * source)`, in 64 bits from unsigned 32-bit factors.
    Umnegl umnegl() UmneglOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>], refuse_factor(Unsigned);
    /// `rd = ra + rn * source`, in 64 bits from signed 32-bit factors.
    Smaddl smaddl(ra: A) SmaddlOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>, A: OnlyX], refuse_factor(Signed);
    /// `rd = ra + rn * source`, in 64 bits from unsigned 32-bit factors.
    Umaddl umaddl(ra: A) UmaddlOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>, A: OnlyX], refuse_factor(Unsigned);
    /// `rd = ra - rn * source`, in 64 bits from signed 32-bit factors.
    Smsubl smsubl(ra: A) SmsublOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>, A: OnlyX], refuse_factor(Signed);
    /// `rd = ra - rn * source`, in 64 bits from unsigned 32-bit factors.
    Umsubl umsubl(ra: A) UmsublOperands [D: OnlyX, N: OnlyW, W: SameSize<S::Size>, A: OnlyX], refuse_factor(Unsigned);
}

forward_vectors!(Mul to MulOperands: N, S);
forward_vectors!(Smulh to SmulhOperands: N, S);
forward_vectors!(Umulh to UmulhOperands: N, S);
forward_vectors!(Smull to SmullOperands: N, S);
forward_vectors!(Umull to UmullOperands: N, S);

impl MacroAssembler {
    /// Emits `rd = rn * factor` if one instruction other than `mul` does that.
    #[track_caller]
    fn multiply_at_once(&mut self, user: &str, rd: Reg, rn: Reg, factor: i64) -> bool {
        if !self.admit_operands(user, &[rd, rn]) {
            return true;
        }
        if Source::Constant(factor).checked(rd.width()).is_err() {
            return false;
        }
        let log = |value: i64| {
            let bits = value as u64 & rd.width().mask();
            bits.is_power_of_two().then(|| bits.ilog2())
        };
        if factor == 0 {
            self.mov(rd, 0);
        } else if let Some(shift) = log(factor) {
            self.mov(rd, rn.lsl(shift));
        } else if let Some(shift) = log(factor.wrapping_neg()) {
            self.raw.neg(rd, rn.lsl(shift));
        } else if let Some(shift) = log(factor.wrapping_sub(1)) {
            self.raw.add(rd, rn, rn.lsl(shift));
        } else if let Some(shift) = log(1_i64.wrapping_sub(factor)) {
            self.raw.sub(rd, rn, rn.lsl(shift));
        } else {
            return false;
        }
        true
    }

    /// Emits `rd = rn / divisor`, unless that is 0, which the instruction takes as a register.
    #[track_caller]
    fn divide(&mut self, _: &str, sign: Signedness, rd: Reg, rn: Reg, divisor: i64) -> bool {
        match (divisor, sign) {
            (0, _) => {}
            (_, Signed) => self.sdiv_by(rd, rn, divisor),
            (_, Unsigned) => self.udiv_by(rd, rn, divisor),
        }
        divisor != 0
    }

    /// Refuses a factor whose 32 bits would be extended to another number.
    #[track_caller]
    fn refuse_factor(
        &mut self,
        user: &str,
        sign: Signedness,
        _: Reg,
        rn: Reg,
        factor: i64,
    ) -> bool {
        !self.admit_constant(user, sign, rn, factor)
    }
}
