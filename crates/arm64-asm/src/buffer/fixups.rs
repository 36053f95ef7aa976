//! References to labels, and filling them in once the labels are bound.

use core::panic::Location;

use super::labels::UNBOUND;
use super::{Binding, Buffer, Word, declined};
use crate::operand::Label;
use crate::reference::PAGE;
use crate::{ErrorKind, Reference, RelocationKind, RelocationTarget};

/// An instruction whose field is zero and must come to refer to a label.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    /// The instruction's offset.
    pub at: u32,
    /// The label's index.
    pub label: u32,
    /// The field.
    pub reference: Reference,
    /// The call that emitted it.
    pub location: &'static Location<'static>,
}

/// Something other than a PC-relative field that depends on labels. These wait for the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Late {
    at: u32,
    label: u32,
    kind: LateKind,
    location: &'static Location<'static>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LateKind {
    /// The immediate of the `add` that follows an `adrp`.
    PageOffset,
    /// Eight bytes of address.
    Address,
    /// Four bytes of distance from another label.
    DistanceFrom(u32),
}

impl Buffer {
    /// Appends an instruction that refers to `label`, unless the slow path must decide.
    /// `has_deadline` says that the sink must see it in time, if the label is unbound.
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    #[must_use]
    pub fn try_put_reference(
        &mut self,
        word: u32,
        reference: Reference,
        label: Label,
        has_deadline: bool,
    ) -> bool {
        // `adrp` raises the code's alignment to a page. A 9-bit branch could go out of reach
        // before the window ends, so its deadline must be set at once.
        if matches!(reference, Reference::Page21 | Reference::Branch9) {
            return false;
        }
        let Some((index, binding)) = self.find(label) else {
            return declined();
        };
        // The cursor is at a whole word, or else the window is closed and nothing is stored.
        let at = self.filled as u32 * 4;
        if binding.offset != UNBOUND {
            return match reference.encode(i64::from(binding.offset) - i64::from(at)) {
                Some(field) => self.try_put(word | field),
                None => declined(),
            };
        }
        if has_deadline && self.window.is_wide || !self.try_put(word) {
            return declined();
        }
        self.recent.push(Fixup {
            at,
            label: index,
            reference,
            location: Location::caller(),
        });
        true
    }

    /// Whether an instruction at the cursor fails to reach the label of this index, which is bound.
    pub fn is_behind_reach(&self, reference: Reference, label: u32) -> bool {
        let offset = self.offset_at(label);
        let distance = reference.distance(self.cursor().into(), offset.into());
        offset != UNBOUND && distance < *reference.reach().start()
    }

    /// Appends an instruction that refers to the label of this index, whatever the window.
    #[track_caller]
    pub fn force_put_reference(&mut self, word: u32, reference: Reference, label: u32) {
        let fixup = Fixup {
            at: self.cursor(),
            label,
            reference,
            location: Location::caller(),
        };
        self.narrow_window();
        self.force_put(word);
        if self.error.is_some() {
            return;
        }
        match reference {
            Reference::Page21 => self.require_alignment(PAGE),
            Reference::Branch9 => self.close_window(),
            _ => {}
        }
        if !self.try_resolve(fixup) {
            self.recent.push(fixup);
        }
    }

    /// Fills in `fixup` if its label has its final place. One at the cursor has not: an island
    /// may yet come before it.
    #[inline(always)]
    #[must_use]
    pub fn try_resolve(&mut self, fixup: Fixup) -> bool {
        let offset = self.offset_at(fixup.label);
        if offset < self.cursor() {
            self.point(fixup, offset);
        }
        offset < self.cursor()
    }

    /// Makes the instruction of `fixup` refer to `offset`. Not reaching it is an error.
    pub fn point(&mut self, fixup: Fixup, offset: u32) {
        let reference = fixup.reference;
        match reference.encode(reference.distance(fixup.at.into(), offset.into())) {
            Some(field) => self.rewrite(fixup.at, self.word_at(fixup.at) | field),
            None => self.refuse_distance(fixup, offset),
        }
    }

    #[cold]
    fn refuse_distance(&mut self, fixup: Fixup, offset: u32) {
        let Fixup {
            at,
            label,
            reference,
            location,
        } = fixup;
        let distance = reference.distance(at.into(), offset.into());
        let kind = match reference.reach().contains(&distance) {
            true => ErrorKind::Misaligned,
            false => ErrorKind::OutOfReach,
        };
        let (name, valid) = (self.label_name(label), reference.distances());
        self.fail_at(
            kind,
            at,
            location,
            format_args!("{name} is {distance} bytes away, but must be {valid}"),
        );
    }

    /// Fills in the references since the last call whose labels are bound by now. Each of the
    /// others is offered to `claim`, and waits for the end if that returns false.
    #[inline]
    pub fn settle(&mut self, mut claim: impl FnMut(Fixup) -> bool) {
        self.trail.before_settling(&self.recent);
        let mut next = 0;
        loop {
            let (cursor, bindings) = (self.cursor(), &self.labels.bindings[..]);
            let rest = &self.recent[next..];
            next += resolve_usual(cursor, rest, &mut self.words, bindings);
            let Some(&fixup) = self.recent.get(next) else {
                break;
            };
            if !self.try_resolve(fixup) {
                self.trail.note_waiting(fixup);
                if !claim(fixup) {
                    self.deferred.push(fixup);
                }
            }
            next += 1;
        }
        self.recent.clear();
    }

    /// Leaves `fixup` for the end.
    #[inline]
    pub fn defer(&mut self, fixup: Fixup) {
        self.deferred.push(fixup);
    }

