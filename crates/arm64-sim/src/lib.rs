#![doc = include_str!("../README.md")]

mod call;
mod cpu;
mod crypto;
mod error;
mod fault;
mod fault_kind;
mod fpu;
#[cfg(feature = "gdb")]
pub mod gdb;
mod image;
#[cfg(feature = "linux")]
pub mod linux;
mod machine;
mod memory;
mod options;
mod semantics;
mod simulator;
mod threaded;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use arm64_asm::abi::{CArgument, CType, CValue, Signature};
pub use arm64_asm::{CallFrame, Location, Patch, PatchError, Trap, TrapKind, c_struct};
pub use arm64_disasm::{Instruction, Mnemonic, Requirement};
#[cfg(feature = "traps")]
pub use arm64_jit::{GuardedMemory, MemoryError};
pub use arm64_link::LinkError;
pub use call::{
    Argument, Arguments, ExternFunction, HostFunction, HostResult, Value, Vector64, Vector128,
};
pub use cpu::Registers;
#[cfg(feature = "sve")]
pub use cpu::scalable::{VectorLength, VectorLengthError};
pub use error::Error;
pub use fault::Fault;
pub use fault_kind::{Access, FaultKind, Register};
pub use machine::{Entry, Function, Linked, Linker, Loader, Machine};
pub use memory::Protection;
pub use options::{Check, Options};
pub use simulator::{Event, HookContext, HookId, MemoryAccess, Simulator, Step};

// Guest addresses are host addresses when memory is shared, and atomics work in place.
static_assertions::assert_eq_size!(usize, u64);
static_assertions::const_assert!(cfg!(target_endian = "little"));
