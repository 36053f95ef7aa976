//! How 64 bits tell integers, doubles and heap objects apart.

use arm64_asm::prelude::*;

use super::layout::Check;

/// The only NaN that is boxed, or stored in an array of doubles.
pub(crate) const CANONICAL_NAN: u64 = 0x7ff8 << 48;
/// Under [`ValueFormat::OffsetDoubles`], an integer has all these bits and a double has some.
pub(crate) const NUMBER_TAG: u64 = 0xfffe << 48;
/// Under [`ValueFormat::OffsetDoubles`], the bit of the constants such as null and true.
pub(crate) const OTHER_BIT: u32 = 1;

/// How a value says what it is. Make a [`Tagging`](super::Tagging::new) of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ValueFormat {
    /// A value is an object's address, or 0 for null, as in HotSpot and CPython. There are no small
    /// integers.
    Untagged,
    /// The lowest bits tell.
    LowTags(LowTags),
    /// JavaScriptCore's NaN boxing, which leaves pointers as they are.
    ///
    /// ```text
    /// 0x0000_pppp_pppp_pppp   an address; with bit 1 set, a constant such as null
    /// 0x0002_... 0xfffc_...   a double's bits, plus 2^49
    /// 0xfffe_0000_iiii_iiii   a 32-bit integer
    /// ```
    ///
    /// 0 is no value: the tests take it for a heap object, so test first where a slot may be empty.
    /// The registers, of x19 to x28, make most tests shorter; see
    /// [`initialize_tag_registers`](crate::MacroAssembler::initialize_tag_registers).
    #[doc(alias = "JSValue")]
    OffsetDoubles {
        /// A register that always has `0xfffe_0000_0000_0000`.
        number_tag: Option<XReg>,
        /// A register that always has `0xfffe_0000_0000_0002`.
        not_cell_mask: Option<XReg>,
    },
    /// NaN boxing that leaves doubles as they are, as in SpiderMonkey and LuaJIT.
    NanTags(NanTags),
}

impl ValueFormat {
    /// CRuby's values: integers are odd, and pointers end in three zeros but are not 0.
    pub const RUBY: Self = Self::LowTags(LowTags {
        smi_mask: 1,
        smi_tag: 1,
        smi_shift: 1,
        smi_width: Width::W64,
        pointer_mask: 7,
        pointer_tag: 0,
        zero_is_null: true,
    });
    /// JavaScriptCore's values, with its constants in x27 and x28.
    pub const JAVASCRIPT_CORE: Self = Self::OffsetDoubles {
        number_tag: Some(X27),
        not_cell_mask: Some(X28),
    };
    /// SpiderMonkey's tags. A reference is boxed as an object.
    pub const SPIDERMONKEY: Self = Self::NanTags(NanTags {
        smi: 0x1fff1,
        first_pointer: 0x1fff6,
        last_pointer: NanTags::LAST,
        pointer: 0x1fffc,
    });
    /// LuaJIT's tags for 64-bit references. A reference is boxed as a table.
    pub const LUAJIT: Self = Self::NanTags(NanTags {
        smi: 0x1fff2,
        first_pointer: 0x1fff3,
        last_pointer: 0x1fffb,
        pointer: 0x1fff4,
    });

    /// The bits that tell a small integer, and what they are in one.
    pub(crate) const fn smi_pattern(self) -> Option<(u64, u64)> {
        match self {
            Self::Untagged => None,
            Self::LowTags(tags) => Some((tags.smi_mask as u64, tags.smi_tag as u64)),
            Self::OffsetDoubles { .. } => Some((NUMBER_TAG, NUMBER_TAG)),
            Self::NanTags(tags) => Some((!NanTags::PAYLOAD, NanTags::shifted(tags.smi))),
        }
    }

    /// Whether 0 has the tag of a pointer, but points to nothing.
    pub(crate) const fn has_null(self) -> bool {
        match self {
            Self::Untagged => true,
            Self::LowTags(tags) => tags.zero_is_null && tags.pointer_tag & tags.pointer_mask == 0,
            Self::OffsetDoubles { .. } | Self::NanTags(_) => false,
        }
    }

