//! Telling where an object lies: by the range of the new space, or by the flags of its page.

use arm64_asm::prelude::*;

use super::marks::expand_marked;
use crate::MacroAssembler;
use crate::runtime::Word;
use crate::runtime::expansion::{expand, input};
use crate::runtime::layout::{Check, Layout};

/// The one range of addresses that has all young objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NewSpace {
    /// The lowest address.
    pub start: Word,
    /// The number of bytes.
    pub size: Word,
}

impl Layout for NewSpace {
    fn check(&self, check: &mut Check) {
        check.whole_word("NewSpace::start", self.start);
        check.word("NewSpace::size", self.size);
        check.require(
            self.size != Word::Constant(0),
            format_args!("`NewSpace::size` cannot be 0"),
        );
    }
}

/// A heap of aligned pages of one size, each with a header. Every object starts in such a page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PageLayout {
    /// The size and alignment of a page: a power of two, at least 4 KiB.
    pub size: u32,
    /// The offset of a word of flags, in the page.
    pub flags: u32,
}

impl PageLayout {
    /// Pages of 1 MiB.
    pub const V8: Self = Self {
        size: 1 << 20,
        flags: 8,
    };
}

impl Check {
    pub fn page_size(&mut self, name: &str, size: u32) {
        self.require(
            size.is_power_of_two() && size >= 4096,
            format_args!("`{name}` is {size}, but must be a power of two, at least 4096"),
        );
    }
}

impl Layout for PageLayout {
    fn check(&self, check: &mut Check) {
        check.page_size("PageLayout::size", self.size);
        check.fields_before(
            ("PageLayout::size", self.size),
            &[("PageLayout::flags", self.flags)],
        );
    }
}

impl MacroAssembler {
    /// Branches if the address or heap object `object` is in the new space.
    #[doc(alias = "JumpIfInNewSpace")]
    #[track_caller]
    pub fn jump_if_in_new_space(&mut self, space: NewSpace, object: XReg, target: Label) {
        self.jump_on_new_space("jump_if_in_new_space", space, object, Cond::Lo, target);
    }

    /// Branches unless the address or heap object `object` is in the new space.
    #[doc(alias = "JumpIfNotInNewSpace")]
    #[track_caller]
    pub fn jump_if_not_in_new_space(&mut self, space: NewSpace, object: XReg, target: Label) {
        self.jump_on_new_space("jump_if_not_in_new_space", space, object, Cond::Hs, target);
    }

    /// Branches if the page of `object` has any flag of `mask`.
    #[doc(alias = "CheckPageFlagSet")]
    #[track_caller]
    pub fn jump_if_page_flags_set(
        &mut self,
        pages: PageLayout,
        object: XReg,
        mask: u64,
        target: Label,
    ) {
        expand_marked!(
            self,
            "jump_if_page_flags_set",
            pages,
            [input("object", object)],
            |flags| {
                self.load_page_flags(pages, flags, object);
                self.jump_if_any_set(flags, imm(mask), target);
            }
        );
    }

    /// Branches if the page of `object` has no flag of `mask`.
    #[doc(alias = "CheckPageFlagClear")]
    #[track_caller]
    pub fn jump_if_page_flags_clear(
        &mut self,
        pages: PageLayout,
        object: XReg,
        mask: u64,
        target: Label,
    ) {
        expand_marked!(
            self,
            "jump_if_page_flags_clear",
            pages,
            [input("object", object)],
            |flags| {
                self.load_page_flags(pages, flags, object);
                self.jump_if_all_clear(flags, imm(mask), target);
            }
        );
    }

    #[track_caller]
    pub(super) fn load_page_flags(&mut self, pages: PageLayout, rd: XReg, object: XReg) {
        self.and(rd, object, -i64::from(pages.size));
        self.ldr(rd, rd.at(pages.flags));
    }

    #[track_caller]
    fn jump_on_new_space(
        &mut self,
        name: &'static str,
        space: NewSpace,
        object: XReg,
        cond: Cond,
        target: Label,
    ) {
        expand_marked!(self, name, space, [input("object", object)], |distance| {
            self.compare_with_new_space(name, space, distance, object);
            self.b_cond(cond, target);
        });
    }

    /// Sets the flags so that `Lo` holds if `object` is in the new space. It overwrites `distance`,
    /// which may be `object`.
    #[track_caller]
    pub(super) fn compare_with_new_space(
        &mut self,
        name: &'static str,
        space: NewSpace,
        distance: XReg,
        object: XReg,
    ) {
        if distance == object {
            expand!(self, name, (), [], |spare| {
                let start = self.word_in(space.start, spare);
                self.sub(distance, object, start);
            });
        } else {
            let start = self.word_in(space.start, distance);
            self.sub(distance, object, start);
        }
        self.compare_word(distance, space.size);
    }
}
