//! Codecs for the look-up table ZT0 and its parts.

use core::fmt;

use super::{Codec, Notation, Number};
use crate::operand::parts::Size;
use crate::operand::{LookupTable, TablePart};

macro_rules! whole {
    ($($codec:ident $notation:ident $doc:literal;)*) => {$(
        #[doc = $doc]
        #[derive(Clone, Copy, Debug)]
        pub struct $codec();

        impl Codec for $codec {
            type Operand = LookupTable;

            const NOTATION: Notation = Notation::$notation;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, _: LookupTable, word: u32) -> Option<u32> {
                Some(word)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, _: u32, _: Size) -> Option<LookupTable> {
                Some(LookupTable)
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("zt0")
            }
        }
    )*};
}

whole! {
    Zt0Codec Plain "`zt0`";
    BracedZt0Codec Alternate "`{ zt0 }`";
}

macro_rules! part {
    ($($codec:ident $part:ident $syntax:literal;)*) => {$(
        #[doc = concat!("`", $syntax, "`: n.")]
        #[derive(Clone, Copy, Debug)]
        pub struct $codec(pub Number);

        impl Codec for $codec {
            type Operand = TablePart;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, part: TablePart, word: u32) -> Option<u32> {
                let TablePart::$part(offset) = part else { return None };
                self.0.encode(offset.into(), word)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, _: Size) -> Option<TablePart> {
                Some(TablePart::$part(self.0.decode(word)? as i32))
            }

            fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, concat!($syntax, " where n is {}"), self.0)
            }

            fn resembles(&self, part: TablePart) -> bool {
                matches!(part, TablePart::$part(_))
            }
        }
    )*};
}

part! {
    Zt0BytesCodec Bytes "zt0[n]";
    Zt0VectorCodec VectorLengths "zt0[n, mul vl]";
}
