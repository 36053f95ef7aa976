//! The header of a string, and allocating one.

use arm64_asm::prelude::*;

use super::map_field::MapWord;
use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout, Same};
use crate::runtime::{AllocationSpace, ObjectLayout, SmiFormat, StringEncoding, StringTypes, Word};

/// The header that every string has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringLayout {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The field that has the hash, if strings keep theirs.
    pub hash: Option<StringHash>,
    /// The offset of the number of characters, a small integer.
    pub length: u32,
    /// The size of the header, and so the offset of a sequential string's characters.
    pub header_size: u32,
}

/// Where a string keeps its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringHash {
    /// The offset of the field.
    pub offset: u32,
    /// That field until the hash is computed.
    pub empty: u64,
}

impl StringLayout {
    /// V8's values.
    pub const V8: Self = Self {
        objects: ObjectLayout::V8,
        hash: Some(StringHash {
            offset: 8,
            empty: 3,
        }),
        length: 16,
        header_size: 24,
    };
}

impl Layout for StringLayout {
    fn check(&self, check: &mut Check) {
        let tagging = self.objects.tagging;
        (self.objects, tagging.smi).check(check);
        let header = tagging.slot("StringLayout::header_size", self.header_size);
        let (map, length) = (
            self.objects.map_field(),
            tagging.slot("StringLayout::length", self.length),
        );
        if let Some(StringHash { empty, .. }) = self.hash {
            check.require(
                empty <= tagging.field_width().mask(),
                format_args!("`StringHash::empty` is {empty:#x}, which does not fit in its field"),
            );
        }
        match self
            .hash
            .map(|hash| tagging.slot("StringHash::offset", hash.offset))
        {
            Some(hash) => check.fields_before(header, &[map, hash, length]),
            None => check.fields_before(header, &[map, length]),
        }
    }
}

/// Where the hash word of a string such as `"17"` has the number that it spells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HashIndex {
    /// The small integers, one of which the number must fit in.
    pub smi: SmiFormat,
    /// The lowest bit.
    pub lsb: u8,
    /// The number of bits.
    pub width: u8,
}

impl HashIndex {
    /// V8's values.
    pub const V8: Self = Self {
        smi: SmiFormat::Upper32,
        lsb: 2,
        width: 24,
    };
}

impl Layout for HashIndex {
    fn check(&self, check: &mut Check) {
        self.smi.check(check);
        let (lsb, width) = (u32::from(self.lsb), u32::from(self.width));
        check.require(
            (1..self.smi.bits()).contains(&width) && lsb + width <= 64,
            format_args!("`HashIndex::width` is {width} from bit {lsb}, but must fit in the hash and in a small integer"),
        );
    }
}

/// A kind of string that has its characters after its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SequentialString {
    /// The header.
    pub strings: StringLayout,
    /// Its map.
    pub map: Word,
    /// The size of its characters.
    pub encoding: StringEncoding,
}

impl Layout for SequentialString {
    fn check(&self, check: &mut Check) {
        self.strings.check(check);
        MapWord("SequentialString::map", self.strings.objects, self.map).check(check);
    }
}

/// A kind of string that points to others instead of having characters: a concatenation ("cons")
/// or a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndirectString {
    /// The header.
    pub strings: StringLayout,
    /// Its map.
    pub map: Word,
    /// Its size, with the header.
    pub size: u32,
    /// Another space, in which it is allocated while the word is not zero.
    pub pretenuring: Option<(Word, AllocationSpace)>,
}

impl IndirectString {
    /// V8's cons and sliced strings, without pretenuring.
    pub const fn v8(map: Word) -> Self {
        Self {
            strings: StringLayout::V8,
            map,
            size: 40,
            pretenuring: None,
        }
    }
}

impl Layout for IndirectString {
    fn check(&self, check: &mut Check) {
        self.strings.check(check);
        MapWord("IndirectString::map", self.strings.objects, self.map).check(check);
        check.string_size("IndirectString::size", self.size, self.strings);
        if let Some((is_on, space)) = self.pretenuring {
            check.word("IndirectString::pretenuring", is_on);
            space.check(check);
        }
    }
}

impl Check {
    pub fn string_size(&mut self, name: &str, size: u32, strings: StringLayout) {
        strings.objects.tagging.size(name, size).check(self);
        let header = strings.header_size;
        self.require(
            size >= header,
            format_args!("`{name}` is {size}, which is less than the header's {header}"),
        );
    }
}

impl MacroAssembler {
    /// Makes a small integer of the array index that a string's `hash` word has. The flags are
    /// kept.
    #[doc(alias = "IndexFromHash")]
    #[track_caller]
    pub fn index_from_hash(&mut self, index: HashIndex, rd: XReg, hash: XReg) {
        expand!(
            self,
            "index_from_hash",
            index,
            [output("rd", rd), input("hash", hash)],
            {
                self.ubfx(rd, hash, index.lsb, index.width);
                self.smi_tag(index.smi, rd, rd);
            }
        );
    }

