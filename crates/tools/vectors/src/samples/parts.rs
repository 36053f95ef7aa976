//! Operands taken apart into numbers and choices, so that one part at a time can be changed.
//!
//! A new operand type needs an arm in [`Rebuilder::operand`].

use std::fmt::Debug;
use std::ops::RangeInclusive;

use arm64_asm::Width;
use arm64_asm::internal::address;
use arm64_asm::operand::bank::{Bank, PredicateBank};
use arm64_asm::operand::*;
use arm64_asm::registers::{SP, XZR, ZA};

/// One part of an operand.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    /// A value that has limits: a constant, a register's number, a kind of shift.
    Number(i64),
    /// One of `count` things that have no order, such as sizes.
    Choice { chosen: i64, count: i64 },
}

/// The parts of `operand`. Operands that one slot decodes have the same parts in the same order.
pub fn parts(operand: Operand) -> Vec<Part> {
    let mut rebuilder = Rebuilder {
        parts: Vec::new(),
        change: None,
    };
    let rebuilt = rebuilder.operand(operand);
    assert_eq!(
        rebuilt,
        Some(operand),
        "an operand must be the sum of its parts"
    );
    rebuilder.parts
}

/// `operand` with another value for the part at `place`, unless its type has no such value.
pub fn with_part(operand: Operand, place: usize, value: i64) -> Option<Operand> {
    Rebuilder {
        parts: Vec::new(),
        change: Some((place, value)),
    }
    .operand(operand)
}

const ELEMENTS: [Element; 5] = [Element::B, Element::H, Element::S, Element::D, Element::Q];

const ARRANGEMENTS: [Arrangement; 12] = {
    use Arrangement::*;
    [V8B, V16B, V4H, V8H, V2S, V4S, V1D, V2D, V1Q, V2B, V4B, V2H]
};

/// Builds an operand anew from its parts, noting each and perhaps changing one.
struct Rebuilder {
    parts: Vec<Part>,
    change: Option<(usize, i64)>,
}

impl Rebuilder {
    fn operand(&mut self, operand: Operand) -> Option<Operand> {
        Some(match operand {
            Operand::Reg(register) => self.general(register)?.into(),
            Operand::Shifted(shifted) => {
                let register = self.general(shifted.register())?;
                let shift = self.ordered(shifted.shift(), &Shift::ALL)?;
                register
                    .shifted(shift, self.number(shifted.amount()))
                    .into()
            }
            Operand::Extended(extended) => match self.index(Index::Extended(extended))? {
                Index::Extended(extended) => extended.into(),
                _ => return None,
            },
            Operand::Updated(updated) => self.x(updated.register())?.updated().into(),
            Operand::FpReg(register) => self
                .v(register.v())?
                .scalar(self.choice(register.element(), &ELEMENTS))
                .into(),
            Operand::Vector(vector) => self.vector(vector)?.into(),
            Operand::Lane(lane) => self.lane(lane)?.into(),
            Operand::VectorList(list) => self
                .vector(list.first())?
                .list(self.number(list.count()))
                .into(),
            Operand::LaneList(list) => self
                .lane(list.first())?
                .list(self.number(list.count()))
                .into(),
            Operand::Z(register) => self.scalable(register)?.into(),
            Operand::P(register) => self.scalable(register)?.into(),
            Operand::Pn(register) => self.scalable(register)?.into(),
            Operand::ZLane(lane) => self.scalable_lane(lane)?.into(),
            Operand::PnLane(lane) => self.scalable_lane(lane)?.into(),
            Operand::ZList(list) => self.scalable_list(list)?.into(),
            Operand::ZLaneList(lanes) => {
                let list = self.scalable_list(lanes.list())?;
                list.lane(self.number(lanes.index())).into()
            }
            Operand::PList(list) => self.scalable_list(list)?.into(),
            Operand::Governing(predicate) => self.governing(predicate)?.into(),
            Operand::PnGoverning(predicate) => self.governing(predicate)?.into(),
            Operand::PredicateElement(element) => {
                let (select, offsets) = self.selector(element.selector())?;
                self.scalable(element.register())?
                    .at(select, *offsets.start())
                    .into()
            }
            Operand::Tile(tile) => self.tile(tile)?.into(),
            Operand::TileSlice(slice) => {
                let (select, offsets) = self.selector(slice.selector())?;
                let direction = self.choice(
                    slice.direction(),
                    &[Direction::Horizontal, Direction::Vertical],
                );
                self.tile(slice.tile())?
                    .slice(direction, select, offsets)
                    .into()
            }
            Operand::TileList(tiles) => TileList::from_mask(self.small(tiles.mask()?)?).into(),
            Operand::ZaVectors(vectors) => self.za_vectors(vectors)?.into(),
            Operand::LookupTable(_) => operand,
            Operand::TablePart(part @ (TablePart::Bytes(n) | TablePart::VectorLengths(n))) => {
                let kinds = [TablePart::Bytes, TablePart::VectorLengths];
                let chosen = position(part, &kinds.map(|kind| kind(n)));
                kinds[self.choice(chosen, &[0, 1]) as usize](self.number(n).try_into().ok()?).into()
            }
            Operand::Imm(constant) => imm(self.number(constant.value())).into(),
            Operand::ShiftedImm(shifted) => {
                let value = imm(self.number(shifted.value()));
                let amount = self.number(shifted.amount());
                match self.choice(shifted.shift(), &[ImmShift::Lsl, ImmShift::Msl]) {
                    ImmShift::Lsl => value.lsl(amount).into(),
                    ImmShift::Msl => value.msl(amount).into(),
                }
            }
            Operand::Float(value) => self.float(value)?.into(),
            Operand::Mem(memory) => self.memory(memory)?.into(),
            Operand::VectorMem(memory) => self.vector_memory(memory)?.into(),
            Operand::Destination(Destination::Relative(bytes)) => {
                Destination::Relative(self.number(bytes)).into()
            }
            Operand::Cond(cond) => self.ordered(cond, &Cond::ALL)?.into(),
            Operand::Pattern(pattern) => Pattern::numbered(self.number(pattern.number()))
                .times(self.number(pattern.multiplier()))
                .into(),
            Operand::Cr(Cr(number)) => Cr(self.small(number)?).into(),
            // These types have no value that is past a limit.
            Operand::Nzcv(_) | Operand::Name(_) | Operand::SysReg(_) => operand,
            _ => unknown(operand),
        })
    }

