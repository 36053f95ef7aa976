//! Loading, storing and comparing values, which a field may hold compressed.

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use super::address::{Named, compared};
use super::expansion::{Argument, expand, input, output};
use super::layout::{Check, Layout};
use super::smi::AnyFormat;
use super::{References, SmiFormat, Tagging, Word};
use crate::MacroAssembler;

/// The address of a field, which an access must not change.
struct FieldAddress(Mem);

impl Layout for FieldAddress {
    fn check(&self, check: &mut Check) {
        check.require(
            matches!(self.0.mode(), MemMode::Offset(_) | MemMode::Indexed(_)),
            format_args!("`field` must be a register plus an offset or an index"),
        );
    }
}

/// `register`, and the registers of `field`.
fn arguments(register: Argument, field: Mem) -> [Argument; 3] {
    let index = match field.mode() {
        MemMode::Indexed(index) => index.register().x(),
        _ => XZR,
    };
    let base = compared("field", field.base());
    [register, base, input("field", index)]
}

/// Whether a macro must expect null.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Null {
    Possible,
    Excluded,
}

impl MacroAssembler {
    /// Loads any value from `field`, and decompresses it. The flags are kept.
    ///
    /// `field` may also be a compressed root, or an element of an array.
    #[doc(alias("LoadTaggedField", "load_heap_oop"))]
    #[track_caller]
    pub fn load_tagged(&mut self, tagging: Tagging, rd: XReg, field: Mem) {
        let layout = (tagging, FieldAddress(field));
        expand!(
            self,
            "load_tagged",
            layout,
            arguments(output("rd", rd), field),
            {
                self.ldr(rd.with_width(tagging.field_width()), field);
                self.decompress_loaded(tagging.smi, rd, Null::Possible);
            }
        );
    }

    /// As [`load_tagged`](Self::load_tagged), for a field that must have a heap object. It needs no
    /// test for null, and the result is [unboxed](Self::unbox_reference).
    #[doc(alias = "load_heap_oop_not_null")]
    #[track_caller]
    pub fn load_reference(&mut self, tagging: Tagging, rd: XReg, field: Mem) {
        let layout = (tagging, FieldAddress(field));
        expand!(
            self,
            "load_reference",
            layout,
            arguments(output("rd", rd), field),
            {
                self.ldr(rd.with_width(tagging.field_width()), field);
                self.decompress_loaded(tagging.smi, rd, Null::Excluded);
                self.reference_in(tagging, rd, rd);
            }
        );
    }

    /// Compresses any `value`, and stores it in `field` with no write barrier. A mark goes to the
    /// store. The flags are kept, unless references are [scaled](References::Scaled) from a base.
    #[doc(alias("StoreTaggedField", "store_heap_oop"))]
    #[track_caller]
    pub fn store_tagged(&mut self, tagging: Tagging, value: XReg, field: Mem) {
        self.store_field("store_tagged", tagging, value, field, Null::Possible);
    }

    /// As [`store_tagged`](Self::store_tagged), for a reference that is not null. It is
    /// [boxed](Self::box_reference) first. The flags are kept.
    #[track_caller]
    pub fn store_reference(&mut self, tagging: Tagging, object: XReg, field: Mem) {
        self.store_field("store_reference", tagging, object, field, Null::Excluded);
    }

    /// Puts what a field would hold for `value` into `rd`. It is an error if references are not
    /// compressed. The flags are as for [`store_tagged`](Self::store_tagged).
    #[doc(alias = "encode_heap_oop")]
    #[track_caller]
    pub fn compress_tagged(&mut self, tagging: Tagging, rd: WReg, value: XReg) {
        let arguments = [output("rd", rd.x()), input("value", value)];
        expand!(self, "compress_tagged", Compressed(tagging), arguments, {
            let narrow = self.compressed_in(tagging, value, rd.x(), Null::Possible);
            // Scaling leaves the upper half clear.
            if !scales(tagging) {
                self.ubfx(rd.x(), narrow, 0, 32);
            }
        });
    }

    /// The opposite of [`compress_tagged`](Self::compress_tagged). The flags are kept.
    #[doc(alias("DecompressTagged", "decode_heap_oop"))]
    #[track_caller]
    pub fn decompress_tagged(&mut self, tagging: Tagging, rd: XReg, field: WReg) {
        let arguments = [output("rd", rd), input("field", field.x())];
        expand!(self, "decompress_tagged", Compressed(tagging), arguments, {
            match tagging.references() {
                References::Scaled { base: None, shift } => self.ubfiz(rd, field.x(), shift, 32),
                References::Cage(base) if !tagging.values().has_null() => {
                    self.add(rd, base, field.uxtw());
                }
                _ => {
                    self.ubfx(rd, field.x(), 0, 32);
                    self.decompress_loaded(tagging.smi, rd, Null::Possible);
                }
            }
        });
    }

    /// Sets Z exactly if `value` and `word` are the same value. If both are small integers, the
    /// other flags give their signed order.
    ///
    /// If references are compressed, so is the value in a [`Word::At32`]. Boxed doubles are the
    /// same if their bits are. With NaN boxes, [`compare_word`](Self::compare_word) is shorter
    /// where the order does not matter.
    #[doc(alias = "CmpTagged")]
    #[track_caller]
    pub fn compare_tagged(&mut self, format: SmiFormat, value: XReg, word: Word) {
        const NAME: &str = "compare_tagged";
        let layout = (AnyFormat(format), Named("word", word));
        let is_cage = matches!(format.references(), References::Cage(_));
        let is_other = matches!(word, Word::Constant(word) if !format.is_smi(word));
        let is_scaled = !is_cage && holds_compressed(format, word);
        let is_whole = !is_cage && !is_scaled && (is_other || format.width() == Width::W64);
        expand!(self, NAME, layout, [input("value", value)], {
            match word {
                _ if is_whole => self.compare_word(value, word),
                Word::Constant(low) if format.ignores_upper_half() || is_cage => {
                    self.cmp(value.w(), imm(low as i32));
                }
                Word::Register(other) => self.compare_values(format, value, other),
                _ => expand!(self, NAME, (), [], |spare| {
                    let other = self.word_in(word, spare);
                    if is_scaled {
                        self.decompress_loaded(format, other, Null::Possible);
                    }
                    self.compare_values(format, value, other);
                }),
            }
        });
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
        match format.values().boxes_doubles() {
            true => self.compare_word(value, word),
            false => self.compare_tagged(format, value, word),
        }
        self.b_cond(cond, target);
    }

