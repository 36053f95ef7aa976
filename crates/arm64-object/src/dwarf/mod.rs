//! The DWARF sections of an object.
//!
//! gimli cannot write these for an assembler: it has no raw call frame instructions and no mark for
//! the B key, and it renumbers files, whose numbers a compiler's own `.debug_info` has used.

mod frames;
pub(crate) mod leb128;
#[cfg(feature = "write")]
mod lines;
mod output;
#[cfg(feature = "write")]
mod unit;

pub(crate) use frames::{FrameSection, write_frames};
#[cfg(feature = "write")]
pub(crate) use {lines::write_lines, unit::write_unit};
