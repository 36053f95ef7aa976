//! Addresses in stack slots, and keeping accesses inside them and stores out of the rest of the frame.

use alloc::vec::Vec;

use arm64_asm::effects::AccessSize;
use arm64_asm::internal::{Form, effects_of_word};
use arm64_asm::operand::{MemMode, Operand};
use arm64_asm::prelude::*;
use arm64_masm::{AnyReg, Place, Value};

use super::FunctionBuilder;
use super::registers::first_named;
use crate::program::{VariableKind, Widened};

impl FunctionBuilder {
    /// How far below x29 a stack slot begins, and its size, if `base` is its address.
    #[inline]
    fn slot_at(&self, base: XReg) -> Option<(u32, u32)> {
        let code = first_named(base.into())?.code;
        let index = code.wrapping_sub(self.program.first_code);
        match self.program.variables.get(index as usize)?.kind {
            VariableKind::Slot { depth, bytes } => Some((depth, bytes)),
            _ => None,
        }
    }

    pub(super) fn is_slot_address(&self, value: Value) -> bool {
        let base = match value {
            Value::Place(Place::Register(AnyReg::General(register))) => register.x(),
            Value::Address(address) => address.base(),
            _ => return false,
        };
        self.slot_at(base).is_some()
    }

    /// Whether an access from `base` is known to be on the stack.
    #[inline]
    fn is_on_stack(&self, base: XReg) -> bool {
        base == SP || base == FP || self.slot_at(base).is_some()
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

    /// The same for a store, which must not reach the frame through sp or x29 either.
    pub(super) fn check_store(&mut self, address: Mem, length: usize) {
        self.check_extent(address, length);
        let base = address.base();
        let is_in_frame = match (base, address.mode()) {
            (SP, MemMode::Offset(offset)) => {
                offset.saturating_add_unsigned(length as u64) > 0 && !self.own.is_passing
            }
            // The frame's size is not known yet, so no index can be sure to miss it. Nor can
            // any offset from x29, which has the saved registers above it.
            (SP, MemMode::Indexed(_)) | (FP, _) => true,
            _ => false,
        };
        if is_in_frame && length > 0 {
            self.reject(format_args!(
                "this store through {base} would overwrite the frame; use `stack_slot`, or give \
                 the value to `call` or `return_value`"
            ));
        }
    }

    /// The same for any instruction, whose size is that of its word on some physical registers.
    #[inline(never)]
    pub(super) fn check_access(&mut self, form: &Form, others: &[Operand], address: Mem) {
        if !self.is_on_stack(address.base()) {
            return;
        }
        // Some predicates must be below p8, and others may not be.
        let word = [0, 8].into_iter().find_map(|first| {
            let physical = (others.iter().zip(first..))
                .map(|(&operand, number)| operand.rename(|_| Some(number)).unwrap_or(operand));
            form.encode(&Vec::from_iter(physical.chain([X9.at(0).into()])))
        });
        let Some(memory) = word.and_then(|(_, word)| effects_of_word(word).memory()) else {
            return;
        };
        let (address, length) = match memory.size() {
            AccessSize::Fixed(bytes) => (address, bytes),
            AccessSize::Scalable(bytes) => self.least_extent(others, address, bytes),
            _ => return,
        };
        match memory.stores() {
            true => self.check_store(address, length as usize),
            false => self.check_extent(address, length as usize),
        }
    }

    /// Where a scalable access is with the shortest vectors, when it has `bytes`, and how many of
    /// those it is sure to need. If that is wrong, it is wrong with longer ones too.
    fn least_extent(&mut self, others: &[Operand], address: Mem, bytes: u32) -> (Mem, u32) {
        // A predicate may leave out all but one element.
        let length = if others.len() > 1 { 1 } else { bytes };
        let MemMode::VectorLengths(count) = address.mode() else {
            return (address, length);
        };
        let registers = others.first().and_then(|&it| first_named(it));
        let each = i64::from(bytes) / registers.map_or(1, |it| it.count.max(1).into());
        let (base, offset) = (address.base(), count.saturating_mul(each));
        self.in_slot(base, offset);
        (base.at(offset), length)
    }

    /// The same for a load or a store that the macro assembler widens.
    #[inline(never)]
    pub(super) fn check_transfer(&mut self, method: &Widened, registers: &[Operand], address: Mem) {
        if !self.is_on_stack(address.base()) {
            return;
        }
        let each = match (method.name, registers) {
            ("ldrb" | "ldrsb" | "strb", _) => 1,
            ("ldrh" | "ldrsh" | "strh", _) => 2,
            ("ldrsw" | "ldpsw", _) => 4,
            (_, [Operand::Reg(register), ..]) => register.width().bits() as usize / 8,
            (_, [Operand::FpReg(register), ..]) => register.element().bytes() as usize,
            _ => return,
        };
        match method.results {
            0 => self.check_store(address, each * registers.len()),
            _ => self.check_extent(address, each * registers.len()),
        }
    }
}
