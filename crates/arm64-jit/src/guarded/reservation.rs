//! Addresses that nothing else gets, and that fault until they are made accessible.

use std::io;
use std::ops::Range;

/// They are given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    start: *mut u8,
    size: usize,
}

// SAFETY: this owns the addresses, and the system's calls on them may come from any thread.
unsafe impl Send for Reservation {}
// SAFETY: as above.
unsafe impl Sync for Reservation {}

impl Reservation {
    pub fn new(size: usize) -> io::Result<Self> {
        system::reserve(size).map(|start| Self { start, size })
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn at(&self, offset: usize) -> *mut u8 {
        self.start.wrapping_add(offset)
    }

    /// Makes whole pages readable and writable. They hold zeros, unless they were accessible before.
    pub fn make_accessible(&self, range: Range<usize>) -> io::Result<()> {
        assert!(range.start < range.end && range.end <= self.size);
        // SAFETY: the range is ours, as asserted.
        unsafe { system::make_accessible(self.at(range.start), range.len()) }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        // SAFETY: this owns the addresses.
        unsafe { system::release(self.start, self.size) }
    }
}

#[cfg(unix)]
mod system {
    use std::{io, ptr};

    pub fn reserve(size: usize) -> io::Result<*mut u8> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: without an address, nothing that exists is replaced.
        match unsafe { libc::mmap(ptr::null_mut(), size, libc::PROT_NONE, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(start.cast()),
        }
    }

    pub unsafe fn make_accessible(start: *mut u8, size: usize) -> io::Result<()> {
        // SAFETY: the caller owns the pages.
        match unsafe { libc::mprotect(start.cast(), size, libc::PROT_READ | libc::PROT_WRITE) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    pub unsafe fn release(start: *mut u8, size: usize) {
        // SAFETY: the caller owns the pages.
        unsafe { libc::munmap(start.cast(), size) };
    }
}

#[cfg(windows)]
mod system {
    use std::{io, ptr};

    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_NOACCESS, PAGE_READWRITE, VirtualAlloc,
        VirtualFree,
    };

    pub fn reserve(size: usize) -> io::Result<*mut u8> {
        // SAFETY: without an address, nothing that exists is replaced.
        let start = unsafe { VirtualAlloc(ptr::null(), size, MEM_RESERVE, PAGE_NOACCESS) };
        match start.is_null() {
            true => Err(io::Error::last_os_error()),
            false => Ok(start.cast()),
        }
    }

    pub unsafe fn make_accessible(start: *mut u8, size: usize) -> io::Result<()> {
        // SAFETY: the caller owns the pages.
        match unsafe { VirtualAlloc(start.cast(), size, MEM_COMMIT, PAGE_READWRITE) }.is_null() {
            true => Err(io::Error::last_os_error()),
            false => Ok(()),
        }
    }

    pub unsafe fn release(start: *mut u8, _size: usize) {
        // SAFETY: the caller owns the pages. The size must be zero, which means all of them.
        unsafe { VirtualFree(start.cast(), 0, MEM_RELEASE) };
    }
}

#[cfg(not(any(unix, windows)))]
mod system {
    use std::io;

    pub fn reserve(_: usize) -> io::Result<*mut u8> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub unsafe fn make_accessible(_: *mut u8, _: usize) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub unsafe fn release(_: *mut u8, _: usize) {}
}
