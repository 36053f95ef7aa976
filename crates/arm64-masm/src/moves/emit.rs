//! One move: checking it, what it touches, and its instructions.

use core::ops::Range;

use arm64_asm::internal::codec::truncate;
use arm64_asm::operand::{Extend, MemMode};
use arm64_asm::prelude::*;

use super::aliases::Alias;
use super::{Move, Place, Value};
use crate::stack::registers::general_for;
use crate::{AnyReg, MacroAssembler};

const USER: &str = "a parallel move";

/// Places that can overlap only each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Space {
    General,
    Vector,
    /// The bytes under the base register of this number.
    Memory(u8),
}

/// A register, or some bytes of memory.
pub(super) type Extent = Range<(Space, i128)>;

/// A move that has been checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub(super) to: Place,
    pub(super) from: Value,
    /// How much of the source is read.
    size: Element,
    /// How that is widened to 32 bits.
    extend: Option<Extend>,
    pub(super) to_alias: Option<Alias>,
    pub(super) from_alias: Option<Alias>,
}

/// The destination, the source and the size of a move that may have virtual registers, or what is
/// wrong with it.
pub fn parts_of_move(request: Move) -> Result<(Place, Value, Element), &'static str> {
    Step::with_any_registers(request, None).map(|step| (step.to, step.from, step.size))
}

impl Step {
    /// Checks `request`. If there is an `extend`, the request has the size that it takes.
    pub fn new(request: Move, extend: Option<Extend>) -> Result<Self, &'static str> {
        if (request.to.registers() | request.from.registers()).has_virtual() {
            return Err("only the `FunctionBuilder` that made a virtual register takes it");
        }
        Self::with_any_registers(request, extend)
    }

    fn with_any_registers(request: Move, extend: Option<Extend>) -> Result<Self, &'static str> {
        let Move { to, from, size } = request;
        let own_sizes = [to.size(), from.size()];
        let is_given = size.is_some();
        let size = size.or(to.size()).or(from.size()).unwrap_or(Element::D);
        let is_register = matches!(from, Value::Place(_));
        let may_be_larger = [is_given, is_given && is_register];
        for (own, may_be_larger) in own_sizes.into_iter().zip(may_be_larger) {
            if own.is_some_and(|own| own < size || (own > size && !may_be_larger)) {
                return Err("the sizes differ");
            }
        }

        let memories = match (to, from) {
            (Place::Register(register), _) if register.is(SP) || register.is(XZR) => {
                return Err("the destination cannot be sp or the zero register");
            }
            (Place::Register(AnyReg::Float(_)), Value::Integer(_)) => {
                return Err(
                    "a floating-point register takes an `f32` or an `f64`, or a `Value::Vector`",
                );
            }
            (_, Value::Place(place)) => [to, place],
            (_, Value::Address(memory)) => [to, memory.into()],
            _ => [to, to],
        };
        for place in memories {
            if matches!(place, Place::Memory(at) if offset(at).is_none() || at.base().is_zero()) {
                return Err("an address must be sp or x0 to x30, plus a constant offset");
            }
        }
        let from = match from {
            Value::Integer(_) if size == Element::Q => {
                return Err("an integer has at most 8 bytes: write `Value::Vector` for 16");
            }
            Value::Integer(value) if size < Element::D => {
                let bits = truncate(value, 8 * size.bytes()).ok_or("the constant does not fit")?;
                let unused = 64 - 8 * size.bytes();
                Value::Integer(match extend.is_some_and(Extend::is_signed) {
                    true => (bits as i64) << unused >> unused,
                    false => bits as i64,
                })
            }
            other => other,
        };
        Ok(Self {
            to,
            from,
            size,
            extend,
            to_alias: None,
            from_alias: None,
        })
    }

    /// How much of the destination is written.
    fn written(&self) -> Element {
        self.extend.map_or(self.size, |_| Element::S)
    }

    /// Whether the destination already has the value.
    pub(super) fn is_idle(&self) -> bool {
        self.extend.is_none()
            && match (self.to, self.from) {
                (Place::Register(to), Value::Place(Place::Register(from))) => {
                    to.alone() == from.alone()
                }
                (to, from) => from == Value::Place(to),
            }
    }

    pub fn writes_any(&self, registers: RegList) -> bool {
        matches!(self.to, Place::Register(to) if !(to.alone() & registers).is_empty())
    }

    /// What is written.
    pub(super) fn destination(&self) -> Extent {
        extent(self.to, self.written(), self.to_alias)
    }

    /// What the source's value depends on.
    pub(super) fn source_extents(&self) -> impl Iterator<Item = Extent> + use<> {
        let (own, base) = match self.from {
            Value::Place(place) => (
                Some(extent(place, self.size, self.from_alias)),
                base_extent(place),
            ),
            Value::Address(memory) => (None, base_extent(memory.into())),
            _ => (None, None),
        };
        own.into_iter().chain(base)
    }

    /// The register that has the destination's address, if that is in memory.
    pub(super) fn address_extent(&self) -> Option<Extent> {
        base_extent(self.to)
    }

    /// Whether the source can go straight into a vector register.
    fn suits_vector(&self) -> bool {
        matches!(self.from, Value::Place(_))
    }
}

