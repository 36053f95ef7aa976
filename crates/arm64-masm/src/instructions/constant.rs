//! `mov`: putting a constant, or any other source, into a register.

use core::fmt::Display;

use arm64_asm::internal::sizes::{OnlyX, SameSize};
use arm64_asm::internal::{Features, encode};
use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr, Lane, Operand};
use arm64_asm::prelude::*;
use arm64_bits::sign_extend;

use super::overloads::{Operands, forward, forward_vectors, method, record_as, word_or};
use super::source::Text;
use super::{IntoSource, Source};
use crate::mov_plan::{MovPlan, Step, usual_len};
use crate::words::{MOVK_W, MOVN_W, MOVZ_W};
use crate::{AnyReg, MacroAssembler, RawAssembler};

method! {
    /// Copies any [`Source`] into a general register, or is the assembler's `mov` on vectors.
    ///
    /// A constant takes one to four instructions, never more than LLVM's compiler uses. Moving an
    /// X register to itself emits nothing; a W register's upper half is still cleared. With a
    /// [`SymbolRef`] it is `adr`.
    ///
    /// It also copies a floating-point register, and the bits of an [`AnyReg`] to or from any
    /// register of its size. The bits above a B or H destination are unspecified.
    #[doc(alias = "Mov", alias = "Move")]
    Mov: mov(rd: D, source: S)
}

impl<D: GeneralSize + SameSize<S::Size>, S: IntoSource> Operands<Mov> for (Gpr<D>, S) {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn emit(self, masm: &mut MacroAssembler) {
        let (rd, source) = self;
        word_or!(
            masm,
            one_move(masm.raw.buffer.features(), rd.untyped(), source),
            <D: GeneralSize, S: IntoSource> |rd: Gpr<D>, source: S| {
                masm.move_slow_path(rd.untyped(), source.into())
            }
        );
    }

    record_as!(|(rd, source)| [rd.untyped().into(), Into::<Source>::into(source).operand()]);
}

/// The word of a move that plainly is one instruction.
#[cfg_attr(not(debug_assertions), inline(always))]
fn one_move<S: IntoSource>(features: &Features, rd: Reg, source: S) -> Option<u32> {
    if let Some(value) = S::constant(source) {
        return encode::movz_reg_imm(features, rd, imm(value));
    }
    match source.into() {
        Source::Register(rm) if rm != rd => encode::mov_reg_reg(features, rd, rm),
        Source::Constant(value) => encode::movz_reg_imm(features, rd, imm(value)),
        _ => None,
    }
}

impl<D: GeneralSize + OnlyX> Operands<Mov> for (Gpr<D>, SymbolRef) {
    #[inline]
    fn emit(self, masm: &mut MacroAssembler) {
        masm.adr(self.0.untyped(), self.1);
    }

    record_as!(|(rd, symbol)| [rd.untyped().into(), symbol.into()]);
}

/// The moves that involve a floating-point register, or one whose bank is chosen at run time.
macro_rules! between_banks {
    ($([$($generics:tt)*] $to:ty, $from:ty;)*) => {$(
        impl<$($generics)*> Operands<Mov> for ($to, $from) {
            #[inline]
            fn emit(self, masm: &mut MacroAssembler) {
                masm.move_register(self.0.into(), self.1.into());
            }

            record_as!(|(rd, rn)| [AnyReg::from(rd).operand(), Into::<AnyReg>::into(rn).operand()]);
        }
    )*};
}

between_banks! {
    [S: Into<AnyReg>] AnyReg, S;
    [D: GeneralSize] Gpr<D>, AnyReg;
    [D: FloatSize] Fpr<D>, AnyReg;
    [D: FloatSize + SameSize<S>, S: FloatSize] Fpr<D>, Fpr<S>;
}

forward!(Mov to MovOperands: <D> (Gpr<D>, Lane), <D> (Fpr<D>, Lane));
forward_vectors!(Mov to MovOperands: S);

impl MacroAssembler {
    /// The part of [`widen`](Self::widen) for `mov`.
    #[track_caller]
    pub(super) fn widen_move(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        match (mnemonic, operands) {
            ("mov", &[Operand::FpReg(rd), Operand::FpReg(rn)]) => {
                self.move_register(rd.into(), rn.into());
            }
            ("mov", &[Operand::Reg(rd), source]) => match Source::of_operand(source) {
                Some(source) => self.mov(rd, source),
                None => return false,
            },
            _ => return false,
        }
        true
    }

    /// The slow path of `mov`: the operands need more than one word, or the buffer's window is full.
    #[inline]
    #[track_caller]
    fn move_slow_path(&mut self, rd: Reg, source: Source) {
        match source {
            Source::Constant(value)
                if rd.width() == Width::W64 && !rd.is_sp() && !rd.is_virtual() =>
            {
                self.raw.load_constant(rd, value as u64);
            }
            _ => self.expand_move(rd, source),
        }
    }

    #[track_caller]
    pub(super) fn expand_move(&mut self, rd: Reg, source: Source) {
        let operands: [&dyn Display; 2] = [&rd, &source];
        let text = Text("mov", &operands);
        if !self.admit_physical_in(&text, source.reads().with(rd)) {
            return;
        }
        match source.checked(rd.width()) {
            Err(cause) => self.refuse(format_args!("{text}: {cause}")),
            Ok(_) if rd.is_zero() => {}
            Ok(source) if !rd.is_sp() => self.raw.evaluate(rd, source),
            Ok(Source::Register(rm)) if !rm.is_zero() => self.raw.evaluate(rd, rm.into()),
            Ok(source) => {
                let features = self.raw.buffer.features();
                if let Source::Constant(value) = source {
                    if let Some(word) = encode::mov_reg_imm(features, rd, imm(value)) {
                        return self.inst(word);
                    }
                }
                let value = self
                    .temporary(source.reads(), None, &text)
                    .with_width(rd.width());
                self.raw.evaluate(value, source);
                self.raw.mov(rd, value);
            }
        }
    }
}

