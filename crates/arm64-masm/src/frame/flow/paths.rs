//! The checks that wait for the end, when every branch is known.
//!
//! Losing a register is an error only if the code goes on to need it. So the macro that loses one
//! leaves a *question*, and the paths from there are searched. Each search stops where an earlier
//! one for the same register has been, so that all of them together take linear time.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::Location;

use arm64_asm::ErrorKind;
use arm64_asm::internal::Buffer;
use arm64_asm::operand::{Label, VReg, XReg};

use super::flags::LostFlags;
use super::word::{self, Action, Effect, LR, SP};
use crate::watch::Increments;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    /// x30 is overwritten where no frame is known. If `is_strict`, a path that cannot be followed
    /// to its end is taken to need it.
    ReturnAddress { is_strict: bool },
    /// A scratch register is overwritten that is acquired for these offsets.
    Acquired(XReg, Range<u32>),
    /// A result is in a register that leaving the exit frame restores.
    Result(VReg),
}

#[derive(Clone, Debug)]
struct Question {
    loss: Loss,
    /// The offset after the loss.
    at: u32,
    user: &'static str,
    location: &'static Location<'static>,
}

/// Each list is in the order of its offsets.
#[derive(Debug, Default)]
pub(super) struct Questions {
    losses: Vec<Question>,
    /// Where a macro passes on or saves the return address.
    pub return_address_uses: Vec<u32>,
    /// Where an exit frame begins to be left.
    pub exit_frame_ends: Vec<u32>,
    /// The jump of each jump table, with each of its labels.
    pub cases: Vec<(u32, Label)>,
    /// Where a macro was told that streaming mode is off.
    pub not_streaming: Vec<(u32, &'static Location<'static>)>,
    pub lost_flags: LostFlags,
}

/// Where the jump at `at` may go, if it is that of a jump table.
pub(super) fn cases_of(
    at: u32,
    cases: &[(u32, Label)],
    buffer: &Buffer,
) -> impl Iterator<Item = u32> {
    let cases = &cases[cases.partition_point(|&(jump, _)| jump < at)..];
    (cases.iter().take_while(move |&&(jump, _)| jump == at))
        .filter_map(|&(_, label)| buffer.offset_of(label))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Go,
    Stop,
    Found,
}

struct Search<'a> {
    buffer: &'a Buffer,
    increments: &'a Increments,
    cases: &'a [(u32, Label)],
    /// For each word, a bit for each kind of search that has been there, and where the last of them
    /// started.
    visited: Vec<(u64, u32)>,
    pending: Vec<i64>,
    has_met_earlier_search: bool,
}

/// The bits of `visited` that are no general register's. The vector registers have those from 32.
const STREAMING: u8 = word::FP;
const STRICT: u8 = SP;

