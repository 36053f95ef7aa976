//! Telling kinds of strings apart by the bits of their instance types.

use arm64_asm::prelude::*;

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

/// The instance types of strings. A *sequential* string has its characters after its header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringTypes {
    /// How an object leads to its type.
    pub types: TypeLayout,
    /// Sequential strings of one-byte characters.
    pub sequential_one_byte: TypePattern,
    /// Sequential strings of two-byte characters.
    pub sequential_two_byte: TypePattern,
    /// Strings whose characters are outside the heap.
    pub external: TypePattern,
    /// Strings that are equal only if they are the same object.
    pub internalized: TypePattern,
    /// The type of symbols.
    pub symbol: u32,
}

impl StringTypes {
    /// V8's values.
    pub const V8: Self = Self {
        types: TypeLayout::V8,
        sequential_one_byte: TypePattern {
            mask: 0x87,
            value: 4,
        },
        sequential_two_byte: TypePattern {
            mask: 0x87,
            value: 0,
        },
        external: TypePattern {
            mask: 0x83,
            value: 2,
        },
        internalized: TypePattern {
            mask: 0xc0,
            value: 0,
        },
        symbol: 0x80,
    };

    pub(crate) fn sequential(&self, encoding: StringEncoding) -> TypePattern {
        match encoding {
            StringEncoding::OneByte => self.sequential_one_byte,
            StringEncoding::TwoByte => self.sequential_two_byte,
        }
    }
}

impl Layout for StringTypes {
    fn check(&self, check: &mut Check) {
        self.types.check(check);
        let width = self.types.instance_type.width;
        check.fits("StringTypes::symbol", self.symbol, width);
        for (name, TypePattern { mask, value }) in [
            ("StringTypes::sequential_one_byte", self.sequential_one_byte),
            ("StringTypes::sequential_two_byte", self.sequential_two_byte),
            ("StringTypes::external", self.external),
            ("StringTypes::internalized", self.internalized),
        ] {
            check.fits(name, mask, width);
            check.require(
                value & !mask == 0,
                format_args!("`{name}` matches no type: its value {value:#x} has bits outside its mask {mask:#x}"),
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
        expand!(
            self,
            "jump_if_not_sequential_type",
            types,
            [input("instance_type", instance_type)],
            {
                self.match_type(instance_type, types.sequential(encoding));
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
        expand!(
            self,
            "jump_if_either_not_sequential_string",
            types,
            [input("a", a), input("b", b)],
            {
                for value in [a, b] {
                    self.filter_smi(smi_check, value, target);
                    self.match_object_type(types.types, value, types.sequential(encoding));
                    self.b_cond(Cond::Ne, target);
                }
            }
        );
    }

    /// Branches unless `instance_type` is that of an internalized string or a symbol.
    #[doc(alias = "JumpIfNotUniqueName")]
    #[track_caller]
    pub fn jump_if_not_unique_name(
        &mut self,
        types: StringTypes,
        instance_type: XReg,
        target: Label,
    ) {
        expand!(
            self,
            "jump_if_not_unique_name",
            types,
            [input("instance_type", instance_type)],
            {
                self.match_type(instance_type, types.internalized);
                self.ccmp(instance_type.w(), imm(types.symbol), Nzcv::Z, Cond::Ne);
                self.b_cond(Cond::Ne, target);
            }
        );
    }

    /// Sets Z exactly if `instance_type` matches.
    #[track_caller]
    pub(crate) fn match_type(&mut self, instance_type: XReg, pattern: TypePattern) {
        expand!(self, "a test of a string's type", (), [], |bits| {
            self.match_type_into(bits, instance_type, pattern);
        });
    }

    /// Sets Z exactly if the type of the heap object `object` matches.
    #[track_caller]
    pub(crate) fn match_object_type(
        &mut self,
        types: TypeLayout,
        object: XReg,
        pattern: TypePattern,
    ) {
        expand!(self, "a test of a string's type", (), [], |bits| {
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
