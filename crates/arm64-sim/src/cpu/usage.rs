//! An instruction's effects, as the checks for clobbered registers count them.

use arm64_asm::effects::{Register, RegisterSet, Role};
use arm64_asm::operand::{Cond, Element, Lane, MemMode, Operand};
use arm64_asm::registers::FP;
use arm64_disasm::{Instruction, Mnemonic, decode};

use super::Mask;

/// What the run loop knows of an instruction.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// A [`Mask`]: what it depends on or stores, unless that is a push.
    pub uses: u64,
    /// A [`Mask`].
    pub writes: u64,
    /// All that it reads or writes: x0 to x30 from bit 0 on, and v0 to v31 from bit 32 on.
    pub touches: u64,
}

impl Usage {
    /// The bit of `touches` for a load whose base is sp or x29.
    pub const LOADS_FROM_FRAME: u64 = 1 << 31;

    /// The instruction must have been decoded as the semantics decode it.
    pub fn of(instruction: &Instruction) -> Self {
        let (effects, sources) = (instruction.effects(), Sources::of(instruction));
        let stores = if is_push(instruction) {
            0
        } else {
            sources.stores
        };
        let loads_from_frame = effects.memory().is_some_and(|memory| memory.loads())
            && matches!(instruction.operands().last(), Some(Operand::Mem(from))
                if from.base().is_sp() || from.base() == FP);
        let touched = parts(effects.reads() | effects.writes()) & !FLAGS;
        Self {
            uses: Mask::of_parts(sources.reads | stores),
            writes: Mask::of_parts(parts(effects.writes())),
            touches: touched as u64 | (u64::from(loads_from_frame) * Self::LOADS_FROM_FRAME),
        }
    }
}

/// Sets of [`Part`](super::Part)s, with the flags as in a [`Mask`].
pub(crate) struct Sources {
    /// What the result or an address depends on.
    pub reads: u128,
    /// What is only copied to memory.
    pub stores: u128,
}

const FLAGS: u128 = Mask::FLAGS as u128;
const LOWER_HALVES: u128 = Mask::VECTORS as u128;
const UPPER_HALVES: u128 = LOWER_HALVES << 32;

impl Sources {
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
            let read = parts_read(operand);
            match role {
                Role::Write => continue,
                Role::Read if is_store => stores |= read,
                _ if ignores_operand(instruction, index) => {}
                _ => reads |= read,
            }
            named |= parts(operand.registers());
        }
        reads |= parts(effects.reads()) & !named & !unused_implicit(instruction);
        Self { reads, stores }
    }
}

fn parts(registers: RegisterSet) -> u128 {
    let (general, vectors) = (
        registers.general_mask(),
        u128::from(registers.vector_mask()),
    );
    let flags = u128::from(registers.contains(Register::Flags)) * FLAGS;
    u128::from(general) & !FLAGS | flags | vectors << 32 | vectors << 64
}

/// The parts that an operand takes as a source.
pub(crate) fn parts_read(operand: &Operand) -> u128 {
    parts(operand.registers()) & !unread_halves(operand)
}

/// The destination and the source, if the instruction is written as a move.
pub(crate) fn operands_of_move(instruction: &Instruction) -> Option<[Operand; 2]> {
    let alias = decode(instruction.word()).ok()?;
    match (alias.mnemonic(), alias.operands()) {
        (Mnemonic::Mov | Mnemonic::Fmov, &[to, from]) => Some([to, from]),
        _ => None,
    }
}

/// Whether a store would go to a stack, wherever that is.
pub(crate) fn is_push(instruction: &Instruction) -> bool {
    matches!(instruction.operands().last(), Some(Operand::Mem(to))
        if to.base().is_sp() || matches!(to.mode(), MemMode::PreIndex(..0)))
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
fn unused_implicit(instruction: &Instruction) -> u128 {
    use Mnemonic::*;
    let is_always = |operand: &Operand| matches!(operand, Operand::Cond(Cond::Al | Cond::Nv));
    match instruction.mnemonic() {
        // A change of streaming mode zeroes them, and any other write of SVCR leaves them.
        Smstart | Smstop | Msr => LOWER_HALVES | UPPER_HALVES,
        // They set some flags and carry the others along, or save them all.
        Rmif | Setf8 | Setf16 | Mrs => FLAGS,
        _ if instruction.operands().iter().any(is_always) => FLAGS,
        _ => 0,
    }
}

/// The halves of its vector registers that lie outside the operand.
fn unread_halves(operand: &Operand) -> u128 {
    let beside = |lane: Lane| match lane.index() as u32 * lane.element().map_or(4, Element::bytes) {
        ..8 => UPPER_HALVES,
        _ => LOWER_HALVES,
    };
    let above = |bytes: u32| if bytes <= 8 { UPPER_HALVES } else { 0 };
    match *operand {
        Operand::FpReg(register) => above(register.element().bytes()),
        Operand::Vector(vector) => above(vector.arrangement().bytes()),
        Operand::VectorList(list) => above(list.first().arrangement().bytes()),
        Operand::Lane(lane) => beside(lane),
        Operand::LaneList(list) => beside(list.first()),
        // How much of these is used depends on the predicate, so SVE's own check decides.
        Operand::Z(_) | Operand::ZLane(_) | Operand::ZList(_) | Operand::VectorMem(_) => {
            UPPER_HALVES
        }
        _ => 0,
    }
}
