//! The instructions that enter and leave streaming mode.

use super::Register;
use super::usage::effects_of_word;
use crate::generated::forms::MSR_P_STATE_IMM;
use crate::operand::Operand;

/// If `word` is an `smstart` or `smstop` of streaming mode: whether the mode is then on.
pub fn streaming_switch(word: u32) -> Option<bool> {
    match MSR_P_STATE_IMM.decode(word)? {
        // Of the fields that `msr` sets, only that mode resets registers such as this one.
        [_, Operand::Imm(value)] if effects_of_word(word).writes.contains(Register::Ffr) => {
            Some(value.value() == 1)
        }
        _ => None,
    }
}
