//! Changing a decoded operand: making another from a typed value, and replacing its registers.

use super::bank::Bank;
use super::parts::Size;
use super::size::{W, X};
use super::virtuals::{Mention, RegisterBank, is_virtual, member};
use super::*;
use crate::effects::Register;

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
        self.rename(|mention| mention.mapped(&mut map))
    }

    /// The operand with the code that `rename` gives for each of its registers, or lists of them,
    /// in the order of its text.
    #[doc(hidden)]
    #[inline(always)]
    pub fn rename(self, rename: impl FnMut(Mention) -> Option<u32>) -> Option<Self> {
        Renaming(rename).operand(self)
    }

    /// Whether it has a virtual register.
    #[doc(hidden)]
    #[inline]
    pub fn has_virtual(&self) -> bool {
        let keep = |mention: Mention| Some(mention.code).filter(|&code| !is_virtual(code));
        self.rename(keep).is_none()
    }
}

impl Mention {
    /// The code that `map` gives, if that is a register of the same bank, and the members of a list
    /// keep their distances.
    fn mapped(self, map: &mut dyn FnMut(Register) -> Register) -> Option<u32> {
        use Register::{P, Sp, V, X, Z};
        let mut one = |code: u32| match self.bank {
            _ if is_virtual(code) => None,
            RegisterBank::General => match map(XReg::coded(code).into()) {
                Sp => Some(XReg::SP_CODE),
                X(new @ ..32) => Some(new.into()),
                _ => None,
            },
            RegisterBank::Vector => {
                let kind = if self.bytes == Self::SCALABLE { Z } else { V };
                match map(kind(code as u8)) {
                    V(new @ ..32) | Z(new @ ..32) => Some(new.into()),
                    _ => None,
                }
            }
            RegisterBank::Predicate => match map(P(code as u8)) {
                P(new @ ..16) => Some(new.into()),
                _ => None,
            },
        };
        let (new, registers) = (one(self.code)?, self.bank.count());
        let at = |first, index: i32| member(first, index.wrapping_mul(self.stride), registers);
        (1..self.count.min(registers.into()))
            .all(|index| one(at(self.code, index)) == Some(at(new, index)))
            .then_some(new)
    }
}

impl Extended {
    /// The same extension and shift of another register.
    #[doc(hidden)]
    #[inline(always)]
    #[must_use]
    pub fn with_register(self, register: super::Reg) -> Self {
        let new = register.extended(self.extend());
        match self.is_shifted {
            true => new.lsl(self.amount()),
            false => new,
        }
    }
}

struct Renaming<F>(F);

impl<F: FnMut(Mention) -> Option<u32>> Renaming<F> {
    /// The commonest operands are kept apart from the rest, so that a caller can inline them.
    #[inline(always)]
    fn operand(&mut self, operand: Operand) -> Option<Operand> {
        Some(match operand {
            Operand::Reg(register) => self.general(register)?.into(),
            Operand::Imm(_) | Operand::Destination(_) | Operand::Cond(_) => operand,
            Operand::Mem(address) => self.address(address)?.into(),
            _ => self.rarer_operand(operand)?,
        })
    }

