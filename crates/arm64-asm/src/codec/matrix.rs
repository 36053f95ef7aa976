//! Codecs for the parts of ZA, and for the predicate element that is selected in the same way.

use core::fmt;

use super::{Codec, Notation, Number, RegisterFields};
use crate::operand::parts::Size;
use crate::operand::{
    Direction, Element, PReg, PredicateElement, Selector, Tile, TileList, TileSlice, WReg, ZaArray,
    ZaVectors,
};

#[inline(always)]
fn has_count(selector: Selector, count: i32) -> bool {
    let (first, last) = selector.offsets().into_inner();
    first.checked_add(count - 1) == Some(last)
}

/// Adds the select register to `word`, and gives the first offset, if there are `count` of them.
#[inline(always)]
fn put_selector(select: &Number, count: i32, selector: Selector, word: u32) -> Option<(i64, u32)> {
    let word = select.encode(selector.register().code().into(), word)?;
    has_count(selector, count).then_some((i64::from(*selector.offsets().start()), word))
}

/// Writes the valid selectors, whose runs of `count` offsets start at 0 and at most at `highest`.
fn describe_selector(
    select: &Number,
    count: i32,
    highest: i32,
    f: &mut fmt::Formatter<'_>,
) -> fmt::Result {
    write!(f, ", where Wv is {} and ", select.values("w", ""))?;
    let (low_end, high_end) = (count - 1, highest + count - 1);
    match (count, highest) {
        (1, 0) => f.write_str("n is 0"),
        (1, _) => write!(f, "n is 0 to {highest}"),
        (_, 0) => write!(f, "n is 0:{low_end}"),
        _ => write!(
            f,
            "n is 0:{low_end} to {highest}:{high_end} in steps of {count}"
        ),
    }
}

/// `za1.s`
#[derive(Clone, Copy, Debug)]
pub struct TileCodec(pub Number);

impl Codec for TileCodec {
    type Operand = Tile;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, tile: Tile, word: u32) -> Option<u32> {
        self.0.encode(tile.number().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Tile> {
        Some(Tile::known(self.0.register(word)?).with_element(size.element()?))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.values("za", size))
    }
}

/// `{za0.d, za3.d}`: a bit for each 64-bit tile.
#[derive(Clone, Copy, Debug)]
pub struct TilesCodec(pub Number);

impl Codec for TilesCodec {
    type Operand = TileList;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, tiles: TileList, word: u32) -> Option<u32> {
        self.0.encode(tiles.mask()?.into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, _: Size) -> Option<TileList> {
        Some(TileList::from_mask(self.0.register(word)?))
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tiles out of za0.b, za0.h, za1.h, za0.s to za3.s and za0.d to za7.d")
    }
}

/// `za1h.s[w12, 2:3]`: the direction, the select register, the place, and the number of slices.
///
/// The place has the tile's number in its high bits, and in the rest which run of slices it is.
#[derive(Clone, Copy, Debug)]
pub struct SliceCodec(pub Number, pub Number, pub Number, pub i32);

impl SliceCodec {
    /// How many runs of slices each tile has.
    #[inline(always)]
    fn runs(&self, element: Element) -> i64 {
        i64::from(self.2.max + 1) >> element.bytes().ilog2()
    }
}

impl Codec for SliceCodec {
    type Operand = TileSlice;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, slice: TileSlice, word: u32) -> Option<u32> {
        let (offset, word) = put_selector(&self.1, self.3, slice.selector(), word)?;
        let (count, runs) = (i64::from(self.3), self.runs(slice.tile().element()?));
        if offset % count != 0 || !(0..runs).contains(&(offset / count)) {
            return None;
        }
        let place = i64::from(slice.tile().number()) * runs + offset / count;
        self.0
            .encode(slice.direction() as i64, self.2.encode(place, word)?)
    }

    #[inline]
    fn decode(&self, word: u32, size: Size) -> Option<TileSlice> {
        let direction = match self.0.decode(word)? {
            0 => Direction::Horizontal,
            _ => Direction::Vertical,
        };
        let (element, place) = (size.element()?, self.2.decode(word)?);
        let runs = self.runs(element);
        let tile = Tile::known(place.checked_div(runs)? as u8).with_element(element);
        let first = (place % runs) as i32 * self.3;
        Some(tile.slice(
            direction,
            WReg::known(self.1.register(word)?),
            first..=first + self.3 - 1,
        ))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.1), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let element = size.element().unwrap_or(Element::B);
        let tiles = Number {
            max: element.bytes() as i32 - 1,
            ..self.2
        };
        write!(f, "a slice [Wv, n] of {}", tiles.values("za", size))?;
        describe_selector(&self.1, self.3, (self.runs(element) as i32 - 1) * self.3, f)
    }

    fn resembles(&self, slice: TileSlice) -> bool {
        has_count(slice.selector(), self.3)
    }
}

