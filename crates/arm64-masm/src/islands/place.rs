//! Choosing what goes into an island, and writing it.

use arm64_asm::Reference;
use arm64_asm::internal::{Buffer, Fixup};

use super::Next;
use super::queues::{FAR_GROWTH, FAR_NOTICE, FAR_REACH, NEAR_REACH, PREAMBLE, veneer_size};
use crate::RawAssembler;
use crate::far::{Trampolines, put_page_address};
use crate::words::{B, jump_by};

/// An island that is being written. It starts with its first item, so that none is ever empty.
struct Island {
    start: u32,
    needs_jump: bool,
    /// Once it has started: where the jump over it is, if it has one.
    opened: Option<Option<u32>>,
    /// If the labels at the cursor will stay after this island: the farthest that this can be.
    labels_end: Option<i64>,
}

impl Island {
    #[track_caller]
    fn open(&mut self, buffer: &mut Buffer) {
        if self.opened.is_none() {
            buffer.pad_data(4);
            self.opened = Some(self.needs_jump.then_some(buffer.cursor()));
            if self.needs_jump {
                buffer.force_put(B);
            }
        }
    }

    fn close(self, buffer: &mut Buffer) {
        if let (Some(Some(jump)), None) = (self.opened, buffer.error()) {
            buffer.rewrite(jump, jump_by(buffer.cursor() - jump));
            buffer.add_entry(buffer.cursor());
        }
    }
}

impl RawAssembler {
    fn begin_island(&self, labels_end: Option<i64>) -> Island {
        let start = self.buffer.cursor();
        Island {
            start,
            needs_jump: self.islands.jump_end != Some(start),
            opened: None,
            labels_end,
        }
    }

    /// Places every item that would have less than half its reach left after what comes `next`.
    #[cold]
    #[track_caller]
    pub(super) fn place_island(&mut self, next: Next) {
        let (room, alignment) = (self.room(), self.buffer.alignment_asked());
        let (queues, pool) = (&self.islands.queues, &self.islands.pool);
        let padding = i64::from(alignment) - 4;
        let following = padding + next.bytes();

        let far_margin = FAR_GROWTH * following;
        let is_far_due = room.far <= FAR_NOTICE + far_margin;
        let is_old = |at: u32| is_far_due && i64::from(at) + FAR_REACH / 2 < room.end + far_margin;
        let far = queues.far.partition_point(|fixup| is_old(fixup.at));
        let has_pool = pool.first_use().is_some_and(is_old);
        let size = PREAMBLE
            + queues.short_bytes()
            + queues.far.range(..far).map(veneer_size).sum::<i64>()
            + if has_pool { pool.size() } else { 0 };
        let end = i64::from(self.buffer.cursor()) + size;
        let near = queues
            .near
            .partition_point(|fixup| i64::from(fixup.at) + NEAR_REACH / 2 < end + following);

        let pins_labels = !matches!(next, Next::Code(_));
        let mut island = self.begin_island(pins_labels.then_some(end + padding));
        let detached = self.buffer.detach();
        while let Some(fixup) = self.islands.queues.tiny.pop_front() {
            self.serve(fixup, &mut island);
        }
        for _ in 0..near {
            let Some(fixup) = self.islands.queues.near.pop_front() else {
                break;
            };
            self.serve(fixup, &mut island);
        }
        for _ in 0..far {
            let Some(fixup) = self.islands.queues.far.pop_front() else {
                break;
            };
            self.islands.queues.far_bytes -= veneer_size(&fixup);
            self.serve(fixup, &mut island);
        }
        if has_pool {
            island.open(&mut self.buffer);
            self.islands.pool.place(&mut self.buffer);
        }
        if island.opened.is_some() {
            self.buffer.align(alignment);
        }
        if !island.needs_jump {
            self.islands.jump_end = Some(self.buffer.cursor());
        }
        island.close(&mut self.buffer);
        self.buffer.close_window();
        self.buffer.attach(detached);
        if pins_labels {
            self.buffer.pin_labels();
        }
    }

    /// Places the pool and the trampolines at the end. By now every label is bound, or never is.
    #[inline]
    #[track_caller]
    pub(crate) fn place_last_island(&mut self, trampolines: &mut Trampolines) {
        self.islands.queues.defer_all(&mut self.buffer);
        trampolines.loads.resolve_near(&mut self.buffer);
        let is_empty = self.islands.pool.first_use().is_none() && trampolines.is_empty();
        if is_empty || self.buffer.error().is_some() {
            return;
        }
        // Such a label has no instruction to move to, and must not lead into the island.
        if self.buffer.has_label_at_cursor() {
            self.islands.note_entry();
        }
        let mut island = self.begin_island(None);
        island.open(&mut self.buffer);
        self.islands.pool.place(&mut self.buffer);
        trampolines.place(&mut self.buffer);
        island.close(&mut self.buffer);
    }

    /// Gives `fixup` its label if that is bound, and otherwise a veneer.
    #[track_caller]
    fn serve(&mut self, fixup: Fixup, island: &mut Island) {
        let buffer = &mut self.buffer;
        if buffer.error().is_some() || buffer.try_resolve(fixup) {
            return;
        }
        let reaches = |end: i64| end - i64::from(fixup.at) <= *fixup.reference.reach().end();
        if buffer.is_detached(fixup.label) && island.labels_end.is_some_and(reaches) {
            return buffer.defer(fixup);
        }

        island.open(buffer);
        if !buffer.extend_window(4) {
            // Only for the island's own words: `place_island` closes it again.
            buffer.open_window(u32::MAX);
        }
        if fixup.reference == Reference::Address21 {
            return address_veneer(buffer, fixup);
        }
        let (veneers, label) = (&mut self.islands.veneers, fixup.label as usize);
        if veneers.len() <= label {
            veneers.resize(label + 1, 0);
        }
        // A branch comes before its veneer, so no veneer is at 0.
        if veneers[label] < island.start {
            veneers[label] = buffer.cursor();
            buffer.defer(Fixup {
                at: buffer.cursor(),
                reference: Reference::Branch26,
                ..fixup
            });
            buffer.force_put(B);
        }
        buffer.point(fixup, veneers[label]);
    }
}

/// Replaces an `adr` by a jump to an `adrp` and an `add`, and a jump back.
#[track_caller]
fn address_veneer(buffer: &mut Buffer, fixup: Fixup) {
    let adr = buffer.word_at(fixup.at);
    buffer.rewrite(fixup.at, jump_by(buffer.cursor() - fixup.at));
    put_page_address(buffer, adr, fixup.label, fixup.location);
    buffer.force_put(jump_by((fixup.at + 4).wrapping_sub(buffer.cursor())));
}
