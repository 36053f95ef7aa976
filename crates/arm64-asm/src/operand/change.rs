//! Changing a decoded operand: making another from a typed value, and replacing its registers.

use super::bank::Bank;
use super::parts::Size;
use super::size::{W, X};
use super::*;
use crate::effects::Register;
use crate::registers::{SP, XZR};

macro_rules! typed_operands {
    ($($type:ty => $variant:ident by $erase:path;)*) => {$(
        impl From<$type> for Operand {
            #[inline]
            fn from(operand: $type) -> Self {
                Self::$variant($erase(operand))
            }
        }
    )*};
}

typed_operands! {
    XReg => Reg by Gpr::untyped;
    WReg => Reg by Gpr::untyped;
    Shifted<X> => Shifted by Shifted::untyped;
    Shifted<W> => Shifted by Shifted::untyped;
    BReg => FpReg by Fpr::untyped;
    HReg => FpReg by Fpr::untyped;
    SReg => FpReg by Fpr::untyped;
    DReg => FpReg by Fpr::untyped;
    QReg => FpReg by Fpr::untyped;
    Relative => Destination by Destination::from;
    Absolute => Destination by Destination::from;
    SymbolRef => Destination by Destination::from;
}

impl Operand {
    /// The operand with `new` wherever it has `old`, at the size that `old` has there.
    ///
    /// ```
    /// # use arm64_asm::{operand::Operand, prelude::*};
    /// let address = Operand::from(X0.at(W1.sxtw().lsl(2)));
    /// let changed = address.replace_register(X1, X9).unwrap();
    /// assert_eq!(changed.to_string(), "[x0, w9, sxtw #2]");
    /// ```
    ///
    /// It is `None` in the cases that [`map_registers`](Self::map_registers) lists.
    #[must_use]
    pub fn replace_register(
        self,
        old: impl Into<Register>,
        new: impl Into<Register>,
    ) -> Option<Self> {
        let whole = |register| match register {
            Register::V(number) => Register::Z(number),
            other => other,
        };
        let (old, new) = (whole(old.into()), new.into());
        self.map_registers(|one| if whole(one) == old { new } else { one })
    }

    /// The operand with each general, vector and predicate register replaced by what `map` gives
    /// for it. Sizes, shifts, lanes and offsets stay. The zero register is `Register::X(31)`, and a
    /// V register may stand for a Z register and the reverse.
    ///
    /// It is `None` if `map` gives a register of another kind or one that does not exist, or if the
    /// members of a list would no longer be in sequence. Whether an instruction takes the result
    /// is checked when that is emitted.
    #[must_use]
    pub fn map_registers(self, mut map: impl FnMut(Register) -> Register) -> Option<Self> {
        Mapping(&mut map).operand(self)
    }
}

struct Mapping<'a>(&'a mut dyn FnMut(Register) -> Register);

/// Makes a register of one kind from its number.
type Kind = fn(u8) -> Register;

