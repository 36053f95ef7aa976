//! What an instruction may do with a clobbered register, or with a copy of one: move it, save it on
//! a stack, and load it from there. All else is a use.

use arm64_asm::operand::Element;
use arm64_asm::operand::Operand::{self, Cond, FpReg, Lane, Reg, Vector, Z};
use arm64_disasm::{Instruction, Mnemonic::*};

use super::Site;
use super::memory::Address;
use super::operands::Condition;
use crate::cpu::{Cpu, Holder, Mask, Origin, Part, Sources, is_push, operands_of_move, parts_read};
use crate::fault_kind::Trap;

/// Fails if the instruction at `pc` is a use. Otherwise gives the copies that it will make.
pub(crate) fn check_use(
    instruction: &Instruction,
    pc: u64,
    cpu: &Cpu,
) -> Result<Vec<(Holder, Origin)>, Trap> {
    let (registers, mut sources) = (&cpu.registers, Sources::of(instruction));
    let moved = match *instruction.operands() {
        // A selection does not depend on the register that it leaves.
        [
            to,
            first @ (Reg(_) | FpReg(_)),
            second @ (Reg(_) | FpReg(_)),
            Cond(cond),
        ] => {
            let holds = Condition::from(cond).holds(registers);
            let chosen = if holds { first } else { second };
            sources.reads &= u128::from(Mask::FLAGS) | parts_read(&chosen);
            (holds || matches!(instruction.mnemonic(), Csel | Fcsel)).then_some([to, chosen])
        }
        _ => operands_of_move(instruction),
    };
    if let Some(pairs) = moved.and_then(moved_parts) {
        // No convention has x30 preserved across a call.
        let needed = Mask::FLAGS | Mask::general(30);
        registers.require_intact(Mask::of_parts(sources.reads) & needed)?;
        let copy = |(to, from)| Some((Holder::Register(to), cpu.origin_of_move(from, pc)?));
        return Ok(pairs.filter_map(copy).collect());
    }
    let is_save = matches!(instruction.operands().last(), Some(Operand::Mem(to))
        if is_push(instruction) || cpu.is_on_a_stack(registers.get(to.base())));
    let used = sources.reads | if is_save { 0 } else { sources.stores };
    registers.require_intact(Mask::of_parts(used))?;
    cpu.refuse(cpu.copy_in(used))?;

    let options = &cpu.options;
    let Some((data, address)) = Address::of(instruction, Site { pc, options }) else {
        return Ok(Vec::new());
    };
    let start = address.first_byte(registers);
    let copy_at = |address: u64| cpu.copy_on_stack(address..address.saturating_add(1));
    let parts = transferred_parts(data, start);
    Ok(match instruction.mnemonic() {
        Str | Stur | Stp | Stnp => parts
            .filter_map(|(part, to)| Some((Holder::Stack(to), cpu.copy_in(part.bit())?)))
            .collect(),
        Ldr | Ldur | Ldp | Ldnp => parts
            .filter_map(|(part, from)| Some((Holder::Register(part), copy_at(from)?)))
            .collect(),
        // These take a value apart or extend it, as no save does.
        Strb | Sturb | Strh | Sturh => {
            cpu.refuse(cpu.copy_in(sources.stores))?;
            Vec::new()
        }
        Ldrb | Ldurb | Ldrh | Ldurh | Ldrsb | Ldursb | Ldrsh | Ldursh | Ldrsw | Ldursw => {
            cpu.refuse(copy_at(start))?;
            Vec::new()
        }
        _ => Vec::new(),
    })
}

/// The destination and the source of each part, if a move takes whole parts.
fn moved_parts([to, from]: [Operand; 2]) -> Option<impl Iterator<Item = (Part, Part)>> {
    let ((to, bytes), (from, source_bytes)) = (extent(to)?, extent(from)?);
    (bytes == source_bytes).then(|| parts(to, bytes).zip(parts(from, bytes)))
}

/// The parts that a load or store of these registers transfers, each with its address.
fn transferred_parts(data: &[Operand], start: u64) -> impl Iterator<Item = (Part, u64)> {
    let extents = (0..)
        .zip(data)
        .filter_map(|(index, &it)| Some((index, extent(it)?)));
    extents.flat_map(move |(index, (first, bytes))| {
        let offsets = (index * bytes..).step_by(8);
        parts(first, bytes).zip(offsets.map(move |offset| start.wrapping_add(offset)))
    })
}

/// The first part of an operand and its size, if it has 32 bits or more from the start of a part.
/// Of a Z register only the V register counts here.
fn extent(operand: Operand) -> Option<(Part, u64)> {
    let lower = |number| Part::half(number, false);
    let (first, bytes) = match operand {
        Reg(it) if it.is_sp() || it.is_zero() => return None,
        Reg(it) => (Part(it.number()), it.width().bits() / 8),
        FpReg(it) => (lower(it.number()), it.element().bytes()),
        Vector(it) => (lower(it.register().number()), it.arrangement().bytes()),
        Lane(it) if it.element() == Some(Element::D) => {
            (Part::half(it.register().number(), it.index() == 1), 8)
        }
        Z(it) => (lower(it.number()), 16),
        _ => return None,
    };
    (bytes >= 4).then_some((first, bytes.into()))
}

fn parts(first: Part, bytes: u64) -> impl Iterator<Item = Part> {
    let upper = (bytes == 16).then(|| Part::half(first.0 % 32, true));
    [first].into_iter().chain(upper)
}
