//! Codecs for integer constants.

use core::fmt;

use arm64_bits::{LogicalImmediate, Width, decode_byte_mask, encode_byte_mask, sign_extend};

use super::{Codec, Notation, Number, no_fit};
use crate::operand::parts::Size;
use crate::operand::{Imm, ImmShift, ShiftedImm};

/// The low `bits` bits of `value`, if it fits in them as a signed or an unsigned number.
#[inline(always)]
pub const fn truncate(value: i64, bits: u32) -> Option<u64> {
    if bits == 64 {
        Some(value as u64)
    } else if value >= -(1 << (bits - 1)) && value < 1 << bits {
        Some(value as u64 & ones(bits))
    } else {
        None
    }
}

#[inline(always)]
const fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

macro_rules! numbers {
    ($($(#[$doc:meta])* $codec:ident $notation:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub Number);

        impl Codec for $codec {
            type Operand = Imm;
            const NOTATION: Notation = Notation::$notation;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
                self.0.encode(value, word)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, _: Size) -> Option<Imm> {
                Some(Imm(self.0.decode(word)?))
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}", self.0)
            }
        }
    )*};
}

numbers! {
    /// A number that prints in decimal.
    ConstantCodec Plain;
    /// A number that prints in hexadecimal.
    HexCodec Hex;
}

/// A number, a flag, and the left shift that the flag stands for.
#[derive(Clone, Copy, Debug)]
pub struct MaybeShiftedCodec(pub Number, pub Number, pub u32);

impl Codec for MaybeShiftedCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        if let Some(word) = self.0.encode(value, word) {
            return Some(word);
        }
        if value.trailing_zeros() < self.2 {
            return None;
        }
        self.1.encode(1, self.0.encode(value >> self.2, word)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        if self.1.decode(word)? == 0 {
            Some(Imm(self.0.decode(word)?))
        } else {
            None
        }
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, perhaps times {}", self.0, 1 << self.2)
    }
}

macro_rules! shifted {
    ($($(#[$doc:meta])* $codec:ident $shift:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub Number, pub Number);

        impl Codec for $codec {
            type Operand = ShiftedImm;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, operand: ShiftedImm, word: u32) -> Option<u32> {
                if !self.resembles(operand) {
                    return None;
                }
                self.1.encode(operand.amount().into(), self.0.encode(operand.value(), word)?)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, _: Size) -> Option<ShiftedImm> {
                Some(ShiftedImm::new(self.0.decode(word)?, ImmShift::$shift, self.1.decode(word)?))
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{} with {} by {}", self.0, ImmShift::$shift, self.1)
            }

            #[inline(always)]
            fn resembles(&self, operand: ShiftedImm) -> bool {
                operand.shift() == ImmShift::$shift
            }
        }
    )*};
}

shifted! {
    /// `#1, lsl #16`: the number and the amount.
    ShiftedImmCodec Lsl;
    /// `#1, msl #8`: the number and the amount.
    OnesImmCodec Msl;
}

/// A logical immediate: the bits of the register or element, and `N:immr:imms`.
#[derive(Clone, Copy, Debug)]
pub struct BitmaskCodec(pub u32, pub Number);

impl BitmaskCodec {
    /// The low bits of `value`, repeated to fill 64.
    #[inline(always)]
    fn repeat(&self, value: u64) -> u64 {
        (value & ones(self.0)) * (u64::MAX / ones(self.0))
    }

    #[inline(always)]
    fn encode_bits(&self, value: u64, word: u32) -> Option<u32> {
        let Some(immediate) = LogicalImmediate::encode(self.repeat(value), Width::W64) else {
            return no_fit();
        };
        self.1.encode((immediate.bits() & 0x1fff).into(), word)
    }
}

impl Codec for BitmaskCodec {
    type Operand = Imm;
    const NOTATION: Notation = Notation::Hex;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        self.encode_bits(truncate(value, self.0)?, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let value = LogicalImmediate::from_bits(self.1.decode(word)? as u32, Width::W64)?.value();
        (self.repeat(value) == value).then_some(Imm((value & ones(self.0)) as i64))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a {}-bit bitmask (a rotated run of ones, perhaps repeated, but not all zeros or all \
             ones)",
            self.0
        )
    }
}

