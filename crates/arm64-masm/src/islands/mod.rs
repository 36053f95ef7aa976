//! Islands: the veneers and literals that are placed between instructions.
//!
//! **Invariant.** Before each emission there is still room to place every pending veneer and
//! literal within reach of what refers to it.
//!
//! The buffer's window never passes the *deadline*, the last offset at which that holds, so the
//! fast path keeps the invariant without knowing of it. At the window's limit comes a checkpoint:
//! the references whose labels are still unbound join a queue by their reach, and if what comes
//! next would pass the deadline, an island goes first. `queues.rs` argues the deadline. Whatever
//! has a deadline narrows the window, to far less than any reach but that of `cbeq` and its kin, which
//! therefore close it.
//!
//! A reference is looked at once when it joins its queue and once when it leaves, so the work for
//! each does not grow with the number pending. An island takes only those that have used half
//! their reach, and so the next is far off.
//!
//! The labels, marks and comments at the cursor belong to what comes next, and move over the
//! island with it. None is placed inside a block. Nor is one placed inside data, whose length is
//! not known beforehand: everything pending goes before its first byte.

mod place;
mod pool;
mod queues;

use alloc::vec::Vec;

pub(crate) use pool::Literal;
use pool::Pool;
use queues::Queues;

use crate::RawAssembler;

/// What an island must leave room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Next {
    /// So many bytes of code.
    Code(u32),
    /// A block of so many bytes, which fixes the labels at its start.
    Block(u32),
    /// Data of any length.
    Data,
}

impl Next {
    fn bytes(self) -> i64 {
        match self {
            Self::Code(bytes) | Self::Block(bytes) => bytes.into(),
            Self::Data => u32::MAX.into(),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Islands {
    queues: Queues,
    pub pool: Pool,
    pub open_blocks: u32,
    /// From this offset on, the place after a jump is used for an island.
    wanted_from: u32,
    /// But not before this one, the end of a sequence that must stay together.
    kept_until: u32,
    /// The offset after the last jump, where an island needs no jump over it.
    jump_end: Option<u32>,
    /// For each label, the offset of its latest veneer, or 0.
    veneers: Vec<u32>,
}

impl Islands {
    #[inline]
    pub fn new() -> Self {
        Self {
            queues: Queues::default(),
            pool: Pool::default(),
            open_blocks: 0,
            wanted_from: u32::MAX,
            kept_until: 0,
            jump_end: None,
            veneers: Vec::new(),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.queues.clear();
        self.pool.clear();
        self.veneers.clear();
        (self.open_blocks, self.wanted_from, self.kept_until) = (0, u32::MAX, 0);
        self.jump_end = None;
    }

    #[inline(always)]
    pub fn keep_until(&mut self, offset: u32) {
        self.kept_until = self.kept_until.max(offset);
    }

    /// Notes a jump that ends at `cursor`, and says whether an island is wanted there.
    #[inline(always)]
    pub fn note_jump(&mut self, cursor: u32) -> bool {
        self.jump_end = Some(cursor);
        cursor >= self.wanted_from
    }

    /// Whether a jump ends at `cursor`, or the island after one.
    pub fn follows_jump(&self, cursor: u32) -> bool {
        self.jump_end == Some(cursor)
    }

    /// Notes that execution may arrive at the cursor, whatever the instruction before it.
    pub fn note_entry(&mut self) {
        self.jump_end = None;
    }
}

impl RawAssembler {
    /// Restores the invariant for what comes `next`, and opens a window.
    #[track_caller]
    pub(crate) fn checkpoint(&mut self, next: Next) {
        if self.buffer.error().is_some() {
            return;
        }
        self.islands.queues.collect(&mut self.buffer);
        if self.islands.open_blocks == 0 && self.room().before_deadline() < next.bytes() {
            self.place_island(next);
        }
        if next != Next::Data {
            self.reopen_window();
        }
    }

    /// Uses the place after a jump, where an island costs nothing at run time.
    #[cold]
    #[track_caller]
    pub(crate) fn offer_island(&mut self) {
        let is_free =
            self.islands.open_blocks == 0 && self.buffer.cursor() >= self.islands.kept_until;
        if !is_free || self.buffer.error().is_some() {
            return;
        }
        self.islands.queues.collect(&mut self.buffer);
        if self.room().before_wanted() <= 0 {
            self.place_island(Next::Code(4));
        }
        self.reopen_window();
    }

    fn room(&self) -> queues::Room {
        self.islands
            .queues
            .room(self.buffer.cursor(), &self.islands.pool)
    }

    fn reopen_window(&mut self) {
        let (cursor, room) = (i64::from(self.buffer.cursor()), self.room());
        let offset = |room: i64| (cursor + room).clamp(0, u32::MAX.into()) as u32;
        self.islands.wanted_from = offset(room.before_wanted());
        self.buffer.open_window(match self.islands.open_blocks {
            _ if self.watch.is_some() => 0,
            0 => offset(room.before_deadline()),
            _ => u32::MAX,
        });
    }
}
