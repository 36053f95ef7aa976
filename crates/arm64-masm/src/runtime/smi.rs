//! Small integers ("smis"): numbers that are stored in a word instead of behind a pointer.

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr};
use arm64_asm::prelude::*;

use super::address::Named;
use super::expansion::{early_output, expand, input, output};
use super::layout::{Check, Layout, WORD};
use super::{Tagging, Word};
use crate::MacroAssembler;

/// Where a small integer has its value. Bit 0 is always clear.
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
}

impl SmiFormat {
    /// How far the value is shifted left.
    pub const fn shift(self) -> u32 {
        match self {
            Self::Upper32 => 32,
            Self::Shifted31 | Self::Shifted63 => 1,
        }
    }

    /// The bits of the value, with its sign.
    pub const fn bits(self) -> u32 {
        self.width().bits() - self.shift()
    }

    /// The width at which to compare small integers, and at which their sum overflows.
    pub const fn width(self) -> Width {
        match self {
            Self::Shifted31 => Width::W32,
            Self::Upper32 | Self::Shifted63 => Width::W64,
        }
    }

    /// The word for `value`, if it fits.
    pub const fn encode(self, value: i64) -> Option<u64> {
        let word = (value << self.shift()) as u64;
        if self.decode(word) == value {
            Some(word)
        } else {
            None
        }
    }

    /// The value of the small integer `word`.
    pub const fn decode(self, word: u64) -> i64 {
        match self {
            Self::Shifted31 => (word as i32 >> 1) as i64,
            Self::Upper32 | Self::Shifted63 => word as i64 >> self.shift(),
        }
    }
}

impl Layout for SmiFormat {
    fn check(&self, check: &mut Check) {
        check.smi_format = Some(*self);
    }
}

/// Whether a macro must expect a small integer where it wants a heap object.
#[doc(alias = "SmiCheckType")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SmiCheck {
    /// The value may be a small integer.
    Needed,
    /// The value is known to be a heap object. [Debug code](MacroAssembler::set_debug_code)
    /// asserts that.
    Omitted,
}

impl MacroAssembler {
    /// Branches if `value` is a small integer, unless `smi_check` rules that out.
    #[track_caller]
    pub(crate) fn filter_smi(&mut self, smi_check: SmiCheck, value: XReg, target: Label) {
        match smi_check {
            SmiCheck::Needed => self.jump_if_smi(value, target),
            SmiCheck::Omitted => self.assert_not_smi(value),
        }
    }

