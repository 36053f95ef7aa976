//! The registers of SVE: scalable vectors, predicates, and predicates that count.

use core::fmt::{self, Debug, Display};
use core::hash::Hash;
use core::marker::PhantomData;

use super::constant::narrow;
use super::parts::Size;
use super::vector::write_list;
use super::virtuals::{Numbered, member};
use super::{Element, Integer, RegisterError, VReg};
use bank::{Bank, PredicateBank};

/// The kinds of [`Scalable`] register.
pub mod bank {
    use super::{Debug, Hash};
    use crate::operand::bounds::Sealed;

    /// [`Z`], [`P`] or [`Pn`].
    pub trait Bank: Sealed + Copy + Debug + Eq + Hash + Send + Sync + 'static {
        /// What the registers' names start with.
        const PREFIX: &'static str;
        /// How many registers there are.
        const COUNT: u8;
    }

    /// [`P`] or [`Pn`].
    pub trait PredicateBank: Bank {}

    macro_rules! banks {
        ($($bank:ident $prefix:literal $count:literal $doc:literal;)*) => {$(
            #[doc = $doc]
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum $bank {}

            impl Sealed for $bank {}

            impl Bank for $bank {
                const PREFIX: &'static str = $prefix;
                const COUNT: u8 = $count;
            }
        )*};
    }

    banks! {
        Z "z" 32 "The scalable vectors.";
        P "p" 16 "The predicates, with a bit for each element.";
        Pn "pn" 16 "The predicates, holding a count of elements.";
    }

    impl PredicateBank for P {}
    impl PredicateBank for Pn {}
}

/// An SVE register, with or without an element size. Name it as [`ZReg`], [`PReg`] or [`PnReg`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalable<B> {
    code: u32,
    element: Option<Element>,
    bank: PhantomData<B>,
}

/// A scalable vector: `Z0` is `z0`, and `Z0.s()` is `z0.s`.
pub type ZReg = Scalable<bank::Z>;
/// A predicate: `P0` is `p0`, `P0.s()` is `p0.s`, and `P0.merging()` is `p0/m`.
pub type PReg = Scalable<bank::P>;
/// A predicate as a counter: `PN8` is `pn8`.
pub type PnReg = Scalable<bank::Pn>;

macro_rules! sized {
    ($($method:ident $element:ident),*) => {$(
        #[doc = concat!("The register as `.", stringify!($method), "`.")]
        #[inline(always)]
        pub const fn $method(self) -> Self {
            self.with_element(Element::$element)
        }
    )*};
}

pub(super) use sized;

impl<B: Bank> Scalable<B> {
    /// The register with this number: 0 to 31 for a vector, 0 to 15 for a predicate.
    #[inline]
    pub const fn new(number: u8) -> Result<Self, RegisterError> {
        match RegisterError::check(B::PREFIX, number, B::COUNT - 1) {
            Ok(number) => Ok(Self::known(number)),
            Err(error) => Err(error),
        }
    }

    #[inline(always)]
    pub(crate) const fn known(number: u8) -> Self {
        Self::sized(number, Size::None)
    }

    #[inline(always)]
    pub(crate) const fn sized(number: u8, size: Size) -> Self {
        Self::coded((number % B::COUNT) as u32, size)
    }

    #[inline(always)]
    pub(crate) const fn coded(code: u32, size: Size) -> Self {
        Self {
            code,
            element: size.element(),
            bank: PhantomData,
        }
    }

    /// The number.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.code as u8 % B::COUNT
    }

    #[inline(always)]
    pub(crate) const fn code(self) -> u32 {
        self.code
    }

    /// The size of the elements, if it is given.
    #[inline(always)]
    pub const fn element(self) -> Option<Element> {
        self.element
    }

    /// The register with an element size that is chosen at run time.
    #[inline(always)]
    pub const fn with_element(self, element: Element) -> Self {
        Self::coded(self.code, Size::Scalar(element))
    }

    sized!(b B, h H, s S, d D, q Q);

    /// The element at `index`: `Z1.s().lane(3)` is `z1.s[3]`.
    #[inline(always)]
    pub fn lane(self, index: impl Integer) -> ScalableLane<B> {
        ScalableLane {
            register: self,
            index: narrow(index.to_i64()),
        }
    }

    /// `count` registers from this one on: `Z0.s().list(2)` is `{ z0.s, z1.s }`. After the last
    /// register comes the first.
    #[inline(always)]
    pub fn list(self, count: impl Integer) -> ScalableList<B> {
        ScalableList {
            first: self,
            count: narrow(count.to_i64()),
            stride: 1,
        }
    }
}

