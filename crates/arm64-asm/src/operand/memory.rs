//! The addresses of loads and stores.

use core::fmt::{self, Display};

use super::bounds::{BaseSize, SameSize, Sealed};
use super::size::{GeneralSize, X};
use super::{Extended, Gpr, Integer, Reg, Shift, Shifted, XReg};

/// An address: a base register, and what is added to it.
///
/// | Rust | Assembly |
/// |---|---|
/// | `X0.at(8)` | `[x0, #8]` |
/// | `X0.at(X1.lsl(3))` | `[x0, x1, lsl #3]` |
/// | `X0.at(W1.sxtw().lsl(2))` | `[x0, w1, sxtw #2]` |
/// | `X0.at(mul_vl(2))` | `[x0, #2, mul vl]` |
/// | `SP.pre_index(-16)` | `[sp, #-16]!` |
/// | `X0.post_index(8)` | `[x0], #8` |
/// | `X0.post_index(X1)` | `[x0], x1` |
/// | `X0.advancing()` | `[x0]!` |
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use = "an address does nothing until an instruction takes it"]
pub struct Mem {
    pub(super) base: XReg,
    pub(super) mode: MemMode,
}

/// What a [`Mem`] adds to its base, and whether the base is updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemMode {
    /// The address is the base plus so many bytes.
    Offset(i64),
    /// The address is the base plus a register.
    Indexed(Index),
    /// The address is the base plus so many times the size of the vectors accessed.
    VectorLengths(i64),
    /// So many bytes are added to the base, which then is the address.
    PreIndex(i64),
    /// The base is the address, and then so many bytes are added to it.
    PostIndex(i64),
    /// The base is the address, and then a register is added to it.
    PostIndexRegister(XReg),
    /// The base is the address, and the instruction advances it by what it has done.
    Advancing,
}

/// The register that an address adds to its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    /// The register as it is.
    Plain(Reg),
    /// The register, shifted.
    Shifted(Shifted),
    /// The register, extended and perhaps shifted.
    Extended(Extended),
}

impl Index {
    /// The register.
    #[inline(always)]
    pub const fn register(self) -> Reg {
        match self {
            Self::Plain(register) => register,
            Self::Shifted(shifted) => shifted.register(),
            Self::Extended(extended) => extended.register(),
        }
    }

    /// The shift as it was written: `None` and `Some(0)` differ in the encoding of a byte access.
    #[inline(always)]
    pub const fn amount(self) -> Option<i32> {
        match self {
            Self::Shifted(shifted) => Some(shifted.amount()),
            Self::Extended(extended) if extended.is_shifted => Some(extended.amount()),
            Self::Plain(_) | Self::Extended(_) => None,
        }
    }

    /// Whether the register is used whole, at most shifted left.
    #[inline(always)]
    pub(crate) const fn is_whole(self) -> bool {
        match self {
            Self::Plain(_) => true,
            Self::Shifted(shifted) => matches!(shifted.shift(), Shift::Lsl),
            Self::Extended(_) => false,
        }
    }
}

impl Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain(register) => register.fmt(f),
            Self::Shifted(shifted) => shifted.fmt(f),
            Self::Extended(extended) => extended.fmt(f),
        }
    }
}

impl Mem {
    /// The base register.
    #[inline(always)]
    pub const fn base(self) -> XReg {
        self.base
    }

    /// What is added to the base.
    #[inline(always)]
    pub const fn mode(self) -> MemMode {
        self.mode
    }
}

impl Display for Mem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base;
        match self.mode {
            MemMode::Offset(0) | MemMode::VectorLengths(0) => write!(f, "[{base}]"),
            MemMode::Offset(offset) => write!(f, "[{base}, #{offset}]"),
            MemMode::Indexed(index) => write!(f, "[{base}, {index}]"),
            MemMode::VectorLengths(count) => write!(f, "[{base}, #{count}, mul vl]"),
            MemMode::PreIndex(step) => write!(f, "[{base}, #{step}]!"),
            MemMode::PostIndex(step) => write!(f, "[{base}], #{step}"),
            MemMode::PostIndexRegister(step) => write!(f, "[{base}], {step}"),
            MemMode::Advancing => write!(f, "[{base}]!"),
        }
    }
}

/// An offset in vector lengths, made by [`mul_vl`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorLengths(pub(crate) i64);

/// An offset of `count` scalable vectors: `X0.at(mul_vl(2))` is `[x0, #2, mul vl]`.
#[inline(always)]
pub fn mul_vl(count: impl Integer) -> VectorLengths {
    VectorLengths(count.to_i64())
}

/// What [`XReg::at`] adds to a base.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be added to a base register",
    note = "an offset is an integer, `X1`, `X1.lsl(3)`, `W1.uxtw()`, `W1.sxtw().lsl(3)` or `mul_vl(n)`"
)]
pub trait Offset: Sealed {
    #[doc(hidden)]
    fn mode(self) -> MemMode;
}

impl<I: Integer> Offset for I {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::Offset(self.to_i64())
    }
}

impl<Size> Sealed for Gpr<Size> {}

impl<Size: GeneralSize + SameSize<X>> Offset for Gpr<Size> {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::Indexed(Index::Plain(self.untyped()))
    }
}

impl<Size: GeneralSize> Sealed for Shifted<Size> {}

impl<Size: GeneralSize + SameSize<X>> Offset for Shifted<Size> {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::Indexed(Index::Shifted(self.untyped()))
    }
}

impl Sealed for Extended {}

impl Offset for Extended {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::Indexed(Index::Extended(self))
    }
}

impl Sealed for Index {}

impl Offset for Index {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::Indexed(self)
    }
}

impl Sealed for VectorLengths {}

impl Offset for VectorLengths {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::VectorLengths(self.0)
    }
}

/// What [`XReg::post_index`] adds to a base: an integer or an X register.
pub trait Step: Sealed {
    #[doc(hidden)]
    fn mode(self) -> MemMode;
}

impl<I: Integer> Step for I {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::PostIndex(self.to_i64())
    }
}

impl Step for XReg {
    #[inline(always)]
    fn mode(self) -> MemMode {
        MemMode::PostIndexRegister(self)
    }
}

// The bound is on each method. On the block, it would make `W1.at(0)` an attempt to emit the
// instruction `at`, with an error to match.
impl<Size: GeneralSize> Gpr<Size> {
    /// The address `offset` past this register.
    #[inline(always)]
    pub fn at(self, offset: impl Offset) -> Mem
    where
        Size: BaseSize,
    {
        Mem {
            base: self.x(),
            mode: offset.mode(),
        }
    }

    /// Adds `step` to this register, and then uses it as the address.
    #[inline(always)]
    pub fn pre_index(self, step: impl Integer) -> Mem
    where
        Size: BaseSize,
    {
        Mem {
            base: self.x(),
            mode: MemMode::PreIndex(step.to_i64()),
        }
    }

    /// Uses this register as the address, and then adds `step` to it.
    #[inline(always)]
    pub fn post_index(self, step: impl Step) -> Mem
    where
        Size: BaseSize,
    {
        Mem {
            base: self.x(),
            mode: step.mode(),
        }
    }

    /// This register as an address that a memory copy or fill advances: `[x0]!`.
    #[inline(always)]
    pub const fn advancing(self) -> Mem
    where
        Size: BaseSize,
    {
        Mem {
            base: self.x(),
            mode: MemMode::Advancing,
        }
    }
}
