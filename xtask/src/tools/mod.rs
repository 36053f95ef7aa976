//! Finding the programs that the tasks run.

pub mod cache;
mod cargo;
pub mod conda;
mod cross;
pub mod debian;
pub mod gdb;
mod llvm;
pub mod process;
mod qemu;

pub use cargo::{Cargo, Lockfile};
pub use cross::{LINKER_VARIABLE, Toolchain, gnu_as};
pub use llvm::{llvm_tool, rust_lld};
pub use qemu::Qemu;
