//! Finds functions that call without having saved their return address.
//!
//! The call leaves its own return address in x30, so the function's `ret` goes back to just after
//! the call, for ever.

use std::collections::HashSet;

use arm64_asm::operand::Operand;
use arm64_asm::registers::LR;
use arm64_disasm::{Instruction, Mnemonic};

use super::decode_for_execution;
use crate::cpu::{Cpu, General, Mask, Usage};
use crate::fault_kind::{Trap, trap};
use crate::{Check, FaultKind};

/// A search gives up after so many instructions.
const LONGEST_SEARCH: usize = 256;

/// Called when the code at `pc` is decoded, so that returns need no search of their own.
pub(crate) fn note_if_endless(cpu: &mut Cpu, pc: u64) {
    if cpu.options.checks(Check::ReturnAddress) && returns_to_itself(cpu, pc) {
        cpu.endless_returns.insert(pc);
    }
}

/// Fails if a return to `target` could only be followed by more of the same.
pub(super) fn require_progress(cpu: &mut Cpu, target: u64) -> Result<(), Trap> {
    if cpu.endless_returns.contains(&target) && cpu.registers.read(General::LR) == target {
        if returns_to_itself(cpu, target) {
            return trap(FaultKind::LostReturnAddress { call: target - 4 });
        }
        // The code has changed since.
        cpu.endless_returns.remove(&target);
    }
    Ok(())
}

/// Whether `start` follows a call, and the only way out of the code there is a `ret` with x30 as it
/// is at the start.
fn returns_to_itself(cpu: &Cpu, start: u64) -> bool {
    use Mnemonic::{B, Bl, Blr, Brk, Hlt, Ret, Svc, Udf};
    let instruction_at = |pc| decode_for_execution(cpu.memory.fetch(pc).ok()?).ok();
    let is_call = |it: Instruction| matches!(it.mnemonic(), Bl | Blr);
    if !start
        .checked_sub(4)
        .and_then(instruction_at)
        .is_some_and(is_call)
    {
        return false;
    }
    let (mut pending, mut seen, mut returns) = (vec![start], HashSet::new(), false);
    while let Some(pc) = pending.pop() {
        if !seen.insert(pc) {
            continue;
        }
        let Some(instruction) = instruction_at(pc).filter(|_| seen.len() <= LONGEST_SEARCH) else {
            return false;
        };
        let is_indirect_branch = instruction.word() >> 25 == 0b110_1011;
        match (instruction.mnemonic(), instruction.operands()) {
            (Ret, []) => returns = true,
            (Ret, &[Operand::Reg(register)]) if register.x() == LR => returns = true,
            (Svc | Brk | Hlt | Udf, _) => return false,
            _ if is_indirect_branch || Usage::of(&instruction).writes & Mask::general(30) != 0 => {
                return false;
            }
            (mnemonic, _) => {
                pending.extend(instruction.branch_target(pc));
                pending.extend((mnemonic != B).then_some(pc + 4));
            }
        }
    }
    returns
}
