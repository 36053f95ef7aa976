//! What the table knows of operands, and ways to build them that users do not need.

use core::fmt::{self, Display};

use arm64_bits::Width;

use super::size::{Arrangement, Element};
use super::{Imm, Mem, MemMode, Name, Reg, XReg};

/// What tells the encodings of one form apart: an operand's width, element or arrangement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// The operand has no size, or leaves it out.
    None,
    /// That of a general register.
    General(Width),
    /// That of a scalar, a lane, or the elements of a scalable vector.
    Scalar(Element),
    /// That of an Advanced SIMD vector.
    Vector(Arrangement),
}

impl Size {
    #[inline(always)]
    pub(crate) const fn of(element: Option<Element>) -> Self {
        match element {
            Some(element) => Self::Scalar(element),
            None => Self::None,
        }
    }

    /// The width, where the size is a general register's; else 64 bits.
    #[inline(always)]
    pub const fn width(self) -> Width {
        match self {
            Self::General(width) => width,
            _ => Width::W64,
        }
    }

    /// The element, if the size has one.
    #[inline(always)]
    pub const fn element(self) -> Option<Element> {
        match self {
            Self::Scalar(element) => Some(element),
            Self::Vector(arrangement) => Some(arrangement.element()),
            Self::None | Self::General(_) => None,
        }
    }
}

/// Prints as the suffix of a vector register: `.4s`, `.d`, or nothing.
impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(element) => write!(f, ".{element}"),
            Self::Vector(arrangement) => write!(f, ".{arrangement}"),
            Self::None | Self::General(_) => Ok(()),
        }
    }
}

/// An operand as the codecs take it, with every size a value.
pub trait Erased: Copy + Into<super::Operand> {
    /// The size by which an encoding is chosen.
    #[inline(always)]
    fn size(self) -> Size {
        Size::None
    }

    /// The operand, if it is of this type or may stand for one.
    fn from_operand(operand: super::Operand) -> Option<Self>;
}

/// An enum whose values are written as keywords.
pub trait Keyword: Copy + Into<Name> + 'static {
    /// Every value.
    const ALL: &'static [Self];
}

/// The general register that a 5-bit field names, where 31 is the zero register.
#[inline(always)]
pub const fn register_or_zero(field: u8, width: Width) -> Reg {
    XReg::known(field & 31).with_width(width)
}

/// As [`imm`](super::imm), for a `const`.
#[inline(always)]
pub const fn constant(value: i64) -> Imm {
    Imm(value)
}

/// An address from its parts.
#[inline(always)]
pub const fn address(base: XReg, mode: MemMode) -> Mem {
    Mem::new(base, mode)
}

/// What `address` adds to its base, if that is a constant and the base is not updated.
#[inline(always)]
pub const fn plain_offset(address: Mem) -> Option<i64> {
    match address.kind() {
        super::memory::kind::OFFSET => Some(address.number()),
        _ => None,
    }
}

/// `address`, which adds a number to its base, with another number.
#[inline(always)]
pub const fn with_number(address: Mem, number: i64) -> Mem {
    Mem::of_kind(address.base(), address.kind(), number)
}

/// A keyword, for a parser that has found it in the table.
pub const fn name(text: &'static &'static str) -> Name {
    Name(text)
}
