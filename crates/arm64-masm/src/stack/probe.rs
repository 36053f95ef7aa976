//! Growing the stack without stepping over its guard page.

use arm64_asm::prelude::*;

use super::slots::round_up;
use crate::{MacroAssembler, STACK_ALIGNMENT, Source};

/// The smallest guard of any system.
const GUARD: i64 = 4096;
/// What may lie untouched above sp at a call. GCC's and LLVM's probes allow for this much.
const MOST_UNTOUCHED: i64 = 1024;
const MOST_UNROLLED: i64 = 4;

impl MacroAssembler {
    /// Lowers sp by `bytes`, a multiple of 16, touching each page on the way. Keeps the flags.
    #[track_caller]
    pub(crate) fn lower_sp_probing(&mut self, bytes: i64) {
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
        if rest > 0 && bytes > MOST_UNTOUCHED {
            self.probe(rest);
        } else if rest > 0 {
            self.raw.sub(SP, SP, rest);
        }
    }

    /// Lowers the selected stack pointer by `bytes`, a multiple of its unit, in the same way.
    #[track_caller]
    pub(super) fn lower_stack_probing(&mut self, bytes: i64) {
        if self.stack_pointer.is_sp() {
            return self.lower_sp_probing(bytes);
        }
        if bytes > MOST_UNTOUCHED {
            self.sync_sp();
            self.lower_sp_probing(round_up(bytes, STACK_ALIGNMENT as i64));
        }
        self.lower_stack(bytes.into());
    }

    /// Touches the whole pages among the `bytes` below the selected stack pointer, and keeps that.
    #[track_caller]
    pub(super) fn probe_whole_pages(&mut self, bytes: Source) {
        let (pages, done) = (
            self.temporary(bytes.reads(), None, &"`claim`"),
            self.label(),
        );
        self.mov(pages, bytes);
        self.raw.lsr(pages, pages, GUARD.ilog2());
        self.cbz(pages, done);
        self.sync_sp();
        self.probe_pages(pages);
        if self.stack_pointer.is_sp() {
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
