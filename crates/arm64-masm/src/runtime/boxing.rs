//! Putting doubles and references into values, and taking them out.

use arm64_asm::prelude::*;

use super::expansion::{expand, input, output};
use super::tagging::BoxedDoubles;
use super::value_format::{CANONICAL_NAN, NUMBER_TAG, OTHER_BIT};
use super::{NanTags, Tagging, ValueFormat};
use crate::MacroAssembler;

impl MacroAssembler {
    /// Loads the registers of [`ValueFormat::OffsetDoubles`], if the format has any. Do it wherever
    /// Rust enters generated code. The flags are kept.
    #[doc(alias = "emitMaterializeTagCheckRegisters")]
    #[track_caller]
    pub fn initialize_tag_registers(&mut self, tagging: Tagging) {
        expand!(self, "initialize_tag_registers", tagging, [], {
            if let ValueFormat::OffsetDoubles {
                number_tag,
                not_cell_mask,
            } = tagging.values()
            {
                if let Some(register) = number_tag {
                    self.mov(register, imm(NUMBER_TAG));
                }
                match (not_cell_mask, number_tag) {
                    (Some(mask), Some(tag)) => self.orr(mask, tag, 1 << OTHER_BIT),
                    (Some(mask), None) => self.mov(mask, imm(NUMBER_TAG | 1 << OTHER_BIT)),
                    (None, _) => {}
                }
            }
        });
    }

    /// Makes a value of `double`, in a format that has NaN boxes.
    ///
    /// Every NaN becomes `0x7ff8_0000_0000_0000` first, so that none is taken for a pointer or an
    /// integer.
    #[doc(alias("boxDouble", "purifyNaN", "canonicalizeDouble"))]
    #[track_caller]
    pub fn box_double(&mut self, tagging: Tagging, rd: XReg, double: DReg) {
        expand!(
            self,
            "box_double",
            BoxedDoubles(tagging),
            [output("rd", rd)],
            {
                let is_ordered = self.label();
                self.fmov(rd, double);
                self.fcmp(double, double);
                self.b_cond(Cond::Vc, is_ordered);
                self.mov(rd, imm(CANONICAL_NAN));
                self.bind(is_ordered);
                self.offset_double(tagging, rd);
            }
        );
    }

    /// As [`box_double`](Self::box_double) without the test for NaN, for a double that was unboxed,
    /// converted from an integer, or computed by arithmetic from such doubles alone. One from
    /// memory or from another function may be a NaN that would become a pointer.
    ///
    /// [Debug code](Self::set_debug_code) asserts that the result is a double. Otherwise the flags
    /// are kept.
    #[track_caller]
    pub fn box_pure_double(&mut self, tagging: Tagging, rd: XReg, double: DReg) {
        expand!(
            self,
            "box_pure_double",
            BoxedDoubles(tagging),
            [output("rd", rd)],
            {
                self.fmov(rd, double);
                self.offset_double(tagging, rd);
                if self.emits_debug_code() {
                    let passed = self.label();
                    self.jump_if_double(tagging, rd, passed);
                    self.abort_before(passed, "the double is a NaN that cannot be boxed");
                }
            }
        );
    }

    /// Takes the double out of `value`, which must be [one](Self::jump_if_double). The flags are
    /// kept.
    #[doc(alias = "unboxDouble")]
    #[track_caller]
    pub fn unbox_double(&mut self, tagging: Tagging, rd: DReg, value: XReg) {
        const NAME: &str = "unbox_double";
        expand!(
            self,
            NAME,
            BoxedDoubles(tagging),
            [input("value", value)],
            {
                match tagging.values() {
                    ValueFormat::OffsetDoubles { number_tag, .. } => {
                        expand!(self, NAME, (), [], |bits| {
                            if number_tag.is_none() {
                                self.mov(bits, imm(NUMBER_TAG));
                            }
                            self.add(bits, value, number_tag.unwrap_or(bits));
                            self.fmov(rd, bits);
                        });
                    }
                    _ => self.fmov(rd, value),
                }
            }
        );
    }

    /// Makes a value of the reference `object`. That is a move, except under
    /// [`ValueFormat::NanTags`], where [debug code](Self::set_debug_code) asserts that the address
    /// has 47 bits. The flags are kept.
    #[track_caller]
    pub fn box_reference(&mut self, tagging: Tagging, rd: XReg, object: XReg) {
        let arguments = [output("rd", rd), input("object", object)];
        expand!(self, "box_reference", tagging, arguments, {
            if tagging.boxes_references() && self.emits_debug_code() {
                let passed = self.label();
                expand!(self, "box_reference", (), [], |excess| {
                    self.lsr(excess, object, NanTags::SHIFT);
                    self.cbz(excess, passed);
                });
                self.abort_before(passed, "the address has more than 47 bits");
            }
            match tagging.values() {
                ValueFormat::NanTags(tags) => {
                    self.orr(rd, object, imm(NanTags::shifted(tags.pointer)))
                }
                _ => self.mov(rd, object),
            }
        });
    }

    /// Makes a reference of `value`, which must be a [heap object](Self::jump_if_heap_object). That
    /// is a move, except under [`ValueFormat::NanTags`]. The flags are kept.
    #[track_caller]
    pub fn unbox_reference(&mut self, tagging: Tagging, rd: XReg, value: XReg) {
        let arguments = [output("rd", rd), input("value", value)];
        expand!(self, "unbox_reference", tagging, arguments, {
            let object = self.reference_in(tagging, value, rd);
            self.mov(rd, object);
        });
    }

    /// A register that has the reference in `value`: its own, or else `spare`. A reference that is
    /// not boxed stays as it is.
    #[track_caller]
    pub(crate) fn reference_in(&mut self, tagging: Tagging, value: XReg, spare: XReg) -> XReg {
        if !tagging.boxes_references() {
            return value;
        }
        self.and(spare, value, imm(NanTags::PAYLOAD));
        spare
    }

    /// Replaces the upper half of `rd`, which is zero, by that of `bits`, with no other register.
    #[track_caller]
    pub(crate) fn set_upper_half(&mut self, rd: XReg, bits: u64) {
        for shift in [32, 48] {
            if let half @ 1.. = (bits >> shift) as u16 {
                self.movk(rd, imm(half).lsl(shift));
            }
        }
    }

    #[track_caller]
    fn offset_double(&mut self, tagging: Tagging, bits: XReg) {
        if let ValueFormat::OffsetDoubles { number_tag, .. } = tagging.values() {
            match number_tag {
                Some(tag) => self.sub(bits, bits, tag),
                None => self.sub(bits, bits, imm(NUMBER_TAG)),
            }
        }
    }
}