fn extent(place: Place, size: Element, alias: Option<Alias>) -> Extent {
    let (space, start, len) = match place {
        Place::Register(AnyReg::General(register)) => (Space::General, register.number().into(), 1),
        Place::Register(AnyReg::Float(register)) => (Space::Vector, register.number().into(), 1),
        Place::Memory(memory) => {
            let Alias { base, distance } = alias.unwrap_or(Alias {
                base: memory.base(),
                distance: 0,
            });
            let start = distance.wrapping_add(offset(memory).unwrap_or(0));
            (Space::Memory(base.number()), start, size.bytes())
        }
    };
    let start = i128::from(start);
    (space, start)..(space, start + i128::from(len))
}

fn base_extent(place: Place) -> Option<Extent> {
    match place {
        Place::Register(_) => None,
        Place::Memory(memory) => Some(extent(memory.base().into(), Element::D, None)),
    }
}

fn offset(memory: Mem) -> Option<i64> {
    match memory.mode() {
        MemMode::Offset(offset) => Some(offset),
        _ => None,
    }
}

fn advanced(memory: Mem, bytes: i64) -> Mem {
    memory
        .base()
        .at(offset(memory).unwrap_or(0).wrapping_add(bytes))
}

impl MacroAssembler {
    /// `mov`, for registers of any banks.
    #[track_caller]
    pub(crate) fn move_register(&mut self, to: AnyReg, from: AnyReg) {
        match (to, from) {
            (AnyReg::General(rd), AnyReg::General(rn)) => self.mov(rd, rn),
            _ if to.size() != from.size() => {
                self.refuse(format_args!("`mov {to}, {from}`: the sizes differ"));
            }
            (AnyReg::General(rd), _) if rd.is_sp() => {
                let through = self
                    .temporary(RegList::EMPTY, None, &"`mov` to sp")
                    .with_width(rd.width());
                self.move_register(through.into(), from);
                self.mov(rd, through);
            }
            _ => self.load_value(to, from.into(), to.size(), None),
        }
    }

    /// Copies the source of `step` to a scratch register, of its own bank if one is free.
    #[track_caller]
    pub(super) fn park(&mut self, step: Step) -> AnyReg {
        let free = self.free_scratch();
        let is_float = matches!(step.from, Value::Place(Place::Register(AnyReg::Float(_))));
        let prefers_vector = is_float || free.general_mask() == 0;
        let register = if step.size == Element::Q
            || (prefers_vector && free.vector_mask() != 0 && step.suits_vector())
        {
            self.vector_temporary(RegList::EMPTY, &USER).q().into()
        } else {
            self.temporary(RegList::EMPTY, None, &USER).into()
        };
        self.load_value(register, step.from, step.size, None);
        register
    }

    #[track_caller]
    pub(super) fn emit_step(&mut self, step: Step) {
        let memory = match step.to {
            Place::Register(to) => return self.load_value(to, step.from, step.size, step.extend),
            Place::Memory(memory) => memory,
        };
        let has_vector = self.free_scratch().vector_mask() != 0;
        match (step.from, step.extend) {
            (Value::Place(Place::Register(from)), None) => self.store(from, step.size, memory),
            (Value::Integer(0), _) => self.store(XZR.into(), step.written(), memory),
            (Value::Vector(bits), _) if has_vector && bits != 0 => {
                let through = self.vector_temporary(RegList::EMPTY, &USER);
                self.mov_vector(through, bits);
                self.str(through.q(), memory);
            }
            (Value::Vector(bits), _) => {
                for (half, bits) in [(0, bits as i64), (8, (bits >> 64) as i64)] {
                    let (to, from) = (advanced(memory, half).into(), bits.into());
                    self.emit_step(Step {
                        to,
                        from,
                        size: Element::D,
                        ..step
                    });
                }
            }
            // This leaves the general scratch registers for far offsets.
            (Value::Place(Place::Memory(from)), None) if has_vector => {
                let through = self.vector_temporary(RegList::EMPTY, &USER);
                self.ldr(through.scalar(step.size), from);
                self.str(through.scalar(step.size), memory);
            }
            (Value::Place(Place::Memory(from)), None) if step.size == Element::Q => {
                // If the two overlap, the half that would be overwritten goes first.
                let is_rising = step.destination().start.1
                    < extent(from.into(), step.size, step.from_alias).start.1;
                for half in if is_rising { [0, 8] } else { [8, 0] } {
                    let [to, from] = [memory, from].map(|at| advanced(at, half));
                    let half = Step {
                        from: from.into(),
                        size: Element::D,
                        ..step
                    };
                    self.store_through_general(half, to);
                }
            }
            _ => self.store_through_general(step, memory),
        }
    }