impl Search<'_> {
    /// Follows every path from `start`, and returns the first offset for which `visit` says
    /// `Found`. Where a path runs into data or out of the code, `visit` gets no word.
    fn run(
        &mut self,
        kind: u8,
        start: u32,
        mut visit: impl FnMut(u32, Option<(u32, Effect)>) -> Step,
    ) -> Option<u32> {
        self.pending.clear();
        self.pending.push(start.into());
        self.has_met_earlier_search = false;
        while let Some(next) = self.pending.pop() {
            let at = next as u32;
            let Some(word) = self.instruction_at(next) else {
                match visit(at, None) {
                    Step::Found => return Some(at),
                    _ => continue,
                }
            };
            let (kinds, last_start) = &mut self.visited[at as usize / 4];
            if *kinds & 1 << kind != 0 {
                self.has_met_earlier_search |= *last_start != start;
                continue;
            }
            (*kinds, *last_start) = (*kinds | 1 << kind, start);
            let mut cases = cases_of(at, self.cases, self.buffer).peekable();
            if cases.peek().is_some() {
                self.pending.extend(cases.map(i64::from));
                continue;
            }
            (self.pending).extend(self.buffer.resume_offsets(at..at + 4).map(i64::from));
            let effect = word::decode(word);
            match (visit(at, Some((word, effect))), effect.action) {
                (Step::Found, _) => return Some(at),
                (Step::Stop, _) => {}
                (_, Action::Jump(distance)) => self.pending.push(next + distance),
                (_, Action::Branch(distance)) => self.pending.extend([next + distance, next + 4]),
                (_, Action::Call(Some(distance))) if kind == STREAMING => {
                    self.pending.extend([next + distance, next + 4]);
                }
                (_, Action::IndirectJump | Action::Return | Action::Trap | Action::Breakpoint) => {}
                // A coverage counter restores its registers, so what was lost in them still is.
                _ => (self.pending).push(self.increments.end_of(at).map_or(next + 4, i64::from)),
            }
        }
        None
    }

    fn instruction_at(&self, at: i64) -> Option<u32> {
        self.buffer.instruction_at(u32::try_from(at).ok()?)
    }

    /// Where the code returns with what the call at `start` left in x30.
    fn return_without_address(&mut self, start: u32, is_strict: bool, uses: &[u32]) -> Option<u32> {
        let end = self.buffer.cursor();
        self.run(if is_strict { STRICT } else { LR }, start, |at, word| {
            let effect = word.map(|(_, effect)| (effect.action, effect.writes & 1 << LR != 0));
            match effect {
                _ if uses.binary_search(&at).is_ok() => Step::Found,
                Some((Action::Return, _)) => Step::Found,
                Some((Action::IndirectJump, _)) if is_strict => Step::Found,
                None if is_strict && at >= end => Step::Found,
                Some((Action::Call(_), _) | (_, false)) => Step::Go,
                _ => Step::Stop,
            }
        })
    }

    /// Where the code reads `register` while it is acquired, before it writes it.
    fn stale_read(&mut self, start: u32, register: u8, acquired: &Range<u32>) -> Option<u32> {
        self.run(register, start, |at, word| {
            let Some((_, effect)) = word.filter(|_| acquired.contains(&at)) else {
                return Step::Stop;
            };
            match effect.action {
                // Macros save an acquired register whether it has a value or not.
                Action::Access(access) if access.may_store && access.base == SP => Step::Go,
                _ if effect.reads & 1 << register != 0 => Step::Found,
                Action::Call(_) => Step::Stop,
                _ if effect.writes & 1 << register != 0 => Step::Stop,
                _ => Step::Go,
            }
        })
    }

    /// Where the exit frame is left, if no path uses `vector` before that.
    fn unused_result(&mut self, start: u32, vector: u8, ends: &[u32]) -> Option<u32> {
        let mut end = None;
        let used = self.run(32 + vector, start, |at, word| match word {
            _ if ends.binary_search(&at).is_ok() => {
                end = Some(at);
                Step::Stop
            }
            Some((word, effect)) => match effect.action {
                Action::Call(_) | Action::IndirectJump => Step::Found,
                _ if word::may_use_vector(word, vector) => Step::Found,
                _ => Step::Go,
            },
            None => Step::Stop,
        });
        end.filter(|_| used.is_none() && !self.has_met_earlier_search)
    }

    /// The first of `uses` that the code reaches in streaming mode.
    fn streaming<T: Copy>(&mut self, uses: &[(u32, T)]) -> Option<(u32, T)> {
        let find = |at| uses.binary_search_by_key(&at, |&(at, _)| at).ok();
        let is_switch = |word, is_on| word::decode(word).action == Action::SetStreaming(is_on);
        let buffer = self.buffer;
        let mut starts = (buffer.instructions_from(0)).filter(|&(_, word)| is_switch(word, true));
        let at = starts.find_map(|(start, _)| {
            self.run(STREAMING, start, |at, word| match word {
                _ if at != start && find(at).is_some() => Step::Found,
                Some((word, _)) if is_switch(word, false) => Step::Stop,
                _ => Step::Go,
            })
        })?;
        Some(uses[find(at)?])
    }
}

