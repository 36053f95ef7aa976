//! The stub through which polls and deoptimisation exits call Rust, with every register.

use arm64_asm::prelude::*;

use super::continuation::TOP;
use super::exit_frames::SavedGeneral;
use super::saved_registers::{RECORD_AT, STACK_POINTER, STATUS, TAG, word_at};
use super::stubs::{Boundary, Kept};
use super::{Continuation, ExceptionLayout, ExitFrame, ExitLayout, SavedRegisters, StackLayout};
use crate::cold::LONG_TAG;
use crate::runtime::Word;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout, WORD};
use crate::{Callee, MacroAssembler};

/// How a VM's code reaches its [safepoint stub](MacroAssembler::safepoint_stub).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SafepointCalls {
    /// The stack pointer.
    pub stack: StackLayout,
    /// Where the stub is.
    pub stub: Callee,
}

impl SafepointCalls {
    /// Calls of the stub at `stub`.
    pub fn new(stack: StackLayout, stub: impl Into<Callee>) -> Self {
        let stub = stub.into();
        Self { stack, stub }
    }
}

impl Layout for SafepointCalls {
    fn check(&self, check: &mut Check) {
        self.stack.check(check);
        check.stub("SafepointCalls::stub", self.stub, self.stack);
    }
}

impl MacroAssembler {
    /// Emits the stub that [polls](Self::poll) and [exits](Self::deopt_exit) share. It saves every
    /// register in an exit frame, and calls `function`:
    ///
    /// ```text
    /// extern "C-unwind" fn(registers: *mut SavedRegisters, state: u64) -> u64
    /// ```
    ///
    /// That may collect garbage, and returns one of:
    ///
    /// | Result | The stub |
    /// |---|---|
    /// | [`Continuation::RETURN`] | restores the [registers](SavedRegisters) and the flags, and returns |
    /// | [`Continuation::THROW`] | throws the pending exception, and without `exceptions` faults |
    /// | [`Continuation::address`] | writes the new frames from the highest word down, so that it steps over no guard page, and goes on there |
    ///
    /// Of the state of SVE and SME it keeps only what a C function does, and v0 to v31.
    #[doc(
        alias = "DeoptimizationEntry",
        alias = "SafepointBlob",
        alias = "probe"
    )]
    #[track_caller]
    pub fn safepoint_stub(
        &mut self,
        exits: ExitLayout,
        exceptions: Option<ExceptionLayout>,
        function: Word,
        state: Word,
    ) {
        let stack = exits.stack;
        let words = (
            Kept("function", function, stack),
            Kept("state", state, stack),
        );
        let (layout, frame) = (
            (Boundary(exits, exceptions), words),
            ExitFrame::WITH_EVERYTHING,
        );
        expand!(self, "safepoint_stub", layout, [], {
            let before = self.begin_stub(stack.stack_pointer);
            let (other, throws) = (self.label(), self.label());
            self.bti(Bti::C);
            self.enter_exit_frame(exits, frame);
            self.save_status(stack.stack_pointer);
            self.sub(X0, FP, imm(RECORD_AT * WORD as usize));
            self.load_word(X1, state);
            self.load_word(X9, function);
            self.blr(X9);
            self.cbnz(X0, other);
            self.restore_flags();
            self.leave_exit_frame(exits, frame);
            self.ret();

            self.bind(other);
            self.cmp(X0, imm(Continuation::THROW));
            self.b_cond(Cond::Eq, throws);
            self.go_on_in_continuation(exits, frame);

            self.bind(throws);
            match exceptions {
                Some(exceptions) => {
                    self.leave_exit_frame(exits, frame);
                    self.throw_pending(exceptions);
                }
                None => self.unreachable(),
            }
            self.end_stub(before);
        });
    }

    /// Fills the words of [`SavedRegisters`] that the exit frame has left out.
    #[track_caller]
    fn save_status(&mut self, pointer: XReg) {
        let (flags, next, tag, is_short) = (X0, X1, X2, self.label());
        self.mrs(flags, SysReg::NZCV);
        self.ldr(tag, FP.at(WORD));
        self.ldr(next.w(), tag.at(0));
        self.stp(flags.w(), next.w(), word_at(STATUS));
        self.mov(X3, imm(LONG_TAG));
        self.cmp(next, X3);
        self.b_cond(Cond::Ne, is_short);
        self.ldr(next, tag.at(4));
        self.bind(is_short);
        self.str(next, word_at(TAG));
        self.add(X0, FP, imm(StackLayout::ARGUMENTS_OFFSET));
        self.str(X0, word_at(STACK_POINTER));
        if !pointer.is_sp() {
            self.str(X0, word_at(SavedRegisters::index_of(pointer)));
        }
    }

    #[track_caller]
    fn restore_flags(&mut self) {
        self.ldr(W9, word_at(STATUS));
        self.msr(SysReg::NZCV, X9);
    }

    /// Goes on in the continuation whose image is at x0.
    #[track_caller]
    fn go_on_in_continuation(&mut self, exits: ExitLayout, frame: ExitFrame) {
        let (from, to, lowest, word) = (X0, X1, X2, X3);
        let (again, test, pointer) = (self.label(), self.label(), exits.stack.stack_pointer);
        let (inside, steps) = (self.frame_state(), self.raw.buffer.unwind_step_count());
        let bytes = |words: usize| words as i64 * i64::from(WORD);
        self.forget_frame();
        self.store_word(XZR, exits.top_frame);

        // While the stack is neither the old nor the new, a backtrace must end here.
        self.describe(arm64_asm::UnwindStep::Remember);
        self.mov(LR, 0);
        self.describe_no_frame();
        self.mov(FP, 0);
        self.add(X4, from, bytes(RECORD_AT));
        self.ldr(lowest, from.at(bytes(STACK_POINTER)));
        self.ldr(to, from.pre_index(bytes(TOP)));
        self.b(test);
        self.bind(again);
        self.ldr(word, from.pre_index(WORD));
        self.sub(to, to, imm(WORD));
        // sp goes first, since a signal handler may write below it.
        self.raw.and(SP, to, -16);
        self.str(word, to.at(0));
        self.bind(test);
        self.cmp(to, lowest);
        self.b_cond(Cond::Ne, again);
        self.raw.and(SP, to, -16);
        if !pointer.is_sp() {
            self.mov(pointer, to);
        }

        // The image has the layout of the exit frame.
        self.mov(FP, X4);
        self.restore_flags();
        self.restore_saved_floats(frame);
        self.restore_general(SavedGeneral::All, RegList::from([pointer]));
        self.raw.ldp(FP, LR, FP.at(0));
        // Unlike `br`, this needs no landing pad.
        let block = self.begin_block(4);
        self.ret();
        self.describe(arm64_asm::UnwindStep::Recall);
        self.end_block(block);
        self.note_exit(inside, steps);
    }
}
