//! What the runtime macros remember from one to the next.

use alloc::vec::Vec;
use core::any::Any;

use super::assumptions::Assumptions;
use super::control::{EnteredExitFrame, ExitFrames};
use super::{Address, Tagging};
use crate::MacroAssembler;
use crate::extension::Extension;
use crate::frame::flow::State;

/// It belongs to one piece of code.
#[derive(Debug, Default)]
pub(super) struct RuntimeState {
    /// Whether the format that a macro was last given ignores the upper half of a small integer.
    pub has_narrow_smis: Option<bool>,
    /// Its choice of a tagging outlasts the code.
    pub assumptions: Assumptions,
    pub exit_frames: ExitFrames,
    /// For each list of try handlers, the variable that points to the newest.
    handler_heads: Vec<Address>,
    /// The format, the tagging and the last exit frame, wherever cold code was written.
    settings: Vec<(Option<bool>, Option<Tagging>, Option<EnteredExitFrame>)>,
}

/// The bit in the frame state for the list of this index. The last bit is for all the later lists:
/// unlinking from a list that has no handler in the frame changes nothing.
fn list_bit(index: usize) -> u16 {
    1 << index.min(u16::BITS as usize - 1)
}

impl RuntimeState {
    /// The bit for the list of handlers at `head`.
    pub fn handler_list(&mut self, head: Address) -> u16 {
        let known = self.handler_heads.iter().position(|&other| other == head);
        list_bit(known.unwrap_or_else(|| {
            self.handler_heads.push(head);
            self.handler_heads.len() - 1
        }))
    }
}

impl Extension for RuntimeState {
    fn clear(&mut self) {
        self.has_narrow_smis = None;
        self.assumptions.clear();
        self.exit_frames.clear();
        self.handler_heads.clear();
        self.settings.clear();
    }

    fn save_settings(&mut self) -> u32 {
        let settings = (
            self.has_narrow_smis,
            self.assumptions.chosen,
            self.exit_frames.last,
        );
        if self.settings.last() != Some(&settings) {
            self.settings.push(settings);
        }
        self.settings.len() as u32 - 1
    }

    fn restore_settings(&mut self, number: u32) {
        let (has_narrow_smis, tagging, exit_frame) = self.settings[number as usize];
        self.has_narrow_smis = has_narrow_smis.or(self.has_narrow_smis);
        self.assumptions.choose(tagging);
        self.exit_frames.last = exit_frame;
    }

    fn before_epilogue(&self, masm: &mut MacroAssembler, inside: State) {
        if inside.handler_lists == 0 {
            return;
        }
        for (index, &head) in self.handler_heads.iter().enumerate() {
            if inside.handler_lists & list_bit(index) != 0 {
                masm.unlink_handlers(head);
            }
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
