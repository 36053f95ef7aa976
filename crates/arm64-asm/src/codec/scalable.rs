//! Codecs for SVE's registers and its vectors of addresses.

use core::fmt;
use core::marker::PhantomData;

use super::{Codec, GeneralCodec, Number, RegisterFields};
use crate::operand::bank::{Bank, PredicateBank, Z};
use crate::operand::parts::{Erased, Size};
use crate::operand::{
    Extend, Governing, Inactive, Scalable, ScalableLane, ScalableList, VectorIndex, VectorMem,
    ZLaneList, ZReg,
};

/// `z0.s`, `p0` or `pn8.s`
#[derive(Clone, Copy, Debug)]
pub struct ScalableCodec<B>(pub Number, PhantomData<B>);

impl<B: Bank> ScalableCodec<B> {
    /// A register of bank `B` with this number.
    pub const fn new(number: Number) -> Self {
        Self(number, PhantomData)
    }

    #[inline(always)]
    fn put(&self, register: Scalable<B>, word: u32) -> Option<u32> {
        self.0.encode(register.code().into(), word)
    }

    #[inline(always)]
    fn get(&self, word: u32, size: Size) -> Option<Scalable<B>> {
        Some(Scalable::sized(self.0.register(word)?, size))
    }
}

impl<B: Bank> Codec for ScalableCodec<B>
where
    Scalable<B>: Erased,
{
    type Operand = Scalable<B>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, register: Scalable<B>, word: u32) -> Option<u32> {
        self.put(register, word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Scalable<B>> {
        self.get(word, size)
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.values(B::PREFIX, size))
    }
}

/// `p0/z`
#[derive(Clone, Copy, Debug)]
pub struct GoverningCodec<B>(pub ScalableCodec<B>, pub Inactive);

impl<B: PredicateBank> Codec for GoverningCodec<B>
where
    Governing<B>: Erased,
{
    type Operand = Governing<B>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, predicate: Governing<B>, word: u32) -> Option<u32> {
        if self.resembles(predicate) {
            self.0.put(predicate.register(), word)
        } else {
            None
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<Governing<B>> {
        Some(self.0.get(word, size)?.governing(self.1))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0.0), None]
    }

    fn describe(&self, _: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.0.values(B::PREFIX, self.1))
    }

    #[inline(always)]
    fn resembles(&self, predicate: Governing<B>) -> bool {
        predicate.inactive() == self.1
    }
}

/// `z0.s[1]`: the register and the index.
#[derive(Clone, Copy, Debug)]
pub struct ScalableLaneCodec<B>(pub ScalableCodec<B>, pub Number);

impl<B: Bank> Codec for ScalableLaneCodec<B>
where
    ScalableLane<B>: Erased,
{
    type Operand = ScalableLane<B>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, lane: ScalableLane<B>, word: u32) -> Option<u32> {
        self.1
            .encode(lane.index().into(), self.0.put(lane.register(), word)?)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<ScalableLane<B>> {
        Some(self.0.get(word, size)?.lane(self.1.decode(word)?))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lane {} of {}", self.1, self.0.0.values(B::PREFIX, size))
    }
}

/// `{ z0.s, z8.s }`: the first register, the count and the stride.
#[derive(Clone, Copy, Debug)]
pub struct ScalableListCodec<B>(pub ScalableCodec<B>, pub i32, pub i32);

impl<B: Bank> Codec for ScalableListCodec<B>
where
    ScalableList<B>: Erased,
{
    type Operand = ScalableList<B>;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, list: ScalableList<B>, word: u32) -> Option<u32> {
        if self.resembles(list) {
            self.0.put(list.first(), word)
        } else {
            None
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<ScalableList<B>> {
        Some(self.0.get(word, size)?.list(self.1).strided(self.2))
    }

    fn register_fields(&self) -> RegisterFields {
        [Some(self.0.0), None]
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}", self.1)?;
        if self.2 != 1 {
            write!(f, ", {} apart,", self.2)?;
        }
        write!(f, " that starts with {}", self.0.0.values(B::PREFIX, size))
    }

    #[inline(always)]
    fn resembles(&self, list: ScalableList<B>) -> bool {
        list.count() == self.1 && list.stride() == self.2
    }
}

/// `{ z0, z1 }[1]`: the list and the index.
#[derive(Clone, Copy, Debug)]
pub struct ZLaneListCodec(pub ScalableListCodec<Z>, pub Number);

impl Codec for ZLaneListCodec {
    type Operand = ZLaneList;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, lanes: ZLaneList, word: u32) -> Option<u32> {
        let word = self.0.encode(lanes.list(), word)?;
        self.1.encode(lanes.index().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<ZLaneList> {
        Some(self.0.decode(word, size)?.lane(self.1.decode(word)?))
    }

    fn register_fields(&self) -> RegisterFields {
        self.0.register_fields()
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "lane {} of ", self.1)?;
        self.0.describe(size, f)
    }

    fn resembles(&self, lanes: ZLaneList) -> bool {
        self.0.resembles(lanes.list())
    }
}

