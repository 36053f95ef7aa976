#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod abi;
mod assembler;
mod buffer;
#[cfg(feature = "serde")]
mod cache;
mod code;
mod codec;
pub mod effects;
mod emit;
mod error;
#[rustfmt::skip]
mod generated;
#[doc(hidden)]
pub mod internal;
mod notes;
mod opcodes;
pub mod operand;
mod parts;
mod patching;
mod reference;
pub mod registers;
mod relocation;
mod running;
mod symbols;
mod table;
mod target;

pub use arm64_bits::Width;
pub use arm64_cpu::{ArchLevel, Feature, FeatureSet};
pub use assembler::Assembler;
#[cfg(feature = "serde")]
pub use cache::CacheError;
pub use code::{Code, Comment, LabelOffsets, Mark, Symbol};
pub use emit::{Emitter, FeatureScope};
pub use error::{Error, ErrorKind};
pub use notes::{
    LazyExit, PatchKind, PatchPoint, RefSize, SavedReg, SourcePosition, StackMap, StackMaps,
    StackSlot, TrapSite, UnwindStep,
};
pub use parts::{CodeParts, PartsError, SourceLine};
pub use patching::{Patch, PatchError, PatchPoints, PatchStore};
pub use reference::Reference;
pub use relocation::{Relocation, RelocationError, RelocationKind, RelocationTarget};
pub use running::{
    CallFrame, CodeMap, FrameShape, Location, RootFinder, Trap, TrapKind, UnsavedRegister,
};
pub use target::{Platform, Target};

/// The instruction set: one method a mnemonic, in one trait for each group.
///
/// Every [`Emitter`] has them all, and the [`prelude`] brings them into scope.
pub mod instructions {
    pub use crate::generated::groups::*;
}

/// All that a compiler needs: `use arm64_asm::prelude::*`.
pub mod prelude {
    pub use crate::generated::anonymous_groups::*;
    pub use crate::operand::names::*;
    pub use crate::operand::{
        Absolute, Arrangement, BReg, Cond, Cr, DReg, Element, FpReg, HReg, Label, Mem, Nzcv, PReg,
        Pattern, PnReg, QReg, Reg, RegList, Relative, SReg, SymbolRef, SysReg, Tile, TileList,
        VReg, WReg, XReg, ZReg, imm, mul_vl,
    };
    pub use crate::registers::*;
    pub use crate::{Assembler, Code, Emitter, Feature, Target, Width};
}
