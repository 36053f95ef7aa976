//! Telling kinds of strings apart by the bits of their instance types.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{SmiCheck, TypeLayout};

/// The size of a string's characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StringEncoding {
    /// One byte, as in ASCII or Latin-1.
    OneByte,
    /// Two bytes, as in UTF-16.
    TwoByte,
}

/// The instance types for which `instance_type & mask == value`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypePattern {
    /// The bits that count.
    pub mask: u32,
    /// What they must be.
    pub value: u32,
}

impl Check {
    pub fn type_pattern(&mut self, name: &str, pattern: TypePattern, types: TypeLayout) {
        let TypePattern { mask, value } = pattern;
        self.fits(name, mask, types.instance_type.width);
        self.require(
            value & !mask == 0,
            format_args!(
                "`{name}` matches no type: its value {value:#x} has bits outside its mask {mask:#x}"
            ),
        );
    }
}

/// The instance types of *sequential* strings, which have their characters after their header.
///
/// It is an error to ask a macro for an encoding that is `None` here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringTypes {
    /// How an object leads to its type.
    pub types: TypeLayout,
    /// Those of one-byte characters, if the VM has such strings.
    pub sequential_one_byte: Option<TypePattern>,
    /// Those of two-byte characters, likewise.
    pub sequential_two_byte: Option<TypePattern>,
}

impl StringTypes {
    /// V8's values.
    pub const V8: Self = Self {
        types: TypeLayout::V8,
        sequential_one_byte: Some(TypePattern {
            mask: 0x87,
            value: 4,
        }),
        sequential_two_byte: Some(TypePattern {
            mask: 0x87,
            value: 0,
        }),
    };

    /// The encodings that the VM has, each with its types.
    pub(crate) fn sequential(self) -> impl Iterator<Item = (StringEncoding, TypePattern)> {
        [
            (StringEncoding::OneByte, self.sequential_one_byte),
            (StringEncoding::TwoByte, self.sequential_two_byte),
        ]
        .into_iter()
        .filter_map(|(encoding, pattern)| Some((encoding, pattern?)))
    }
}

impl Layout for StringTypes {
    fn check(&self, check: &mut Check) {
        self.types.check(check);
        if let Some(pattern) = self.sequential_one_byte {
            check.type_pattern("StringTypes::sequential_one_byte", pattern, self.types);
        }
        if let Some(pattern) = self.sequential_two_byte {
            check.type_pattern("StringTypes::sequential_two_byte", pattern, self.types);
        }
    }
}

/// The instance types of the property names that are equal only if they are the same object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UniqueNames {
    /// How an object leads to its type.
    pub types: TypeLayout,
    /// The strings that are unique.
    pub internalized: TypePattern,
    /// The type of symbols, if the VM has them.
    pub symbol: Option<u32>,
}

impl UniqueNames {
    /// V8's values.
    pub const V8: Self = Self {
        types: TypeLayout::V8,
        internalized: TypePattern {
            mask: 0xc0,
            value: 0,
        },
        symbol: Some(0x80),
    };
}

impl Layout for UniqueNames {
    fn check(&self, check: &mut Check) {
        self.types.check(check);
        check.type_pattern("UniqueNames::internalized", self.internalized, self.types);
        if let Some(symbol) = self.symbol {
            check.fits(
                "UniqueNames::symbol",
                symbol,
                self.types.instance_type.width,
            );
        }
    }
}

impl MacroAssembler {
    /// Branches unless `instance_type` is that of a sequential string with `encoding`.
    #[doc(alias = "JumpIfInstanceTypeIsNotSequentialAscii")]
    #[track_caller]
    pub fn jump_if_not_sequential_type(
        &mut self,
        types: StringTypes,
        instance_type: XReg,
        encoding: StringEncoding,
        target: Label,
    ) {
        const NAME: &str = "jump_if_not_sequential_type";
        let Some(pattern) = self.sequential_pattern(NAME, types, encoding) else {
            return;
        };
        expand!(
            self,
            NAME,
            types,
            [input("instance_type", instance_type)],
            {
                self.match_type(instance_type, pattern);
                self.b_cond(Cond::Ne, target);
            }
        );
    }

