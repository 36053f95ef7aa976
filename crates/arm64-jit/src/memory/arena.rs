//! One reserved range of addresses, and the code in it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use super::blocks::{Blocks, block_size};
use super::holes::{GRANULE, Holes};
use super::{Options, Usage};
use crate::Error;
use crate::os::{self, Lock, Pages};

#[derive(Debug)]
pub(crate) struct Arena {
    pages: Pages,
    holes: Holes,
    blocks: Blocks,
    capacity: usize,
    used: usize,
}

impl Arena {
    pub(super) fn new(options: Options) -> Result<Self, Error> {
        let block = block_size(os::page_size());
        let capacity = options.capacity.next_multiple_of(block);
        let pages = Pages::reserve(capacity, options.guarded)?;
        let start = pages.start().addr();
        Ok(Self {
            pages,
            holes: Holes::new(start..start + capacity),
            blocks: Blocks::new(capacity, block),
            capacity,
            used: 0,
        })
    }

    pub(super) fn usage(&self) -> Usage {
        Usage {
            used: self.used,
            committed: self.blocks.committed_bytes(),
            capacity: self.capacity,
        }
    }

    pub(super) fn is_guarded(&self) -> bool {
        self.pages.is_guarded()
    }

    pub(super) fn holds(&self, address: u64) -> bool {
        (address as usize).wrapping_sub(self.pages.start().addr()) < self.capacity
    }

    /// The offsets of `size` committed bytes that hold no code.
    fn allocate(&mut self, size: usize, alignment: usize) -> Result<Range<usize>, Error> {
        let addresses = self.holes.take(size, alignment).ok_or(Error::Full {
            needed: size,
            free: self.capacity - self.used,
        })?;
        let start = self.pages.start().addr();
        let range = addresses.start - start..addresses.end - start;
        if let Some(blocks) = self.blocks.to_commit(&range) {
            (self.pages.commit(blocks)).inspect_err(|_| self.holes.give_back(addresses))?;
        }
        self.blocks.add_user(&range);
        self.used += range.len();
        Ok(range)
    }

    fn free(&mut self, range: Range<usize>) {
        let start = self.pages.start().addr();
        self.holes.give_back(start + range.start..start + range.end);
        (self.blocks).remove_user(&range, |block| self.pages.release(block));
        self.used -= range.len();
    }

    /// Lets `write` change the allocated `range` through a pointer to its start, and then makes
    /// the change visible to instruction fetch.
    fn write(
        &mut self,
        range: Range<usize>,
        write: impl FnOnce(*mut u8) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.pages.make_private(self.blocks.in_use())?;
        (self.pages).with_writable(|start| write(start.wrapping_add(range.start)))?;
        self.pages.flush(range)
    }
}

/// A part of an arena, which is given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Allocation {
    arena: Arc<Lock<Arena>>,
    range: Range<usize>,
    start: *const u8,
    /// The allocation that this is a view of, which then is the one to give the range back.
    whole: Option<Arc<Self>>,
}

// SAFETY: the pointer is into the arena, which this keeps alive and writes only under its lock.
unsafe impl Send for Allocation {}
// SAFETY: as above.
unsafe impl Sync for Allocation {}

impl Allocation {
    /// Finds room for `size` bytes, and has `fill` write them for the address where they will run.
    pub fn new(
        shared: &Arc<Lock<Arena>>,
        size: usize,
        alignment: usize,
        fill: impl FnOnce(&mut [u8], u64) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut arena = shared.lock();
        let range = arena.allocate(size, alignment)?;
        let start = arena.pages.start().wrapping_add(range.start);
        let written = arena.write(range.clone(), |writable| {
            // SAFETY: the bytes are committed and writable, and nobody else has been given them.
            let memory = unsafe { std::slice::from_raw_parts_mut(writable, size) };
            fill(memory, start.addr() as u64)
        });
        written.inspect_err(|_| arena.free(range.clone()))?;
        Ok(Self {
            arena: Arc::clone(shared),
            range,
            start,
            whole: None,
        })
    }

    /// Divides this into parts that are freed one by one. `offsets` are their starts: ascending
    /// multiples of 16, from 0.
    pub fn split(mut self, offsets: &[usize]) -> Vec<Self> {
        let parts = self.parts(offsets, None);
        let whole = std::mem::take(&mut self.range);
        let mut arena = self.arena.lock();
        (parts.iter()).for_each(|part| arena.blocks.add_user(&part.range));
        (arena.blocks).remove_user(&whole, |_| unreachable!("the parts cover the whole"));
        parts
    }

    /// As [`split`](Self::split), but all the memory is freed at once, with the last part.
    pub fn share(self, offsets: &[usize]) -> Vec<Self> {
        let whole = Arc::new(self);
        whole.parts(offsets, Some(&whole))
    }

    fn parts(&self, offsets: &[usize], whole: Option<&Arc<Self>>) -> Vec<Self> {
        let ends = offsets.iter().skip(1).copied().chain([self.range.len()]);
        let part = |(&start, end): (&usize, usize)| {
            assert!(start % GRANULE == 0 && start < end);
            Self {
                arena: Arc::clone(&self.arena),
                range: self.range.start + start..self.range.start + end,
                start: self.start.wrapping_add(start),
                whole: whole.cloned(),
            }
        };
        offsets.iter().zip(ends).map(part).collect()
    }

    /// Where the code runs.
    pub fn start(&self) -> *const u8 {
        self.start
    }

    /// Locks the arena for a series of stores, none of which can then fail for lack of memory.
    pub fn edit(&self) -> Result<Editor<'_>, Error> {
        let mut guard = self.arena.lock();
        let arena = &mut *guard;
        arena.pages.make_private(arena.blocks.in_use())?;
        Ok(Editor {
            arena: guard,
            range: self.range.clone(),
        })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // One that has been split has nothing left.
        if self.whole.is_none() && !self.range.is_empty() {
            self.arena.lock().free(self.range.clone());
        }
    }
}

/// Changes code that other threads may be running.
pub(crate) struct Editor<'a> {
    arena: os::Guard<'a, Arena>,
    range: Range<usize>,
}

impl Editor<'_> {
    /// Replaces the instruction or literal at `offset` in one store.
    pub fn store<T: Word>(&mut self, offset: usize, value: T) -> Result<(), Error> {
        let (start, size) = (self.range.start + offset, size_of::<T>());
        assert!(start % size == 0 && start + size <= self.range.end);
        self.arena.write(start..start + size, |writable| {
            // SAFETY: the place is writable and, as asserted, aligned and in the allocation.
            unsafe { value.store_at(writable) };
            Ok(())
        })
    }
}

/// What the processor stores, and other threads see, all at once.
pub(crate) trait Word: Copy {
    /// # Safety
    ///
    /// `place` must be writable and aligned.
    unsafe fn store_at(self, place: *mut u8);
}

impl Word for u32 {
    unsafe fn store_at(self, place: *mut u8) {
        // SAFETY: the caller promises it.
        unsafe { AtomicU32::from_ptr(place.cast()) }.store(self.to_le(), Ordering::Release);
    }
}

impl Word for u64 {
    unsafe fn store_at(self, place: *mut u8) {
        // SAFETY: the caller promises it.
        unsafe { AtomicU64::from_ptr(place.cast()) }.store(self.to_le(), Ordering::Release);
    }
}
