//! The addresses of loads and stores.

use core::fmt::{self, Display};

use super::bounds::{BaseSize, SameSize, Sealed};
use super::packed::{is_x, join, register_of, split};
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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[must_use = "an address does nothing until an instruction takes it"]
pub struct Mem {
    // Two plain words travel in machine registers, where a `MemMode` would be built in memory.
    /// The base's code, and above it one of [`kind`].
    head: u64,
    /// A number, or a register's code with the amount of its shift.
    added: u64,
}

/// The kinds of address. The bits from 8 up say more about an index.
pub(crate) mod kind {
    pub const OFFSET: u32 = 0;
    pub const PRE_INDEX: u32 = 1;
    pub const POST_INDEX: u32 = 2;
    pub const VECTOR_LENGTHS: u32 = 3;
    pub const POST_INDEX_REGISTER: u32 = 4;
    pub const ADVANCING: u32 = 5;
    pub const PLAIN_INDEX: u32 = 6;
    pub const SHIFTED_INDEX: u32 = 7;
    pub const EXTENDED_INDEX: u32 = 8;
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
        XReg::coded(split(self.head).0)
    }

    /// What is added to the base.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub const fn mode(self) -> MemMode {
        let (number, (code, amount)) = (self.added as i64, split(self.added));
        let (kind, about_index) = (self.kind() & 0xff, self.kind() >> 8);
        match kind {
            kind::OFFSET => MemMode::Offset(number),
            kind::PRE_INDEX => MemMode::PreIndex(number),
            kind::POST_INDEX => MemMode::PostIndex(number),
            kind::VECTOR_LENGTHS => MemMode::VectorLengths(number),
            kind::POST_INDEX_REGISTER => MemMode::PostIndexRegister(XReg::coded(code)),
            kind::ADVANCING => MemMode::Advancing,
            kind::PLAIN_INDEX => MemMode::Indexed(Index::Plain(register_of(code, about_index))),
            kind::SHIFTED_INDEX => MemMode::Indexed(Index::Shifted(Shifted {
                register: register_of(code, about_index),
                shift: Shift::ALL[(about_index >> 1) as usize % 4],
                amount: amount as i32,
            })),
            _ => MemMode::Indexed(Index::Extended(Extended::from_numbers(
                self.added,
                about_index,
            ))),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) const fn new(base: XReg, mode: MemMode) -> Self {
        let (kind, added) = match mode {
            MemMode::Offset(bytes) => (kind::OFFSET, bytes as u64),
            MemMode::PreIndex(bytes) => (kind::PRE_INDEX, bytes as u64),
            MemMode::PostIndex(bytes) => (kind::POST_INDEX, bytes as u64),
            MemMode::VectorLengths(count) => (kind::VECTOR_LENGTHS, count as u64),
            MemMode::PostIndexRegister(step) => (kind::POST_INDEX_REGISTER, step.code() as u64),
            MemMode::Advancing => (kind::ADVANCING, 0),
            MemMode::Indexed(Index::Plain(index)) => {
                (kind::PLAIN_INDEX | is_x(index) << 8, index.code() as u64)
            }
            MemMode::Indexed(Index::Shifted(index)) => (
                kind::SHIFTED_INDEX | is_x(index.register) << 8 | (index.shift as u32) << 9,
                join(index.register.code(), index.amount as u32),
            ),
            MemMode::Indexed(Index::Extended(index)) => {
                let (numbers, about_index) = index.to_numbers();
                (kind::EXTENDED_INDEX | about_index << 8, numbers)
            }
        };
        Self::of_kind(base, kind, added as i64)
    }

    /// An address of one of the first four [`kind`]s, which add a number. This and
    /// [`number`](Self::number) keep that in one piece, where the compiler would take a `MemMode`
    /// apart into bytes.
    #[inline(always)]
    pub(crate) const fn of_kind(base: XReg, kind: u32, number: i64) -> Self {
        Self {
            head: join(base.code(), kind),
            added: number as u64,
        }
    }

    #[inline(always)]
    pub(crate) const fn kind(self) -> u32 {
        split(self.head).1
    }

    #[inline(always)]
    pub(crate) const fn number(self) -> i64 {
        self.added as i64
    }

    #[inline(always)]
    pub(super) const fn with_base(self, base: XReg) -> Self {
        Self::of_kind(base, self.kind(), self.number())
    }
}

impl fmt::Debug for Mem {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Mem").field("base", &self.base()))
            .field("mode", &self.mode())
            .finish()
    }
}

impl Display for Mem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base = self.base();
        match self.mode() {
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
    fn offset_from(self, base: XReg) -> Mem;
}

impl<I: Integer> Offset for I {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::of_kind(base, kind::OFFSET, self.to_i64())
    }
}

impl<Size> Sealed for Gpr<Size> {}

impl<Size: GeneralSize + SameSize<X>> Offset for Gpr<Size> {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::new(base, MemMode::Indexed(Index::Plain(self.untyped())))
    }
}

impl<Size: GeneralSize> Sealed for Shifted<Size> {}

impl<Size: GeneralSize + SameSize<X>> Offset for Shifted<Size> {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::new(base, MemMode::Indexed(Index::Shifted(self.untyped())))
    }
}

impl Sealed for Extended {}

impl Offset for Extended {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::new(base, MemMode::Indexed(Index::Extended(self)))
    }
}

impl Sealed for Index {}

impl Offset for Index {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::new(base, MemMode::Indexed(self))
    }
}

impl Sealed for VectorLengths {}

impl Offset for VectorLengths {
    #[inline(always)]
    fn offset_from(self, base: XReg) -> Mem {
        Mem::of_kind(base, kind::VECTOR_LENGTHS, self.0)
    }
}

/// What [`XReg::post_index`] adds to a base: an integer or an X register.
pub trait Step: Sealed {
    #[doc(hidden)]
    fn step_from(self, base: XReg) -> Mem;
}

impl<I: Integer> Step for I {
    #[inline(always)]
    fn step_from(self, base: XReg) -> Mem {
        Mem::of_kind(base, kind::POST_INDEX, self.to_i64())
    }
}

impl Step for XReg {
    #[inline(always)]
    fn step_from(self, base: XReg) -> Mem {
        Mem::new(base, MemMode::PostIndexRegister(self))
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
        offset.offset_from(self.x())
    }

    /// Adds `step` to this register, and then uses it as the address.
    #[inline(always)]
    pub fn pre_index(self, step: impl Integer) -> Mem
    where
        Size: BaseSize,
    {
        Mem::of_kind(self.x(), kind::PRE_INDEX, step.to_i64())
    }

    /// Uses this register as the address, and then adds `step` to it.
    #[inline(always)]
    pub fn post_index(self, step: impl Step) -> Mem
    where
        Size: BaseSize,
    {
        step.step_from(self.x())
    }

    /// This register as an address that a memory copy or fill advances: `[x0]!`.
    #[inline(always)]
    pub const fn advancing(self) -> Mem
    where
        Size: BaseSize,
    {
        Mem::new(self.x(), MemMode::Advancing)
    }
}
