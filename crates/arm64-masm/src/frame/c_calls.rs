//! What a call to C asks of the frame state.

use arm64_asm::prelude::*;

use super::flow::{FrameKind, Loss, State};
use crate::MacroAssembler;

impl MacroAssembler {
    /// Notes that `call_c` has ended, which began in `before` with `use_hardware_stack`. It has put
    /// back the `saved` registers and written the `results`.
    #[track_caller]
    pub(crate) fn end_c_call(&mut self, before: State, saved: RegList, results: RegList) {
        self.restore_stack(before, 0);
        if !saved.contains(LR) {
            self.note_return_address_lost(before, "call_c", true);
        }
        if let Some(FrameKind::Exit { restored, .. }) = self.frame_kind(before) {
            for register in (results & restored).vector() {
                self.note_loss(Loss::Result(register), "call_c");
            }
        }
    }
}
