//! SVE's state: the upper parts of the Z registers, the predicates, and the vector length.
//!
//! A write to a V register zeroes the rest of its Z register. So that code without SVE pays next
//! to nothing for that, the write only notes the register as *narrowed*. The zeros are written
//! before the next SVE instruction runs.

mod accessors;
mod length;

pub use length::{VectorLength, VectorLengthError};

use super::vectors::VectorFile;

pub(super) const MOST_SEGMENTS: usize = VectorLength::MAX.segments();

/// The number under which the first-fault register is kept among the predicates.
pub(crate) const FFR: u8 = 16;

#[derive(Clone)]
pub(super) struct ScalableState {
    narrowed: [bool; 32],
    /// The length in force, which streaming mode changes.
    length: VectorLength,
    /// A bit for each byte of a vector. Those beyond the length are zero.
    predicates: [[u64; 4]; 17],
}

impl ScalableState {
    pub fn new() -> Self {
        Self {
            narrowed: [false; 32],
            length: VectorLength::DEFAULT,
            predicates: [[0; 4]; 17],
        }
    }

    #[inline(always)]
    pub fn note_narrow_write(&mut self, number: u8) {
        self.narrowed[usize::from(number % 32)] = true;
    }
}

impl VectorFile {
    /// Changes the length, and zeroes all but the V registers.
    pub fn set_length(&mut self, length: VectorLength) {
        self.scalable = ScalableState {
            narrowed: [true; 32],
            length,
            ..ScalableState::new()
        };
    }
}