    fn rarer_operand(&mut self, operand: Operand) -> Option<Operand> {
        Some(match operand {
            Operand::Shifted(shifted) => self.shifted(shifted)?.into(),
            Operand::Extended(extended) => self.extended(extended)?.into(),
            Operand::Updated(updated) => self.x(updated.register())?.updated().into(),
            Operand::FpReg(one) => (self.vectors(one.v(), one.element().bytes(), 1)?)
                .scalar(one.element())
                .into(),
            Operand::Vector(one) => self.arranged(one, 1)?.into(),
            Operand::Lane(lane) => self.lane(lane, 1)?.into(),
            Operand::VectorList(list) => (self.arranged(list.first(), list.count())?)
                .list(list.count())
                .into(),
            Operand::LaneList(list) => (self.lane(list.first(), list.count())?)
                .list(list.count())
                .into(),
            Operand::Z(register) => self.scalable(register)?.into(),
            Operand::ZLane(one) => self.scalable(one.register())?.lane(one.index()).into(),
            Operand::ZList(list) => self.scalable_list(list)?.into(),
            Operand::ZLaneList(one) => self.scalable_list(one.list())?.lane(one.index()).into(),
            Operand::P(register) => self.scalable(register)?.into(),
            Operand::PList(list) => self.scalable_list(list)?.into(),
            Operand::Governing(one) => (self.scalable(one.register())?)
                .governing(one.inactive())
                .into(),
            Operand::Pn(register) => self.scalable(register)?.into(),
            Operand::PnLane(one) => self.scalable(one.register())?.lane(one.index()).into(),
            Operand::PnGoverning(one) => (self.scalable(one.register())?)
                .governing(one.inactive())
                .into(),
            Operand::PredicateElement(one) => {
                let register = self.scalable(one.register())?;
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
            Operand::VectorMem(address) => self.vector_address(address)?.into(),
            Operand::Reg(_)
            | Operand::Mem(_)
            | Operand::Tile(_)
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

    #[inline(always)]
    fn general(&mut self, register: Reg) -> Option<Reg> {
        let bytes = register.width().bits() / 8;
        let code = (self.0)(Mention::one(RegisterBank::General, register.code(), bytes))?;
        Some(XReg::coded(code).with_width(register.width()))
    }

    #[inline(always)]
    fn x(&mut self, register: XReg) -> Option<XReg> {
        Some(self.general(register.untyped())?.x())
    }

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
        Some(old.with_register(self.general(old.register())?))
    }

    fn vectors(&mut self, first: VReg, bytes: u32, count: i32) -> Option<VReg> {
        let one = Mention::one(RegisterBank::Vector, first.code(), bytes);
        (self.0)(Mention { count, ..one }).map(VReg)
    }

    fn arranged(&mut self, first: Vector, count: i32) -> Option<Vector> {
        let lanes = first.arrangement();
        let bytes = lanes.lanes() * lanes.element().bytes();
        Some(
            self.vectors(first.register(), bytes, count)?
                .arranged(lanes),
        )
    }

    fn lane(&mut self, first: Lane, count: i32) -> Option<Lane> {
        let register = self.vectors(first.register(), 16, count)?;
        Some(Lane::new(register, first.size, first.index().into()))
    }

    fn scalable<B: Bank>(&mut self, register: Scalable<B>) -> Option<Scalable<B>> {
        Some(self.scalable_list(register.into())?.first())
    }

    fn scalable_list<B: Bank>(&mut self, list: ScalableList<B>) -> Option<ScalableList<B>> {
        let (first, count, stride) = (list.first(), list.count(), list.stride());
        let code = (self.0)(Mention {
            bank: match B::COUNT {
                16 => RegisterBank::Predicate,
                _ => RegisterBank::Vector,
            },
            code: first.code(),
            bytes: Mention::SCALABLE,
            count,
            stride,
        })?;
        let first = Scalable::coded(code, Size::of(first.element()));
        Some(first.list(count).strided(stride))
    }

    #[inline]
    fn address(&mut self, address: Mem) -> Option<Mem> {
        let base = self.x(address.base())?;
        let mode = match address.mode() {
            MemMode::Indexed(index) => MemMode::Indexed(match index {
                Index::Plain(register) => Index::Plain(self.general(register)?),
                Index::Shifted(shifted) => Index::Shifted(self.shifted(shifted)?),
                Index::Extended(extended) => Index::Extended(self.extended(extended)?),
            }),
            MemMode::PostIndexRegister(step) => MemMode::PostIndexRegister(self.x(step)?),
            _ => return Some(address.with_base(base)),
        };
        Some(Mem::new(base, mode))
    }

    fn vector_index(&mut self, index: VectorIndex) -> Option<VectorIndex> {
        let offsets = self.scalable(index.register())?;
        let amount = index.amount().into();
        Some(VectorIndex::new(offsets, index.extend(), amount))
    }

    fn vector_address(&mut self, address: VectorMem) -> Option<VectorMem> {
        use VectorMem::{ScalarPlusVector, VectorPlusOffset, VectorPlusScalar, VectorPlusVector};
        Some(match address {
            ScalarPlusVector(base, index) => {
                ScalarPlusVector(self.x(base)?, self.vector_index(index)?)
            }
            VectorPlusOffset(bases, offset) => VectorPlusOffset(self.scalable(bases)?, offset),
            VectorPlusScalar(bases, offset) => {
                VectorPlusScalar(self.scalable(bases)?, self.x(offset)?)
            }
            VectorPlusVector(bases, index) => {
                VectorPlusVector(self.scalable(bases)?, self.vector_index(index)?)
            }
        })
    }
}
