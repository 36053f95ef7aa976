//! What unwinders, profilers, debuggers and linkers are told about a [`Code`](arm64_asm::Code).

mod frames;
mod functions;
#[cfg(feature = "write")]
mod object;
#[cfg(feature = "write")]
mod relocations;

pub use frames::{CodeFrame, frames};
pub use functions::{Function, functions, plain};
#[cfg(feature = "write")]
pub use object::{CodeObject, for_debugger};
