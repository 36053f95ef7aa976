//! General registers with a shift or an extension.

use core::fmt::{self, Display};

use arm64_bits::Width;

use super::bounds::SameSize;
use super::constant::narrow;
use super::size::{GeneralSize, W};
use super::{Gpr, Integer, Reg};

/// A way to shift a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    /// Left.
    Lsl,
    /// Right, bringing in zeros.
    Lsr,
    /// Right, bringing in the sign.
    Asr,
    /// Rotated right.
    Ror,
}

impl Shift {
    /// Every shift, in the order of its encoding.
    pub const ALL: [Self; 4] = [Self::Lsl, Self::Lsr, Self::Asr, Self::Ror];
}

impl Display for Shift {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["lsl", "lsr", "asr", "ror"][*self as usize])
    }
}

/// A way to extend the low part of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extend {
    /// 8 bits, by zeros.
    Uxtb,
    /// 16 bits, by zeros.
    Uxth,
    /// 32 bits, by zeros.
    Uxtw,
    /// All 64 bits.
    Uxtx,
    /// 8 bits, by their sign.
    Sxtb,
    /// 16 bits, by their sign.
    Sxth,
    /// 32 bits, by their sign.
    Sxtw,
    /// All 64 bits.
    Sxtx,
}

impl Extend {
    /// Every extension, in the order of its encoding.
    pub const ALL: [Self; 8] = [
        Self::Uxtb,
        Self::Uxth,
        Self::Uxtw,
        Self::Uxtx,
        Self::Sxtb,
        Self::Sxth,
        Self::Sxtw,
        Self::Sxtx,
    ];

    /// How many of the register's low bits are used.
    #[inline(always)]
    pub const fn bits(self) -> u32 {
        8 << (self as u32 & 3)
    }

    /// Whether they are extended by their sign.
    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        self as u32 >= 4
    }

    /// The width of the register that is extended in a 64-bit operation.
    #[inline(always)]
    pub(crate) const fn source_width(self) -> Width {
        if self.bits() == 64 {
            Width::W64
        } else {
            Width::W32
        }
    }
}

impl Display for Extend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const NAMES: [&str; 8] = [
            "uxtb", "uxth", "uxtw", "uxtx", "sxtb", "sxth", "sxtw", "sxtx",
        ];
        f.write_str(NAMES[*self as usize])
    }
}

/// A register that is shifted by a constant: `x3, lsl #5`, made by `X3.lsl(5)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shifted<Size: GeneralSize = Width> {
    pub(super) register: Gpr<Size>,
    pub(super) shift: Shift,
    pub(super) amount: i32,
}

impl<Size: GeneralSize> Shifted<Size> {
    /// The register.
    #[inline(always)]
    pub const fn register(self) -> Gpr<Size> {
        self.register
    }

    /// The kind of shift.
    #[inline(always)]
    pub const fn shift(self) -> Shift {
        self.shift
    }

    /// The number of bits to shift by.
    #[inline(always)]
    pub const fn amount(self) -> i32 {
        self.amount
    }

    /// The operand with its width as a value rather than a type.
    #[inline(always)]
    pub fn untyped(self) -> Shifted {
        Shifted {
            register: self.register.untyped(),
            shift: self.shift,
            amount: self.amount,
        }
    }
}

impl<Size: GeneralSize> From<Gpr<Size>> for Shifted {
    #[inline(always)]
    fn from(register: Gpr<Size>) -> Self {
        register.untyped().lsl(0)
    }
}

impl<Size: GeneralSize> Display for Shifted<Size> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {} #{}", self.register, self.shift, self.amount)
    }
}

/// A register that is extended, and then perhaps shifted left: `w3, sxtw #2`, made by
/// `W3.sxtw().lsl(2)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extended {
    pub(super) register: Reg,
    pub(super) extend: Extend,
    /// Byte loads encode `uxtw #0` and `uxtw` differently.
    pub(super) is_shifted: bool,
    pub(super) amount: i32,
}

impl Extended {
    /// The extended value, shifted left by `amount`.
    #[inline(always)]
    #[must_use]
    pub fn lsl(self, amount: impl Integer) -> Self {
        Self {
            is_shifted: true,
            amount: narrow(amount.to_i64()),
            ..self
        }
    }

    /// The register.
    #[inline(always)]
    pub const fn register(self) -> Reg {
        self.register
    }

    /// The kind of extension.
    #[inline(always)]
    pub const fn extend(self) -> Extend {
        self.extend
    }

    /// The number of bits to shift by.
    #[inline(always)]
    pub const fn amount(self) -> i32 {
        self.amount
    }
}

impl Display for Extended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, {}", self.register, self.extend)?;
        if self.is_shifted {
            write!(f, " #{}", self.amount)?;
        }
        Ok(())
    }
}

macro_rules! shifts {
    ($($method:ident $shift:ident),*) => {$(
        #[doc = concat!("The register as `", stringify!($method), " #amount`.")]
        #[inline(always)]
        pub fn $method(self, amount: impl Integer) -> Shifted<Size> {
            self.shifted(Shift::$shift, amount)
        }
    )*};
}

macro_rules! extends {
    ($($method:ident $extend:ident),*) => {$(
        #[doc = concat!("The register as `", stringify!($method), "`.")]
        #[inline(always)]
        pub fn $method(self) -> Extended {
            self.extended(Extend::$extend)
        }
    )*};
}

impl<Size: GeneralSize> Gpr<Size> {
    shifts!(lsl Lsl, lsr Lsr, asr Asr, ror Ror);
    extends!(uxtx Uxtx, sxtx Sxtx);

    /// The register with a shift that is chosen at run time.
    #[inline(always)]
    pub fn shifted(self, shift: Shift, amount: impl Integer) -> Shifted<Size> {
        Shifted {
            register: self,
            shift,
            amount: narrow(amount.to_i64()),
        }
    }

    /// The register with an extension that is chosen at run time.
    #[inline(always)]
    pub fn extended(self, extend: Extend) -> Extended {
        Extended {
            register: self.untyped(),
            extend,
            is_shifted: false,
            amount: 0,
        }
    }
}

impl<Size: GeneralSize + SameSize<W>> Gpr<Size> {
    extends!(uxtb Uxtb, uxth Uxth, uxtw Uxtw, sxtb Sxtb, sxth Sxth, sxtw Sxtw);
}
