//! What the options put before a block, since they can put nothing inside it.
//!
//! A counter goes before a block without knowing what the block holds, so that offsets inside it
//! are final from the start. Two things that it may begin with need a correction: a landing pad,
//! which the counter gets a copy of, and data, for which the counter is dropped.

use core::panic::Location;

use arm64_asm::internal::Room;

use super::Watch;
use super::coverage::{COUNTER_BYTES, landing_pad_like};
use super::errata::SMALL_BLOCK;
use crate::RawAssembler;
use crate::islands::Next;
use crate::words::NOP;

/// The counter before a block that is still empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct BlockCounter {
    start: u32,
    block_start: u32,
    /// Whether a label, or the start of the code, is at `start`. A `nop` there then keeps a place
    /// for a landing pad.
    is_named: bool,
}

impl Watch {
    /// Emits what comes before an outermost block of `bytes` bytes.
    #[track_caller]
    pub(super) fn before_block(&mut self, raw: &mut RawAssembler, bytes: u32, is_exact: bool) {
        self.block_counter = None;
        self.coverage.count_landing_pad(raw);
        let has_label = raw.buffer.has_label_at_cursor();
        let is_named = has_label || raw.buffer.cursor() == 0;
        // A patcher may look for an exact block at its label, and a block may continue data.
        let is_anchored = is_exact && is_named || !has_label && raw.buffer.ends_with_data();
        if !self.coverage.wants_counter(raw) || is_anchored || raw.buffer.padding(4) > 0 {
            return self.errata.before_block(raw, bytes);
        }

        // An island must not come between the counter and the block.
        let alignment = raw.buffer.alignment_asked();
        let most_padding = 3 * alignment + 2 * SMALL_BLOCK;
        raw.checkpoint(Next::Code(4 + COUNTER_BYTES + most_padding + bytes));
        raw.islands.open_blocks += 1;
        let (start, marks) = (raw.buffer.cursor(), raw.buffer.waiting_marks());
        if is_named {
            raw.buffer.force_put(NOP);
        }
        self.coverage.increment(raw);
        raw.buffer.align(alignment);
        self.errata.before_block(raw, bytes);
        raw.buffer.note_insertion(start);
        raw.buffer.move_marks(marks);
        raw.islands.open_blocks -= 1;
        let block_start = raw.buffer.cursor();
        self.coverage
            .add_site(Location::caller(), start..block_start);
        self.block_counter = Some(BlockCounter {
            start,
            block_start,
            is_named,
        });
    }

    /// Corrects the counter before the block, if `room` is the first thing in that.
    pub(super) fn correct_block_counter(&mut self, raw: &mut RawAssembler, room: Room) {
        let is_current = |counter: &BlockCounter| {
            let is_open = raw.islands.open_blocks > 0 && raw.buffer.error().is_none();
            is_open && counter.block_start == raw.buffer.cursor()
        };
        let Some(counter) = self.block_counter.filter(is_current) else {
            return;
        };
        match room {
            Room::Data(0) | Room::Alignment(_) => return,
            Room::Instruction(word) => {
                if let (Some(pad), true) = (landing_pad_like(word), counter.is_named) {
                    raw.buffer.rewrite(counter.start, pad);
                }
            }
            Room::Data(_) => {
                self.coverage.drop_site();
                // With no label before it the counter can stay, and the compiler may already have
                // taken the data's `offset`.
                if counter.is_named {
                    raw.buffer.withdraw_from(counter.start);
                    raw.increments.withdraw_last();
                    let bytes = counter.block_start - counter.start;
                    self.withdrawn_bytes = self.withdrawn_bytes.wrapping_add(bytes);
                }
            }
        }
        self.block_counter = None;
    }
}

impl RawAssembler {
    /// Prepares for a block of `bytes` bytes, which nothing may be put into.
    #[cold]
    #[track_caller]
    pub(crate) fn watch_block(&mut self, bytes: u32, is_exact: bool) {
        let is_outermost = self.islands.open_blocks == 0;
        if let Some(mut watch) = self.watch.take_if(|_| is_outermost) {
            watch.before_block(self, bytes, is_exact);
            self.resume_watch(Some(watch));
        }
    }

    /// Keeps the labels at the cursor where they are, at either end of an outermost block.
    #[inline]
    pub(crate) fn pin_labels(&mut self) {
        if let Some(watch) = &mut self.watch {
            watch.coverage.note_label(&self.buffer);
        }
        self.buffer.pin_labels();
    }

    /// The cursor, as if no counter had been withdrawn. A block's size is the difference of two.
    #[inline]
    pub(crate) fn bytes_emitted(&self) -> u32 {
        let withdrawn = self.watch.as_ref().map_or(0, |watch| watch.withdrawn_bytes);
        self.buffer.cursor().wrapping_add(withdrawn)
    }
}
