//! The instructions that the macro assembler widens.
//!
//! Each is an inherent method, which shadows the assembler's. It tries the one-word encoding
//! inline, and calls a function that expands it if that fails. Operands that are not general
//! registers are forwarded to the assembler's method.
//!
//! Code that is generic over `Emitter` calls the assembler's method instead. What that cannot
//! encode comes to [`MacroAssembler::widen`] on the slow path, and gets the same expansion.

pub(crate) mod binary;
mod conditional;
pub(crate) mod constant;
pub(crate) mod float;
mod memory;
pub(crate) mod overloads;
mod source;
pub(crate) mod transfer;

use arm64_asm::operand::Operand;
pub use source::{IntoSource, Source};

use crate::MacroAssembler;

impl MacroAssembler {
    /// Does what the widened method `mnemonic` does with `operands`, which no encoding takes on
    /// this target. Returns false if there is no such method, or it adds nothing for them.
    #[track_caller]
    pub(crate) fn widen(&mut self, mnemonic: &str, operands: &[Operand]) -> bool {
        matches!(operands, [Operand::Reg(_) | Operand::FpReg(_), ..])
            && (self.widen_transfer(mnemonic, operands)
                || self.widen_binary(mnemonic, operands)
                || self.widen_move(mnemonic, operands)
                || self.widen_conditional(mnemonic, operands)
                || self.widen_float(mnemonic, operands))
    }
}
