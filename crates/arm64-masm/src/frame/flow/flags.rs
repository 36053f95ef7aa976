//! Finding code that reads the flags after a call has lost them.
//!
//! A function has many calls, so this is quicker than the other [searches](super::paths): it passes
//! over most words by their top bits, and keeps its memory.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::effects::{Flow, Register};
use arm64_asm::internal::{Buffer, Outline, effects_of_word, forms, reference_of_word};
use arm64_asm::operand::{Cond, Label, Operand};

use super::paths::cases_of;
use crate::words::is_one_of;

/// The most words that one step passes over, so that many labels among them take linear time.
const LONGEST_STEP: usize = 64;

#[derive(Debug, Default)]
pub(crate) struct LostFlags {
    /// The offset after each call, and who made that.
    pub returns: Vec<(u32, &'static Location<'static>)>,
    /// In order, each offset at which a macro saves the flags, and the one by which it has restored them.
    pub restores: Vec<(u32, u32)>,
    /// For each word, whether a step has started there.
    visited: Vec<bool>,
    pending: Vec<u32>,
}

impl LostFlags {
    /// Searches the resolved code, and records the first error.
    pub(super) fn check(&mut self, buffer: &mut Buffer, cases: &[(u32, Label)]) {
        self.visited.clear();
        self.visited.resize(buffer.words().len(), false);
        for index in 0..self.returns.len() {
            let (start, location) = self.returns[index];
            if self.are_read_from(start, buffer, cases) {
                let message = format_args!(
                    "this call loses the flags, and the code goes on to read them: compare after \
                     the call, or keep the outcome by `cset`"
                );
                let kind = ErrorKind::InvalidOperand;
                return buffer.fail_at(kind, start - 4, location, message);
            }
        }
    }

    /// Whether some path from `start` reads the flags before it sets them.
    fn are_read_from(&mut self, start: u32, buffer: &Buffer, cases: &[(u32, Label)]) -> bool {
        self.pending.clear();
        self.pending.push(start);
        while let Some(at) = self.pending.pop() {
            let Some(word) = buffer.instruction_at(at) else {
                continue;
            };
            if core::mem::replace(&mut self.visited[at as usize / 4], true) {
                continue;
            }
            if Outline::ignores_flags(word) {
                let words = buffer.words()[at as usize / 4..].iter().take(LONGEST_STEP);
                let passed =
                    words.take_while(|&&it| Outline::ignores_flags(u32::from_le_bytes(it)));
                let end = at + 4 * passed.count() as u32;
                self.pending.extend(buffer.resume_offsets(at..end));
                self.pending.push(end);
                continue;
            }
            self.pending.extend(buffer.resume_offsets(at..at + 4));
            if let Ok(index) = self.restores.binary_search_by_key(&at, |it| it.0) {
                self.pending.push(self.restores[index].1);
                continue;
            }
            let effects = effects_of_word(word);
            if effects.reads().contains(Register::Flags) && depends_on_flags(word) {
                return true;
            }
            if effects.writes().contains(Register::Flags) {
                continue;
            }
            let target = || {
                let distance = reference_of_word(word)?.decode(word);
                u32::try_from(i64::from(at) + distance).ok()
            };
            match effects.flow() {
                Flow::Next | Flow::SystemCall => self.pending.push(at + 4),
                Flow::Branch => self.pending.extend(target().into_iter().chain([at + 4])),
                Flow::Jump => self.pending.extend(target()),
                Flow::IndirectJump => self.pending.extend(cases_of(at, cases, buffer)),
                _ => {}
            }
        }
        false
    }
}

/// Whether it matters to `word`, which reads the flags, what they are.
#[cold]
fn depends_on_flags(word: u32) -> bool {
    !only_keeps_flags(word) && !matches!(condition_of(word), Some(Cond::Al | Cond::Nv))
}

fn condition_of(word: u32) -> Option<Cond> {
    let branches = [
        &forms::B_COND_COND_DESTINATION,
        &forms::BC_COND_COND_DESTINATION,
    ];
    let others = [
        &forms::CSEL_REG_REG_REG_COND,
        &forms::CSINC_REG_REG_REG_COND,
        &forms::CSINV_REG_REG_REG_COND,
        &forms::CSNEG_REG_REG_REG_COND,
        &forms::CCMN_REG_REG_NZCV_COND,
        &forms::CCMN_REG_IMM_NZCV_COND,
        &forms::CCMP_REG_REG_NZCV_COND,
        &forms::CCMP_REG_IMM_NZCV_COND,
        &forms::FCCMP_FP_REG_FP_REG_NZCV_COND,
        &forms::FCCMPE_FP_REG_FP_REG_NZCV_COND,
        &forms::FCSEL_FP_REG_FP_REG_FP_REG_COND,
    ];
    let firsts = branches
        .iter()
        .filter_map(|it| Some(it.decode::<2>(word)?[0]));
    let lasts = others
        .iter()
        .filter_map(|it| Some(it.decode::<4>(word)?[3]));
    match firsts.chain(lasts).next()? {
        Operand::Cond(cond) => Some(cond),
        _ => None,
    }
}

/// Whether `word` reads the flags only to keep them. Code saves them by `mrs` whether they are set
/// or not, and the others set some and keep the rest.
fn only_keeps_flags(word: u32) -> bool {
    let keepers = [
        &forms::MRS_REG_SYS_REG,
        &forms::RMIF_REG_IMM_NZCV,
        &forms::SETF8_REG,
        &forms::SETF16_REG,
    ];
    is_one_of(word, &keepers)
}
