//! Where the values of clobbered registers have been copied to.
//!
//! Code may save a register without knowing whether it is live, on the stack or in another
//! register. So a move of a clobbered register is no fault. It makes a *copy*, which is followed
//! through further moves and through the stack, and the fault comes if a copy is used.

use std::collections::BTreeMap;
use std::ops::Range;

use super::{Cpu, General, Mask, POISON, Registers, Usage};
use crate::FaultKind;
use crate::fault_kind::{Trap, trap};

/// 64 bits of a register: x0 to x30 from 0 on, the lower halves of v0 to v31 from 32 on, and their
/// upper halves from 64 on. A set of parts is a `u128`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Part(pub u8);

impl Part {
    pub const fn half(vector: u8, is_upper: bool) -> Self {
        Self(vector + if is_upper { 64 } else { 32 })
    }

    /// Both halves of a vector register.
    pub const fn whole(vector: u8) -> u128 {
        Self::half(vector, false).bit() | Self::half(vector, true).bit()
    }

    pub const fn bit(self) -> u128 {
        1 << self.0
    }

    fn value(self, registers: &Registers) -> u64 {
        match self.0 {
            ..32 => registers.read(General::x(self.0)),
            32..64 => registers.v(self.0) as u64,
            _ => (registers.v(self.0) >> 64) as u64,
        }
    }
}

/// The move that first copied a clobbered register, and the fault that a use of that register is.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub pc: u64,
    pub kind: FaultKind,
}

/// What holds a copy.
#[derive(Clone, Copy)]
pub(crate) enum Holder {
    Register(Part),
    Stack(u64),
}

/// Writes are not watched. A copy lasts for as long as its holder has the same value, which is
/// poison.
#[derive(Clone, Default)]
pub(crate) struct Copies {
    in_registers: Vec<(Part, u64, Origin)>,
    on_stack: BTreeMap<u64, Origin>,
    /// The instructions that need slow steps, as in [`Usage::touches`]. Without copies it is zero.
    pub watches: u64,
}

impl Copies {
    pub fn forget(&mut self, parts: u128) {
        (self.in_registers).retain(|(part, ..)| part.bit() & parts == 0);
    }
}

impl Cpu {
    /// The origin of the copy that a move at `pc` makes of `part`, if it makes one.
    pub fn origin_of_move(&self, part: Part, pc: u64) -> Option<Origin> {
        match self.registers.require_intact(Mask::of_parts(part.bit())) {
            Err(kind) => Some(Origin { pc, kind: *kind }),
            Ok(()) => self.copy_in(part.bit()),
        }
    }

    /// A copy in any of these parts.
    pub fn copy_in(&self, parts: u128) -> Option<Origin> {
        let mut copies = self.registers.copies.in_registers.iter();
        let found = copies.find(|&&(part, value, _)| {
            part.bit() & parts != 0 && part.value(&self.registers) == value
        });
        found.map(|&(.., origin)| origin)
    }

    /// A copy that starts in `range`, which the code or the host is about to read.
    pub fn copy_on_stack(&self, range: Range<u64>) -> Option<Origin> {
        let is_unchanged = |address| {
            let mut bytes = [0; 4];
            self.memory.copy_out(address, &mut bytes).is_ok()
                && u32::from_le_bytes(bytes) == POISON as u32
        };
        let mut copies = self.registers.copies.on_stack.range(range);
        (copies.find(|&(&address, _)| is_unchanged(address))).map(|(_, &origin)| origin)
    }

    /// Fails if there is a copy, and keeps its origin for the fault's message.
    pub fn refuse(&self, copy: Option<Origin>) -> Result<(), Trap> {
        copy.map_or(Ok(()), |origin| {
            self.refused_copy.set(copy);
            trap(origin.kind)
        })
    }

    /// Adds the copies that an instruction has made, and drops those that are gone.
    pub fn note_copies(&mut self, made: &[(Holder, Origin)]) {
        let mut copies = std::mem::take(&mut self.registers.copies);
        let registers = &self.registers;
        for &(holder, origin) in made {
            match holder {
                Holder::Register(part) => {
                    copies.forget(part.bit());
                    (copies.in_registers).push((part, part.value(registers), origin));
                }
                Holder::Stack(address) => _ = copies.on_stack.insert(address, origin),
            }
        }
        copies.in_registers.retain(|&(part, value, _)| {
            part.value(registers) == value && registers.alerts & Mask::of_parts(part.bit()) == 0
        });
        let lowest = registers.sp().saturating_sub(self.options.red_zone());
        while let Some(dead) = copies
            .on_stack
            .first_entry()
            .filter(|it| *it.key() < lowest)
        {
            dead.remove();
        }
        let parts = (copies.in_registers.iter()).fold(0, |all, (part, ..)| all | part.bit());
        copies.watches = parts as u64 | ((parts >> 64) as u64) << 32;
        if !copies.on_stack.is_empty() {
            copies.watches |= Usage::LOADS_FROM_FRAME;
        }
        self.registers.copies = copies;
    }
}