/// `za.s[w8, 2:3, vgx2]`: the select register, the first offset, the number of offsets, the number
/// of groups, and whether that may be left out.
#[derive(Clone, Copy, Debug)]
struct Vectors(Number, Number, i32, i32, Groups);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Groups {
    Implied,
    Written,
}

impl Vectors {
    /// A single group is never written.
    #[inline(always)]
    fn groups(&self) -> Option<i32> {
        (self.3 > 1).then_some(self.3)
    }

    #[inline(always)]
    fn takes(&self, groups: Option<i32>) -> bool {
        groups == self.groups() || groups.is_none() && self.4 == Groups::Implied
    }
}

impl Codec for Vectors {
    type Operand = ZaVectors;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, vectors: ZaVectors, word: u32) -> Option<u32> {
        let (offset, word) = put_selector(&self.0, self.2, vectors.selector(), word)?;
        if self.takes(vectors.groups()) {
            self.1.encode(offset, word)
        } else {
            None
        }
    }

    #[inline]
    fn decode(&self, word: u32, size: Size) -> Option<ZaVectors> {
        let (select, first) = (
            WReg::known(self.0.register(word)?),
            self.1.decode(word)? as i32,
        );
        let vectors = ZaArray(size.element()).at(select, first..=first + self.2 - 1);
        Some(self.groups().map_or(vectors, |groups| vectors.vgx(groups)))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.groups() {
            Some(groups) => write!(f, "za{size}[Wv, n, vgx{groups}]")?,
            None => write!(f, "za{size}[Wv, n]")?,
        }
        describe_selector(&self.0, self.2, self.1.max, f)
    }

    fn resembles(&self, vectors: ZaVectors) -> bool {
        self.takes(vectors.groups()) && has_count(vectors.selector(), self.2)
    }
}

/// `p1.s[w12, 3]`: the predicate, the select register and the offset.
#[derive(Clone, Copy, Debug)]
pub struct SelectedCodec(pub Number, pub Number, pub Number);

impl Codec for SelectedCodec {
    type Operand = PredicateElement;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, element: PredicateElement, word: u32) -> Option<u32> {
        let (offset, word) = put_selector(&self.1, 1, element.selector(), word)?;
        self.0.encode(
            element.register().code().into(),
            self.2.encode(offset, word)?,
        )
    }

    #[inline]
    fn decode(&self, word: u32, size: Size) -> Option<PredicateElement> {
        let register = PReg::sized(self.0.register(word)?, size);
        Some(register.at(WReg::known(self.1.register(word)?), self.2.decode(word)?))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0), Some(self.1)]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pm{size}[Wv, n]")?;
        describe_selector(&self.1, 1, self.2.max, f)
    }
}

/// Declares a codec that is another with some choices made.
macro_rules! like {
    (
        $(#[$doc:meta])*
        $codec:ident($($field:ident: $type:ty),*): $operand:ty = $inner:expr, $notation:ident
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $codec($(pub $type),*);

        impl $codec {
            #[inline(always)]
            fn inner(self) -> impl Codec<Operand = $operand> {
                let Self($($field),*) = self;
                $inner
            }
        }

        impl Codec for $codec {
            type Operand = $operand;

            const NOTATION: Notation = Notation::$notation;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn encode(&self, operand: $operand, word: u32) -> Option<u32> {
                self.inner().encode(operand, word)
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn decode(&self, word: u32, size: Size) -> Option<$operand> {
                self.inner().decode(word, size)
            }

            fn register_fields(&self) -> RegisterFields {
                self.inner().register_fields()
            }

            fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.inner().describe(size, f)
            }

            fn resembles(&self, operand: $operand) -> bool {
                self.inner().resembles(operand)
            }
        }
    };
}

like! {
    /// `{za1h.s[w12, 2]}`: as [`SliceCodec`], for one slice.
    BracedSliceCodec(direction: Number, select: Number, place: Number): TileSlice =
        SliceCodec(direction, select, place, 1), Alternate
}

like! {
    /// `za.s[w8, 2:3, vgx2]`: the select register, the first offset, the number of offsets, and
    /// the number of groups, which may be left out.
    ArrayCodec(select: Number, offset: Number, count: i32, groups: i32): ZaVectors =
        Vectors(select, offset, count, groups, Groups::Implied), Plain
}

like! {
    /// As [`ArrayCodec`], where LLVM prints a second space.
    SpacedArrayCodec(select: Number, offset: Number, count: i32, groups: i32): ZaVectors =
        Vectors(select, offset, count, groups, Groups::Implied), Alternate
}

like! {
    /// As [`ArrayCodec`], where no list implies the number of groups.
    ExactArrayCodec(select: Number, offset: Number, count: i32, groups: i32): ZaVectors =
        Vectors(select, offset, count, groups, Groups::Written), Plain
}

like! {
    /// `za[w12, 2]`: the select register and the offset.
    WholeVectorCodec(select: Number, offset: Number): ZaVectors =
        Vectors(select, offset, 1, 1, Groups::Written), Plain
}
