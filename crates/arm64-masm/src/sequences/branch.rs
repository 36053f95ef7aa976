//! Comparing or testing, and branching on the result.

use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Destination, Gpr};
use arm64_asm::prelude::*;

use crate::scratch::Held;
use crate::{IntoSource, MacroAssembler, Source};

impl MacroAssembler {
    /// Jumps to `to`, a label or an absolute address, if `cond` holds for `cmp rn, source`. The flags
    /// are undefined afterwards.
    ///
    /// A comparison with zero is one `cbz`, `cbnz`, `tbz` or `tbnz` where that can tell.
    #[doc(alias = "CompareAndBranch")]
    #[inline]
    #[track_caller]
    pub fn compare_and_branch<N, S>(
        &mut self,
        rn: Gpr<N>,
        source: S,
        cond: Cond,
        to: impl Into<Destination>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (rn, source, to) = (rn.untyped(), source.into(), to.into());
        let held = self.prepare_jump(to, source.reads().with(rn));
        let (is_with_zero, sign) = (
            !rn.is_sp() && source == Source::Constant(0),
            rn.width().bits() - 1,
        );
        match cond {
            Cond::Eq | Cond::Ls if is_with_zero => self.cbz(rn, to),
            Cond::Ne | Cond::Hi if is_with_zero => self.cbnz(rn, to),
            Cond::Lt | Cond::Mi if is_with_zero => self.tbnz(rn, sign, to),
            Cond::Ge | Cond::Pl if is_with_zero => self.tbz(rn, sign, to),
            _ => {
                self.cmp(rn, source);
                self.b_cond(cond, to);
            }
        }
        self.let_go(held);
    }

    /// Jumps to `to` if `rn & mask` is not zero. The flags are undefined afterwards.
    ///
    /// A constant mask must not be zero. One bit, or all of an X or W register, takes one
    /// instruction.
    #[doc(alias = "TestAndBranchIfAnySet")]
    #[inline]
    #[track_caller]
    pub fn jump_if_any_set<N, S>(&mut self, rn: Gpr<N>, mask: S, to: impl Into<Destination>)
    where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        self.test_and_branch(rn.untyped(), mask.into(), Cond::Ne, to.into());
    }

    /// The opposite of [`jump_if_any_set`](Self::jump_if_any_set).
    #[doc(alias = "TestAndBranchIfAllClear")]
    #[inline]
    #[track_caller]
    pub fn jump_if_all_clear<N, S>(&mut self, rn: Gpr<N>, mask: S, to: impl Into<Destination>)
    where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        self.test_and_branch(rn.untyped(), mask.into(), Cond::Eq, to.into());
    }

    /// Goes to one of two destinations, by [comparing](Self::compare_and_branch) `rn` with `source`.
    ///
    /// `next` is the label that the caller binds right after this, if any. No branch goes there,
    /// and it is an error if anything but padding comes before it.
    #[doc(alias = "CompareAndSplit")]
    #[track_caller]
    pub fn compare_and_split<N, S>(
        &mut self,
        rn: Gpr<N>,
        source: S,
        cond: Cond,
        if_true: impl Into<Destination>,
        if_false: impl Into<Destination>,
        next: Option<Label>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (branch, otherwise) = split(cond, if_true.into(), if_false.into(), next);
        if let Some((cond, to)) = branch {
            self.compare_and_branch(rn, source, cond, to);
        }
        self.go_on_to(otherwise, next, source.into().reads().with(rn));
    }

    /// Goes to one of two destinations, by [testing](Self::jump_if_any_set) `rn & mask`. `next` is as
    /// for [`compare_and_split`](Self::compare_and_split).
    #[doc(alias = "TestAndSplit")]
    #[track_caller]
    pub fn test_and_split<N, S>(
        &mut self,
        rn: Gpr<N>,
        mask: S,
        if_all_clear: impl Into<Destination>,
        if_any_set: impl Into<Destination>,
        next: Option<Label>,
    ) where
        N: GeneralSize + SameSize<S::Size>,
        S: IntoSource,
    {
        let (branch, otherwise) = split(Cond::Eq, if_all_clear.into(), if_any_set.into(), next);
        if let Some((cond, to)) = branch {
            self.test_and_branch(rn.untyped(), mask.into(), cond, to);
        }
        self.go_on_to(otherwise, next, mask.into().reads().with(rn));
    }

    /// Checks the destination of a macro's jump. A jump to an address overwrites a scratch
    /// register, so the macro's `operands` are then held.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn prepare_jump(&mut self, to: Destination, operands: RegList) -> Held {
        if let Destination::Relative(bytes) = to {
            self.refuse(format_args!(
                "a macro cannot jump by {bytes} bytes, as its length varies: use a label"
            ));
        }
        self.hold(match to {
            Destination::Label(_) => RegList::EMPTY,
            _ => operands,
        })
    }

    /// [`prepare_jump`](Self::prepare_jump), for a macro with two destinations.
    #[track_caller]
    pub(super) fn prepare_jumps(&mut self, to: [Destination; 2], operands: RegList) -> Held {
        let first = self.prepare_jump(to[0], operands);
        if matches!(to[1], Destination::Label(_)) {
            return first;
        }
        self.let_go(first);
        self.prepare_jump(to[1], operands)
    }

    /// Jumps to `to`, unless that is `next`.
    #[track_caller]
    fn go_on_to(&mut self, to: Destination, next: Option<Label>, operands: RegList) {
        if let Some(next) = next.filter(|&next| to == next.into()) {
            return self.raw.buffer.fall_through_to(next);
        }
        let held = self.prepare_jump(to, operands);
        self.b(to);
        self.let_go(held);
    }

    /// `cond` is `Eq` or `Ne`, as after `tst`.
    #[track_caller]
    fn test_and_branch(&mut self, rn: Reg, mask: Source, cond: Cond, to: Destination) {
        let held = self.prepare_jump(to, mask.reads().with(rn));
        let bits = match mask.checked(rn.width()) {
            Ok(Source::Constant(mask)) => Some(mask as u64 & rn.width().mask()),
            _ => None,
        };
        match bits.filter(|&bits| bits == 0 || !rn.is_sp()) {
            Some(0) => self.refuse(format_args!(
                "testing {rn} with the mask 0 has only one outcome"
            )),
            Some(u64::MAX) => self.compare_and_branch(rn, 0, cond, to),
            Some(0xffff_ffff) => self.compare_and_branch(rn.w(), 0, cond, to),
            Some(bit) if bit.is_power_of_two() && cond == Cond::Eq => self.tbz(rn, bit.ilog2(), to),
            Some(bit) if bit.is_power_of_two() => self.tbnz(rn, bit.ilog2(), to),
            _ => {
                self.tst(rn, mask);
                self.b_cond(cond, to);
            }
        }
        self.let_go(held);
    }
}

/// The conditional branch that a split needs, if any, and where it goes otherwise.
fn split(
    cond: Cond,
    if_true: Destination,
    if_false: Destination,
    next: Option<Label>,
) -> (Option<(Cond, Destination)>, Destination) {
    let is_true_next = next.is_some_and(|next| if_true == next.into());
    match cond.inverted().filter(|_| if_true != if_false) {
        None => (None, if_true),
        Some(opposite) if is_true_next => (Some((opposite, if_false)), if_true),
        Some(_) => (Some((cond, if_true)), if_false),
    }
}
