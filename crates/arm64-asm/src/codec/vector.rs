//! Codecs for the vector registers of floating point and Advanced SIMD.

use core::fmt;

use super::{Codec, Number, RegisterFields};
use crate::operand::parts::Size;
use crate::operand::{FpReg, Lane, LaneList, VReg, Vector, VectorList};

/// `d0`
#[derive(Clone, Copy, Debug)]
pub struct ScalarCodec(pub Number);

impl Codec for ScalarCodec {
    type Operand = FpReg;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, register: FpReg, word: u32) -> Option<u32> {
        self.0.encode(register.v().code().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<FpReg> {
        Some(VReg::known(self.0.register(word)?).scalar(size.element()?))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}",
            self.0.values(size.element().ok_or(fmt::Error)?, "")
        )
    }
}

/// `v0.4s`
#[derive(Clone, Copy, Debug)]
pub struct VectorCodec(pub Number);

impl Codec for VectorCodec {
    type Operand = Vector;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, vector: Vector, word: u32) -> Option<u32> {
        self.0.encode(vector.register().code().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Vector> {
        let Size::Vector(arrangement) = size else {
            return None;
        };
        Some(VReg::known(self.0.register(word)?).arranged(arrangement))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.values("v", size))
    }
}

/// `v0.s[1]`: the register and the index.
#[derive(Clone, Copy, Debug)]
pub struct LaneCodec(pub Number, pub Number);

impl Codec for LaneCodec {
    type Operand = Lane;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, lane: Lane, word: u32) -> Option<u32> {
        let word = self.0.encode(lane.register().code().into(), word)?;
        self.1.encode(lane.index().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Lane> {
        Some(Lane::new(
            VReg::known(self.0.register(word)?),
            size,
            self.1.decode(word)?,
        ))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lane {} of {}", self.1, self.0.values("v", size))
    }
}

macro_rules! lists {
    ($($(#[$doc:meta])* $codec:ident $member:ident $list:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub $member, pub i32);

        impl Codec for $codec {
            type Operand = $list;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, list: $list, word: u32) -> Option<u32> {
                if self.resembles(list) { self.0.encode(list.first(), word) } else { None }
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, size: Size) -> Option<$list> {
                Some(self.0.decode(word, size)?.list(self.1))
            }

            fn register_fields(&self) -> RegisterFields {
                self.0.register_fields()
            }

            fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "a list of {} that starts with ", self.1)?;
                self.0.describe(size, f)
            }

            #[inline(always)]
            fn resembles(&self, list: $list) -> bool {
                list.count() == self.1
            }
        }
    )*};
}

lists! {
    /// `{ v0.4s, v1.4s }`: the first member and the count.
    VectorListCodec VectorCodec VectorList;
    /// `{ v0.s, v1.s }[1]`: the first member and the count.
    LaneListCodec LaneCodec LaneList;
}
