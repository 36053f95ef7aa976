//! The vector registers, seen as scalars: b0, h0, s0, d0 and q0.

use core::fmt::{self, Debug, Display};

use super::parts::Size;
use super::size::{B, D, Element, FloatSize, H, Q, S};
use super::virtuals::Numbered;
use super::{Integer, Lane, RegisterError, VReg};

/// The low `Size` bits of a vector register. Name it as [`DReg`], [`SReg`], [`FpReg`] and so on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fpr<Size> {
    register: VReg,
    size: Size,
}

/// A scalar vector register whose size is chosen at run time.
pub type FpReg = Fpr<Element>;

macro_rules! typed {
    ($($alias:ident $size:ident $method:ident $bits:literal;)*) => {$(
        #[doc = concat!("The low ", $bits, " bits of a vector register.")]
        pub type $alias = Fpr<$size>;

        impl $alias {
            /// The register with this number, 0 to 31.
            #[inline]
            pub const fn new(number: u8) -> Result<Self, RegisterError> {
                match RegisterError::check(stringify!($method), number, 31) {
                    Ok(number) => Ok(Self::known(number)),
                    Err(error) => Err(error),
                }
            }

            #[inline(always)]
            pub(crate) const fn known(number: u8) -> Self {
                VReg::known(number).$method()
            }
        }

        impl VReg {
            #[doc = concat!("The register's low ", $bits, " bits.")]
            #[inline(always)]
            pub const fn $method(self) -> $alias {
                Fpr { register: self, size: $size }
            }
        }

        impl<Any: FloatSize> Fpr<Any> {
            #[doc = concat!("The register's low ", $bits, " bits.")]
            #[inline(always)]
            pub const fn $method(self) -> $alias {
                self.register.$method()
            }
        }

        impl From<$alias> for FpReg {
            #[inline(always)]
            fn from(register: $alias) -> Self {
                register.untyped()
            }
        }
    )*};
}

typed! {
    BReg B b 8;
    HReg H h 16;
    SReg S s 32;
    DReg D d 64;
    QReg Q q 128;
}

impl FpReg {
    /// The register with this number, 0 to 31, and this size.
    #[inline]
    pub const fn new(number: u8, element: Element) -> Result<Self, RegisterError> {
        match VReg::new(number) {
            Ok(register) => Ok(register.scalar(element)),
            Err(error) => Err(error),
        }
    }
}

impl VReg {
    /// The register as a scalar whose size is chosen at run time.
    #[inline(always)]
    pub const fn scalar(self, element: Element) -> FpReg {
        Fpr {
            register: self,
            size: element,
        }
    }
}

impl<Any: FloatSize> Fpr<Any> {
    /// The number, 0 to 31.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.register.number()
    }

    /// The size.
    #[inline(always)]
    pub fn element(self) -> Element {
        self.size.element()
    }

    /// The whole vector register.
    #[inline(always)]
    pub const fn v(self) -> VReg {
        self.register
    }

    /// The register with its size as a value rather than a type.
    #[inline(always)]
    pub fn untyped(self) -> FpReg {
        self.register.scalar(self.element())
    }

    /// The lane of this size at `index`: `V1.s().lane(3)` is `v1.s[3]`.
    #[inline(always)]
    pub fn lane(self, index: impl Integer) -> Lane {
        Lane::new(self.register, Size::Scalar(self.element()), index.to_i64())
    }
}

impl<Any: FloatSize> Display for Fpr<Any> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Numbered(self.element(), self.register.code()).fmt(f)
    }
}

impl<Any: FloatSize> Debug for Fpr<Any> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
