//! One function's `.eh_frame`, and the unwinder's calls that take it.

use arm64_object::code::CodeFrame;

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
    pub fn new(frame: &CodeFrame, code: usize) -> Self {
        let bytes = frame.to_eh_frame(code as u64);

        // Each entry starts with its length, less those four bytes, and is padded to whole words.
        let entry = (u32::from_le_bytes([0, 1, 2, 3].map(|at| bytes[at])) as usize + 4) / 8;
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
