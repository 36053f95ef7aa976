//! The numbers under which the variants of enums are stored.
//!
//! They are part of the format: a new variant gets a new number, and no number ever changes. The
//! matches are exhaustive, so a variant without one does not compile.

use alloc::format;

use super::CacheError;
use crate::operand::{DReg, Element, XReg};
use crate::registers::SP;
use crate::{
    PatchKind, Platform, RefSize, Reference, RelocationKind, RelocationTarget, SavedReg, UnwindStep,
};

/// A value that is stored as plain numbers.
pub(super) trait Numbered: Sized {
    type Numbers;

    fn to_numbers(self) -> Self::Numbers;
    fn from_numbers(numbers: Self::Numbers) -> Result<Self, CacheError>;
}

fn unknown<T>(what: &str, number: u32) -> Result<T, CacheError> {
    Err(CacheError::Newer(format!("{what} {number}")))
}

macro_rules! numbered {
    ($($type:ident $what:literal { $($number:literal $variant:ident $(($inner:path))?,)* })*) => {$(
        impl Numbered for $type {
            type Numbers = u32;

            fn to_numbers(self) -> u32 {
                match self {
                    $(Self::$variant $(($inner))? => $number,)*
                }
            }

            fn from_numbers(number: u32) -> Result<Self, CacheError> {
                match number {
                    $($number => Ok(Self::$variant $(($inner))?),)*
                    _ => unknown($what, number),
                }
            }
        }
    )*};
}

numbered! {
    Platform "platform" {
        0 Linux,
        1 Android,
        2 Apple,
        3 Windows,
    }
    PatchKind "the kind of patch point" {
        0 Constant,
        1 Call,
        2 Jump,
    }
    RefSize "the size of reference" {
        0 Full,
        1 Compressed,
    }
    RelocationKind "the kind of relocation" {
        0 Address64,
        1 Shortcut26,
        2 PageOffset12,
        3 Field(Reference::Branch26),
        4 Field(Reference::Branch19),
        5 Field(Reference::Branch14),
        6 Field(Reference::Branch9),
        7 Field(Reference::Literal19),
        8 Field(Reference::Address21),
        9 Field(Reference::Page21),
        10 Field(Reference::Backward16),
        11 ScaledPageOffset12(Element::B),
        12 ScaledPageOffset12(Element::H),
        13 ScaledPageOffset12(Element::S),
        14 ScaledPageOffset12(Element::D),
        15 ScaledPageOffset12(Element::Q),
    }
}

/// The kind; an address, an offset or an import; and an addend.
impl Numbered for RelocationTarget {
    type Numbers = (u32, u64, i64);

    fn to_numbers(self) -> Self::Numbers {
        match self {
            Self::Absolute(address) => (0, address, 0),
            Self::Offset(offset) => (1, offset as u64, 0),
            Self::Symbol { import, addend } => (2, import.into(), addend),
        }
    }

    fn from_numbers((kind, value, addend): Self::Numbers) -> Result<Self, CacheError> {
        // One that is too large stays out of range, and is refused with the other parts.
        let index = u32::try_from(value).unwrap_or(u32::MAX);
        match kind {
            0 => Ok(Self::Absolute(value)),
            1 => Ok(Self::Offset(index as usize)),
            2 => Ok(Self::Symbol {
                import: index,
                addend,
            }),
            _ => unknown("the kind of relocation target", kind),
        }
    }
}

/// As in DWARF: 0 to 30 for X registers, 31 for sp, and 64 to 95 for D registers.
impl Numbered for SavedReg {
    type Numbers = u32;

    fn to_numbers(self) -> u32 {
        match self {
            Self::X(register) => register.number().into(),
            Self::D(register) => 64 + u32::from(register.number()),
        }
    }

    fn from_numbers(number: u32) -> Result<Self, CacheError> {
        match number {
            0..31 => Ok(XReg::known(number as u8).into()),
            31 => Ok(SP.into()),
            64..96 => Ok(DReg::known(number as u8 - 64).into()),
            _ => unknown("register", number),
        }
    }
}

/// The kind, a register, an offset and an addend. Those that a step lacks are 0.
impl Numbered for UnwindStep {
    type Numbers = (u32, u32, i32, u32);

    fn to_numbers(self) -> Self::Numbers {
        match self {
            Self::Begin => (0, 0, 0, 0),
            Self::End => (1, 0, 0, 0),
            Self::Cfa { base, offset } => (2, base.number().into(), offset, 0),
            Self::CfaLoaded {
                base,
                offset,
                addend,
            } => (3, base.number().into(), offset, addend),
            Self::Saved { register, offset } => (4, register.to_numbers(), offset, 0),
            Self::Restored(register) => (5, register.to_numbers(), 0, 0),
            Self::Signed => (6, 0, 0, 0),
            Self::Authenticated => (7, 0, 0, 0),
            Self::Remember => (8, 0, 0, 0),
            Self::Recall => (9, 0, 0, 0),
        }
    }

    fn from_numbers((kind, register, offset, addend): Self::Numbers) -> Result<Self, CacheError> {
        Ok(match (kind, SavedReg::from_numbers(register)?) {
            (0, _) => Self::Begin,
            (1, _) => Self::End,
            (2, SavedReg::X(base)) => Self::Cfa { base, offset },
            (3, SavedReg::X(base)) => Self::CfaLoaded {
                base,
                offset,
                addend,
            },
            (2 | 3, _) => {
                let reason = "the base of an unwind step is no general register";
                return Err(CacheError::Malformed(reason.into()));
            }
            (4, register) => Self::Saved { register, offset },
            (5, register) => Self::Restored(register),
            (6, _) => Self::Signed,
            (7, _) => Self::Authenticated,
            (8, _) => Self::Remember,
            (9, _) => Self::Recall,
            _ => return unknown("the kind of unwind step", kind),
        })
    }
}
