//! Tagged pointers, and reading the fields behind them.

use core::ops::RangeInclusive;

use arm64_asm::operand::Integer;
use arm64_asm::prelude::*;

use super::address::Named;
use super::expansion::{expand, input, output};
use super::layout::{Check, Field, Layout, WORD};
use super::smi::AnyFormat;
use super::{SmiCheck, SmiFormat, ValueFormat};
use crate::MacroAssembler;

/// How a VM represents values and points to objects.
///
/// As a struct literal, it describes even small integers, odd pointers, and fields of 64 bits. For
/// anything else, start from [`Tagging::new`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tagging {
    /// Where a small integer has its value.
    pub smi: SmiFormat,
    /// What is added to an object's address to make a reference. In a literal it is 1, 3, 5 or 7.
    pub heap_tag: u8,
}

impl Tagging {
    /// 32-bit small integers, and pointers that end in 1.
    pub const V8: Self = Self {
        smi: SmiFormat::Upper32,
        heap_tag: 1,
    };

    /// The field at `offset` in the object that the reference `object` points to.
    #[doc(alias = "FieldMemOperand")]
    pub fn field(self, object: XReg, offset: impl Integer) -> Mem {
        object.at(self.displacement(offset))
    }

    /// How far the field at `offset` is from a reference: what to add for its address.
    pub fn displacement(self, offset: impl Integer) -> i64 {
        imm(offset).value().wrapping_sub(self.heap_tag.into())
    }

    /// What a value that is no small integer still needs before it is used as a heap object.
    pub(crate) fn check_after_smi(self) -> SmiCheck {
        match self.values() {
            ValueFormat::LowTags(tags)
                if tags.smi_mask.is_power_of_two()
                    && tags.smi_mask == tags.pointer_mask
                    && !self.values().has_null() =>
            {
                SmiCheck::Omitted
            }
            _ => SmiCheck::Needed,
        }
    }

    /// A field that holds a value, to be checked.
    pub(crate) fn slot(self, name: &str, offset: u32) -> Field<'_> {
        self.part(name, offset, self.field_size())
    }

    /// A field of so many `bytes`, to be checked. It need be no more aligned than a value.
    pub(crate) fn part(self, name: &str, offset: u32, bytes: u32) -> Field<'_> {
        Field {
            name,
            offset,
            bytes,
            alignment: bytes.min(self.field_size()),
        }
    }

    /// The size of an object, to be checked.
    pub(crate) fn size(self, name: &str, size: u32) -> Field<'_> {
        Field {
            name,
            offset: size,
            bytes: 0,
            alignment: self.alignment(),
        }
    }
}

impl Layout for Tagging {
    fn check(&self, check: &mut Check) {
        AnyFormat(self.smi).check(check);
        let tag = self.heap_tag;
        match &self.smi {
            SmiFormat::Custom(representation) => check.require(
                tag == representation.heap_tag(),
                format_args!(
                    "`Tagging::heap_tag` is {tag}, but its `ValueFormat` has {}",
                    representation.heap_tag()
                ),
            ),
            _ => check.require(
                matches!(tag, 1 | 3 | 5 | 7),
                format_args!(
                    "`Tagging::heap_tag` is {tag}, but must be 1, 3, 5 or 7; for other tags there is `Tagging::new`"
                ),
            ),
        }
    }
}

/// A tagging that must have NaN boxes.
pub(crate) struct BoxedDoubles(pub Tagging);

impl Layout for BoxedDoubles {
    fn check(&self, check: &mut Check) {
        self.0.check(check);
        let values = self.0.values();
        check.require(
            values.boxes_doubles(),
            format_args!("`{}` has no boxed doubles", values.name()),
        );
    }
}

/// An unsigned number of 1 to 32 bits in an object. It must lie within one aligned word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BitField {
    /// The byte from which `lsb` counts.
    pub offset: u32,
    /// The lowest bit, in little-endian order.
    pub lsb: u8,
    /// The number of bits.
    pub width: u8,
}

impl BitField {
    /// `width` bits from bit `lsb` of the integer at `offset`.
    pub const fn new(offset: u32, lsb: u8, width: u8) -> Self {
        Self { offset, lsb, width }
    }

    /// The byte at `offset`.
    pub const fn byte(offset: u32) -> Self {
        Self::new(offset, 0, 8)
    }

    /// `width` bits from bit `lsb` of the value of the small integer at `offset`. If it does
    /// not have them all, the field is empty, and a macro refuses it.
    pub const fn in_smi(format: SmiFormat, offset: u32, lsb: u8, width: u8) -> Self {
        let is_inside = lsb as u32 + width as u32 <= format.bits();
        let width = if is_inside { width } else { 0 };
        Self::new(offset, lsb.saturating_add(format.shift() as u8), width)
    }