    /// Notes that the `add` at `at` needs the low 12 bits of the address of `label`.
    pub fn defer_page_offset(&mut self, at: u32, label: u32, location: &'static Location<'static>) {
        self.require_alignment(PAGE);
        self.late.push(Late {
            at,
            label,
            kind: LateKind::PageOffset,
            location,
        });
    }

    #[track_caller]
    pub(super) fn defer_data(&mut self, at: u32, label: u32, kind: LateKind) {
        self.late.push(Late {
            at,
            label,
            kind,
            location: Location::caller(),
        });
    }

    /// Fills in everything before `finish` does, for a sink that reads the code first.
    pub fn resolve_early(&mut self) {
        self.resolve_all();
        self.recent.clear();
        self.deferred.clear();
        self.late.clear();
    }

    /// Fills in everything. A label that is still unbound is an error.
    #[inline(always)]
    pub(super) fn resolve_all(&mut self) {
        let (words, bindings) = (&mut self.words[..], &self.labels.bindings[..]);
        let resolve = |fixup| resolve_if_usual(UNBOUND, fixup, words, bindings);
        if !self.deferred.is_empty() || !self.recent.iter().all(resolve) {
            self.resolve_any();
        }
        if !self.late.is_empty() {
            self.resolve_all_late();
        }
    }

    /// Fills in references of any sort, up to the first error. Filling one in again changes nothing.
    #[inline(never)]
    fn resolve_any(&mut self) {
        self.deferred.append(&mut self.recent);
        let mut next = 0;
        while self.error.is_none() {
            let rest = &self.deferred[next..];
            next += resolve_usual(UNBOUND, rest, &mut self.words, &self.labels.bindings);
            let Some(&fixup) = self.deferred.get(next) else {
                return;
            };
            if let Some(offset) = self.final_offset(fixup.label, fixup.at, fixup.location) {
                self.point(fixup, offset);
            }
            next += 1;
        }
    }

    #[inline(never)]
    fn resolve_all_late(&mut self) {
        for binding in 0..self.late.len() {
            self.resolve_late(self.late[binding]);
        }
    }

    fn resolve_late(
        &mut self,
        Late {
            at,
            label,
            kind,
            location,
        }: Late,
    ) {
        let Some(offset) = self.final_offset(label, at, location) else {
            return;
        };
        match kind {
            LateKind::PageOffset => self.rewrite(at, self.word_at(at) | (offset % PAGE) << 10),
            LateKind::Address => {
                self.add_relocation(
                    at,
                    RelocationKind::Address64,
                    RelocationTarget::Offset(offset as usize),
                );
            }
            LateKind::DistanceFrom(base) => {
                if let Some(base) = self.final_offset(base, at, location) {
                    // Data need not be aligned.
                    let binding = &mut self.words.as_flattened_mut()[at as usize..][..4];
                    binding.copy_from_slice(&offset.wrapping_sub(base).to_le_bytes());
                }
            }
        }
    }

    #[inline(always)]
    fn final_offset(
        &mut self,
        label: u32,
        at: u32,
        location: &'static Location<'static>,
    ) -> Option<u32> {
        let offset = self.labels.bindings[label as usize].bound();
        if offset.is_none() {
            self.refuse_unbound(label, at, location);
        }
        offset
    }

    #[cold]
    fn refuse_unbound(&mut self, label: u32, at: u32, location: &'static Location<'static>) {
        if self.error.is_none() {
            let name = self.label_name(label);
            self.fail_at(
                ErrorKind::UnboundLabel,
                at,
                location,
                format_args!("{name} is used here but never bound"),
            );
        }
    }
}

/// For each kind of field, the bits that a distance ahead may have, and what a word of distance adds
/// to the instruction. A field that is not one run of bits has no bits here.
const AHEAD: [(u32, u32); 8] = {
    use Reference::*;
    let (mut table, mut rest) = (
        [(0, 0); 8],
        [Branch26, Branch19, Branch14, Branch9, Literal19].as_slice(),
    );
    while let [reference, others @ ..] = rest {
        let lowest_bit = 1 << reference.mask().trailing_zeros();
        table[*reference as usize] = (*reference.reach().end() as u32, lowest_bit);
        rest = others;
    }
    table
};

/// Fills in `fixup` if it is of the usual sort, and says if it was: the label is ahead, in reach and
/// below `end`. It takes no branch on the kind of field, which real code makes unpredictable.
#[inline(always)]
fn resolve_if_usual(end: u32, fixup: &Fixup, words: &mut [Word], bindings: &[Binding]) -> bool {
    let binding = bindings.get(fixup.label as usize);
    let (Some(&Binding { offset, .. }), Some(word)) =
        (binding, words.get_mut(fixup.at as usize / 4))
    else {
        return false;
    };
    let (distance, (bits, lowest_bit)) = (
        offset.wrapping_sub(fixup.at),
        AHEAD[fixup.reference as usize],
    );
    let is_usual = offset < end && distance & !bits == 0;
    if is_usual {
        *word = (u32::from_le_bytes(*word) | (distance / 4 * lowest_bit)).to_le_bytes();
    }
    is_usual
}

/// Fills in `fixups` as long as they are of the usual sort, and counts those.
#[inline(always)]
fn resolve_usual(end: u32, fixups: &[Fixup], words: &mut [Word], bindings: &[Binding]) -> usize {
    let is_unusual = |fixup| !resolve_if_usual(end, fixup, words, bindings);
    fixups.iter().position(is_unusual).unwrap_or(fixups.len())
}
