//! Where a frame keeps its caller's registers.

use core::ops::Range;

use arm64_asm::prelude::*;
use arm64_asm::{SavedReg, UnwindStep};

use super::growth::GrowthId;
use super::stand_in::STAND_IN;
use crate::stack::registers::members;
use crate::stack::slots::{Direction, Slot, round_up, slots};
use crate::{AnyReg, STACK_ALIGNMENT};

/// The bytes of x29 and x30.
const RECORD: i64 = 16;

/// What an epilogue and an unwinder must know of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shape {
    /// Without x29 and x30.
    pub saved: RegList,
    pub is_signed: bool,
    pub room: Room,
}

/// How much room there is for saves, between the record and the stack arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Room {
    /// Enough for those that the frame has.
    Exact,
    /// That, and a word above them for the seal of an entry frame.
    WithSeal,
    /// Enough for every callee-saved register.
    Widest,
    /// The shape only stands in for that of this growing frame, which may become the widest.
    Growing(GrowthId),
}

impl Shape {
    /// x29 and x30 alone, as in each of a VM's frames.
    pub const RECORD: Self = Self {
        saved: RegList::EMPTY,
        is_signed: false,
        room: Room::Exact,
    };

    /// With x19 to x28 and d8 to d15.
    pub const WIDEST: Self = Self {
        saved: RegList::from_masks(0x3ff << 19, 0xff << 8),
        ..Self::RECORD
    };

    pub fn growth(self) -> Option<GrowthId> {
        match self.room {
            Room::Growing(id) => Some(id),
            _ => None,
        }
    }

    /// The distance from x29 to sp on entry.
    pub fn bytes(self) -> i64 {
        let words = match self.room {
            Room::Exact => self.saved.len(),
            Room::WithSeal => self.saved.len() + 1,
            Room::Widest | Room::Growing(_) => Self::WIDEST.saved.len(),
        };
        round_up(RECORD + 8 * words as i64, STACK_ALIGNMENT as i64)
    }

    /// The offsets from x29 of the room above the saves.
    pub fn unused(self) -> Range<i64> {
        RECORD + 8 * self.saved.len() as i64..self.bytes()
    }

    pub fn record() -> Slot {
        Slot {
            second: Some(LR.into()),
            ..Slot::single(FP.into())
        }
    }

    /// The saves above the record, with their offsets from x29.
    pub fn saves(self) -> impl Iterator<Item = Slot> {
        slots(members(self.saved, Element::D), Direction::Load).map(|slot| Slot {
            offset: slot.offset + RECORD,
            ..slot
        })
    }

    /// The registers of `slot`, each with its offset from the CFA.
    pub fn contents(self, slot: Slot) -> impl Iterator<Item = (SavedReg, i32)> {
        let saved = |register| match register {
            AnyReg::General(register) => SavedReg::X(register.x()),
            AnyReg::Float(register) => SavedReg::D(register.d()),
        };
        let offset = (slot.offset - self.bytes()) as i32;
        let registers = [Some(slot.first), slot.second].into_iter().flatten();
        registers.map(saved).zip([offset, offset + 8])
    }

    /// Those of all the slots.
    pub fn saved_registers(self) -> impl Iterator<Item = (SavedReg, i32)> {
        let slots = [Self::record()].into_iter().chain(self.saves());
        let stand_in = self
            .growth()
            .map(|GrowthId(index)| (STAND_IN, index as i32));
        slots
            .flat_map(move |slot| self.contents(slot))
            .chain(stand_in)
    }

    /// The steps that lead from a function's entry to its body.
    pub fn steps(self) -> impl Iterator<Item = UnwindStep> {
        let cfa = UnwindStep::Cfa {
            base: FP,
            offset: self.bytes() as i32,
        };
        let saved = |(register, offset)| UnwindStep::Saved { register, offset };
        let signed = self.is_signed.then_some(UnwindStep::Signed);
        [cfa]
            .into_iter()
            .chain(self.saved_registers().map(saved))
            .chain(signed)
    }
}
