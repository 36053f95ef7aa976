//! How operands become bits, and bits operands. Typed calls, parsed text and the disassembler all
//! go through these.

mod bitfield;
mod element;
mod float;
mod general;
mod immediate;
mod lookup_table;
mod matrix;
mod memory;
mod number;
mod scalable;
mod symbolic;
mod system_register;
mod vector;

use core::fmt;

pub use bitfield::*;
pub use element::*;
pub use float::*;
pub use general::*;
pub use immediate::*;
pub use lookup_table::*;
pub use matrix::*;
pub use memory::*;
pub use number::*;
pub use scalable::*;
pub use symbolic::*;
pub use system_register::*;
pub use vector::*;

use crate::operand::Operand;
use crate::operand::parts::{Erased, Size};

/// How a disassembler writes an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notation {
    /// As the operand's `Display` does.
    Plain,
    /// In hexadecimal, but for `#0`.
    Hex,
    /// In hexadecimal, in at least 16 characters.
    PaddedHex,
    /// With eight digits after the point.
    EightDecimals,
    /// As the operand's `Display` does for `{:#}`.
    Alternate,
}

/// `None`, with a hint that keeps its path out of the way of the usual encoding's.
#[cold]
#[inline]
pub(crate) const fn no_fit() -> Option<u32> {
    None
}

/// The fields of an operand's registers, in the order in which its text names them. A list has that
/// of its first member. `None` stands for one that takes every register of its bank.
pub type RegisterFields = [Option<Number>; 2];

/// One way to hold an operand in an instruction.
///
/// A codec leaves the operand's size alone: that has chosen the encoding before it is asked.
pub trait Codec: Sync {
    /// The type of operand.
    type Operand: Erased;

    /// How the operand is printed.
    const NOTATION: Notation = Notation::Plain;

    /// Adds the operand to `word`, which has the operands before it.
    fn encode(&self, operand: Self::Operand, word: u32) -> Option<u32>;

    /// The operand in `word`, or `None` if the word is not of this encoding after all.
    fn decode(&self, word: u32, size: Size) -> Option<Self::Operand>;

    /// Which registers it takes.
    fn register_fields(&self) -> RegisterFields {
        [None; 2]
    }

    /// Writes what is valid, to follow "must be".
    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// Whether a refused operand was meant for this codec, so that an error should describe it.
    fn resembles(&self, _operand: Self::Operand) -> bool {
        true
    }
}

/// Why a codec did not take an operand, from the farthest miss to the nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Miss {
    /// The operand is of another type.
    Type,
    /// It has another size.
    Size,
    /// It is of another kind, such as another addressing mode.
    Kind,
    /// Only its value is wrong.
    Value,
}

/// A [`Codec`] behind a pointer.
pub trait AnyCodec: Sync {
    /// As [`Codec::encode`], for an operand that must also have this type and size.
    fn encode_any(&self, operand: Operand, size: Size, word: u32) -> Result<u32, Miss>;

    /// As [`Codec::decode`].
    fn decode_any(&self, word: u32, size: Size) -> Option<Operand>;

    /// As [`Codec::describe`].
    fn describe_any(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// As [`Codec::register_fields`].
    fn register_fields_any(&self) -> RegisterFields;

    /// As [`Codec::NOTATION`].
    fn notation(&self) -> Notation;
}

impl<C: Codec> AnyCodec for C {
    fn encode_any(&self, operand: Operand, size: Size, word: u32) -> Result<u32, Miss> {
        let operand = C::Operand::from_operand(operand).ok_or(Miss::Type)?;
        if operand.size() != size {
            return Err(Miss::Size);
        }
        self.encode(operand, word).ok_or_else(|| {
            if self.resembles(operand) {
                Miss::Value
            } else {
                Miss::Kind
            }
        })
    }

    fn decode_any(&self, word: u32, size: Size) -> Option<Operand> {
        self.decode(word, size).map(Into::into)
    }

    fn describe_any(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(size, f)
    }

    fn register_fields_any(&self) -> RegisterFields {
        self.register_fields()
    }

    fn notation(&self) -> Notation {
        C::NOTATION
    }
}
