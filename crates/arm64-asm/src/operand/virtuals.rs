//! Virtual registers, which `arm64-regalloc` makes.
//!
//! A register is a *code*: its number if it is physical, and a larger value if it is virtual. So
//! every operand type can hold a virtual register, and no codec takes one.

use core::fmt::{self, Display};

use super::parts::Size;
use super::{PReg, VReg, XReg};

/// The lowest code of a virtual register. All are below 2^31.
pub const FIRST_VIRTUAL: u32 = 32;

/// Whether `code` is that of a virtual register.
#[inline(always)]
pub const fn is_virtual(code: u32) -> bool {
    code as i32 >= FIRST_VIRTUAL as i32
}

/// The general register that has this code.
#[inline(always)]
pub const fn general_of(code: u32) -> XReg {
    XReg::coded(code)
}

/// The vector register that has this code.
#[inline(always)]
pub const fn vector_of(code: u32) -> VReg {
    VReg(code)
}

/// The predicate that has this code.
#[inline(always)]
pub const fn predicate_of(code: u32) -> PReg {
    PReg::coded(code, Size::None)
}

/// Registers that can stand for one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegisterBank {
    /// W and X registers.
    General,
    /// B, H, S, D, Q, V and Z registers.
    Vector,
    /// P and PN registers.
    Predicate,
}

impl RegisterBank {
    /// How many numbers it has.
    pub const fn count(self) -> u8 {
        match self {
            Self::Predicate => 16,
            _ => 32,
        }
    }
}

/// A register, or a list of them, in an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mention {
    /// Their bank.
    pub bank: RegisterBank,
    /// The code of the first.
    pub code: u32,
    /// How many of each one's low bytes the operand may touch.
    pub bytes: u32,
    /// How many they are.
    pub count: i32,
    /// The difference between the numbers of neighbours.
    pub stride: i32,
}

impl From<super::FpReg> for Mention {
    #[inline(always)]
    fn from(register: super::FpReg) -> Self {
        Self::one(
            RegisterBank::Vector,
            register.v().code(),
            register.element().bytes(),
        )
    }
}

impl Mention {
    /// The bytes of a Z or P register: as many as the longest vector has.
    pub const SCALABLE: u32 = 256;

    #[inline(always)]
    pub(super) const fn one(bank: RegisterBank, code: u32, bytes: u32) -> Self {
        Self {
            bank,
            code,
            bytes,
            count: 1,
            stride: 1,
        }
    }
}

/// The code of a list's member. Physical registers wrap around after so many `registers`.
pub(super) const fn member(first: u32, distance: i32, registers: u8) -> u32 {
    let code = first.wrapping_add_signed(distance);
    match is_virtual(first) {
        true => code,
        false => code % registers as u32,
    }
}

/// Prints a prefix and a code: `x3`, or `%x3` for a virtual register.
pub(super) struct Numbered<P>(pub P, pub u32);

impl<P: Display> Numbered<P> {
    pub fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(ref prefix, code @ ..FIRST_VIRTUAL) => write!(f, "{prefix}{code}"),
            Self(ref prefix, code) => write!(f, "%{prefix}{}", code - FIRST_VIRTUAL),
        }
    }
}
