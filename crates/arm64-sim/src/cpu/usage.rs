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
        let (mut named, mut reads, mut stores) = (0, 0, 0);
        for (index, (operand, role)) in instruction
            .operands()
            .iter()
            .zip(effects.roles())
            .enumerate()
        {
            let registers = mask(operand.registers());
            let clobberable = registers & !preserved_part(operand);
            match role {
                Role::Write => continue,
                Role::Read if is_store => stores |= clobberable,
                _ if ignores_operand(instruction, index) => {}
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

/// Whether the operand with this index may hold poison, though the instruction reads it.
pub(crate) fn ignores_operand(instruction: &Instruction, index: usize) -> bool {
    use Mnemonic::{Cmeq, Eor, Movk, Sel, Sub};
    match (instruction.mnemonic(), instruction.operands()) {
        // The idiom that clears or fills a register, whatever that held.
        (Eor | Sub | Cmeq, [_, first, second]) if first == second => true,
        // Code may build a value in pieces in a register that holds poison, and never look at the
        // rest. A constant starts with another instruction than `movk`, though.
        (Movk, _) => false,
        (Sel, [destination, _, _, kept]) => index == 3 && destination == kept,
        _ => index == 0 && instruction.effects().merges(),
    }
}

/// The registers that are read without being named, though what they hold does no harm.
fn unused_implicit(instruction: &Instruction) -> u64 {
    use Mnemonic::*;
    let is_always = |operand: &Operand| matches!(operand, Operand::Cond(Cond::Al | Cond::Nv));
    match instruction.mnemonic() {
        // A change of streaming mode zeroes them, and any other write of SVCR leaves them.
        Smstart | Smstop | Msr => Mask::VECTORS,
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
        // How much of these is used depends on the predicate, so SVE's own check decides.
        Operand::Z(_) | Operand::ZLane(_) | Operand::ZList(_) | Operand::VectorMem(_) => true,
        _ => false,
    };
    if is_low { HALF_PRESERVED } else { 0 }
}