    /// [Aborts](Self::abort) unless the value `string` is a sequential string with `encoding`, and has a
    /// character at the untagged `index`.
    #[doc(alias = "EmitSeqStringSetCharCheck")]
    #[track_caller]
    pub fn check_string_index(
        &mut self,
        types: StringTypes,
        strings: StringLayout,
        string: XReg,
        index: XReg,
        encoding: StringEncoding,
    ) {
        const NAME: &str = "check_string_index";
        let Some(pattern) = self.sequential_pattern(NAME, types, encoding) else {
            return;
        };
        let layout = ((types, strings), Same(types.types.objects, strings.objects));
        expand_marked!(
            self,
            NAME,
            layout,
            [input("string", string), input("index", index)],
            {
                let (tagging, is_object) = (strings.objects.tagging, self.label());
                self.jump_if_heap_object(tagging, string, is_object);
                self.abort_before(is_object, "a small integer is used as a string");
                self.match_object_type(types.types, string, pattern);
                self.check(
                    Cond::Eq,
                    "the string is not sequential, or has another encoding",
                );
                expand!(self, NAME, (), [], |length| {
                    let string = self.reference_in(tagging, string, length);
                    self.load_smi_field(tagging, length, string, strings.length);
                    self.cmp(index, length);
                });
                self.check(Cond::Lo, "the index is outside the string");
            }
        );
    }

    /// [Allocates](Self::allocate) a sequential string, and stores its map, length and empty hash.
    /// `length` counts characters, and is unsigned. If it is too large for a small integer, the
    /// string does not fit.
    #[doc(alias("AllocateAsciiString", "AllocateTwoByteString"))]
    #[track_caller]
    pub fn allocate_string(
        &mut self,
        space: AllocationSpace,
        kind: SequentialString,
        result: XReg,
        length: WReg,
        gc_required: Label,
    ) {
        const NAME: &str = "allocate_string";
        let SequentialString {
            strings,
            map,
            encoding,
        } = kind;
        expand_marked!(
            self,
            NAME,
            (space, kind),
            [early_output("result", result), input("length", length.x())],
            {
                self.jump_if_too_long(strings, length, gc_required);
                expand!(self, NAME, (), [], |size| {
                    self.mov(size.w(), length);
                    self.string_size(strings, size, encoding);
                    self.allocate_tagged(space, strings.objects.tagging, result, size, gc_required);
                });
                self.initialize_string(strings, result, length, map);
            }
        );
    }

    /// [Allocates](Self::allocate) a cons or sliced string, and stores its map, length and empty
    /// hash. The caller fills the other fields. `length` is as for
    /// [`allocate_string`](Self::allocate_string).
    #[doc(alias("AllocateAsciiConsString", "AllocateTwoByteConsString"))]
    #[doc(alias("AllocateAsciiSlicedString", "AllocateTwoByteSlicedString"))]
    #[track_caller]
    pub fn allocate_indirect_string(
        &mut self,
        space: AllocationSpace,
        kind: IndirectString,
        result: XReg,
        length: WReg,
        gc_required: Label,
    ) {
        let (tagging, size) = (kind.strings.objects.tagging, imm(kind.size));
        let arguments = [early_output("result", result), input("length", length.x())];
        expand_marked!(
            self,
            "allocate_indirect_string",
            (space, kind),
            arguments,
            {
                let allocated = self.label();
                self.jump_if_too_long(kind.strings, length, gc_required);
                if let Some((is_on, old_space)) = kind.pretenuring {
                    let young = self.label();
                    let is_on = self.word_in(is_on, result);
                    self.cbz(is_on, young);
                    self.allocate_tagged(old_space, tagging, result, size, gc_required);
                    self.b(allocated);
                    self.bind(young);
                }
                self.allocate_tagged(space, tagging, result, size, gc_required);
                self.bind(allocated);
                self.initialize_string(kind.strings, result, length, kind.map);
            }
        );
    }

    /// Replaces a `length` by the size of a sequential string that has it.
    #[track_caller]
    pub(crate) fn string_size(
        &mut self,
        strings: StringLayout,
        length: XReg,
        encoding: StringEncoding,
    ) {
        let alignment = i64::from(strings.objects.tagging.alignment());
        if encoding == StringEncoding::TwoByte {
            self.lsl(length, length, 1);
        }
        self.add(
            length,
            length,
            i64::from(strings.header_size) + alignment - 1,
        );
        self.and(length, length, -alignment);
    }

    /// Branches unless a small integer can hold the unsigned `length`.
    #[track_caller]
    fn jump_if_too_long(&mut self, strings: StringLayout, length: WReg, target: Label) {
        if let Some(excess) = u32::MAX.checked_shl(strings.objects.tagging.smi.bits() - 1) {
            self.jump_if_any_set(length, imm(excess), target);
        }
    }

    #[track_caller]
    fn initialize_string(&mut self, strings: StringLayout, string: XReg, length: WReg, map: Word) {
        let tagging = strings.objects.tagging;
        self.store_map(strings.objects, string, map);
        expand!(self, "allocate_string", (), [], |field| {
            self.smi_tag_unsigned(tagging.smi, field, length);
            let stored = field.with_width(tagging.field_width());
            self.str(stored, tagging.field(string, strings.length));
            if let Some(hash) = strings.hash {
                self.mov(field, imm(hash.empty));
                self.str(stored, tagging.field(string, hash.offset));
            }
        });
    }
}
