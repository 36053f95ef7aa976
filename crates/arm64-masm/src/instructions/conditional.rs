//! Conditional comparison and selection.

use core::fmt::Display;

use arm64_asm::internal::encode;
use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;

use super::overloads::word_or;
use super::source::Text;
use super::{IntoSource, Source};
use crate::MacroAssembler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Comparison {
    Ccmp,
    Ccmn,
}

impl MacroAssembler {
    /// Sets the flags by `rn - source` if `cond` holds, and to `flags` if not.
    ///
    /// `source` is any [`Source`], and any register may be sp.
    #[doc(alias = "Ccmp", alias = "ConditionalCompareMacro")]
    #[inline]
    #[track_caller]
    pub fn ccmp<N, S>(&mut self, rn: Gpr<N>, source: S, flags: Nzcv, cond: Cond)
    where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        self.compare_if(Comparison::Ccmp, rn.untyped(), source.into(), flags, cond);
    }

    /// Sets the flags by `rn + source` if `cond` holds, and to `flags` if not.
    ///
    /// `source` is any [`Source`], and any register may be sp.
    #[doc(alias = "Ccmn")]
    #[inline]
    #[track_caller]
    pub fn ccmn<N, S>(&mut self, rn: Gpr<N>, source: S, flags: Nzcv, cond: Cond)
    where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        self.compare_if(Comparison::Ccmn, rn.untyped(), source.into(), flags, cond);
    }

    /// `rd = if cond { chosen } else { otherwise }`, leaving the flags as they are.
    ///
    /// Both values are any [`Source`], and any register may be sp. The constants 0, 1 and -1 cost
    /// no extra instruction.
    #[doc(alias = "Csel")]
    #[inline(always)]
    #[track_caller]
    pub fn csel<D, A, B>(&mut self, rd: Gpr<D>, chosen: A, otherwise: B, cond: Cond)
    where
        D: GeneralSize + SameSize<A::Size> + SameSize<B::Size>,
        A: IntoSource,
        B: IntoSource,
    {
        let masm = self;
        word_or!(
            masm,
            match (masm.raw.buffer.features(), chosen.into(), otherwise.into()) {
                (features, Source::Register(rn), Source::Register(rm)) => {
                    encode::csel_reg_reg_reg_cond(features, rd.untyped(), rn, rm, cond)
                }
                _ => None,
            },
            <D: GeneralSize, A: IntoSource, B: IntoSource> |rd: Gpr<D>, chosen: A, otherwise: B, cond: Cond| {
                masm.expand_select(rd.untyped(), chosen.into(), otherwise.into(), cond)
            }
        );
    }

    /// The part of [`widen`](Self::widen) for these three methods.
    #[track_caller]
    pub(super) fn widen_conditional(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        let &[Operand::Reg(first), second, third, Operand::Cond(cond)] = operands else {
            return false;
        };
        let Some(source) = Source::of_operand(second) else {
            return false;
        };
        match (mnemonic, third, Source::of_operand(third)) {
            ("ccmp", Operand::Nzcv(flags), _) => {
                self.compare_if(Comparison::Ccmp, first, source, flags, cond)
            }
            ("ccmn", Operand::Nzcv(flags), _) => {
                self.compare_if(Comparison::Ccmn, first, source, flags, cond)
            }
            ("csel", _, Some(otherwise)) => self.expand_select(first, source, otherwise, cond),
            _ => return false,
        }
        true
    }

    #[track_caller]
    fn compare_if(
        &mut self,
        comparison: Comparison,
        rn: Reg,
        source: Source,
        flags: Nzcv,
        cond: Cond,
    ) {
        let is_ccmp = comparison == Comparison::Ccmp;
        let operands: [&dyn Display; 4] = [&rn, &source, &flags, &cond];
        let text = Text(if is_ccmp { "ccmp" } else { "ccmn" }, &operands);
        let source = match source.checked(rn.width()) {
            Ok(source) => source,
            Err(cause) => return self.refuse(format_args!("{text}: {cause}")),
        };
        let (width, mut live) = (rn.width(), source.reads().with(rn));
        let rn = self.in_register(rn.into(), width, &mut live, None, &text);
        if let Source::Constant(value @ -31..=31) = source {
            return match is_ccmp == (value >= 0) {
                true => self.raw.ccmp(rn, value.abs(), flags, cond),
                false => self.raw.ccmn(rn, value.abs(), flags, cond),
            };
        }
        let rm = self.in_register(source, width, &mut live, None, &text);
        match comparison {
            Comparison::Ccmp => self.raw.ccmp(rn, rm, flags, cond),
            Comparison::Ccmn => self.raw.ccmn(rn, rm, flags, cond),
        }
    }

    #[track_caller]
    fn expand_select(&mut self, rd: Reg, chosen: Source, otherwise: Source, cond: Cond) {
        let operands: [&dyn Display; 4] = [&rd, &chosen, &otherwise, &cond];
        let text = Text("csel", &operands);
        let width = rd.width();
        let (chosen, otherwise) = match (chosen.checked(width), otherwise.checked(width)) {
            (Ok(chosen), Ok(otherwise)) => (chosen, otherwise),
            (Err(cause), _) | (_, Err(cause)) => {
                return self.refuse(format_args!("{text}: {cause}"));
            }
        };
        // Only the second value can be incremented or inverted on the way.
        let is_special = |source| matches!(source, Source::Constant(1 | -1));
        let (chosen, otherwise, cond) = match cond.inverted() {
            Some(opposite) if is_special(chosen) && !is_special(otherwise) => {
                (otherwise, chosen, opposite)
            }
            _ => (chosen, otherwise, cond),
        };

        let mut live = chosen.reads() | otherwise.reads();
        let rn = self.in_register(chosen, width, &mut live, Some(rd.x()), &text);
        let rm = match is_special(otherwise) {
            true => XZR.with_width(width),
            false => self.in_register(otherwise, width, &mut live, Some(rd.x()), &text),
        };
        let result = match rd.is_sp() {
            true => self
                .temporary(chosen.reads() | otherwise.reads(), None, &text)
                .with_width(width),
            false => rd,
        };
        match otherwise {
            Source::Constant(1) => self.raw.csinc(result, rn, rm, cond),
            Source::Constant(-1) => self.raw.csinv(result, rn, rm, cond),
            _ => self.raw.csel(result, rn, rm, cond),
        }
        if rd.is_sp() {
            self.raw.mov(rd, result);
        }
    }

    /// A register other than sp that has the value of a checked `source`. A temporary that it takes
    /// for this is added to `live`.
    #[track_caller]
    pub(crate) fn in_register(
        &mut self,
        source: Source,
        width: Width,
        live: &mut RegList,
        spare: Option<XReg>,
        user: &dyn Display,
    ) -> Reg {
        match source {
            Source::Register(register) if !register.is_sp() => register,
            Source::Constant(0) => XZR.with_width(width),
            _ => {
                let register = self.temporary(*live, spare, user).with_width(width);
                *live = live.with(register);
                self.raw.evaluate(register, source);
                register
            }
        }
    }
}
