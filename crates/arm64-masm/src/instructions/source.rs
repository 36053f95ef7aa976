//! The flexible operand of moves, arithmetic, logic and comparisons.

use core::fmt::{self, Display};

use arm64_asm::Width;
use arm64_asm::internal::Argument;
use arm64_asm::internal::codec::truncate;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Extended, Gpr, Imm, Index, Operand, Reg, RegList, Shifted, imm};

/// A constant, or a register that may be shifted or extended: for a compiler that chooses which at
/// run time.
///
/// ```
/// # use arm64_masm::prelude::*;
/// # let mut masm = MacroAssembler::new(Target::linux());
/// for right in [Source::from(X2), Source::from(100_000), Source::from(W3.sxtw())] {
///     masm.add(X0, X1, right);
/// }
/// # masm.finish().unwrap();
/// ```
#[doc(alias = "Operand")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Source {
    /// Any constant. Beside a W register it must fit in an `i32` or a `u32`; for a macro that
    /// knows the sign, in the one of that sign.
    Constant(i64),
    /// A register, which may be sp.
    Register(Reg),
    /// A register with any shift.
    Shifted(Shifted),
    /// A register with any extension, shifted left by any amount.
    Extended(Extended),
}

/// What becomes a [`Source`]: an `i64`, `imm(x)`, `X1`, `X1.lsl(3)` or `W1.sxtw()`.
///
/// A helper of yours can take one too, and pass it on as a `Source`, whose width is checked as the
/// instruction is emitted:
///
/// ```
/// # use arm64_masm::{IntoSource, prelude::*};
/// fn accumulate(masm: &mut MacroAssembler, value: impl IntoSource) {
///     let value: Source = value.into();
///     masm.add(X0, X0, value);
/// }
/// # let mut masm = MacroAssembler::new(Target::linux());
/// accumulate(&mut masm, X1.lsl(3));
/// accumulate(&mut masm, 100_000);
/// # masm.finish().unwrap();
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a constant or a general register",
    note = "a constant here is an `i64`: write `imm(value)` for another integer type",
    note = "`adr(X0, label)` gives a label's address, and `V0.d().lane(0)` a part of a V register"
)]
pub trait IntoSource: Sealed + Copy + Into<Source> {
    /// The size that the other registers must have, or `Width` if any will do.
    type Size;
}

/// Keeps other crates from implementing [`IntoSource`]. Theirs can convert to a [`Source`].
pub trait Sealed: Argument {
    /// The value, if the type is that of a constant. Inlined code asks this first, since the compiler
    /// would take the `i64` of a [`Source`] apart into bytes.
    #[inline(always)]
    fn constant(_source: Self) -> Option<i64> {
        None
    }
}

impl Sealed for i64 {
    #[inline(always)]
    fn constant(value: Self) -> Option<i64> {
        Some(value)
    }
}

impl Sealed for Imm {
    #[inline(always)]
    fn constant(constant: Self) -> Option<i64> {
        Some(constant.value())
    }
}

impl<Size: GeneralSize> Sealed for Gpr<Size> {}

impl<Size: GeneralSize> Sealed for Shifted<Size> {}

impl Sealed for Extended {}

impl Sealed for Source {}

#[doc(hidden)]
impl Argument for Source {
    type Packed = Self;

    #[inline(always)]
    fn pack(source: Self) -> Self {
        source
    }

    #[inline(always)]
    fn unpack(packed: Self) -> Self {
        packed
    }

    #[inline(always)]
    fn erase(source: Self) -> Operand {
        source.operand()
    }
}

impl IntoSource for Source {
    type Size = Width;
}

macro_rules! sources {
    ($(<$($generic:ident)?> $type:ty: $size:ty, $convert:expr;)*) => {$(
        impl<$($generic: GeneralSize)?> From<$type> for Source {
            #[inline(always)]
            fn from(operand: $type) -> Self {
                let convert: fn($type) -> Self = $convert;
                convert(operand)
            }
        }

        impl<$($generic: GeneralSize)?> IntoSource for $type {
            type Size = $size;
        }
    )*};
}

