//! Mark bits: the colours that an incremental collector gives to objects.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::assumptions::Aspect;
use crate::runtime::expansion::{early_output, expand, input};
use crate::runtime::layout::{Check, Layout, Same, WORD};
use crate::runtime::{
    HeapNumberLayout, SmiCheck, StringLayout, StringTypes, Tagging, TypePattern, Word,
};

/// A bitmap in each page's header, with a bit for each word of the page, in 32-bit cells. An
/// object's [`Color`] is the bits of its first two words.
///
/// A word has 8 bytes, or 4 if the [chosen tagging](MacroAssembler::set_tagging) aligns objects to
/// 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MarkingLayout {
    /// The size and alignment of a page: a power of two, at least 4 KiB.
    pub page_size: u32,
    /// The offset of the bitmap, in the page.
    pub bitmap: u32,
    /// The offset, in the page, of a 32-bit count of the bytes in black objects, if there is one.
    pub live_bytes: Option<u32>,
}

impl MarkingLayout {
    /// V8's values.
    pub const V8: Self = Self {
        page_size: 1 << 20,
        bitmap: 168,
        live_bytes: Some(68),
    };
}

/// The mark bits of objects that have a certain tagging.
#[derive(Clone, Copy)]
struct MarkBits(MarkingLayout, Tagging);

impl MarkBits {
    /// The logarithm of the bytes that have one bit.
    fn word_shift(self) -> u32 {
        self.1.alignment().min(WORD).ilog2()
    }
}

impl Layout for MarkBits {
    fn check(&self, check: &mut Check) {
        let MarkingLayout {
            page_size,
            bitmap,
            live_bytes,
        } = self.0;
        check.page_size("MarkingLayout::page_size", page_size);
        let end = bitmap.saturating_add(page_size >> (self.word_shift() + 3));
        check.require(
            bitmap % 4 == 0 && end < page_size,
            format_args!("`MarkingLayout::bitmap` is {bitmap}, but must be a multiple of 4 that leaves room in the page"),
        );
        let Some(live_bytes) = live_bytes else { return };
        check.require(
            live_bytes % 4 == 0 && live_bytes < page_size && !(bitmap..end).contains(&live_bytes),
            format_args!("`MarkingLayout::live_bytes` is {live_bytes}, but must be a multiple of 4, in the page and outside the bitmap"),
        );
    }
}

/// How far a collector has got with an object. The value is its two bits, the first one lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Color {
    /// Not reached yet.
    White = 0b00,
    /// Reached, and its fields visited.
    Black = 0b01,
    /// Reached, with fields still to visit.
    Grey = 0b11,
}

/// The objects that point to nothing but their maps: heap numbers, and sequential and external
/// strings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataObjects {
    /// The heap numbers.
    pub numbers: HeapNumberLayout,
    /// The types of sequential strings.
    pub string_types: StringTypes,
    /// The header of a string.
    pub strings: StringLayout,
    /// The external strings, if the VM has them.
    pub external: Option<ExternalStrings>,
}

/// The strings whose characters are outside the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ExternalStrings {
    /// Their instance types.
    pub types: TypePattern,
    /// The size of one, with the header.
    pub size: u32,
}

impl DataObjects {
    /// V8's values.
    pub const fn v8(heap_number_map: Word) -> Self {
        Self {
            numbers: HeapNumberLayout::v8(heap_number_map),
            string_types: StringTypes::V8,
            strings: StringLayout::V8,
            external: Some(ExternalStrings {
                types: TypePattern {
                    mask: 0x83,
                    value: 2,
                },
                size: 40,
            }),
        }
    }
}

impl Layout for DataObjects {
    fn check(&self, check: &mut Check) {
        ((self.numbers, self.string_types), self.strings).check(check);
        Same(self.numbers.objects, self.strings.objects).check(check);
        Same(self.string_types.types.objects, self.strings.objects).check(check);
        if let Some(ExternalStrings { types, size }) = self.external {
            check.type_pattern("ExternalStrings::types", types, self.string_types.types);
            check.string_size("ExternalStrings::size", size, self.strings);
        }
    }
}

impl MacroAssembler {
    /// Finds the first mark bit of `object`: the address of its 32-bit `cell`, and its `bit` in
    /// that. After bit 31, the second is in the next cell. The flags are kept.
    #[doc(alias = "GetMarkBits")]
    #[track_caller]
    pub fn locate_mark_bits(
        &mut self,
        marking: MarkingLayout,
        cell: XReg,
        bit: XReg,
        object: XReg,
    ) {
        let arguments = [
            early_output("cell", cell),
            early_output("bit", bit),
            input("object", object),
        ];
        let bits = self.mark_bits("locate_mark_bits", marking);
        expand!(self, "locate_mark_bits", bits, arguments, {
            self.and(bit, object, -i64::from(marking.page_size));
            if marking.bitmap < 4096 {
                self.add(cell, bit, imm(marking.bitmap));
            } else {
                self.mov(cell, imm(marking.bitmap));
                self.add(cell, cell, bit);
            }
            let (word, cell_shift) = (bits.word_shift(), bits.word_shift() + 5);
            self.ubfx(
                bit,
                object,
                cell_shift,
                marking.page_size.ilog2() - cell_shift,
            );
            self.add(cell, cell, bit.lsl(2));
            self.ubfx(bit, object, word, 5);
            if bits.1.alignment() > WORD {
                // The object is aligned to two words, and its tag may point into the second.
                self.and(bit, bit, !1);
            }
        });
    }

