//! Floating-point constants, and literals of any kind.

use core::fmt::{self, Display};

use arm64_asm::internal::codec::truncate;
use arm64_asm::internal::sizes::{Constant, FloatFor, OnlyHSD};
use arm64_asm::internal::{encode, put};
use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr, Operand};
use arm64_asm::prelude::*;
use arm64_bits::encode_byte_mask;

use super::overloads::{Operands, forward, forward_vectors, method, record_as};
use super::source::Text;
use crate::MacroAssembler;
use crate::islands::Literal;
use crate::mov_plan::MovPlan;

method! {
    /// Puts any constant into an H, S or D register, or is the assembler's `fmov`.
    ///
    /// The bits are exact: -0.0 keeps its sign and a NaN its payload. A constant that the register
    /// cannot hold exactly is an error. One that takes more than three instructions is a literal.
    #[doc(alias = "Fmov")]
    Fmov: fmov(rd: D, source: S)
}

method! {
    /// Compares with a register or with any constant, and sets the flags. A constant other than
    /// zero takes a vector scratch register.
    #[doc(alias = "Fcmp")]
    Fcmp: fcmp(rn: N, source: S)
}

method! {
    /// As [`fcmp`](Self::fcmp), but a quiet NaN signals an invalid operation too.
    Fcmpe: fcmpe(rn: N, source: S)
}

method! {
    /// Loads a constant from a literal pool, in one instruction.
    ///
    /// A general register takes an `i64` or `imm(x)`, an S register an `f32`, a D register an
    /// `f64`, and a Q register a `u128`. Equal literals share one entry of a pool.
    LoadLiteral: load_literal(rt: T, value: V)
}

/// A constant as it was given, so that no conversion changes a NaN.
#[derive(Clone, Copy, Debug)]
enum Float {
    Single(f32),
    Double(f64),
}

impl Float {
    #[inline(always)]
    fn widened(self) -> f64 {
        match self {
            Self::Single(value) => value.into(),
            Self::Double(value) => value,
        }
    }

    /// `register` and an `f64` that gives the same bits there. A conversion would make a signalling
    /// NaN quiet.
    fn operands(self, register: FpReg) -> [Operand; 2] {
        let value = match self {
            Self::Single(nan) if nan.is_nan() => {
                let bits = u64::from(nan.to_bits());
                f64::from_bits(bits >> 31 << 63 | 0x7ff << 52 | (bits & 0x7f_ffff) << 29)
            }
            _ => self.widened(),
        };
        [register.into(), value.into()]
    }

    /// Its bits in a register of this size, if that holds it exactly.
    #[inline]
    fn bits(self, element: Element) -> Option<u64> {
        match (self, element) {
            (Self::Single(value), Element::S) => Some(value.to_bits().into()),
            (_, Element::D) => Some(self.widened().to_bits()),
            (_, Element::S) => narrowed(self.widened(), 8, 23),
            (_, Element::H) => narrowed(self.widened(), 5, 10),
            _ => None,
        }
    }
}

impl Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(value) => write!(f, "#{value:?}"),
            Self::Double(value) => write!(f, "#{value:?}"),
        }
    }
}

/// `value` in a format with fewer bits of exponent and fraction, if none of its bits are lost.
fn narrowed(value: f64, exponent_bits: u32, fraction_bits: u32) -> Option<u64> {
    let bits = value.to_bits();
    let (exponent, fraction) = ((bits >> 52 & 0x7ff) as i64, bits & ((1 << 52) - 1));
    let (highest, dropped) = ((1 << exponent_bits) - 1, 52 - fraction_bits);
    let (exponent, significand, dropped) = match (exponent, exponent - 1023 + highest / 2) {
        (0, _) => (0, fraction, 63),
        (0x7ff, _) => (highest, fraction, dropped),
        (_, rebased) if rebased >= highest => return None,
        (_, rebased) if rebased > 0 => (rebased, fraction, dropped),
        (_, rebased) => (
            0,
            1 << 52 | fraction,
            (dropped + (1 - rebased) as u32).min(63),
        ),
    };
    let sign = bits >> 63 << (exponent_bits + fraction_bits);
    (significand.trailing_zeros() >= dropped)
        .then_some(sign | (exponent as u64) << fraction_bits | significand >> dropped)
}

