//! A trap site is a branch to its label, in the state that the faulting instruction finds.
//!
//! That state is noted before the instruction or macro is emitted. A macro may then move the stack
//! pointer or x29 before one of its accesses. This is found when the label is bound, since by then
//! the macro has ended, and what it changed becomes unknown there.

use alloc::vec::Vec;

use arm64_asm::Emitter;
use arm64_asm::internal::{Buffer, effects_of_word};
use arm64_asm::operand::Label;

use super::word::{FP, SP};
use super::{Flow, Frames, Link, Stack};
use crate::RawAssembler;

#[derive(Debug, Default)]
pub(super) struct TrapSites {
    /// By the label's index, whether a site resumes there.
    is_resume: Vec<bool>,
    /// How many of the buffer's requests have been looked at.
    checked: usize,
}

impl TrapSites {
    pub fn clear(&mut self) {
        self.is_resume.clear();
        self.checked = 0;
    }

    #[inline]
    pub fn resume_at(&self, label: u32) -> bool {
        self.is_resume.get(label as usize) == Some(&true)
    }
}

impl Flow {
    /// Corrects the states that the sites so far bring to their labels.
    #[inline(never)]
    pub(super) fn check_trap_sites(&mut self, buffer: &mut Buffer) {
        while let Some((resume, span)) = buffer.trap_request(self.trap_sites.checked) {
            self.trap_sites.checked += 1;
            // Mostly the site is one instruction, so nothing comes before it.
            if span.is_empty() {
                continue;
            }
            let Some(label) = buffer.index_of(resume) else {
                continue;
            };
            let Some(mut state) = self.arriving_state(label) else {
                continue;
            };
            let before_last =
                (buffer.instructions_from(span.start)).take_while(|it| it.0 < span.end);
            let written = before_last.fold(0, |written, (_, word)| {
                written | effects_of_word(word).writes().general_mask()
            });
            if written & (1 << FP | 1 << SP | 1 << state.pointer.number()) == 0 {
                continue;
            }
            state.stack = Stack::UNKNOWN;
            if written & 1 << FP != 0 {
                (state.frames, state.link) = (Frames::Unknown, Link::Set);
            }
            self.note_arrival(label, span.start, state, false);
        }
    }
}

impl RawAssembler {
    /// Makes the next instruction a trap site, and a branch to `resume`.
    #[track_caller]
    pub(crate) fn follow_trap_site(&mut self, resume: Label) {
        self.marks_made = self.marks_made.wrapping_add(1);
        self.buffer.trap_site(resume);
        if self.is_steady() {
            return;
        }
        let (Some(label), None) = (self.buffer.index_of(resume), self.error()) else {
            return;
        };
        // This keeps the state's index, which most sites share.
        if !self.buffer.is_followed() {
            self.follow_to_cursor();
        }
        let (Some(flow), buffer) = (&mut self.flow, &mut self.buffer) else {
            return;
        };
        flow.catch_up(buffer);
        flow.begin_instruction();
        match buffer.offset_of(resume) {
            Some(behind) => {
                flow.state_index = None;
                flow.close_loop(buffer, behind);
            }
            None => {
                flow.note_branch(label, buffer.cursor());
                let is_resume = &mut flow.trap_sites.is_resume;
                if is_resume.len() <= label as usize {
                    is_resume.resize(label as usize + 1, false);
                }
                is_resume[label as usize] = true;
            }
        }
    }
}