impl ZReg {
    /// The vector register that is this one's low 128 bits.
    #[inline(always)]
    pub const fn v(self) -> VReg {
        VReg(self.code)
    }
}

impl VReg {
    /// The scalable vector whose low 128 bits this is.
    #[inline(always)]
    pub const fn z(self) -> ZReg {
        ZReg::coded(self.code(), Size::None)
    }
}

impl<B: PredicateBank> Scalable<B> {
    /// The predicate as one that zeroes the inactive elements: `p0/z`.
    #[inline(always)]
    pub const fn zeroing(self) -> Governing<B> {
        self.governing(Inactive::Zeroed)
    }

    /// The predicate as one that leaves the inactive elements alone: `p0/m`.
    #[inline(always)]
    pub const fn merging(self) -> Governing<B> {
        self.governing(Inactive::Merged)
    }

    /// [`zeroing`](Self::zeroing) or [`merging`](Self::merging), chosen at run time.
    #[inline(always)]
    pub const fn governing(self, inactive: Inactive) -> Governing<B> {
        Governing {
            register: Self::coded(self.code, Size::None),
            inactive,
        }
    }
}

impl<B: Bank> Display for Scalable<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Numbered(B::PREFIX, self.code).fmt(f)?;
        write!(f, "{}", Size::of(self.element))
    }
}

/// What becomes of the elements that a governing predicate leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Inactive {
    /// They are set to zero: `/z`.
    Zeroed,
    /// They keep their values: `/m`.
    Merged,
}

impl Display for Inactive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Zeroed => "/z",
            Self::Merged => "/m",
        })
    }
}

/// A governing predicate: `p0/z` or `p0/m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Governing<B> {
    register: Scalable<B>,
    inactive: Inactive,
}

impl<B: Bank> Governing<B> {
    /// The predicate.
    #[inline(always)]
    pub const fn register(self) -> Scalable<B> {
        self.register
    }

    /// What becomes of the inactive elements.
    #[inline(always)]
    pub const fn inactive(self) -> Inactive {
        self.inactive
    }
}

impl<B: Bank> Display for Governing<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.register, self.inactive)
    }
}

/// An indexed part of an SVE register: `z1.s[3]` or `pn8[1]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScalableLane<B> {
    register: Scalable<B>,
    index: i32,
}

impl<B: Bank> ScalableLane<B> {
    /// The register, with its element size.
    #[inline(always)]
    pub const fn register(self) -> Scalable<B> {
        self.register
    }

    /// The index.
    #[inline(always)]
    pub const fn index(self) -> i32 {
        self.index
    }
}

impl<B: Bank> Display for ScalableLane<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}]", self.register, self.index)
    }
}

/// Evenly spaced SVE registers: `{ z0.s, z1.s }` or `{ z0.s, z8.s }`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ScalableList<B> {
    first: Scalable<B>,
    count: i32,
    stride: i32,
}

impl<B: Bank> ScalableList<B> {
    /// The list with its registers `stride` apart: `Z0.s().list(2).strided(8)` is
    /// `{ z0.s, z8.s }`.
    #[inline(always)]
    #[must_use]
    pub fn strided(self, stride: impl Integer) -> Self {
        Self {
            stride: narrow(stride.to_i64()),
            ..self
        }
    }

    /// The first register, with its element size.
    #[inline(always)]
    pub const fn first(self) -> Scalable<B> {
        self.first
    }

    /// The number of registers.
    #[inline(always)]
    pub const fn count(self) -> i32 {
        self.count
    }

    /// The difference between the numbers of neighbours.
    #[inline(always)]
    pub const fn stride(self) -> i32 {
        self.stride
    }

    fn member(self, place: u8) -> Scalable<B> {
        let step = i32::from(place).wrapping_mul(self.stride);
        let code = member(self.first.code, step, B::COUNT);
        Scalable::coded(code, Size::of(self.first.element))
    }
}

impl<B: Bank> From<Scalable<B>> for ScalableList<B> {
    #[inline(always)]
    fn from(only: Scalable<B>) -> Self {
        only.list(1)
    }
}

impl<B: Bank> Display for ScalableList<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !(0..i32::from(B::COUNT)).contains(&self.stride) {
            let Self {
                first,
                count,
                stride,
            } = self;
            return write!(f, "{{ {count} registers from {first}, {stride} apart }}");
        }
        if let (3..=4, 1) = (self.count, self.stride) {
            let last = self.member(self.count as u8 - 1);
            if last.code > self.first.code {
                return write!(f, "{{ {} - {last} }}", self.first);
            }
        }
        write_list(f, self.count, |place| self.member(place))
    }
}
