//! One argument of a call to C: its type, and the values that it is made of.

use alloc::vec::Vec;
use core::fmt::{self, Display};
use core::ops::Range;
use core::{iter, slice};

use arm64_asm::abi::{CType, Location};
use arm64_asm::operand::MemMode;
use arm64_asm::prelude::*;

use super::pieces::{check_address, check_size};
use crate::{AnyReg, Place, Value};

#[derive(Clone, Debug)]
pub(super) struct Argument {
    pub ty: CType,
    pub source: ArgumentSource,
}

#[derive(Clone, Debug)]
pub(super) enum ArgumentSource {
    /// Memory that holds all of it, or its only part.
    Whole(Value),
    /// The members of a homogeneous aggregate, or the words of anything else.
    Parts(Vec<Value>),
    /// A W register, for a 64-bit integer.
    ZeroExtended([Value; 2]),
}

/// The source of `size` bytes of an argument, from `offset` on.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub offset: usize,
    pub size: usize,
    pub value: Value,
}

impl Argument {
    /// The memory that holds the whole argument, if it is given so.
    pub fn memory(&self) -> Option<Mem> {
        match self.source {
            ArgumentSource::Whole(value) => memory_of(value),
            _ => None,
        }
    }

    pub fn values(&self) -> &[Value] {
        match &self.source {
            ArgumentSource::Whole(value) => slice::from_ref(value),
            ArgumentSource::Parts(values) => values,
            ArgumentSource::ZeroExtended(halves) => halves,
        }
    }

    /// The bytes that each of the values gives.
    fn ranges(&self) -> Vec<Range<usize>> {
        match self.source {
            _ if self.memory().is_some() => Vec::from_iter(iter::once(0..self.ty.size())),
            ArgumentSource::ZeroExtended(_) => Vec::from([0..4, 4..8]),
            // One more than there are values is enough to show that some are missing.
            _ => Vec::from_iter(self.ty.parts().take(self.values().len() + 1)),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Part> {
        (self.ranges().into_iter().zip(self.values())).map(|(bytes, &value)| Part {
            offset: bytes.start,
            size: bytes.len(),
            value,
        })
    }

    /// Whether it must first be put together in memory: because it is passed by reference or
    /// converted, its parts are not the convention's pieces, or a load of one would read beyond its end.
    pub fn needs_copy(&self, location: &Location) -> bool {
        let sizes = location.pieces().map(|piece| piece.size);
        if location.address().is_some() || location.is_promoted_float() {
            true
        } else if self.memory().is_some() {
            !sizes.into_iter().all(usize::is_power_of_two)
        } else {
            let is_odd_load =
                |part: Part| memory_of(part.value).is_some() && !part.size.is_power_of_two();
            !sizes.eq(self.parts().map(|part| part.size)) || self.parts().any(is_odd_load)
        }
    }

    /// Checks that the values make one of the type.
    pub fn check(&self) -> Result<(), &'static str> {
        check_size(self.ty)?;
        if self.values().len() != self.ranges().len() {
            return Err(
                "it must be in memory, or be given to `arg_parts` as one value for each member of \
                 a homogeneous aggregate and for each 8 bytes of any other type",
            );
        }
        self.parts().try_for_each(|part| self.check_part(part))
    }

    fn check_part(&self, Part { size, value, .. }: Part) -> Result<(), &'static str> {
        let Some(is_integer) = is_integer(value) else {
            return memory_of(value).map_or(Ok(()), check_address);
        };
        let wants_integer = self.ty.vector_element().is_none();
        // A word of a structure that mixes types may well be a `double`.
        let takes_either = wants_integer && matches!(self.ty, CType::Composite(_));
        if is_integer != wants_integer && !takes_either {
            Err("one is an integer and the other is not")
        } else if !is_integer && value.size().is_some_and(|own| own.bytes() as usize != size) {
            Err("the sizes differ")
        } else if matches!(value, Value::Integer(constant) if excludes(self.ty, constant)) {
            Err("the constant does not fit")
        } else {
            Ok(())
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.values() {
            [value] => write!(f, "{value} as {}", self.ty),
            values => write!(f, "{} values as {}", values.len(), self.ty),
        }
    }
}

/// Whether `constant` is outside a type that has a sign of its own.
fn excludes(ty: CType, constant: i64) -> bool {
    match ty {
        CType::I8 => i8::try_from(constant).is_err(),
        CType::U8 => u8::try_from(constant).is_err(),
        CType::I16 => i16::try_from(constant).is_err(),
        CType::U16 => u16::try_from(constant).is_err(),
        _ => false,
    }
}

pub(crate) fn memory_of(value: Value) -> Option<Mem> {
    match value {
        Value::Place(Place::Memory(memory)) => Some(memory),
        _ => None,
    }
}

/// Whether `value` is an integer or a float. Memory may be either.
pub(crate) fn is_integer(value: Value) -> Option<bool> {
    match value {
        Value::Place(Place::Memory(_)) => None,
        Value::Place(Place::Register(register)) => Some(matches!(register, AnyReg::General(_))),
        Value::Integer(_) | Value::Address(_) | Value::Label(_) | Value::Symbol(_) => Some(true),
        _ => Some(false),
    }
}

/// How far below sp `memory` starts, if it is addressed so.
pub(crate) fn depth_below_sp(memory: Mem) -> Option<u64> {
    match (memory.base(), memory.mode()) {
        (SP, MemMode::Offset(offset @ ..0)) => Some(offset.unsigned_abs()),
        _ => None,
    }
}

/// The same memory once sp is `bytes` lower.
pub(super) fn memory_after_lowering(memory: Mem, bytes: i64) -> Mem {
    match (memory.base(), memory.mode()) {
        (SP, MemMode::Offset(offset)) => SP.at(offset.wrapping_add(bytes)),
        _ => memory,
    }
}

/// What gives `value` once sp is `bytes` lower.
pub(crate) fn after_lowering(value: Value, bytes: i64) -> Value {
    match value {
        Value::Place(Place::Memory(memory)) => memory_after_lowering(memory, bytes).into(),
        Value::Address(memory) => Value::Address(memory_after_lowering(memory, bytes)),
        Value::Place(Place::Register(register)) if register.is(SP) => Value::Address(SP.at(bytes)),
        other => other,
    }
}
