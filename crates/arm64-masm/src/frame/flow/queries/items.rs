//! What is on the stack, and where.

use core::panic::Location;

use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use crate::MacroAssembler;
use crate::frame::flow::loops::DepthUse;
use crate::frame::flow::{Item, State};
use crate::stack::Untouched;

impl MacroAssembler {
    /// Notes that `item` is at `offset` from the stack pointer, below all the others.
    pub(crate) fn note_item(&mut self, item: Item, offset: i64) {
        let (flow, _) = self.raw.followed();
        flow.state.stack.add_item(item, offset, &mut flow.items);
    }

    /// The items that are known to be on the stack in `state`, the lowest first, each with its
    /// offset from the stack pointer.
    pub(crate) fn stack_items(&mut self, state: State) -> impl Iterator<Item = (Item, i64)> {
        state.stack.items(&self.raw.idle_flow().0.items)
    }

    pub(crate) fn untouched(&mut self) -> Untouched {
        self.raw.followed().0.untouched
    }

    /// `to - from` in bytes, if both point into the stack and that is known. It may hold only for
    /// the first round of a loop, so it can show that two addresses alias, but not replace one.
    pub(crate) fn stack_distance(&mut self, from: XReg, to: XReg) -> Option<i64> {
        let pointer = self.stack_pointer();
        if ![from, to]
            .iter()
            .all(|base| [pointer, SP, FP].contains(base))
        {
            return None;
        }
        let stack = self.raw.followed().0.state.stack;
        let from_top = |base| match base {
            _ if base == pointer => Some(0),
            FP => stack.likely_depth().map(|depth| -depth),
            _ => stack.sp_distance(),
        };
        Some(from_top(to)? - from_top(from)?)
    }

    /// Where `base` points to from x29, if it is a stack pointer and that is known. It is an error
    /// if a later branch to the code before this shows otherwise.
    #[track_caller]
    pub(crate) fn rely_on_depth(&mut self, base: XReg) -> Option<i64> {
        let (flow, buffer) = self.raw.followed();
        let (state, location) = (flow.state, Location::caller());
        let (at, frames) = (buffer.cursor(), state.frames);
        flow.depth_uses.push(DepthUse {
            at,
            frames,
            location,
        });
        // With nothing pushed, no callee can have dropped anything.
        let floor = state.frame().and_then(|id| flow.frame(id).floor);
        let at_floor = (floor.map(i64::from)).filter(|&it| state.stack.likely_depth() == Some(it));
        let depth = state.stack.depth().or(at_floor)?;
        match base {
            _ if base == state.pointer => Some(depth),
            SP => Some(depth + state.stack.sp_distance()?),
            _ => None,
        }
    }

    /// Checks that the `bytes` at `start`, which a macro accesses piece by piece, do not run from
    /// an ordinary frame's locals into its saved x29.
    pub(crate) fn check_block(&mut self, start: Mem, bytes: i64) {
        let (base, pointer) = (start.base(), self.stack_pointer());
        let is_on_stack = self.raw.buffer.is_followed() && (base == FP || base == pointer);
        if let (true, MemMode::Offset(offset)) = (is_on_stack, start.mode()) {
            let (flow, buffer) = self.raw.followed();
            let from_fp = if base == FP {
                Some(0)
            } else {
                flow.state.stack.depth()
            };
            if let Some(offset) = from_fp.and_then(|from_fp| from_fp.checked_add(offset)) {
                flow.note_frame_access(buffer.cursor(), (offset, bytes));
            }
        }
    }
}