    #[track_caller]
    fn store_through_general(&mut self, step: Step, memory: Mem) {
        let through = self.temporary(RegList::EMPTY, None, &USER).into();
        self.load_value(through, step.from, step.size, step.extend);
        self.store(through, step.written(), memory);
    }

    #[track_caller]
    fn store(&mut self, register: AnyReg, size: Element, memory: Mem) {
        match (register.resized(size), size) {
            (AnyReg::General(rt), Element::B) => self.strb(rt, memory),
            (AnyReg::General(rt), Element::H) => self.strh(rt, memory),
            (AnyReg::General(rt), _) => self.str(rt, memory),
            (AnyReg::Float(rt), _) => self.str(rt, memory),
        }
    }

    #[track_caller]
    fn load_value(&mut self, to: AnyReg, from: Value, size: Element, extend: Option<Extend>) {
        match to.resized(size) {
            AnyReg::General(rd) => self.load_general(rd, from, size, extend),
            AnyReg::Float(rd) => self.load_floating(rd, from),
        }
    }

    #[track_caller]
    fn load_general(&mut self, rd: Reg, from: Value, size: Element, extend: Option<Extend>) {
        match from {
            Value::Place(Place::Register(register)) => {
                let rn = match register.resized(size.max(Element::S)) {
                    AnyReg::General(rn) => rn,
                    AnyReg::Float(rn) => {
                        self.raw.fmov(rd, rn);
                        rd
                    }
                };
                match extend {
                    Some(extend) => self.mov(rd, rn.extended(extend)),
                    None if rn != rd => self.mov(rd, rn),
                    None => {}
                }
            }
            Value::Place(Place::Memory(memory)) => {
                match (size, extend.is_some_and(Extend::is_signed)) {
                    (Element::B, false) => self.ldrb(rd, memory),
                    (Element::B, true) => self.ldrsb(rd, memory),
                    (Element::H, false) => self.ldrh(rd, memory),
                    (Element::H, true) => self.ldrsh(rd, memory),
                    _ => self.ldr(rd, memory),
                }
            }
            Value::Integer(value) => self.mov(rd, value),
            Value::Single(value) => self.mov(rd, imm(value.to_bits())),
            Value::Double(value) => self.mov(rd, imm(value.to_bits())),
            Value::Vector(_) => self.refuse(format_args!("{rd} cannot hold {from}")),
            Value::Address(at) => self.add(rd.x(), at.base(), offset(at).unwrap_or(0)),
            Value::Label(label) => self.adr(rd.x(), label),
            Value::Symbol(symbol) => self.adr(rd.x(), symbol),
        }
    }

    #[track_caller]
    fn load_floating(&mut self, rd: FpReg, from: Value) {
        // Between registers, bytes and halves move as singles, which needs no feature.
        let wide = rd.v().scalar(rd.element().max(Element::S));
        match from {
            Value::Place(Place::Memory(memory)) => self.ldr(rd, memory),
            Value::Single(value) => self.fmov(rd.s(), value),
            Value::Double(value) => self.fmov(rd.d(), value),
            Value::Vector(bits) => self.mov_vector(rd.v(), bits),
            Value::Place(Place::Register(AnyReg::Float(rn))) => match wide.element() {
                Element::Q => self.move_vector(rd.v(), rn.v()),
                size => self.raw.fmov(wide, rn.v().scalar(size)),
            },
            Value::Place(Place::Register(AnyReg::General(rn))) if !rn.is_sp() => {
                self.raw.fmov(wide, general_for(rn, wide.element()));
            }
            _ => {
                let through = self.temporary(RegList::EMPTY, None, &USER);
                let through = general_for(through.untyped(), wide.element());
                self.load_general(through, from, wide.element(), None);
                self.raw.fmov(wide, through);
            }
        }
    }
}
