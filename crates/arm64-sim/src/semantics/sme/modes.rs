//! Which instructions need streaming mode or ZA, and which streaming mode forbids.

use arm64_asm::effects::Register;
use arm64_asm::operand::Operand;
use arm64_asm::{Feature, FeatureSet};
use arm64_disasm::{Instruction, Mnemonic::*};

use crate::FaultKind;
use crate::cpu::{Cpu, Mask};
use crate::fault_kind::{Trap, trap};

/// The [`Mask`] of the modes in which a processor with `features` refuses the instruction.
pub(crate) fn forbidding_modes(instruction: &Instruction, features: FeatureSet) -> u64 {
    let (mnemonic, operands) = (instruction.mnemonic(), instruction.operands());
    let works_in_any_mode = matches!(
        mnemonic,
        Mrs | Msr | Smstart | Smstop | Rdsvl | Addsvl | Addspl
    );
    if !features.contains(Feature::Sme) || works_in_any_mode {
        return 0;
    }
    let (requirement, effects) = (instruction.requirement(), instruction.effects());
    let registers = effects.reads() | effects.writes();
    let mut modes = 0;
    if registers.contains(Register::Za) || registers.contains(Register::Zt0) {
        modes |= Mask::ZA_OFF;
    }
    // What saves, restores and clears ZA and ZT0 needs only those.
    let only_needs_za = match (mnemonic, operands) {
        (Ldr | Str | Movt, _) => modes != 0,
        (Zero, [first]) => !matches!(first, Operand::ZaVectors(_)),
        _ => false,
    };
    if !requirement.is_met_by(features.without(Feature::Sme)) && !only_needs_za {
        modes |= Mask::NOT_STREAMING;
    }
    // Of SVE, the mode has what a processor with SME alone has.
    let without_sve = features.without(Feature::Sve).without(Feature::SveSm4);
    let is_left_out = !requirement.is_met_by(without_sve) || is_advanced_simd(instruction);
    if is_left_out && !features.contains(Feature::SmeFa64) {
        modes |= Mask::STREAMING;
    }
    modes
}

/// Whether it is one of those that streaming mode leaves out, which few scalar floats are.
fn is_advanced_simd(instruction: &Instruction) -> bool {
    use Operand::{FpReg, Lane, LaneList, VectorList};
    let word = instruction.word();
    match (instruction.mnemonic(), instruction.operands()) {
        (Fjcvtzs, _) | (_, [VectorList(_) | LaneList(_), ..]) => true,
        (Smov | Umov, [_, Lane(lane)]) => lane.index() != 0,
        (Fmulx | Frecps | Frsqrts | Frecpe | Frsqrte | Frecpx, [.., FpReg(_)]) => false,
        // Of the encodings of floats and vectors, all but those of the scalar unit.
        _ => word >> 25 & 0b111 == 0b111 && word >> 28 & 0b101 != 0b001,
    }
}

pub(crate) fn require_allowed_mode(instruction: &Instruction, cpu: &Cpu) -> Result<(), Trap> {
    let features = cpu.options.target.features();
    match forbidding_modes(instruction, features) & cpu.registers.alerts {
        0 => Ok(()),
        Mask::ZA_OFF => trap(FaultKind::NeedsZa),
        Mask::STREAMING => trap(FaultKind::ForbiddenInStreamingMode),
        _ => trap(FaultKind::NeedsStreamingMode),
    }
}