    /// The first and the last bit, counted from the start of the object.
    pub(crate) fn span(self) -> (i64, i64) {
        let first = i64::from(self.offset) * 8 + i64::from(self.lsb);
        (first, first + i64::from(self.width) - 1)
    }
}

impl Check {
    pub fn bit_field(&mut self, name: &str, field: BitField) {
        let (first, last) = field.span();
        self.require(
            (1..=32).contains(&field.width) && first / 64 == last / 64,
            format_args!(
                "`{name}` is {field:?}, but must have 1 to 32 bits within one aligned word, or for `in_smi` within the small integer"
            ),
        );
    }

    /// A value that is compared with a field of `width` bits.
    pub fn fits(&mut self, name: &str, value: u32, width: u8) {
        self.require(
            u32::BITS - value.leading_zeros() <= width.into(),
            format_args!("`{name}` is {value}, which does not fit in its field of {width} bits"),
        );
    }
}

impl Layout for Named<BitField> {
    fn check(&self, check: &mut Check) {
        check.bit_field(self.0, self.1);
    }
}

/// A macro's argument that is compared with a field, under the name of its parameter.
pub(crate) struct FieldValue(pub &'static str, pub u32, pub BitField);

impl Layout for FieldValue {
    fn check(&self, check: &mut Check) {
        check.fits(self.0, self.1, self.2.width);
    }
}

/// As [`FieldValue`], for a range of values.
pub(crate) struct FieldRange<'a>(pub &'static str, pub &'a RangeInclusive<u32>, pub BitField);

impl Layout for FieldRange<'_> {
    fn check(&self, check: &mut Check) {
        let Self(name, range, field) = *self;
        check.require(
            !range.is_empty(),
            format_args!("`{name}` is {range:?}, which is empty"),
        );
        check.fits(name, *range.end(), field.width);
    }
}

impl MacroAssembler {
    /// Replaces `object` by the value in a field, with no other register for an offset below 16 MiB.
    #[track_caller]
    pub(crate) fn load_in_place(&mut self, object: XReg, tagging: Tagging, offset: u32) {
        let mut rest = tagging.displacement(offset);
        if rest > 255 {
            for part in [rest & !0xfff, rest & 0xfff]
                .into_iter()
                .filter(|&part| part != 0)
            {
                self.add(object, object, part);
            }
            rest = 0;
        }
        self.load_tagged(tagging, object, object.at(rest));
    }

    /// Loads a bit field of `object`, such as a count in a map. The flags are kept.
    #[track_caller]
    pub fn load_bit_field(&mut self, tagging: Tagging, rd: XReg, object: XReg, field: BitField) {
        let layout = (tagging, Named("field", field));
        let arguments = [output("rd", rd), input("object", object)];
        expand!(self, "load_bit_field", layout, arguments, {
            let (lsb, bits) = self.load_around(tagging, rd, object, field);
            if bits != u32::from(field.width) {
                self.ubfx(rd, rd, lsb, field.width);
            }
        });
    }

    /// Branches if a bit field of `object` is not zero. With one bit, the flags are kept.
    #[track_caller]
    pub fn jump_if_bit_field_set(
        &mut self,
        tagging: Tagging,
        object: XReg,
        field: BitField,
        target: Label,
    ) {
        let layout = (tagging, Named("field", field));
        expand!(
            self,
            "jump_if_bit_field_set",
            layout,
            [input("object", object)],
            |bits| {
                let (lsb, _) = self.load_around(tagging, bits, object, field);
                if field.width == 1 {
                    self.tbnz(bits, lsb, target);
                } else {
                    self.tst(bits, imm(((1_u64 << field.width) - 1) << lsb));
                    self.b_cond(Cond::Ne, target);
                }
            }
        );
    }

    /// Loads the smallest aligned integer around a checked `field`, and so nothing outside the
    /// object. Returns where in it the field starts, and how many bits it has.
    #[track_caller]
    fn load_around(
        &mut self,
        tagging: Tagging,
        rd: XReg,
        object: XReg,
        field: BitField,
    ) -> (u32, u32) {
        let (first, last) = field.span();
        let bits = [8, 16, 32]
            .into_iter()
            .find(|bits| first / bits == last / bits)
            .unwrap_or(8 * i64::from(WORD));
        let address = object.at(tagging.displacement((first - first % bits) / 8));
        match bits {
            8 => self.ldrb(rd.w(), address),
            16 => self.ldrh(rd.w(), address),
            32 => self.ldr(rd.w(), address),
            _ => self.ldr(rd, address),
        }
        ((first % bits) as u32, bits as u32)
    }
}
