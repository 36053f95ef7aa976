//! Data and padding.
//!
//! Padding after an instruction is `nop`. Padding after data is zeros, unless execution can arrive
//! in it and must go on. That is known only at the end, as it depends on what follows the padding
//! and on where islands move the labels.

use alloc::vec::Vec;
use core::ops::Range;

use super::Buffer;
use super::fixups::LateKind;
use crate::opcodes::NOP;
use crate::operand::Label;

/// The alignments that followed data, and the ways into them that no label shows.
#[derive(Clone, Debug)]
pub(crate) struct Paddings {
    /// In order, and none adjacent to the next.
    after_data: Vec<Range<u32>>,
    entries: Vec<u32>,
}

impl Paddings {
    pub const fn new() -> Self {
        Self {
            after_data: Vec::new(),
            entries: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.after_data.clear();
        self.entries.clear();
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.after_data.is_empty()
    }
}

/// Adds `new` to `ranges`, as part of the last one if it continues that.
fn extend_ranges(ranges: &mut Vec<Range<u32>>, new: Range<u32>) {
    match ranges.last_mut() {
        _ if new.is_empty() => {}
        Some(last) if last.end == new.start => last.end = new.end,
        _ => ranges.push(new),
    }
}

impl Buffer {
    /// Appends `len` zero bytes of data, and gives them to be filled.
    #[track_caller]
    pub fn put_zeros(&mut self, len: usize) -> Option<&mut [u8]> {
        let start = self.cursor();
        self.append(len)?;
        let end = self.cursor();
        extend_ranges(&mut self.notes.data, start..end);
        self.notes.adjacency.extend_data(start..end);
        Some(&mut self.words.as_flattened_mut()[start as usize..end as usize])
    }

    /// Appends two instructions and then `literal` as data, whatever the window.
    #[track_caller]
    pub fn put_with_literal(&mut self, words: [u32; 2], literal: u64) {
        let start = self.cursor() + 8;
        if let Some(place) = self.append(16) {
            place[..8].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
            place[8..].copy_from_slice(&literal.to_le_bytes());
            self.notes.data.push(start..start + 8);
            self.notes.adjacency.extend_data(start..start + 8);
        }
    }

    /// Appends `bytes` as data.
    #[track_caller]
    pub fn put_data(&mut self, bytes: &[u8]) {
        if let Some(place) = self.put_zeros(bytes.len()) {
            place.copy_from_slice(bytes);
        }
    }

    /// Appends the 8-byte address of `label`.
    #[track_caller]
    pub fn put_address(&mut self, label: Label) {
        let at = self.cursor();
        if let (Some(label), Some(_)) = (self.index_of(label), self.put_zeros(8)) {
            self.defer_data(at, label, LateKind::Address);
        }
    }

    /// Appends the 4-byte distance from `base` to `label`.
    #[track_caller]
    pub fn put_distance(&mut self, label: Label, base: Label) {
        let at = self.cursor();
        let (label, base) = (self.index_of(label), self.index_of(base));
        if let (Some(label), Some(base), Some(_)) = (label, base, self.put_zeros(4)) {
            self.defer_data(at, label, LateKind::DistanceFrom(base));
        }
    }

    /// Takes back the instructions from `offset` on, to make way for data. They must refer to
    /// nothing. What waits at the cursor moves with it.
    pub fn withdraw_from(&mut self, offset: u32) {
        let detached = self.detach();
        self.filled = offset as usize / 4;
        self.close_window();
        self.attach(detached);
        let steps = self.notes.unwind.iter_mut().rev();
        for (at, _) in steps.take_while(|(at, _)| *at > offset) {
            *at = offset;
        }
    }

    /// Whether the byte before the cursor is data.
    #[inline]
    pub fn ends_with_data(&self) -> bool {
        self.notes
            .data
            .last()
            .is_some_and(|last| last.end == self.cursor())
    }

    /// The bytes from the cursor to the next multiple of `alignment`, a power of two.
    #[inline]
    pub fn padding(&self, alignment: u32) -> u32 {
        self.cursor().wrapping_neg() & (alignment - 1)
    }

    /// Pads with zeros, as data, to a multiple of `alignment`.
    #[track_caller]
    pub fn pad_data(&mut self, alignment: u32) {
        self.require_alignment(alignment);
        self.put_zeros(self.padding(alignment) as usize);
    }

    /// Pads to a multiple of `alignment`: with zeros after data, and with `nop` after code.
    #[track_caller]
    pub fn align(&mut self, alignment: u32) {
        self.require_alignment(alignment);
        let start = self.cursor();
        if self.ends_with_data() {
            self.pad_data(alignment);
            let padding = start..self.cursor();
            extend_ranges(&mut self.notes.paddings.after_data, padding);
        } else if let Some(place) = self.append(self.padding(alignment) as usize) {
            for word in place.chunks_exact_mut(4) {
                word.copy_from_slice(&NOP.to_le_bytes());
            }
            let padding = start..self.cursor();
            self.notes.adjacency.extend_data(padding);
        }
        self.aligned = (self.cursor(), alignment.max(self.alignment_asked()));
    }

    /// Notes that a branch without a label goes to `offset`.
    pub fn add_entry(&mut self, offset: u32) {
        self.notes.paddings.entries.push(offset);
    }

    /// Turns the padding after data into `nop`s, from the first label or other entry in it, unless
    /// more data follows.
    #[cold]
    pub(crate) fn fill_entered_padding(&mut self) {
        let notes = &mut *self.notes;
        let (data, paddings) = (&mut notes.data, &mut notes.paddings);
        let labels = self
            .labels
            .bindings
            .iter()
            .filter_map(|place| place.bound());
        for entry in labels.chain(paddings.entries.iter().copied()) {
            let index = paddings.after_data.partition_point(|it| it.end <= entry);
            let padding = match paddings.after_data.get_mut(index) {
                Some(padding) if padding.start <= entry && entry % 4 == 0 => padding,
                _ => continue,
            };
            let Ok(before) = data.binary_search_by_key(&padding.end, |range| range.end) else {
                continue;
            };
            self.words[entry as usize / 4..padding.end as usize / 4].fill(NOP.to_le_bytes());
            (data[before].end, padding.end) = (entry, entry);
        }
        paddings.clear();
    }

    /// The alignment that was asked for what comes next, and that an island must restore.
    #[inline]
    pub fn alignment_asked(&self) -> u32 {
        if self.aligned.0 == self.cursor() {
            self.aligned.1
        } else {
            4
        }
    }

    /// Notes that the code must be placed at a multiple of `alignment`.
    #[inline]
    pub fn require_alignment(&mut self, alignment: u32) {
        self.notes.alignment = self.notes.alignment.max(alignment);
    }
}
