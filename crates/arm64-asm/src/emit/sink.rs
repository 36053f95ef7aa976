//! What the instruction methods need of whatever they write to.

use crate::buffer::Buffer;
use crate::operand::{Destination, Operand};
use crate::table::Form;
use crate::{Reference, RelocationKind, RelocationTarget};

/// What is about to be appended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    /// This instruction, with any reference to a label still zero.
    Instruction(u32),
    /// So many bytes of data.
    Data(u32),
    /// Padding to a multiple of this alignment.
    Alignment(u32),
}

/// A [`Buffer`], and the decisions in which a macro assembler differs from an assembler. The
/// provided methods are the assembler's.
///
/// Each method is hidden, as editors would otherwise offer it on a user's `impl Emitter`.
pub trait Sink {
    /// The buffer.
    #[doc(hidden)]
    fn buffer(&self) -> &Buffer;

    /// The buffer.
    #[doc(hidden)]
    fn buffer_mut(&mut self) -> &mut Buffer;

    /// Whether the fast path may take the next instruction. It is asked before the operands are
    /// encoded, so that the encoder may overwrite them. A sink that only records always says no,
    /// and its callers then have no encoders inlined.
    #[doc(hidden)]
    #[inline(always)]
    fn is_open(&self) -> bool {
        self.buffer().is_open()
    }

    /// Takes an instruction that the fast path has declined.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn put_declined(&mut self, form: &'static Form, operands: &[Operand])
    where
        Self: Sized,
    {
        super::put_form(self, form, operands);
    }

    /// Whether the bookkeeping must see each forward reference before it goes out of reach.
    #[doc(hidden)]
    #[inline(always)]
    fn has_deadlines(&self) -> bool {
        false
    }

    /// Does the bookkeeping that is due, before something that the window does not cover.
    #[doc(hidden)]
    #[track_caller]
    fn make_room(&mut self, room: Room) {
        if let Room::Instruction(_) = room {
            let buffer = self.buffer_mut();
            buffer.settle(|_| false);
            buffer.open_window(u32::MAX);
        }
    }

    /// May emit other instructions for operands that no encoding of `form` takes on this target,
    /// and says if it did.
    #[doc(hidden)]
    #[track_caller]
    fn expand(&mut self, _form: &Form, _operands: &[Operand]) -> bool {
        false
    }

    /// May emit the literal load `word` in its own way, and says if it did. It is asked for every
    /// label that lies ahead, since nobody knows yet whether that will be in reach.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn extend_load(&mut self, _word: u32, _source: Destination) -> bool {
        false
    }

    /// Keeps the next `bytes` bytes together.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn keep_together(&mut self, _bytes: u32) {}

    /// Follows an instruction after which execution never goes on.
    #[doc(hidden)]
    #[inline(always)]
    #[track_caller]
    fn after_jump(&mut self) {}

    /// Whether nothing is ever put between instructions here, so that a `Relative` means what
    /// its author counted.
    #[doc(hidden)]
    fn keeps_distances(&self) -> bool {
        true
    }

    /// Appends `word`, whose bound label is too far behind for its field.
    #[doc(hidden)]
    #[track_caller]
    fn reach_back(&mut self, word: u32, reference: Reference, label: u32) {
        self.buffer_mut()
            .force_put_reference(word, reference, label);
    }

    /// Appends `word`, which refers to an address or a symbol outside the code.
    #[doc(hidden)]
    #[track_caller]
    fn reach_address(&mut self, word: u32, reference: Reference, target: RelocationTarget) {
        let buffer = self.buffer_mut();
        let kind = RelocationKind::Field(reference);
        buffer.add_relocation(buffer.cursor(), kind, target);
        buffer.force_put(word);
    }
}
