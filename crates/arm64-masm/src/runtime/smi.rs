//! Small integers ("smis"): numbers that are stored in a word instead of behind a pointer.

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr};
use arm64_asm::prelude::*;

use super::expansion::{early_output, expand, input, output};
use super::layout::{Check, Layout};
use super::{Representation, Tagging, ValueFormat};
use crate::MacroAssembler;

/// Where a small integer has its value. In the first three, bit 0 is clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SmiFormat {
    /// 32 bits in the upper half; the lower half is zero.
    Upper32,
    /// 31 bits, shifted left by one. The macros that are given the format ignore the upper half, so
    /// arithmetic can use W registers. They write it as copies of the sign.
    Shifted31,
    /// 63 bits, shifted left by one.
    Shifted63,
    /// Any other: the `smi` of a tagging from [`Tagging::new`].
    Custom(Representation),
}

impl SmiFormat {
    /// How far the value is shifted left.
    pub const fn shift(self) -> u32 {
        match self.values() {
            // A larger shift is refused when it is used.
            ValueFormat::LowTags(tags) if (tags.smi_shift as u32) < tags.smi_width.bits() => {
                tags.smi_shift as u32
            }
            _ => 0,
        }
    }

    /// The bits of the value, with its sign. It is 0 if there are no small integers.
    pub const fn bits(self) -> u32 {
        match self.values() {
            ValueFormat::Untagged => 0,
            _ => self.width().bits() - self.shift(),
        }
    }

    /// The width at which to compare small integers, and at which their sum overflows.
    ///
    /// A sum has both low tags, so subtract one first if it is not 0. In a NaN box it has lost its
    /// tag, and [`smi_tag`](MacroAssembler::smi_tag) puts that back.
    pub const fn width(self) -> Width {
        match self.values() {
            ValueFormat::Untagged => Width::W64,
            ValueFormat::LowTags(tags) => tags.smi_width,
            ValueFormat::OffsetDoubles { .. } | ValueFormat::NanTags(_) => Width::W32,
        }
    }

    /// Whether `word` is a small integer.
    pub const fn is_smi(self, word: u64) -> bool {
        match self.values().smi_pattern() {
            Some((mask, tag)) => word & mask == tag,
            None => false,
        }
    }

    /// The word for `value`, if it fits.
    pub const fn encode(self, value: i64) -> Option<u64> {
        let payload = match self.values().boxes_doubles() {
            true => value as u32 as u64,
            false => (value << self.shift()) as u64,
        };
        let word = payload | self.tag();
        if self.is_smi(word) && self.decode(word) == value {
            Some(word)
        } else {
            None
        }
    }

    /// The value of the small integer `word`.
    pub const fn decode(self, word: u64) -> i64 {
        match self.width() {
            Width::W32 => (word as i32 >> self.shift()) as i64,
            Width::W64 => word as i64 >> self.shift(),
        }
    }

    /// The small integer 0.
    const fn tag(self) -> u64 {
        match self.values().smi_pattern() {
            Some((_, tag)) => tag,
            None => 0,
        }
    }

    /// Whether a small integer may have anything in its upper half.
    pub(crate) const fn ignores_upper_half(self) -> bool {
        matches!(self.width(), Width::W32) && !self.values().boxes_doubles()
    }

    /// The width at which a small integer equals itself and no other value.
    pub(crate) const fn identity_width(self) -> Width {
        match self.ignores_upper_half() {
            true => Width::W32,
            false => Width::W64,
        }
    }
}

/// A format that need not have small integers.
pub(crate) struct AnyFormat(pub SmiFormat);

impl Layout for AnyFormat {
    fn check(&self, check: &mut Check) {
        if let SmiFormat::Custom(representation) = &self.0 {
            representation.check(check);
        }
        check.smi_format = Some(self.0);
    }
}

impl Layout for SmiFormat {
    fn check(&self, check: &mut Check) {
        AnyFormat(*self).check(check);
        check.require(
            self.bits() != 0,
            format_args!("`ValueFormat::Untagged` has no small integers"),
        );
    }
}

/// Whether a macro must expect another value where it wants a heap object.
#[doc(alias = "SmiCheckType")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmiCheck {
    /// The value may be anything: a small integer, and in some formats a double, null or a constant.
    Needed,
    /// The value is known to be a heap object. [Debug code](MacroAssembler::set_debug_code)
    /// asserts that.
    Omitted,
}

impl MacroAssembler {
    /// Loads the small integer `value`. It is an error if it does not fit. The flags are kept.
    #[track_caller]
    pub fn mov_smi(&mut self, format: SmiFormat, rd: XReg, value: i64) {
        expand!(self, "mov_smi", format, [output("rd", rd)], {
            match format.encode(value) {
                Some(word) => self.mov(rd, imm(word)),
                None => self.refuse(format_args!(
                    "`mov_smi`: {value} does not fit in a small integer of {} bits",
                    format.bits()
                )),
            }
        });
    }

