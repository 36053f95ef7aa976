//! What a move reads and writes.

use core::fmt::{self, Display};

use arm64_asm::operand::size::{FloatSize, GeneralSize};
use arm64_asm::operand::{Fpr, Gpr, Imm};
use arm64_asm::prelude::*;

use crate::AnyReg;

/// Where a value is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Place {
    /// A register of either bank.
    Register(AnyReg),
    /// Memory at a base plus a constant offset, such as a stack slot.
    Memory(Mem),
}

/// The source of a [`Move`], or an argument of a [`CCall`](crate::CCall).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// What a register or memory holds.
    Place(Place),
    /// An integer, which must fit its destination as a signed or an unsigned number.
    Integer(i64),
    /// The bits of an `f32`.
    Single(f32),
    /// The bits of an `f64`.
    Double(f64),
    /// Any 128 bits, for a Q register or 16 bytes of memory. Lane 0 is the lowest.
    Vector(u128),
    /// A base plus a constant offset: the address itself, not what is there.
    Address(Mem),
    /// The address of a label.
    Label(Label),
    /// The address of a symbol.
    Symbol(SymbolRef),
}

macro_rules! conversions {
    ($($target:ident: <$($size:ident: $bound:ident)?> $type:ty, $convert:expr;)*) => {$(
        impl<$($size: $bound)?> From<$type> for $target {
            #[inline]
            fn from(operand: $type) -> Self {
                let convert: fn($type) -> Self = $convert;
                convert(operand)
            }
        }
    )*};
}

conversions! {
    Place: <S: GeneralSize> Gpr<S>, |register| Self::Register(register.into());
    Place: <S: FloatSize> Fpr<S>, |register| Self::Register(register.into());
    Place: <> AnyReg, Self::Register;
    Place: <> Mem, Self::Memory;
    Value: <S: GeneralSize> Gpr<S>, |register| Self::Place(register.into());
    Value: <S: FloatSize> Fpr<S>, |register| Self::Place(register.into());
    Value: <> AnyReg, |register| Self::Place(register.into());
    Value: <> Mem, |memory| Self::Place(memory.into());
    Value: <> Place, Self::Place;
    Value: <> i64, Self::Integer;
    Value: <> Imm, |constant| Self::Integer(constant.value());
    Value: <> f32, Self::Single;
    Value: <> f64, Self::Double;
    Value: <> Label, Self::Label;
    Value: <> SymbolRef, Self::Symbol;
}

impl Place {
    /// Its size, if it has one of its own.
    pub(super) fn size(self) -> Option<Element> {
        match self {
            Self::Register(register) => Some(register.size()),
            Self::Memory(_) => None,
        }
    }

    /// The register itself, or the base.
    pub(super) fn registers(self) -> RegList {
        match self {
            Self::Register(register) => register.alone(),
            Self::Memory(memory) => RegList::from([memory.base()]),
        }
    }
}

impl Value {
    /// Its size, if it has one of its own.
    pub(crate) fn size(self) -> Option<Element> {
        match self {
            Self::Place(place) => place.size(),
            Self::Integer(_) => None,
            Self::Single(_) => Some(Element::S),
            Self::Vector(_) => Some(Element::Q),
            Self::Double(_) | Self::Address(_) | Self::Label(_) | Self::Symbol(_) => {
                Some(Element::D)
            }
        }
    }

    /// The registers that it reads.
    pub(crate) fn registers(self) -> RegList {
        match self {
            Self::Place(place) => place.registers(),
            Self::Address(memory) => RegList::from([memory.base()]),
            _ => RegList::EMPTY,
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => register.fmt(f),
            Self::Memory(memory) => memory.fmt(f),
        }
    }
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Place(place) => place.fmt(f),
            Self::Integer(value) => write!(f, "#{value}"),
            Self::Single(value) => write!(f, "#{value:?}_f32"),
            Self::Double(value) => write!(f, "#{value:?}_f64"),
            Self::Vector(bits) => write!(f, "#{bits:#x}"),
            Self::Address(memory) => write!(f, "the address {memory}"),
            Self::Label(_) => f.write_str("a label's address"),
            Self::Symbol(symbol) => write!(f, "the address of {symbol}"),
        }
    }
}

/// One of the moves of a [`parallel_move`](crate::MacroAssembler::parallel_move).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use = "give it to `parallel_move`"]
pub struct Move {
    pub(super) to: Place,
    pub(super) from: Value,
    pub(super) size: Option<Element>,
}

impl Move {
    /// Copies the bits of `from` to `to`, also between general and floating-point registers.
    ///
    /// The size is that of the registers, the float or the vector, which must agree, and otherwise 8 bytes.
    #[inline]
    pub fn new(to: impl Into<Place>, from: impl Into<Value>) -> Self {
        Self {
            to: to.into(),
            from: from.into(),
            size: None,
        }
    }

    /// Gives the size, which may be less than that of a register.
    #[inline]
    pub fn sized(self, size: Element) -> Self {
        Self {
            size: Some(size),
            ..self
        }
    }
}
