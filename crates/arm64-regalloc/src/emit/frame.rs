//! Where things are in the frame.
//!
//! ```text
//! x29 -> +------------------------+
//!        | stack slots            |
//!        | spill slots of 16 bytes|
//!        | spill slots of 8 bytes |
//!        | scalable spill slots   |  with room for the longest vectors
//!  sp -> | outgoing arguments     |
//!        +------------------------+
//! ```

use arm64_asm::internal::Mention as Named;
use arm64_asm::prelude::*;

use crate::allocate::{Allocation, SlotSize};
use crate::analysis::Class;
use crate::program::Program;

/// The offsets from sp, which never moves.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slots {
    /// In vector lengths. So many lie above the outgoing arguments, even if they are the shortest.
    first_scalable: i64,
    words: i64,
    quads: i64,
    pub bytes: i64,
}

impl Slots {
    pub fn new(program: &Program, allocation: &Allocation) -> Self {
        let [words, quads, scalables] = allocation.slots.map(i64::from);
        let outgoing = i64::from(program.outgoing_bytes);
        let first_scalable = outgoing / 16;
        let first_word = match scalables {
            0 => outgoing,
            _ => (first_scalable + scalables) * i64::from(Named::SCALABLE),
        };
        let first_quad = first_word + (words + 1) / 2 * 16;
        Self {
            first_scalable,
            words: first_word,
            quads: first_quad,
            bytes: first_quad + 16 * quads + i64::from(program.slot_bytes.next_multiple_of(16)),
        }
    }

    #[inline]
    pub fn address(&self, class: Class, slot: u32) -> Mem {
        let slot = i64::from(slot);
        match SlotSize::of(class) {
            SlotSize::Word => SP.at(self.words + 8 * slot),
            SlotSize::Quad => SP.at(self.quads + 16 * slot),
            // A predicate's offset counts predicates, of which eight fill a vector.
            _ if class == Class::Predicate => SP.at(mul_vl(8 * (self.first_scalable + slot))),
            SlotSize::Scalable => SP.at(mul_vl(self.first_scalable + slot)),
        }
    }

    /// The slot of a reference, as a stack map names it.
    pub fn through_fp(&self, slot: u32) -> Mem {
        FP.at(self.words + 8 * i64::from(slot) - self.bytes)
    }
}
