//! The fields in which instructions hold a distance from themselves.

use core::fmt::{self, Display};
use core::ops::RangeInclusive;

use arm64_bits::sign_extend;

/// The page of `adrp`, whatever size the system's pages have.
pub const PAGE: u32 = 4096;

/// A kind of PC-relative field, named for its number of bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reference {
    /// `b` and `bl`: 128 MiB either way.
    Branch26,
    /// `b.cond`, `cbz` and `cbnz`: 1 MiB either way.
    Branch19,
    /// `tbz` and `tbnz`: 32 KiB either way.
    Branch14,
    /// `cbeq` and the other compare-and-branch instructions: 1 KiB either way.
    Branch9,
    /// Literal loads: 1 MiB either way.
    Literal19,
    /// `adr`: 1 MiB either way, to any byte.
    Address21,
    /// `adrp`: 4 GiB either way, from page to page.
    Page21,
    /// `autiasppc` and its kin: 256 KiB, backwards only.
    Backward16,
}

impl Reference {
    /// The field's bits, and the binary logarithm of its unit.
    #[inline(always)]
    const fn shape(self) -> (u32, u32) {
        match self {
            Self::Branch26 => (26, 2),
            Self::Branch19 | Self::Literal19 => (19, 2),
            Self::Branch14 => (14, 2),
            Self::Branch9 => (9, 2),
            Self::Address21 => (21, 0),
            Self::Page21 => (21, 12),
            Self::Backward16 => (16, 2),
        }
    }

    /// The distances in bytes that the field can hold.
    #[inline]
    pub const fn reach(self) -> RangeInclusive<i64> {
        let (bits, scale) = self.shape();
        match self {
            Self::Backward16 => -(0xffff << 2)..=0,
            _ => -(1 << (bits + scale - 1))..=(1 << (bits + scale - 1)) - (1 << scale),
        }
    }

    /// What every distance must be a multiple of.
    #[inline]
    pub const fn unit(self) -> u32 {
        1 << self.shape().1
    }

    /// The field's bits in an instruction.
    #[inline(always)]
    pub const fn mask(self) -> u32 {
        self.place(!0)
    }

    /// `distance` as the field's bits in an instruction, if it is in reach and aligned.
    #[inline(always)]
    pub const fn encode(self, distance: i64) -> Option<u32> {
        let (bits, scale) = self.shape();
        let (held, lowest) = match self {
            Self::Backward16 => (distance.wrapping_neg(), 0),
            _ => (distance, -1 << (bits + scale - 1)),
        };
        // One test checks both the reach and the alignment.
        if held.wrapping_sub(lowest) & !(((1 << bits) - 1) << scale) != 0 {
            return None;
        }
        Some(self.place((held >> scale) as u32))
    }

    /// The distance that `word` holds.
    #[inline(always)]
    pub const fn decode(self, word: u32) -> i64 {
        let (bits, scale) = self.shape();
        let units = match self {
            Self::Branch26 => word,
            Self::Address21 | Self::Page21 => (word >> 5) << 2 | (word >> 29) & 3,
            Self::Backward16 => return -(((word >> 5 & 0xffff) << 2) as i64),
            _ => word >> 5,
        };
        sign_extend(units as u64, bits) << scale
    }

    #[inline(always)]
    const fn place(self, units: u32) -> u32 {
        let units = units & ((1 << self.shape().0) - 1);
        match self {
            Self::Branch26 => units,
            Self::Address21 | Self::Page21 => (units >> 2) << 5 | (units & 3) << 29,
            _ => units << 5,
        }
    }

    /// The distance that an instruction at `from` must hold to refer to `to`.
    #[inline(always)]
    pub const fn distance(self, from: u64, to: u64) -> i64 {
        let mask = if matches!(self, Self::Page21) {
            !(PAGE as u64 - 1)
        } else {
            !0
        };
        (to & mask).wrapping_sub(from & mask) as i64
    }

    /// The valid distances, as text.
    pub(crate) fn distances(self) -> impl Display {
        struct Distances(Reference);

        impl Display for Distances {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (min, max) = self.0.reach().into_inner();
                write!(f, "{min} to {max} bytes away")?;
                match self.0.unit() {
                    1 => Ok(()),
                    unit => write!(f, " in steps of {unit}"),
                }
            }
        }

        Distances(self)
    }
}