/// The complement of a logical immediate, with the arguments of [`BitmaskCodec`].
#[derive(Clone, Copy, Debug)]
pub struct InvertedBitmaskCodec(pub u32, pub Number);

impl Codec for InvertedBitmaskCodec {
    type Operand = Imm;
    const NOTATION: Notation = Notation::Hex;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        BitmaskCodec(self.0, self.1).encode_bits(!truncate(value, self.0)?, word)
    }

    fn decode(&self, word: u32, size: Size) -> Option<Imm> {
        let Imm(value) = BitmaskCodec(self.0, self.1).decode(word, size)?;
        Some(Imm(!value & ones(self.0) as i64))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BitmaskCodec(self.0, self.1).describe(size, f)
    }
}

/// A logical immediate in `mov`, which stands for `orr` only where `movz` and `movn` cannot do.
#[derive(Clone, Copy, Debug)]
pub struct MovedBitmaskCodec(pub u32, pub Number);

impl Codec for MovedBitmaskCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, value: Imm, word: u32) -> Option<u32> {
        BitmaskCodec(self.0, self.1).encode(value, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Imm> {
        let value = BitmaskCodec(self.0, self.1).decode(word, size)?.0 as u64;
        let is_wide = only_halfword(value)
            .or(only_halfword(!value & ones(self.0)))
            .is_some();
        (!is_wide).then_some(Imm(sign_extend(value, self.0)))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        BitmaskCodec(self.0, self.1).describe(size, f)
    }
}

/// The place and the value of the one halfword that is not zero.
#[inline(always)]
fn only_halfword(value: u64) -> Option<(i64, i64)> {
    let place = value.trailing_zeros() / 16 % 4;
    let halfword = value >> (place * 16);
    (halfword <= 0xffff).then_some((place.into(), halfword as i64))
}

/// What `movz` loads: the bits of the register, the halfword's place, and its value.
#[derive(Clone, Copy, Debug)]
pub struct WideCodec(pub u32, pub Number, pub Number);

impl WideCodec {
    #[inline(always)]
    fn encode_bits(&self, value: u64, word: u32) -> Option<u32> {
        let (place, halfword) = only_halfword(value)?;
        self.2.encode(halfword, self.1.encode(place, word)?)
    }

    /// `None` for a zero that is shifted, which `mov` would not assemble to.
    #[inline(always)]
    fn decode_bits(&self, word: u32) -> Option<u64> {
        let (shift, halfword) = (
            self.1.decode(word)? as u32 * 16,
            self.2.decode(word)? as u64,
        );
        (shift < self.0 && (halfword != 0 || shift == 0)).then_some(halfword << shift)
    }
}

impl Codec for WideCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        self.encode_bits(truncate(value, self.0)?, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        Some(Imm(sign_extend(self.decode_bits(word)?, self.0)))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a {}-bit constant with zeros outside one halfword",
            self.0
        )
    }
}

/// What `movn` loads, with the arguments of [`WideCodec`].
#[derive(Clone, Copy, Debug)]
pub struct InvertedWideCodec(pub u32, pub Number, pub Number);

impl Codec for InvertedWideCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        let inverted = !truncate(value, self.0)? & ones(self.0);
        WideCodec(self.0, self.1, self.2).encode_bits(inverted, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let value = !WideCodec(self.0, self.1, self.2).decode_bits(word)? & ones(self.0);
        only_halfword(value)
            .is_none()
            .then_some(Imm(sign_extend(value, self.0)))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a {}-bit constant with ones outside one halfword",
            self.0
        )
    }
}

/// 64 bits in which each byte is all zeros or all ones.
#[derive(Clone, Copy, Debug)]
pub struct ByteMaskCodec(pub Number);

impl Codec for ByteMaskCodec {
    type Operand = Imm;
    const NOTATION: Notation = Notation::PaddedHex;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(value): Imm, word: u32) -> Option<u32> {
        self.0.encode(encode_byte_mask(value as u64)?.into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        Some(Imm(decode_byte_mask(self.0.decode(word)? as u8) as i64))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a constant whose bytes are each 0x00 or 0xff")
    }
}
