//! Maps: the objects that describe the shapes of all others.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::map_field::MapWord;
use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::tagging::FieldValue;
use crate::runtime::{BitField, SmiCheck, SmiFormat, Tagging, Word};

/// What every heap object has: its *map*, which other VMs call a shape, a structure or a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectLayout {
    /// How references, those to maps included, are tagged, and [how](crate::runtime::MapFormat) an
    /// object holds its map.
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
}

impl Layout for ObjectLayout {
    fn check(&self, check: &mut Check) {
        self.tagging.check(check);
        check.fields(&[self.map_field()]);
        check.maps = Some(self.tagging.maps());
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
        check.fields(&[self
            .tagging
            .slot("DescriptorLayout::descriptors", self.descriptors)]);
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
    /// Sets Z exactly if the heap object `object` has `map`.
    #[doc(alias("CompareMap", "cmp_klass"))]
    #[track_caller]
    pub fn compare_map(&mut self, objects: ObjectLayout, object: XReg, map: Word) {
        let layout = MapWord("map", objects, map);
        expand_marked!(
            self,
            "compare_map",
            layout,
            [input("object", object)],
            |actual| {
                let field = objects.tagging.field(object, objects.map);
                self.compare_map_field(objects, actual, field, map);
            }
        );
    }

    /// As [`compare_map`](Self::compare_map), for a heap object that may be boxed.
    #[track_caller]
    pub(crate) fn compare_value_map(
        &mut self,
        name: &'static str,
        objects: ObjectLayout,
        value: XReg,
        map: Word,
    ) {
        expand!(
            self,
            name,
            MapWord("map", objects, map),
            [input("value", value)],
            |actual| {
                let object = self.reference_in(objects.tagging, value, actual);
                let field = objects.tagging.field(object, objects.map);
                self.compare_map_field(objects, actual, field, map);
            }
        );
    }

    /// Branches to `other` if `value` is no heap object, and else sets Z exactly if it has `map`.
    #[track_caller]
    fn test_map(
        &mut self,
        name: &'static str,
        objects: ObjectLayout,
        value: XReg,
        map: Word,
        smi_check: SmiCheck,
        other: Label,
    ) {
        expand_marked!(
            self,
            name,
            MapWord("map", objects, map),
            [input("value", value)],
            {
                self.filter_smi(objects.tagging, smi_check, value, other);
                self.compare_value_map(name, objects, value, map);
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
        let other = self.label();
        self.test_map("jump_if_map", objects, value, map, smi_check, other);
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
        self.test_map("jump_if_not_map", objects, value, map, smi_check, target);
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
                self.load_tagged(
                    layout.tagging,
                    rd,
                    layout.tagging.field(map, layout.descriptors),
                );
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
