//! Codecs for general registers, plain and modified.

use core::fmt;

use arm64_bits::Width;

use super::{Codec, Number, RegisterFields, no_fit};
use crate::operand::parts::{Size, register_or_zero};
use crate::operand::{Extend, Extended, Reg, Shift, Shifted, Updated};
use crate::registers::{SP, XZR};

/// What the number 31 means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum R31 {
    /// The zero register.
    Zero,
    /// The stack pointer.
    Sp,
}

/// A general register.
#[derive(Clone, Copy, Debug)]
pub struct GeneralCodec(pub Number, pub R31);

impl Codec for GeneralCodec {
    type Operand = Reg;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, register: Reg, word: u32) -> Option<u32> {
        match self.1 {
            // The codes of the stack pointer and of virtual registers are above 31.
            R31::Zero => self.0.encode(register.code().into(), word),
            R31::Sp if register.code() as i32 >= 31 => no_fit(),
            R31::Sp if self.0.is_five_bits() => {
                Some(word | self.0.shift(register.code() & i32::MAX as u32))
            }
            R31::Sp => self.0.encode(register.number().into(), word),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Reg> {
        Some(match (self.0.register(word)?, self.1) {
            (31, R31::Sp) => SP.with_width(size.width()),
            (number, _) => register_or_zero(number, size.width()),
        })
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = if size.width() == Width::W64 { "x" } else { "w" };
        let special = if self.1 == R31::Sp { SP } else { XZR }.with_width(size.width());
        if self.0.min == 31 {
            return write!(f, "{special}");
        }
        let last = (0..=self.0.max.min(30)).rfind(|&n| {
            Number {
                tied: false,
                ..self.0
            }
            .encode(n.into(), 0)
            .is_some()
        });
        if self.0.max == 31 {
            write!(f, "{special} or ")?;
        }
        let numbered = Number {
            max: last.unwrap_or(self.0.min),
            ..self.0
        };
        write!(f, "{}", numbered.values(prefix, ""))
    }
}

/// `x2!`
#[derive(Clone, Copy, Debug)]
pub struct UpdatedCodec(pub GeneralCodec);

impl Codec for UpdatedCodec {
    type Operand = Updated;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Updated, word: u32) -> Option<u32> {
        self.0.encode(operand.register().untyped(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Updated> {
        Some(self.0.decode(word, size)?.x().updated())
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.describe(size, f)?;
        f.write_str(", marked as updated (`!`)")
    }
}

/// A register, the kind of its shift, and the amount.
#[derive(Clone, Copy, Debug)]
pub struct ShiftedCodec(pub Number, pub Number, pub Number);

impl Codec for ShiftedCodec {
    type Operand = Shifted;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Shifted, word: u32) -> Option<u32> {
        let word = GeneralCodec(self.0, R31::Zero).encode(operand.register(), word)?;
        let word = self.1.encode(operand.shift() as i64, word)?;
        self.2.encode(operand.amount().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Shifted> {
        let shift = Shift::ALL[self.1.decode(word)? as usize & 3];
        let register = register_or_zero(self.0.register(word)?, size.width());
        Some(register.shifted(shift, self.2.decode(word)?))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        GeneralCodec(self.0, R31::Zero).describe(size, f)?;
        let shifts = [
            "lsl",
            "lsl or lsr",
            "lsl, lsr or asr",
            "lsl, lsr, asr or ror",
        ];
        write!(
            f,
            ", perhaps with {} by {}",
            shifts[self.1.max as usize & 3],
            self.2
        )
    }
}

/// The bits of the operation, a register, the kind of its extension, and the left shift.
#[derive(Clone, Copy, Debug)]
pub struct ExtendedCodec(pub u32, pub Number, pub Number, pub Number);

impl ExtendedCodec {
    #[inline(always)]
    fn source_width(&self, extend: Extend) -> Width {
        if self.0 == 64 {
            extend.source_width()
        } else {
            Width::W32
        }
    }
}

impl Codec for ExtendedCodec {
    type Operand = Extended;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Extended, word: u32) -> Option<u32> {
        if operand.register().width() != self.source_width(operand.extend()) {
            return no_fit();
        }
        let word = GeneralCodec(self.1, R31::Zero).encode(operand.register(), word)?;
        let word = self.2.encode(operand.extend() as i64, word)?;
        self.3.encode(operand.amount().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Extended> {
        let extend = Extend::ALL[self.2.decode(word)? as usize & 7];
        let register = register_or_zero(self.1.register(word)?, self.source_width(extend));
        Some(match self.3.decode(word)? {
            0 => register.extended(extend),
            amount => register.extended(extend).lsl(amount),
        })
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            64 => "a W register with uxtb to sxtw, or an X register with uxtx or sxtx",
            _ => "an extended W register",
        })?;
        write!(f, ", not sp, shifted left by {}", self.3)
    }
}
