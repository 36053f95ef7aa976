#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod error;
#[rustfmt::skip]
mod generated;
mod input;
mod instruction;
mod single;
mod source;
mod symbols;
mod syntax;

/// The version of arm64-asm that this crate works with.
#[doc(no_inline)]
pub use arm64_asm as asm;
pub use arm64_disasm::{Instruction, Mnemonic, Requirement};
/// The version of arm64-object that this crate works with.
#[doc(no_inline)]
pub use arm64_object as object;
pub use error::{Error, Errors, Note};
pub use single::{encode, encode_at, parse};
pub use source::{Dialect, Placement, TextAssembler};

/// The most bytes that a line may have, without its end and the contents of its strings.
pub const MAX_LINE: usize = 64 << 10;

/// The most errors that are reported for a source. One more then says where reading stopped.
pub const MAX_ERRORS: usize = 100;

/// How deep macros, repetitions and included files may be nested, all together.
pub const MAX_NESTING: usize = 100;

/// The most bytes of text that macros, repetitions and included files may add to a source.
pub const MAX_EXPANSION: usize = 64 << 20;
