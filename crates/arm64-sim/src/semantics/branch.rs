//! Branches, calls and returns, and the landing pads of the indirect ones.

use std::array;
use std::sync::LazyLock;

use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

use super::authentication::{Key, authenticate};
use super::operands::Condition;
use super::return_address::require_progress;
use super::{Operation, Site};
use crate::cpu::{Cpu, General, Registers};
use crate::fault_kind::{Trap, require_aligned, trap};
use crate::{Check, FaultKind};

/// The kinds of indirect branch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Branch {
    Jump,
    /// A jump through x16 or x17, which may land where a call may.
    TailCall,
    Call,
    Return,
}

impl Branch {
    fn bit(self) -> u8 {
        1 << self as u8
    }
}

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    use Mnemonic::*;
    use Operand::{Cond, Imm, Reg};
    let (mnemonic, operands) = (instruction.mnemonic(), instruction.operands());
    let Some(target) = instruction.branch_target(site.pc) else {
        return indirect(mnemonic, operands, site);
    };
    let next = site.pc + 4;
    Some(match (mnemonic, operands) {
        (B, _) => Operation::jump(target, |_| {}),
        (Bl, _) if site.options.checks(Check::InnerCalls) => Operation::indirect(move |cpu| {
            link(cpu, next, true);
            Ok(target)
        }),
        (Bl, _) => Operation::jump(target, move |r| r.write(General::LR, next)),
        (BCond | BcCond, &[Cond(cond), _]) => {
            let condition = Condition::from(cond);
            Operation::fork(target, next, move |r| condition.holds(r))
        }
        (Cbz | Cbnz | Tbz | Tbnz, &[Reg(register), second, ..]) => {
            let mut tested = General::from(register);
            if let Imm(bit) = second {
                tested.mask = 1 << bit.value();
            }
            match mnemonic {
                Cbz | Tbz => Operation::fork(target, next, move |r| r.read(tested) == 0),
                _ => Operation::fork(target, next, move |r| r.read(tested) != 0),
            }
        }
        _ => return None,
    })
}

fn link(cpu: &mut Cpu, next: u64, is_tracked: bool) {
    cpu.registers.write(General::LR, next);
    if is_tracked {
        cpu.inner_calls.enter(next, &cpu.registers);
    }
}

fn indirect(mnemonic: Mnemonic, operands: &[Operand], site: Site) -> Option<Operation> {
    use Mnemonic::*;
    let register = |place: usize, absent| match operands.get(place) {
        Some(&Operand::Reg(register)) => General::from(register),
        _ => absent,
    };
    let source = register(0, General::LR);
    let (kind, modifier) = match mnemonic {
        Br | Braa | Brab | Braaz | Brabz if [16, 17].map(General::x).contains(&source) => {
            (Branch::TailCall, register(1, General::ZERO))
        }
        Br | Braa | Brab | Braaz | Brabz => (Branch::Jump, register(1, General::ZERO)),
        Blr | Blraa | Blrab | Blraaz | Blrabz => (Branch::Call, register(1, General::ZERO)),
        Ret | Retaa | Retab => (Branch::Return, General::SP),
        _ => return None,
    };
    let key = match mnemonic {
        Br | Blr | Ret => None,
        Braa | Braaz | Blraa | Blraaz | Retaa => Some(Key::InstructionA),
        _ => Some(Key::InstructionB),
    };
    let pc = site.pc;
    let is_guarded = site.options.guards_branches() && kind != Branch::Return;
    let is_tracked = site.options.checks(Check::InnerCalls);
    let general = move |cpu: &mut Cpu| {
        let mut target = cpu.registers.whole(source);
        if let Some(key) = key {
            target = authenticate(cpu, target, cpu.registers.whole(modifier), key)?;
        }
        require_aligned(target, 4)?;
        if is_guarded {
            require_landing_pad(cpu, target, kind)?;
        }
        if kind == Branch::Call {
            link(cpu, pc + 4, is_tracked);
        } else if kind == Branch::Return {
            require_progress(cpu, target)?;
            if is_tracked {
                cpu.inner_calls.leave(target, &cpu.registers)?;
            }
        }
        Ok(target)
    };
    let source = source.source();
    let target = move |r: &Registers| r.slot(source);
    Some(match kind {
        _ if key.is_some() || is_tracked => Operation::indirect(general),
        Branch::Call => {
            let link = move |r: &mut Registers| r.write(General::LR, pc + 4);
            Operation::predicted(kind.bit(), target, link, general)
        }
        // Returns get a handler of their own, which the host predicts by itself.
        Branch::Return => Operation::predicted(kind.bit(), target, |_| {}, general),
        _ => Operation::predicted(kind.bit(), target, |_| {}, general),
    })
}

/// The bits of the kinds of branch that may land at `target`.
pub(crate) fn landing_pad(cpu: &Cpu, target: u64) -> u8 {
    let may_land = |&kind: &Branch| {
        !cpu.options.guards_branches() || require_landing_pad(cpu, target, kind).is_ok()
    };
    let guarded = [Branch::Jump, Branch::TailCall, Branch::Call].into_iter();
    let plain_return = (!cpu.endless_returns.contains(&target)).then_some(Branch::Return);
    (guarded.filter(may_land).chain(plain_return))
        .map(Branch::bit)
        .sum()
}

/// The landing pads' words. Every indirect branch compares with them, which is quicker than decoding.
static LANDING_PADS: LazyLock<[u32; 5]> = LazyLock::new(|| {
    use arm64_asm::prelude::*;
    let mut asm = Assembler::new(Target::linux());
    asm.bti(Bti::C);
    asm.bti(Bti::J);
    asm.bti(Bti::Jc);
    asm.paciasp();
    asm.pacibsp();
    let code = asm.finish().expect("hints need no feature");
    array::from_fn(|index| u32::from_le_bytes(array::from_fn(|at| code.bytes()[4 * index + at])))
});

/// Fails if there is code at `target` that a branch of this kind must not enter.
pub(crate) fn require_landing_pad(cpu: &Cpu, target: u64, kind: Branch) -> Result<(), Trap> {
    let [bti_c, bti_j, bti_jc, paciasp, pacibsp] = *LANDING_PADS;
    let is_breakpoint = |it: Instruction| matches!(it.mnemonic(), Mnemonic::Brk | Mnemonic::Hlt);
    let may_enter = match cpu.memory.fetch(target) {
        // A host function, or a fault of another kind.
        Err(_) => true,
        Ok(word) if word == bti_jc => true,
        Ok(word) if [bti_c, paciasp, pacibsp].contains(&word) => kind != Branch::Jump,
        Ok(word) if word == bti_j => kind != Branch::Call,
        Ok(word) => arm64_disasm::decode(word).is_ok_and(is_breakpoint),
    };
    match may_enter || cpu.memory.is_unguarded(target) {
        true => Ok(()),
        false => trap(FaultKind::NoLandingPad { target }),
    }
}
