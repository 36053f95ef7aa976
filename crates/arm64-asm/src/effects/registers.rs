//! Whole registers, and sets of them.

use core::fmt::{self, Debug, Display};
use core::ops::{BitOr, BitOrAssign};

use crate::operand::size::{FloatSize, GeneralSize};
use crate::operand::{Fpr, Gpr, PReg, VReg, ZReg};

/// A whole register: `w3` is `X(3)`, `s0` is `V(0)` and `pn8` is `P(8)`. It prints in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Register {
    /// x0 to x30. 31 is the zero register, which no set has.
    X(u8),
    /// The stack pointer.
    Sp,
    /// v0 to v31, the lowest 128 bits of the Z register with the same number.
    V(u8),
    /// z0 to z31.
    Z(u8),
    /// p0 to p15.
    P(u8),
    /// The four condition flags, `nzcv`.
    Flags,
    /// The rounding mode and the other controls of floating point.
    Fpcr,
    /// The sticky bits of floating-point exceptions and of saturation.
    Fpsr,
    /// The formats and the scaling of 8-bit floats.
    Fpmr,
    /// SVE's first-fault register.
    Ffr,
    /// SME's array, with all its tiles.
    Za,
    /// SME2's lookup table.
    Zt0,
}

/// The indices of a set's words.
pub(crate) const GENERAL: usize = 0;
pub(crate) const VECTOR: usize = 1;
pub(crate) const SCALABLE: usize = 2;
/// The predicates, and after them [`SPECIAL`].
pub(crate) const OTHERS: usize = 3;

const PREDICATES: u8 = 16;
const SP: u8 = 31;

const SPECIAL: [(Register, &str); 7] = [
    (Register::Flags, "nzcv"),
    (Register::Fpcr, "fpcr"),
    (Register::Fpsr, "fpsr"),
    (Register::Fpmr, "fpmr"),
    (Register::Ffr, "ffr"),
    (Register::Za, "za"),
    (Register::Zt0, "zt0"),
];

impl Register {
    /// Its word in a set and its bit there, if there is such a register.
    #[inline]
    fn position(self) -> Option<(usize, u8)> {
        match self {
            Self::X(number) => (number < SP).then_some((GENERAL, number)),
            Self::Sp => Some((GENERAL, SP)),
            Self::V(number) => (number < 32).then_some((VECTOR, number)),
            Self::Z(number) => (number < 32).then_some((SCALABLE, number)),
            Self::P(number) => (number < PREDICATES).then_some((OTHERS, number)),
            _ => Some((OTHERS, PREDICATES + self.special_index()? as u8)),
        }
    }

    #[inline]
    fn special_index(self) -> Option<usize> {
        SPECIAL.iter().position(|(register, _)| *register == self)
    }

    #[inline]
    fn at(word: usize, bit: u8) -> Self {
        match (word, bit) {
            (GENERAL, SP) => Self::Sp,
            (GENERAL, _) => Self::X(bit),
            (VECTOR, _) => Self::V(bit),
            (SCALABLE, _) => Self::Z(bit),
            (_, 0..PREDICATES) => Self::P(bit),
            _ => SPECIAL[usize::from(bit - PREDICATES)].0,
        }
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::X(SP) => f.write_str("xzr"),
            Self::X(number) => write!(f, "x{number}"),
            Self::Sp => f.write_str("sp"),
            Self::V(number) => write!(f, "v{number}"),
            Self::Z(number) => write!(f, "z{number}"),
            Self::P(number) => write!(f, "p{number}"),
            _ => f.write_str(SPECIAL[self.special_index().ok_or(fmt::Error)?].1),
        }
    }
}

impl<S: GeneralSize> From<Gpr<S>> for Register {
    #[inline]
    fn from(register: Gpr<S>) -> Self {
        match register.is_sp() {
            true => Self::Sp,
            false => Self::X(register.number()),
        }
    }
}

impl<S: FloatSize> From<Fpr<S>> for Register {
    #[inline]
    fn from(register: Fpr<S>) -> Self {
        Self::V(register.number())
    }
}

impl From<VReg> for Register {
    #[inline]
    fn from(register: VReg) -> Self {
        Self::V(register.number())
    }
}

