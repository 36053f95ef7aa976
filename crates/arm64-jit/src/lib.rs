#![doc = include_str!("../README.md")]

mod call;
#[cfg(feature = "elf")]
pub mod elf;
mod error;
mod function;
mod layout;
mod link;
mod memory;
#[cfg(any(not(feature = "traps"), test))]
mod no_traps;
mod os;
pub mod tools;
mod unwind;

cfg_if::cfg_if! {
    if #[cfg(feature = "traps")] {
        mod guarded;
        mod lookup;
        mod traps;

        pub use arm64_asm::{CallFrame, Location, Trap, TrapKind};
        pub use guarded::{GuardedMemory, MemoryError};
        pub use lookup::{call_frames, locate, locate_call, sign_return_address, strip_signature};
        pub use traps::{prepare_thread, take_trap};
    } else {
        use {no_traps as lookup, no_traps as traps};
    }
}

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use arm64_asm::{Patch, PatchError};
pub use arm64_cpu::HostError;
pub use arm64_link::LinkError;
pub use call::{Argument, Arguments, Entry};
pub use error::Error;
pub use function::Function;
pub use link::{Linked, Linker, Loader, linker};
pub use memory::{CodeMemory, Options, Usage, install};
pub use os::synchronize;