sources! {
    <> i64: Width, Self::Constant;
    <> Imm: Width, |constant| Self::Constant(constant.value());
    <Size> Gpr<Size>: Size, |register| Self::Register(register.untyped());
    <Size> Shifted<Size>: Size, |shifted| Self::Shifted(shifted.untyped());
    <> Extended: Width, Self::Extended;
}

impl Source {
    /// What an address adds to its base.
    pub(crate) fn of_index(index: Index) -> Self {
        match index {
            Index::Plain(register) => register.into(),
            Index::Shifted(shifted) => shifted.into(),
            Index::Extended(extended) => extended.into(),
        }
    }

    /// The source as an operand of any type.
    #[doc(hidden)]
    #[inline(always)]
    pub fn operand(self) -> Operand {
        match self {
            Self::Constant(value) => imm(value).into(),
            Self::Register(register) => register.into(),
            Self::Shifted(shifted) => shifted.into(),
            Self::Extended(extended) => extended.into(),
        }
    }

    /// The source that `operand` is, if it is one.
    #[doc(hidden)]
    #[inline(always)]
    pub fn of_operand(operand: Operand) -> Option<Self> {
        match operand {
            Operand::Imm(constant) => Some(constant.into()),
            Operand::Reg(register) => Some(register.into()),
            Operand::Shifted(shifted) => Some(shifted.into()),
            Operand::Extended(extended) => Some(extended.into()),
            _ => None,
        }
    }

    /// The register that it reads, if any.
    #[inline]
    pub const fn register(self) -> Option<Reg> {
        match self {
            Self::Constant(_) => None,
            Self::Register(register) => Some(register),
            Self::Shifted(shifted) => Some(shifted.register()),
            Self::Extended(extended) => Some(extended.register()),
        }
    }

    /// That register as a set.
    #[inline]
    pub(crate) fn reads(self) -> RegList {
        self.register().into_iter().collect()
    }

    /// The same value for an operation of `width`, with a 32-bit constant sign-extended and no
    /// shift by 0; or why it has none.
    #[inline]
    pub(crate) fn checked(self, width: Width) -> Result<Self, &'static str> {
        const WIDTHS: &str = "the registers must have the same width";
        let check_amount = |amount: i32| match (0..width.bits() as i32).contains(&amount) {
            true => Ok(self),
            false if width == Width::W32 => Err("the shift must be 0 to 31"),
            false => Err("the shift must be 0 to 63"),
        };
        match self {
            Self::Constant(_) if width == Width::W64 => Ok(self),
            Self::Constant(value) => match truncate(value, 32) {
                Some(bits) => Ok(Self::Constant((bits as i32).into())),
                None => Err("beside a W register, a constant must fit in an i32 or a u32"),
            },
            Self::Register(register) if register.width() == width => Ok(self),
            Self::Shifted(shifted) if shifted.register().width() == width => match shifted.amount()
            {
                0 => Ok(Self::Register(shifted.register())),
                amount => check_amount(amount),
            },
            Self::Extended(extended) => match (extended.register().width(), width) {
                (Width::W64, Width::W32) => Err(WIDTHS),
                (Width::W32, Width::W64) if extended.extend().bits() == 64 => {
                    Err("uxtx and sxtx take an X register")
                }
                _ => check_amount(extended.amount()),
            },
            Self::Register(_) | Self::Shifted(_) => Err(WIDTHS),
        }
    }
}

impl Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Constant(value) => write!(f, "#{value}"),
            Self::Register(register) => register.fmt(f),
            Self::Shifted(shifted) => Operand::from(shifted).fmt(f),
            Self::Extended(extended) => extended.fmt(f),
        }
    }
}

/// An instruction as an error shows it.
pub(super) struct Text<'a>(pub &'a str, pub &'a [&'a dyn Display]);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}", self.0)?;
        for (index, operand) in self.1.iter().enumerate() {
            write!(f, "{}{operand}", if index == 0 { " " } else { ", " })?;
        }
        f.write_str("`")
    }
}
