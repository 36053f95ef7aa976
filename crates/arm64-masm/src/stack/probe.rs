//! Growing the stack without stepping over its guard page.

use arm64_asm::prelude::*;

use super::slots::round_up;
use crate::{MacroAssembler, STACK_ALIGNMENT, Source};

/// The smallest guard of any system.
const GUARD: i64 = 4096;
/// What may lie untouched above sp at a call. GCC's and LLVM's probes allow for this much.
const MOST_UNTOUCHED: i64 = 1024;
const MOST_UNROLLED: i64 = 4;

/// The most bytes by which the stack pointer is below the lowest address that has been touched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Untouched {
    bytes: i64,
    /// What the caller may have left untouched above those.
    callers: i64,
}

impl Untouched {
    pub const NONE: Self = Self {
        bytes: 0,
        callers: 0,
    };
    pub const AT_ENTRY: Self = Self {
        bytes: 0,
        callers: MOST_UNTOUCHED,
    };
    /// No macro leaves more.
    pub const UNKNOWN: Self = Self {
        bytes: MOST_UNTOUCHED,
        callers: MOST_UNTOUCHED,
    };

    pub fn raise(&mut self, bytes: i64) {
        self.bytes = self.bytes.saturating_sub(bytes).max(0);
    }

    /// Notes an access at `offset` from the stack pointer.
    pub fn touch(&mut self, offset: i64) {
        if offset <= self.bytes {
            (self.bytes, self.callers) = (offset.max(0), 0);
        }
    }
}

impl MacroAssembler {
    /// Lowers sp by `bytes`, a multiple of 16, touching each page on the way. Keeps the flags, and
    /// says whether it has touched the new top of the stack.
    #[track_caller]
    pub(crate) fn lower_sp_probing(&mut self, bytes: i64) -> bool {
        let needs_probes = bytes > 0 && self.prepare_to_lower(bytes);
        if needs_probes {
            self.probe_down(bytes);
        } else if bytes > 0 {
            self.raw.sub(SP, SP, bytes);
        }
        needs_probes
    }

    /// Whether lowering the stack pointer by `bytes` needs probes. If the first of them would be
    /// more than a page from the last access, it touches the stack here.
    #[track_caller]
    fn prepare_to_lower(&mut self, bytes: i64) -> bool {
        let untouched = self.untouched();
        // sp is rounded down from a second stack pointer.
        let rounding = 2 * (STACK_ALIGNMENT as i64 - self.stack_unit());
        if untouched.callers + untouched.bytes + rounding + bytes.min(GUARD) > GUARD {
            self.sync_sp();
            self.raw.ldr(XZR, SP.at(0));
        }
        untouched.bytes + bytes > MOST_UNTOUCHED
    }

    #[track_caller]
    fn probe_down(&mut self, bytes: i64) {
        let (pages, rest) = (bytes / GUARD, bytes % GUARD);
        if pages <= MOST_UNROLLED {
            for _ in 0..pages {
                self.probe(GUARD);
            }
        } else {
            let left = self.temporary(RegList::EMPTY, None, &"probing the stack");
            self.mov(left, pages);
            self.probe_pages(left);
        }
        if rest > 0 {
            self.probe(rest);
        }
    }

    /// Lowers the selected stack pointer by `bytes`, a multiple of its unit, in the same way.
    #[track_caller]
    pub(super) fn lower_stack_probing(&mut self, bytes: i64) {
        if self.stack_pointer().is_sp() {
            self.lower_sp_probing(bytes);
            return;
        }
        let needs_probes = self.prepare_to_lower(bytes);
        if bytes > MOST_UNTOUCHED {
            self.sync_sp();
            self.probe_down(round_up(bytes, STACK_ALIGNMENT as i64));
        }
        self.lower_stack(bytes.into());
        if needs_probes {
            self.raw.str(XZR, self.stack_pointer().at(0));
        }
    }

    /// Whether one access may be so far below the stack pointer, whatever came before it.
    pub(super) fn is_within_guard(bytes: i64) -> bool {
        bytes + 2 * MOST_UNTOUCHED <= GUARD
    }

    /// Touches the whole pages among the `bytes` below the selected stack pointer, and keeps that.
    #[track_caller]
    pub(super) fn probe_whole_pages(&mut self, bytes: Source) {
        let (pages, done) = (
            self.temporary(bytes.reads(), None, &"`claim`"),
            self.label(),
        );
        self.prepare_to_lower(GUARD);
        self.mov(pages, bytes);
        self.raw.lsr(pages, pages, GUARD.ilog2());
        self.cbz(pages, done);
        self.sync_sp();
        self.probe_pages(pages);
        if self.stack_pointer().is_sp() {
            self.mov(pages, bytes);
            self.raw.and(pages, pages, -GUARD);
            self.raw.add(SP, SP, pages);
        }
        self.bind(done);
    }

    /// Lowers sp by as many pages as `left` has, which is not 0, and counts that down.
    #[track_caller]
    fn probe_pages(&mut self, left: XReg) {
        let again = self.label();
        self.bind(again);
        self.probe(GUARD);
        self.raw.sub(left, left, 1);
        self.cbnz(left, again);
    }

    #[track_caller]
    fn probe(&mut self, bytes: i64) {
        self.raw.sub(SP, SP, bytes);
        self.raw.str(XZR, SP.at(0));
    }
}
