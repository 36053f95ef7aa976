//! Where a sequence of registers lies in memory, and which neighbours share an access.

use arm64_asm::prelude::*;

use super::AnyReg;
use crate::MacroAssembler;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Load,
    Store,
}

/// One register or a pair, so many bytes above the start.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub offset: i64,
    pub first: AnyReg,
    pub second: Option<AnyReg>,
}

impl Slot {
    pub fn single(register: AnyReg) -> Self {
        Self {
            offset: 0,
            first: register,
            second: None,
        }
    }

    /// This slot, paired with the zero register if it is one general register and that fits before
    /// `limit`.
    pub fn paired_with_zero(self, limit: i64) -> Self {
        match (self.first, self.second) {
            (AnyReg::General(first), None) if limit - self.end() >= self.first.bytes().into() => {
                Self {
                    second: Some(XZR.with_width(first.width()).into()),
                    ..self
                }
            }
            _ => self,
        }
    }

    pub fn end(self) -> i64 {
        self.offset + i64::from(self.first.bytes() + self.second.map_or(0, AnyReg::bytes))
    }
}

/// `bytes` rounded up to a multiple of `unit`, a power of two.
pub(crate) fn round_up(bytes: i64, unit: i64) -> i64 {
    bytes.saturating_add(unit - 1) & -unit
}

/// Lays `registers` out by rising address, each aligned to its size.
pub(crate) fn slots(
    registers: impl Iterator<Item = AnyReg> + Clone,
    direction: Direction,
) -> impl Iterator<Item = Slot> + Clone {
    let (mut registers, mut end) = (registers.peekable(), 0);
    core::iter::from_fn(move || {
        let first = registers.next()?;
        let second = registers.next_if(|&second| {
            let is_alike = match (first, second) {
                (AnyReg::General(a), AnyReg::General(b)) => a.width() == b.width(),
                (AnyReg::Float(a), AnyReg::Float(b)) => a.element() == b.element(),
                _ => false,
            };
            // `ldp xzr, xzr` is unpredictable.
            is_alike && first.bytes() >= 4 && (first != second || direction == Direction::Store)
        });
        let slot = Slot {
            offset: round_up(end, first.bytes().into()),
            first,
            second,
        };
        end = slot.end();
        Some(slot)
    })
}

/// Each of `slots`, with where the padding after it ends: at the next one, or at `bytes`.
pub(crate) fn with_padding(
    slots: impl Iterator<Item = Slot>,
    bytes: i64,
) -> impl Iterator<Item = (Slot, i64)> {
    let mut slots = slots.peekable();
    core::iter::from_fn(move || {
        let slot = slots.next()?;
        Some((slot, slots.peek().map_or(bytes, |next| next.offset)))
    })
}

impl MacroAssembler {
    /// Loads or stores the registers of `slot` at `address`.
    #[inline]
    #[track_caller]
    pub(crate) fn access_slot(&mut self, direction: Direction, slot: Slot, address: Mem) {
        use AnyReg::{Float, General};
        use Direction::{Load, Store};
        match (direction, slot.first, slot.second) {
            (Load, General(a), Some(General(b))) => self.ldp(a, b, address),
            (Load, Float(a), Some(Float(b))) => self.ldp(a, b, address),
            (Load, General(a), _) => self.ldr(a, address),
            (Load, Float(a), _) => self.ldr(a, address),
            (Store, General(a), Some(General(b))) => self.stp(a, b, address),
            (Store, Float(a), Some(Float(b))) => self.stp(a, b, address),
            (Store, General(a), _) => self.str(a, address),
            (Store, Float(a), _) => self.str(a, address),
        }
    }
}
