//! Elements kinds: how an object stores its indexed elements.

use core::ops::RangeInclusive;

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout, Same, WORD};
use crate::runtime::tagging::{FieldRange, FieldValue};
use crate::runtime::value_format::CANONICAL_NAN;
use crate::runtime::{
    BitField, ConstructorLayout, GlobalLayout, NumberLayout, ObjectLayout, PrototypeChain,
};

/// Where a map has its elements kind. The VM numbers the kinds, so that those that it tests
/// together form a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ElementsLayout {
    /// How an object leads to its map.
    pub objects: ObjectLayout,
    /// The kind, in the map.
    pub kind: BitField,
}

impl ElementsLayout {
    /// V8's values.
    pub const V8: Self = Self {
        objects: ObjectLayout::V8,
        kind: BitField::new(15, 3, 5),
    };
    /// V8's kinds with only small integers: packed, and with holes.
    pub const V8_FAST_SMI: RangeInclusive<u32> = 0..=1;
    /// V8's kinds with any tagged values: packed, and with holes.
    pub const V8_FAST_OBJECT: RangeInclusive<u32> = 2..=3;
    /// Both of those.
    pub const V8_FAST: RangeInclusive<u32> = 0..=3;
    /// V8's kind whose elements are in a hash table.
    pub const V8_DICTIONARY: u32 = 6;
}

impl Layout for ElementsLayout {
    fn check(&self, check: &mut Check) {
        self.objects.check(check);
        check.bit_field("ElementsLayout::kind", self.kind);
    }
}

/// Where a realm has the map of a fresh array, for each elements kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrayMaps {
    /// How to reach the native context.
    pub globals: GlobalLayout,
    /// The slot of the native context that points to the maps.
    pub slot: u16,
    /// The offset, in that object, of the map for kind 0. The others follow it.
    pub first: u32,
}

impl ArrayMaps {
    /// V8's offsets.
    pub const fn v8(slot: u16) -> Self {
        Self {
            globals: GlobalLayout::V8,
            slot,
            first: 16,
        }
    }

    fn entry(&self, maps: XReg, kind: u32) -> Mem {
        let tagging = self.globals.contexts.tagging;
        let offset = i64::from(self.first) + i64::from(kind) * i64::from(tagging.field_size());
        tagging.field(maps, offset)
    }
}

impl Layout for ArrayMaps {
    fn check(&self, check: &mut Check) {
        self.globals.check(check);
        check.register("ContextLayout::register", self.globals.contexts.register);
        check.fields(&[self
            .globals
            .contexts
            .tagging
            .slot("ArrayMaps::first", self.first)]);
    }
}

impl MacroAssembler {
    /// Loads the elements kind of `object`. The flags are kept.
    #[doc(alias = "LoadElementsKind")]
    #[track_caller]
    pub fn load_elements_kind(&mut self, layout: ElementsLayout, rd: XReg, object: XReg) {
        expand_marked!(
            self,
            "load_elements_kind",
            layout,
            [output("rd", rd), input("object", object)],
            {
                self.load_map(layout.objects, rd, object);
                self.load_bit_field(layout.objects.tagging, rd, rd, layout.kind);
            }
        );
    }

    /// Branches unless the elements kind in `map` is one of `kinds`.
    #[doc(alias("CheckFastElements", "CheckFastObjectElements", "CheckFastSmiElements"))]
    #[track_caller]
    pub fn jump_if_elements_kind_not_in(
        &mut self,
        layout: ElementsLayout,
        map: XReg,
        kinds: RangeInclusive<u32>,
        target: Label,
    ) {
        let checked = (layout, FieldRange("kinds", &kinds, layout.kind));
        expand!(
            self,
            "jump_if_elements_kind_not_in",
            checked,
            [input("map", map)],
            |kind| {
                self.load_bit_field(layout.objects.tagging, kind, map, layout.kind);
                self.test_range(kind, &kinds);
                self.b_cond(Cond::Hi, target);
            }
        );
    }

