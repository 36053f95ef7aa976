//! Floating-point and Advanced SIMD data processing.
//!
//! Most instructions are a function of one lane of each operand. [`lanes`] lines the operands up,
//! so that one such function serves the scalar, vector, by-element, widening and narrowing forms.

mod bitwise;
mod float;
mod float_scalar;
pub(super) mod integer;
mod lanes;
mod moves;
mod permute;
mod reduce;

use arm64_disasm::Instruction;

#[cfg(feature = "sve")]
pub(super) use float::{Function, named_rounding, rarer_arithmetic, with_fpu};

use super::Operation;

pub(super) fn compile(instruction: &Instruction) -> Option<Operation> {
    let groups = [
        moves::compile,
        float_scalar::compile,
        float::compile,
        bitwise::compile,
        permute::compile,
        reduce::compile,
        integer::compile,
    ];
    (groups.iter()).find_map(|compile| compile(instruction.mnemonic(), instruction.operands()))
}
