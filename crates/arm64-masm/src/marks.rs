//! Passing the marks that were made before a macro on to its access or call.

use alloc::vec::Vec;

use arm64_asm::internal::{effects_of_word, reference_of_word};
use arm64_asm::{ErrorKind, Reference};

use crate::MacroAssembler;

/// The marks that were made just before a macro; see [`MacroAssembler::waiting_marks`].
#[derive(Clone, Copy, Debug)]
#[must_use = "give it to `move_marks` or `mark_accesses`"]
pub struct WaitingMarks {
    /// The identity of the code.
    owner: u64,
    /// The offset at which the macro starts.
    start: u32,
    /// The assembler's count of marks at that time.
    marks_made: u32,
    /// The index of the first of them.
    first: usize,
}

/// Whether `word` loads or stores. A literal is part of the code, so its load cannot fault.
fn can_fault(word: u32) -> bool {
    effects_of_word(word).memory().is_some()
        && reference_of_word(word) != Some(Reference::Literal19)
}

impl MacroAssembler {
    /// The [marks](arm64_asm::Emitter::mark) that wait for the next instruction, which may be none.
    /// A [trap site](arm64_asm::Emitter::trap_site) counts as one, and so does a
    /// [stack map](Self::stack_map).
    ///
    /// A macro of your own asks for them before it emits anything, and later gives them to
    /// [`move_marks`](Self::move_marks) or [`mark_accesses`](Self::mark_accesses). It is an error
    /// to make another mark between the two calls.
    #[inline]
    pub fn waiting_marks(&self) -> WaitingMarks {
        let buffer = &self.raw.buffer;
        WaitingMarks {
            owner: buffer.identity(),
            start: buffer.cursor(),
            marks_made: self.raw.marks_made,
            first: buffer.waiting_marks(),
        }
    }

    /// Makes `marks` wait for the next instruction, as if they had been made here. If a macro
    /// comes next, it passes them on to its own access or call.
    #[inline]
    #[track_caller]
    pub fn move_marks(&mut self, marks: WaitingMarks) {
        if self.raw.buffer.has_mark(marks.first) && self.admit_marks("move_marks", marks) {
            self.raw.buffer.move_marks(marks.first);
        }
    }

    /// Puts `marks` on every load and store that has been emitted since they were
    /// [asked for](Self::waiting_marks), other than loads of literals. If there is none, they stay.
    ///
    /// The accesses are found in the emitted words, so those of inner macros count too.
    #[inline]
    #[track_caller]
    pub fn mark_accesses(&mut self, marks: WaitingMarks) {
        if self.raw.buffer.has_mark(marks.first) {
            self.find_and_mark(marks);
        }
    }

    /// Takes the waiting marks out of the code, for an instruction that may be in cold code.
    #[cfg(feature = "runtime")]
    pub(crate) fn take_waiting_marks(&mut self) -> Vec<arm64_asm::Mark> {
        let buffer = &mut self.raw.buffer;
        buffer.take_marks(buffer.waiting_marks())
    }

    #[inline(never)]
    #[track_caller]
    fn find_and_mark(&mut self, marks: WaitingMarks) {
        if !self.admit_marks("mark_accesses", marks) {
            return;
        }
        let offsets = self.accesses_from(marks.start);
        self.raw.buffer.place_marks(marks.first, &offsets);
    }

    /// Whether a stack map is among `marks`.
    #[cfg(feature = "runtime")]
    pub(crate) fn has_stack_map(&self, marks: WaitingMarks) -> bool {
        self.raw.buffer.stack_map_among(marks.first).is_some()
    }

    /// The offsets of the loads and stores from `start` on. A coverage counter's are left out.
    pub(crate) fn accesses_from(&self, start: u32) -> Vec<u32> {
        let increments = &self.raw.increments;
        (self.raw.buffer.instructions_from(start))
            .filter(|&(at, word)| can_fault(word) && increments.end_of(at).is_none())
            .map(|(at, _)| at)
            .collect()
    }

    /// Whether `marks` are still the last marks of this code. It is an error of `user` if not.
    #[track_caller]
    fn admit_marks(&mut self, user: &str, marks: WaitingMarks) -> bool {
        let cause = if marks.owner != self.raw.buffer.identity() {
            "the marks are of another assembler, or from before a finish or reset"
        } else if marks.marks_made != self.raw.marks_made {
            "another mark has been made since `waiting_marks`; make it afterwards"
        } else {
            return true;
        };
        self.raw.buffer.fail(
            ErrorKind::UnbalancedScope,
            format_args!("`{user}`: {cause}"),
        );
        false
    }
}