impl Mapping<'_> {
    #[inline]
    fn operand(&mut self, operand: Operand) -> Option<Operand> {
        use Register::{P, V, Z};
        Some(match operand {
            Operand::Reg(register) => self.general(register)?.into(),
            Operand::Shifted(shifted) => self.shifted(shifted)?.into(),
            Operand::Extended(extended) => self.extended(extended)?.into(),
            Operand::Updated(updated) => self.x(updated.register())?.updated().into(),
            Operand::FpReg(one) => self.vector(one.v())?.scalar(one.element()).into(),
            Operand::Vector(one) => (self.vector(one.register())?)
                .arranged(one.arrangement())
                .into(),
            Operand::Lane(lane) => lane_of(self.vector(lane.register())?, lane).into(),
            Operand::VectorList(list) => {
                let first = self.list(V, list.first().register().number(), list.count(), 1)?;
                let first = VReg::known(first).arranged(list.first().arrangement());
                first.list(list.count()).into()
            }
            Operand::LaneList(list) => {
                let first = self.list(V, list.first().register().number(), list.count(), 1)?;
                let first = lane_of(VReg::known(first), list.first());
                first.list(list.count()).into()
            }
            Operand::Z(register) => self.scalable(Z, register)?.into(),
            Operand::ZLane(one) => self.scalable(Z, one.register())?.lane(one.index()).into(),
            Operand::ZList(list) => self.scalable_list(Z, list)?.into(),
            Operand::ZLaneList(one) => self.scalable_list(Z, one.list())?.lane(one.index()).into(),
            Operand::P(register) => self.scalable(P, register)?.into(),
            Operand::PList(list) => self.scalable_list(P, list)?.into(),
            Operand::Governing(one) => (self.scalable(P, one.register())?)
                .governing(one.inactive())
                .into(),
            Operand::Pn(register) => self.scalable(P, register)?.into(),
            Operand::PnLane(one) => self.scalable(P, one.register())?.lane(one.index()).into(),
            Operand::PnGoverning(one) => (self.scalable(P, one.register())?)
                .governing(one.inactive())
                .into(),
            Operand::PredicateElement(one) => {
                let register = self.scalable(P, one.register())?;
                let offset = *one.selector().offsets().start();
                register.at(self.selector(one.selector())?, offset).into()
            }
            Operand::TileSlice(one) => {
                let (select, offsets) = (self.selector(one.selector())?, one.selector().offsets());
                one.tile().slice(one.direction(), select, offsets).into()
            }
            Operand::ZaVectors(one) => {
                let select = self.selector(one.selector())?;
                let vectors = ZaArray(one.element()).at(select, one.selector().offsets());
                one.groups().map_or(vectors, |n| vectors.vgx(n)).into()
            }
            Operand::Mem(address) => self.address(address)?.into(),
            Operand::VectorMem(address) => self.vector_address(address)?.into(),
            Operand::Tile(_)
            | Operand::TileList(_)
            | Operand::LookupTable(_)
            | Operand::TablePart(_)
            | Operand::Imm(_)
            | Operand::ShiftedImm(_)
            | Operand::Float(_)
            | Operand::Destination(_)
            | Operand::Cond(_)
            | Operand::Nzcv(_)
            | Operand::Pattern(_)
            | Operand::Name(_)
            | Operand::SysReg(_)
            | Operand::Cr(_) => operand,
        })
    }

    #[inline]
    fn general(&mut self, register: Reg) -> Option<Reg> {
        let new = match (self.0)(register.into()) {
            Register::Sp => SP,
            Register::X(31) => XZR,
            Register::X(number) => XReg::new(number).ok()?,
            _ => return None,
        };
        Some(new.with_width(register.width()))
    }

    #[inline]
    fn x(&mut self, register: XReg) -> Option<XReg> {
        Some(self.general(register.untyped())?.x())
    }

    #[inline]
    fn selector(&mut self, selector: Selector) -> Option<WReg> {
        let register = selector.register().untyped();
        Some(self.general(register)?.w())
    }

    #[inline]
    fn shifted(&mut self, shifted: Shifted) -> Option<Shifted> {
        Some((self.general(shifted.register())?).shifted(shifted.shift(), shifted.amount()))
    }

    #[inline]
    fn extended(&mut self, old: Extended) -> Option<Extended> {
        let new = self.general(old.register())?.extended(old.extend());
        Some(match old.is_shifted {
            true => new.lsl(old.amount()),
            false => new,
        })
    }

    /// The number that replaces that of a vector or a predicate.
    #[inline]
    fn number(&mut self, kind: Kind, number: u8) -> Option<u8> {
        use Register::{P, V, Z};
        match (kind(number), (self.0)(kind(number))) {
            (V(_) | Z(_), V(new @ ..32) | Z(new @ ..32)) | (P(_), P(new @ ..16)) => Some(new),
            _ => None,
        }
    }

    #[inline]
    fn vector(&mut self, register: VReg) -> Option<VReg> {
        self.number(Register::V, register.number()).map(VReg::known)
    }

    fn scalable<B: Bank>(&mut self, kind: Kind, register: Scalable<B>) -> Option<Scalable<B>> {
        let number = self.number(kind, register.number())?;
        Some(Scalable::sized(number, Size::of(register.element())))
    }

    /// The new number of a list's first member, if the others keep their distances from it.
    #[inline]
    fn list(&mut self, kind: Kind, first: u8, count: i32, stride: i32) -> Option<u8> {
        let registers = match kind(first) {
            Register::P(_) => 16,
            _ => 32,
        };
        // A list wraps around from the last register to the first.
        let member = |first: u8, index: i32| {
            first.wrapping_add(index.wrapping_mul(stride) as u8) % registers
        };
        let new = self.number(kind, first)?;
        (1..count.min(registers.into()))
            .all(|index| self.number(kind, member(first, index)) == Some(member(new, index)))
            .then_some(new)
    }

    fn scalable_list<B: Bank>(
        &mut self,
        kind: Kind,
        list: ScalableList<B>,
    ) -> Option<ScalableList<B>> {
        let first = self.list(kind, list.first().number(), list.count(), list.stride())?;
        let first = Scalable::sized(first, Size::of(list.first().element()));
        Some(first.list(list.count()).strided(list.stride()))
    }

    #[inline]
    fn address(&mut self, address: Mem) -> Option<Mem> {
        let base = self.x(address.base)?;
        let mode = match address.mode {
            MemMode::Indexed(index) => MemMode::Indexed(match index {
                Index::Plain(register) => Index::Plain(self.general(register)?),
                Index::Shifted(shifted) => Index::Shifted(self.shifted(shifted)?),
                Index::Extended(extended) => Index::Extended(self.extended(extended)?),
            }),
            MemMode::PostIndexRegister(step) => MemMode::PostIndexRegister(self.x(step)?),
            other => other,
        };
        Some(Mem { base, mode })
    }

    #[inline]
    fn vector_index(&mut self, index: VectorIndex) -> Option<VectorIndex> {
        let offsets = self.scalable(Register::Z, index.register())?;
        let amount = index.amount().into();
        Some(VectorIndex::new(offsets, index.extend(), amount))
    }

    #[inline]
    fn vector_address(&mut self, address: VectorMem) -> Option<VectorMem> {
        use Register::Z;
        use VectorMem::{ScalarPlusVector, VectorPlusOffset, VectorPlusScalar, VectorPlusVector};
        Some(match address {
            ScalarPlusVector(base, index) => {
                ScalarPlusVector(self.x(base)?, self.vector_index(index)?)
            }
            VectorPlusOffset(bases, offset) => VectorPlusOffset(self.scalable(Z, bases)?, offset),
            VectorPlusScalar(bases, offset) => {
                VectorPlusScalar(self.scalable(Z, bases)?, self.x(offset)?)
            }
            VectorPlusVector(bases, index) => {
                VectorPlusVector(self.scalable(Z, bases)?, self.vector_index(index)?)
            }
        })
    }
}

/// The lane of `register` with the size and the index of `like`.
#[inline]
fn lane_of(register: VReg, like: Lane) -> Lane {
    Lane::new(register, like.size, like.index().into())
}
