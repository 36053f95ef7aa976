//! Carrying the state along branches, to the labels that they lead to.

use arm64_asm::internal::Buffer;
use arm64_asm::operand::Label;

use super::state::{Frames, Reach, State, are_unlike};
use super::{Flow, Stack};
use crate::stack::Untouched;
use crate::words::NOP;

/// What the branches to an unbound label agree on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    /// An index into the remembered states.
    state: u32,
    /// That of a state which is known to add nothing to it: the last branch's.
    joined: u32,
    /// The offset of the first of them.
    at: u32,
    /// Whether they all have the same stack pointer selected. A call says nothing about that.
    has_pointer: bool,
    is_call: bool,
    /// Whether they are all calls, or in code that the unwinder was told has no frame.
    is_frameless: bool,
    /// Whether two of them are known to come from different frames.
    pub has_unlike_frames: bool,
}

impl Flow {
    /// An index for `state`. Neighbouring branches mostly share one.
    pub(super) fn remember(&mut self, state: State) -> u32 {
        if self.states.last() != Some(&state) {
            self.states.push(state);
        }
        self.states.len() as u32 - 1
    }

    #[inline]
    fn current_index(&mut self) -> u32 {
        match self.state_index {
            Some(index) => index,
            None => {
                let index = self.remember(self.state);
                *self.state_index.insert(index)
            }
        }
    }

    /// As `note_arrival`, for a branch in the current state.
    #[inline]
    pub(super) fn note_branch(&mut self, label: u32, at: u32) {
        let state = self.current_index();
        let is_frameless = !self.state.has_frame && !self.description.has_frame();
        match self.arrival_mut(label) {
            slot @ None => {
                *slot = Some(Arrival {
                    state,
                    joined: state,
                    at,
                    has_pointer: true,
                    is_call: false,
                    is_frameless,
                    has_unlike_frames: false,
                });
                if let Some(id) = self.state.frame() {
                    self.frame_mut(id).waiting_labels += 1;
                }
            }
            Some(earlier) if earlier.joined == state && !earlier.is_call => {
                earlier.is_frameless &= is_frameless;
            }
            Some(_) => self.join_branch(label, at, state),
        }
    }

    /// Adds a branch in the current state, which has the index `state`, to earlier ones.
    #[inline(never)]
    fn join_branch(&mut self, label: u32, at: u32, state: u32) {
        self.note_arrival(label, at, self.state, false);
        if let Some(arrival) = self.arrival_mut(label) {
            arrival.joined = state;
        }
    }

    #[inline]
    fn arrival_mut(&mut self, label: u32) -> &mut Option<Arrival> {
        let label = label as usize;
        if self.arrivals.len() <= label {
            self.arrivals.resize(label + 16, None);
        }
        &mut self.arrivals[label]
    }

    /// Notes that the instruction at `at` leads to the label of this index, in `state`.
    pub(super) fn note_arrival(&mut self, label: u32, at: u32, mut state: State, is_call: bool) {
        let (mut first, mut has_pointer, mut are_calls) = (at, !is_call, is_call);
        let mut is_frameless = is_call || (!state.has_frame && !self.description.has_frame());
        let (mut has_unlike_frames, mut known) = (false, None);
        if let Some((earlier, before)) = self.take_arrival(label) {
            has_unlike_frames = earlier.has_unlike_frames;
            has_pointer &= earlier.has_pointer && before.pointer == state.pointer;
            (first, are_calls) = (earlier.at, are_calls && earlier.is_call);
            is_frameless &= earlier.is_frameless;
            if before != state {
                has_unlike_frames |= are_unlike(before.frames, state.frames, &self.frames);
                state = before.join(&state, &self.frames);
            }
            known = Some(earlier.state).filter(|&index| self.states[index as usize] == state);
        }
        if let Some(id) = state.frame() {
            self.frame_mut(id).waiting_labels += 1;
        }
        let state = known.unwrap_or_else(|| self.remember(state));
        *self.arrival_mut(label) = Some(Arrival {
            state,
            joined: state,
            at: first,
            has_pointer,
            is_call: are_calls,
            is_frameless,
            has_unlike_frames,
        });
    }