/// `z1.d, sxtw #3`: the register, its extension and the left shift.
#[derive(Clone, Copy, Debug)]
pub struct VectorIndexCodec(pub Number, pub Option<Extend>, pub Number);

impl VectorIndexCodec {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, index: VectorIndex, word: u32) -> Option<u32> {
        if index.extend() != self.1 {
            return None;
        }
        let word = self.0.encode(index.register().code().into(), word)?;
        self.2.encode(index.amount().into(), word)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn decode(&self, word: u32, size: Size) -> Option<VectorIndex> {
        let register = ZReg::sized(self.0.register(word)?, size);
        Some(VectorIndex::new(register, self.1, self.2.decode(word)?))
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Zm{size}")?;
        match (self.1, self.2.max) {
            (None, 0) => f.write_str("]"),
            (None, _) => write!(f, ", lsl #{}]", self.2),
            (Some(extend), 0) => write!(f, ", {extend}]"),
            (Some(extend), _) => write!(f, ", {extend} #{}]", self.2),
        }
    }
}

/// The parts of each kind of [`VectorMem`].
#[derive(Clone, Copy, Debug)]
pub enum VectorMemCodec {
    /// `[x0, z1.d, lsl #3]`
    ScalarPlusVector(GeneralCodec, VectorIndexCodec),
    /// `[z0.d, #8]`
    VectorPlusOffset(Number, Number),
    /// `[z0.d, x1]`
    VectorPlusScalar(Number, GeneralCodec),
    /// `[z0.d, z1.d, lsl #3]`
    VectorPlusVector(Number, VectorIndexCodec),
}

impl Codec for VectorMemCodec {
    type Operand = VectorMem;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn encode(&self, address: VectorMem, word: u32) -> Option<u32> {
        use VectorMem::*;
        match (self, address) {
            (Self::ScalarPlusVector(n, m), ScalarPlusVector(base, index)) => {
                m.encode(index, n.encode(base.untyped(), word)?)
            }
            (Self::VectorPlusOffset(n, i), VectorPlusOffset(base, offset)) => {
                i.encode(offset.into(), n.encode(base.code().into(), word)?)
            }
            (Self::VectorPlusScalar(n, m), VectorPlusScalar(base, index)) => {
                m.encode(index.untyped(), n.encode(base.code().into(), word)?)
            }
            // Without an index, the zero register is meant.
            (Self::VectorPlusScalar(n, m), VectorPlusOffset(base, 0)) => {
                m.0.encode(31, n.encode(base.code().into(), word)?)
            }
            (Self::VectorPlusVector(n, m), VectorPlusVector(base, index))
                if base.element() == index.register().element() =>
            {
                m.encode(index, n.encode(base.code().into(), word)?)
            }
            _ => None,
        }
    }

    fn decode(&self, word: u32, size: Size) -> Option<VectorMem> {
        let vector = |number: &Number| Some(ZReg::sized(number.register(word)?, size));
        Some(match self {
            Self::ScalarPlusVector(n, m) => {
                n.decode(word, size)?.x().at_each(m.decode(word, size)?)
            }
            Self::VectorPlusOffset(n, i) => vector(n)?.at(i.decode(word)?),
            Self::VectorPlusScalar(n, m) => match m.decode(word, size)?.x() {
                index if index.is_zero() => vector(n)?.at(0),
                index => vector(n)?.at(index),
            },
            Self::VectorPlusVector(n, m) => vector(n)?.at(m.decode(word, size)?),
        })
    }

    fn describe(&self, size: Size, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ScalarPlusVector(_, index) => {
                f.write_str("[Xn|SP, ")?;
                index.describe(size, f)
            }
            Self::VectorPlusOffset(_, offset) => {
                write!(f, "[Zn{size}, #offset] with an offset of {offset}")
            }
            Self::VectorPlusScalar(..) => write!(f, "[Zn{size}, Xm]"),
            Self::VectorPlusVector(_, index) => {
                write!(f, "[Zn{size}, ")?;
                index.describe(size, f)
            }
        }
    }

    fn resembles(&self, address: VectorMem) -> bool {
        matches!(
            (self, address),
            (Self::ScalarPlusVector(..), VectorMem::ScalarPlusVector(..))
                | (Self::VectorPlusOffset(..), VectorMem::VectorPlusOffset(..))
                | (Self::VectorPlusScalar(..), VectorMem::VectorPlusScalar(..))
                | (Self::VectorPlusVector(..), VectorMem::VectorPlusVector(..))
        )
    }
}
