#![doc = include_str!("../README.md")]

mod batch;
mod error;
mod glue;
mod linker;
mod resolve;
mod table;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use batch::{Batch, Layout};
pub use error::LinkError;
pub use linker::{Branch, Linked, Linker, Loader, Redefinition};
pub use table::SymbolTable;
