//! Conversions from floats to integers, as dynamic languages and WebAssembly define them.

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Destination, Fpr, Gpr};
use arm64_asm::prelude::*;

use super::Signedness::{self, Signed, Unsigned};
use crate::MacroAssembler;

/// The exponent field of a double whose lowest bit counts 1.
const INTEGER_EXPONENT: i64 = 1023 + 52;

impl MacroAssembler {
    /// Converts an S or D register to a signed integer, and sets the flags to `Eq` if that lost
    /// nothing, else to `Ne`. It takes a vector scratch register.
    ///
    /// -0.0 succeeds as 0; see [`jump_if_minus_zero`](Self::jump_if_minus_zero). On failure
    /// `rd` is what `fcvtzs` gives.
    #[doc(alias = "TryConvertDoubleToInt32", alias = "TryConvertDoubleToInt64")]
    #[track_caller]
    pub fn try_convert_to_int<D: GeneralSize, N: FloatSize>(&mut self, rd: Gpr<D>, rn: Fpr<N>) {
        const USER: &str = "try_convert_to_int";
        let (rd, rn) = (rd.untyped(), rn.untyped());
        if !self.admit_destination(USER, rd, &[]) || self.float_width(USER, rn).is_none() {
            return;
        }
        let back = self
            .vector_temporary(RegList::from([rn]), &"`try_convert_to_int`")
            .scalar(rn.element());
        self.raw.fcvtzs(rd, rn);
        self.raw.scvtf(back, rd);
        if (rd.width(), rn.element()) == (Width::W32, Element::D) {
            return self.raw.fcmp(rn, back);
        }
        // No float of this size is the largest integer, but that rounds back to the power of two
        // which saturated to it.
        self.raw.cmn(rd, 1);
        self.raw.fccmp(rn, back, Nzcv::NONE, Cond::Vc);
    }

    /// Converts an S or D register to an integer, rounding towards zero. It jumps to `nan` for a
    /// NaN, and to `overflow` if the rounded value does not fit; `rd` is then undefined. So are the
    /// flags afterwards.
    ///
    /// These are WebAssembly's trapping conversions, and `fcvtzs` and `fcvtzu` its saturating ones.
    /// For an X register it takes a vector scratch register, and may take a general one.
    #[track_caller]
    pub fn checked_float_to_int<D: GeneralSize, N: FloatSize>(
        &mut self,
        sign: Signedness,
        rd: Gpr<D>,
        rn: Fpr<N>,
        nan: impl Into<Destination>,
        overflow: impl Into<Destination>,
    ) {
        const USER: &str = "checked_float_to_int";
        let (rd, rn, nan, overflow) = (rd.untyped(), rn.untyped(), nan.into(), overflow.into());
        if !self.admit_destination(USER, rd, &[]) || self.float_width(USER, rn).is_none() {
            return;
        }
        let held = self.prepare_jumps([nan, overflow], RegList::from([rd]).with(rn));
        match rd.width() {
            Width::W32 => self.convert_to_word(sign, rd.x(), rn, nan, overflow),
            Width::W64 => self.convert_to_doubleword(sign, rd.x(), rn, nan, overflow),
        }
        self.let_go(held);
    }

    /// Whatever overflows 32 bits shows in a conversion to 64.
    #[track_caller]
    fn convert_to_word(
        &mut self,
        sign: Signedness,
        rd: XReg,
        rn: FpReg,
        nan: Destination,
        overflow: Destination,
    ) {
        self.raw.fcmp(rn, rn);
        self.b_cond(Cond::Vs, nan);
        self.raw.fcvtzs(rd, rn);
        match sign {
            Signed => self.raw.cmp(rd, rd.w().sxtw()),
            Unsigned => self.raw.cmp(rd, rd.w().uxtw()),
        }
        self.b_cond(Cond::Ne, overflow);
        if sign == Signed {
            self.raw.mov(rd.w(), rd.w());
        }
    }

    /// No float is the largest integer, so that result means saturation. The smallest is a float,
    /// and takes a comparison.
    #[track_caller]
    fn convert_to_doubleword(
        &mut self,
        sign: Signedness,
        rd: XReg,
        rn: FpReg,
        nan: Destination,
        overflow: Destination,
    ) {
        let (limit, is_below, is_largest) = match sign {
            Signed => (i64::MIN as f64, Cond::Mi, Cond::Vs),
            Unsigned => (-1.0, Cond::Ls, Cond::Eq),
        };
        let bound = self.vector_temporary(RegList::from([rn]), &"`checked_float_to_int`");
        self.fmov(bound.scalar(rn.element()), limit);
        self.raw.fcmp(rn, bound.scalar(rn.element()));
        self.b_cond(Cond::Vs, nan);
        self.b_cond(is_below, overflow);
        match sign {
            Signed => self.raw.fcvtzs(rd, rn),
            Unsigned => self.raw.fcvtzu(rd, rn),
        }
        self.raw.cmn(rd, 1);
        self.b_cond(is_largest, overflow);
    }