macro_rules! comparison {
    ($mnemonic:ident $method:ident $type:ident $variant:ident) => {
        impl<N: FloatSize + OnlyHSD> Operands<$mnemonic> for (Fpr<N>, $type)
        where
            $type: FloatFor<N>,
        {
            #[inline]
            fn emit(self, masm: &mut MacroAssembler) {
                let rn = self.0.untyped();
                match masm.comparand(stringify!($method), rn, Float::$variant(self.1)) {
                    Some(rm) => masm.raw.$method(rn, rm),
                    None => masm.raw.$method(rn, 0.0_f64),
                }
            }

            record_as!(|(rn, value)| Float::$variant(value).operands(rn.untyped()));
        }
    };
}

macro_rules! constants {
    ($($type:ident $variant:ident),*) => {$(
        impl<D: FloatSize + OnlyHSD> Operands<Fmov> for (Fpr<D>, $type)
        where
            $type: FloatFor<D>,
        {
            #[inline(always)]
            fn emit(self, masm: &mut MacroAssembler) {
                masm.load_float(self.0.untyped(), Float::$variant(self.1));
            }

            record_as!(|(rn, value)| Float::$variant(value).operands(rn.untyped()));
        }

        comparison!(Fcmp fcmp $type $variant);
        comparison!(Fcmpe fcmpe $type $variant);
    )*};
}

constants!(f32 Single, f64 Double);

forward!(Fmov to FmovOperands: <D, S> (Fpr<D>, Fpr<S>), <D, S> (Fpr<D>, Gpr<S>), <D, S> (Gpr<D>, S));
forward_vectors!(Fmov to FmovOperands: S);
forward!(Fcmp to FcmpOperands: <N, S> (Fpr<N>, Fpr<S>));
forward!(Fcmpe to FcmpeOperands: <N, S> (Fpr<N>, Fpr<S>));

impl<T: GeneralSize, V: Constant> Operands<LoadLiteral> for (Gpr<T>, V) {
    #[inline]
    fn emit(self, masm: &mut MacroAssembler) {
        masm.load_general_literal(self.0.untyped(), self.1.constant().value());
    }

    record_as!(|(rt, value)| [rt.untyped().into(), value.constant().into()]);
}

macro_rules! literals {
    ($($register:ident $type:ident $bits:expr;)*) => {$(
        impl Operands<LoadLiteral> for ($register, $type) {
            #[inline]
            fn emit(self, masm: &mut MacroAssembler) {
                masm.load_vector_literal(self.0.untyped(), $bits(self.1).into());
            }

            record_as!(|(rt, value)| {
                let bits: u128 = $bits(value).into();
                [rt.untyped().into(), imm(bits as u64).into(), imm((bits >> 64) as u64).into()]
            });
        }
    )*};
}

literals! {
    SReg f32 f32::to_bits;
    DReg f64 f64::to_bits;
    QReg u128 core::convert::identity::<u128>;
}

const INEXACT: &str = "the register must be an H, S or D that holds the constant exactly";

impl MacroAssembler {
    /// The part of [`widen`](Self::widen) for floating-point constants.
    #[track_caller]
    pub(super) fn widen_float(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        let &[Operand::FpReg(register), Operand::Float(value)] = operands else {
            return false;
        };
        // The operand may have been an `f32`, and its conversion makes a signalling NaN quiet.
        // Only a NaN with a payload can have been a signalling one.
        let has_payload = value.is_nan() && value.to_bits() << 13 != 0;
        match mnemonic {
            "fmov" | "fcmp" | "fcmpe" if has_payload && register.element() == Element::S => {
                self.refuse(format_args!(
                    "{}: an `f32` NaN with a payload is exact only in a direct call of the macro \
                     assembler's method",
                    Text(mnemonic, &[&register, &Float::Double(value)])
                ));
            }
            "fmov" => self.fmov(register, value),
            "fcmp" => self.fcmp(register, value),
            "fcmpe" => self.fcmpe(register, value),
            _ => return false,
        }
        true
    }

