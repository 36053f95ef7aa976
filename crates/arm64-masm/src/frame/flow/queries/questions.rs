//! What the macros record for the searches that `finish` makes along the code's paths.

use core::ops::Range;
use core::panic::Location;

use arm64_asm::internal::Buffer;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::{Flow, Loss, Reach, State};

impl Flow {
    /// Notes that the code may go from the cursor to `label` in `state`, though no branch shows it.
    #[track_caller]
    pub(in crate::frame::flow) fn note_path_to(
        &mut self,
        buffer: &mut Buffer,
        label: Label,
        state: State,
    ) {
        if let (Some(index), None) = (buffer.index_of(label), buffer.offset_of(label)) {
            self.note_arrival(index, buffer.cursor(), state, false);
        }
    }
}

impl MacroAssembler {
    /// Notes that the next instruction jumps to one of `labels`.
    #[track_caller]
    pub(crate) fn note_jump_table(&mut self, labels: &[Label]) {
        let state = self.frame_state();
        let (flow, buffer) = self.raw.idle_flow();
        for &label in labels {
            flow.note_path_to(buffer, label, state);
            flow.questions.cases.push((buffer.cursor(), label));
        }
    }

    /// Whether the next instruction may run in streaming mode. If not, `finish` checks that no
    /// later code leads here in it.
    #[inline]
    #[track_caller]
    pub(crate) fn may_be_streaming(&mut self) -> bool {
        if self.raw.buffer.may_have_smstart() && self.raw.followed().0.state.may_be_streaming {
            return true;
        }
        let (flow, buffer) = self.raw.idle_flow();
        (flow.questions.not_streaming).push((buffer.cursor(), Location::caller()));
        false
    }

    /// Notes what the macro `user` has just overwritten. It is an error if the code needs that.
    #[track_caller]
    pub(crate) fn note_loss(&mut self, loss: Loss, user: &'static str) {
        let (flow, buffer) = self.raw.idle_flow();
        flow.questions.ask(loss, buffer.cursor(), user);
    }

    /// Notes that `user` has overwritten x30, which matters unless `before` is in a frame.
    #[track_caller]
    pub(crate) fn note_return_address_lost(
        &mut self,
        before: State,
        user: &'static str,
        is_strict: bool,
    ) {
        self.raw.followed().0.function_label = None;
        if !(before.has_frame && before.reach == Reach::Proven) {
            let is_strict = is_strict && !before.has_frame && !self.declared().has_frame;
            self.note_loss(Loss::ReturnAddress { is_strict }, user);
        }
    }

    /// Notes that the next instruction passes x30 on as the return address.
    #[inline]
    pub(crate) fn note_tail_call(&mut self) {
        if let (Some(flow), true) = (&mut self.raw.flow, self.raw.buffer.is_followed()) {
            (flow.questions.return_address_uses).push(self.raw.buffer.cursor());
        }
    }

    /// Notes for which offsets the scratch register `register` was acquired.
    #[inline]
    pub(crate) fn note_release(&mut self, register: XReg, acquired: Range<u32>) {
        if let Some(flow) = &mut self.raw.flow {
            flow.questions.note_release(register, acquired);
        }
    }
}
