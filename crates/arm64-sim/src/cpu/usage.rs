//! An instruction's effects, as the checks for clobbered registers count them.

use arm64_asm::effects::{Register, RegisterSet, Role};
use arm64_asm::operand::{Cond, Element, Lane, Operand};
use arm64_disasm::{Instruction, Mnemonic};

use super::Mask;

/// A call keeps the lower halves of v8 to v15.
const HALF_PRESERVED: u64 = 0xff00 << 32;

/// Each field is a [`Mask`].
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// What the result or an address depends on.
    pub reads: u64,
    /// What is only copied to memory.
    pub stores: u64,
    pub writes: u64,
}

impl Usage {
    /// The instruction must have been decoded as the semantics decode it.
    pub fn of(instruction: &Instruction) -> Self {
        let effects = instruction.effects();
        let is_store = (effects.memory()).is_some_and(|memory| !memory.loads());
        // Code may build a value in pieces in a register that holds poison, and never look at the
        // rest. A constant starts with another instruction than `movk`, though.
        let fills_in_pieces = effects.merges() && instruction.mnemonic() != Mnemonic::Movk;
        let (mut named, mut reads, mut stores) = (0, 0, 0);
        for (operand, role) in instruction.operands().iter().zip(effects.roles()) {
            let registers = mask(operand.registers());
            let clobberable = registers & !preserved_part(operand);
            match role {
                Role::Write => continue,
                Role::Read if is_store => stores |= clobberable,
                Role::Read if cancels_sources(instruction) => {}
                Role::ReadWrite if fills_in_pieces => {}
                _ => reads |= clobberable,
            }
            named |= registers;
        }
        Self {
            reads: reads | mask(effects.reads()) & !named & !unused_implicit(instruction),
            stores,
            writes: mask(effects.writes()),
        }
    }
}

fn mask(registers: RegisterSet) -> u64 {
    let flags = if registers.contains(Register::Flags) {
        Mask::FLAGS
    } else {
        0
    };
    u64::from(registers.general_mask()) & Mask::CALLER_SAVED
        | u64::from(registers.vector_mask()) << 32
        | flags
}

/// Whether it is the idiom that clears or fills a register, whatever that held.
fn cancels_sources(instruction: &Instruction) -> bool {
    use Mnemonic::{Cmeq, Eor, Sub};
    matches!(instruction.mnemonic(), Eor | Sub | Cmeq)
        && matches!(instruction.operands(), [_, first, second] if first == second)
}

/// The registers that are read without being named, though what they hold does no harm.
fn unused_implicit(instruction: &Instruction) -> u64 {
    use Mnemonic::*;
    let is_always = |operand: &Operand| matches!(operand, Operand::Cond(Cond::Al | Cond::Nv));
    match instruction.mnemonic() {
        // They set some flags and carry the others along, or save them all.
        Rmif | Setf8 | Setf16 | Mrs => Mask::FLAGS,
        _ if instruction.operands().iter().any(is_always) => Mask::FLAGS,
        _ => 0,
    }
}

/// v8 to v15, if the operand lies in the lower halves of its registers.
fn preserved_part(operand: &Operand) -> u64 {
    let lane_is_low =
        |lane: Lane| lane.index() as u32 * lane.element().map_or(4, Element::bytes) < 8;
    let is_low = match *operand {
        Operand::FpReg(register) => register.element().bytes() <= 8,
        Operand::Vector(vector) => vector.arrangement().bytes() <= 8,
        Operand::VectorList(list) => list.first().arrangement().bytes() <= 8,
        Operand::Lane(lane) => lane_is_low(lane),
        Operand::LaneList(list) => lane_is_low(list.first()),
        _ => false,
    };
    if is_low { HALF_PRESERVED } else { 0 }
}
