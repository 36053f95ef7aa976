//! The Advanced SIMD operands: vectors, their lanes, and lists of either.

use core::fmt::{self, Display};

use super::constant::narrow;
use super::parts::Size;
use super::virtuals::{Numbered, is_virtual, member};
use super::{Arrangement, Element, Integer, RegisterError};

/// A vector register with no size yet: `V0.s4()` is a vector, and `V0.d()` a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VReg(pub(super) u32);

macro_rules! arranged {
    ($($method:ident $variant:ident $text:literal),*) => {$(
        #[doc = concat!("The register as `.", $text, "`.")]
        #[inline(always)]
        pub const fn $method(self) -> Vector {
            self.arranged(Arrangement::$variant)
        }
    )*};
}

impl VReg {
    /// The register with this number, 0 to 31.
    #[inline]
    pub const fn new(number: u8) -> Result<Self, RegisterError> {
        match RegisterError::check("v", number, 31) {
            Ok(number) => Ok(Self::known(number)),
            Err(error) => Err(error),
        }
    }

    #[inline(always)]
    pub(crate) const fn known(number: u8) -> Self {
        Self(number as u32 & 31)
    }

    /// The number, 0 to 31.
    #[inline(always)]
    pub const fn number(self) -> u8 {
        self.0 as u8 & 31
    }

    /// Whether this is a virtual register of `arm64-regalloc`. No assembler takes one, and its
    /// [`number`](Self::number) means nothing.
    #[inline(always)]
    pub const fn is_virtual(self) -> bool {
        is_virtual(self.0)
    }

    #[inline(always)]
    pub(crate) const fn code(self) -> u32 {
        self.0
    }

    /// The register with an arrangement that is chosen at run time.
    #[inline(always)]
    pub const fn arranged(self, arrangement: Arrangement) -> Vector {
        Vector {
            register: self,
            arrangement,
        }
    }

    arranged!(
        b8 B8 "8b", b16 B16 "16b", h4 H4 "4h", h8 H8 "8h", s2 S2 "2s", s4 S4 "4s",
        d1 D1 "1d", d2 D2 "2d", q1 Q1 "1q", b2 B2 "2b", b4 B4 "4b", h2 H2 "2h"
    );

    /// The segment at `index`, with no size: `v1[2]`, as `luti2` takes it.
    #[inline(always)]
    pub fn lane(self, index: impl Integer) -> Lane {
        Lane::new(self, Size::None, index.to_i64())
    }
}

impl Display for VReg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Numbered("v", self.0).fmt(f)
    }
}

/// A vector register with its arrangement: `v0.4s`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Vector {
    register: VReg,
    arrangement: Arrangement,
}

impl Vector {
    /// The register.
    #[inline(always)]
    pub const fn register(self) -> VReg {
        self.register
    }

    /// The arrangement.
    #[inline(always)]
    pub const fn arrangement(self) -> Arrangement {
        self.arrangement
    }

    /// The group of lanes at `index`: `V2.b4().lane(1)` is `v2.4b[1]`, as dot products take it.
    #[inline(always)]
    pub fn lane(self, index: impl Integer) -> Lane {
        Lane::new(
            self.register,
            Size::Vector(self.arrangement),
            index.to_i64(),
        )
    }

    /// `count` registers from this one on: `V0.b16().list(2)` is `{ v0.16b, v1.16b }`. After v31
    /// comes v0.
    #[inline(always)]
    pub fn list(self, count: impl Integer) -> VectorList {
        VectorList {
            first: self,
            count: narrow(count.to_i64()),
        }
    }
}

impl Display for Vector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.register, self.arrangement)
    }
}

/// One lane of a vector register: `v1.s[3]`, made by `V1.s().lane(3)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Lane {
    register: VReg,
    pub(crate) size: Size,
    index: i32,
}

impl Lane {
    #[inline(always)]
    pub(crate) const fn new(register: VReg, size: Size, index: i64) -> Self {
        Self {
            register,
            size,
            index: narrow(index),
        }
    }

    /// The register.
    #[inline(always)]
    pub const fn register(self) -> VReg {
        self.register
    }

    /// The size of the elements, if it is given.
    #[inline(always)]
    pub const fn element(self) -> Option<Element> {
        self.size.element()
    }

    /// The arrangement, if the lane is a group of elements as in `v2.4b[1]`.
    pub const fn group(self) -> Option<Arrangement> {
        match self.size {
            Size::Vector(arrangement) => Some(arrangement),
            _ => None,
        }
    }

    /// The index.
    #[inline(always)]
    pub const fn index(self) -> i32 {
        self.index
    }

    /// This lane of `count` registers: `V0.s().lane(1).list(2)` is `{ v0.s, v1.s }[1]`.
    #[inline(always)]
    pub fn list(self, count: impl Integer) -> LaneList {
        LaneList {
            first: self,
            count: narrow(count.to_i64()),
        }
    }
}

impl Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}[{}]", self.register, self.size, self.index)
    }
}

macro_rules! lists {
    ($($(#[$doc:meta])* $list:ident of $member:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $list {
            first: $member,
            count: i32,
        }

        impl $list {
            /// The first member.
            #[inline(always)]
            pub const fn first(self) -> $member {
                self.first
            }

            /// The number of registers.
            #[inline(always)]
            pub const fn count(self) -> i32 {
                self.count
            }
        }

        impl From<$member> for $list {
            #[inline(always)]
            fn from(only: $member) -> Self {
                only.list(1)
            }
        }
    )*};
}

lists! {
    /// Consecutive vector registers: `{ v0.16b, v1.16b }`.
    VectorList of Vector;
    /// The same lane of consecutive vector registers: `{ v0.s, v1.s }[1]`.
    LaneList of Lane;
}

impl Display for VectorList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Vector {
            register,
            arrangement,
        } = self.first;
        write_list(f, self.count, |place| {
            VReg(member(register.0, place.into(), 32)).arranged(arrangement)
        })
    }
}

impl Display for LaneList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Lane {
            register,
            size,
            index,
        } = self.first;
        write_list(f, self.count, |place| {
            Suffixed(VReg(member(register.0, place.into(), 32)), size)
        })?;
        write!(f, "[{index}]")
    }
}

struct Suffixed(VReg, Size);

impl Display for Suffixed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0, self.1)
    }
}

/// Writes `{ a, b }`. A count that no list has is written as a number, for the error's sake.
pub(super) fn write_list<T: Display>(
    f: &mut fmt::Formatter<'_>,
    count: i32,
    member: impl Fn(u8) -> T,
) -> fmt::Result {
    let Ok(count @ 1..=8) = u8::try_from(count) else {
        return write!(f, "{{ {count} registers from {} }}", member(0));
    };
    for place in 0..count {
        f.write_str(if place == 0 { "{ " } else { ", " })?;
        member(place).fmt(f)?;
    }
    f.write_str(" }")
}