    /// Branches unless both types are those of sequential strings with `encoding`.
    #[doc(alias = "JumpIfEitherInstanceTypeIsNotSequentialAscii")]
    #[doc(alias = "JumpIfBothInstanceTypesAreNotSequentialAscii")]
    #[track_caller]
    pub fn jump_if_either_not_sequential_type(
        &mut self,
        types: StringTypes,
        a: XReg,
        b: XReg,
        encoding: StringEncoding,
        target: Label,
    ) {
        expand!(
            self,
            "jump_if_either_not_sequential_type",
            types,
            [input("a", a), input("b", b)],
            {
                self.jump_if_not_sequential_type(types, a, encoding, target);
                self.jump_if_not_sequential_type(types, b, encoding, target);
            }
        );
    }

    /// Branches unless both values are sequential strings with `encoding`.
    #[doc(alias = "JumpIfEitherIsNotSequentialAsciiStrings")]
    #[track_caller]
    pub fn jump_if_either_not_sequential_string(
        &mut self,
        types: StringTypes,
        a: XReg,
        b: XReg,
        encoding: StringEncoding,
        smi_check: SmiCheck,
        target: Label,
    ) {
        const NAME: &str = "jump_if_either_not_sequential_string";
        let Some(pattern) = self.sequential_pattern(NAME, types, encoding) else {
            return;
        };
        expand_marked!(self, NAME, types, [input("a", a), input("b", b)], {
            for value in [a, b] {
                self.filter_smi(types.types.objects.tagging, smi_check, value, target);
                self.match_object_type(types.types, value, pattern);
                self.b_cond(Cond::Ne, target);
            }
        });
    }

    /// Branches unless `instance_type` is that of an internalized string or a symbol.
    #[doc(alias = "JumpIfNotUniqueName")]
    #[track_caller]
    pub fn jump_if_not_unique_name(
        &mut self,
        names: UniqueNames,
        instance_type: XReg,
        target: Label,
    ) {
        expand!(
            self,
            "jump_if_not_unique_name",
            names,
            [input("instance_type", instance_type)],
            {
                self.match_type(instance_type, names.internalized);
                if let Some(symbol) = names.symbol {
                    self.ccmp(instance_type.w(), imm(symbol), Nzcv::Z, Cond::Ne);
                }
                self.b_cond(Cond::Ne, target);
            }
        );
    }

    /// The types of sequential strings with `encoding`, or an error if the VM has none.
    #[track_caller]
    pub(crate) fn sequential_pattern(
        &mut self,
        name: &str,
        types: StringTypes,
        encoding: StringEncoding,
    ) -> Option<TypePattern> {
        let found = types.sequential().find(|&(other, _)| other == encoding);
        if found.is_none() {
            self.refuse(format_args!(
                "`{name}`: `StringTypes` has no strings of the encoding {encoding:?}"
            ));
        }
        found.map(|(_, pattern)| pattern)
    }

    /// Sets Z exactly if `instance_type` matches.
    #[track_caller]
    pub(crate) fn match_type(&mut self, instance_type: XReg, pattern: TypePattern) {
        expand!(self, "a test of a string's type", (), [], |bits| {
            self.match_type_into(bits, instance_type, pattern);
        });
    }

    /// Sets Z exactly if the type of the heap object `object`, boxed or not, matches.
    #[track_caller]
    pub(crate) fn match_object_type(
        &mut self,
        types: TypeLayout,
        object: XReg,
        pattern: TypePattern,
    ) {
        expand!(self, "a test of a string's type", (), [], |bits| {
            let object = self.reference_in(types.objects.tagging, object, bits);
            self.load_object_type(types, bits, object);
            self.match_type_into(bits, bits, pattern);
        });
    }

    #[track_caller]
    fn match_type_into(&mut self, bits: XReg, instance_type: XReg, pattern: TypePattern) {
        self.ands(bits.w(), instance_type.w(), imm(pattern.mask));
        if pattern.value != 0 {
            self.cmp(bits.w(), imm(pattern.value));
        }
    }
}
