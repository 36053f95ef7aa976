//! The tests by which a barrier passes over the stores that are of no interest.

use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout};
use crate::runtime::{NewSpace, PageLayout, Tagging, Word, WriteBarrier};

/// Which stores a collector wants to hear of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BarrierFilter {
    /// Those of a young value into an object that is not young.
    OldToNew(NewSpace),
    /// Those between pages with certain flags, which a collector can change as it works.
    PageFlags {
        /// The pages.
        pages: PageLayout,
        /// The value's page must have one of these flags.
        to_here: u64,
        /// The object's page must have one of these flags.
        from_here: u64,
    },
    /// Those of a value that starts in another region than the object does, as in G1.
    OtherRegion {
        /// A region's size and alignment is 2 to this power, 4 to 47.
        shift: u8,
    },
    /// Those into an object with a low number in one byte, such as JavaScriptCore's cell state.
    #[doc(alias = "barrierBranch")]
    HeaderByte {
        /// The offset of the byte.
        offset: u32,
        /// The highest number that passes. A collector can raise a variable while it marks.
        at_most: Word,
    },
    /// Those into an object with one of certain bits set.
    HeaderBits {
        /// The offset of the byte that has them.
        offset: u32,
        /// The bits.
        mask: u8,
    },
    /// Those into an object whose bit in a table is set, such as MMTk's unlog bit.
    SideBit {
        /// Where the table would start if it began with the bit for address 0. The lowest bit of a
        /// byte comes first.
        table: Word,
        /// There is a bit for each 2 to this power bytes, 2 to 32. MMTk has 3.
        shift: u8,
    },
    /// All of them while this is not zero, such as a byte that says that the collector is marking.
    While(Word),
    /// All of them.
    All,
}

/// Where a filter branches to. It falls through in the other case.
#[derive(Clone, Copy, Debug)]
pub(super) enum Branch {
    IfSkipped(Label),
    IfPassed(Label),
}

impl Branch {
    fn target(self) -> Label {
        let (Self::IfSkipped(target) | Self::IfPassed(target)) = self;
        target
    }

    /// The condition to branch on, where a store passes on `passes`.
    fn cond(self, passes: Cond) -> Cond {
        let is_inverted = matches!(self, Self::IfSkipped(_));
        passes.inverted().filter(|_| is_inverted).unwrap_or(passes)
    }
}

impl BarrierFilter {
    /// Whether it takes the stored value for an address.
    pub(super) fn reads_value(self) -> bool {
        matches!(
            self,
            Self::OldToNew(_) | Self::PageFlags { .. } | Self::OtherRegion { .. }
        )
    }

    pub(super) fn check(self, tagging: Tagging, check: &mut Check) {
        match self {
            Self::OldToNew(space) => space.check(check),
            Self::PageFlags {
                pages,
                to_here,
                from_here,
            } => {
                pages.check(check);
                check.require(
                    to_here != 0 && from_here != 0,
                    format_args!(
                        "`to_here` and `from_here` must each have a flag, or no store is recorded"
                    ),
                );
            }
            Self::OtherRegion { shift } => check.shift("OtherRegion::shift", shift, 4, 47),
            Self::HeaderByte { at_most, .. } => {
                check.word("HeaderByte::at_most", at_most);
                check.require(
                    !matches!(at_most, Word::Constant(256..) | Word::Symbol(_)),
                    format_args!("`HeaderByte::at_most` is {at_most:?}, which no byte can be"),
                );
            }
            Self::HeaderBits { mask, .. } => check.require(
                mask != 0,
                format_args!("`HeaderBits::mask` must have a bit, or no store is recorded"),
            ),
            Self::SideBit { table, shift } => {
                check.whole_word("SideBit::table", table);
                check.shift("SideBit::shift", shift, 2, 32);
                let tag = tagging.heap_tag;
                check.require(
                    u8::BITS - tag.leading_zeros() <= shift.into(),
                    format_args!(
                        "`SideBit::shift` is {shift}, so a `heap_tag` of {tag} would lead to another bit"
                    ),
                );
            }
            Self::While(flag) => {
                check.word("BarrierFilter::While", flag);
                check.require(
                    !matches!(flag, Word::Constant(_) | Word::Symbol(_)),
                    format_args!("`BarrierFilter::While` has {flag:?}, which never changes"),
                );
            }
            Self::All => {}
        }
    }
}