    /// Branches if `object` has `color`.
    #[doc(alias("HasColor", "JumpIfBlack"))]
    #[track_caller]
    pub fn jump_if_color(
        &mut self,
        marking: MarkingLayout,
        object: XReg,
        color: Color,
        target: Label,
    ) {
        self.compare_color("jump_if_color", marking, object, color as u8);
        self.b_cond(Cond::Eq, target);
    }

    /// Branches if the heap object `object` is one of the [`DataObjects`].
    #[doc(alias = "JumpIfDataObject")]
    #[track_caller]
    pub fn jump_if_data_object(&mut self, data: DataObjects, object: XReg, target: Label) {
        const NAME: &str = "jump_if_data_object";
        let types = data.string_types;
        expand_marked!(self, NAME, data, [input("object", object)], {
            self.jump_if_heap_number(data.numbers, object, SmiCheck::Omitted, target);
            let sequential = types.sequential().map(|(_, pattern)| pattern);
            for pattern in sequential.chain(data.external.map(|external| external.types)) {
                self.match_object_type(types.types, object, pattern);
                self.b_cond(Cond::Eq, target);
            }
        });
    }

    /// Falls through with the heap object `object` not white, or branches to `needs_visit`.
    ///
    /// A white [data object](DataObjects) has no fields to visit, so it becomes black here and
    /// its size is added to any count of live bytes, not atomically. `scratch` is overwritten.
    #[doc(alias = "EnsureNotWhite")]
    #[track_caller]
    pub fn ensure_not_white(
        &mut self,
        marking: MarkingLayout,
        data: DataObjects,
        object: XReg,
        scratch: XReg,
        needs_visit: Label,
    ) {
        const NAME: &str = "ensure_not_white";
        let arguments = [input("object", object), early_output("scratch", scratch)];
        let layout = (self.mark_bits(NAME, marking), data);
        expand_marked!(self, NAME, layout, arguments, {
            let done = self.label();
            self.assert_valid_color(marking, object);
            self.compare_color(NAME, marking, object, Color::White as u8);
            self.b_cond(Cond::Ne, done);
            self.load_data_size(data, scratch, object, needs_visit);
            expand!(self, NAME, (), [], |address, bits| {
                if let Some(live_bytes) = marking.live_bytes {
                    self.and(address, object, -i64::from(marking.page_size));
                    self.mov(bits, imm(live_bytes));
                    self.add(address, address, bits);
                    self.ldr(bits.w(), address.at(0));
                    self.add(bits.w(), bits.w(), scratch.w());
                    self.str(bits.w(), address.at(0));
                }

                self.locate_mark_bits(marking, address, bits, object);
                self.mov(scratch, 1);
                self.lsl(scratch, scratch, bits);
                self.ldr(bits.w(), address.at(0));
                self.orr(bits, bits, scratch);
                self.str(bits.w(), address.at(0));
            });
            self.bind(done);
        });
    }

    /// Sets Z exactly if the two mark bits of `object` are `expected`.
    #[track_caller]
    pub(crate) fn compare_color(
        &mut self,
        name: &'static str,
        marking: MarkingLayout,
        object: XReg,
        expected: u8,
    ) {
        let layout = self.mark_bits(name, marking);
        expand_marked!(
            self,
            name,
            layout,
            [input("object", object)],
            |bits, first| {
                self.locate_mark_bits(marking, bits, first, object);
                // Two cells at once, for a pair that spans them.
                self.ldr(bits, bits.at(0));
                self.lsr(bits, bits, first);
                self.and(bits, bits, 0b11);
                self.cmp(bits, imm(expected));
            }
        );
    }

    #[track_caller]
    fn mark_bits(&mut self, name: &'static str, marking: MarkingLayout) -> MarkBits {
        MarkBits(marking, self.assumed_tagging(name, Aspect::Alignment))
    }

    #[track_caller]
    fn load_data_size(&mut self, data: DataObjects, size: XReg, object: XReg, not_data: Label) {
        let (types, strings, done) = (data.string_types, data.strings, self.label());
        self.mov(size, imm(data.numbers.size));
        self.jump_if_heap_number(data.numbers, object, SmiCheck::Omitted, done);
        if let Some(external) = data.external {
            self.mov(size, imm(external.size));
            self.match_object_type(types.types, object, external.types);
            self.b_cond(Cond::Eq, done);
        }
        for (encoding, pattern) in types.sequential() {
            let other = self.label();
            self.match_object_type(types.types, object, pattern);
            self.b_cond(Cond::Ne, other);
            self.load_smi_field(strings.objects.tagging, size, object, strings.length);
            self.string_size(strings, size, encoding);
            self.b(done);
            self.bind(other);
        }
        self.b(not_data);
        self.bind(done);
    }
}
