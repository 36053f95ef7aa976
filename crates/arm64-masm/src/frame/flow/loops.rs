//! Backward branches, which confirm or correct what was assumed at their labels.

use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::Buffer;
use arm64_asm::operand::XReg;

use super::state::{Frames, Reach, are_alike};
use super::{Flow, Stack};
use crate::words::NOP;

/// What a backward branch is compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Head {
    is_proven: bool,
    frames: Frames,
    stack: Stack,
}

/// A label at which the stack pointer was not known.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guess {
    at: u32,
    pointer: XReg,
    head: Head,
    location: &'static Location<'static>,
}

/// A stack map whose slots were given from the stack pointer.
#[derive(Clone, Copy, Debug)]
pub(super) struct DepthUse {
    pub at: u32,
    pub frames: Frames,
    pub location: &'static Location<'static>,
}

impl Flow {
    /// It is an error if a stack map after `target` has relied on a depth that this branch lacks.
    fn check_depth_uses(&self, buffer: &mut Buffer, target: u32, head: Head) {
        let depth = head.stack.likely_depth();
        let later = &self.depth_uses[self.depth_uses.partition_point(|it| it.at < target)..];
        let Some(first) = later.first().filter(|it| it.frames == head.frames) else {
            return;
        };
        if depth.is_some() && depth != self.state.stack.likely_depth() {
            buffer.fail_at(
                ErrorKind::InvalidOperand,
                first.at,
                first.location,
                format_args!(
                    "`stack_map`: a later branch leads here with the stack pointer at another or \
                     an unknown distance from x29; give the slots from x29"
                ),
            );
        }
    }

    pub(super) fn head(&self) -> Head {
        Head {
            is_proven: self.state.reach == Reach::Proven,
            frames: self.state.frames,
            stack: self.state.stack,
        }
    }

    /// Notes that the stack pointer at the label at `at` is a guess.
    #[track_caller]
    pub(super) fn note_guess(&mut self, at: u32) {
        self.guess = Some(Guess {
            at,
            pointer: self.state.pointer,
            head: self.head(),
            location: Location::caller(),
        });
    }

    /// At a jump: notes if the code since a guess has moved the stack pointer that was guessed.
    pub(super) fn check_guess(&mut self) {
        let Some(guess) = self.guess.take() else {
            return;
        };
        let is_guessed = matches!(self.state.reach, Reach::Presumed(_))
            && self.declared.pointer_at < Some(self.path_end)
            && (self.state.pointer, self.state.frames) == (guess.pointer, guess.head.frames);
        if is_guessed && self.state.stack.has_moved_from(guess.head.stack) {
            self.presumptions.entry(guess.at).or_default().moved_guess = Some(guess);
        }
    }

    /// Follows a backward branch to `target`.
    pub(super) fn close_loop(&mut self, buffer: &mut Buffer, target: u32) {
        let after = self.label_heads.partition_point(|&(at, _)| at <= target);
        let head = after.checked_sub(1).map(|index| self.label_heads[index].1);
        let (at_head, frames) = (head.map(|head| head.stack), self.state.frames);
        let stack = at_head.map_or(Stack::UNKNOWN, |at_head| at_head.join(self.state.stack));
        // What was known since the head held only for the first round.
        if at_head != Some(self.state.stack) {
            if let Some(head) = head {
                self.check_depth_uses(buffer, target, head);
            }
            if at_head != Some(stack) {
                self.last_growing_loop = self.position;
                if at_head.is_none_or(|it| it.likely_depth() != stack.likely_depth()) {
                    self.last_moving_loop = self.position;
                }
            }
            self.state.stack = stack;
        }

        // The code there is shared with another frame, which may have no padding.
        let is_other = |head: Head| {
            matches!(head.frames, Frames::Open(_)) && !are_alike(head.frames, frames, &self.frames)
        };
        if frames != Frames::Unknown && head.is_some_and(is_other) {
            let first = self.padding_stores.partition_point(|&at| at < target);
            for at in self.padding_stores.drain(first..) {
                buffer.rewrite(at, NOP);
            }
        }
        if let Some(guess) = self.presumptions.get(&target).and_then(|it| it.moved_guess) {
            let (guessed, selected) = (guess.pointer, self.state.pointer);
            if guessed != selected && self.state.reach == Reach::Proven {
                buffer.fail_at(
                    ErrorKind::InvalidOperand,
                    target,
                    guess.location,
                    format_args!(
                        "no branch had led to this label, so its code uses {guessed} as the stack \
                     pointer, but a later branch has {selected} selected: call `set_stack_pointer` \
                     after binding it"
                    ),
                );
            }
        }
        // A label after a call that heads a loop is reached from that call.
        if self.state.reach == Reach::Presumed(target) && self.after_call == Some(target) {
            self.state.reach = Reach::Proven;
        }

        // Each step leads to an earlier offset, so that following them ends.
        let is_sounder = !matches!(self.state.reach, Reach::Presumed(origin) if origin >= target);
        let confirms = |head: Head| !head.is_proven && are_alike(head.frames, frames, &self.frames);
        if is_sounder && head.is_some_and(confirms) {
            self.presumptions.entry(target).or_default().confirmed = Some(self.state.reach);
        }

        let presumption = self.presumptions.get_mut(&target);
        let Some(doubt) = presumption.and_then(|it| it.doubt.take()) else {
            return;
        };
        match self.state.reach {
            _ if !are_alike(doubt.frames, self.state.frames, &self.frames) => {}
            Reach::Presumed(origin) => {
                self.presumptions
                    .entry(origin)
                    .or_default()
                    .doubt
                    .get_or_insert(doubt);
            }
            _ => doubt.report(buffer),
        }
    }
}
