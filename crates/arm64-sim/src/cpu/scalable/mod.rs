//! SVE's state: the upper parts of the Z registers, the predicates, and the vector length.
//!
//! A write to a V register zeroes the rest of its Z register. So that code without SVE pays next
//! to nothing for that, the write only notes the register as *narrowed*. The zeros are written by
//! [`VectorFile::settle`], which must come before any other use of the Z registers.

mod accessors;
mod length;
mod loss;
mod predicate;

pub use length::{VectorLength, VectorLengthError};
use loss::Loss;
pub(crate) use loss::ScalableMask;
pub(crate) use predicate::{Predicate, element_starts, flags};

use super::vectors::{Row, Segment, VectorFile};

pub(super) const MOST_SEGMENTS: usize = VectorLength::MAX.segments();

/// The number under which the first-fault register is kept among the predicates.
pub(crate) const FFR: u8 = 16;
/// The number of a predicate that is always true, and governs instructions that name none.
pub(crate) const ALL_ACTIVE: u8 = 17;

#[derive(Clone)]
pub(super) struct ScalableState {
    narrowed: [bool; 32],
    /// A [`ScalableMask`]: the registers that are clobbered.
    lost: u64,
    loss: Loss,
    /// The length in force, which streaming mode changes.
    length: VectorLength,
    /// The bits beyond the length are zero.
    predicates: [Predicate; 18],
}

impl ScalableState {
    pub fn new(length: VectorLength) -> Self {
        let mut predicates = [Predicate::NONE; 18];
        predicates[usize::from(ALL_ACTIVE)] = Predicate::below(length.bytes());
        Self {
            narrowed: [true; 32],
            lost: 0,
            loss: Loss::SystemCall,
            length,
            predicates,
        }
    }

    #[inline(always)]
    pub fn note_narrow_write(&mut self, number: u8) {
        self.narrowed[usize::from(number % 32)] = true;
    }
}

impl VectorFile {
    #[inline(always)]
    pub fn length(&self) -> VectorLength {
        self.scalable.length
    }

    /// Changes the length, and zeroes all but the V registers.
    pub fn set_length(&mut self, length: VectorLength) {
        self.scalable = ScalableState::new(length);
    }

    /// Whether no register is narrowed, and none in the [`ScalableMask`] is clobbered.
    #[inline(always)]
    pub fn is_ready(&self, mask: u64) -> bool {
        self.scalable.narrowed == [false; 32] && self.scalable.lost & mask == 0
    }

    /// Writes the zeros above the narrowed registers.
    pub fn settle(&mut self) {
        let upper_rows = &mut self.rows[1..self.scalable.length.segments()];
        let ScalableState { narrowed, lost, .. } = &mut self.scalable;
        for (group, flags) in narrowed.chunks_exact_mut(8).enumerate() {
            if flags == [false; 8] {
                continue;
            }
            for (number, is_narrowed) in (8 * group..).zip(flags) {
                if std::mem::take(is_narrowed) {
                    upper_rows.iter_mut().for_each(|row| row[number] = [0; 16]);
                    *lost &= !ScalableMask::z(number as u8);
                }
            }
        }
    }

    /// A row for each segment of the vector length.
    #[inline(always)]
    pub fn rows(&self) -> &[Row] {
        &self.rows[..self.length().segments().min(MOST_SEGMENTS)]
    }

    /// The rows to write, and the predicate that governs that.
    #[inline(always)]
    pub fn rows_under(&mut self, predicate: u8) -> (&mut [Row], &Predicate) {
        let segments = self.length().segments().min(MOST_SEGMENTS);
        let predicate = &self.scalable.predicates[usize::from(predicate)];
        (&mut self.rows[..segments], predicate)
    }

    #[inline(always)]
    pub fn rows_mut(&mut self) -> &mut [Row] {
        self.rows_under(ALL_ACTIVE).0
    }

    #[inline(always)]
    pub fn predicate(&self, number: u8) -> Predicate {
        self.scalable.predicates[usize::from(number)]
    }

    /// Bits beyond the vector length are dropped.
    #[inline(always)]
    pub fn set_predicate(&mut self, number: u8, value: Predicate) {
        self.scalable.predicates[usize::from(number)] = value & self.predicate(ALL_ACTIVE);
    }

    /// How many elements of `size` bytes a vector has.
    #[inline(always)]
    pub fn count(&self, size: usize) -> usize {
        self.length().bytes() >> size.trailing_zeros()
    }

    /// An element of `size` bytes. Register numbers wrap around after 31, as in a list.
    #[inline(always)]
    pub fn element(&self, number: u8, size: usize, lane: usize) -> u128 {
        let (segment, offset) = (lane * size / 16, lane * size % 16);
        let whole = u128::from_le_bytes(self.rows[segment][usize::from(number % 32)]);
        whole >> (8 * offset) & u128::MAX >> (128 - 8 * size)
    }

    /// Sets each element of a Z register to the low bytes of its `value`, once all are known.
    pub fn fill(&mut self, number: u8, size: usize, value: &mut dyn FnMut(&Self, usize) -> u128) {
        let whole = self.collect(size, value);
        self.set_z(number, |segment| whole[segment].to_le_bytes());
    }

    /// The segments of a vector whose elements are the low bytes of their `value`.
    pub fn collect(
        &self,
        size: usize,
        value: &mut dyn FnMut(&Self, usize) -> u128,
    ) -> [u128; MOST_SEGMENTS] {
        let mut whole = [0; MOST_SEGMENTS];
        for lane in 0..self.count(size) {
            let element = value(self, lane) & u128::MAX >> (128 - 8 * size);
            whole[lane * size / 16] |= element << (lane * size % 16 * 8);
        }
        whole
    }

    /// Sets each segment of a Z register.
    #[inline(always)]
    pub fn set_z(&mut self, number: u8, mut value: impl FnMut(usize) -> Segment) {
        for (segment, row) in self.rows_mut().iter_mut().enumerate() {
            row[usize::from(number % 32)] = value(segment);
        }
    }

    /// Writes a V register and the zeros above it at once.
    pub fn set_scalar(&mut self, number: u8, value: u128) {
        self.set_z(number, |segment| match segment {
            0 => value.to_le_bytes(),
            _ => [0; 16],
        });
    }
}
