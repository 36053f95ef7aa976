//! Taking the frame state from where cold code is written to where it is placed.

use arm64_asm::internal::Buffer;
use arm64_asm::operand::Label;

use super::unwinding::Description;
use super::{Declared, Flow, Reach, State};
use crate::MacroAssembler;

/// The frame state at one place in the code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bookmark {
    pub state: State,
    declared: Declared,
    description: Description,
    /// The number of unwind steps there.
    steps: usize,
    path_end: u32,
    state_stands_at: u32,
}

impl Flow {
    /// Binds `label` and gives what its branches agree on, with whether their frames are alike.
    #[track_caller]
    fn bind_alone(&mut self, buffer: &mut Buffer, label: Label) -> Option<(State, bool)> {
        buffer.bind(label);
        let index = buffer.index_of(label)?;
        if self.trap_sites.resume_at(index) {
            self.check_trap_sites(buffer);
        }
        let (arrival, state) = self.take_arrival(index)?;
        Some((state, !arrival.has_unlike_frames))
    }
}

impl MacroAssembler {
    /// Unlike `frame_state`, it does not take an instruction to come next.
    pub(crate) fn bookmark(&mut self) -> Bookmark {
        let (flow, buffer) = self.raw.followed();
        Bookmark {
            state: flow.state,
            declared: flow.declared,
            description: flow.description,
            steps: buffer.unwind_step_count(),
            path_end: flow.path_end,
            state_stands_at: flow.state_stands_at,
        }
    }

    /// Notes that the cold code at `label` is written here. That counts as the first branch to it.
    #[track_caller]
    pub(crate) fn note_written(&mut self, label: Label, Bookmark { mut state, .. }: Bookmark) {
        let (flow, buffer) = self.raw.idle_flow();
        if state.reach == Reach::None {
            state.reach = Reach::Presumed(flow.last_entry);
        }
        flow.note_path_to(buffer, label, state);
    }

    /// Whether a branch leads to `label`, which is unbound. A call is none.
    #[track_caller]
    pub(crate) fn is_branched_to(&mut self, label: Label) -> bool {
        let (flow, buffer) = self.raw.followed();
        let index = buffer.index_of(label);
        index.is_some_and(|index| flow.has_branch_to(index))
    }

    /// Whether execution is known not to go on from the last instruction.
    pub(crate) fn has_path_ended(&mut self) -> bool {
        self.raw.followed().0.state.reach == Reach::None
    }

    /// Binds the label of cold code, where the unwind steps say what they did at `written`. Returns
    /// false if a branch to it is known to come from another frame.
    #[track_caller]
    pub(crate) fn enter_cold_code(&mut self, label: Label, written: Bookmark) -> bool {
        let (flow, buffer) = self.raw.followed();
        let (joined, are_alike) = (flow.bind_alone(buffer, label)).unwrap_or((written.state, true));
        flow.state = State {
            frames: written.state.frames,
            ..joined
        };
        flow.declared = Declared {
            pointer: joined.pointer,
            has_frame: joined.has_frame,
            pointer_at: None,
            has_frame_at: None,
        };
        flow.description = written.description.moved(written.steps, buffer);
        (flow.guess, flow.function_label) = (None, None);
        flow.note_label(label, buffer.cursor());
        are_alike
    }

    /// Goes on as at `before`, behind the cold code. The code there has jumped to `after`, if any.
    #[track_caller]
    pub(crate) fn leave_cold_code(&mut self, after: Option<Label>, before: Bookmark) {
        let (flow, buffer) = self.raw.followed();
        (flow.state, flow.declared) = (before.state, before.declared);
        (flow.path_end, flow.state_stands_at) = (before.path_end, before.state_stands_at);
        flow.description = before.description.moved(before.steps, buffer);
        flow.guess = None;
        if let Some(after) = after {
            flow.bind_alone(buffer, after);
            flow.note_label(after, buffer.cursor());
        }
    }
}
