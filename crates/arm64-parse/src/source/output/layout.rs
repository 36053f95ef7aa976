//! Where each piece goes, and whether the guesses were right.
//!
//! In an object each section is a region of its own, which has the index of its first piece. In a
//! `Code` all that is loaded is region 0.

use arm64_asm::Code;

use crate::source::assembly::{Assembly, Guesses};
use crate::source::fixup::{Leb, leb128};
use crate::source::sections::{Role, TOO_LARGE};
use crate::symbols::{Definition, Place};
use crate::syntax::Diagnostic;

impl Assembly<'_> {
    /// The pieces in the order in which they lie.
    pub(super) fn pieces_in_order(&self) -> Vec<u32> {
        let pieces = &self.sections.pieces;
        let mut order: Vec<u32> = (0..pieces.len() as u32).collect();
        order.sort_by_key(|&index| {
            let piece = &pieces[index as usize];
            (
                self.job.is_for_code().then_some(piece.role),
                piece.subsection,
            )
        });
        order
    }

    pub(super) fn start_of(&self, piece: u32) -> crate::symbols::Location {
        self.symbols
            .borrow()
            .location_of(Place { piece, offset: 0 })
    }

    /// Whether each section is part of a `Code`, at the index of its first piece. Notes are for a
    /// linker or a loader, unless they have a label.
    fn loaded_sections(&mut self) -> Vec<bool> {
        let (pieces, symbols) = (&self.sections.pieces, self.symbols.get_mut());
        let is_loaded =
            |role| !matches!(role, Role::Notes | Role::ThreadVariables | Role::NotLoaded);
        let mut loaded: Vec<bool> = pieces.iter().map(|piece| is_loaded(piece.role)).collect();
        for &label in &self.linkage.labels {
            if let Definition::Label { place, .. } = symbols.definition(label) {
                let piece = &pieces[place.piece as usize];
                loaded[piece.subsection.0 as usize] |= piece.role == Role::Notes;
            }
        }
        loaded
    }

    /// Gives each piece its address, and returns what the guesses should have been.
    pub fn lay_out(&mut self) -> Guesses {
        let (order, loaded) = (self.pieces_in_order(), self.loaded_sections());
        let pieces = &mut self.sections.pieces;
        for index in 0..pieces.len() {
            let piece = &pieces[index];
            let (own, has_instructions) = (piece.contents.alignment, piece.has_instructions);
            let first = piece.subsection.0 as usize;
            let first = &mut pieces[first];
            first.has_instructions |= has_instructions;
            let least = if has_instructions { 4 } else { 1 };
            first.contents.alignment = first.contents.alignment.max(own).max(least);
        }
        let (origin, is_for_code) = (self.job.origin().unwrap_or(0), self.job.is_for_code());
        let (mut layout, mut starts) = (vec![(0, 0); pieces.len()], vec![0; pieces.len()]);
        let (mut size_of_code, mut size_of_section) = (0u64, 0u64);
        for index in order {
            let (piece, (first, number)) =
                (&pieces[index as usize], pieces[index as usize].subsection);
            let alignment = pieces[first as usize].contents.alignment;
            size_of_section *= u64::from(number != 0);
            let (region, base, size) = match is_for_code && loaded[first as usize] {
                true => (0, origin, &mut size_of_code),
                false => (first, 0, &mut size_of_section),
            };
            if number == 0 && index != 0 {
                *size += base.wrapping_add(*size).wrapping_neg() % alignment;
            }
            let address = base.wrapping_add(*size);
            layout[index as usize] = (region, address);
            starts[index as usize] = if number == 0 { 0 } else { address % alignment };
            *size += u64::from(piece.size());
            if size_of_code > Code::MAX_SIZE as u64 || size_of_section > u32::MAX.into() {
                let error = Diagnostic::new(piece.site.span().start, TOO_LARGE);
                self.report.add_late(piece.site, error);
                (size_of_code, size_of_section) = (0, 0);
            }
        }
        self.symbols.get_mut().complete(layout);
        Guesses {
            leb_sizes: self.fill_lebs(),
            piece_starts: if starts.iter().all(|&start| start == 0) {
                Vec::new()
            } else {
                starts
            },
        }
    }

    /// Fills in those that fit, and gives the size that each needs.
    fn fill_lebs(&mut self) -> Vec<u8> {
        let lebs = std::mem::take(&mut self.sections.lebs);
        let fill = |(index, leb): (usize, Leb)| {
            let guess = self
                .guesses
                .leb_sizes
                .get(index)
                .map_or(1, |&size| size.into());
            if self.report.is_full() || self.report.has_just_refused(leb.site) {
                return guess as u8;
            }
            let number = self
                .resolve_number(leb.value, leb.site)
                .unwrap_or_else(|error| {
                    self.report.add_late(leb.site, error);
                    0
                });
            let (bytes, length) = leb128(number, leb.is_signed, guess);
            if length == guess {
                let piece = &mut self.sections.pieces[leb.place.piece as usize];
                piece.overwrite(leb.place.offset, &bytes[..length]);
            }
            length as u8
        };
        let sizes: Vec<u8> = lebs.into_iter().enumerate().map(fill).collect();
        if sizes.iter().all(|&size| size == 1) {
            Vec::new()
        } else {
            sizes
        }
    }
}