    /// Jumps to `to` if an S or D register is -0.0. It takes a scratch register, and the flags
    /// are undefined afterwards.
    #[doc(alias = "JumpIfMinusZero")]
    #[track_caller]
    pub fn jump_if_minus_zero<Size: FloatSize>(
        &mut self,
        rn: Fpr<Size>,
        to: impl Into<Destination>,
    ) {
        let Some(width) = self.float_width("jump_if_minus_zero", rn.untyped()) else {
            return;
        };
        let bits = self
            .temporary(RegList::EMPTY, None, &"`jump_if_minus_zero`")
            .with_width(width);
        self.raw.fmov(bits, rn.untyped());
        // Its bits are those of the most negative integer.
        self.raw.cmp(bits, 1);
        let to = to.into();
        let held = self.prepare_jump(to, RegList::EMPTY);
        self.b_cond(Cond::Vs, to);
        self.let_go(held);
    }

    /// Limits a signed integer to 0 to 255. The flags are undefined afterwards.
    #[doc(alias = "ClampInt32ToUint8")]
    #[track_caller]
    pub fn clamp_to_u8(&mut self, rd: WReg, rn: WReg) {
        if self.admit_destination("clamp_to_u8", rd.untyped(), &[]) {
            self.raw.bic(rd, rn, rn.asr(31));
            self.limit_to_byte(rd);
        }
    }

    /// Rounds a float to the nearest integer from 0 to 255, ties to even. NaN gives 0. The flags
    /// are undefined afterwards.
    #[doc(alias = "ClampDoubleToUint8")]
    #[track_caller]
    pub fn clamp_float_to_u8<Size: FloatSize>(&mut self, rd: WReg, rn: Fpr<Size>) {
        if self.admit_destination("clamp_float_to_u8", rd.untyped(), &[]) {
            self.raw.fcvtnu(rd, rn.untyped());
            self.limit_to_byte(rd);
        }
    }

    #[track_caller]
    fn limit_to_byte(&mut self, unsigned: WReg) {
        self.raw.cmp(unsigned, 0xff);
        self.raw.csinv(unsigned, unsigned, WZR, Cond::Ls);
        self.raw.and(unsigned, unsigned, 0xff);
    }

    /// JavaScript's `ToInt32`: truncates, and keeps the low 32 bits. NaN and the infinities give 0.
    ///
    /// An X register gets the result extended by its sign. It is `fjcvtzs` where the target has
    /// that, outside streaming mode, and otherwise takes a scratch register. The flags are
    /// undefined afterwards.
    #[doc(alias = "ECMA262ToInt32", alias = "ECMA262ToInt32Result")]
    #[track_caller]
    pub fn truncate_to_int32<Size: GeneralSize>(&mut self, rd: Gpr<Size>, rn: DReg) {
        if !self.admit_destination("truncate_to_int32", rd.untyped(), &[]) {
            return;
        }
        let has_instruction = self.has_outside_streaming(Feature::Jscvt);
        if has_instruction {
            self.raw.fjcvtzs(rd.w(), rn);
        } else {
            self.low_word_of(rd.x(), rn);
        }
        match rd.width() {
            Width::W64 => self.raw.sxtw(rd.x(), rd.w()),
            Width::W32 if has_instruction => {}
            Width::W32 => self.raw.mov(rd.w(), rd.w()),
        }
    }

    /// Leaves anything in the upper half of `rd`.
    #[track_caller]
    fn low_word_of(&mut self, rd: XReg, rn: DReg) {
        let shift = self.temporary(RegList::from([rd]), None, &"`truncate_to_int32`");
        let (done, raw) = (self.label(), &mut self.raw);
        raw.fcvtzs(rd, rn);
        raw.cmp(rd, 1);
        raw.ccmn(rd, 1, Nzcv::V, Cond::Vc);
        raw.b_cond(Cond::Vc, done);
        // It saturated, so the value is its fraction shifted left, by 11 or more.
        raw.fmov(rd, rn);
        raw.ubfx(shift, rd, 52, 11);
        raw.sub(shift, shift, INTEGER_EXPONENT);
        raw.cmp(shift, 32);
        raw.lsl(shift.w(), rd.w(), shift.w());
        raw.csel(shift.w(), shift.w(), WZR, Cond::Lo);
        raw.cmp(rd, 0);
        raw.cneg(rd.w(), shift.w(), Cond::Lt);
        raw.bind(done);
    }

    /// The width of an S or D register. Any other is an error of `user`.
    #[track_caller]
    fn float_width(&mut self, user: &str, register: FpReg) -> Option<Width> {
        match register.element() {
            Element::S => Some(Width::W32),
            Element::D => Some(Width::W64),
            _ => {
                self.refuse(format_args!(
                    "`{user}` takes an S or D register, not {register}"
                ));
                None
            }
        }
    }
}
