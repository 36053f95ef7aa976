//! The enum cache: the property names that a map remembers for `for`-`in` loops.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{early_output, expand, input, output};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{BitField, PrototypeChain, SmiFormat, Word};

/// What decides whether the names that a map has cached are all that a loop must visit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EnumCacheLayout {
    /// How an object leads to its prototypes.
    pub chain: PrototypeChain,
    /// The number of cached names, in the map.
    pub enum_length: BitField,
    /// The length of a map that has no cache yet. It cannot be 0.
    pub invalid_length: u32,
    /// How to see that an object has no indexed elements, if objects can have any.
    pub elements: Option<EmptyElements>,
}

/// What an object without indexed elements has in their place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EmptyElements {
    /// The offset of the elements.
    pub offset: u32,
    /// What that field has for none.
    pub empty: Word,
    /// A second value that means the same, if the VM has one.
    pub also_empty: Option<Word>,
}

impl EnumCacheLayout {
    /// V8's offsets.
    pub const fn v8(null: Word, empty_elements: Word, empty_dictionary: Word) -> Self {
        Self {
            chain: PrototypeChain::v8(null),
            enum_length: BitField::in_smi(SmiFormat::Upper32, 64, 0, 10),
            invalid_length: 1023,
            elements: Some(EmptyElements {
                offset: 16,
                empty: empty_elements,
                also_empty: Some(empty_dictionary),
            }),
        }
    }
}

impl Layout for EnumCacheLayout {
    fn check(&self, check: &mut Check) {
        const INVALID: &str = "EnumCacheLayout::invalid_length";
        self.chain.check(check);
        check.bit_field("EnumCacheLayout::enum_length", self.enum_length);
        check.fits(INVALID, self.invalid_length, self.enum_length.width);
        check.require(
            self.invalid_length != 0,
            format_args!("`{INVALID}` cannot be 0"),
        );
        if let Some(elements) = self.elements {
            check.fields(&[
                self.chain.objects.map_field(),
                self.chain
                    .objects
                    .tagging
                    .slot("EmptyElements::offset", elements.offset),
            ]);
            check.word("EmptyElements::empty", elements.empty);
            if let Some(empty) = elements.also_empty {
                check.word("EmptyElements::also_empty", empty);
            }
        }
    }
}

impl MacroAssembler {
    /// Loads the number of names that `map` has cached, untagged. The flags are kept.
    #[doc(alias = "EnumLengthUntagged")]
    #[track_caller]
    pub fn load_enum_length(&mut self, layout: EnumCacheLayout, rd: XReg, map: XReg) {
        expand!(
            self,
            "load_enum_length",
            layout,
            [output("rd", rd), input("map", map)],
            {
                self.load_bit_field(layout.chain.objects.tagging, rd, map, layout.enum_length);
            }
        );
    }

    /// As [`load_enum_length`](Self::load_enum_length), as a small integer.
    #[doc(alias = "EnumLengthSmi")]
    #[track_caller]
    pub fn load_enum_length_smi(&mut self, layout: EnumCacheLayout, rd: XReg, map: XReg) {
        let (format, width) = (layout.chain.objects.tagging.smi, layout.enum_length.width);
        if format.bits() != 0 && u32::from(width) >= format.bits() {
            return self.refuse(format_args!(
                "`load_enum_length_smi`: a length of {width} bits does not fit in a small integer"
            ));
        }
        expand!(self, "load_enum_length_smi", format, [], {
            self.load_enum_length(layout, rd, map);
            self.smi_tag(format, rd, rd);
        });
    }

    /// Falls through, with the map of `object` in `map`, if that map's cache has all the names to
    /// enumerate. Branches to `slow`, with any value in `map`, if:
    ///
    /// - the object's map has no cache;
    /// - a prototype has no cache, or one that is not empty; or
    /// - the object or a prototype has elements.
    ///
    /// `object` and its prototypes must be ordinary objects: not small integers, strings or proxies.
    #[doc(alias = "CheckEnumCache")]
    #[track_caller]
    pub fn check_enum_cache(
        &mut self,
        layout: EnumCacheLayout,
        map: XReg,
        object: XReg,
        slow: Label,
    ) {
        let (chain, objects) = (layout.chain, layout.chain.objects);
        let arguments = [early_output("map", map), input("object", object)];
        expand_marked!(self, "check_enum_cache", layout, arguments, |field| {
            let (prototype, own) = (self.label(), self.label());
            let current = map;
            self.load_map(objects, field, object);
            self.load_enum_length(layout, field, field);
            self.cmp(field, imm(layout.invalid_length));
            self.b_cond(Cond::Eq, slow);
            self.mov(current, object);
            self.b(own);

            self.bind(prototype);
            self.reference_in(objects.tagging, current, current);
            self.load_map(objects, field, current);
            self.load_enum_length(layout, field, field);
            self.cbnz(field, slow);

            self.bind(own);
            if let Some(elements) = layout.elements {
                self.load_tagged(
                    objects.tagging,
                    field,
                    objects.tagging.field(current, elements.offset),
                );
                self.jump_if_not_empty(objects.tagging.smi, elements, field, slow);
            }
            self.load_map(objects, field, current);
            self.follow_prototype(chain, current, field, prototype);
            self.load_map(objects, map, object);
        });
    }

    #[track_caller]
    fn jump_if_not_empty(
        &mut self,
        format: SmiFormat,
        elements: EmptyElements,
        value: XReg,
        target: Label,
    ) {
        let is_empty = self.label();
        if elements.also_empty.is_some() {
            self.jump_on_tagged(format, value, Cond::Eq, elements.empty, is_empty);
        }
        let last = elements.also_empty.unwrap_or(elements.empty);
        self.jump_on_tagged(format, value, Cond::Ne, last, target);
        self.bind(is_empty);
    }
}
