//! The instructions that hand-written code writes or recognises, with every operand's field zero.

use crate::generated::forms;
use crate::table::Form;

/// The word of `nop`.
pub const NOP: u32 = only_encoding(&forms::NOP);
/// `b`
pub const B: u32 = only_encoding(&forms::B_DESTINATION);
/// `bl`
pub const BL: u32 = only_encoding(&forms::BL_DESTINATION);
/// `br`
pub const BR: u32 = only_encoding(&forms::BR_REG);

const fn only_encoding(form: &Form) -> u32 {
    assert!(form.encodings.len() == 1);
    form.encodings[0].bits
}
