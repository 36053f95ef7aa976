//! Bitmask immediates.

use crate::Width;

/// The constant of `and`, `orr`, `eor`, `ands` and `tst`, also called a bitmask immediate.
///
/// It is an element of 2, 4, 8, 16, 32 or 64 bits, repeated to fill the register. The element is
/// one run of ones, rotated by any amount, and has at least one zero. There are 5,334 such values
/// of 64 bits and 1,302 of 32 bits.
///
/// ```
/// use arm64_bits::{LogicalImmediate, Width};
///
/// let mask = LogicalImmediate::encode(0x00ff_00ff, Width::W32).unwrap();
/// assert_eq!(mask.bits(), 0b0_000000_100111);
/// assert_eq!(LogicalImmediate::from_bits(mask.bits(), Width::W32), Some(mask));
/// assert_eq!(mask.value(), 0x00ff_00ff);
/// assert_eq!(LogicalImmediate::encode(0b101, Width::W64), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LogicalImmediate {
    bits: u16,
    width: Width,
}

impl LogicalImmediate {
    /// Encodes `value` in constant time, or returns `None` if it is no bitmask immediate.
    ///
    /// At [`Width::W32`], a value with any of its upper 32 bits set is `None`.
    #[doc(alias = "IsImmLogical")]
    #[inline]
    pub const fn encode(value: u64, width: Width) -> Option<Self> {
        // One comparison refuses zero, all ones, and anything too wide.
        if value.wrapping_sub(1) >= width.mask() - 1 {
            return None;
        }
        let pattern = match width {
            Width::W32 => value | value << 32,
            Width::W64 => value,
        };

        // After Dougall Johnson: rotate the start of a run of ones down to bit 0. The next run then
        // starts one element up. `x & (x + 1)` is `x` without the ones at its bottom.
        let rotation = (pattern & pattern.wrapping_add(1)).trailing_zeros();
        let aligned = pattern.rotate_right(rotation);
        let above_run = aligned.wrapping_add(1);
        let size = (aligned & above_run).trailing_zeros();
        // A single run has no shorter period, so this also proves that `size` divides 64.
        if pattern.rotate_right(size) != pattern {
            return None;
        }

        // The run starts at bit 1 to `size`, so `immr` is `size - rotation`.
        let ones = above_run.trailing_zeros();
        let bits = (SIZE_BITS[size as usize] as u32 + ones - (rotation << 6)) as u16;
        Some(Self { bits, width })
    }

    /// Decodes the 13 bits `N:immr:imms`, or returns `None` if they are reserved at this width or
    /// `bits` has more than 13 bits.
    ///
    /// The processor ignores the bits of `immr` that rotate by whole elements. They are cleared
    /// here, so that immediates of the same value and width are equal.
    #[doc(alias = "DecodeBitMasks")]
    #[inline]
    pub const fn from_bits(bits: u32, width: Width) -> Option<Self> {
        let size = element_size(bits);
        if bits >> 13 != 0 || size < 2 || size > width.bits() || bits & (size - 1) == size - 1 {
            return None;
        }
        let ignored = (64 - size) << 6;
        let bits = (bits & !ignored) as u16;
        Some(Self { bits, width })
    }

    /// The 13 bits `N:immr:imms`, which are bits 22 to 10 of the instruction.
    #[inline]
    pub const fn bits(self) -> u32 {
        self.bits as u32
    }

    /// The width of the operation that this is an immediate for.
    #[inline]
    pub const fn width(self) -> Width {
        self.width
    }

    /// The constant. At [`Width::W32`] its upper 32 bits are zero.
    #[doc(alias = "ImmLogical")]
    #[inline]
    pub const fn value(self) -> u64 {
        let bits = self.bits();
        let size = element_size(bits);
        let ones = (bits & (size - 1)) + 1;
        let lowest_bit_of_each_element = u64::MAX / (u64::MAX >> (64 - size));
        let pattern = ((1 << ones) - 1) * lowest_bit_of_each_element;
        pattern.rotate_right(bits >> 6 & 0x3f) & self.width.mask()
    }
}

/// The highest set bit of `N:NOT(imms)`, or 0 if there is none.
#[inline]
const fn element_size(bits: u32) -> u32 {
    let marker = (bits >> 6 & 0x40) | (!bits & 0x3f);
    0x80 >> (marker as u8).leading_zeros()
}

/// The part of `N:immr:imms` that depends only on the element's size: `N`, the size in `immr`, and
/// in `imms` the size's marker less one.
const SIZE_BITS: &[u16; 65] = &{
    let (mut table, mut size) = ([0; 65], 2);
    while size <= 64 {
        table[size as usize] = (size >> 6 << 12) + (size << 6) + (128 - size * 2) % 64 - 1;
        size *= 2;
    }
    table
};
