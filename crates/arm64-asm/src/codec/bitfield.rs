//! Codecs for the aliases of `bfm`, `sbfm` and `ubfm`, whose operands are not `immr` and `imms`.

use core::fmt;

use super::{Codec, Number, no_fit};
use crate::operand::Imm;
use crate::operand::parts::Size;

/// The amount of `lsl`: the bits of the register, `immr` and `imms`.
#[derive(Clone, Copy, Debug)]
pub struct LeftShiftCodec(pub i64, pub Number, pub Number);

impl Codec for LeftShiftCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(amount): Imm, word: u32) -> Option<u32> {
        if amount as u64 >= self.0 as u64 {
            return no_fit();
        }
        // `immr` counts down from 0 and `imms`, below it, from its highest value. So one product
        // gives both.
        let (immr, imms, highest) = (&self.1, &self.2, self.0 as u32 - 1);
        let both =
            (imms.shift(highest)).wrapping_sub(amount as u32 * (immr.shift(1) + imms.shift(1)));
        Some(word | both & (immr.shift(highest) | imms.shift(highest)))
    }

    /// A shift by 0 is the word of `lsr`, and prints as that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let (immr, imms) = (self.1.decode(word)?, self.2.decode(word)?);
        (immr == imms + 1 && immr < self.0).then_some(Imm(self.0 - immr))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0 to {}", self.0 - 1)
    }
}

/// Where a field is inserted: the bits of the register, and `immr`.
#[derive(Clone, Copy, Debug)]
pub struct InsertLsbCodec(pub i64, pub Number);

impl Codec for InsertLsbCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(lsb): Imm, word: u32) -> Option<u32> {
        if lsb as u64 >= self.0 as u64 {
            return no_fit();
        }
        self.1.encode(-lsb & (self.0 - 1), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let immr = self.1.decode(word)?;
        (immr < self.0).then_some(Imm(-immr & (self.0 - 1)))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "0 to {}", self.0 - 1)
    }
}

const WIDTH: &str = "at least 1, and small enough that the field ends inside the register";

/// The width of an inserted field: the bits of the register, `immr` and `imms`.
#[derive(Clone, Copy, Debug)]
pub struct InsertWidthCodec(pub i64, pub Number, pub Number);

impl Codec for InsertWidthCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(width): Imm, word: u32) -> Option<u32> {
        let Imm(lsb) = InsertLsbCodec(self.0, self.1).decode(word, Size::None)?;
        if width < 1 || width > self.0 - lsb {
            return no_fit();
        }
        self.2.encode(width - 1, word)
    }

    /// An insertion at bit 0 is the word of an extraction, and prints as that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let (immr, imms) = (self.1.decode(word)?, self.2.decode(word)?);
        (imms < immr).then_some(Imm(imms + 1))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(WIDTH)
    }
}

/// The width of an extracted field: `immr`, and `imms` with the register's limit.
#[derive(Clone, Copy, Debug)]
pub struct ExtractWidthCodec(pub Number, pub Number);

impl Codec for ExtractWidthCodec {
    type Operand = Imm;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, Imm(width): Imm, word: u32) -> Option<u32> {
        if !(1..=64).contains(&width) {
            return no_fit();
        }
        self.1.encode(self.0.decode(word)? + width - 1, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Imm> {
        let (immr, imms) = (self.0.decode(word)?, self.1.decode(word)?);
        (imms >= immr).then_some(Imm(imms - immr + 1))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(WIDTH)
    }
}