    /// Branches if `object` or any of its prototypes has elements of `kind`.
    #[doc(alias = "JumpIfDictionaryInPrototypeChain")]
    #[track_caller]
    pub fn jump_if_elements_kind_in_chain(
        &mut self,
        layout: ElementsLayout,
        chain: PrototypeChain,
        object: XReg,
        kind: u32,
        target: Label,
    ) {
        const NAME: &str = "jump_if_elements_kind_in_chain";
        let objects = layout.objects;
        let checked = (
            (layout, chain),
            (
                FieldValue("kind", kind, layout.kind),
                Same(objects, chain.objects),
            ),
        );
        expand_marked!(self, NAME, checked, [input("object", object)], |current| {
            let again = self.label();
            self.mov(current, object);
            self.bind(again);
            self.reference_in(objects.tagging, current, current);
            self.load_map(objects, current, current);
            expand!(self, NAME, (), [], |actual| {
                self.load_bit_field(objects.tagging, actual, current, layout.kind);
                self.cmp(actual, imm(kind));
            });
            self.b_cond(Cond::Eq, target);
            self.follow_prototype(chain, current, current, again);
        });
    }

    /// Stores the number `value` as a double at offset `first + 8 * key` in `elements`, or
    /// branches if it is not a number. `key` is a small integer, and is not checked.
    ///
    /// Every NaN is stored as `0x7ff8_0000_0000_0000`, so any other can stand for a hole.
    #[doc(alias = "StoreNumberToDoubleElements")]
    #[track_caller]
    pub fn store_double_element(
        &mut self,
        numbers: impl Into<NumberLayout>,
        value: XReg,
        elements: XReg,
        first: u32,
        key: XReg,
        not_number: Label,
    ) {
        const NAME: &str = "store_double_element";
        let numbers = numbers.into();
        let tagging = numbers.tagging();
        let arguments = [
            input("value", value),
            input("elements", elements),
            input("key", key),
        ];
        expand_marked!(
            self,
            NAME,
            ((numbers, tagging.smi), tagging.part("first", first, WORD)),
            arguments,
            {
                let (double, ordered) = (self.vector_scratch(), self.label());
                self.load_number(numbers, double.d(), value, not_number);
                self.fcmp(double.d(), double.d());
                self.b_cond(Cond::Vc, ordered);
                self.fmov(double.d(), f64::from_bits(CANONICAL_NAN));
                self.bind(ordered);
                expand!(self, NAME, (), [], |address| {
                    self.add_scaled_smi(tagging.smi, address, elements, key, WORD.ilog2());
                    self.str(double.d(), address.at(tagging.displacement(first)));
                });
                self.release_vector(double);
            }
        );
    }

    /// If `map` is the realm's array map for the kind `from`, replaces it by that for `to`.
    /// Otherwise branches with `map` unchanged.
    #[doc(alias = "LoadTransitionedArrayMapConditional")]
    #[track_caller]
    pub fn transition_array_map(
        &mut self,
        maps: ArrayMaps,
        map: XReg,
        from: u32,
        to: u32,
        other_map: Label,
    ) {
        const NAME: &str = "transition_array_map";
        let tagging = maps.globals.contexts.tagging;
        expand_marked!(self, NAME, maps, [early_output("map", map)], |table| {
            self.load_native_context_slot(maps.globals, table, maps.slot);
            self.reference_in(tagging, table, table);
            expand!(self, NAME, (), [], |expected| {
                self.load_reference(tagging, expected, maps.entry(table, from));
                self.cmp(map, expected);
            });
            self.b_cond(Cond::Ne, other_map);
            self.load_reference(tagging, map, maps.entry(table, to));
        });
    }

    /// Loads the map of the instances of `function`, moved from the kind `from` to `to` if it is
    /// the realm's array map for `from`.
    #[doc(alias = "LoadInitialArrayMap")]
    #[track_caller]
    pub fn load_initial_array_map(
        &mut self,
        constructors: ConstructorLayout,
        maps: ArrayMaps,
        rd: XReg,
        function: XReg,
        from: u32,
        to: u32,
    ) {
        let arguments = [output("rd", rd), input("function", function)];
        let tags = Same(
            constructors.types.objects.tagging,
            maps.globals.contexts.tagging,
        );
        expand_marked!(
            self,
            "load_initial_array_map",
            ((constructors, maps), tags),
            arguments,
            {
                self.load_initial_map(constructors, rd, function);
                if from != to {
                    let done = self.label();
                    self.transition_array_map(maps, rd, from, to, done);
                    self.bind(done);
                }
            }
        );
    }
}
