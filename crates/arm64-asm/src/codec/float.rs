//! Codecs for floating-point constants. None rounds.

use core::fmt;

use arm64_bits::FloatImmediate;

use super::{Codec, Notation, Number};
use crate::operand::parts::Size;

/// An 8-bit float.
#[derive(Clone, Copy, Debug)]
pub struct Float8Codec(pub Number);

impl Codec for Float8Codec {
    type Operand = f64;
    const NOTATION: Notation = Notation::EightDecimals;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: f64, word: u32) -> Option<u32> {
        self.0
            .encode(FloatImmediate::from_f64(value)?.bits().into(), word)
    }

    #[inline]
    fn decode(&self, word: u32, _: Size) -> Option<f64> {
        Some(FloatImmediate::from_bits(self.0.decode(word)? as u8).to_f64())
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("exactly ±n/16 × 2^e, with n from 16 to 31 and e from -3 to 4")
    }
}

/// `#0.0`, but not `#-0.0`.
#[derive(Clone, Copy, Debug)]
pub struct FloatZeroCodec();

impl Codec for FloatZeroCodec {
    type Operand = f64;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: f64, word: u32) -> Option<u32> {
        (value.to_bits() == 0).then_some(word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, _: u32, _: Size) -> Option<f64> {
        Some(0.0)
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("+0.0")
    }
}
