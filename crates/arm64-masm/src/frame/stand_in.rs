//! Unwind steps for a frame whose saves are not known yet.
//!
//! One step stands in for them: that xzr is saved, with the frame's number for an offset. No
//! compiler can record that step itself. So it can be repeated wherever the frame is described
//! again, and `finish` replaces each copy by the real steps.

use arm64_asm::internal::Buffer;
use arm64_asm::prelude::*;
use arm64_asm::{SavedReg, UnwindStep};

use super::shape::Shape;

pub(crate) const STAND_IN: SavedReg = SavedReg::X(XZR);

/// Records `step` at `at`. Its register may be the stand-in.
#[track_caller]
pub(crate) fn record_step(buffer: &mut Buffer, at: u32, step: UnwindStep) {
    match step {
        UnwindStep::Saved {
            register: STAND_IN, ..
        } => buffer.unwind_steps_mut().push((at, step)),
        UnwindStep::Restored(STAND_IN) => {
            for (register, _) in Shape::WIDEST.saved_registers() {
                buffer.unwind_at(at, UnwindStep::Restored(register));
            }
        }
        _ => buffer.unwind_at(at, step),
    }
}
