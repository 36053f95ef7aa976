#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod checks;
mod error;
mod plan;
mod run;
mod sequences;
mod source;
mod write;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
/// The version of arm64-disasm that this crate works with.
#[doc(no_inline)]
pub use arm64_disasm as disasm;
pub use error::{Error, ErrorKind};
pub use run::Run;
pub use write::FarJump;
