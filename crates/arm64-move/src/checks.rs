//! Refusing runs whose instructions can each be moved, but that would do something else as a whole.

use alloc::vec;
use alloc::vec::Vec;

use arm64_asm::registers::LR;
use arm64_disasm::effects::{Flow, Register};
use arm64_disasm::operand::{MemMode, Operand};
use arm64_disasm::{Instruction, Mnemonic, decode};

use crate::plan::{Action, Step, loads_from};
use crate::source::{Source, falls_through};
use crate::{Error, ErrorKind};

/// A moved call leaves an address in the copy in x30. Checks that `source`, which is the run and
/// the rest of its function, only returns to it.
pub fn return_addresses(source: &Source<'_>, steps: &[Step]) -> Result<(), Error> {
    let mut pending = Vec::new();
    for step in steps {
        let flow = source.decode(step.index)?.effects().flow();
        match step.action {
            _ if !matches!(flow, Flow::Call | Flow::IndirectCall) => continue,
            Action::Constant(..) => continue,
            // A call of the first word is recursion, and that word expects any return address.
            Action::BranchInside(callee @ 1..) => pending.push(callee),
            _ => {}
        }
        pending.extend(source.index_of(source.address_of(step.index + 1)));
    }
    let mut is_seen = vec![false; source.words.len()];
    while let Some(index) = pending.pop() {
        if core::mem::replace(&mut is_seen[index], true) {
            continue;
        }
        // After a call that never returns, the rest may be data.
        let Ok(instruction) = source.decode(index) else {
            continue;
        };
        let effects = instruction.effects();
        if effects.reads().contains(LR) && effects.flow() != Flow::Return {
            return Err(source.error(index, ErrorKind::ReturnAddress));
        }
        if !effects.writes().contains(LR) {
            pending.extend(source.successors(index, &instruction).into_iter().flatten());
        }
    }
    Ok(())
}

/// An indirect jump goes to an original address. Checks that the run has no code that only such a
/// jump could lead to, as the cases of a jump table are.
pub fn indirect_jumps(source: &Source<'_>, steps: &[Step]) -> Result<(), Error> {
    let mut is_explained = Vec::from_iter(source.words.iter().map(|&word| is_padding(word)));
    let mut jump = None;
    for step in steps {
        is_explained[step.index] = true;
        if let Action::LoadCopy(words) = &step.action {
            is_explained[words.clone()].fill(true);
        }
        if source.decode(step.index)?.effects().flow() == Flow::IndirectJump {
            jump = jump.or(Some(step.index));
        }
    }
    match jump {
        Some(index) if is_explained.contains(&false) => {
            Err(source.error(index, ErrorKind::IndirectJumpInside))
        }
        _ => Ok(()),
    }
}

fn is_padding(word: u32) -> bool {
    decode(word).is_ok_and(|one| matches!(one.mnemonic(), Mnemonic::Nop | Mnemonic::Udf))
}

/// Checks that `rest`, the part of the function that stays, can do without the words of `run`.
pub fn references_from(rest: &Source<'_>, run: &Source<'_>) -> Result<(), Error> {
    for (index, &word) in rest.words.iter().enumerate() {
        let (Ok(instruction), address) = (decode(word), rest.address_of(index)) else {
            continue;
        };
        let Some(target) = instruction.target(address) else {
            continue;
        };
        let depends = match instruction.mnemonic() {
            Mnemonic::Adrp | Mnemonic::Prfm => false,
            // Recursion and the function's own address lead through a hook, as any other call does.
            Mnemonic::Bl | Mnemonic::Adr if target == run.address => false,
            _ => run.index_of(target).is_some() || loads_from(run, &instruction, address),
        };
        if depends {
            return Err(rest.error(index, ErrorKind::ReferenceFromOutside));
        }
    }
    Ok(())
}

/// The index of a word of `function` that reaches into `run` through a register which an `adr` or
/// `adrp` before it has set. Only constant offsets are followed, in the order of the words.
pub fn computed_reference(function: &Source<'_>, run: &Source<'_>) -> Option<usize> {
    let mut known = KnownAddresses([None; 31]);
    (0..function.words.len()).find(|&index| {
        let Ok(instruction) = decode(function.words[index]) else {
            return false;
        };
        let reaches_run = known.reaches(&instruction, run);
        known.follow(&instruction, function.address_of(index));
        reaches_run
    })
}

/// For each general register, the address that it has, if that is known.
struct KnownAddresses([Option<u64>; 31]);

impl KnownAddresses {
    fn of(&self, register: impl Into<Register>) -> Option<u64> {
        match register.into() {
            Register::X(number) => *self.0.get(usize::from(number))?,
            _ => None,
        }
    }

    fn reaches(&self, instruction: &Instruction, run: &Source<'_>) -> bool {
        let effects = instruction.effects();
        match (effects.flow(), instruction.operands(), effects.memory()) {
            // The first word leads through the hook, as for any other caller.
            (Flow::IndirectJump | Flow::IndirectCall, &[Operand::Reg(to), ..], _) => {
                (self.of(to).and_then(|to| run.index_of(to))).is_some_and(|index| index > 0)
            }
            (_, &[.., Operand::Mem(at)], Some(memory)) => {
                let offset = match at.mode() {
                    MemMode::Offset(offset) | MemMode::PreIndex(offset) => offset,
                    MemMode::PostIndex(_) | MemMode::PostIndexRegister(_) => 0,
                    _ => return false,
                };
                let bytes = memory.bytes(16).unwrap_or(1);
                self.of(at.base()).is_some_and(|base| {
                    let start = base.wrapping_add_signed(offset);
                    start < run.end() && run.address < start.saturating_add(bytes.into())
                })
            }
            _ => false,
        }
    }

    fn follow(&mut self, instruction: &Instruction, address: u64) {
        use Operand::{Imm, Reg};
        let result = match (instruction.mnemonic(), instruction.operands()) {
            (Mnemonic::Adr | Mnemonic::Adrp, _) => instruction.target(address),
            (Mnemonic::Mov, &[Reg(_), Reg(from)]) => self.of(from),
            (Mnemonic::Add, &[Reg(_), Reg(base), Imm(offset)]) => {
                (self.of(base)).map(|base| base.wrapping_add_signed(offset.value()))
            }
            (Mnemonic::Sub, &[Reg(_), Reg(base), Imm(offset)]) => {
                (self.of(base)).map(|base| base.wrapping_add_signed(-offset.value()))
            }
            _ => None,
        };
        for register in instruction.effects().writes() {
            if let Register::X(number) = register {
                self.0[usize::from(number)] = result;
            }
        }
        if !falls_through(instruction) {
            self.0.fill(None);
        }
    }
}
