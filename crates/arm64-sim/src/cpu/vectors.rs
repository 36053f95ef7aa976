//! The vector registers.

#[cfg(feature = "sve")]
use super::scalable::{MOST_SEGMENTS, ScalableState, VectorLength};

#[cfg(not(feature = "sve"))]
const MOST_SEGMENTS: usize = 1;

/// 128 bits of a vector register, with lane 0 first.
pub(crate) type Segment = [u8; 16];

/// The same segment of all 32 registers.
pub(crate) type Row = [Segment; 32];

/// The V registers, and with SVE the Z registers whose lowest segments they are.
///
/// Most SVE instructions treat each segment alike, so they go from row to row and do there what
/// NEON does in the first.
#[derive(Clone)]
#[repr(C, align(16))]
pub(crate) struct VectorFile {
    pub(super) rows: [Row; MOST_SEGMENTS],
    #[cfg(feature = "sve")]
    pub(super) scalable: ScalableState,
}

impl VectorFile {
    pub fn new() -> Self {
        Self {
            rows: [[[0; 16]; 32]; MOST_SEGMENTS],
            #[cfg(feature = "sve")]
            scalable: ScalableState::new(VectorLength::DEFAULT),
        }
    }

    /// A V register. Numbers wrap around after 31, as in a list.
    #[inline(always)]
    pub fn get(&self, number: u8) -> Segment {
        self.rows[0][usize::from(number % 32)]
    }

    /// The same in place, for reading a few lanes.
    #[inline(always)]
    pub fn at(&self, number: u8) -> &Segment {
        &self.rows[0][usize::from(number % 32)]
    }

    /// Writes a V register, which zeroes the rest of its Z register.
    #[inline(always)]
    pub fn set(&mut self, number: u8, value: Segment) {
        self.rows[0][usize::from(number % 32)] = value;
        #[cfg(feature = "sve")]
        self.scalable.note_narrow_write(number);
    }
}
