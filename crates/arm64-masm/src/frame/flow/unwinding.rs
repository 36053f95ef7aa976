//! Making the unwind steps follow control flow.
//!
//! A step holds for all the code after it, whatever path leads there. So where a label is in
//! another frame than the instruction before it, the label's frame is described again.

use arm64_asm::UnwindStep;
use arm64_asm::internal::Buffer;
use arm64_asm::registers::SP;

use super::Flow;
use super::state::Frames;
use crate::frame::shape::Shape;
use crate::frame::stand_in::record_step;

/// What the steps so far say about the code at the cursor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Description {
    frame: Option<Shape>,
    /// Whether a frame of the VM's was described until it was left. Code that nothing is known
    /// about may still be inside it.
    follows_vm_frame: bool,
    /// Whether the frame is described only because the code calls.
    is_for_call: bool,
    /// The number of steps then. If the compiler has added its own since, they stand.
    steps: usize,
}

impl Description {
    pub fn has_frame(self) -> bool {
        self.frame.is_some()
    }

    /// This description of a place that had `steps` steps, where those at the cursor say the same.
    pub fn moved(self, steps: usize, buffer: &Buffer) -> Self {
        let has_own_steps = self.steps != steps;
        Self {
            steps: if has_own_steps {
                self.steps
            } else {
                buffer.unwind_step_count()
            },
            ..self
        }
    }
}

impl Flow {
    fn shape_of_frame(&self) -> Option<Shape> {
        let kind = self.frame(self.state.frame()?).kind;
        Some(kind.shape().unwrap_or(Shape::RECORD))
    }

    /// Notes that a macro's own steps describe the current frame.
    pub(super) fn note_described(&mut self, buffer: &Buffer) {
        self.description = Description {
            frame: self.shape_of_frame(),
            steps: buffer.unwind_step_count(),
            ..Description::default()
        };
    }

    /// Outside a function, the steps say nothing.
    pub(super) fn note_if_function_ended(&mut self, buffer: &Buffer) {
        if !buffer.is_in_function() {
            self.description = Description::default();
        }
    }

    /// Notes that a macro has added steps that cancel out.
    pub(super) fn note_balanced_steps(&mut self, buffer: &Buffer, before: usize) {
        if self.description.steps == before {
            self.description.steps = buffer.unwind_step_count();
        }
    }

    /// Describes the current frame, where a frame of this shape has just been left.
    pub(super) fn describe_leaving(&mut self, buffer: &mut Buffer, left: Option<Shape>) {
        self.description = Description {
            frame: left,
            steps: buffer.unwind_step_count(),
            ..Description::default()
        };
        if buffer.is_in_function() {
            self.describe(buffer, buffer.cursor(), self.shape_of_frame());
        }
    }

    /// Describes the frame of a label that follows a jump.
    pub(super) fn describe_label(&mut self, buffer: &mut Buffer, is_frameless: bool) {
        let frame = match self.state.frames {
            _ if is_frameless => None,
            // A presumed frame is not enough to begin a function that has ended.
            Frames::Open(_) if self.state.reach == super::Reach::None => return,
            Frames::Open(_) => self.shape_of_frame(),
            Frames::Outside | Frames::Left | Frames::Callers(_) => return,
            _ if self.description.follows_vm_frame => Some(Shape::RECORD),
            _ => return,
        };
        if !buffer.is_in_function() {
            if frame.is_none() {
                return;
            }
            buffer.unwind(UnwindStep::Begin);
            self.description.steps = buffer.unwind_step_count();
        }
        self.describe(buffer, buffer.cursor(), frame);
    }

    /// A call overwrites x30, so the code must be in a frame that was built by hand, or in its
    /// caller's.
    pub(super) fn describe_call(&mut self, buffer: &mut Buffer, at: u32) {
        if self.description.follows_vm_frame && buffer.is_in_function() {
            self.describe(buffer, at, Some(Shape::RECORD));
            self.description.is_for_call = true;
        }
    }

    /// Takes that back where x30 has been loaded again.
    pub(super) fn describe_reload(&mut self, buffer: &mut Buffer, after: u32) {
        if self.description.is_for_call && buffer.is_in_function() {
            self.describe(buffer, after, None);
        }
    }

    fn describe(&mut self, buffer: &mut Buffer, at: u32, frame: Option<Shape>) {
        let before = self.description;
        if before.frame == frame || before.steps != buffer.unwind_step_count() {
            return;
        }
        let mut step = |step| record_step(buffer, at, step);
        if let Some(old) = before.frame {
            old.saved_registers()
                .for_each(|(register, _)| step(UnwindStep::Restored(register)));
            if old.is_signed {
                step(UnwindStep::Authenticated);
            }
        }
        match frame {
            Some(new) => new.steps().for_each(step),
            None => step(UnwindStep::Cfa {
                base: SP,
                offset: 0,
            }),
        }
        self.description = Description {
            frame,
            follows_vm_frame: frame.is_none() && before.frame == Some(Shape::RECORD),
            is_for_call: false,
            steps: buffer.unwind_step_count(),
        };
    }
}