impl Questions {
    pub fn clear(&mut self) {
        self.losses.clear();
        self.return_address_uses.clear();
        self.exit_frame_ends.clear();
        self.cases.clear();
        self.not_streaming.clear();
        self.lost_flags.returns.clear();
        self.lost_flags.restores.clear();
    }

    #[track_caller]
    pub fn ask(&mut self, loss: Loss, at: u32, user: &'static str) {
        let location = Location::caller();
        self.losses.push(Question {
            loss,
            at,
            user,
            location,
        });
    }

    /// Says for which offsets `register` was acquired.
    pub fn note_release(&mut self, register: XReg, acquired: Range<u32>) {
        let since = self.losses.iter_mut().rev();
        for question in since.take_while(|question| question.at > acquired.start) {
            if matches!(question.loss, Loss::Acquired(lost, _) if lost == register) {
                question.loss = Loss::Acquired(register, acquired.clone());
            }
        }
    }

    /// Searches the finished code, and records the first error.
    pub fn answer(&mut self, buffer: &mut Buffer, increments: &Increments) {
        let has_streaming = !self.not_streaming.is_empty() && buffer.may_have_smstart();
        let has_losses = !self.losses.is_empty() || has_streaming;
        let has_calls = !self.lost_flags.returns.is_empty();
        if !(has_losses || has_calls) || buffer.error().is_some() {
            return;
        }
        buffer.resolve_early();
        buffer.resolve_trap_sites();
        if has_calls {
            self.lost_flags.check(buffer, &self.cases);
        }
        if !has_losses {
            return;
        }
        let mut search = Search {
            buffer,
            increments,
            cases: &self.cases,
            visited: vec![(0, 0); buffer.words().len()],
            pending: Vec::new(),
            has_met_earlier_search: false,
        };
        let lost = self.losses.iter().find_map(|question| {
            let start = question.at;
            let needed = match &question.loss {
                &Loss::ReturnAddress { is_strict } => {
                    search.return_without_address(start, is_strict, &self.return_address_uses)
                }
                Loss::Acquired(register, range) => {
                    search.stale_read(start, register.number(), range)
                }
                Loss::Result(vector) => {
                    search.unused_result(start, vector.number(), &self.exit_frame_ends)
                }
            };
            Some((question, needed?))
        });
        let streaming = has_streaming.then(|| search.streaming(&self.not_streaming));
        if let Some((question, needed)) = lost {
            question.report(buffer, needed);
        } else if let Some(Some((at, location))) = streaming {
            let message = format_args!(
                "this macro chose an instruction that streaming mode forbids, and a later \
                 `smstart` leads here; emit the code after that `smstart`, or `smstop` first"
            );
            buffer.fail_at(ErrorKind::InvalidOperand, at, location, message);
        }
    }
}

impl Question {
    fn report(&self, buffer: &mut Buffer, needed: u32) {
        let user = self.user;
        let mut fail = |message: core::fmt::Arguments<'_>| {
            buffer.fail_at(ErrorKind::InvalidOperand, self.at, self.location, message);
        };
        match self.loss {
            Loss::ReturnAddress { .. } => fail(format_args!(
                "`{user}` would lose the return address, which is needed at offset {needed:#x}: \
                 enter a frame, declare your own with `set_has_frame`, or preserve x30"
            )),
            Loss::Acquired(register, _) => fail(format_args!(
                "`{user}` overwrites the acquired scratch register {register}, which is read again \
                 at offset {needed:#x}: keep the value in the frame"
            )),
            Loss::Result(vector) => fail(format_args!(
                "the result of `{user}` in {vector} is lost: the exit frame saves that register, \
                 and restores it at offset {needed:#x}; store the result or move it first"
            )),
        }
    }
}
