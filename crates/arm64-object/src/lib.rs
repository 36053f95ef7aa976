#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

pub mod code;
mod dwarf;
mod error;
mod model;
#[cfg(feature = "write")]
mod write;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use error::Error;
pub use model::*;
