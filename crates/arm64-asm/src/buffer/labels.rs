//! Making and binding labels.

use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering};

use super::Buffer;
use crate::ErrorKind;
use crate::operand::Label;

/// The offset of a label that has none yet. It and `MOVING` lie beyond every cursor.
pub(super) const UNBOUND: u32 = u32::MAX;
/// The offset of a label that is being carried over an island.
const MOVING: u32 = u32::MAX - 1;
const NO_LABEL: u32 = u32::MAX;

/// Where a label is bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Binding {
    pub offset: u32,
    /// The label that was bound before this one, so that those at the cursor can be found.
    previous: u32,
}

/// A label is a serial number. Each piece of code has a run of them that no other has, so one
/// bounds check also refuses every foreign label.
#[derive(Debug)]
pub(crate) struct Labels {
    pub first: u64,
    pub bindings: Vec<Binding>,
    last_bound: u32,
}

impl Binding {
    /// For finished code, where labels no longer move.
    pub fn at(offset: u32) -> Self {
        let previous = NO_LABEL;
        Self { offset, previous }
    }

    pub fn bound(self) -> Option<u32> {
        (self.offset != UNBOUND).then_some(self.offset)
    }
}

/// The start of 2^32 serial numbers that nobody else has.
#[inline]
fn fresh_serials() -> u64 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    u64::from(NEXT.fetch_add(1, Ordering::Relaxed)) << 32
}

impl Labels {
    /// Half of what `fresh_serials` gives, so that a run that starts in the first half fits.
    const MAX: usize = 1 << 31;

    #[inline]
    pub fn new() -> Self {
        Self {
            first: fresh_serials(),
            bindings: Vec::new(),
            last_bound: NO_LABEL,
        }
    }

    #[inline]
    pub fn reset(&mut self) {
        self.skip(self.bindings.len());
        self.bindings.clear();
    }

    /// Moves the labels into `finished`, and starts afresh with that one's memory.
    #[inline]
    pub fn finish_into(&mut self, finished: &mut Vec<Binding>) {
        self.skip(self.bindings.len());
        finished.clear();
        core::mem::swap(finished, &mut self.bindings);
    }

    /// Moves on from a run of `count` labels.
    #[inline]
    fn skip(&mut self, count: usize) {
        // One more, so that `first` also tells apart pieces of code that have no labels.
        let step = count as u64 + 1;
        self.first = match (self.first & 0xffff_ffff) + step < Self::MAX as u64 {
            true => self.first + step,
            false => fresh_serials(),
        };
        self.last_bound = NO_LABEL;
    }

    #[inline(always)]
    pub fn find(first: u64, bindings: &[Binding], label: Label) -> Option<(u32, Binding)> {
        let index = usize::try_from(label.0.wrapping_sub(first)).ok()?;
        Some((index as u32, *bindings.get(index)?))
    }

    /// Gives the offset `to` to the most recently bound labels, as long as they are at `from`.
    fn move_latest(&mut self, from: u32, to: u32) {
        let mut next = self.last_bound;
        while let Some(binding) = self
            .bindings
            .get_mut(next as usize)
            .filter(|p| p.offset == from)
        {
            binding.offset = to;
            next = binding.previous;
        }
    }
}

impl Buffer {
    /// A new, unbound label.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn label(&mut self) -> Label {
        let index = self.labels.bindings.len();
        self.labels.bindings.push(Binding {
            offset: UNBOUND,
            previous: NO_LABEL,
        });
        Label(self.labels.first + index as u64)
    }

    /// Binds `label` to the cursor.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn bind(&mut self, label: Label) {
        match self.find(label) {
            Some((
                index,
                Binding {
                    offset: UNBOUND, ..
                },
            )) => {
                let binding = Binding {
                    offset: self.cursor(),
                    previous: self.labels.last_bound,
                };
                self.labels.bindings[index as usize] = binding;
                self.labels.last_bound = index;
            }
            _ => self.refuse_bind(label),
        }
    }

    #[cold]
    #[track_caller]
    fn refuse_bind(&mut self, label: Label) {
        if let Some(index) = self.index_of(label) {
            let (name, offset) = (self.label_name(index), self.offset_at(index));
            self.fail(
                ErrorKind::LabelBoundTwice,
                format_args!("{name} is already bound, at offset {offset:#x}"),
            );
        }
    }

    #[inline(always)]
    pub(super) fn find(&self, label: Label) -> Option<(u32, Binding)> {
        Labels::find(self.labels.first, &self.labels.bindings, label)
    }

    /// The label's index, if it is one of this code.
    #[inline]
    pub fn find_index(&self, label: Label) -> Option<u32> {
        self.find(label).map(|(index, _)| index)
    }

    /// The label's index among those of this code. A foreign label is an error.
    #[track_caller]
    pub fn index_of(&mut self, label: Label) -> Option<u32> {
        let found = self.find_index(label);
        if found.is_none() {
            self.fail(
                ErrorKind::ForeignLabel,
                format_args!(
                    "the label is from another assembler, or from before a finish or reset"
                ),
            );
        }
        found
    }

    #[inline(always)]
    pub(super) fn offset_at(&self, index: u32) -> u32 {
        self.labels.bindings[index as usize].offset
    }

    /// Where the label of this index is, if it is bound.
    pub(crate) fn bound_offset(&self, index: u32) -> Option<u32> {
        self.labels.bindings[index as usize].bound()
    }

    /// Where `label` is, if it is bound and one of this code.
    #[inline]
    pub fn offset_of(&self, label: Label) -> Option<u32> {
        self.find(label)?.1.bound()
    }

    /// Whether the label of this index is detached, to be bound again after an island.
    #[inline]
    pub fn is_detached(&self, index: u32) -> bool {
        self.offset_at(index) == MOVING
    }

    /// Whether any label has been bound.
    pub fn has_bound_label(&self) -> bool {
        (self.labels.bindings.iter()).any(|binding| binding.offset != UNBOUND)
    }

    /// Whether a label waits for the next instruction.
    pub fn has_label_at_cursor(&self) -> bool {
        let last = self.labels.bindings.get(self.labels.last_bound as usize);
        last.is_some_and(|binding| binding.offset == self.cursor())
    }

    /// Keeps the labels that are bound so far where they are, also if an island comes next.
    #[inline]
    pub fn pin_labels(&mut self) {
        self.labels.last_bound = NO_LABEL;
    }

    pub(super) fn detach_labels(&mut self) {
        self.labels.move_latest(self.cursor(), MOVING);
    }

    pub(super) fn attach_labels(&mut self) {
        self.labels.move_latest(MOVING, self.cursor());
    }

    /// A number that no other piece of code has.
    #[inline(always)]
    pub fn identity(&self) -> u64 {
        self.labels.first
    }
}
