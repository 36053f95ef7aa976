//! What the unwind steps say at one place, and saying it again at another.
//!
//! The rules are worked out from the steps themselves, so they are right for a frame that the
//! compiler has built and described by hand too.

use alloc::vec::Vec;

use arm64_asm::internal::Buffer;
use arm64_asm::registers::{FP, SP};
use arm64_asm::{SavedReg, UnwindStep};

use super::interner::Interner;
use crate::frame::stand_in::{STAND_IN, record_step};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Rules {
    is_in_function: bool,
    /// The last step that has said where the CFA is.
    cfa: UnwindStep,
    saved: Vec<(SavedReg, i32)>,
    is_signed: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            is_in_function: false,
            cfa: UnwindStep::Cfa {
                base: SP,
                offset: 0,
            },
            saved: Vec::new(),
            is_signed: false,
        }
    }
}

/// Follows the steps, each once.
#[derive(Debug, Default)]
pub(super) struct Tracker {
    /// How many steps have led to `rules`.
    taken: usize,
    rules: Rules,
    remembered: Vec<Rules>,
    /// That of `rules`, once it has been asked for.
    number: Option<u32>,
    known: Interner<Rules>,
}

impl Tracker {
    pub fn clear(&mut self) {
        (self.taken, self.rules, self.number) = (0, Rules::default(), None);
        self.remembered.clear();
        self.known.clear();
    }

    /// The number of the rules at the cursor.
    pub fn current(&mut self, buffer: &Buffer) -> u32 {
        for &(_, step) in &buffer.unwind_steps()[self.taken..] {
            self.take(step);
        }
        *(self.number).get_or_insert_with(|| self.known.number(&self.rules))
    }

    fn take(&mut self, step: UnwindStep) {
        (self.taken, self.number) = (self.taken + 1, None);
        let rules = &mut self.rules;
        match step {
            UnwindStep::Begin | UnwindStep::End => {
                *rules = Rules::default();
                rules.is_in_function = step == UnwindStep::Begin;
                self.remembered.clear();
            }
            UnwindStep::Cfa { .. } | UnwindStep::CfaLoaded { .. } => rules.cfa = step,
            UnwindStep::Saved { register, offset } => {
                rules.saved.retain(|&(other, _)| other != register);
                rules.saved.push((register, offset));
            }
            UnwindStep::Restored(register) => {
                // The saves of a growing frame end with the frame.
                let is_gone =
                    |other| other == register || (register, other) == (FP.into(), STAND_IN);
                rules.saved.retain(|&(other, _)| !is_gone(other));
            }
            UnwindStep::Signed => rules.is_signed = true,
            UnwindStep::Authenticated => rules.is_signed = false,
            UnwindStep::Remember => self.remembered.push(rules.clone()),
            UnwindStep::Recall => *rules = self.remembered.pop().unwrap_or_default(),
            _ => unreachable!("arm64-asm is pinned to a version without {step:?}"),
        }
    }

    /// Records the steps that lead from the rules at the cursor to those of this number.
    #[track_caller]
    pub fn describe(&mut self, number: u32, buffer: &mut Buffer) {
        if self.current(buffer) == number {
            return;
        }
        let (old, new, at) = (&self.rules, self.known.get(number), buffer.cursor());
        // Ending the function would lose what it has remembered. It then describes a leaf instead.
        if !new.is_in_function && self.remembered.is_empty() {
            return buffer.unwind(UnwindStep::End);
        }
        let begin = (!old.is_in_function).then_some(UnwindStep::Begin);
        let restored = (old.saved.iter()).map(|&(register, _)| UnwindStep::Restored(register));
        let saved = |&(register, offset)| UnwindStep::Saved { register, offset };
        let signing = (old.is_signed != new.is_signed).then_some(match new.is_signed {
            true => UnwindStep::Signed,
            false => UnwindStep::Authenticated,
        });
        let steps = begin.into_iter().chain(restored).chain([new.cfa]);
        for step in steps.chain(new.saved.iter().map(saved)).chain(signing) {
            record_step(buffer, at, step);
        }
    }
}
