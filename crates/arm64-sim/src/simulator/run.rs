//! The run loop.
//!
//! There are two ways to run an instruction. [`Simulator::fast_steps`] runs decoded instructions for as
//! long as none watches a raised alert, which costs one test each. Everything else goes through
//! [`Simulator::slow_step`]: decoding, breakpoints, tracing, and a clobbered register. An
//! instruction that changes code or hits a watchpoint raises [`Mask::ATTENTION`], and so ends the
//! fast steps before the next.

use arm64_asm::operand::{MemMode, Operand};
use arm64_disasm::Instruction;

use super::Simulator;
use super::cache::Slot;
use super::calls::RETURN_ADDRESS;
use super::sharing::Sharing;
use crate::cpu::{Mask, Usage};
use crate::fault_kind::{Trap, trap};
use crate::semantics::{self, Site, decode_for_execution};
use crate::{Check, Event, Fault, FaultKind};

impl Simulator {
    /// Runs from pc until the call returns or pauses, or for one instruction.
    pub(super) fn run(&mut self, is_single_step: bool) -> Result<Event, Fault> {
        self.cpu.memory.watchpoints.hit = None;
        (self.debugging.paused_at).take_if(|pc| *pc != self.cpu.registers.pc);
        let mut has_run = false;
        loop {
            if std::mem::take(&mut self.cpu.must_pause) {
                return Ok(Event::Requested);
            }
            self.settle();
            if !is_single_step && self.cpu.memory.watchpoints.hit.is_none() {
                self.fast_steps().or_else(|kind| self.catch(*kind))?;
            }
            let pc = self.cpu.registers.pc;
            if let Some(hit) = self.cpu.memory.watchpoints.hit.take() {
                return Ok(hit);
            } else if pc == RETURN_ADDRESS {
                return Ok(Event::Returned);
            } else if is_single_step && has_run {
                self.debugging.paused_at = Some(pc);
                return Ok(Event::Stepped);
            } else if !is_single_step && self.debugging.pauses_at(pc) {
                return Ok(Event::Breakpoint);
            } else if self.executed >= self.limit {
                return Err(self.fault(FaultKind::OutOfFuel));
            }
            self.debugging.paused_at = None;
            self.settle();
            match self.host_function_at(pc) {
                Some(function) => self.call_host(&function)?,
                None => self
                    .slow_step()
                    .or_else(|kind| self.serve_or_catch(*kind))?,
            }
            has_run = true;
        }
    }

    /// Drops the instructions that were overwritten, and lowers the alert if nothing else needs it.
    #[inline]
    fn settle(&mut self) {
        self.cpu.memory.notice_new_guards();
        self.catch_up();
        if self.cpu.memory.has_changed_code() {
            self.drop_changed_code();
        }
        let alerts = &mut self.cpu.registers.alerts;
        *alerts &= !Mask::ATTENTION;
        if self.debugging.observes_each_step() {
            *alerts |= Mask::ATTENTION;
        }
    }

    pub(super) fn drop_changed_code(&mut self) {
        (self.cpu.memory.take_changed_code()).for_each(|pc| self.cache.invalidate(pc));
    }

    /// Leaves pc at the first instruction that it did not complete.
    fn fast_steps(&mut self) -> Result<(), Trap> {
        let cpu = &mut self.cpu;
        while let Some(chunk) = self.cache.chunk(cpu.registers.pc) {
            if self.sharing.as_ref().is_some_and(Sharing::is_behind) {
                break;
            }
            let slots = &*chunk.slots;
            let mut index = chunk.index_of(cpu.registers.pc);
            let (mut previous, mut fuel) = (None, self.limit - self.executed);
            let stop = loop {
                let Some(slot) = slots.get(index) else {
                    break None;
                };
                let alerts = slot.watches & cpu.registers.alerts;
                if alerts != 0 {
                    if alerts & !slot.overwrites != 0 || fuel == 0 {
                        break Some(Ok(()));
                    }
                    cpu.registers.alerts ^= alerts;
                }
                if fuel == 0 {
                    break Some(Ok(()));
                }
                match (slot.operation)(cpu) {
                    Ok(distance) => {
                        previous = Some(slot);
                        index = index.wrapping_add(distance as usize) & usize::MAX >> 2;
                        fuel -= 1;
                    }
                    Err(kind) => break Some(Err(kind)),
                }
            };
            let address = |index: usize| chunk.start.wrapping_add((index as u64) << 2);
            cpu.registers.pc = address(index);
            self.executed = self.limit - fuel;
            if let Some(slot) = previous {
                let offset = std::ptr::from_ref(slot).addr() - slots.as_ptr().addr();
                self.previous_pc = address(offset / size_of::<Slot>());
            }
            if let Some(result) = stop {
                return result;
            }
        }
        Ok(())
    }