impl Check {
    pub fn shift(&mut self, name: &str, shift: u8, least: u8, most: u8) {
        self.require(
            (least..=most).contains(&shift),
            format_args!("`{name}` is {shift}, but must be {least} to {most}"),
        );
    }
}

impl MacroAssembler {
    /// The test of the heap object `value`, for a filter that has one apart from that of the
    /// object.
    #[track_caller]
    pub(super) fn filter_value(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        value: XReg,
        skipped: Label,
    ) {
        let tagging = barrier.tagging;
        match barrier.filter {
            BarrierFilter::OldToNew(space) => expand!(self, name, (), [], |distance| {
                let reference = self.reference_in(tagging, value, distance);
                self.compare_with_new_space(name, space, distance, reference);
                self.b_cond(Cond::Hs, skipped);
            }),
            BarrierFilter::PageFlags { pages, to_here, .. } => {
                expand!(self, name, (), [], |flags| {
                    let reference = self.reference_in(tagging, value, flags);
                    self.load_page_flags(pages, flags, reference);
                    self.jump_if_all_clear(flags, imm(to_here), skipped);
                })
            }
            _ => {}
        }
    }

    /// The rest of the filter.
    #[track_caller]
    pub(super) fn filter_object(
        &mut self,
        name: &'static str,
        barrier: WriteBarrier,
        object: XReg,
        value: XReg,
        branch: Branch,
    ) {
        let (tagging, target) = (barrier.tagging, branch.target());
        match barrier.filter {
            BarrierFilter::OldToNew(space) => expand!(self, name, (), [], |distance| {
                self.compare_with_new_space(name, space, distance, object);
                self.b_cond(branch.cond(Cond::Hs), target);
            }),
            BarrierFilter::PageFlags {
                pages, from_here, ..
            } => expand!(self, name, (), [], |flags| {
                self.load_page_flags(pages, flags, object);
                self.pass_if_any_set(flags, from_here, branch);
            }),
            BarrierFilter::OtherRegion { shift } => expand!(self, name, (), [], |difference| {
                let reference = self.reference_in(tagging, value, difference);
                self.eor(difference, object, reference);
                self.lsr(difference, difference, shift);
                self.pass_if_any_set(difference, u64::MAX, branch);
            }),
            BarrierFilter::HeaderByte { offset, at_most } => expand!(self, name, (), [], |byte| {
                self.ldrb(byte.w(), tagging.field(object, offset));
                let cond = branch.cond(Cond::Ls);
                match at_most {
                    Word::Constant(most) => self.compare_and_branch(byte, imm(most), cond, target),
                    _ => self.jump_on_word(byte, cond, at_most, target),
                }
            }),
            BarrierFilter::HeaderBits { offset, mask } => expand!(self, name, (), [], |byte| {
                self.ldrb(byte.w(), tagging.field(object, offset));
                self.pass_if_any_set(byte, mask.into(), branch);
            }),
            BarrierFilter::SideBit { table, shift } => {
                expand!(self, name, (), [], |byte, index| {
                    let table = self.word_in(table, byte);
                    self.lsr(index, object, shift + 3);
                    self.ldrb(byte.w(), table.at(index));
                    self.ubfx(index, object, shift, 3);
                    self.lsr(byte, byte, index);
                    self.pass_if_any_set(byte, 1, branch);
                })
            }
            BarrierFilter::While(Word::Register(flag)) => {
                self.pass_if_any_set(flag, u64::MAX, branch);
            }
            BarrierFilter::While(variable) => expand!(self, name, (), [], |spare| {
                let flag = self.word_in(variable, spare);
                self.pass_if_any_set(flag, u64::MAX, branch);
            }),
            BarrierFilter::All => {
                if let Branch::IfPassed(target) = branch {
                    self.b(target);
                }
            }
        }
    }

    #[track_caller]
    fn pass_if_any_set(&mut self, bits: XReg, mask: u64, branch: Branch) {
        match branch {
            Branch::IfSkipped(target) => self.jump_if_all_clear(bits, imm(mask), target),
            Branch::IfPassed(target) => self.jump_if_any_set(bits, imm(mask), target),
        }
    }
}
