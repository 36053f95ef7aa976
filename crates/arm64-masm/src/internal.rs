//! What arm64-regalloc needs of this crate's insides, so that its methods take the same operands.
//! Any release may change it, so that crate pins its dependency to an exact version.

use crate::MacroAssembler;
pub use crate::instructions::overloads::Operands;
pub use crate::moves::parts_of_move;

/// Where the stack pointer is from x29, if that is known.
pub fn stack_depth(masm: &mut MacroAssembler) -> Option<i64> {
    masm.frame_state().stack.depth()
}

/// For each widened method, the type that stands for it in [`Operands`].
pub mod mnemonics {
    pub use crate::instructions::binary::products::*;
    pub use crate::instructions::binary::ranges::*;
    pub use crate::instructions::binary::shifts::*;
    pub use crate::instructions::binary::*;
    pub use crate::instructions::constant::*;
    pub use crate::instructions::float::*;
    pub use crate::instructions::transfer::*;
}
