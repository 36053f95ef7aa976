//! The general registers: x0 to x30, their low halves, sp and the zero register.

use core::fmt::{self, Debug, Display};

use arm64_bits::Width;

use super::size::{GeneralSize, W, X};
use super::virtuals::{Numbered, is_virtual};

/// A general register of size `Size`. Name it as [`XReg`], [`WReg`] or [`Reg`].
///
/// The stack pointer and the zero register are distinct values, though instructions encode both
/// as 31. Giving one where only the other can be encoded is an error.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Gpr<Size> {
    code: u32,
    pub(super) size: Size,
}

/// A 64-bit general register.
pub type XReg = Gpr<X>;
/// A 32-bit general register.
pub type WReg = Gpr<W>;
/// A general register whose width is chosen at run time.
pub type Reg = Gpr<Width>;

/// A register number that does not exist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no register {prefix}{number}: the numbers are 0 to {last}")]
pub struct RegisterError {
    prefix: &'static str,
    number: u8,
    last: u8,
}

impl RegisterError {
    /// `number`, if it is at most `last`.
    #[inline]
    pub(super) const fn check(prefix: &'static str, number: u8, last: u8) -> Result<u8, Self> {
        if number <= last {
            Ok(number)
        } else {
            Err(Self {
                prefix,
                number,
                last,
            })
        }
    }
}

macro_rules! typed {
    ($($size:ident $prefix:literal),*) => {$(
        impl Gpr<$size> {
            /// The register with this number, 0 to 30. The stack pointer and the zero register
            /// have constants instead.
            #[inline]
            pub const fn new(number: u8) -> Result<Self, RegisterError> {
                match RegisterError::check($prefix, number, 30) {
                    Ok(code) => Ok(Self::known(code)),
                    Err(error) => Err(error),
                }
            }

            #[inline(always)]
            pub(crate) const fn known(number: u8) -> Self {
                Self::coded(number as u32)
            }

            #[inline(always)]
            pub(crate) const fn coded(code: u32) -> Self {
                Self { code, size: $size }
            }
        }

        impl From<Gpr<$size>> for Reg {
            #[inline(always)]
            fn from(register: Gpr<$size>) -> Self {
                register.untyped()
            }
        }
    )*};
}

typed!(X "x", W "w");

impl XReg {
    /// Follows x30, so that one comparison admits all but sp.
    pub(crate) const ZERO_CODE: u32 = 31;
    /// The encoding's 31 with the sign bit. As a negative number it precedes x0, so that one
    /// comparison admits all but the zero register, and the shift into a field drops that bit.
    pub(crate) const SP_CODE: u32 = 1 << 31 | 31;

    /// This register as one that the instruction updates: `x2!`.
    #[inline]
    pub const fn updated(self) -> Updated {
        Updated(self)
    }
}

impl Reg {
    /// The register with this number, 0 to 30, and this width.
    #[inline]
    pub const fn new(number: u8, width: Width) -> Result<Self, RegisterError> {
        match XReg::new(number) {
            Ok(register) => Ok(register.with_width(width)),
            Err(error) => Err(error),
        }
    }
}

impl<Size: GeneralSize> Gpr<Size> {
    /// The number that instructions hold: 31 for both the stack pointer and the zero register.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.code as u8 & 31
    }

    /// The width.
    #[inline(always)]
    pub fn width(self) -> Width {
        self.size.width()
    }

    /// Whether this is the stack pointer.
    #[inline(always)]
    pub const fn is_sp(self) -> bool {
        self.code == XReg::SP_CODE
    }

    /// Whether this is the zero register.
    #[inline(always)]
    pub const fn is_zero(self) -> bool {
        self.code == XReg::ZERO_CODE
    }

    /// Whether this is a virtual register of `arm64-regalloc`. No assembler takes one, and its
    /// [`number`](Self::number) means nothing.
    #[inline(always)]
    pub const fn is_virtual(self) -> bool {
        is_virtual(self.code)
    }

    /// Whether `other` is the same register, at any width.
    #[inline(always)]
    pub const fn aliases<Other: GeneralSize>(self, other: Gpr<Other>) -> bool {
        self.code == other.code
    }

    /// The whole register.
    #[inline(always)]
    pub const fn x(self) -> XReg {
        XReg::coded(self.code)
    }

    /// The register's low half.
    #[inline(always)]
    pub const fn w(self) -> WReg {
        WReg::coded(self.code)
    }

    /// The register at a width that is chosen at run time.
    #[inline(always)]
    pub const fn with_width(self, width: Width) -> Reg {
        Gpr {
            code: self.code,
            size: width,
        }
    }

    /// The register with its width as a value rather than a type.
    #[inline(always)]
    pub fn untyped(self) -> Reg {
        self.with_width(self.width())
    }

    #[inline(always)]
    pub(crate) const fn code(self) -> u32 {
        self.code
    }
}

impl<Size: GeneralSize> Display for Gpr<Size> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.width(), self.code) {
            (Width::W64, XReg::SP_CODE) => f.write_str("sp"),
            (Width::W32, XReg::SP_CODE) => f.write_str("wsp"),
            (Width::W64, XReg::ZERO_CODE) => f.write_str("xzr"),
            (Width::W32, XReg::ZERO_CODE) => f.write_str("wzr"),
            (Width::W64, code) => Numbered("x", code).fmt(f),
            (Width::W32, code) => Numbered("w", code).fmt(f),
        }
    }
}

impl<Size: GeneralSize> Debug for Gpr<Size> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// A register that the instruction updates, such as the count of a memory copy: `x2!`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Updated(pub(crate) XReg);

impl Updated {
    /// The register.
    pub const fn register(self) -> XReg {
        self.0
    }
}

impl Display for Updated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}!", self.0)
    }
}