    fn visit(&mut self, part: Part, value: i64) -> i64 {
        self.parts.push(part);
        match self.change {
            Some((place, changed)) if place + 1 == self.parts.len() => changed,
            _ => value,
        }
    }

    fn number(&mut self, value: impl Into<i64>) -> i64 {
        let value = value.into();
        self.visit(Part::Number(value), value)
    }

    fn small(&mut self, value: u8) -> Option<u8> {
        self.number(value).try_into().ok()
    }

    /// One of `all`, which are in the order of their encodings.
    fn ordered<T: Copy + PartialEq>(&mut self, value: T, all: &[T]) -> Option<T> {
        let place = self.number(position(value, all));
        all.get(usize::try_from(place).ok()?).copied()
    }

    fn choice<T: Copy + PartialEq>(&mut self, value: T, all: &[T]) -> T {
        let chosen = position(value, all);
        all[self.visit(
            Part::Choice {
                chosen,
                count: all.len() as i64,
            },
            chosen,
        ) as usize]
    }

    /// The zero register counts as 31, and sp as 32.
    fn x(&mut self, register: XReg) -> Option<XReg> {
        match self.small(register.number() + u8::from(register.is_sp()))? {
            31 => Some(XZR),
            32 => Some(SP),
            number => XReg::new(number).ok(),
        }
    }

    fn general(&mut self, register: Reg) -> Option<Reg> {
        let width = self.choice(register.width(), &[Width::W32, Width::W64]);
        Some(self.x(register.x())?.with_width(width))
    }

    fn v(&mut self, register: VReg) -> Option<VReg> {
        VReg::new(self.small(register.number())?).ok()
    }

    fn vector(&mut self, vector: Vector) -> Option<Vector> {
        Some(
            self.v(vector.register())?
                .arranged(self.choice(vector.arrangement(), &ARRANGEMENTS)),
        )
    }

    fn lane(&mut self, lane: Lane) -> Option<Lane> {
        let (register, index) = (self.v(lane.register())?, self.number(lane.index()));
        Some(match (lane.group(), lane.element()) {
            (Some(group), _) => register
                .arranged(self.choice(group, &ARRANGEMENTS))
                .lane(index),
            (None, Some(element)) => register.scalar(self.choice(element, &ELEMENTS)).lane(index),
            (None, None) => register.lane(index),
        })
    }

    fn scalable<B: Bank>(&mut self, register: Scalable<B>) -> Option<Scalable<B>> {
        let bare = Scalable::new(self.small(register.number())?).ok()?;
        Some(match register.element() {
            Some(element) => bare.with_element(self.choice(element, &ELEMENTS)),
            None => bare,
        })
    }

    fn scalable_lane<B: Bank>(&mut self, lane: ScalableLane<B>) -> Option<ScalableLane<B>> {
        Some(
            self.scalable(lane.register())?
                .lane(self.number(lane.index())),
        )
    }

    fn scalable_list<B: Bank>(&mut self, list: ScalableList<B>) -> Option<ScalableList<B>> {
        let rebuilt = self.scalable(list.first())?.list(self.number(list.count()));
        // The stride of one register cannot be written.
        Some(if list.count() == 1 {
            rebuilt
        } else {
            rebuilt.strided(self.number(list.stride()))
        })
    }

