//! Linux and Android: one anonymous file, mapped once to be written and once to be executed.
//!
//! Changing a page's protection instead would stop the other functions on it.

#[cfg(any(target_os = "android", test))]
mod android;
mod emulator;
mod file;
pub(super) mod fork;
#[cfg(all(feature = "perf", target_os = "linux"))]
pub(super) mod segment;

use std::ffi::c_int;
use std::fs::File;
use std::ops::Range;
use std::ptr;

use super::posix::Mapping;
pub(crate) use super::posix::page_size;
use crate::Error;

/// From `asm/mman.h`. The libc crate has it only for some targets.
const PROT_BTI: c_int = 0x10;
const EXECUTABLE: c_int = libc::PROT_READ | libc::PROT_EXEC;

#[derive(Debug)]
pub(crate) struct Pages {
    writable: Mapping,
    executable: Mapping,
    len: usize,
    protection: c_int,
    /// [`fork::generation`] when the memory was made. In a later one, another process may have it.
    generation: u64,
    /// Only kept where flushing needs it: a daemon may close descriptors that are not its own.
    file_to_remap: Option<File>,
}

impl Pages {
    pub fn reserve(len: usize, guarded: bool) -> Result<Self, Error> {
        let protection = EXECUTABLE | if guarded { PROT_BTI } else { 0 };
        let pages = Self::new(len, protection, emulator::ignores_flushes()?)?;
        // Not in `new`: the test for an emulator comes first, as QEMU 7.2 cannot execute a segment.
        #[cfg(all(feature = "perf", target_os = "linux"))]
        if segment::are_wanted() {
            let mut pages = pages;
            return pages.move_to_copy(std::iter::empty()).map(|()| pages);
        }
        Ok(pages)
    }

    fn new(len: usize, protection: c_int, remaps: bool) -> Result<Self, Error> {
        let generation = fork::generation();
        let (file, writable) = file::create(len)?;
        Ok(Self {
            executable: file::map_executable(&file, len, protection)?,
            writable,
            len,
            protection,
            generation,
            file_to_remap: remaps.then_some(file),
        })
    }

    pub fn start(&self) -> *const u8 {
        self.executable.at(0)
    }

    pub fn is_guarded(&self) -> bool {
        self.protection & PROT_BTI != 0
    }

    /// The file is sparse, and gets its pages as they are written.
    pub fn commit(&mut self, _: Range<usize>) -> Result<(), Error> {
        Ok(())
    }

    pub fn release(&mut self, range: Range<usize>) {
        // The other process may still have code there.
        if self.generation == fork::generation() {
            let start = self.writable.at(range.start).cast();
            // SAFETY: the pages are ours and hold no code. If this fails, they merely stay.
            unsafe { libc::madvise(start, range.len(), libc::MADV_REMOVE) };
        }
    }

    /// After a fork, parent and child each move to a copy of the file before they first write.
    pub fn make_private(
        &mut self,
        in_use: impl Iterator<Item = Range<usize>>,
    ) -> Result<(), Error> {
        match self.generation == fork::generation() {
            true => Ok(()),
            false => self.move_to_copy(in_use),
        }
    }

    fn move_to_copy(&mut self, in_use: impl Iterator<Item = Range<usize>>) -> Result<(), Error> {
        let generation = fork::generation();
        let copy_to = |new: &Mapping| {
            for range in in_use {
                let (from, to) = (self.writable.at(range.start), new.at(range.start));
                // SAFETY: the range is inside both mappings, and nobody writes the old one any more.
                unsafe { ptr::copy_nonoverlapping(from, to, range.len()) };
            }
        };
        #[cfg(all(feature = "perf", target_os = "linux"))]
        if segment::are_wanted() && self.file_to_remap.is_none() {
            self.writable = segment::replace(&self.executable, self.len, self.protection, copy_to)?;
            self.generation = generation;
            return Ok(());
        }
        let (file, writable) = file::create(self.len)?;
        copy_to(&writable);
        file::remap(&file, &self.executable, 0..self.len, self.protection)?;
        self.file_to_remap = self.file_to_remap.is_some().then_some(file);
        (self.writable, self.generation) = (writable, generation);
        Ok(())
    }

    pub fn with_writable<T>(&mut self, write: impl FnOnce(*mut u8) -> T) -> T {
        write(self.writable.at(0))
    }

    pub fn flush(&self, range: Range<usize>) -> Result<(), Error> {
        let [written, executable] = [&self.writable, &self.executable].map(|m| m.at(range.start));
        // SAFETY: the range is inside both mappings.
        unsafe { arm64_cpu::flush_instruction_cache(written, executable, range.len()) }?;
        let Some(file) = &self.file_to_remap else {
            return Ok(());
        };
        let page = page_size();
        let pages = range.start / page * page..range.end.next_multiple_of(page);
        file::remap(file, &self.executable, pages, self.protection)
    }
}

/// See membarrier(2). These commands came with Linux 4.16.
pub(super) fn synchronize_threads() -> bool {
    const PRIVATE_EXPEDITED_SYNC_CORE: c_int = 1 << 5;
    const REGISTER_PRIVATE_EXPEDITED_SYNC_CORE: c_int = 1 << 6;

    #[cfg(target_os = "android")]
    if !android::allows_membarrier() {
        return false;
    }
    // SAFETY: these commands touch no memory.
    let run = |command: c_int| unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 };

    // The first fails until the process has registered.
    run(PRIVATE_EXPEDITED_SYNC_CORE)
        || (run(REGISTER_PRIVATE_EXPEDITED_SYNC_CORE) && run(PRIVATE_EXPEDITED_SYNC_CORE))
}

// QEMU ignores `MADV_REMOVE`, so this runs on the usual host, where it reaches a real kernel.
#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use super::*;

    #[test]
    fn released_pages_go_back_to_the_system() {
        let page = page_size();
        let mut pages = Pages::new(3 * page, EXECUTABLE, false).unwrap();
        // SAFETY: the pages are writable and ours alone.
        pages.with_writable(|start| unsafe { start.write_bytes(1, 3 * page) });
        pages.release(page..2 * page);
        let mut are_resident = [0_u8; 3];
        // SAFETY: the pages are mapped, and there is a byte for each.
        unsafe { libc::mincore(pages.start() as *mut _, 3 * page, are_resident.as_mut_ptr()) };
        assert_eq!(are_resident, [1, 0, 1]);
    }
}
