//! The call or jump with which a macro goes to a VM's function or runtime.

use arm64_asm::prelude::*;

use super::Invoke;
use crate::frame::flow::{FrameKind, Item, Link, Loss, State};
use crate::runtime::layout::WORD;
use crate::stack::slots::round_up;
use crate::{Callee, MacroAssembler, WaitingMarks};

#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    /// The macro's name.
    pub user: &'static str,
    pub how: Invoke,
    /// How many words the callee takes from the stack, if that is a constant.
    pub words: Option<i64>,
    /// They go to the call or the jump.
    pub marks: WaitingMarks,
}

impl MacroAssembler {
    #[track_caller]
    pub(super) fn transfer_to(&mut self, transfer: Transfer, callee: impl Into<Callee>) {
        let (user, before) = (transfer.user, self.frame_state());
        let bytes = transfer.words.map(|words| words * i64::from(WORD));
        self.check_arguments_on_stack(user, before, bytes.unwrap_or(0));
        if transfer.how == Invoke::Jump {
            self.move_marks(transfer.marks);
            return self.tail_call(callee);
        }

        self.zero_frame_padding(before, transfer.marks);
        self.move_marks(transfer.marks);
        self.call(callee);
        self.note_return_address_lost(before, user, false);
        // x0 and x1 have the result.
        let lost = self.acquired_general() & self.caller_saved(Element::D);
        for register in (lost - RegList::from([X0, X1])).general() {
            self.note_loss(Loss::Acquired(register, 0..0), user);
        }
        if let Some(bytes) = bytes {
            self.restore_stack(before, round_up(bytes, self.stack_unit()));
        }
        self.record_exit_frame_again(before);
    }

    /// Comes before the prologue of a frame that may be inside that of `outer`.
    #[track_caller]
    pub(super) fn prepare_outer_frame(&mut self, outer: State) {
        let marks = self.waiting_marks();
        if self.has_stack_map(marks) {
            return self.link_to_next_instruction();
        }
        self.zero_frame_padding(outer, marks);
        self.note_saved_link(outer);
    }

    /// Sets x30 as if this instruction had called the next. It can have a stack map, as a call can.
    #[track_caller]
    pub(super) fn link_to_next_instruction(&mut self) {
        let block = self.begin_exact_block(4);
        self.adr(LR, Relative(4));
        self.end_block(block);
    }

    /// Zeroes the words of an ordinary frame that nothing else writes, before a collector may read
    /// them. It reads none if a stack map is among `marks`.
    #[track_caller]
    pub(super) fn zero_frame_padding(&mut self, state: State, marks: WaitingMarks) {
        if self.has_stack_map(marks) {
            return;
        }
        let Some(frame) = state.frame().map(|id| self.open_frame(id)) else {
            return;
        };
        let (FrameKind::Ordinary(shape), has_padded_locals) = (frame.kind, frame.has_padded_locals)
        else {
            return;
        };
        if let Some(id) = shape.growth() {
            self.growth(id).note_scanned();
        }
        if has_padded_locals {
            self.str(XZR, FP.at(-8));
            self.note_padding_store();
        }
        if shape.saved.len() % 2 == 1 {
            self.str(XZR, FP.at(shape.bytes() - 8));
            self.note_padding_store();
        }
    }

    /// It is an error if the `bytes` on top of the stack are known not to be values.
    #[track_caller]
    fn check_arguments_on_stack(&mut self, user: &str, state: State, bytes: i64) {
        let words = bytes / i64::from(WORD);
        let pushed = self
            .pushed_bytes(state)
            .filter(|pushed| (0..bytes).contains(pushed));
        if let (Some(pushed), Some(FrameKind::Vm)) = (pushed, self.frame_kind(state)) {
            let pushed = pushed / i64::from(WORD);
            return self.refuse_in(
                state,
                format_args!(
                    "`{user}` takes {words} words from the stack, but the frame has {pushed}"
                ),
            );
        }
        let is_no_value = |&(item, _): &(Item, i64)| item != Item::SafepointRegisters;
        let first = self.stack_items(state).find(is_no_value);
        let cause = match first.filter(|&(_, offset)| offset < bytes) {
            None => return,
            Some((Item::Padding, _)) => {
                "the padding of a `push`; on sp, push all the arguments with one `push`"
            }
            Some(_) => "a try handler; push the arguments after it",
        };
        self.refuse(format_args!(
            "`{user}` takes {words} words from the stack, but among them is {cause}"
        ));
    }

    /// The runtime returns to x30, and leaves no frame on its way.
    #[track_caller]
    pub(super) fn check_runtime_can_return(&mut self, user: &str, how: Invoke) {
        let state = self.frame_state();
        if how == Invoke::Jump && state.frame().is_some() && state.link != Link::Set {
            self.refuse_in(
                state,
                format_args!("`{user}` would return with the frame still open; leave that first"),
            );
        }
    }
}