    /// As [`jump_on_tagged`](Self::jump_on_tagged), where `word` is no small integer.
    #[track_caller]
    pub(crate) fn jump_on_object(
        &mut self,
        format: SmiFormat,
        value: XReg,
        cond: Cond,
        word: Word,
        target: Label,
    ) {
        match format.references() {
            References::Full => self.jump_on_word(value, cond, word, target),
            _ => self.jump_on_tagged(format, value, cond, word, target),
        }
    }

    /// A register that has the reference `word`, which is not null: its own, or else `spare`.
    #[track_caller]
    pub(crate) fn object_in(&mut self, tagging: Tagging, word: Word, spare: XReg) -> XReg {
        let object = self.word_in(word, spare);
        if holds_compressed(tagging.smi, word) {
            self.decompress_loaded(tagging.smi, object, Null::Excluded);
        }
        self.reference_in(tagging, object, spare)
    }

    /// Compares as `compare_tagged` does, with no scratch register.
    #[track_caller]
    fn compare_values(&mut self, format: SmiFormat, a: XReg, b: XReg) {
        if matches!(format.references(), References::Cage(_)) {
            return self.cmp(a.w(), b.w());
        }
        if format.width() == Width::W64 {
            return self.cmp(a, b);
        }
        let (whole, done) = (self.label(), self.label());
        self.cmp(a.w(), b.w());
        match format.values().smi_pattern() {
            // A bit at a time, which keeps the flags.
            Some((mask, tag)) if format.ignores_upper_half() => {
                let last = mask.ilog2();
                for bit in (0..last).filter(|bit| mask >> bit & 1 == 1) {
                    self.jump_on_bit(a, bit, tag >> bit & 1 == 0, whole);
                }
                self.jump_on_bit(a, last, tag >> last == 1, done);
            }
            _ => self.b_cond(Cond::Ne, done),
        }
        self.bind(whole);
        self.cmp(a, b);
        self.bind(done);
    }

    #[track_caller]
    fn store_field(
        &mut self,
        name: &'static str,
        tagging: Tagging,
        value: XReg,
        field: Mem,
        null: Null,
    ) {
        let (layout, width) = ((tagging, FieldAddress(field)), tagging.field_width());
        let boxes = null == Null::Excluded && tagging.boxes_references();
        expand!(
            self,
            name,
            layout,
            arguments(input("value", value), field),
            {
                if value.is_zero() || !(scales(tagging) || boxes) {
                    self.str(value.with_width(width), field);
                } else {
                    expand!(self, name, (), [], |spare| {
                        let marks = self.waiting_marks();
                        let mut stored = spare;
                        match boxes {
                            true => self.box_reference(tagging, spare, value),
                            false => stored = self.compressed_in(tagging, value, spare, null),
                        }
                        self.move_marks(marks);
                        self.str(stored.with_width(width), field);
                    });
                }
            }
        );
    }

    /// Decompresses the field that has just been loaded into `rd`.
    #[track_caller]
    fn decompress_loaded(&mut self, format: SmiFormat, rd: XReg, null: Null) {
        let (base, shift) = match format.references() {
            References::Full => return,
            References::Cage(base) => (Some(base), 0),
            References::Scaled { base, shift } => (base, shift),
        };
        match base {
            None if shift == 0 => {}
            None => self.lsl(rd, rd, shift),
            Some(base) if null == Null::Possible && format.values().has_null() => {
                let done = self.label();
                self.cbz(rd, done);
                self.add(rd, base, rd.lsl(shift));
                self.bind(done);
            }
            Some(base) => self.add(rd, base, rd.lsl(shift)),
        }
    }

    /// A register whose lower half has `value` compressed: its own, or else `spare`.
    #[track_caller]
    fn compressed_in(
        &mut self,
        tagging: Tagging,
        mut value: XReg,
        spare: XReg,
        null: Null,
    ) -> XReg {
        let References::Scaled { base, shift } = tagging.references() else {
            return value;
        };
        if let Some(base) = base {
            if null == Null::Possible {
                self.subs(spare, value, base);
                self.csel(spare, spare, XZR, Cond::Hs);
            } else {
                self.sub(spare, value, base);
            }
            value = spare;
        }
        if shift != 0 {
            self.lsr(spare, value, shift);
            value = spare;
        }
        value
    }
}

/// Whether compressing takes more than dropping the upper half.
fn scales(tagging: Tagging) -> bool {
    matches!(tagging.references(), References::Scaled { base, shift } if base.is_some() || shift != 0)
}

/// Whether `word` has a value as a field holds it, and that is compressed.
fn holds_compressed(format: SmiFormat, word: Word) -> bool {
    word.is_narrow() && format.references() != References::Full
}

/// A tagging that must compress references.
struct Compressed(Tagging);

impl Layout for Compressed {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        check.require(
            self.0.references() != References::Full,
            format_args!("`References::Full` compresses nothing"),
        );
    }
}
