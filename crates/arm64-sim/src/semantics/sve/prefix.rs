//! The check of what follows a `movprfx`.

use arm64_disasm::{Instruction, Mnemonic};

use crate::cpu::Cpu;
use crate::{Check, FaultKind};

/// Fails if the instruction at `pc` is a `movprfx` that the next one may not follow.
pub(crate) fn check_prefix(instruction: &Instruction, pc: u64, cpu: &Cpu) -> Result<(), FaultKind> {
    if instruction.mnemonic() != Mnemonic::Movprfx || !cpu.options.checks(Check::Prefix) {
        return Ok(());
    }
    // If there is no next instruction, fetching it will be the fault.
    let next = cpu.memory.fetch(pc.wrapping_add(4)).ok();
    let rule = next.and_then(|next| instruction.broken_prefix_rule(next));
    rule.map_or(Ok(()), |rule| Err(FaultKind::MisusedPrefix { rule }))
}