    /// Whether a double is a value of its own, and needs no heap number.
    pub(crate) const fn boxes_doubles(self) -> bool {
        matches!(self, Self::OffsetDoubles { .. } | Self::NanTags(_))
    }

    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Untagged => "ValueFormat::Untagged",
            Self::LowTags(_) => "ValueFormat::LowTags",
            Self::OffsetDoubles { .. } => "ValueFormat::OffsetDoubles",
            Self::NanTags(_) => "ValueFormat::NanTags",
        }
    }

    pub(crate) fn check(self, check: &mut Check, alignment: u32) {
        match self {
            Self::Untagged => {}
            Self::LowTags(tags) => tags.check(check, alignment),
            Self::OffsetDoubles {
                number_tag,
                not_cell_mask,
            } => {
                for (name, register) in
                    [("number_tag", number_tag), ("not_cell_mask", not_cell_mask)]
                {
                    if let Some(register) = register {
                        check.constant_register(name, register);
                        check.tags = check.tags.with(register);
                    }
                }
                check.require(
                    number_tag.is_none() || number_tag != not_cell_mask,
                    format_args!("`number_tag` and `not_cell_mask` are the same register"),
                );
            }
            Self::NanTags(tags) => tags.check(check),
        }
    }
}

/// Tags in the lowest bits. A value that has neither tag is one of the VM's other constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LowTags {
    /// The bits that tell a small integer.
    pub smi_mask: u8,
    /// What they are in one.
    pub smi_tag: u8,
    /// How far its value is shifted left: past the mask, and by 32 at most, or 16 at a width of 32.
    pub smi_shift: u8,
    /// How many bits it has, with its tag. With 32, the upper half is ignored as for
    /// [`SmiFormat::Shifted31`](super::SmiFormat::Shifted31).
    pub smi_width: Width,
    /// The bits that tell a heap object. It must be less than the alignment.
    pub pointer_mask: u8,
    /// What is added to an object's address. It must be less than the alignment.
    pub pointer_tag: u8,
    /// Whether 0 is a constant, and no heap object even if it has the tag of one.
    pub zero_is_null: bool,
}

impl LowTags {
    fn check(self, check: &mut Check, alignment: u32) {
        let Self {
            smi_mask,
            smi_tag,
            smi_shift,
            pointer_mask,
            pointer_tag,
            ..
        } = self;
        let most = self.smi_width.bits() / 2;
        check.require(
            (u8::BITS - smi_mask.leading_zeros()..=most).contains(&smi_shift.into()),
            format_args!(
                "`LowTags::smi_shift` is {smi_shift}, but must be past `smi_mask` and at most {most}"
            ),
        );
        check.require(
            smi_tag & !smi_mask == 0,
            format_args!("`LowTags::smi_tag` is {smi_tag}, which has bits outside `smi_mask`"),
        );
        for (name, bits) in [("pointer_mask", pointer_mask), ("pointer_tag", pointer_tag)] {
            check.require(
                u32::from(bits) < alignment,
                format_args!(
                    "`LowTags::{name}` is {bits}, but must be less than the alignment, {alignment}"
                ),
            );
        }
        check.require(
            (smi_tag ^ pointer_tag) & smi_mask & pointer_mask != 0,
            format_args!("`LowTags` has no bit that tells a small integer from a pointer"),
        );
    }
}

/// Tags in the upper 17 bits, from `0x1fff1` to `0x1ffff`. Any lower value is a double.
///
/// An address must be [unboxed](crate::MacroAssembler::unbox_reference) before it is used. It has
/// 47 bits, so on Linux, which gives out 48, map the heap with a lower address as a hint.
///
/// To test for one kind of pointer, or to box one, make a second format with just its tag.
#[doc(alias = "punbox64")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NanTags {
    /// The tag of a 32-bit integer, which is in the lower half. The bits between are zero.
    pub smi: u32,
    /// The lowest tag of a heap object.
    pub first_pointer: u32,
    /// The highest. With `0x1ffff`, the test is one instruction shorter.
    pub last_pointer: u32,
    /// The one of those that a reference gets when it is boxed.
    pub pointer: u32,
}

impl NanTags {
    pub(crate) const SHIFT: u32 = 47;
    pub(crate) const PAYLOAD: u64 = (1 << Self::SHIFT) - 1;
    pub(crate) const FIRST: u32 = 0x1fff1;
    pub(crate) const LAST: u32 = 0x1ffff;

    pub(crate) const fn shifted(tag: u32) -> u64 {
        (tag as u64) << Self::SHIFT
    }

    fn check(self, check: &mut Check) {
        for (name, tag) in [
            ("smi", self.smi),
            ("first_pointer", self.first_pointer),
            ("last_pointer", self.last_pointer),
        ] {
            check.require(
                (Self::FIRST..=Self::LAST).contains(&tag),
                format_args!("`NanTags::{name}` is {tag:#x}, but must be 0x1fff1 to 0x1ffff"),
            );
        }
        let pointers = self.first_pointer..=self.last_pointer;
        check.require(
            pointers.contains(&self.pointer) && !pointers.contains(&self.smi),
            format_args!(
                "the tags of pointers, {:#x} to {:#x}, must include `NanTags::pointer` and not `NanTags::smi`",
 self.first_pointer, self.last_pointer
            ),
        );
    }
}