    /// What the branches so far bring to the label of this index, which is unbound.
    pub(super) fn arriving_state(&self, label: u32) -> Option<State> {
        let arrival = (*self.arrivals.get(label as usize)?)?;
        Some(self.states[arrival.state as usize])
    }

    pub(super) fn has_branch_to(&self, label: u32) -> bool {
        matches!(self.arrivals.get(label as usize), Some(Some(arrival)) if !arrival.is_call)
    }

    pub(super) fn take_arrival(&mut self, label: u32) -> Option<(Arrival, State)> {
        let arrival = self.arrivals.get_mut(label as usize)?.take()?;
        let mut state = self.states[arrival.state as usize];
        if let Some(id) = state.frame() {
            self.frame_mut(id).waiting_labels -= 1;
        }
        if arrival.at < self.last_moving_loop {
            state.stack = Stack::UNKNOWN;
        } else if arrival.at < self.last_growing_loop {
            state.stack.doubt();
        }
        while let Reach::Presumed(origin) = state.reach {
            match self.presumptions.get(&origin).and_then(|it| it.confirmed) {
                Some(reach) => state.reach = reach,
                None => break,
            }
        }
        Some((arrival, state))
    }

    /// Takes the state of the branches to `label`, which has this index and is at the cursor.
    #[inline(always)]
    #[track_caller]
    pub(super) fn bind(&mut self, buffer: &mut Buffer, label: Label, index: u32) {
        self.catch_up(buffer);
        if self.trap_sites.resume_at(index) {
            self.check_trap_sites(buffer);
        }
        let cursor = buffer.cursor();
        let arrival = self.arrivals.get(index as usize).copied().flatten();
        match arrival {
            // Mostly nothing has changed since the branches.
            Some(arrival) if self.is_unchanged_since(arrival) => {
                self.arrivals[index as usize] = None;
                if let Some(id) = self.state.frame() {
                    self.frame_mut(id).waiting_labels -= 1;
                }
            }
            _ => self.join_at_label(buffer, index),
        }
        self.note_label(label, cursor);
    }

    /// Notes that `label` has been bound, and has the current state.
    #[inline(always)]
    pub(super) fn note_label(&mut self, label: Label, cursor: u32) {
        // Any label may turn out to be the head of a loop.
        self.untouched = Untouched::UNKNOWN;
        (self.last_label, self.last_entry, self.derived) = (Some(label), cursor, None);
        if self.state_index.is_none() || self.state_index != self.head_index {
            self.note_head(cursor);
        }
        debug_assert!(self.label_heads.last().map(|last| last.1) == Some(self.head()));
    }

    #[inline(never)]
    pub(super) fn note_head(&mut self, cursor: u32) {
        if (self.label_heads.last()).is_none_or(|&(_, last)| last != self.head()) {
            self.label_heads.push((cursor, self.head()));
        }
        self.head_index = self.state_index;
    }

    fn is_unchanged_since(&self, arrival: Arrival) -> bool {
        self.state_index == Some(arrival.state)
            && !arrival.is_call
            && arrival.at >= self.last_growing_loop
    }

    #[inline(never)]
    #[track_caller]
    fn join_at_label(&mut self, buffer: &mut Buffer, index: u32) {
        self.state_index = None;
        let (cursor, follows_jump) = (buffer.cursor(), self.state.reach == Reach::None);
        let arrival = self.take_arrival(index);
        match arrival {
            Some((arrival, state)) if follows_jump => self.arrive_after_jump(arrival, state),
            Some((_, state)) => self.merge(state),
            None if follows_jump => {
                self.presume();
                self.note_guess(cursor);
            }
            None if self.follows_call(buffer) => {
                if self.state.reach == Reach::Proven {
                    (self.state.reach, self.after_call) = (Reach::Presumed(cursor), Some(cursor));
                }
                self.state.stack.doubt();
            }
            None => {}
        }
        if arrival.is_none_or(|(arrival, _)| arrival.is_call) {
            self.function_label = Some(cursor);
        }
        let is_unchanged = arrival.is_none() && self.state_stands_at == self.path_end;
        if follows_jump && !is_unchanged && cursor % 4 == 0 {
            self.describe_label(
                buffer,
                arrival.is_some_and(|(arrival, _)| arrival.is_frameless),
            );
        }
    }