impl RawAssembler {
    /// Puts a [checked](Source::checked) source into `rd`, using no other register. That may be sp
    /// only for a plain register.
    #[inline]
    #[track_caller]
    pub(crate) fn evaluate(&mut self, rd: Reg, source: Source) {
        match source {
            Source::Constant(value) => self.load_constant(rd, value as u64),
            _ => self.evaluate_register(rd, source),
        }
    }

    #[track_caller]
    fn evaluate_register(&mut self, rd: Reg, source: Source) {
        let Some(mut rm) = source.register().map(|rm| rm.with_width(rd.width())) else {
            return;
        };
        if rm.is_sp() || matches!(source, Source::Register(_)) {
            if rm != rd || rd.width() == Width::W32 {
                self.mov(rd, rm);
            }
            rm = rd;
        }
        match source {
            Source::Shifted(shifted) => {
                self.orr(
                    rd,
                    XZR.with_width(rd.width()),
                    rm.shifted(shifted.shift(), shifted.amount()),
                );
            }
            Source::Extended(extended) => {
                let (extend, lsb) = (extended.extend(), extended.amount() as u32);
                let width = extend.bits().min(rd.width().bits() - lsb);
                match extend.is_signed() {
                    true => self.sbfiz(rd, rm, lsb, width),
                    false => self.ubfiz(rd, rm, lsb, width),
                }
            }
            Source::Constant(_) | Source::Register(_) => {}
        }
    }

    /// Loads as many of the bits of `value` as `rd` has. It must not be sp.
    #[inline]
    #[track_caller]
    pub(crate) fn load_constant(&mut self, rd: Reg, value: u64) {
        match rd.width() {
            Width::W32 => self.load_sized(rd.w(), value),
            Width::W64 => self.load_sized(rd.x(), value),
        }
    }

    #[inline(never)]
    #[track_caller]
    fn load_sized<Size: GeneralSize>(&mut self, rd: Gpr<Size>, value: u64) {
        let (rd, value) = (rd.untyped(), value & rd.width().mask());
        let is_plain = !rd.is_zero() && !rd.is_virtual();
        let len = usual_len(value, rd.width()).filter(|_| is_plain);
        if !len.is_some_and(|len| {
            self.buffer
                .try_put_first(len.into(), usual_moves(rd, value))
        }) {
            self.load_step_by_step(rd, value);
        }
    }

    #[cold]
    #[track_caller]
    fn load_step_by_step(&mut self, rd: Reg, value: u64) {
        if !rd.is_zero() {
            self.follow(rd.x(), &MovPlan::new(value, rd.width()));
        }
    }

    /// Emits the steps of `plan`, into a register that is neither sp nor the zero register.
    #[track_caller]
    pub(crate) fn follow(&mut self, rd: XReg, plan: &MovPlan) {
        let rd = rd.with_width(plan.width());
        for step in plan.steps() {
            match step {
                Step::Movz { half, shift } => self.movz(rd, imm(half).lsl(shift)),
                Step::Movn { half, shift } => self.movn(rd, imm(half).lsl(shift)),
                Step::Movk { half, shift } => self.movk(rd, imm(half).lsl(shift)),
                _ => self.logical_step(rd, step),
            }
        }
    }

    #[track_caller]
    fn logical_step(&mut self, rd: Reg, step: Step) {
        match step {
            Step::Bitmask(mask) => self.orr(rd, XZR.with_width(rd.width()), imm(mask)),
            Step::Orr(mask) => self.orr(rd, rd, imm(mask)),
            Step::And(mask) => self.and(rd, rd, imm(mask)),
            Step::Eor(mask) => self.eor(rd, rd, imm(mask)),
            Step::OrrShifted(amount) => self.orr(rd, rd, rd.lsl(amount)),
            Step::EorShifted(amount) => self.eor(rd, rd, rd.lsl(amount)),
            Step::EonShifted(amount) => self.eon(rd, rd, rd.lsl(amount)),
            Step::Movz { .. } | Step::Movn { .. } | Step::Movk { .. } => {}
        }
    }
}

/// The words of the [usual plan](usual_len). They are made two at a time and without a branch, as the
/// number that is needed cannot be predicted.
#[inline(always)]
fn usual_moves(rd: Reg, value: u64) -> [u32; 4] {
    let pair = |first: u32, second: u32| u64::from(first) | u64::from(second) << 32;
    let register = u32::from(rd.width() == Width::W64) << 31 | u32::from(rd.number());
    let operands =
        |half: u64| (half & 0xffff | (half & 0xffff_0000) << 16) << 5 | pair(register, register);
    let movk = |halfword: u32| MOVK_W | halfword << 21;
    let sign = (sign_extend(value, rd.width().bits()) >> 63) as u64;
    let into_movn = sign & u64::from(MOVZ_W ^ MOVN_W | 0xffff << 5);
    let low = (pair(MOVZ_W, movk(1)) | operands(value)) ^ into_movn;
    let high = pair(movk(2), movk(3)) | operands(value >> 32);
    [low, low >> 32, high, high >> 32].map(|word| word as u32)
}