impl From<ZReg> for Register {
    #[inline]
    fn from(register: ZReg) -> Self {
        Self::Z(register.number())
    }
}

impl From<PReg> for Register {
    #[inline]
    fn from(register: PReg) -> Self {
        Self::P(register.number())
    }
}

/// A set of [`Register`]s, which needs no allocation.
///
/// v0 is a part of z0, so the two count as one register. The set remembers which was named only
/// to give it back from [`iter`](Self::iter), where z0 wins.
#[derive(Clone, Copy, Default)]
pub struct RegisterSet(pub(crate) [u32; 4]);

impl RegisterSet {
    /// No register.
    pub const EMPTY: Self = Self([0; 4]);

    /// Whether it has no register.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == [0; 4]
    }

    /// How many registers it has.
    #[inline]
    pub fn len(self) -> usize {
        self.merged().map(u32::count_ones).iter().sum::<u32>() as usize
    }

    /// Whether it has the register, or for a V or a Z register the other of the two.
    #[inline]
    pub fn contains(self, register: impl Into<Register>) -> bool {
        self.intersects(Self::from_iter([register]))
    }

    /// Whether the two have a register in common.
    #[inline]
    pub fn intersects(self, other: Self) -> bool {
        (self.merged().iter().zip(other.merged())).any(|(mine, theirs)| mine & theirs != 0)
    }

    /// The registers that `other` lacks.
    #[inline]
    pub fn without(self, other: Self) -> Self {
        let ([general, vector, scalable, rest], [not_general, not_vector, not_rest]) =
            (self.0, other.merged());
        Self([
            general & !not_general,
            vector & !not_vector,
            scalable & !not_vector,
            rest & !not_rest,
        ])
    }

    /// The general registers, as a bit for each number. Bit 31 is sp.
    #[inline]
    pub const fn general_mask(self) -> u32 {
        self.0[GENERAL]
    }

    /// The V and Z registers, as a bit for each number.
    #[inline]
    pub const fn vector_mask(self) -> u32 {
        self.0[VECTOR] | self.0[SCALABLE]
    }

    /// The predicates, as a bit for each number.
    #[inline]
    pub const fn predicate_mask(self) -> u32 {
        self.0[OTHERS] & ((1 << PREDICATES) - 1)
    }

    /// The registers, in the order of [`Register`]'s variants and by number.
    #[inline]
    pub fn iter(self) -> Registers {
        let mut words = self.0;
        words[VECTOR] &= !words[SCALABLE];
        Registers(words)
    }

    #[inline]
    fn merged(self) -> [u32; 3] {
        [self.general_mask(), self.vector_mask(), self.0[OTHERS]]
    }
}

impl PartialEq for RegisterSet {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.merged() == other.merged()
    }
}

impl Eq for RegisterSet {}

impl core::hash::Hash for RegisterSet {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.merged().hash(state);
    }
}

/// Prints as `{x0, nzcv}`.
impl Debug for RegisterSet {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut set = f.debug_set();
        for register in *self {
            set.entry(&format_args!("{register}"));
        }
        set.finish()
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(core::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl BitOrAssign for RegisterSet {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl<R: Into<Register>> FromIterator<R> for RegisterSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = R>>(registers: I) -> Self {
        let mut set = Self::EMPTY;
        for (word, bit) in (registers.into_iter()).filter_map(|one| one.into().position()) {
            set.0[word] |= 1 << bit;
        }
        set
    }
}

impl IntoIterator for RegisterSet {
    type Item = Register;
    type IntoIter = Registers;

    #[inline]
    fn into_iter(self) -> Registers {
        self.iter()
    }
}

/// The iterator of a [`RegisterSet`].
#[derive(Clone, Debug)]
pub struct Registers([u32; 4]);

impl Iterator for Registers {
    type Item = Register;

    #[inline]
    fn next(&mut self) -> Option<Register> {
        let word = self.0.iter().position(|bits| *bits != 0)?;
        let bit = self.0[word].trailing_zeros();
        self.0[word] ^= 1 << bit;
        Some(Register::at(word, bit as u8))
    }
}