    fn slow_step(&mut self) -> Result<(), Trap> {
        let pc = self.cpu.registers.pc;
        if !self.cache.slot(pc).is_some_and(|slot| slot.is_decoded()) {
            let region = self.cpu.memory.executable_range(pc)?;
            let slot = self.decode(pc)?;
            self.cache.insert(pc, region, slot);
        }
        let slot = self.cache.slot(pc).expect("it is decoded");
        let relied_on = slot.watches & !(slot.overwrites | Mask::ALWAYS | Mask::ATTENTION);
        if relied_on & self.cpu.registers.alerts != 0 {
            self.check_use_of_clobbered_registers(pc)?;
        }

        let before = self.observe_before(pc);
        let slot = self.cache.slot(pc).expect("it is decoded");
        let distance = (slot.operation)(&mut self.cpu)?;
        self.cpu.registers.alerts &= !slot.overwrites;
        self.cpu.registers.pc = pc.wrapping_add(distance << 2);
        self.previous_pc = pc;
        self.executed += 1;
        if let Some(before) = before {
            self.observe_after(before);
        }
        Ok(())
    }

    fn instruction_at(&self, pc: u64) -> Result<Instruction, Trap> {
        decode_for_execution(self.cpu.memory.fetch(pc)?).or_else(|_| trap(FaultKind::Undefined))
    }

    fn decode(&self, pc: u64) -> Result<Slot, Trap> {
        let options = &self.cpu.options;
        match self.cpu.memory.missing_maintenance(pc) {
            Some(missing) if options.checks(Check::Flush) => {
                return trap(FaultKind::NotFlushed { missing });
            }
            _ => {}
        }
        let instruction = self.instruction_at(pc)?;
        let operation = semantics::compile(&instruction, Site { pc, options })?;
        let mut usage = Usage::of(&instruction);
        if usage.writes & Mask::general(18) != 0
            && options.checks(Check::PlatformRegister)
            && self.reserves_x18_at(pc)
        {
            return trap(FaultKind::PlatformRegister);
        }
        if is_push(&instruction) {
            usage.stores = 0;
        }
        let mut watches = usage.reads | usage.stores | usage.writes | Mask::ATTENTION;
        if self.debugging.breakpoints.contains(&pc) || self.may_be_patched(pc, &instruction) {
            watches |= Mask::ALWAYS;
        }
        Ok(Slot {
            operation,
            watches,
            overwrites: usage.writes & !(usage.reads | usage.stores),
        })
    }

    /// Code may save a register on the stack without knowing whether it is live.
    fn check_use_of_clobbered_registers(&self, pc: u64) -> Result<(), Trap> {
        let (instruction, registers) = (self.instruction_at(pc)?, &self.cpu.registers);
        let usage = Usage::of(&instruction);
        registers.require_intact(usage.reads)?;
        // Of a stack of the code's own, only what is just above sp is known.
        let is_on_stack = |address: u64| {
            self.cpu.memory.is_on_stack(address) || address.wrapping_sub(registers.sp()) <= 1024
        };
        match instruction.operands().last() {
            Some(Operand::Mem(to)) if is_on_stack(registers.get(to.base())) => Ok(()),
            _ => registers.require_intact(usage.stores),
        }
    }
}

/// Whether a store would go to a stack, wherever that is.
fn is_push(instruction: &Instruction) -> bool {
    matches!(instruction.operands().last(), Some(Operand::Mem(to))
        if to.base().is_sp() || matches!(to.mode(), MemMode::PreIndex(..0)))
}