    #[track_caller]
    fn load_float(&mut self, rd: FpReg, value: Float) {
        let Some(bits) = value.bits(rd.element()) else {
            return self.refuse(format_args!("{}: {INEXACT}", Text("fmov", &[&rd, &value])));
        };
        // A half is loaded as the low bits of a single, unless the target has `fmov` for it.
        let is_half = rd.element() == Element::H;
        let wide = if is_half { rd.s().untyped() } else { rd };
        if encode_byte_mask(bits).is_some() && self.has_outside_streaming(Feature::AdvSimd) {
            return self.raw.movi(rd.d(), imm(bits));
        }
        let is_immediate = arm64_bits::FloatImmediate::from_f64(value.widened()).is_some();
        if is_immediate && (!is_half || self.has_feature(Feature::Fp16)) {
            return self.raw.fmov(rd, value.widened());
        }

        let width = if rd.element() == Element::D {
            Width::W64
        } else {
            Width::W32
        };
        // In streaming mode, zero still takes one instruction.
        if bits == 0 && self.has_feature(Feature::AdvSimd) {
            return self.raw.fmov(wide, XZR.with_width(width));
        }
        if let Some(temporary) = self.free_scratch().general().next() {
            if let Some(plan) = MovPlan::up_to_two(bits, width) {
                self.raw.follow(temporary, &plan);
                return self.raw.fmov(wide, temporary.with_width(width));
            }
        }
        self.load_vector_literal(wide, bits.into());
    }

    /// A register with `value`, to compare `rn` with. Zero needs none.
    #[track_caller]
    fn comparand(&mut self, mnemonic: &str, rn: FpReg, value: Float) -> Option<FpReg> {
        let operands: [&dyn Display; 2] = [&rn, &value];
        let text = Text(mnemonic, &operands);
        if value.bits(rn.element()).is_none() {
            self.refuse(format_args!("{text}: {INEXACT}"));
            return None;
        }
        // The two zeros compare alike.
        if value.widened() == 0.0 {
            return None;
        }
        let rm = self
            .vector_temporary(RegList::from([rn]), &text)
            .scalar(rn.element());
        self.load_float(rm, value);
        Some(rm)
    }

    #[track_caller]
    fn load_general_literal(&mut self, rt: Reg, value: i64) {
        let word = encode::ldr_reg_destination(self.raw.buffer.features(), rt, Relative(0).into());
        match (word, truncate(value, rt.width().bits())) {
            (Some(word), Some(bits)) => {
                self.put_literal_load(word, Literal::new(bits.into(), rt.width().bits() / 8))
            }
            (None, _) => self.refuse(format_args!("`load_literal` cannot load {rt}")),
            (_, None) => self.refuse(format_args!(
                "`load_literal {rt}, #{value}`: the constant must fit in an i32 or a u32"
            )),
        }
    }

    /// Loads an S, D or Q register from a pool.
    #[inline]
    #[track_caller]
    pub(crate) fn load_vector_literal(&mut self, rt: FpReg, bits: u128) {
        match encode::ldr_fp_reg_destination(self.raw.buffer.features(), rt, Relative(0).into()) {
            Some(word) => self.put_literal_load(word, Literal::new(bits, rt.element().bytes())),
            // The assembler names the missing feature.
            None => self.raw.ldr(rt, Relative(0)),
        }
    }

    #[inline]
    #[track_caller]
    pub(crate) fn put_literal_load(&mut self, word: u32, literal: Literal) {
        self.raw.buffer.narrow_window();
        if !put(self, Some(word)) {
            self.inst(word);
            if self.error().is_some() {
                return;
            }
        }
        self.raw
            .islands
            .pool
            .add(self.raw.buffer.cursor() - 4, literal);
    }
}
