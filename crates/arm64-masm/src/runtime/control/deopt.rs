//! The exits through which code leaves a function whose assumptions no longer hold.

use arm64_asm::RefSize;
use arm64_asm::prelude::*;

use super::SafepointCalls;
use crate::MacroAssembler;
use crate::runtime::expansion::expand;

impl MacroAssembler {
    /// The label of an *eager exit*, for a failed check to branch to. It emits nothing here.
    ///
    /// The exit is a [trap stub](Self::trap_stub) that calls the
    /// [safepoint stub](Self::safepoint_stub), whose function sees `tag` and the registers as they
    /// were at the branch. Only x30 is lost, and a free scratch register if the stub is far away.
    /// The function must answer with a [`Continuation`](super::Continuation), or throw.
    ///
    /// [Marks](Emitter::mark) and a [stack map](Self::stack_map) before this go to the exit's call.
    /// Without a map, a collector finds nothing in the frame. It is an error if there is no frame.
    ///
    /// ```
    /// # use arm64_masm::{prelude::*, runtime::*};
    /// # let mut masm = MacroAssembler::new(Target::linux());
    /// let calls = SafepointCalls::new(StackLayout::PLAIN, SymbolRef::new("safepoint"));
    /// let frame = masm.enter_frame(FrameLayout::new());
    /// let overflows = masm.deopt_exit(calls, 7);
    /// masm.adds(X2, X0, X1);
    /// masm.b_cond(Cond::Vs, overflows);
    /// # masm.return_from(&frame);
    /// # masm.end_frame(frame);
    /// # masm.finish().unwrap();
    /// ```
    #[doc(alias = "DeoptimizeIf", alias = "uncommon_trap", alias = "OSRExit")]
    #[must_use = "branch to the label"]
    #[track_caller]
    pub fn deopt_exit(&mut self, calls: SafepointCalls, tag: u64) -> Label {
        self.require_map_without_scratch("deopt_exit");
        let marks = self.take_waiting_marks();
        self.admit_safepoint("deopt_exit", calls);
        self.deopt_stub(calls.stub, tag, None, marks)
    }

    /// Gives the next call a *lazy exit*, to which it returns once its function has been
    /// [invalidated](super::StackWalk::invalidate). It emits nothing here, and follows the call as a
    /// [mark](Emitter::mark) does.
    ///
    /// The exit is like an [eager one](Self::deopt_exit) without a map, and sees the registers as
    /// the callee has left them. It is an error unless a call follows that really returns, which
    /// [`with_exit_frame`](Self::with_exit_frame) is not.
    #[doc(alias = "lazy_deopt", alias = "RecordLazyDeopt")]
    #[track_caller]
    pub fn lazy_exit(&mut self, calls: SafepointCalls, tag: u64) {
        self.admit_safepoint("lazy_exit", calls);
        let landing = self.label();
        self.deopt_stub(calls.stub, tag, Some(landing), alloc::vec::Vec::new());
        self.raw.marks_made = self.raw.marks_made.wrapping_add(1);
        self.raw.buffer.lazy_exit(Some(landing));
    }

    /// The way to the safepoint stub may overwrite the free scratch registers, and a collector
    /// would take what is there for a reference.
    #[track_caller]
    pub(super) fn require_map_without_scratch(&mut self, user: &str) {
        let buffer = &self.raw.buffer;
        let Some(request) = buffer.stack_map_among(buffer.waiting_marks()) else {
            return;
        };
        let map = buffer.requested_map(request);
        let listed = map.registers(RefSize::Full) | map.registers(RefSize::Compressed);
        if let Some(register) = (listed & self.free_scratch()).general().next() {
            self.refuse(format_args!(
                "`stack_map` lists {register}, a free scratch register, which `{user}` may overwrite"
            ));
        }
    }

    /// Checks that the macro `user` can call the safepoint stub from here.
    #[track_caller]
    pub(super) fn admit_safepoint(&mut self, user: &'static str, calls: SafepointCalls) {
        let state = self.frame_state();
        self.require_own_frame(user, state);
        expand!(
            self,
            user,
            (calls, self.on_stack(calls.stack.stack_pointer)),
            [],
            {}
        );
    }
}
