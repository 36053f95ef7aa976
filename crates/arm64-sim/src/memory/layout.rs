//! Where regions go.

use std::collections::BTreeMap;
use std::ops::Range;

use arm64_asm::Code;

use super::{Buffer, Memory, Protection, Region};
use crate::Error;

/// From here on addresses stand for the host: out of a direct branch's reach, as natively.
pub(crate) const HOST_FUNCTIONS: u64 = 0xff00_0000_0000;

/// Where the simulator puts things unless memory is shared. Lower addresses are left to the user.
const CODE: u64 = 0x10_0000_0000;
const DATA: u64 = 0x20_0000_0000;
const STACK_END: u64 = 0x7fff_0000_0000;

/// All code in this much space can reach all other code there with `b` and `bl`.
const CODE_SPACE: u64 = Code::MAX_SIZE as u64;
/// What stays empty below the stack and between allocations, so that an overrun faults.
pub(super) const GUARD: u64 = 1 << 20;

impl Memory {
    /// Memory with nothing but a stack.
    ///
    /// # Safety
    ///
    /// With `is_shared`, every access outside the regions must be one that the host could make.
    pub unsafe fn new(stack_size: usize, is_shared: bool) -> Result<Self, Error> {
        if stack_size as u64 > STACK_END - DATA - GUARD {
            return Err(Error::OutOfMemory(stack_size));
        }
        let stack_size = (stack_size as u64).max(1).next_multiple_of(16);
        let shared_code = is_shared.then(|| Buffer::new(CODE_SPACE as usize));
        let mut memory = Self {
            regions: BTreeMap::new(),
            shared_code: shared_code.transpose()?,
            next_code: 0,
            next_data: DATA,
            stack_start: 0,
            stack_size,
            windows: Default::default(),
            coherence: Default::default(),
            watchpoints: Default::default(),
        };
        let buffer = Buffer::new((GUARD + stack_size) as usize)?;
        let host = buffer.address();
        let guard = match is_shared {
            true => host,
            false => STACK_END - stack_size - GUARD,
        };
        memory.stack_start = guard + GUARD;
        // Neither can be unmapped, so the guard may own the bytes of both.
        memory.insert(guard..guard + GUARD, host, Protection::None, Some(buffer))?;
        memory.insert(memory.stack(), host + GUARD, Protection::ReadWrite, None)?;
        Ok(memory)
    }

    pub fn map(&mut self, address: u64, size: usize, protection: Protection) -> Result<(), Error> {
        let end = address.saturating_add(size as u64);
        if address % Buffer::ALIGNMENT as u64 != 0 || end > HOST_FUNCTIONS {
            return Err(Error::BadRegion { address, size });
        }
        let buffer = Buffer::new(size)?;
        self.insert(address..end, buffer.address(), protection, Some(buffer))
    }

    /// Maps `size` bytes wherever there is room. `alignment` is a power of two.
    pub fn allocate(
        &mut self,
        size: usize,
        alignment: usize,
        protection: Protection,
    ) -> Result<u64, Error> {
        if size == 0 {
            return Err(Error::Empty);
        }
        let too_large = || Error::OutOfMemory(size);
        let buffer = Buffer::new(size.checked_add(alignment).ok_or_else(too_large)?)?;
        let host = buffer.address().next_multiple_of(alignment as u64);
        let mut start = host;
        if self.shared_code.is_none() {
            let room = self.find_room(self.next_data..STACK_END, size as u64 + GUARD, GUARD);
            start = room.ok_or_else(too_large)?;
            self.next_data = start + size as u64 + GUARD;
        }
        self.insert(start..start + size as u64, host, protection, Some(buffer))?;
        Ok(start)
    }

    /// Maps room for code, near the other code if it fits there.
    ///
    /// The search goes on where the last one ended, so that the addresses of freed code stay empty
    /// for long, and a call of it faults.
    pub fn allocate_code(&mut self, size: usize, alignment: usize) -> Result<u64, Error> {
        let base = self.shared_code.as_ref().map_or(CODE, Buffer::address);
        let alignment = alignment.max(Buffer::ALIGNMENT);
        // The gap keeps code that runs off its end from entering the next.
        let padded = size as u64 + 4;
        let search = |from| self.find_room(from..base + CODE_SPACE, padded, alignment as u64);
        let room = search(self.next_code.max(base)).or_else(|| search(base));
        let (Some(start), 1..) = (room, size) else {
            return self.allocate(size, alignment, Protection::ReadExecute);
        };
        match self.shared_code {
            Some(_) => self.insert(
                start..start + size as u64,
                start,
                Protection::ReadExecute,
                None,
            ),
            None => self.map(start, size, Protection::ReadExecute),
        }?;
        self.next_code = start + padded;
        Ok(start)
    }

    /// Removes the region that starts at `start`, and gives its addresses.
    pub fn unmap(&mut self, start: u64) -> Result<Range<u64>, Error> {
        if start == self.stack_start || start == self.stack_start - GUARD {
            return Err(Error::NoRegion(start));
        }
        let region = self.regions.remove(&start).ok_or(Error::NoRegion(start))?;
        self.windows.close();
        self.coherence.forget(start..region.end);
        Ok(start..region.end)
    }

    fn find_room(&self, within: Range<u64>, size: u64, alignment: u64) -> Option<u64> {
        let mut start = within.start.next_multiple_of(alignment);
        while start + size <= within.end {
            match self.overlap(start..start + size) {
                Some((_, end)) => start = (end + 4).next_multiple_of(alignment),
                None => return Some(start),
            }
        }
        None
    }

    /// The start and end of the last region that overlaps `range`.
    fn overlap(&self, range: Range<u64>) -> Option<(u64, u64)> {
        let (&start, region) = self.regions.range(..range.end).next_back()?;
        (region.end > range.start).then_some((start, region.end))
    }

    fn insert(
        &mut self,
        range: Range<u64>,
        host: u64,
        protection: Protection,
        buffer: Option<Buffer>,
    ) -> Result<(), Error> {
        if let Some((start, _)) = self.overlap(range.clone()) {
            return Err(Error::Overlap(start));
        }
        let region = Region {
            end: range.end,
            host,
            protection,
            _buffer: buffer,
        };
        self.regions.insert(range.start, region);
        self.windows.close();
        Ok(())
    }
}
