//! Predicates, as masks and as counters.

use std::ops::{BitAnd, BitOr, BitXor, Not, Range};
use std::{array, iter};

use super::VectorLength;

const N: u8 = 0b1000;
const Z: u8 = 0b0100;
const C: u8 = 0b0010;

/// A bit for each byte of a vector. An element is *active* if the bit of its lowest byte is set.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Predicate(pub [u64; 4]);

/// A one for the lowest byte of each element of `size` bytes.
#[inline(always)]
pub(crate) const fn element_starts(size: usize) -> u64 {
    match size {
        1 => u64::MAX,
        2 => 0x5555_5555_5555_5555,
        4 => 0x1111_1111_1111_1111,
        8 => 0x0101_0101_0101_0101,
        _ => 0x0001_0001_0001_0001,
    }
}

impl Predicate {
    pub const NONE: Self = Self([0; 4]);

    /// The lowest `count` bits, up to 256.
    #[inline(always)]
    pub fn below(count: usize) -> Self {
        Self(array::from_fn(|word| {
            match count.saturating_sub(64 * word) {
                64.. => u64::MAX,
                rest => (1 << rest) - 1,
            }
        }))
    }

    /// The first `count` elements of `size` bytes.
    #[inline(always)]
    pub fn leading(count: usize, size: usize) -> Self {
        Self::below(count * size).of_size(size)
    }

    /// Those of `count` elements for which `is_active` holds.
    pub fn from_fn(count: usize, size: usize, mut is_active: impl FnMut(usize) -> bool) -> Self {
        let mut predicate = Self::NONE;
        for lane in (0..count).filter(|&lane| is_active(lane)) {
            predicate.set(lane * size);
        }
        predicate
    }

    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(array::from_fn(|word| {
            u64::from_le_bytes(array::from_fn(|byte| bytes[8 * word + byte]))
        }))
    }

    pub fn to_bytes(self) -> [u8; 32] {
        array::from_fn(|byte| (self.0[byte / 8] >> (byte % 8 * 8)) as u8)
    }

    /// Without the bits that mean nothing to elements of `size` bytes.
    #[inline(always)]
    pub fn of_size(self, size: usize) -> Self {
        self & Self([element_starts(size); 4])
    }

    #[inline(always)]
    pub fn get(&self, bit: usize) -> bool {
        self.0[bit / 64 % 4] >> (bit % 64) & 1 == 1
    }

    pub fn set(&mut self, bit: usize) {
        self.0[bit / 64] |= 1 << (bit % 64);
    }

    /// The bits for one segment of a vector.
    #[inline(always)]
    pub fn segment(&self, segment: usize) -> u16 {
        (self.0[segment / 4 % 4] >> (segment % 4 * 16)) as u16
    }

    /// Sets those that are set in `bits`.
    #[inline(always)]
    pub fn add_segment(&mut self, segment: usize, bits: u16) {
        self.0[segment / 4 % 4] |= u64::from(bits) << (segment % 4 * 16);
    }

    pub fn count(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline(always)]
    pub fn first(self) -> Option<usize> {
        let word = self.0.iter().position(|&word| word != 0)?;
        Some(64 * word + self.0[word].trailing_zeros() as usize)
    }

    #[inline(always)]
    pub fn last(self) -> Option<usize> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(64 * word + self.0[word].ilog2() as usize)
    }

    /// The numbers of the active elements.
    pub fn lanes(self, size: usize) -> impl Iterator<Item = usize> {
        self.runs(size).flatten()
    }

    /// The same, in runs of neighbours.
    pub fn runs(self, size: usize) -> impl Iterator<Item = Range<usize>> {
        let mut rest = Self((self.of_size(size).0).map(|word| word * ((1 << size) - 1)));
        iter::from_fn(move || {
            let start = rest.first()?;
            let end = (!(rest | Self::below(start))).first().unwrap_or(256);
            rest = rest & !Self::below(end);
            Some(start >> size.ilog2()..end >> size.ilog2())
        })
    }

    /// The flags for a result: N if the first of the `active` bits is set in it, Z if none is, and
    /// C if the last is not.
    #[inline(always)]
    pub fn flags(self, active: Self) -> u8 {
        let (mut first, mut any, mut last) = (None, 0, false);
        for (result, active) in iter::zip(self.0, active.0) {
            if active != 0 {
                first = first.or(Some(result & active & active.wrapping_neg() != 0));
                any |= result & active;
                last = result & active > !result & active;
            }
        }
        flags(first == Some(true), any != 0, last)
    }
}

/// The flags that say whether the first element is true, whether any is, and whether the last is.
#[inline(always)]
pub(crate) fn flags(first: bool, any: bool, last: bool) -> u8 {
    (u8::from(first) * N) | (u8::from(!any) * Z) | (u8::from(!last) * C)
}

macro_rules! word_by_word {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Predicate {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(array::from_fn(|word| self.0[word].$method(other.0[word])))
            }
        }
    )*};
}

word_by_word!(BitAnd bitand, BitOr bitor, BitXor bitxor);

/// This also sets the bits beyond the vector length.
impl Not for Predicate {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self([u64::MAX; 4])
    }
}

/// A predicate as a counter, which stands for the masks of up to four vectors.
///
/// The lowest set bit of its sixteen gives the elements' size. Above it is the number of leading
/// elements that are active, or that are inactive if the top bit is set.
impl Predicate {
    const INVERTED: u64 = 1 << 15;

    /// The counter for `active` of `count` elements. They begin at the first or end at the last.
    pub fn counter(active: Range<usize>, count: usize, size: usize) -> Self {
        let (number, inverted) = match active.end {
            _ if active.is_empty() => return Self::NONE,
            end if end == count => (active.start, Self::INVERTED),
            end => (end, 0),
        };
        Self([inverted | ((2 * number + 1) * size) as u64, 0, 0, 0])
    }

    /// A counter's mask for the vector with this index.
    pub fn counted(self, vector: usize, length: VectorLength) -> Self {
        let (counter, bytes) = (self.0[0], length.bytes());
        if counter & 0b1111 == 0 {
            return Self::NONE;
        }
        let size = 1 << counter.trailing_zeros();
        let leading_bytes = (counter as usize % (8 * bytes.next_power_of_two()) - size) / 2;
        let leading = Self::below(leading_bytes.saturating_sub(vector * bytes));
        let mask = match counter & Self::INVERTED {
            0 => leading,
            _ => !leading,
        };
        (mask & Self::below(bytes)).of_size(size)
    }
}
