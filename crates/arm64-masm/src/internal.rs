//! What arm64-regalloc needs of this crate's insides, so that its methods take the same operands.
//! Any release may change it, so that crate pins its dependency to an exact version.

pub use crate::instructions::overloads::Operands;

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
