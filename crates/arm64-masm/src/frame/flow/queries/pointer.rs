//! Which register is the stack pointer.

use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::{Link, State};

impl MacroAssembler {
    /// The register that the stack macros use: [`SP`], unless another was
    /// [chosen](Self::set_stack_pointer).
    #[doc(alias = "StackPointer")]
    #[inline]
    pub fn stack_pointer(&self) -> XReg {
        (self.raw.flow.as_ref()).map_or(SP, |flow| flow.state.pointer)
    }

    /// Takes the compiler's word that `pointer` is the stack pointer from here on.
    pub(crate) fn declare_stack_pointer(&mut self, pointer: XReg) {
        let (flow, buffer) = self.raw.idle_flow();
        if buffer.is_followed() {
            flow.catch_up(buffer);
        }
        (flow.declared.pointer, flow.declared.pointer_at) = (pointer, Some(buffer.cursor()));
        flow.select(pointer);
    }

    /// Selects `pointer`, which code has set on this path, perhaps as a copy of the old one.
    pub(crate) fn select_stack_pointer(&mut self, pointer: XReg, is_copy: bool) {
        let (flow, _) = self.raw.followed();
        let (old, mut stack) = (flow.state.pointer, flow.state.stack);
        flow.select(pointer);
        flow.declared.pointer = pointer;
        let distance = match is_copy {
            true => Some(0),
            false => stack.sp_distance().filter(|_| pointer.is_sp()),
        };
        if let Some(distance) = distance {
            stack.raise(distance, &flow.items);
            stack.set_sp((old.is_sp() && is_copy).then_some(0));
            flow.state.stack = stack;
        }
    }

    /// Selects sp for the inside of a macro, and gives the state for `restore_stack`.
    pub(crate) fn use_hardware_stack(&mut self) -> State {
        let before = self.frame_state();
        self.raw.idle_flow().0.select(SP);
        before
    }

    /// Notes that the frame and the stack are as in `before`, but for `dropped` bytes, whatever the
    /// instructions since then suggest.
    pub(crate) fn restore_stack(&mut self, before: State, dropped: i64) {
        let (flow, _) = self.raw.followed();
        let state = &mut flow.state;
        (state.frames, state.pointer, state.stack) = (before.frames, before.pointer, before.stack);
        if state.link == Link::Set {
            state.link = before.link;
        }
        state.stack.raise(dropped, &flow.items);
        state.stack.set_sp(None);
    }
}
