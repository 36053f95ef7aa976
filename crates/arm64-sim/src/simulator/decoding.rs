//! From the words in memory to blocks in the cache.

use arm64_disasm::Instruction;

use super::Simulator;
use crate::cpu::{Mask, Usage};
use crate::fault_kind::{Trap, trap};
use crate::semantics::{self, Site, decode_for_execution};
use crate::threaded::{Draft, Extent, Operation};
use crate::{Check, FaultKind};

impl Simulator {
    /// Caches the whole block at `start`. It ends before an instruction that cannot be decoded, so
    /// that the fault comes only when that is reached.
    pub(super) fn decode_block(&mut self, start: u64) -> Result<(), Trap> {
        let region = self.cpu.memory.executable_range(start)?;
        let mut draft = Draft::new(start, region.start);
        let mut previous = None;
        while !draft.is_complete() && draft.end() < region.end {
            let pc = draft.end();
            let (instruction, operation, usage) = match self.decode(pc) {
                Ok(decoded) => decoded,
                Err(fault) if pc == start => return Err(fault),
                Err(_) => break,
            };
            if self.debugging.breakpoints.contains(&pc) || self.may_be_patched(pc, &instruction) {
                if pc == start {
                    draft = Draft::slow(start, region.start);
                }
                break;
            }
            if let Some(hook) = (pc == start).then(|| self.hooks.on_block(pc)).flatten() {
                draft.set_prologue(hook);
            }
            if let Some(hook) = self.hooks.on_instruction(pc) {
                draft.add_hook(hook);
                previous = None;
            }
            match previous.and_then(|first| semantics::fuse(&first, &instruction, pc)) {
                Some(both) => draft.fuse_instruction(both, usage),
                None => draft.add_instruction(operation, usage),
            }
            previous = Some(instruction);
        }
        semantics::note_if_endless(&mut self.cpu, start);
        draft.landing_pad = semantics::landing_pad(&self.cpu, start);
        self.cache.insert(draft, Extent::Whole);
        Ok(())
    }

    /// Caches the instruction at `pc` by itself, without hooks.
    pub(super) fn decode_single(&mut self, pc: u64) -> Result<(), Trap> {
        let mut draft = Draft::new(pc, self.cpu.memory.executable_range(pc)?.start);
        let (_, operation, usage) = self.decode(pc)?;
        draft.add_instruction(operation, usage);
        semantics::note_if_endless(&mut self.cpu, pc);
        self.cache.insert(draft, Extent::Single);
        Ok(())
    }

    pub(super) fn instruction_at(&self, pc: u64) -> Result<Instruction, Trap> {
        decode_for_execution(self.cpu.memory.fetch(pc)?).or_else(|_| trap(FaultKind::Undefined))
    }

    fn decode(&self, pc: u64) -> Result<(Instruction, Operation, Usage), Trap> {
        let options = &self.cpu.options;
        match self.cpu.memory.missing_maintenance(pc) {
            Some(missing) if options.checks(Check::Flush) => {
                return trap(FaultKind::NotFlushed { missing });
            }
            _ => {}
        }
        let instruction = self.instruction_at(pc)?;
        let operation = semantics::compile(&instruction, Site { pc, options })?;
        #[cfg(feature = "sve")]
        semantics::sve::check_prefix(&instruction, pc, &self.cpu)?;
        #[cfg_attr(not(feature = "sme"), expect(unused_mut))]
        let mut usage = Usage::of(&instruction);
        #[cfg(feature = "sme")]
        {
            usage.uses |= semantics::sme::forbidding_modes(&instruction, options.target.features());
        }
        if usage.writes & Mask::general(18) != 0
            && options.checks(Check::PlatformRegister)
            && self.reserves_x18_at(pc)
        {
            return trap(FaultKind::PlatformRegister);
        }
        Ok((instruction, operation, usage))
    }
}
