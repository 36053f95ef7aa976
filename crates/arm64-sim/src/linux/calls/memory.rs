//! The heap, and anonymous mappings.

use std::ops::Range;

use arm64_asm::Feature;

use super::caller::{Caller, Errno, Outcome, require};
use crate::Protection;
use crate::memory::pages::{PAGE, PageError, PageUse};

/// Where mappings go, from the top down. The stack is above, and the program below.
const MAPPINGS: Range<u64> = 0x100_0000_0000..0x7f00_0000_0000;
/// Nothing is mapped below this, so that null pointers fault.
const LOWEST_FIXED: u64 = 0x1_0000;

const MAP_TYPE: i32 = 0xf;
const MAP_SHARED: i32 = 1;
const MAP_SHARED_VALIDATE: i32 = 3;
const MAP_FIXED: i32 = 0x10;
const MAP_ANONYMOUS: i32 = 0x20;
const MAP_FIXED_NOREPLACE: i32 = 0x10_0000;

const PROT_READ: i32 = 1;
const PROT_WRITE: i32 = 2;
const PROT_EXEC: i32 = 4;
const PROT_BTI: i32 = 0x10;

pub(super) struct Mappings {
    /// Its end is the program's break.
    heap: Range<u64>,
    /// Where the search for room begins. Higher gaps were too small for an earlier mapping.
    top: u64,
}

impl Mappings {
    pub fn new(heap: u64) -> Self {
        Self {
            heap: heap..heap,
            top: MAPPINGS.end,
        }
    }

    /// Gives the new break, which is the old one if it cannot be moved.
    pub fn brk(&mut self, caller: &mut Caller, end: u64) -> u64 {
        if !(self.heap.start..1 << 48).contains(&end) {
            return self.heap.end;
        }
        let [old, new] = [self.heap.end, end].map(|it| it.next_multiple_of(PAGE));
        let change = old.min(new)..old.max(new);
        let memory = caller.sim.pages(&change);
        let is_moved = change.is_empty()
            || match new > old {
                true => {
                    memory.last_in(&change).is_none()
                        && memory.map_pages(change, PageUse::DATA).is_ok()
                }
                false => memory.unmap_pages(change).is_ok(),
            };
        if is_moved {
            self.heap.end = end;
        }
        self.heap.end
    }

    pub fn mmap(
        &mut self,
        caller: &mut Caller,
        address: u64,
        length: u64,
        protection: i32,
        flags: i32,
        offset: u64,
    ) -> Outcome {
        require(flags & MAP_ANONYMOUS != 0, Errno::ENOSYS)?;
        // With one process, shared memory is as good as private.
        let has_type = (MAP_SHARED..=MAP_SHARED_VALIDATE).contains(&(flags & MAP_TYPE));
        require(has_type && length != 0 && offset % PAGE == 0, Errno::EINVAL)?;
        let is_free = |range: &Range<u64>| caller.sim.memory().last_in(range).is_none();
        let range = if flags & (MAP_FIXED | MAP_FIXED_NOREPLACE) != 0 {
            let range = pages(address, length)?;
            require(address >= LOWEST_FIXED, Errno::EACCES)?;
            let may_replace = flags & MAP_FIXED_NOREPLACE == 0;
            require(may_replace || is_free(&range), Errno::EEXIST)?;
            range
        } else {
            let hinted = pages(address / PAGE * PAGE, length).ok();
            let is_usable = |it: &Range<u64>| it.start >= LOWEST_FIXED && it.end <= MAPPINGS.end;
            match hinted.filter(is_usable).filter(is_free) {
                Some(range) => range,
                None => self.find_room(caller, pages(0, length)?.end)?,
            }
        };
        let memory = caller.sim.pages(&range);
        (memory.map_pages(range.clone(), usage(protection))).map_err(errno)?;
        Ok(range.start)
    }

    fn find_room(&mut self, caller: &Caller, size: u64) -> Outcome<Range<u64>> {
        let below = |mut end: u64| loop {
            let start = end.checked_sub(size).filter(|&it| it >= MAPPINGS.start)?;
            match caller.sim.memory().last_in(&(start..end)) {
                Some(taken) => end = taken / PAGE * PAGE,
                None => return Some(start..end),
            }
        };
        let room = (below(self.top).or_else(|| below(MAPPINGS.end))).ok_or(Errno::ENOMEM)?;
        self.top = room.end;
        Ok(room)
    }

    pub fn munmap(&mut self, caller: &mut Caller, address: u64, length: u64) -> Outcome {
        let range = pages(address, length).map_err(|_| Errno::EINVAL)?;
        require(length != 0, Errno::EINVAL)?;
        (caller.sim.pages(&range).unmap_pages(range.clone())).map_err(errno)?;
        self.top = self.top.max(range.end.min(MAPPINGS.end));
        Ok(0)
    }
}

pub(super) fn mprotect(caller: &mut Caller, address: u64, length: u64, protection: i32) -> Outcome {
    let range = pages(address, length)?;
    let mut known = PROT_READ | PROT_WRITE | PROT_EXEC;
    if caller.sim.target().features().contains(Feature::Bti) {
        known |= PROT_BTI;
    }
    require(protection & !known == 0, Errno::EINVAL)?;
    if length != 0 {
        let memory = caller.sim.pages(&range);
        (memory.protect_pages(range, usage(protection))).map_err(errno)?;
    }
    Ok(0)
}

pub(super) fn madvise(caller: &mut Caller, address: u64, length: u64, advice: i32) -> Outcome {
    const MADV_DONTNEED: i32 = 4;
    let range = pages(address, length)?;
    match advice {
        MADV_DONTNEED if length != 0 => {
            (caller.sim.pages(&range).discard_pages(range)).map_err(errno)?;
        }
        // These concern only paging, huge pages and core dumps.
        0..=4 | 8 | 14..=17 => {}
        _ => return Err(Errno::EINVAL),
    }
    Ok(0)
}

/// The pages that hold `length` bytes from the page at `address`.
fn pages(address: u64, length: u64) -> Outcome<Range<u64>> {
    require(address % PAGE == 0, Errno::EINVAL)?;
    let end = address.saturating_add(length);
    require(end <= 1 << 48, Errno::ENOMEM)?;
    Ok(address..end.next_multiple_of(PAGE))
}

fn usage(flags: i32) -> PageUse {
    let has = |flag| flags & flag != 0;
    PageUse {
        protection: protection(has(PROT_READ), has(PROT_WRITE), has(PROT_EXEC)),
        has_landing_pads: has(PROT_BTI),
    }
}

/// What may be written or executed may also be read, as on most processors.
pub(in crate::linux) fn protection(read: bool, write: bool, execute: bool) -> Protection {
    match (write, execute) {
        (true, true) => Protection::ReadWriteExecute,
        (true, false) => Protection::ReadWrite,
        (false, true) => Protection::ReadExecute,
        (false, false) if read => Protection::Read,
        (false, false) => Protection::None,
    }
}

fn errno(error: PageError) -> Errno {
    match error {
        PageError::NoMemory | PageError::Unmapped => Errno::ENOMEM,
        PageError::Foreign => Errno::EACCES,
    }
}