    /// Makes a small integer of the signed `value`, dropping bits that do not fit. The flags are
    /// kept.
    #[doc(alias = "SmiTag")]
    #[track_caller]
    pub fn smi_tag<S: GeneralSize>(&mut self, format: SmiFormat, rd: XReg, value: Gpr<S>) {
        expand!(
            self,
            "smi_tag",
            format,
            [output("rd", rd), input("value", value.x())],
            {
                let bits = format.bits().min(value.width().bits());
                match format.values() {
                    ValueFormat::OffsetDoubles {
                        number_tag: Some(tag),
                        ..
                    } => self.add(rd, tag, value.w().uxtw()),
                    values if values.boxes_doubles() => {
                        self.ubfx(rd, value.x(), 0, bits);
                        self.set_upper_half(rd, format.tag());
                    }
                    _ => {
                        match format.shift() + bits {
                            64 => self.lsl(rd, value.x(), format.shift()),
                            _ => self.sbfiz(rd, value.x(), format.shift(), bits),
                        }
                        self.add_low_tag(format, rd);
                    }
                }
            }
        );
    }

    /// Makes a small integer of the unsigned `value`, which fits in one.
    #[track_caller]
    pub(crate) fn smi_tag_unsigned(&mut self, format: SmiFormat, rd: XReg, value: WReg) {
        if format.bits() > u32::BITS {
            self.ubfiz(rd, value.x(), format.shift(), u32::BITS);
            self.add_low_tag(format, rd);
        } else {
            // Its top bit is clear, so it is the same as a signed number.
            self.smi_tag(format, rd, value);
        }
    }

    #[track_caller]
    fn add_low_tag(&mut self, format: SmiFormat, rd: XReg) {
        if format.tag() != 0 {
            self.add(rd, rd, imm(format.tag()));
        }
    }

    /// As [`smi_tag`](Self::smi_tag), but if `value` does not fit, branches with `rd` unchanged.
    #[track_caller]
    pub fn try_smi_tag<S: GeneralSize>(
        &mut self,
        format: SmiFormat,
        rd: XReg,
        value: Gpr<S>,
        too_large: Label,
    ) {
        if value.width().bits() > format.bits() {
            expand!(
                self,
                "try_smi_tag",
                format,
                [output("rd", rd), input("value", value.x())],
                |narrowed| {
                    let narrowed = narrowed.with_width(value.width());
                    self.sbfx(narrowed, value.untyped(), 0, format.bits());
                    self.cmp(narrowed, value.untyped());
                    self.b_cond(Cond::Ne, too_large);
                }
            );
        }
        self.smi_tag(format, rd, value);
    }

    /// Puts the value of `smi` into `rd`, extended by its sign. The flags are kept.
    #[doc(alias = "SmiUntag")]
    #[track_caller]
    pub fn smi_untag(&mut self, format: SmiFormat, rd: XReg, smi: XReg) {
        expand!(
            self,
            "smi_untag",
            format,
            [output("rd", rd), input("smi", smi)],
            {
                self.sbfx(rd, smi, format.shift(), format.bits());
            }
        );
    }

    /// Converts the value of `smi` to a float of the size of `rd`. The flags are kept.
    #[doc(alias = "SmiUntagToDouble", alias = "SmiUntagToFloat")]
    #[track_caller]
    pub fn smi_to_float<S: FloatSize>(&mut self, format: SmiFormat, rd: Fpr<S>, smi: XReg) {
        expand!(self, "smi_to_float", format, [input("smi", smi)], {
            let narrow = smi.with_width(format.width());
            if format.shift() == 0 {
                self.scvtf(rd.untyped(), narrow);
            } else if format.tag() == 0 {
                self.scvtf_fixed(rd.untyped(), narrow, format.shift());
            } else {
                expand!(self, "smi_to_float", (), [], |value| {
                    self.smi_untag(format, value, smi);
                    self.scvtf(rd.untyped(), value);
                });
            }
        });
    }

    /// Makes a small integer of `value`. Branches, with `rd` unchanged, if none is exactly that:
    /// for a fraction, a number out of range, -0.0 or NaN.
    #[track_caller]
    pub fn try_float_to_smi(&mut self, format: SmiFormat, rd: XReg, value: DReg, not_smi: Label) {
        expand!(
            self,
            "try_float_to_smi",
            format,
            [early_output("rd", rd)],
            |integer| {
                let is_exact = self.label();
                match format.bits() > 32 {
                    true => self.try_convert_to_int(integer, value),
                    false => self.try_convert_to_int(integer.w(), value),
                }
                self.b_cond(Cond::Ne, not_smi);
                self.cbnz(integer, is_exact);
                self.fmov(integer, value);
                self.cbnz(integer, not_smi);
                self.bind(is_exact);
                match format.bits() > 32 {
                    true => self.try_smi_tag(format, rd, integer, not_smi),
                    false => self.try_smi_tag(format, rd, integer.w(), not_smi),
                }
            }
        );
    }

