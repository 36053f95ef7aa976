//! The disassembler as its users see it. `cargo xtask sweep` compares every word with LLVM.

mod allocation;
mod effects;
mod emit;
mod listing;
mod properties;
mod structure;
mod text;
