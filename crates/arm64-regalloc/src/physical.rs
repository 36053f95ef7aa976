//! Physical registers of every bank as small numbers, and sets of them.

use core::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use arm64_asm::effects::{Register, RegisterSet};
use arm64_asm::internal::{RegisterBank as Bank, general_of, vector_of};
use arm64_asm::operand::{RegList, VReg, XReg};

/// 32 times a bank's index, plus a register's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Physical(u8);

impl Physical {
    /// How long a table by [`index`](Self::index) must be.
    pub const COUNT: usize = 128;
    /// No register.
    pub const NONE: Self = Self(127);
    /// As a hint: any register that calls preserve.
    pub const PRESERVED: Self = Self(126);
    pub const X16: Self = Self(16);
    pub const X17: Self = Self(17);
    pub const FP: Self = Self(29);
    pub const LR: Self = Self(30);
    /// Only in the sets that say what a function names.
    pub const SP: Self = Self(31);
    pub const V31: Self = Self(63);

    #[inline(always)]
    pub const fn new(bank: Bank, number: u32) -> Self {
        Self((bank as u8) << 5 | number as u8 & 31)
    }

    /// The register of the highest bit of a mask like [`Set::low`].
    #[inline(always)]
    pub fn highest(mask: u64) -> Option<Self> {
        mask.checked_ilog2().map(|index| Self(index as u8))
    }

    /// Its bit in such a mask, or 0 if it has none.
    #[inline(always)]
    pub const fn low_bit(self) -> u64 {
        ((self.0 < 64) as u64) << (self.0 % 64)
    }

    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize % Self::COUNT
    }

    #[inline(always)]
    pub const fn number(self) -> u32 {
        self.0 as u32 & 31
    }

    /// Whether it is a register, and neither `NONE` nor `PRESERVED`.
    #[inline(always)]
    pub const fn exists(self) -> bool {
        self.0 < Self::PRESERVED.0
    }

    #[inline(always)]
    pub const fn is_general(self) -> bool {
        self.0 < 32
    }

    /// Its bit in a mask of `bank`, or 0 if it is of another.
    #[inline(always)]
    pub const fn bit_in(self, bank: Bank) -> u32 {
        ((self.0 >> 5 == bank as u8) as u32) << self.number()
    }

    pub const fn bank(self) -> Bank {
        match self.0 >> 5 {
            0 => Bank::General,
            1 => Bank::Vector,
            _ => Bank::Predicate,
        }
    }

    pub const fn x(self) -> XReg {
        general_of(self.number())
    }

    pub const fn v(self) -> VReg {
        vector_of(self.number())
    }

    #[cfg(feature = "sve")]
    pub const fn p(self) -> arm64_asm::operand::PReg {
        arm64_asm::internal::predicate_of(self.number())
    }
}

impl From<Physical> for Register {
    fn from(register: Physical) -> Self {
        let number = register.number() as u8;
        match register.bank() {
            _ if register == Physical::SP => Self::Sp,
            Bank::General => Self::X(number),
            Bank::Vector => Self::V(number),
            Bank::Predicate => Self::P(number),
        }
    }
}

/// A bit for each register's index. `NONE` has one too, which spares its users a test.
///
/// It is always read and written in halves: a wide load after a narrow store would stall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Set([u64; 2]);

impl Set {
    pub const EMPTY: Self = Self([0; 2]);
    /// x16, x17 and v31.
    pub const SCRATCH: Self = Self::new(0b11 << 16, 1 << 31, 0);
    pub const VECTORS: Self = Self::new(0, !0, 0);
    pub const PREDICATES: Self = Self::new(0, 0, 0xffff);
    pub const ALL: Self = Self::new(!0 >> 1, !0, 0xffff);

    #[inline(always)]
    pub const fn new(general: u32, vector: u32, predicate: u32) -> Self {
        Self([general as u64 | (vector as u64) << 32, predicate as u64])
    }

    #[inline(always)]
    fn bits(self) -> u128 {
        u128::from(self.0[0]) | u128::from(self.0[1]) << 64
    }

    #[inline(always)]
    fn of_bits(bits: u128) -> Self {
        Self([bits as u64, (bits >> 64) as u64])
    }

    #[inline(always)]
    pub fn mask(&self, bank: Bank) -> u32 {
        (self.0[bank as usize / 2] >> (bank as usize % 2 * 32)) as u32
    }

    #[inline(always)]
    pub fn contains(&self, register: Physical) -> bool {
        self.0[register.index() / 64] >> (register.index() % 64) & 1 != 0
    }

    #[inline(always)]
    pub fn insert(&mut self, register: Physical) {
        self.insert_if(register, true);
    }

    #[inline(always)]
    pub fn insert_if(&mut self, register: Physical, condition: bool) {
        self.0[register.index() / 64] |= u64::from(condition) << (register.index() % 64);
    }

    #[inline(always)]
    pub fn remove(&mut self, register: Physical) {
        self.0[register.index() / 64] &= !(1 << (register.index() % 64));
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0[0] == 0 && self.mask(Bank::Predicate) == 0
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Physical> {
        let general_and_vector = set_bits(self.0[0]).map(|index| Physical(index as u8));
        general_and_vector.chain(members(Bank::Predicate, self.mask(Bank::Predicate)))
    }

    /// A bit for the index of each of its general and vector registers.
    #[inline(always)]
    pub fn low(&self) -> u64 {
        self.0[0]
    }

    #[inline(always)]
    pub fn low_mut(&mut self) -> &mut u64 {
        &mut self.0[0]
    }

    /// Its general and vector registers.
    pub fn list(self) -> RegList {
        RegList::from_masks(self.mask(Bank::General), self.mask(Bank::Vector))
    }
}

/// The registers of `bank` whose numbers are set in `mask`.
#[inline(always)]
pub(crate) fn members(bank: Bank, mask: u32) -> impl Iterator<Item = Physical> {
    set_bits(mask.into()).map(move |number| Physical::new(bank, number as u32))
}

/// The indices of the bits that are set, from the lowest.
#[inline(always)]
pub(crate) fn set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let index = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(index as usize)
    })
}

impl From<RegList> for Set {
    fn from(list: RegList) -> Self {
        Self::new(list.general_mask(), list.vector_mask(), 0)
    }
}

impl From<RegisterSet> for Set {
    #[inline]
    fn from(set: RegisterSet) -> Self {
        Self::new(set.general_mask(), set.vector_mask(), set.predicate_mask())
    }
}

impl FromIterator<Physical> for Set {
    fn from_iter<I: IntoIterator<Item = Physical>>(registers: I) -> Self {
        let mut set = Self::EMPTY;
        registers.into_iter().for_each(|one| set.insert(one));
        set
    }
}

impl BitOr for Set {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self::of_bits(self.bits() | other.bits())
    }
}

impl BitOrAssign for Set {
    #[inline(always)]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Set {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self::of_bits(self.bits() & other.bits())
    }
}

impl Sub for Set {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self::of_bits(self.bits() & !other.bits())
    }
}
