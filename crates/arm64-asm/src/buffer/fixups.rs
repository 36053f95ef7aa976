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

impl Fixup {
    /// The field that refers to `offset`, if that is in reach.
    #[inline(always)]
    fn field_for(&self, offset: u32) -> Option<u32> {
        // The commonest kinds get code of their own, in which the field's shape is constant.
        let distance = i64::from(offset) - i64::from(self.at);
        match self.reference {
            Reference::Branch26 => Reference::Branch26.encode(distance),
            Reference::Branch19 => Reference::Branch19.encode(distance),
            Reference::Branch14 => Reference::Branch14.encode(distance),
            other => other.encode(other.distance(self.at.into(), offset.into())),
        }
    }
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
    #[inline(always)]
    #[track_caller]
    #[must_use]
    pub fn try_put_reference(&mut self, word: u32, reference: Reference, label: Label) -> bool {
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
        if !self.try_put(word) {
            return false;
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
    #[inline(always)]
    pub fn point(&mut self, fixup: Fixup, offset: u32) {
        match fixup.field_for(offset) {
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
        for index in 0..self.recent.len() {
            let fixup = self.recent[index];
            if !self.try_resolve(fixup) {
                self.trail.note_waiting(fixup);
                if !claim(fixup) {
                    self.deferred.push(fixup);
                }
            }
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
        let outcome = resolve_each(&self.deferred, words, bindings)
            .and_then(|()| resolve_each(&self.recent, words, bindings));
        if let Err(&fixup) = outcome {
            return self.refuse_fixup(fixup);
        }
        if !self.late.is_empty() {
            self.resolve_all_late();
        }
    }

    #[cold]
    fn refuse_fixup(&mut self, fixup: Fixup) {
        if let Some(offset) = self.final_offset(fixup.label, fixup.at, fixup.location) {
            self.refuse_distance(fixup, offset);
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

/// Fills in `fixups`, up to the first whose label is unbound or out of reach.
#[inline(always)]
fn resolve_each<'a>(
    fixups: &'a [Fixup],
    words: &mut [Word],
    bindings: &[Binding],
) -> Result<(), &'a Fixup> {
    for fixup in fixups {
        let offset = bindings[fixup.label as usize].bound().ok_or(fixup)?;
        let field = fixup.field_for(offset).ok_or(fixup)?;
        let word = &mut words[fixup.at as usize / 4];
        *word = (u32::from_le_bytes(*word) | field).to_le_bytes();
    }
    Ok(())
}
