//! Memory whose addresses fit in the 47 bits of a NaN box.

use std::cell::Cell;
use std::ops::Deref;

/// Bytes that start as zeros, aligned to 16. Linux on AArch64 gives addresses of 48 bits unless it
/// has a hint, and the other systems at most 47.
#[derive(Debug)]
pub struct LowMemory {
    start: *mut Cell<u8>,
    len: usize,
}

impl LowMemory {
    /// Pages that are not used stay untouched.
    pub fn new(len: usize) -> Self {
        let start = system::allocate(len.max(1));
        assert!(!start.is_null() && start.addr() + len <= 1 << 47);
        let start = start.cast();
        Self { start, len }
    }
}

impl Deref for LowMemory {
    type Target = [Cell<u8>];

    fn deref(&self) -> &[Cell<u8>] {
        // SAFETY: these bytes are allocated and initialised for as long as `self` lives.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl Drop for LowMemory {
    fn drop(&mut self) {
        // SAFETY: `new` has allocated just this, and nothing borrows it any more.
        unsafe { system::free(self.start.cast(), self.len.max(1)) }
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::sync::atomic::{AtomicUsize, Ordering};

    pub fn allocate(len: usize) -> *mut u8 {
        const LARGEST_PAGE: usize = 64 << 10;
        static NEXT: AtomicUsize = AtomicUsize::new(0x23_9000_0000);
        let hint = NEXT.fetch_add(len.next_multiple_of(LARGEST_PAGE), Ordering::Relaxed);
        let hint = std::ptr::without_provenance_mut(hint);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: this makes a new mapping of zeros, which nothing else uses.
        let mapping =
            unsafe { libc::mmap(hint, len, access, libc::MAP_PRIVATE | libc::MAP_ANON, -1, 0) };
        assert_ne!(mapping, libc::MAP_FAILED);
        mapping.cast()
    }

    pub unsafe fn free(start: *mut u8, len: usize) {
        // SAFETY: the caller passes what `allocate` gave.
        unsafe { libc::munmap(start.cast(), len) };
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::alloc::{Layout, alloc_zeroed, dealloc};

    pub fn allocate(len: usize) -> *mut u8 {
        // SAFETY: `len` is not zero.
        unsafe { alloc_zeroed(Layout::from_size_align(len, 16).unwrap()) }
    }

    pub unsafe fn free(start: *mut u8, len: usize) {
        // SAFETY: the caller passes what `allocate` gave.
        unsafe { dealloc(start, Layout::from_size_align(len, 16).unwrap()) }
    }
}
