//! An operand of any type, as a decoder gives it and a parser finds it.

use core::fmt::{self, Display};

use super::bank::{Bank, P, Pn, Z};
use super::parts::{Erased, Size};
use super::*;

/// Declares the enum, and for each type: how to find its size, and what else may stand for it.
macro_rules! operands {
    ($(
        #[doc = $doc:literal]
        $variant:ident($type:ty) $(size $size:expr)? $(, or $other:ident)?;
    )*) => {
        /// An operand of any type. It prints as assembly text.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Operand {
            $(#[doc = $doc] $variant($type),)*
        }

        $(
            impl From<$type> for Operand {
                #[inline(always)]
                fn from(operand: $type) -> Self {
                    Self::$variant(operand)
                }
            }

            impl Erased for $type {
                $(
                    #[inline(always)]
                    fn size(self) -> Size {
                        let size: fn($type) -> Size = $size;
                        size(self)
                    }
                )?

                #[inline]
                fn from_operand(operand: Operand) -> Option<Self> {
                    match operand {
                        Operand::$variant(operand) => Some(operand),
                        $(Operand::$other(operand) => Some(operand.into()),)?
                        _ => None,
                    }
                }
            }
        )*

        impl Operand {
            fn text(&self) -> &dyn Display {
                match self {
                    $(Self::$variant(operand) => operand,)*
                }
            }
        }
    };
}

operands! {
    /// `x0`
    Reg(Reg) size |register| Size::General(register.width());
    /// `x0, lsl #3`
    Shifted(Shifted) size |shifted| shifted.register().size(), or Reg;
    /// `w0, sxtw #3`
    Extended(Extended);
    /// `x0!`
    Updated(Updated);
    /// `d0`
    FpReg(FpReg) size |register| Size::Scalar(register.element());
    /// `v0.4s`
    Vector(Vector) size |vector| Size::Vector(vector.arrangement());
    /// `v0.s[1]`
    Lane(Lane) size |lane| lane.size;
    /// `{ v0.4s, v1.4s }`
    VectorList(VectorList) size |list| list.first().size();
    /// `{ v0.s, v1.s }[1]`
    LaneList(LaneList) size |list| list.first().size;
    /// `z0.s`
    Z(Scalable<Z>) size element_of;
    /// `z0.s[1]`
    ZLane(ScalableLane<Z>) size |lane| element_of(lane.register());
    /// `{ z0.s, z1.s }`
    ZList(ScalableList<Z>) size |list| element_of(list.first()), or Z;
    /// `{ z0, z1 }[1]`
    ZLaneList(ZLaneList) size |lanes| element_of(lanes.list().first());
    /// `p0.s`
    P(Scalable<P>) size element_of;
    /// `{ p0.s, p1.s }`
    PList(ScalableList<P>) size |list| element_of(list.first());
    /// `p0/z`
    Governing(Governing<P>);
    /// `pn8.s`
    Pn(Scalable<Pn>) size element_of;
    /// `pn8[1]`
    PnLane(ScalableLane<Pn>) size |lane| element_of(lane.register());
    /// `pn8/z`
    PnGoverning(Governing<Pn>);
    /// `p0.s[w12, 1]`
    PredicateElement(PredicateElement) size |element| element_of(element.register());
    /// `za0.s`
    Tile(Tile) size |tile| Size::of(tile.element());
    /// `za0h.s[w12, 1]`
    TileSlice(TileSlice) size |slice| slice.tile().size();
    /// `{za0.d, za1.d}`
    TileList(TileList), or Tile;
    /// `za.s[w8, 1, vgx2]`
    ZaVectors(ZaVectors) size |vectors| Size::of(vectors.element());
    /// `zt0`
    LookupTable(LookupTable);
    /// `zt0[8]`
    TablePart(TablePart);
    /// `#42`
    Imm(Imm);
    /// `#1, lsl #16`
    ShiftedImm(ShiftedImm);
    /// `#1.5`
    Float(f64);
    /// `[x0, #8]`
    Mem(Mem);
    /// `[x0, z1.d]`
    VectorMem(VectorMem) size vector_size;
    /// What a branch or another PC-relative instruction refers to.
    Destination(Destination);
    /// `eq`
    Cond(Cond);
    /// The flags that a conditional comparison falls back to.
    Nzcv(Nzcv);
    /// `vl4, mul #2`
    Pattern(Pattern), or Imm;
    /// `ish`
    Name(Name);
    /// A system register.
    SysReg(SysReg);
    /// `c7`
    Cr(Cr);
}

static_assertions::const_assert!(size_of::<Operand>() <= 32);

impl From<Label> for Operand {
    #[inline(always)]
    fn from(label: Label) -> Self {
        Self::Destination(label.into())
    }
}

#[inline(always)]
fn element_of<B: Bank>(register: Scalable<B>) -> Size {
    Size::of(register.element())
}

#[inline(always)]
fn vector_size(address: VectorMem) -> Size {
    element_of(match address {
        VectorMem::ScalarPlusVector(_, index) => index.register(),
        VectorMem::VectorPlusOffset(base, _)
        | VectorMem::VectorPlusScalar(base, _)
        | VectorMem::VectorPlusVector(base, _) => base,
    })
}

impl Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "#{value:?}"),
            Self::Shifted(shifted) if *shifted == shifted.register().into() => {
                shifted.register().fmt(f)
            }
            _ => self.text().fmt(f),
        }
    }
}
