//! Instance types: the number in a map that says what kind of object it describes.

use core::ops::RangeInclusive;

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::tagging::{FieldRange, FieldValue};
use crate::runtime::{BitField, ObjectLayout};

/// Where a map has its instance type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeLayout {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The instance type: in the map, or [in the object](crate::runtime::Tagging::with_types_in_objects).
    pub instance_type: BitField,
}

impl TypeLayout {
    /// V8's values.
    pub const V8: Self = Self {
        objects: ObjectLayout::V8,
        instance_type: BitField::byte(12),
    };
    /// V8's types of strings.
    pub const V8_STRINGS: RangeInclusive<u32> = 0..=0x7f;
    /// V8's types of property names: strings and symbols.
    pub const V8_NAMES: RangeInclusive<u32> = 0..=0x80;
    /// V8's types of the JavaScript objects that cannot be called.
    pub const V8_NON_CALLABLE_OBJECTS: RangeInclusive<u32> = 0xb8..=0xca;

    fn is_in_objects(self) -> bool {
        self.objects.tagging.representation().has_types_in_objects
    }
}

impl Layout for TypeLayout {
    fn check(&self, check: &mut Check) {
        self.objects.check(check);
        check.bit_field("TypeLayout::instance_type", self.instance_type);
        if self.is_in_objects() {
            let ((first, last), map) = (self.instance_type.span(), self.objects.map_field());
            let start = i64::from(map.offset);
            check.require(
                last / 8 < start || first / 8 >= start + i64::from(map.bytes),
                format_args!("`TypeLayout::instance_type` overlaps `ObjectLayout::map`"),
            );
        }
    }
}

/// Types that must be in maps.
struct InMaps(TypeLayout);

impl Layout for InMaps {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        check.require(
            !self.0.is_in_objects(),
            format_args!("a map has no instance type after `Tagging::with_types_in_objects`"),
        );
    }
}

impl MacroAssembler {
    /// Loads the instance type from `map`. The flags are kept.
    #[track_caller]
    pub fn load_instance_type(&mut self, types: TypeLayout, rd: XReg, map: XReg) {
        expand!(
            self,
            "load_instance_type",
            InMaps(types),
            [output("rd", rd), input("map", map)],
            {
                self.load_bit_field(types.objects.tagging, rd, map, types.instance_type);
            }
        );
    }

    /// Loads the instance type of the heap object `object`. The flags are kept.
    #[track_caller]
    pub fn load_object_type(&mut self, types: TypeLayout, rd: XReg, object: XReg) {
        expand_marked!(
            self,
            "load_object_type",
            types,
            [output("rd", rd), input("object", object)],
            {
                let mut holder = object;
                if !types.is_in_objects() {
                    self.load_map(types.objects, rd, object);
                    holder = rd;
                }
                self.load_bit_field(types.objects.tagging, rd, holder, types.instance_type);
            }
        );
    }

    /// Sets the flags by the instance type in `map`, minus `expected`.
    #[doc(alias = "CompareInstanceType")]
    #[track_caller]
    pub fn compare_instance_type(&mut self, types: TypeLayout, map: XReg, expected: u32) {
        let layout = (
            InMaps(types),
            FieldValue("expected", expected, types.instance_type),
        );
        expand!(
            self,
            "compare_instance_type",
            layout,
            [input("map", map)],
            |actual| {
                self.load_instance_type(types, actual, map);
                self.cmp(actual, imm(expected));
            }
        );
    }

    /// Sets the flags by the instance type of the heap object `object`, minus `expected`.
    #[doc(alias = "CompareObjectType")]
    #[track_caller]
    pub fn compare_object_type(&mut self, types: TypeLayout, object: XReg, expected: u32) {
        let layout = (types, FieldValue("expected", expected, types.instance_type));
        expand_marked!(
            self,
            "compare_object_type",
            layout,
            [input("object", object)],
            |actual| {
                self.load_object_type(types, actual, object);
                self.cmp(actual, imm(expected));
            }
        );
    }

    /// Branches if the heap object `object` has the type `expected`. For another condition, use
    /// [`compare_object_type`](Self::compare_object_type).
    #[doc(alias = "JumpIfObjectType")]
    #[track_caller]
    pub fn jump_if_object_type(
        &mut self,
        types: TypeLayout,
        object: XReg,
        expected: u32,
        target: Label,
    ) {
        self.compare_object_type(types, object, expected);
        self.b_cond(Cond::Eq, target);
    }

    /// Branches unless the heap object `object` has the type `expected`.
    #[doc(alias = "JumpIfNotObjectType")]
    #[track_caller]
    pub fn jump_if_not_object_type(
        &mut self,
        types: TypeLayout,
        object: XReg,
        expected: u32,
        target: Label,
    ) {
        self.compare_object_type(types, object, expected);
        self.b_cond(Cond::Ne, target);
    }

    /// Sets the flags so that [`Cond::Ls`] holds exactly if the type in `map` is in `range`.
    #[doc(alias = "IsInstanceJSObjectType")]
    #[track_caller]
    pub fn test_instance_type_in(
        &mut self,
        types: TypeLayout,
        map: XReg,
        range: RangeInclusive<u32>,
    ) {
        let layout = (
            InMaps(types),
            FieldRange("range", &range, types.instance_type),
        );
        expand!(
            self,
            "test_instance_type_in",
            layout,
            [input("map", map)],
            |actual| {
                self.load_instance_type(types, actual, map);
                self.test_range(actual, &range);
            }
        );
    }

    /// Branches unless the type of the heap object `object` is in `range`.
    #[doc(alias("IsObjectNameType", "IsObjectJSObjectType", "IsObjectJSStringType"))]
    #[track_caller]
    pub fn jump_if_object_type_not_in(
        &mut self,
        types: TypeLayout,
        object: XReg,
        range: RangeInclusive<u32>,
        target: Label,
    ) {
        let layout = (types, FieldRange("range", &range, types.instance_type));
        expand_marked!(
            self,
            "jump_if_object_type_not_in",
            layout,
            [input("object", object)],
            |actual| {
                self.load_object_type(types, actual, object);
                self.test_range(actual, &range);
                self.b_cond(Cond::Hi, target);
            }
        );
    }

    /// Makes `ls` hold exactly if `value`, which it overwrites, is in a checked `range`.
    #[track_caller]
    pub(crate) fn test_range(&mut self, value: XReg, range: &RangeInclusive<u32>) {
        let (first, last) = (*range.start(), *range.end());
        if first != 0 {
            self.sub(value, value, imm(first));
        }
        self.cmp(value, imm(last - first));
    }
}
