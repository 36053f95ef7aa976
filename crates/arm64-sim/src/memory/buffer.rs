//! Zeroed host memory.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::Error;

/// Bytes that are only ever reached through raw pointers, so that the host and the guest may both
/// hold some. The system provides the pages of a large buffer as they are touched.
pub(super) struct Buffer {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: this owns its bytes, and gives out only their address.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// What every buffer, and so every region, is aligned to: enough for any atomic access.
    pub const ALIGNMENT: usize = 16;

    pub fn new(size: usize) -> Result<Self, Error> {
        if size == 0 {
            return Err(Error::Empty);
        }
        let refused = || Error::OutOfMemory(size);
        let layout = Layout::from_size_align(size, Self::ALIGNMENT).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        Ok(Self { start, layout })
    }

    /// The host's address of the first byte.
    pub fn address(&self) -> u64 {
        self.start.as_ptr().expose_provenance() as u64
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
