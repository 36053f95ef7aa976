//! The addresses that `adrp` and a later instruction make together.

use arm64_disasm::effects::{Flow, Register};
use arm64_disasm::operand::{MemMode, Operand};
use arm64_disasm::{Instruction, Mnemonic};

/// The registers from this one to x29 keep their values across a call.
const FIRST_KEPT: usize = 19;

/// The page that each register has from an `adrp`, on the way straight down the listing.
#[derive(Default)]
pub struct Pages([Option<u64>; 31]);

pub fn falls_through(flow: Flow) -> bool {
    !matches!(
        flow,
        Flow::Jump | Flow::IndirectJump | Flow::Return | Flow::Trap
    )
}

impl Pages {
    /// Takes the next instruction, and gives the address that it completes, if any. The field of
    /// one that `is_relocated` says nothing yet.
    pub fn follow(&mut self, one: &Instruction, address: u64, is_relocated: bool) -> Option<u64> {
        let completed = self.completed_by(one).filter(|_| !is_relocated);
        if self.0.iter().any(Option::is_some) {
            self.forget_what_changes(one);
        }
        if let (Mnemonic::Adrp, [Operand::Reg(register), _]) = (one.mnemonic(), one.operands()) {
            if let Some(page) = self.0.get_mut(usize::from(register.number())) {
                *page = one.target(address).filter(|_| !is_relocated);
            }
        }
        completed
    }

    fn completed_by(&self, one: &Instruction) -> Option<u64> {
        let (base, offset) = match (one.mnemonic(), one.operands()) {
            (Mnemonic::Add, [_, Operand::Reg(base), Operand::Imm(offset)])
                if *base == base.x().untyped() =>
            {
                (base.number(), offset.value())
            }
            (_, [.., Operand::Mem(memory)]) => match memory.mode() {
                MemMode::Offset(offset) => (memory.base().number(), offset),
                _ => return None,
            },
            _ => return None,
        };
        Some((*self.0.get(usize::from(base))?)?.wrapping_add_signed(offset))
    }

    fn forget_what_changes(&mut self, one: &Instruction) {
        let effects = one.effects();
        match effects.flow() {
            Flow::Next | Flow::Branch => {}
            flow if falls_through(flow) => self.0[..FIRST_KEPT].fill(None),
            _ => self.0.fill(None),
        }
        for register in effects.writes().iter() {
            if let Register::X(number) = register {
                self.0[usize::from(number)] = None;
            }
        }
    }
}
