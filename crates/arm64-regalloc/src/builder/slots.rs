//! Addresses in stack slots, and keeping accesses inside them.

use alloc::vec::Vec;

use arm64_asm::effects::AccessSize;
use arm64_asm::internal::{Form, effects_of_word};
use arm64_asm::operand::{MemMode, Operand};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use super::registers::first_named;
use crate::program::VariableKind;

impl FunctionBuilder {
    /// How far below x29 a stack slot begins, and its size, if `base` is its address.
    fn slot_at(&self, base: XReg) -> Option<(u32, u32)> {
        let code = first_named(base.into())?.code;
        let index = code.wrapping_sub(self.program.first_code);
        match self.program.variables.get(index as usize)?.kind {
            VariableKind::Slot { depth, bytes } => Some((depth, bytes)),
            _ => None,
        }
    }

    /// The address `offset` bytes into a stack slot, if `base` is that of one.
    pub(super) fn in_slot(&mut self, base: XReg, offset: i64) -> Option<Mem> {
        let (depth, bytes) = self.slot_at(base)?;
        if !(0..i64::from(bytes.max(1))).contains(&offset) {
            self.reject(format_args!(
                "the offset {offset} is outside the stack slot, which has {bytes} bytes"
            ));
            return None;
        }
        Some(FP.at(offset - i64::from(depth)))
    }

    /// Refuses an access of `length` bytes that begins in a stack slot and ends outside it.
    pub(super) fn check_extent(&mut self, address: Mem, length: usize) {
        let (Some((_, bytes)), MemMode::Offset(offset)) =
            (self.slot_at(address.base()), address.mode())
        else {
            return;
        };
        let room = u32::try_from(offset)
            .ok()
            .and_then(|it| bytes.checked_sub(it));
        if room.is_some_and(|room| length > room as usize) {
            self.reject(format_args!(
                "the access of {length} bytes at offset {offset} ends outside the stack slot, \
                 which has {bytes} bytes"
            ));
        }
    }

    /// The same for any instruction, whose size is that of its word on some physical registers.
    #[inline(never)]
    pub(super) fn check_access(&mut self, form: &Form, operands: &[Operand]) {
        let [others @ .., Operand::Mem(address)] = operands else {
            return;
        };
        if self.slot_at(address.base()).is_none() {
            return;
        }
        let physical = (others.iter().zip(0..))
            .map(|(&operand, number)| operand.rename(|_| Some(number)).unwrap_or(operand));
        let physical = Vec::from_iter(physical.chain([X9.at(0).into()]));
        let memory = (form.encode(&physical)).and_then(|(_, word)| effects_of_word(word).memory());
        if let Some(AccessSize::Fixed(bytes)) = memory.map(|memory| memory.size()) {
            self.check_extent(*address, bytes as usize);
        }
    }

    /// The same for a load or a store that the macro assembler widens.
    #[inline(never)]
    pub(super) fn check_transfer(&mut self, name: &str, operands: &[Operand]) {
        let [registers @ .., Operand::Mem(address)] = operands else {
            return;
        };
        let each = match (name, registers) {
            ("ldrb" | "ldrsb" | "strb", _) => 1,
            ("ldrh" | "ldrsh" | "strh", _) => 2,
            ("ldrsw" | "ldpsw", _) => 4,
            (_, [Operand::Reg(register), ..]) => register.width().bits() as usize / 8,
            (_, [Operand::FpReg(register), ..]) => register.element().bytes() as usize,
            // Only the processor knows the length of a scalable register.
            _ => return,
        };
        self.check_extent(*address, each * registers.len());
    }
}
