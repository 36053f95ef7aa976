//! Sets of registers.

use core::fmt::{self, Debug};
use core::ops::{BitAnd, BitOr, Sub};

use super::bounds::Sealed;
use super::size::{FloatSize, GeneralSize};
use super::{Fpr, Gpr, VReg, XReg};

/// A set of registers out of x0 to x30 and v0 to v31, without sizes.
///
/// The stack pointer and the zero register are never members: adding one changes nothing. Nor is a
/// virtual register, but the set remembers that it was given one, so that a macro can refuse it.
///
/// ```
/// # use arm64_asm::prelude::*;
/// let live = RegList::from([X0, X1, X19]).with(D8);
/// assert_eq!((live - RegList::from([X1])).general().collect::<Vec<_>>(), [X0, X19]);
/// assert!(live.contains(W1));
/// ```
#[doc(alias = "CPURegList")]
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct RegList(u64);

/// A register that a [`RegList`] can hold.
pub trait ListMember: Sealed + Copy {
    #[doc(hidden)]
    fn alone(self) -> RegList;
}

impl<Size: GeneralSize> ListMember for Gpr<Size> {
    #[inline(always)]
    fn alone(self) -> RegList {
        match self.is_virtual() {
            true => RegList::VIRTUAL,
            false => RegList::from_masks(1 << self.number(), 0),
        }
    }
}

impl Sealed for VReg {}

impl ListMember for VReg {
    #[inline(always)]
    fn alone(self) -> RegList {
        match self.is_virtual() {
            true => RegList::VIRTUAL,
            false => RegList::from_masks(0, 1 << self.number()),
        }
    }
}

impl<Size> Sealed for Fpr<Size> {}

impl<Size: FloatSize> ListMember for Fpr<Size> {
    #[inline(always)]
    fn alone(self) -> RegList {
        self.v().alone()
    }
}

impl RegList {
    /// No register.
    pub const EMPTY: Self = Self(0);

    const VIRTUAL: Self = Self(1 << 31);

    /// Whether it was given a virtual register.
    #[inline(always)]
    pub const fn has_virtual(self) -> bool {
        self.0 & Self::VIRTUAL.0 != 0
    }

    /// The registers whose numbers are set in the two masks. Bit 31 of `general` is ignored.
    #[inline(always)]
    pub const fn from_masks(general: u32, vector: u32) -> Self {
        Self((vector as u64) << 32 | (general & !(1 << 31)) as u64)
    }

    /// A bit for each general register.
    #[inline(always)]
    pub const fn general_mask(self) -> u32 {
        (self.0 & !Self::VIRTUAL.0) as u32
    }

    /// A bit for each vector register.
    #[inline(always)]
    pub const fn vector_mask(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The set with `register` in it.
    #[inline(always)]
    #[must_use]
    pub fn with(self, register: impl ListMember) -> Self {
        self | register.alone()
    }

    /// The set without `register`.
    #[inline(always)]
    #[must_use]
    pub fn without(self, register: impl ListMember) -> Self {
        self - register.alone()
    }

    /// Whether `register` is in the set, at any size.
    #[inline(always)]
    pub fn contains(self, register: impl ListMember) -> bool {
        !(self & register.alone()).is_empty()
    }

    /// The number of registers.
    #[inline]
    pub const fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is no register.
    #[inline(always)]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The general registers, lowest first.
    #[inline]
    pub fn general(self) -> impl DoubleEndedIterator<Item = XReg> + ExactSizeIterator + Clone {
        SetBits(self.general_mask()).map(XReg::known)
    }

    /// The vector registers, lowest first.
    #[inline]
    pub fn vector(self) -> impl DoubleEndedIterator<Item = VReg> + ExactSizeIterator + Clone {
        SetBits(self.vector_mask()).map(VReg::known)
    }
}

#[derive(Clone)]
struct SetBits(u32);

impl SetBits {
    #[inline]
    fn take(&mut self, bit: u32) -> u8 {
        self.0 ^= 1 << bit;
        bit as u8
    }
}

impl Iterator for SetBits {
    type Item = u8;

    #[inline]
    fn next(&mut self) -> Option<u8> {
        (self.0 != 0).then(|| SetBits::take(self, self.0.trailing_zeros()))
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let count = self.0.count_ones() as usize;
        (count, Some(count))
    }
}

impl DoubleEndedIterator for SetBits {
    #[inline]
    fn next_back(&mut self) -> Option<u8> {
        self.0.checked_ilog2().map(|bit| SetBits::take(self, bit))
    }
}

impl ExactSizeIterator for SetBits {}

impl<R: ListMember> FromIterator<R> for RegList {
    #[inline]
    fn from_iter<I: IntoIterator<Item = R>>(registers: I) -> Self {
        registers.into_iter().fold(Self::EMPTY, Self::with)
    }
}

impl<R: ListMember, const N: usize> From<[R; N]> for RegList {
    #[inline]
    fn from(registers: [R; N]) -> Self {
        registers.into_iter().collect()
    }
}

impl BitOr for RegList {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for RegList {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for RegList {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl Debug for RegList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = f.debug_set();
        set.entries(self.general());
        for register in self.vector() {
            set.entry(&format_args!("{register}"));
        }
        set.finish()
    }
}
