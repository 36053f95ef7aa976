//! What comes before every SVE instruction: the zeros above narrowed registers are written, and a
//! use of what a call has clobbered is reported.

use arm64_asm::effects::Role;
use arm64_asm::operand::Operand::{self, P, Z};
use arm64_disasm::{Instruction, Mnemonic};

use super::operands::{predicate_of, size_of};
use crate::cpu::scalable::{FFR, ScalableMask};
use crate::cpu::{Cpu, ignores_operand, operands_of_move};
use crate::fault_kind::{Trap, trap};
use crate::semantics::decode_for_execution;

#[derive(Clone, Copy)]
pub(super) struct Guard {
    /// A [`ScalableMask`]: the registers that the instruction reads or writes.
    watches: u64,
    /// It is decoded again if one of them is clobbered, which keeps the guard small.
    word: u32,
}

impl Guard {
    pub fn of(instruction: &Instruction) -> Self {
        let effects = instruction.effects();
        Self {
            watches: ScalableMask::of(effects.reads() | effects.writes()),
            word: instruction.word(),
        }
    }

    #[inline(always)]
    pub fn pass(self, cpu: &mut Cpu) -> Result<(), Trap> {
        match cpu.registers.vectors.is_ready(self.watches) {
            true => Ok(()),
            false => self.pass_slowly(cpu),
        }
    }

    #[cold]
    #[inline(never)]
    fn pass_slowly(self, cpu: &mut Cpu) -> Result<(), Trap> {
        cpu.registers.vectors.settle();
        if cpu.registers.vectors.is_ready(self.watches) {
            return Ok(());
        }
        let instruction = decode_for_execution(self.word).expect("it was decoded before");
        if let Some(pair @ ([Z(_), Z(_)] | [P(_), P(_)])) = operands_of_move(&instruction) {
            let [to, from] = pair.map(|it| ScalableMask::of(it.registers()));
            cpu.registers.vectors.pass_on_loss(to, from);
            return Ok(());
        }
        let (used, bytes) = (used(&instruction, cpu), used_bytes(&instruction, cpu));
        let vectors = &mut cpu.registers.vectors;
        if let Some(kind) = vectors.misuse(used, bytes) {
            return trap(kind);
        }
        vectors.mark_intact(ScalableMask::of(instruction.effects().writes()));
        Ok(())
    }
}

/// What a fast path must find [ready](crate::cpu::VectorFile::is_ready), to do without the guard.
pub(in crate::semantics) fn watches(instruction: &Instruction) -> u64 {
    Guard::of(instruction).watches
}

/// The [`ScalableMask`] of the registers whose values matter.
fn used(instruction: &Instruction, cpu: &Cpu) -> u64 {
    let (effects, operands) = (instruction.effects(), instruction.operands());
    // Code may save a register on the stack without knowing whether it is live.
    let is_saved = matches!(operands.last(), Some(Operand::Mem(to))
        if to.base().is_sp() || cpu.is_on_a_stack(cpu.registers.get(to.base())));
    let mut used = ScalableMask::of(effects.reads()) & ScalableMask::predicate(FFR);
    for (index, (operand, &role)) in operands.iter().zip(effects.roles()).enumerate() {
        let is_only_v = matches!(operand, Operand::FpReg(_) | Operand::Vector(_));
        let is_ignored = role == Role::Write || ignores_operand(instruction, index);
        if !(is_only_v || is_ignored || index == 0 && is_saved) {
            used |= ScalableMask::of(operand.registers());
        }
    }
    used
}

/// How many of the lowest bytes of its Z registers the instruction uses. Code may broadcast a
/// scalar that a call has kept, or work on it under a short predicate.
fn used_bytes(instruction: &Instruction, cpu: &Cpu) -> usize {
    let vectors = &cpu.registers.vectors;
    match (instruction.mnemonic(), instruction.operands()) {
        (Mnemonic::Dup, &[d, Operand::ZLane(lane)]) => size_of(d) * (lane.index() as usize + 1),
        (mnemonic, &[_, governing, _, ..]) if mnemonic != Mnemonic::Sel => {
            let size = instruction.operands().iter().map(|&it| size_of(it)).max();
            let size = size.unwrap_or(1);
            predicate_of(governing).map_or(vectors.length().bytes(), |number| {
                let last = vectors.predicate(number).of_size(size).last();
                last.map_or(0, |start| start + size)
            })
        }
        _ => vectors.length().bytes(),
    }
}
