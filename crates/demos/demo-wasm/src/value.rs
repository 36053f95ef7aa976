//! Arguments and results, and their text.

use std::fmt;

use anyhow::{Context, Result};
use wasmparser::ValType;

/// A WebAssembly value. It prints in decimal: an integer as signed, a vector as one unsigned number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub(crate) ty: ValType,
    /// Those that the type does not use are zero.
    pub(crate) bits: u128,
}

impl Value {
    pub(crate) fn new(ty: ValType, bits: impl Into<u128>) -> Self {
        let mask = match ty {
            ValType::I32 | ValType::F32 => u32::MAX.into(),
            ValType::I64 | ValType::F64 | ValType::Ref(_) => u64::MAX.into(),
            ValType::V128 => u128::MAX,
        };
        let bits = bits.into() & mask;
        Self { ty, bits }
    }

    /// An `i32`.
    pub fn i32(value: i32) -> Self {
        Self::new(ValType::I32, value as u32)
    }

    /// Reads a decimal number, or `null` for a reference. An integer may be signed or unsigned.
    pub fn parse(ty: ValType, text: &str) -> Result<Self> {
        let integer = |bits: u32| {
            let value = text.parse::<i128>().ok()?;
            let range = -(1 << (bits - 1))..1 << bits;
            range.contains(&value).then_some(value as u128)
        };
        // Rust reads a number that is too large as infinity.
        let fits = |is_finite| is_finite || !text.contains(|it: char| it.is_ascii_digit());
        let bits = match ty {
            ValType::I32 => integer(32),
            ValType::I64 => integer(64),
            ValType::F32 => (text.parse::<f32>().ok())
                .and_then(|it| fits(it.is_finite()).then_some(it.to_bits().into())),
            ValType::F64 => (text.parse::<f64>().ok())
                .and_then(|it| fits(it.is_finite()).then_some(it.to_bits().into())),
            ValType::V128 => text.parse().ok(),
            ValType::Ref(_) => (text == "null").then_some(0),
        };
        let expected = match ty {
            ValType::Ref(_) => "`null`",
            _ => "a decimal number in its range",
        };
        let bits = bits.with_context(|| format!("`{text}` is no {ty}: expected {expected}"))?;
        Ok(Self::new(ty, bits))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ty {
            ValType::I32 => (self.bits as i32).fmt(f),
            ValType::I64 => (self.bits as i64).fmt(f),
            ValType::F32 => f32::from_bits(self.bits as u32).fmt(f),
            ValType::F64 => f64::from_bits(self.bits as u64).fmt(f),
            ValType::V128 => self.bits.fmt(f),
            ValType::Ref(_) if self.bits == 0 => f.write_str("null"),
            ValType::Ref(ty) => ty.fmt(f),
        }
    }
}
