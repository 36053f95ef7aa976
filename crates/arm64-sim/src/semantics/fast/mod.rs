//! Fast paths for the loads, stores, floats and vectors that programs spend their time on.
//!
//! Each is tried before the instruction's general operation, and declines what is unusual: an
//! address that the TLB does not have at hand, a NaN, another rounding mode. So faults, checks and
//! exceptions are all the general operation's business. A test compares the two.

mod float;
mod integer;
mod lanes;
mod memory;
#[cfg(feature = "sve")]
mod scalable;
#[cfg(test)]
mod tests;

use arm64_disasm::Instruction;

#[cfg(feature = "sve")]
pub(super) use lanes::Lane;

use super::{Operation, Site};

/// Gives `general` a fast path, if the instruction has one.
pub(super) fn accelerate(general: Operation, instruction: &Instruction, site: Site) -> Operation {
    let (mnemonic, operands) = (instruction.mnemonic(), instruction.operands());
    match instruction.word() >> 25 & 0b1111 {
        0b0100 | 0b0110 | 0b1100 | 0b1110 => memory::accelerate(general, instruction, site),
        0b0111 | 0b1111 => float::accelerate(general, mnemonic, operands)
            .or_else(|general| integer::accelerate(general, mnemonic, operands))
            .unwrap_or_else(|general| general),
        #[cfg(feature = "sve")]
        0b0010 => scalable::accelerate(general, instruction),
        _ => general,
    }
}

/// An operation with its fast path, or the general one that has none.
type Accelerated = Result<Operation, Operation>;
