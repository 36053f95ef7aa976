//! Not following code that is known to leave the frame state as it is.
//!
//! The register allocator makes one frame, and nothing in the body of most of its functions moves
//! sp or x29. Every label there has the same state, so branches need not be followed. The state is
//! then *steady*, until a macro asks for it. From there the code is followed as usual, up to the
//! body's next label.

use arm64_asm::Emitter;
use arm64_asm::internal::Buffer;
use arm64_asm::operand::Label;

use super::Flow;
use crate::stack::Untouched;
use crate::{MacroAssembler, RawAssembler};

impl Flow {
    /// Passes over the code since the state became steady.
    #[inline(never)]
    pub(super) fn end_steady(&mut self, buffer: &mut Buffer) {
        while buffer.next_reference().is_some() {}
        (self.position, self.is_steady) = (buffer.cursor(), false);
        (self.derived, self.last_label) = (None, None);
        self.untouched = Untouched::UNKNOWN;
    }
}

impl RawAssembler {
    /// Whether branches and instructions must be followed.
    #[inline(always)]
    pub(crate) fn is_following(&self) -> bool {
        self.buffer.is_followed() && !self.is_steady()
    }

    #[inline(always)]
    pub(super) fn is_steady(&self) -> bool {
        self.flow.as_ref().is_some_and(|flow| flow.is_steady)
    }
}

/// Promises that the code up to `end_frame` changes the frame state only through macros, and that
/// each label given to [`bind_in_body`] has the state of this place.
pub fn begin_body(masm: &mut MacroAssembler) {
    let state = masm.frame_state();
    let may_be_steady = may_be_steady(masm);
    let (flow, buffer) = masm.raw.idle_flow();
    flow.note_head(buffer.cursor());
    (flow.body, flow.is_steady) = (Some(state), may_be_steady);
}

/// Binds a label that a branch of the body leads to. Without [`begin_body`] this is `bind`.
#[inline]
#[track_caller]
pub fn bind_in_body(masm: &mut MacroAssembler, label: Label) {
    match masm.raw.is_steady() {
        true => masm.raw.buffer.bind(label),
        false => return_to_body(masm, label),
    }
}

#[inline(never)]
#[track_caller]
fn return_to_body(masm: &mut MacroAssembler, label: Label) {
    let Some(body) = masm.raw.flow.as_ref().and_then(|flow| flow.body) else {
        return masm.bind(label);
    };
    // This stands for the branches that were not followed.
    let (flow, buffer) = masm.raw.followed();
    flow.note_path_to(buffer, label, body);
    masm.bind(label);
    masm.raw.idle_flow().0.is_steady = may_be_steady(masm);
}

/// Counters, workarounds and cold code are emitted between the caller's instructions, unasked.
fn may_be_steady(masm: &MacroAssembler) -> bool {
    masm.raw.watch.is_none() && masm.cold.is_none()
}
