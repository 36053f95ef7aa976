#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

// A function goes through these in turn: `builder` records it as a `program`, `analysis` finds its
// blocks and gives registers their homes, `allocate` decides every spill and move, and `emit` hands
// the result to the macro assembler.

extern crate alloc;

mod allocate;
mod analysis;
mod builder;
mod convention;
mod emit;
mod listing;
mod physical;
mod pins;
mod program;
mod values;

/// The macro assembler that this crate is built on.
pub use arm64_masm as masm;
pub use arm64_masm::{Code, Error, ErrorKind, Target};
pub use builder::{Cold, FunctionBuilder};
pub use convention::{Convention, FunctionType, Prototype};
pub use pins::{
    Clobbers, LiveReferences, LiveRegisters, Pinnable, Pinned, Pins, changes, clobbers,
    live_references, live_registers, reads, writes,
};
pub use values::Values;

/// All that a compiler needs: `use arm64_regalloc::prelude::*`.
pub mod prelude {
    pub use arm64_masm::Signature;
    pub use arm64_masm::prelude::*;

    pub use crate::{
        Convention, FunctionBuilder, FunctionType, changes, clobbers, live_references,
        live_registers, reads, writes,
    };
}

/// Whether `location` is in this crate, and so means nothing to a user.
fn is_ours(location: &core::panic::Location<'_>) -> bool {
    (location.file()).starts_with(file!().trim_end_matches("lib.rs"))
}

/// Another crate of the build may turn on arm64-asm's SVE methods.
#[cfg(not(feature = "sve"))]
const NO_SVE: &str = "virtual Z registers need the cargo feature `sve` of arm64-regalloc";
