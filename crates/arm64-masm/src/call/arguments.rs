//! Where each system's C convention puts arguments.
//!
//! | | Linux, Android | Apple | Windows |
//! |---|---|---|---|
//! | a named argument on the stack takes | 8 bytes or more | its own size | 8 bytes or more |
//! | variadic arguments go | as named ones | on the stack, 8 bytes each | as named ones |
//! | floats of a variadic function go in | v0 to v7 | v0 to v7 if named | x0 to x7 |

use arm64_asm::Platform;
use arm64_asm::operand::Extend;
use arm64_asm::prelude::*;

use crate::stack::slots::round_up;
use crate::{AnyReg, Place, STACK_ALIGNMENT};

const GENERAL: [XReg; 8] = [X0, X1, X2, X3, X4, X5, X6, X7];
const VECTOR: [QReg; 8] = [Q0, Q1, Q2, Q3, Q4, Q5, Q6, Q7];

/// The type of a C function's parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CType {
    /// `int8_t`.
    I8,
    /// `uint8_t` or `bool`.
    U8,
    /// `int16_t`.
    I16,
    /// `uint16_t`.
    U16,
    /// A 32-bit integer of either sign.
    I32,
    /// A 64-bit integer of either sign, or a pointer.
    I64,
    /// `float`.
    F32,
    /// `double`.
    F64,
    /// A 128-bit vector, such as `float32x4_t`.
    V128,
}

impl CType {
    pub(super) fn size(self) -> Element {
        match self {
            Self::I8 | Self::U8 => Element::B,
            Self::I16 | Self::U16 => Element::H,
            Self::I32 | Self::F32 => Element::S,
            Self::I64 | Self::F64 => Element::D,
            Self::V128 => Element::Q,
        }
    }

    pub(super) fn is_integer(self) -> bool {
        !matches!(self, Self::F32 | Self::F64 | Self::V128)
    }

    /// Whether `constant` is outside a type that has a sign of its own.
    pub(super) fn excludes(self, constant: i64) -> bool {
        match self {
            Self::I8 => i8::try_from(constant).is_err(),
            Self::U8 => u8::try_from(constant).is_err(),
            Self::I16 => i16::try_from(constant).is_err(),
            Self::U16 => u16::try_from(constant).is_err(),
            _ => false,
        }
    }

    /// What makes an `int` of it, if it is narrower.
    pub(super) fn promotion(self) -> Option<Extend> {
        match self {
            Self::I8 => Some(Extend::Sxtb),
            Self::U8 => Some(Extend::Uxtb),
            Self::I16 => Some(Extend::Sxth),
            Self::U16 => Some(Extend::Uxth),
            _ => None,
        }
    }
}

/// Gives the place of each parameter of a C function in turn: for generated code that C calls, or
/// that sets up a tail call. [`call_c`](crate::MacroAssembler::call_c) does this by itself.
///
/// ```
/// # use arm64_masm::{ArgumentLayout, asm::Platform, prelude::*};
/// let mut layout = ArgumentLayout::new(Platform::Apple);
/// assert_eq!(layout.place(CType::F64), D0.into());
/// for _ in 0..8 {
///     layout.place(CType::I64);
/// }
/// assert_eq!(layout.place(CType::I8), SP.at(0).into());
/// assert_eq!(layout.place(CType::I16), SP.at(2).into());
/// assert_eq!(layout.stack_bytes(), 16);
/// ```
#[derive(Clone, Debug)]
pub struct ArgumentLayout {
    platform: Platform,
    /// Of a variadic function, how many parameters are named.
    named: Option<usize>,
    placed: usize,
    general: usize,
    vector: usize,
    stack: i64,
}

impl ArgumentLayout {
    /// For a function that is not variadic.
    pub fn new(platform: Platform) -> Self {
        Self::with_named(platform, None)
    }

    pub(super) fn with_named(platform: Platform, named: Option<usize>) -> Self {
        Self {
            platform,
            named,
            placed: 0,
            general: 0,
            vector: 0,
            stack: 0,
        }
    }

    /// Whether the next argument is one of those that `...` stands for.
    pub(super) fn is_next_variadic(&self) -> bool {
        self.named.is_some_and(|named| self.placed >= named)
    }

    /// The place of the next parameter: a register, or memory above sp as it is on entry.
    pub fn place(&mut self, parameter: CType) -> Place {
        let (size, is_variadic) = (parameter.size(), self.is_next_variadic());
        let is_apple = self.platform == Platform::Apple;
        let avoids_vectors = self.platform == Platform::Windows && self.named.is_some();
        self.placed += 1;

        let register = if is_apple && is_variadic {
            None
        } else if parameter.is_integer() || avoids_vectors {
            take(&GENERAL, &mut self.general)
        } else {
            take(&VECTOR, &mut self.vector)
        };
        if let Some(register) = register {
            return register.resized(size).into();
        }
        let bytes = match is_apple && !is_variadic {
            true => size.bytes(),
            false => size.bytes().max(8),
        };
        let offset = round_up(self.stack, bytes.into());
        self.stack = offset + i64::from(bytes);
        SP.at(offset).into()
    }

    /// The stack that the parameters so far take, rounded up to 16 bytes.
    pub fn stack_bytes(&self) -> usize {
        round_up(self.stack, STACK_ALIGNMENT as i64) as usize
    }
}

fn take(registers: &[impl Into<AnyReg> + Copy], used: &mut usize) -> Option<AnyReg> {
    let register = *registers.get(*used)?;
    *used += 1;
    Some(register.into())
}
