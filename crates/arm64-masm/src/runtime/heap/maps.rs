//! Maps: the objects that describe the shapes of all others.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::address::Named;
use crate::runtime::expansion::{expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::tagging::FieldValue;
use crate::runtime::{BitField, SmiCheck, SmiFormat, Tagging, Word};

/// What every heap object has: a pointer to its *map*, which other VMs call a shape or a hidden
/// class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectLayout {
    /// How pointers, those to maps included, are tagged.
    pub tagging: Tagging,
    /// The offset of the map.
    pub map: u32,
}

impl ObjectLayout {
    /// The map is the first word.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        map: 0,
    };

    /// This offset, for [`Check::fields`].
    pub(crate) fn map_field(self) -> (&'static str, u32) {
        ("ObjectLayout::map", self.map)
    }
}

impl Layout for ObjectLayout {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        check.fields(&[self.map_field()]);
    }
}

/// Where a map describes its objects' named properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DescriptorLayout {
    /// How a pointer to a map is tagged.
    pub tagging: Tagging,
    /// The offset of the array of descriptors, which maps may share.
    pub descriptors: u32,
    /// How many of them are this map's.
    pub own_count: BitField,
}

impl DescriptorLayout {
    /// V8's values.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        descriptors: 40,
        own_count: BitField::in_smi(SmiFormat::Upper32, 64, 10, 10),
    };
}

impl Layout for DescriptorLayout {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        check.aligned("DescriptorLayout::descriptors", self.descriptors);
        check.bit_field("DescriptorLayout::own_count", self.own_count);
    }
}

/// Where a map says that its objects should move to a newer one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeprecationLayout {
    /// How a pointer to a map is tagged.
    pub tagging: Tagging,
    /// Set once the map is deprecated.
    pub deprecated: BitField,
}

impl DeprecationLayout {
    /// V8's values.
    pub const V8: Self = Self {
        tagging: Tagging::V8,
        deprecated: BitField::in_smi(SmiFormat::Upper32, 64, 25, 1),
    };
}

impl Layout for DeprecationLayout {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        check.bit_field("DeprecationLayout::deprecated", self.deprecated);
    }
}

impl MacroAssembler {
    /// Loads the map of the heap object `object`. The flags are kept.
    #[track_caller]
    pub fn load_map(&mut self, objects: ObjectLayout, rd: XReg, object: XReg) {
        expand!(
            self,
            "load_map",
            objects,
            [output("rd", rd), input("object", object)],
            {
                self.ldr(rd, objects.tagging.field(object, objects.map));
            }
        );
    }

    /// Stores the map of `object`, with no write barrier. The flags are kept, and a mark goes to
    /// the store.
    #[track_caller]
    pub fn store_map(&mut self, objects: ObjectLayout, object: XReg, map: Word) {
        let layout = (objects, Named("map", map));
        expand!(
            self,
            "store_map",
            layout,
            [input("object", object)],
            |spare| {
                let marks = self.waiting_marks();
                let map = self.word_in(map, spare);
                self.move_marks(marks);
                self.str(map, objects.tagging.field(object, objects.map));
            }
        );
    }

    /// Sets Z exactly if the heap object `object` has `map`.
    #[doc(alias = "CompareMap")]
    #[track_caller]
    pub fn compare_map(&mut self, objects: ObjectLayout, object: XReg, map: Word) {
        let layout = (objects, Named("map", map));
        expand_marked!(
            self,
            "compare_map",
            layout,
            [input("object", object)],
            |actual| {
                self.load_map(objects, actual, object);
                self.compare_word(actual, map);
            }
        );
    }

    /// Jumps to a label or an address if `value` is an object that has `map`.
    #[doc(alias = "DispatchMap")]
    #[track_caller]
    pub fn jump_if_map(
        &mut self,
        objects: ObjectLayout,
        value: XReg,
        map: Word,
        smi_check: SmiCheck,
        target: impl Into<Destination>,
    ) {
        let (other, marks) = (self.label(), self.waiting_marks());
        self.filter_smi(smi_check, value, other);
        self.compare_map(objects, value, map);
        self.mark_accesses(marks);
        self.b_cond(Cond::Eq, target.into());
        self.bind(other);
    }

    /// Branches unless `value` is an object that has `map`.
    #[doc(alias = "CheckMap")]
    #[track_caller]
    pub fn jump_if_not_map(
        &mut self,
        objects: ObjectLayout,
        value: XReg,
        map: Word,
        smi_check: SmiCheck,
        target: Label,
    ) {
        let marks = self.waiting_marks();
        self.filter_smi(smi_check, value, target);
        self.compare_map(objects, value, map);
        self.mark_accesses(marks);
        self.b_cond(Cond::Ne, target);
    }

    /// Sets Z exactly if `field`, in the map of `object`, has none of the bits of `mask`.
    #[doc(alias = "TestMapBitfield")]
    #[track_caller]
    pub fn test_map_bits(
        &mut self,
        objects: ObjectLayout,
        object: XReg,
        field: BitField,
        mask: u32,
    ) {
        let layout = (objects, FieldValue("mask", mask, field));
        expand_marked!(
            self,
            "test_map_bits",
            layout,
            [input("object", object)],
            |bits| {
                self.load_map(objects, bits, object);
                self.load_bit_field(objects.tagging, bits, bits, field);
                self.tst(bits.w(), imm(mask));
            }
        );
    }

    /// Loads the descriptors of `map`. The flags are kept.
    #[doc(alias = "LoadInstanceDescriptors")]
    #[track_caller]
    pub fn load_descriptors(&mut self, layout: DescriptorLayout, rd: XReg, map: XReg) {
        expand!(
            self,
            "load_descriptors",
            layout,
            [output("rd", rd), input("map", map)],
            {
                self.ldr(rd, layout.tagging.field(map, layout.descriptors));
            }
        );
    }

    /// Loads how many descriptors are `map`'s own, untagged. The flags are kept.
    #[doc(alias = "NumberOfOwnDescriptors")]
    #[track_caller]
    pub fn load_own_descriptor_count(&mut self, layout: DescriptorLayout, rd: XReg, map: XReg) {
        expand!(
            self,
            "load_own_descriptor_count",
            layout,
            [output("rd", rd), input("map", map)],
            {
                self.load_bit_field(layout.tagging, rd, map, layout.own_count);
            }
        );
    }

    /// Branches if `map` is deprecated.
    #[doc(alias = "CheckMapDeprecated")]
    #[track_caller]
    pub fn jump_if_deprecated(&mut self, layout: DeprecationLayout, map: XReg, target: Label) {
        expand!(self, "jump_if_deprecated", layout, [input("map", map)], {
            self.jump_if_bit_field_set(layout.tagging, map, layout.deprecated, target);
        });
    }
}
