//! Instruction words for the code that cannot call the instruction methods, such as an island,
//! where a method could start another island. All of them come from the instruction table.

pub(crate) use arm64_asm::internal::{B, BL, BR, NOP};
use arm64_asm::internal::{Form, Size, forms};
use arm64_asm::{Reference, Width};

pub(crate) const W: Size = Size::General(Width::W32);
pub(crate) const X: Size = Size::General(Width::W64);

// These have every field zero.
pub(crate) const ADRP: u32 = opcode(&forms::ADRP_REG_DESTINATION, X);
pub(crate) const ADD_X_IMMEDIATE: u32 = opcode(&forms::ADD_REG_REG_IMM, X);
pub(crate) const LDR_X_LITERAL: u32 = opcode(&forms::LDR_REG_DESTINATION, X);
pub(crate) const MOVN_W: u32 = opcode(&forms::MOVN_REG_IMM, W);
pub(crate) const MOVZ_W: u32 = opcode(&forms::MOVZ_REG_IMM, W);
pub(crate) const MOVK_W: u32 = opcode(&forms::MOVK_REG_IMM, W);
/// The bit in which `cbz` and `cbnz` differ, as do `tbz` and `tbnz`.
pub(crate) const OPPOSITE_TEST: u32 =
    opcode(&forms::CBZ_REG_DESTINATION, X) ^ opcode(&forms::CBNZ_REG_DESTINATION, X);

/// The first encoding of `form` whose first operand has `size`, with every field zero.
///
/// The sizes are never a user's choice, and for a constant a missing one is a compile error.
pub(crate) const fn opcode(form: &Form, size: Size) -> u32 {
    let mut encodings = form.encodings;
    while let [encoding, rest @ ..] = encodings {
        let is_it = match (encoding.slots[0].0, size) {
            (Size::General(one), Size::General(other)) => one as u8 == other as u8,
            (Size::Scalar(one), Size::Scalar(other)) => one as u8 == other as u8,
            (Size::None, Size::None) => true,
            _ => false,
        };
        if is_it {
            return encoding.bits;
        }
        encodings = rest;
    }
    panic!("the form has no encoding of this size")
}

/// The size of the first operand of `word`, if it is an instruction of `form`.
pub(crate) fn size_in(form: &Form, word: u32) -> Option<Size> {
    let mut encodings = form.encodings.iter();
    let encoding = encodings.find(|encoding| word & encoding.mask == encoding.bits)?;
    Some(encoding.slots.first()?.0)
}

/// Whether `word` is an instruction of one of `forms`.
pub(crate) fn is_one_of(word: u32, forms: &[&Form]) -> bool {
    forms.iter().any(|form| form.has(word))
}

/// `b` over so many bytes, as a two's complement number.
pub(crate) fn jump_by(bytes: u32) -> u32 {
    B | bytes >> 2 & Reference::Branch26.mask()
}
