//! FPCR's NEP, with which a scalar result keeps the upper lanes of an operand, as on x86.

use arm64_asm::effects::Register;
use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic::*};

use crate::fpu::MERGES_SCALARS;
use crate::semantics::{Operation, access};

/// `operation`, which clears the upper lanes, made to heed NEP.
pub(in crate::semantics) fn merge_if_asked(
    instruction: &Instruction,
    operation: Operation,
) -> Operation {
    let (Some(Operand::FpReg(d)), Some(source)) =
        (instruction.operands().first(), source(instruction))
    else {
        return operation;
    };
    let (d, upper_lanes) = (d.number(), u128::MAX << (8 * d.element().bytes()));
    access(move |cpu| {
        let kept = cpu.registers.v(source) & upper_lanes;
        operation.run(cpu)?;
        #[cfg(feature = "sme")]
        if cpu.registers.is_streaming() && !cpu.options.has(arm64_asm::Feature::SmeFa64) {
            return Ok(());
        }
        if cpu.registers.fpcr & MERGES_SCALARS != 0 {
            cpu.registers.set_v(d, cpu.registers.v(d) | kept);
        }
        Ok(())
    })
}

/// The register whose upper lanes are kept, if the instruction is one that merges.
fn source(instruction: &Instruction) -> Option<u8> {
    use Operand::{FpReg, Imm, Lane, Reg};
    if !instruction.effects().reads().contains(Register::Fpcr) {
        return None;
    }
    let source = match (instruction.mnemonic(), instruction.operands()) {
        (Fcmp | Fcmpe | Fccmp | Fccmpe | Fmov, _) => return None,
        (Fcmeq | Fcmge | Fcmgt | Facge | Facgt, [.., FpReg(m)]) => m,
        (Fmla | Fmls, [FpReg(d), ..]) => d,
        (_, [_, _, _, FpReg(addend)]) => addend,
        (_, [_, FpReg(n), FpReg(_) | Lane(_)]) => n,
        (_, [FpReg(d), FpReg(_) | Reg(_)] | [FpReg(d), _, Imm(_)]) => d,
        _ => return None,
    };
    Some(source.number())
}