    /// Puts `base` plus `index` [fields](Tagging::field_size) into `rd`, for the small integer
    /// `index`, which is not checked. If `base` is an object, the offset of its first element then
    /// reaches the one at `index`. The flags are kept.
    #[track_caller]
    pub fn add_smi_index(&mut self, format: SmiFormat, rd: XReg, base: XReg, index: XReg) {
        let scale = format.references().field_width().bits().ilog2() - 3;
        self.add_scaled_smi(format, rd, base, index, scale);
    }

    /// Puts `base + (index << scale)` into `rd`.
    #[track_caller]
    pub(crate) fn add_scaled_smi(
        &mut self,
        format: SmiFormat,
        rd: XReg,
        base: XReg,
        index: XReg,
        scale: u32,
    ) {
        const NAME: &str = "add_smi_index";
        let arguments = [output("rd", rd), input("base", base), input("index", index)];
        let shift = format.shift();
        let has_low_tag = shift != 0 && format.tag() != 0;
        expand!(self, NAME, format, arguments, {
            match (format.width(), scale.checked_sub(shift)) {
                (Width::W64, None) if !has_low_tag => self.add(rd, base, index.asr(shift - scale)),
                (Width::W64, Some(left)) if !has_low_tag => self.add(rd, base, index.lsl(left)),
                (Width::W32, Some(left)) if !has_low_tag => {
                    self.add(rd, base, index.w().sxtw().lsl(left));
                }
                _ => expand!(self, NAME, (), [], |value| {
                    self.smi_untag(format, value, index);
                    self.add(rd, base, value.lsl(scale));
                }),
            }
        });
    }

    /// Loads the value of the small integer at `offset` in `object`. The flags are kept.
    #[doc(alias = "UntagSmiFieldMemOperand", alias = "UntagSmiMemOperand")]
    #[track_caller]
    pub fn load_smi_field(&mut self, tagging: Tagging, rd: XReg, object: XReg, offset: u32) {
        expand!(
            self,
            "load_smi_field",
            (tagging, tagging.smi),
            [output("rd", rd), input("object", object)],
            {
                if tagging.smi.bits() == 32 {
                    let half = i64::from(tagging.smi.shift() / 8);
                    self.ldrsw(rd, object.at(tagging.displacement(offset) + half));
                } else {
                    self.ldr(
                        rd.with_width(tagging.field_width()),
                        tagging.field(object, offset),
                    );
                    self.smi_untag(tagging.smi, rd, rd);
                }
            }
        );
    }

    /// Extracts `width` bits from bit `lsb` of the value of `smi`, untagged. The flags are kept.
    #[doc(alias = "DecodeField")]
    #[track_caller]
    pub fn smi_extract(&mut self, format: SmiFormat, rd: XReg, smi: XReg, lsb: u32, width: u32) {
        let bits = format.bits();
        if bits != 0 && (width == 0 || lsb.saturating_add(width) > bits) {
            return self.refuse(format_args!(
                "`smi_extract`: {width} bits from bit {lsb} are not a field of a small integer of {bits} bits"
            ));
        }
        expand!(
            self,
            "smi_extract",
            format,
            [output("rd", rd), input("smi", smi)],
            {
                self.ubfx(rd, smi, format.shift() + lsb, width);
            }
        );
    }

    /// Replaces `smi` by its absolute value. For the most negative one, branches with it unchanged.
    #[doc(alias = "SmiAbs")]
    #[track_caller]
    pub fn smi_abs(&mut self, format: SmiFormat, smi: XReg, overflow: Label) {
        expand!(self, "smi_abs", format, [early_output("smi", smi)], {
            let (width, tag) = (format.width(), format.tag());
            if tag == 0 {
                self.absolute_value(smi.with_width(width), smi.with_width(width), overflow);
            } else {
                expand!(self, "smi_abs", (), [], |spare| {
                    let (narrow, value) = (smi.with_width(width), spare.with_width(width));
                    if format.values().boxes_doubles() {
                        self.absolute_value(value, narrow, overflow);
                        self.bfi(smi, spare, 0, 32);
                    } else {
                        self.sub(value, narrow, imm(tag));
                        self.absolute_value(value, value, overflow);
                        self.add(narrow, value, imm(tag));
                    }
                });
            }
        });
    }

    #[track_caller]
    fn absolute_value(&mut self, rd: Reg, value: Reg, overflow: Label) {
        self.cmp(XZR.with_width(value.width()), value);
        self.b_cond(Cond::Vs, overflow);
        self.cneg(rd, value, Cond::Gt);
    }
}
