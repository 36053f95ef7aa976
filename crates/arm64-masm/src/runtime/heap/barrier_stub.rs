//! A barrier's slow path: the call that keeps every register, and the stub that calls Rust.

use alloc::vec::Vec;

use arm64_asm::Mark;
use arm64_asm::operand::Destination;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::runtime::Word;
use crate::runtime::address::{Named, Whole};
use crate::runtime::expansion::{early_output, expand};

/// A call of a stub, which may be emitted much later.
#[derive(Debug)]
pub(super) struct StubCall {
    /// The macro that makes it.
    name: &'static str,
    stub: Destination,
    /// The second argument.
    object: Option<XReg>,
    /// Those that were made before the macro.
    marks: Vec<Mark>,
}

impl MacroAssembler {
    /// Emits a barrier's stub that calls `function`, an `extern "C" fn(argument, x0, x1)` that may
    /// leave out the later parameters. Bind a label before it, or make it a piece of code of its
    /// own.
    ///
    /// It keeps the registers of `live` and the scratch registers, and saves those of them that a C
    /// function may change. So name all that your compiler may have in use at a barrier, the
    /// barrier's operands included. It keeps all 128 bits of a vector register, but nothing more of
    /// SVE's state.
    ///
    /// The function must not collect garbage or unwind. The words cannot name x0 to x2, x16, x29 or
    /// lr.
    #[track_caller]
    pub fn barrier_stub(&mut self, function: Word, argument: Word, live: impl Into<RegList>) {
        let words = (Whole("function", function), Named("argument", argument));
        let own = [X0, X1, X2, IP0, X29, LR].map(|register| early_output("the stub", register));
        let kept = live.into() | self.scratch_registers();
        expand!(self, "barrier_stub", words, own, {
            let mut changed = RegList::from_masks((1 << 19) - 1, u32::MAX);
            if self.target().platform().reserves_x18() {
                changed = changed.without(X18);
            }
            self.saving_stub(function, argument, kept & changed, true);
        });
    }

    /// Emits a stub that calls `function(argument)` with `saved` on the stack. If it `forwards`,
    /// the stub's x0 and x1 follow `argument`.
    #[track_caller]
    pub(super) fn saving_stub(
        &mut self,
        function: Word,
        argument: Word,
        saved: RegList,
        forwards: bool,
    ) {
        let suspended = self.suspend_frame_state(SP);
        let scratch = self.set_scratch_registers(RegList::EMPTY);
        self.bti(Bti::C);
        self.stp(X29, LR, SP.pre_index(-16));
        self.mov(X29, SP);
        self.push_list(saved, Element::Q);
        if forwards {
            self.mov(X2, X1);
            self.mov(X1, X0);
        }
        self.load_word(IP0, function);
        self.load_word(X0, argument);
        self.blr(IP0);
        self.pop_list(saved, Element::Q);
        self.ldp(X29, LR, SP.post_index(16));
        self.ret();
        self.set_scratch_registers(scratch);
        self.resume_frame_state(suspended);
    }

    /// Prepares a call, which takes the waiting marks. So it comes before the macro's first
    /// instruction.
    #[track_caller]
    pub(super) fn stub_call(
        &mut self,
        name: &'static str,
        stub: Destination,
        object: Option<XReg>,
    ) -> StubCall {
        // They were meant for a later call, which would be left without them.
        let (buffer, first) = (&self.raw.buffer, self.raw.buffer.waiting_marks());
        if buffer.stack_map_among(first).is_some() || buffer.has_lazy_exit_among(first) {
            self.refuse(format_args!(
                "`{name}` is no safepoint: put `stack_map` and `lazy_exit` just before their call"
            ));
        }
        StubCall {
            name,
            stub,
            object,
            marks: self.take_waiting_marks(),
        }
    }

    /// Makes the call, with `base + offset` in x0. No live data is below sp even where a second
    /// stack pointer is selected, so this always saves its registers there.
    #[track_caller]
    pub(super) fn call_barrier_stub(&mut self, call: StubCall, base: XReg, offset: i64) {
        let (before, mut object) = (self.frame_state(), call.object);
        self.stp(X0, LR, SP.pre_index(-16));
        if object.is_some() {
            self.str(X1, SP.pre_index(-16));
        }
        // They carry the arguments, even if the user made them scratch registers.
        let scope = self.begin_macro(call.name, [X0, X1, LR]);
        if object == Some(X0) {
            // lr is saved, so it can be spared unless it is the slot.
            let copy = if base == LR { X1 } else { LR };
            self.mov(copy, X0);
            object = Some(copy);
        }
        match offset {
            0 => self.mov(X0, base),
            _ => self.add(X0, base, offset),
        }
        if let Some(object) = object {
            self.mov(X1, object);
        }
        self.call_below_saves(call);
        self.end_macro(scope);
        if object.is_some() {
            self.ldr(X1, SP.post_index(16));
        }
        self.ldp(X0, LR, SP.post_index(16));
        self.restore_stack(before, 0);
    }

    /// Makes the call once registers have been saved through sp. A second stack pointer is lowered
    /// past them meanwhile, or the stub's pushes would overwrite them.
    #[track_caller]
    pub(super) fn call_below_saves(&mut self, call: StubCall) {
        let pointer = self.stack_pointer();
        if !pointer.is_sp() {
            self.str(pointer, SP.pre_index(-16));
            self.mov(pointer, SP);
        }
        self.raw.buffer.put_marks(call.marks);
        self.bl(call.stub);
        if !pointer.is_sp() {
            self.mov(SP, pointer);
            self.ldr(pointer, SP.post_index(16));
        }
    }
}
