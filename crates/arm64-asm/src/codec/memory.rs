//! Codecs for addresses with a general register as their base.

use core::fmt;

use arm64_bits::Width;

use super::{Codec, GeneralCodec, Number, R31};
use crate::operand::memory::kind;
use crate::operand::parts::{Size, address, register_or_zero};
use crate::operand::{Extend, Index, Mem, MemMode};

const X: Size = Size::General(Width::W64);

impl GeneralCodec {
    #[inline(always)]
    fn encode_base(&self, operand: Mem, word: u32) -> Option<u32> {
        self.encode(operand.base().untyped(), word)
    }

    #[inline(always)]
    fn decode_base(&self, word: u32, mode: MemMode) -> Option<Mem> {
        Some(address(self.decode(word, X)?.x(), mode))
    }

    fn base_text(&self) -> &'static str {
        if self.1 == R31::Sp { "Xn|SP" } else { "Xn" }
    }
}

macro_rules! with_immediate {
    ($($codec:ident $kind:ident $(or $zero:ident)?, $syntax:literal;)*) => {$(
        #[doc = concat!("`[base", $syntax, "`: the base and n.")]
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub GeneralCodec, pub Number);

        impl Codec for $codec {
            type Operand = Mem;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, operand: Mem, word: u32) -> Option<u32> {
                let value = match (operand.kind(), operand.number()) {
                    (kind::$kind, value) => value,
                    $((kind::$zero, 0) => 0,)?
                    _ => return None,
                };
                self.1.encode(value, self.0.encode_base(operand, word)?)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, _: Size) -> Option<Mem> {
                Some(Mem::of_kind(self.0.decode(word, X)?.x(), kind::$kind, self.1.decode(word)?))
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!("[{}", $syntax, " where n is {}"), self.0.base_text(), self.1)
            }

            fn resembles(&self, operand: Mem) -> bool {
                operand.kind() == kind::$kind
            }
        }
    )*};
}

with_immediate! {
    OffsetCodec OFFSET, ", #n]";
    VectorLengthsCodec VECTOR_LENGTHS or OFFSET, ", #n, mul vl]";
    PreIndexCodec PRE_INDEX, ", #n]!";
    PostIndexCodec POST_INDEX, "], #n";
}

/// `[x0], x1`: the base and the step.
#[derive(Clone, Copy, Debug)]
pub struct PostIndexRegisterCodec(pub GeneralCodec, pub GeneralCodec);

impl Codec for PostIndexRegisterCodec {
    type Operand = Mem;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Mem, word: u32) -> Option<u32> {
        let MemMode::PostIndexRegister(step) = operand.mode() else {
            return None;
        };
        self.1
            .encode(step.untyped(), self.0.encode_base(operand, word)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Mem> {
        self.0.decode_base(
            word,
            MemMode::PostIndexRegister(self.1.decode(word, X)?.x()),
        )
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}], Xm where Xm is ", self.0.base_text())?;
        self.1.describe(X, f)
    }

    fn resembles(&self, operand: Mem) -> bool {
        matches!(operand.mode(), MemMode::PostIndexRegister(_))
    }
}

/// `[x0]!`
#[derive(Clone, Copy, Debug)]
pub struct AdvancingCodec(pub GeneralCodec);

impl Codec for AdvancingCodec {
    type Operand = Mem;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Mem, word: u32) -> Option<u32> {
        if self.resembles(operand) {
            self.0.encode_base(operand, word)
        } else {
            None
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Mem> {
        self.0.decode_base(word, MemMode::Advancing)
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[Xn]! where Xn is ")?;
        self.0.describe(X, f)
    }

    #[inline(always)]
    fn resembles(&self, operand: Mem) -> bool {
        operand.mode() == MemMode::Advancing
    }
}

/// `[x0, x1, lsl #2]`: the base, the index, and the one shift that it must have.
#[derive(Clone, Copy, Debug)]
pub struct ScaledIndexCodec(pub GeneralCodec, pub GeneralCodec, pub i32);

impl Codec for ScaledIndexCodec {
    type Operand = Mem;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Mem, word: u32) -> Option<u32> {
        let MemMode::Indexed(index) = operand.mode() else {
            return None;
        };
        let is_x = index.register().width() == Width::W64;
        if !is_x || !index.is_whole() || index.amount().unwrap_or(0) != self.2 {
            return None;
        }
        self.1
            .encode(index.register(), self.0.encode_base(operand, word)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Mem> {
        let register = self.1.decode(word, X)?;
        let index = match self.2 {
            0 => Index::Plain(register),
            amount => Index::Shifted(register.lsl(amount)),
        };
        self.0.decode_base(word, MemMode::Indexed(index))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, Xm", self.0.base_text())?;
        if self.2 != 0 {
            write!(f, ", lsl #{}", self.2)?;
        }
        f.write_str("] where Xm is ")?;
        self.1.describe(X, f)
    }

    fn resembles(&self, operand: Mem) -> bool {
        matches!(operand.mode(), MemMode::Indexed(_))
    }
}

/// `[x0, w1, sxtw #2]`: the bytes accessed, the base, the index, its extension, and whether it is
/// scaled by those bytes.
#[derive(Clone, Copy, Debug)]
pub struct IndexedCodec(pub u32, pub Number, pub Number, pub Number, pub Number);

impl Codec for IndexedCodec {
    type Operand = Mem;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, operand: Mem, word: u32) -> Option<u32> {
        let MemMode::Indexed(index) = operand.mode() else {
            return None;
        };
        let extend = match index {
            Index::Extended(extended) => match extended.extend() {
                extend @ (Extend::Uxtw | Extend::Sxtw | Extend::Sxtx) => extend,
                _ => return None,
            },
            _ if index.is_whole() => Extend::Uxtx,
            _ => return None,
        };
        let is_scaled = match index.amount() {
            Some(amount) if amount == self.0.ilog2() as i32 => true,
            None | Some(0) => false,
            Some(_) => return None,
        };
        if index.register().width() != extend.source_width() {
            return None;
        }
        let word = GeneralCodec(self.1, R31::Sp).encode_base(operand, word)?;
        let word = GeneralCodec(self.2, R31::Zero).encode(index.register(), word)?;
        self.4
            .encode(is_scaled.into(), self.3.encode(extend as i64, word)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Mem> {
        let extend = Extend::ALL[self.3.decode(word)? as usize & 7];
        let register = register_or_zero(self.2.register(word)?, extend.source_width());
        let amount = self.0.ilog2();
        let index = match (extend, self.4.decode(word)? == 1) {
            _ if extend.bits() < 32 => return None,
            (Extend::Uxtx, false) => Index::Plain(register),
            (Extend::Uxtx, true) => Index::Shifted(register.lsl(amount)),
            (_, false) => Index::Extended(register.extended(extend)),
            (_, true) => Index::Extended(register.extended(extend).lsl(amount)),
        };
        GeneralCodec(self.1, R31::Sp).decode_base(word, MemMode::Indexed(index))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[Xn|SP, index] with Xm, Xm sxtx, Wm uxtw or Wm sxtw, shifted left by 0")?;
        match self.0.ilog2() {
            0 => Ok(()),
            amount => write!(f, " or {amount}"),
        }
    }

    fn resembles(&self, operand: Mem) -> bool {
        matches!(operand.mode(), MemMode::Indexed(_))
    }
}
