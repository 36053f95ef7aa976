//! Codecs for conditions, keywords and destinations.

use core::fmt;

use super::{Codec, Number};
use crate::Reference;
use crate::operand::parts::Size;
use crate::operand::{Cond, Cr, Destination, Name, Nzcv};

/// Declares a codec for an operand that converts to and from one number.
macro_rules! numbered {
    ($(
        $(#[$doc:meta])*
        $codec:ident($operand:ty): $to_number:expr, $from_number:expr, $valid:literal;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub Number);

        impl Codec for $codec {
            type Operand = $operand;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, operand: $operand, word: u32) -> Option<u32> {
                let to_number: fn($operand) -> Option<i64> = $to_number;
                self.0.encode(to_number(operand)?, word)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, _: Size) -> Option<$operand> {
                let from_number: fn(usize) -> Option<$operand> = $from_number;
                from_number(self.0.decode(word)? as usize)
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str($valid)
            }
        }
    )*};
}

numbered! {
    /// A condition.
    CondCodec(Cond): |cond| Some(cond as i64), |bits| Cond::ALL.get(bits).copied(), "a condition";
    /// A condition that is encoded as its opposite.
    InvertedCondCodec(Cond):
        |cond| Some(cond.inverted()? as i64),
        |bits| Cond::ALL.get(bits)?.inverted(),
        "a condition other than al and nv";
    /// The four flags.
    NzcvCodec(Nzcv):
        |flags| Some(flags.bits().into()),
        |bits| Nzcv::from_bits(bits as u8),
        "the four flags, 0 to 15";
    /// `c7`
    ControlCodec(Cr): |cr| Some(cr.0.into()), |bits| Some(Cr(bits as u8)), "c0 to c15";
}

/// A keyword: those that are valid, each with its bits, and where the bits go.
#[derive(Clone, Copy, Debug)]
pub struct NamedCodec(pub &'static [(&'static str, u32)], pub Number);

impl Codec for NamedCodec {
    type Operand = Name;

    #[inline]
    fn encode(&self, name: Name, word: u32) -> Option<u32> {
        let (_, bits) = self.0.iter().find(|(text, _)| *text == name.as_str())?;
        self.1.encode((*bits).into(), word)
    }

    #[inline]
    fn decode(&self, word: u32, _: Size) -> Option<Name> {
        let wanted = self.1.decode(word)? as u32;
        self.0
            .iter()
            .find(|(_, bits)| *bits == wanted)
            .map(|(text, _)| Name(text))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (place, (text, _)) in self.0.iter().enumerate() {
            f.write_str(if place == 0 { "one of " } else { ", " })?;
            f.write_str(text)?;
        }
        Ok(())
    }
}

/// A destination. Only a relative one is encoded here; the others leave the field zero, for the
/// buffer to fill.
#[derive(Clone, Copy, Debug)]
pub struct LabelCodec(pub Reference);

impl Codec for LabelCodec {
    type Operand = Destination;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, destination: Destination, word: u32) -> Option<u32> {
        match destination {
            Destination::Relative(distance) => Some(word | self.0.encode(distance)?),
            Destination::Label(_) | Destination::Absolute(_) | Destination::Symbol(_) => Some(word),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<Destination> {
        Some(Destination::Relative(self.0.decode(word)))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.distances())
    }
}
