//! What only the macros of a virtual machine ask and tell: about stubs, try handlers and exit
//! frames.

use core::panic::Location;

use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::{Declared, Link, State};

/// The state around a stub. The stub is a function of its own, and leaves that state as it was.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Suspended(State, Declared);

impl MacroAssembler {
    /// Begins a function of its own, with `pointer` selected.
    pub(crate) fn suspend_frame_state(&mut self, pointer: XReg) -> Suspended {
        let (flow, _) = self.raw.followed();
        let suspended = Suspended(flow.state, flow.declared);
        flow.state = State::at_entry(pointer);
        (flow.declared.pointer, flow.declared.has_frame) = (pointer, false);
        suspended
    }

    pub(crate) fn resume_frame_state(&mut self, Suspended(state, declared): Suspended) {
        let (flow, _) = self.raw.followed();
        flow.declared = declared;
        flow.end_path_in(match state.has_frame {
            true => state,
            false => State::at_entry(state.pointer),
        });
        flow.state_stands_at = flow.path_end;
    }

    /// Notes that the steps at the cursor describe the current frame.
    pub(crate) fn note_described(&mut self) {
        let (flow, buffer) = self.raw.followed();
        flow.note_described(buffer);
    }

    /// Notes that the code may go to `label` in `state`, by a way that no branch shows.
    #[track_caller]
    pub(crate) fn note_path_to(&mut self, label: Label, state: State) {
        let (flow, buffer) = self.raw.followed();
        flow.note_path_to(buffer, label, state);
    }

    /// Notes that a prologue is about to save x30 as it is in `outer`.
    #[track_caller]
    pub(crate) fn note_saved_link(&mut self, outer: State) {
        if outer.frame().is_some() && outer.link != Link::Set {
            let (flow, buffer) = self.raw.idle_flow();
            (flow.unlinked_frame).get_or_insert((buffer.cursor(), Location::caller()));
        }
    }

    /// Notes that a try handler has been pushed on the list that has the bit `list`.
    pub(crate) fn note_handler_pushed(&mut self, list: u16) {
        let state = &mut self.raw.followed().0.state;
        state.handlers = state.handlers.saturating_add(1);
        state.handler_lists |= list;
    }

    /// Notes that one has been popped. A count that has reached its limit stays there.
    pub(crate) fn note_handler_popped(&mut self) {
        let state = &mut self.raw.followed().0.state;
        match state.handlers {
            0 | 1 => (state.handlers, state.handler_lists) = (0, 0),
            u8::MAX => {}
            _ => state.handlers -= 1,
        }
    }

    /// Notes that the last instruction zeroes an ordinary frame's padding. It becomes a `nop` if the
    /// code turns out to run in another frame too.
    pub(crate) fn note_padding_store(&mut self) {
        let (flow, buffer) = self.raw.idle_flow();
        if buffer.error().is_none() {
            flow.padding_stores.push(buffer.cursor() - 4);
        }
    }

    /// How many bytes are known to have been pushed or claimed in the innermost frame of `state`.
    pub(crate) fn pushed_bytes(&mut self, state: State) -> Option<i64> {
        let floor = self.open_frame(state.frame()?).floor?;
        Some(i64::from(floor) - state.stack.depth()?)
    }

    /// Notes that the next instructions restore the floats of an exit frame.
    pub(crate) fn note_exit_frame_end(&mut self) {
        let (flow, buffer) = self.raw.idle_flow();
        flow.questions.exit_frame_ends.push(buffer.cursor());
    }
}
