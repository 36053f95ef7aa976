#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;

mod decode;
mod emit;
#[rustfmt::skip]
mod generated;
mod instruction;
#[doc(hidden)]
pub mod internal;
mod listing;
mod mnemonic;
mod operands;
mod recipe;
mod requirement;
mod scan;
mod table;
mod text;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use arm64_asm::{Feature, FeatureSet, effects, operand};
pub use decode::{Undefined, decode, decode_without_aliases};
pub use emit::Emit;
pub use generated::mnemonic::Mnemonic;
pub use instruction::Instruction;
pub use listing::Listing;
pub use requirement::Requirement;
pub use scan::{Word, scan};