    /// Loads the small integer `value`. It is an error if it does not fit. The flags are kept.
    #[track_caller]
    pub fn mov_smi(&mut self, format: SmiFormat, rd: XReg, value: i64) {
        match format.encode(value) {
            Some(word) => expand!(
                self,
                "mov_smi",
                format,
                [output("rd", rd)],
                self.mov(rd, imm(word))
            ),
            None => self.refuse(format_args!(
                "`mov_smi`: {value} does not fit in a small integer of {} bits",
                format.bits()
            )),
        }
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
                match format.shift() + bits {
                    64 => self.lsl(rd, value.x(), format.shift()),
                    _ => self.sbfiz(rd, value.x(), format.shift(), bits),
                }
            }
        );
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
            self.scvtf_fixed(rd.untyped(), smi.with_width(format.width()), format.shift());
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

    /// Puts `base + 8 * index` into `rd`, for the small integer `index`, which is not checked. If
    /// `base` is an object, the offset of its first element then reaches the one at `index`. The
    /// flags are kept.
    #[track_caller]
    pub fn add_smi_index(&mut self, format: SmiFormat, rd: XReg, base: XReg, index: XReg) {
        let arguments = [output("rd", rd), input("base", base), input("index", index)];
        let scale = WORD.ilog2();
        expand!(self, "add_smi_index", format, arguments, {
            match format {
                SmiFormat::Upper32 => self.add(rd, base, index.asr(32 - scale)),
                SmiFormat::Shifted31 => self.add(rd, base, index.w().sxtw().lsl(scale - 1)),
                SmiFormat::Shifted63 => self.add(rd, base, index.lsl(scale - 1)),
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
            tagging,
            [output("rd", rd), input("object", object)],
            {
                if tagging.smi == SmiFormat::Upper32 {
                    self.ldrsw(rd, object.at(tagging.displacement(offset) + 4));
                } else {
                    self.ldr(rd, tagging.field(object, offset));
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
        if width == 0 || lsb.saturating_add(width) > bits {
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
            let smi = smi.with_width(format.width());
            self.cmp(XZR.with_width(format.width()), smi);
            self.b_cond(Cond::Vs, overflow);
            self.cneg(smi, smi, Cond::Gt);
        });
    }

    /// Sets Z exactly if `value` and `word` are the same small integer or the same object. If both
    /// are small integers, the other flags give their signed order.
    #[track_caller]
    pub fn compare_tagged(&mut self, format: SmiFormat, value: XReg, word: Word) {
        const NAME: &str = "compare_tagged";
        let is_object = matches!(word, Word::Constant(word) if word & 1 == 1);
        expand!(
            self,
            NAME,
            (format, Named("word", word)),
            [input("value", value)],
            {
                match word {
                    _ if is_object || format.width() == Width::W64 => {
                        self.compare_word(value, word)
                    }
                    Word::Constant(smi) => self.cmp(value.w(), imm(smi as i32)),
                    Word::Register(other) => self.compare_narrow_values(value, other),
                    Word::At(_) | Word::Symbol(_) => expand!(self, NAME, (), [], |spare| {
                        let other = self.word_in(word, spare);
                        self.compare_narrow_values(value, other);
                    }),
                }
            }
        );
    }

    /// Compares the lower halves of small integers, and the whole of pointers.
    #[track_caller]
    fn compare_narrow_values(&mut self, a: XReg, b: XReg) {
        let done = self.label();
        self.cmp(a.w(), b.w());
        self.jump_if_smi(a, done);
        self.cmp(a, b);
        self.bind(done);
    }

    /// Branches if `value` and `word` are the same value, for [`Cond::Eq`], or are not.
    #[track_caller]
    pub(crate) fn jump_on_tagged(
        &mut self,
        format: SmiFormat,
        value: XReg,
        cond: Cond,
        word: Word,
        target: Label,
    ) {
        self.compare_tagged(format, value, word);
        self.b_cond(cond, target);
    }

    /// Branches if `value` is a small integer. The flags are kept.
    #[doc(alias = "JumpIfSmi")]
    #[track_caller]
    pub fn jump_if_smi(&mut self, value: XReg, target: Label) {
        self.tbz(value, 0, target);
    }

    /// Branches if `value` is a heap object. The flags are kept.
    #[doc(alias = "JumpIfNotSmi")]
    #[track_caller]
    pub fn jump_if_not_smi(&mut self, value: XReg, target: Label) {
        self.tbnz(value, 0, target);
    }

    /// Branches if both values are small integers. The flags are kept.
    #[doc(alias = "JumpIfBothSmi")]
    #[track_caller]
    pub fn jump_if_both_smi(&mut self, a: XReg, b: XReg, target: Label) {
        expand!(
            self,
            "jump_if_both_smi",
            (),
            [input("a", a), input("b", b)],
            |tags| {
                self.orr(tags, a, b);
                self.jump_if_smi(tags, target);
            }
        );
    }

    /// Branches if at least one value is a small integer. The flags are kept.
    #[doc(alias = "JumpIfEitherSmi")]
    #[track_caller]
    pub fn jump_if_either_smi(&mut self, a: XReg, b: XReg, target: Label) {
        expand!(
            self,
            "jump_if_either_smi",
            (),
            [input("a", a), input("b", b)],
            |tags| {
                self.and(tags, a, b);
                self.jump_if_smi(tags, target);
            }
        );
    }

    /// Branches if at least one value is a heap object. The flags are kept.
    #[doc(alias = "JumpIfEitherNotSmi")]
    #[track_caller]
    pub fn jump_if_either_not_smi(&mut self, a: XReg, b: XReg, target: Label) {
        expand!(
            self,
            "jump_if_either_not_smi",
            (),
            [input("a", a), input("b", b)],
            |tags| {
                self.orr(tags, a, b);
                self.jump_if_not_smi(tags, target);
            }
        );
    }

    /// Branches if both values are heap objects. The flags are kept.
    #[doc(alias = "JumpIfBothNotSmi")]
    #[track_caller]
    pub fn jump_if_both_not_smi(&mut self, a: XReg, b: XReg, target: Label) {
        expand!(
            self,
            "jump_if_both_not_smi",
            (),
            [input("a", a), input("b", b)],
            |tags| {
                self.and(tags, a, b);
                self.jump_if_not_smi(tags, target);
            }
        );
    }
}
