//! Macros for a language's virtual machine. They need the default cargo feature `runtime`.
//!
//! The macros are methods of [`MacroAssembler`](crate::MacroAssembler). This module has the
//! *layouts* that they take: a VM's offsets, tags and addresses, in one small struct for each
//! topic. A constant `V8` or a function `v8` gives the values of 64-bit V8 in early 2014.
//!
//! - A layout is written as a struct literal, so it never gains a field: a macro that needs more
//!   takes another struct. It is `Copy`, and is passed by value.
//! - What a VM may lack, such as elements or symbols, is an `Option` or has a struct of its own.
//! - An offset or a size in an object is a `u32`, and the index of a root or a slot a `u16`. An
//!   offset counts bytes from the untagged start. A field has [`Tagging::field_size`] bytes unless
//!   it is a map, a double or a [`BitField`].
//! - A parameter `value` takes any of the VM's values, and `object` a *reference*: an object's
//!   address plus [`Tagging::heap_tag`]. A value that is an object is its reference, except under
//!   [`ValueFormat::NanTags`]. Registers hold both uncompressed.
//! - A macro changes its results, the free scratch registers and, unless it says otherwise, the
//!   flags.
//! - It is an error if a layout is inconsistent, or if a result would overwrite an operand that is
//!   still needed or a register that the layout names.

mod address;
mod agreement;
mod assumptions;
mod boxing;
mod control;
mod encoding;
mod expansion;
mod heap;
mod layout;
mod references;
mod representation;
mod roots;
mod smi;
mod state;
mod tag_tests;
mod tagging;
mod value_format;

pub use address::{Address, SizedAddress, Word};
pub use control::*;
pub use heap::*;
pub use representation::{MapFormat, References, Representation};
pub use roots::RootTable;
pub use smi::{SmiCheck, SmiFormat};
pub use tagging::{BitField, Tagging};
pub use value_format::{LowTags, NanTags, ValueFormat};
