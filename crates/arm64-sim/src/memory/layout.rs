//! Where regions go.

use std::collections::BTreeMap;
use std::ops::Range;

use arm64_asm::Code;

use super::space::gap_at;
use super::{Backing, Buffer, Memory, Protection, Region, Space, process};
use crate::Error;

/// The 4 GiB from here on stand for the host: out of a direct branch's reach, as natively.
pub(crate) const HOST_FUNCTIONS: u64 = 0xff00_0000_0000;
/// Where regions may be. AArch64 Linux puts a process's mappings and stacks just below 2^48.
const MAPPABLE: [Range<u64>; 2] = [0..HOST_FUNCTIONS, HOST_FUNCTIONS + (1 << 32)..1 << 48];

/// Where the simulator puts things unless memory is shared. Lower addresses are left to the user.
const CODE: u64 = 0x10_0000_0000;
const DATA: u64 = 0x20_0000_0000;
const STACK_END: u64 = 0x7fff_0000_0000;

/// All code in this much space can reach all other code there with `b` and `bl`.
const CODE_SPACE: u64 = Code::MAX_SIZE as u64;
/// What stays empty after code, so that code which runs off its end does not enter the next.
pub(super) const CODE_MARGIN: u64 = 4;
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
        let shared_code = shared_code.transpose()?;
        let code = shared_code.as_ref().map_or(CODE, Buffer::address);
        let mut memory = Self {
            regions: BTreeMap::new(),
            shared_code,
            has_process_code: false,
            code_space: code_space(code),
            data_space: Space::new(DATA..STACK_END, GUARD, GUARD),
            stack_start: 0,
            stack_size,
            tlb: Default::default(),
            guard_generation: 0,
            coherence: Default::default(),
            #[cfg(feature = "linux")]
            chunks: Default::default(),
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
        let (below, stack) = (
            Backing::host(host, Some(buffer.into())),
            Backing::host(host + GUARD, None),
        );
        memory.insert(guard..guard + GUARD, Protection::None, below)?;
        memory.insert(memory.stack(), Protection::ReadWrite, stack)?;
        Ok(memory)
    }

    /// Lets the code of the whole process run. Memory must be shared.
    pub fn map_process_code(&mut self) {
        let near = process::near();
        let backing = Backing::host(near.start, None);
        (self.insert(near, Protection::ReadExecute, backing)).expect("buffers do not overlap");
        self.has_process_code = true;
    }

    pub fn map(&mut self, address: u64, size: usize, protection: Protection) -> Result<(), Error> {
        let range = region_range(address, size)?;
        let buffer = Buffer::new(size)?;
        self.insert(
            range,
            protection,
            Backing::host(buffer.address(), Some(buffer.into())),
        )
    }

    /// Maps a region with [`Protection::None`], which takes no memory until the host writes it.
    pub fn map_guard(&mut self, address: u64, size: usize) -> Result<(), Error> {
        let range = region_range(address, size)?;
        self.insert(range, Protection::None, Backing::Sparse(Default::default()))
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
        if self.shared_code.is_none() {
            let room = (self.data_space).place(&self.regions, size as u64, alignment as u64);
            let start = room.ok_or_else(too_large)?;
            return self.map(start, size, protection).map(|()| start);
        }
        let buffer = Buffer::new(size.checked_add(alignment).ok_or_else(too_large)?)?;
        let start = buffer.address().next_multiple_of(alignment as u64);
        self.insert(
            start..start + size as u64,
            protection,
            Backing::host(start, Some(buffer.into())),
        )?;
        Ok(start)
    }

    /// Maps room for code, near the other code if it fits there.
    pub fn allocate_code(&mut self, size: usize, alignment: usize) -> Result<u64, Error> {
        if size == 0 {
            return Err(Error::Empty);
        }
        let protection = Protection::ReadExecute;
        let room = (self.code_space).place(&self.regions, size as u64, alignment as u64);
        let Some(start) = room else {
            return self.allocate(size, alignment, protection);
        };
        match self.shared_code {
            Some(_) => self.insert(
                start..start + size as u64,
                protection,
                Backing::host(start, None),
            ),
            None => self.map(start, size, protection),
        }?;
        Ok(start)
    }

    /// Removes the region that starts at `start`, and gives its addresses.
    pub fn unmap(&mut self, start: u64) -> Result<Range<u64>, Error> {
        let is_of_process = self.has_process_code && start == process::near().start;
        if is_of_process || start == self.stack_start || start == self.stack_start - GUARD {
            return Err(Error::NoRegion(start));
        }
        let range = self.remove(start).ok_or(Error::NoRegion(start))?;
        self.coherence.forget(range.clone());
        Ok(range)
    }

    pub(super) fn remove(&mut self, start: u64) -> Option<Range<u64>> {
        let region = self.regions.remove(&start)?;
        let (range, gap) = (start..region.end, gap_at(&self.regions, start));
        self.code_space.join(&gap, &range);
        self.data_space.join(&gap, &range);
        self.tlb.flush();
        Some(range)
    }

    pub(super) fn insert(
        &mut self,
        range: Range<u64>,
        protection: Protection,
        backing: Backing,
    ) -> Result<(), Error> {
        let last = self.regions.range(..range.end).next_back();
        if let Some((&start, _)) = last.filter(|(_, region)| region.end > range.start) {
            return Err(Error::Overlap(start));
        }
        let gap = gap_at(&self.regions, range.start);
        self.code_space.split(&gap, &range);
        self.data_space.split(&gap, &range);
        let region = Region::new(range.end, protection, backing);
        self.regions.insert(range.start, region);
        self.tlb.flush();
        Ok(())
    }
}

/// Room for code from `start` on.
pub(super) fn code_space(start: u64) -> Space {
    let alignment = Buffer::ALIGNMENT as u64;
    Space::new(start..start + CODE_SPACE, CODE_MARGIN, alignment)
}

/// The addresses of a region that the user asks for.
pub(super) fn region_range(address: u64, size: usize) -> Result<Range<u64>, Error> {
    let end = address.saturating_add(size as u64);
    let fits = |range: &Range<u64>| range.start <= address && end <= range.end;
    if address % Buffer::ALIGNMENT as u64 != 0 || !MAPPABLE.iter().any(fits) {
        return Err(Error::BadRegion { address, size });
    }
    if size == 0 {
        return Err(Error::Empty);
    }
    Ok(address..end)
}
