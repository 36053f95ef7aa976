//! What the runtime macros remember from one to the next.

use core::any::Any;

use super::control::ExitFrames;
use super::{Address, SmiFormat};
use crate::MacroAssembler;
use crate::extension::Extension;
use crate::frame::flow::State;

/// It belongs to one piece of code.
#[derive(Debug, Default)]
pub(super) struct RuntimeState {
    /// The format that a macro was last given, for those that take none.
    pub smi_format: Option<SmiFormat>,
    pub exit_frames: ExitFrames,
    /// The variable that points to the newest try handler.
    pub handlers_head: Option<Address>,
}

impl Extension for RuntimeState {
    fn clear(&mut self) {
        (self.smi_format, self.handlers_head) = (None, None);
        self.exit_frames.clear();
    }

    fn before_epilogue(&self, masm: &mut MacroAssembler, inside: State) {
        if let Some(head) = self.handlers_head.filter(|_| inside.handlers > 0) {
            masm.unlink_handlers(head);
        }
    }

    fn as_any(&mut self) -> &mut dyn Any {
        self
    }
}

impl MacroAssembler {
    pub(super) fn runtime_state(&mut self) -> &mut RuntimeState {
        self.extension()
    }
}
