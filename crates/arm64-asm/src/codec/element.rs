//! Codecs for SVE's constants, which fill each element, and for its patterns.

use core::fmt;

use arm64_bits::sign_extend;

use super::{BitmaskCodec, Codec, MaybeShiftedCodec, Notation, Number, truncate};
use crate::operand::parts::Size;
use crate::operand::{Imm, ImmShift, Pattern, ShiftedImm};

/// The bits of the element, a byte, and whether the byte is shifted left by 8.
#[derive(Clone, Copy, Debug)]
pub struct ElementCodec(pub u32, pub Number, pub Number);

impl ElementCodec {
    /// `value` as the instruction sees it: beside a signed byte, 0xffff in a halfword is -1.
    #[inline(always)]
    fn normalize(&self, value: i64) -> Option<i64> {
        if self.1.min < 0 {
            Some(sign_extend(truncate(value, self.0)?, self.0))
        } else {
            Some(value)
        }
    }
}

impl Codec for ElementCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        MaybeShiftedCodec(self.1, self.2, 8).encode(Imm(self.normalize(value)?), word)
    }

    /// `None` for a zero that is shifted, which a plain `#0` would not assemble to.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let (byte, shift) = (self.1.decode(word)?, self.2.decode(word)? * 8);
        (byte != 0 || shift == 0).then_some(Imm(byte << shift))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.1)?;
        if self.2.max == 1 {
            f.write_str(", perhaps times 256")?;
        }
        if self.1.min < 0 {
            write!(f, ", or the same {} bits as an unsigned number", self.0)?;
        }
        Ok(())
    }
}

/// `#1, lsl #8`, with the arguments of [`ElementCodec`].
#[derive(Clone, Copy, Debug)]
pub struct ShiftedElementCodec(pub u32, pub Number, pub Number);

impl Codec for ShiftedElementCodec {
    type Operand = ShiftedImm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: ShiftedImm, word: u32) -> Option<u32> {
        let plain = ElementCodec(self.0, self.1, self.2);
        match (operand.shift(), operand.amount()) {
            (ImmShift::Lsl, 0) => plain.encode(Imm(operand.value()), word),
            (ImmShift::Lsl, 8) => {
                let byte = plain.normalize(operand.value().checked_mul(256)?)? >> 8;
                self.2.encode(1, self.1.encode(byte, word)?)
            }
            _ => None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<ShiftedImm> {
        Some(ShiftedImm::new(
            self.1.decode(word)?,
            ImmShift::Lsl,
            self.2.decode(word)? * 8,
        ))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} with lsl by {}",
            self.1,
            if self.2.max == 1 { "0 or 8" } else { "0" }
        )
    }
}

/// Whether `dup`, at any element size, can fill a vector with these `bits` bits.
fn suits_dup(value: i64, bits: u32) -> bool {
    let value = sign_extend(value as u64, bits);
    let is_byte = |value| i8::try_from(value).is_ok();
    if is_byte(value) || (value % 256 == 0 && is_byte(value / 256)) {
        return true;
    }
    let half = bits / 2;
    sign_extend(value as u64, half) == value >> half && suits_dup(value, half)
}

/// A bitmask in `mov`, which stands for `dupm` only where `dup` cannot do. The arguments are those
/// of [`BitmaskCodec`].
#[derive(Clone, Copy, Debug)]
pub struct ElementMaskCodec(pub u32, pub Number);

impl Codec for ElementMaskCodec {
    type Operand = Imm;
    const NOTATION: Notation = Notation::Hex;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: Imm, word: u32) -> Option<u32> {
        BitmaskCodec(self.0, self.1).encode(value, word)
    }

    fn decode(&self, word: u32, size: Size) -> Option<Imm> {
        let mask = BitmaskCodec(self.0, self.1).decode(word, size)?;
        (!suits_dup(mask.0, self.0)).then_some(mask)
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BitmaskCodec(self.0, self.1).describe(size, f)
    }
}

/// As [`ElementMaskCodec`], but only for what fits in 16 bits, which prints in decimal.
#[derive(Clone, Copy, Debug)]
pub struct ShortElementMaskCodec(pub u32, pub Number);

impl ShortElementMaskCodec {
    /// The mask as a signed element, if that fits.
    #[inline(always)]
    fn short(&self, Imm(mask): Imm) -> Option<Imm> {
        let value = sign_extend(truncate(mask, self.0)?, self.0);
        truncate(value, 16).map(|_| Imm(value))
    }
}

impl Codec for ShortElementMaskCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: Imm, word: u32) -> Option<u32> {
        ElementMaskCodec(self.0, self.1).encode(self.short(value)?, word)
    }

    fn decode(&self, word: u32, size: Size) -> Option<Imm> {
        self.short(ElementMaskCodec(self.0, self.1).decode(word, size)?)
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ElementMaskCodec(self.0, self.1).describe(size, f)
    }
}

/// One of two floats. The number is twice the value.
#[derive(Clone, Copy, Debug)]
pub struct HalvesCodec(pub Number);

impl Codec for HalvesCodec {
    type Operand = f64;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: f64, word: u32) -> Option<u32> {
        let halves = (value * 2.0) as i64;
        // Comparing bits tells -0.0 from 0.0.
        let is_exact = (halves as f64 / 2.0).to_bits() == value.to_bits();
        if is_exact {
            self.0.encode(halves, word)
        } else {
            None
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<f64> {
        Some(self.0.decode(word)? as f64 / 2.0)
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} or {:?}",
            f64::from(self.0.min) / 2.0,
            f64::from(self.0.max) / 2.0
        )
    }
}

/// `vl4, mul #2`: the pattern and the multiplier.
#[derive(Clone, Copy, Debug)]
pub struct PatternCodec(pub Number, pub Number);

impl Codec for PatternCodec {
    type Operand = Pattern;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, pattern: Pattern, word: u32) -> Option<u32> {
        self.1.encode(
            pattern.multiplier().into(),
            self.0.encode(pattern.number().into(), word)?,
        )
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Pattern> {
        Some(Pattern::new(self.0.decode(word)?, self.1.decode(word)?))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a pattern (pow2, vl1 to vl256, mul3, mul4, all, or {}) ",
            self.0
        )?;
        match self.1.max {
            1 => f.write_str("without a multiplier"),
            _ => write!(f, "with a multiplier of {}", self.1),
        }
    }
}
