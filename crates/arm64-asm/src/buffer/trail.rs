//! The forward references, kept for a sink that follows the control flow.
//!
//! An instruction's word does not say which label it waits for, so the sink learns that here.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::{Buffer, Fixup};
use crate::Reference;

#[derive(Debug)]
pub(super) struct Trail {
    is_followed: bool,
    /// Those that have left the buffer's recent references, and that the sink has not taken. Until
    /// it follows, only the ones whose labels were still unbound.
    settled: VecDeque<Fixup>,
    /// How many of the recent references the sink has taken.
    taken: usize,
    /// Copies of those that have been settled during [`Buffer::watch_references`].
    watched: Option<Vec<Fixup>>,
}

impl Trail {
    #[inline]
    pub const fn new() -> Self {
        Self {
            is_followed: false,
            settled: VecDeque::new(),
            taken: 0,
            watched: None,
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.settled.is_empty() {
            self.settled.clear();
        }
        (self.is_followed, self.taken) = (false, 0);
    }

    #[inline]
    pub fn before_settling(&mut self, recent: &[Fixup]) {
        if let Some(watched) = &mut self.watched {
            watched.extend(recent);
        }
        if self.is_followed {
            self.settled.extend(&recent[self.taken..]);
            self.taken = 0;
        }
    }

    #[inline]
    pub fn note_waiting(&mut self, fixup: Fixup) {
        // Until the sink follows, it cannot tell a second such branch from the first.
        let is_alike = |last: &Fixup| last.label == fixup.label && is_conditional(last);
        let is_repeated = is_conditional(&fixup) && self.settled.back().is_some_and(is_alike);
        if !self.is_followed && !is_repeated {
            self.settled.push_back(fixup);
        }
    }
}

#[inline]
fn is_conditional(fixup: &Fixup) -> bool {
    matches!(fixup.reference, Reference::Branch19 | Reference::Branch14)
}

impl Buffer {
    /// Whether the sink follows the control flow of this piece of code.
    #[inline(always)]
    pub fn is_followed(&self) -> bool {
        self.trail.is_followed
    }

    /// Keeps every forward reference from now on.
    pub fn follow(&mut self) {
        self.trail.is_followed = true;
    }

    /// Begins to keep the forward references for [`references_from`](Self::references_from).
    pub fn watch_references(&mut self) {
        self.trail.watched = Some(Vec::new());
    }

    /// Ends the watch, which began at the offset `start`, and gives the references since.
    pub fn references_from(&mut self, start: u32) -> impl Iterator<Item = Fixup> {
        let settled = self.trail.watched.take().into_iter().flatten();
        let recent = self.recent.iter().rev().copied();
        (settled.filter(move |fixup| fixup.at >= start))
            .chain(recent.take_while(move |fixup| fixup.at >= start))
    }

    /// The oldest forward reference that the sink has not taken. Of those before it began to
    /// follow, there is at least one for each label that was unbound and each way of referring to it.
    #[inline(always)]
    pub fn next_reference(&mut self) -> Option<Fixup> {
        let trail = &mut self.trail;
        trail.settled.pop_front().or_else(|| {
            let fixup = *self.recent.get(trail.taken)?;
            trail.taken += 1;
            Some(fixup)
        })
    }
}
