#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod assembler;
mod block;
mod by_form;
mod call;
mod cold;
mod debug;
mod extension;
mod far;
mod frame;
mod instructions;
#[doc(hidden)]
pub mod internal;
mod islands;
mod jump_table;
mod macro_scope;
mod marks;
mod mov_plan;
mod moves;
mod patchable;
mod raw;
#[cfg(feature = "runtime")]
pub mod runtime;
mod scratch;
mod sequences;
mod stack;
mod stack_maps;
#[cfg(feature = "sve")]
mod sve;
mod trap_sites;
mod watch;
mod words;

/// The assembler that this crate is built on, with the operands, the registers and the
/// instruction set.
pub use arm64_asm as asm;
pub use arm64_asm::abi::{CALLEE_SAVED, CType, Signature};
pub use arm64_asm::{Code, Error, ErrorKind, Target};
pub use assembler::MacroAssembler;
pub use block::Block;
pub use call::{ArgumentLayout, CALL_SIZE, CCall, Callee};
pub use cold::{ColdQueue, TrapStub, WritesColdCode};
pub use debug::{Counter, Instrumentation, abort_message};
pub use frame::{Frame, FrameLayout};
pub use instructions::{IntoSource, Source};
pub use macro_scope::MacroScope;
pub use marks::WaitingMarks;
pub use mov_plan::queries::{clear_halfwords, fits_movn, fits_movz, mov_length};
pub use moves::{Move, Place, Value};
pub use raw::RawAssembler;
pub use scratch::{Scratch, VectorScratch};
pub use sequences::{AtomicOp, IntType, Signedness};
pub use stack::{AnyReg, RegisterQueue, Registers, STACK_ALIGNMENT};
pub use stack_maps::LiveRef;
pub use watch::{Coverage, CoverageSite, Erratum};

/// All that a compiler needs: `use arm64_masm::prelude::*`.
pub mod prelude {
    pub use arm64_asm::prelude::*;

    pub use crate::{
        AtomicOp, CCall, CType, ColdQueue, Frame, FrameLayout, IntType, MacroAssembler, Move,
        Signedness, Source, TrapStub, WritesColdCode,
    };
}