    /// Whether only padding has come since a call, which may be one that never returns.
    fn follows_call(&self, buffer: &Buffer) -> bool {
        let since = self.call_end.filter(|&end| end > self.last_entry);
        let words = since.and_then(|end| buffer.words().get(end as usize / 4..));
        words.is_some_and(|words| words.iter().all(|&word| u32::from_le_bytes(word) == NOP))
    }

    /// Joins the path of a branch to the one that arrives here anyway, if there is one.
    pub(super) fn merge(&mut self, state: State) {
        self.state_index = None;
        match self.state.reach {
            Reach::None => self.state = state,
            _ if self.state == state => {}
            // What a mistake did to the state must not hide the branch that proves it.
            Reach::Presumed(origin)
                if state.reach != self.state.reach
                    && (self.presumptions.get(&origin)).is_some_and(|it| it.doubt.is_some()) =>
            {
                self.state = state;
            }
            _ => self.state = self.state.join(&state, &self.frames),
        }
    }

    fn arrive_after_jump(&mut self, arrival: Arrival, state: State) {
        let is_new = |at: Option<u32>| at.is_some_and(|at| at >= self.path_end);
        let declared = self.declared;
        // Outside a frame, choosing a stack pointer is a setting for all the code that follows.
        let is_overruled = is_new(declared.pointer_at)
            || (!state.has_frame && declared.pointer_at.is_some_and(|at| at > arrival.at));
        let has_frame = state.has_frame || (declared.has_frame && is_new(declared.has_frame_at));
        self.state = State { has_frame, ..state };
        if is_overruled || !arrival.has_pointer {
            self.select(declared.pointer);
        }
    }

    /// Guesses the state at a label that no branch has led to: the head of a loop that is entered
    /// at its end, a catch block, or the next function. A function goes on while its `Frame` is
    /// held, or one of its branches waits for a label.
    fn presume(&mut self) {
        let is_jumped_over = self.state_stands_at == self.path_end && self.state.frame().is_some();
        if !is_jumped_over || self.declared.pointer_at >= Some(self.path_end) {
            self.select(self.declared.pointer);
        }
        let Some(id) = self.state.frame() else {
            if self.state_stands_at != self.path_end {
                self.state.frames = Frames::Unknown;
            }
            return;
        };
        let frame = self.frame(id);
        if !frame.is_held && frame.waiting_labels == 0 {
            let is_declared = self.declared.has_frame_at >= Some(self.path_end);
            self.state = State {
                reach: Reach::None,
                frames: Frames::Unknown,
                has_frame: self.declared.has_frame && is_declared,
                stack: Stack::UNKNOWN,
                ..self.state
            };
        }
    }

    /// Notes that execution does not go on from the last instruction.
    pub(super) fn end_path(&mut self) {
        if self.state.reach != Reach::None {
            self.path_end = self.position;
        }
        (self.state.reach, self.last_entry) = (Reach::None, self.position);
        self.state.stack.forget_items();
        self.state_index = None;
    }

    /// As `end_path`, with `state` for what may be presumed to follow.
    pub(super) fn end_path_in(&mut self, state: State) {
        self.state = State {
            reach: self.state.reach,
            ..state
        };
        self.end_path();
    }

    /// Notes that an instruction comes, whether a path leads to it or not.
    pub(super) fn begin_instruction(&mut self) {
        if self.state.reach == Reach::None {
            (self.state.reach, self.state_index) = (Reach::Presumed(self.last_entry), None);
        }
    }
}
