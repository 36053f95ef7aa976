//! One function's `.eh_frame`, and the unwinder's calls that take it.

use gimli::write::{Address, EndianVec};
use gimli::{DW_EH_PE_absptr, NativeEndian};

use crate::describe::eh_frame::write_eh_frame;
use crate::describe::frames::Frame;

unsafe extern "C" {
    pub(super) fn __register_frame(entry: *const u8);
    pub(super) fn __deregister_frame(entry: *const u8);
}

/// The CIE and the FDE of one function, and a terminator.
#[derive(Debug)]
pub(super) struct Description {
    /// Words, for their alignment.
    words: Box<[u64]>,
    /// Where in them the FDE starts.
    entry: usize,
    /// The function's address.
    pub address: usize,
}

impl Description {
    pub fn new(frame: &Frame, code: usize) -> Self {
        let (writer, base) = (EndianVec::new(NativeEndian), Address::Constant(code as u64));
        let frames = std::slice::from_ref(frame);
        let bytes = write_eh_frame(writer, frames, base, DW_EH_PE_absptr).into_vec();

        // Each entry starts with its length, less those four bytes, and is padded to whole words.
        let entry = (u32::from_ne_bytes([0, 1, 2, 3].map(|at| bytes[at])) as usize + 4) / 8;
        let word = |bytes: &[u8]| u64::from_ne_bytes(std::array::from_fn(|at| bytes[at]));
        Self {
            words: bytes.chunks_exact(8).map(word).chain([0]).collect(),
            entry,
            address: code + frame.range.start,
        }
    }

    pub fn entry(&self) -> *const u8 {
        self.words[self.entry..].as_ptr().cast()
    }

    pub fn entry_mut(&mut self) -> *mut u64 {
        self.words[self.entry..].as_mut_ptr()
    }
}
