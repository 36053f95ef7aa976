//! Asking whether the code should stop: for a collection, an interrupt, or the end of the stack.

use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use super::SafepointCalls;
use crate::runtime::Word;
use crate::runtime::expansion::expand;
use crate::runtime::layout::{Check, Layout};
use crate::{Callee, FrameLayout, MacroAssembler};

/// When a [`poll`](MacroAssembler::poll) stops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Poll {
    /// When this is not 0.
    Flag(Word),
    /// When the bit of this number is set in it.
    Bit(Word, u8),
    /// When this is an address in the guard of guarded memory, and not one that can be read. The
    /// poll has no branch: its load is a [trap site](Emitter::trap_site).
    Page(Word),
    /// When the stack pointer, less `bytes`, is not above `limit`. A limit of `u64::MAX` stops the
    /// code at once, so one check can serve for interrupts too. It changes the flags.
    #[doc(alias = "stack_check", alias = "StackCheck")]
    StackLimit {
        /// Leave room below it for the stub's 816 bytes, and for the function that that calls.
        limit: Word,
        /// What the code is about to push, up to 1 GiB.
        bytes: usize,
    },
}

impl Layout for Poll {
    fn check(&self, check: &mut Check) {
        match *self {
            Self::Flag(word) => check.word("Poll::Flag", word),
            Self::Page(word) => check.whole_word("Poll::Page", word),
            Self::Bit(word, bit) => {
                check.word("Poll::Bit", word);
                let bits = word.variable().map_or(64, |it| 8 * it.bytes());
                check.require(
                    u32::from(bit) < bits,
                    format_args!("`Poll::Bit` tests bit {bit} of a variable of {bits} bits"),
                );
            }
            Self::StackLimit { limit, bytes } => {
                check.whole_word("limit", limit);
                check.require(
                    bytes <= FrameLayout::MAX_LOCALS,
                    format_args!("`bytes` is {bytes}, but must be at most 1 GiB"),
                );
            }
        }
    }
}

impl MacroAssembler {
    /// Calls the [safepoint stub](Self::safepoint_stub) if `poll` says so, from cold code. Every
    /// register is kept but x30 and the free scratch registers, and so are the flags, except by a
    /// stack check. It is an error if there is no frame.
    ///
    /// [Marks](Emitter::mark), a [stack map](Self::stack_map) and a [lazy exit](Self::lazy_exit)
    /// before it go to that call. The map may list any register.
    ///
    /// ```
    /// # use arm64_masm::{prelude::*, runtime::*};
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let calls = SafepointCalls::new(StackLayout::PLAIN, SymbolRef::new("safepoint"));
    /// let frame = masm.enter_frame(FrameLayout::new());
    /// masm.stack_map([X0.into()]);
    /// masm.poll(calls, Poll::Flag(Word::At(Address::Based(X28, 8))));
    /// # masm.return_from(&frame);
    /// # masm.end_frame(frame);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "safepoint_poll", alias = "stack_check", alias = "yieldpoint")]
    #[track_caller]
    pub fn poll(&mut self, calls: SafepointCalls, poll: Poll) {
        self.require_map_without_scratch("poll");
        let (marks, back) = (self.take_waiting_marks(), self.label());
        self.admit_safepoint("poll", calls);
        let stub = match calls.stub {
            Callee::Label(label) => Some(Destination::Label(label)),
            _ => None,
        };
        let stop = self.cold_in_macro(stub, back, move |masm| {
            let (before, first) = (masm.frame_state(), masm.waiting_marks());
            masm.raw.buffer.put_marks(marks);
            masm.zero_frame_padding(before, first);
            masm.move_marks(first);
            masm.call(calls.stub);
            masm.restore_stack(before, 0);
        });
        expand!(self, "poll", (calls, poll), [], |spare| match poll {
            Poll::Flag(word) => {
                let flag = self.word_in(word, spare);
                self.cbnz(flag, stop);
            }
            Poll::Bit(word, bit) => {
                let flags = self.word_in(word, spare);
                self.tbnz(flags, bit, stop);
            }
            Poll::Page(word) => {
                let page = self.word_in(word, spare);
                self.trap_site(stop);
                self.ldr(WZR, page.at(0));
            }
            Poll::StackLimit { limit, bytes } => {
                let (limit, mut lowest) = (self.word_in(limit, spare), self.stack_pointer());
                if bytes > 0 {
                    lowest = self.temporary(RegList::EMPTY, None, &"`poll`");
                    self.sub(lowest, self.stack_pointer(), imm(bytes));
                }
                self.cmp(lowest, limit);
                self.b_cond(Cond::Ls, stop);
            }
        });
        self.bind(back);
    }
}
