//! The options that must see each instruction before it is emitted.
//!
//! While one is on, the buffer's window stays closed, so that every instruction takes the slow
//! path and comes here. While none is, the fast path does not know of them.

mod blocks;
mod coverage;
mod errata;

use alloc::boxed::Box;
use core::panic::Location;

use arm64_asm::internal::Room;
pub(crate) use coverage::Increments;
pub use coverage::{Coverage, CoverageSite};
pub use errata::Erratum;
pub(crate) use errata::Workarounds;

use crate::islands::Next;
use crate::{MacroAssembler, RawAssembler};

#[derive(Debug, Default)]
pub(crate) struct Watch {
    coverage: coverage::Recorder,
    errata: errata::Workarounds,
    block_counter: Option<blocks::BlockCounter>,
    /// The bytes of the counters that were withdrawn from before blocks of data.
    withdrawn_bytes: u32,
}

impl MacroAssembler {
    /// Changes the options, and stops watching if none is left on.
    fn change_watch<T>(&mut self, change: impl FnOnce(&mut Watch) -> T) -> T {
        let mut watch = self.raw.watch.take().unwrap_or_default();
        let result = change(&mut watch);
        let serves_block = self.raw.islands.open_blocks > 0
            && (watch.block_counter.is_some() || watch.withdrawn_bytes > 0);
        let is_needed = watch.coverage.is_on() || watch.errata.is_any_on() || serves_block;
        self.raw.resume_watch(is_needed.then_some(watch));
        result
    }

    pub(crate) fn workarounds(&self) -> Workarounds {
        (self.raw.watch.as_ref()).map_or_else(Workarounds::default, |watch| watch.errata)
    }

    pub(crate) fn set_workarounds(&mut self, workarounds: Workarounds) {
        if self.workarounds() != workarounds {
            self.change_watch(|watch| watch.errata = workarounds);
        }
    }

    pub(crate) fn has_coverage(&self) -> bool {
        (self.raw.watch.as_ref()).is_some_and(|watch| watch.coverage.is_on())
    }

    /// Runs `emit`, whose instructions need no workaround, without counters. Coverage gives them
    /// the line of `location`.
    pub(crate) fn unwatched(
        &mut self,
        location: &'static Location<'static>,
        emit: impl FnOnce(&mut Self),
    ) {
        let Some(mut watch) = self.raw.watch.take() else {
            return emit(self);
        };
        watch.coverage.note_line_of(&mut self.raw, location);
        emit(self);
        self.raw.resume_watch(Some(watch));
    }
}

impl RawAssembler {
    fn resume_watch(&mut self, watch: Option<Box<Watch>>) {
        self.watch = watch;
        self.buffer.close_window();
    }

    /// Does what the options ask before `room` is filled.
    #[cold]
    #[track_caller]
    pub(crate) fn watch_emission(&mut self, room: Room) {
        if let Room::Instruction(_) = room {
            // An island that is due goes first: it belongs to the previous source line, and may part
            // the instructions of an erratum. `self.watch` is still set, so the window stays closed.
            self.checkpoint(Next::Code(4));
        }
        // What the options emit themselves is not watched.
        let Some(mut watch) = self.watch.take() else {
            return;
        };
        watch.correct_block_counter(self, room);
        match room {
            Room::Instruction(word) => {
                watch.coverage.before_instruction(self, word);
                watch.errata.before_instruction(self, word);
            }
            Room::Alignment(_) => watch.coverage.before_alignment(self),
            Room::Data(_) => watch.coverage.before_data(self),
        }
        self.resume_watch(Some(watch));
    }

    /// Prepares for `bytes` bytes that must stay together, and returns how many they may become.
    #[cold]
    pub(crate) fn watch_sequence(&mut self, bytes: u32) -> u32 {
        match &mut self.watch {
            Some(watch) => watch.coverage.before_sequence(bytes),
            None => bytes,
        }
    }

    /// Goes on watching in a new piece of code. The one before it was finished or dropped.
    #[cold]
    pub(crate) fn restart_watch(&mut self, was_finished: bool) {
        if let Some(watch) = &mut self.watch {
            watch.coverage.restart(was_finished);
            (watch.block_counter, watch.withdrawn_bytes) = (None, 0);
            self.buffer.close_window();
        }
    }
}