    fn governing<B: PredicateBank>(&mut self, predicate: Governing<B>) -> Option<Governing<B>> {
        let inactive = self.choice(predicate.inactive(), &[Inactive::Zeroed, Inactive::Merged]);
        Some(self.scalable(predicate.register())?.governing(inactive))
    }

    fn tile(&mut self, tile: Tile) -> Option<Tile> {
        let bare = Tile::new(self.small(tile.number())?).ok()?;
        Some(bare.with_element(self.choice(tile.element()?, &ELEMENTS)))
    }

    /// The offsets count as the first, and how many follow it.
    fn selector(&mut self, selector: Selector) -> Option<(WReg, RangeInclusive<i64>)> {
        let (first, last) = selector.offsets().into_inner();
        let (start, more) = (self.number(first), self.number(last - first));
        Some((self.x(selector.register().x())?.w(), start..=start + more))
    }

    fn za_vectors(&mut self, vectors: ZaVectors) -> Option<ZaVectors> {
        let (select, offsets) = self.selector(vectors.selector())?;
        let array = vectors.element().map_or(ZA, |element| {
            ZA.with_element(self.choice(element, &ELEMENTS))
        });
        let rebuilt = array.at(select, offsets);
        let groups = self.choice(vectors.groups(), &[None, Some(2), Some(4)]);
        Some(groups.map_or(rebuilt, |groups| rebuilt.vgx(groups)))
    }

    /// The magnitude counts in steps half as large as those between 8-bit floats.
    fn float(&mut self, value: f64) -> Option<f64> {
        const DROPPED_BITS: u32 = 47;
        let steps = self.number((value.abs().to_bits() >> DROPPED_BITS) as i64);
        let magnitude = f64::from_bits(u64::try_from(steps).ok()? << DROPPED_BITS);
        Some(magnitude.copysign(self.choice(value.signum(), &[1.0, -1.0])))
    }

    fn memory(&mut self, memory: Mem) -> Option<Mem> {
        use MemMode::*;
        let base = self.x(memory.base())?;
        let mode = match memory.mode() {
            mode @ (Offset(n) | VectorLengths(n) | PreIndex(n) | PostIndex(n)) => {
                let modes = [Offset, VectorLengths, PreIndex, PostIndex];
                let chosen = position(mode, &modes.map(|mode| mode(n)));
                modes[self.choice(chosen, &[0, 1, 2, 3]) as usize](self.number(n))
            }
            Indexed(index) => Indexed(self.index(index)?),
            PostIndexRegister(step) => PostIndexRegister(self.x(step)?),
            Advancing => self.choice(Advancing, &[Advancing, Offset(0)]),
            mode => unknown(mode),
        };
        Some(address(base, mode))
    }

    /// The extensions count as 0 to 7 and the shifts from 8 on. No amount counts as -1.
    fn index(&mut self, index: Index) -> Option<Index> {
        let register = self.general(index.register())?;
        let kind = self.small(match index {
            Index::Extended(extended) => extended.extend() as u8,
            Index::Shifted(shifted) => 8 + shifted.shift() as u8,
            Index::Plain(_) => 8,
        })? as usize;
        let amount = self.number(index.amount().unwrap_or(-1));
        Some(match (Extend::ALL.get(kind), amount) {
            (Some(&extend), -1) => Index::Extended(register.extended(extend)),
            (Some(&extend), _) => Index::Extended(register.extended(extend).lsl(amount)),
            (None, -1) if kind == 8 => Index::Plain(register),
            (None, _) => {
                Index::Shifted(register.shifted(*Shift::ALL.get(kind - 8)?, amount.max(0)))
            }
        })
    }

    fn vector_memory(&mut self, memory: VectorMem) -> Option<VectorMem> {
        Some(match memory {
            VectorMem::ScalarPlusVector(base, index) => {
                self.x(base)?.at_each(self.vector_index(index)?)
            }
            VectorMem::VectorPlusOffset(base, offset) => {
                self.scalable(base)?.at(self.number(offset))
            }
            VectorMem::VectorPlusScalar(base, index) => self.scalable(base)?.at(self.x(index)?),
            VectorMem::VectorPlusVector(base, index) => {
                self.scalable(base)?.at(self.vector_index(index)?)
            }
            _ => unknown(memory),
        })
    }

    fn vector_index(&mut self, index: VectorIndex) -> Option<VectorIndex> {
        let register = self.scalable(index.register())?;
        let kinds = [None, Some(Extend::Uxtw), Some(Extend::Sxtw)];
        let extended = match self.choice(index.extend(), &kinds) {
            None => register.into(),
            Some(Extend::Uxtw) => register.uxtw(),
            Some(_) => register.sxtw(),
        };
        Some(extended.lsl(self.number(index.amount())))
    }
}

fn position<T: PartialEq>(value: T, all: &[T]) -> i64 {
    all.iter()
        .position(|other| *other == value)
        .expect("the list has every value") as i64
}

fn unknown(operand: impl Debug) -> ! {
    panic!("{} does not know the parts of {operand:?}", file!())
}
