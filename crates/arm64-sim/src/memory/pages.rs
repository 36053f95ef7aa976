//! The pages that a program maps for itself, and may unmap or protect in any pieces.
//!
//! The address space is divided into chunks, each with one buffer while a page of it is in use.
//! Neighbouring pages of a chunk that are alike form one region, so a heap that grows in small
//! steps takes one entry of the TLB. The pages of a chunk that are not mapped hold zeros.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::layout::region_range;
use super::{Backing, Buffer, Memory, Protection, Region};

pub(crate) const PAGE: u64 = 4096;
const CHUNK: u64 = 64 << 20;
/// 16 GiB in all.
const MOST_CHUNKS: usize = 256;
/// Linux's default for `vm.max_map_count`.
const MOST_REGIONS: usize = 65530;

/// The buffers by the numbers of their chunks. The regions own them.
pub(super) type Chunks = BTreeMap<u64, Weak<Buffer>>;

/// How a page may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageUse {
    pub protection: Protection,
    /// Whether an indirect branch into it needs a landing pad.
    pub has_landing_pads: bool,
}

impl PageUse {
    pub const DATA: Self = Self {
        protection: Protection::ReadWrite,
        has_landing_pads: false,
    };
}

/// Why pages were left as they were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageError {
    /// There is no memory, or no page can have such an address.
    NoMemory,
    /// Some of the pages are not mapped.
    Unmapped,
    /// The range touches the stack, or a region that the simulator's user has made.
    Foreign,
}

/// The ranges here are not empty, and start and end at multiples of [`PAGE`]. Memory is not shared.
impl Memory {
    /// Puts zeros in place of what is in `range`.
    pub fn map_pages(&mut self, range: Range<u64>, usage: PageUse) -> Result<(), PageError> {
        region_range(range.start, (range.end - range.start) as usize)
            .map_err(|_| PageError::NoMemory)?;
        let _buffers = self.prepare(&range, usage)?;
        self.unmap_pages(range.clone())?;
        self.add_pages(range.clone(), usage);
        self.merge_around(&range);
        Ok(())
    }

    /// Removes whatever pages are in `range`.
    pub fn unmap_pages(&mut self, range: Range<u64>) -> Result<(), PageError> {
        self.require_own(&range)?;
        let is_cut_in_two = (self.region_at(range.start))
            .is_some_and(|(start, region)| start < range.start && range.end < region.end);
        if is_cut_in_two && self.regions.len() >= MOST_REGIONS {
            return Err(PageError::NoMemory);
        }
        for start in self.isolate(&range) {
            // The last region of a chunk takes its buffer with it.
            if matches!(&self.regions[&start].backing,
                Backing::Host { buffer: Some(buffer), .. } if Arc::strong_count(buffer) > 1)
            {
                self.clear(start);
            }
            self.remove(start);
        }
        self.coherence.forget(range);
        Ok(())
    }

    /// Changes how the pages of `range` may be used, and keeps their bytes.
    pub fn protect_pages(&mut self, range: Range<u64>, usage: PageUse) -> Result<(), PageError> {
        self.require_mapped(&range)?;
        let _buffers = self.prepare(&range, usage)?;
        for start in self.isolate(&range) {
            let region = self.regions.get_mut(&start).expect("it was just listed");
            if let Backing::Sparse(_) = region.backing {
                let end = region.end;
                self.remove(start);
                self.add_pages(start..end, usage);
            } else {
                (region.protection, region.pages) = (usage.protection, Some(usage));
            }
        }
        self.merge_around(&range);
        self.tlb.flush();
        Ok(())
    }

    /// Fills the pages of `range` with zeros.
    pub fn discard_pages(&mut self, range: Range<u64>) -> Result<(), PageError> {
        self.require_mapped(&range)?;
        self.require_own(&range)?;
        for start in self.isolate(&range) {
            self.clear(start);
        }
        self.merge_around(&range);
        self.coherence.forget(range);
        Ok(())
    }

    /// The start of the highest region that overlaps `range`, if any does.
    pub fn last_in(&self, range: &Range<u64>) -> Option<u64> {
        self.overlapping(range).next().map(|(start, _)| start)
    }

    /// Lets code run on the stack, as the trampolines of gcc's nested functions do.
    pub fn make_stack_executable(&mut self) {
        let stack = self.regions.get_mut(&self.stack_start);
        stack.expect("it is never unmapped").protection = Protection::ReadWriteExecute;
        self.tlb.flush();
    }

    /// From the highest down.
    fn overlapping(&self, range: &Range<u64>) -> impl Iterator<Item = (u64, &Region)> {
        let below = self.regions.range(..range.end).rev();
        (below.map(|(&start, region)| (start, region))).take_while(|(_, it)| it.end > range.start)
    }

    fn require_own(&self, range: &Range<u64>) -> Result<(), PageError> {
        match self.overlapping(range).all(|(_, it)| it.pages.is_some()) {
            true => Ok(()),
            false => Err(PageError::Foreign),
        }
    }

    fn require_mapped(&self, range: &Range<u64>) -> Result<(), PageError> {
        let mut lowest = range.end;
        for (start, region) in self.overlapping(range) {
            if region.end < lowest {
                break;
            }
            lowest = start;
        }
        match lowest <= range.start {
            true => Ok(()),
            false => Err(PageError::Unmapped),
        }
    }

    /// Does all that may fail before `range` gets this use, and gives the buffers that it needs.
    fn prepare(
        &mut self,
        range: &Range<u64>,
        usage: PageUse,
    ) -> Result<Vec<Arc<Buffer>>, PageError> {
        self.require_own(range)?;
        if self.regions.len() >= MOST_REGIONS {
            return Err(PageError::NoMemory);
        }
        if usage.protection == Protection::None {
            return Ok(Vec::new());
        }
        let numbers = range.start / CHUNK..range.end.div_ceil(CHUNK);
        numbers.map(|number| self.chunk(number)).collect()
    }

    fn chunk(&mut self, number: u64) -> Result<Arc<Buffer>, PageError> {
        if let Some(buffer) = self.chunks.get(&number).and_then(Weak::upgrade) {
            return Ok(buffer);
        }
        self.chunks.retain(|_, buffer| buffer.strong_count() > 0);
        if self.chunks.len() == MOST_CHUNKS {
            return Err(PageError::NoMemory);
        }
        let buffer = Arc::new(Buffer::new(CHUNK as usize).map_err(|_| PageError::NoMemory)?);
        self.chunks.insert(number, Arc::downgrade(&buffer));
        Ok(buffer)
    }

    /// Maps a free range that has been [prepared](Self::prepare). A mere reservation gets no buffer.
    fn add_pages(&mut self, range: Range<u64>, usage: PageUse) {
        let mut start = range.start;
        while start < range.end {
            let (end, backing) = if usage.protection == Protection::None {
                (range.end, Backing::Sparse(Default::default()))
            } else {
                let buffer = self.chunk(start / CHUNK).expect("it is prepared");
                let host = buffer.address() + start % CHUNK;
                let end = range.end.min((start + 1).next_multiple_of(CHUNK));
                (end, Backing::host(host, Some(buffer)))
            };
            self.insert_pages(start..end, usage, backing);
            start = end;
        }
    }

    fn insert_pages(&mut self, range: Range<u64>, usage: PageUse, backing: Backing) {
        let start = range.start;
        (self.insert(range, usage.protection, backing)).expect("the range is free");
        self.regions.get_mut(&start).expect("it is new").pages = Some(usage);
    }

    /// Splits the regions that cross the ends of `range`, and gives the starts of those inside.
    fn isolate(&mut self, range: &Range<u64>) -> Vec<u64> {
        self.split_at(range.start);
        self.split_at(range.end);
        let inside = self.regions.range(range.clone());
        inside.map(|(&start, _)| start).collect()
    }

    fn split_at(&mut self, address: u64) {
        let before = self.regions.range_mut(..address).next_back();
        let Some((&start, lower)) = before.filter(|(_, region)| region.end > address) else {
            return;
        };
        let backing = match &lower.backing {
            Backing::Host {
                start: host,
                buffer,
            } => Backing::host(host + (address - start), buffer.clone()),
            Backing::Sparse(_) => Backing::Sparse(Default::default()),
        };
        let upper = Region { backing, ..*lower };
        lower.end = address;
        self.regions.insert(address, upper);
        self.tlb.flush();
    }

    fn merge_around(&mut self, range: &Range<u64>) {
        let starts = self.regions.range(range.start..=range.end);
        for start in Vec::from_iter(starts.map(|(&start, _)| start)) {
            self.merge_at(start);
        }
    }

    /// Makes one region of the two that meet at `address`, if they are alike.
    fn merge_at(&mut self, address: u64) {
        let mut around = self.regions.range_mut(..=address).rev();
        let (Some((&start, upper)), Some((_, lower))) = (around.next(), around.next()) else {
            return;
        };
        let is_contiguous = match (&lower.backing, &upper.backing) {
            (Backing::Host { .. }, Backing::Host { .. }) => address % CHUNK != 0,
            (Backing::Sparse(_), Backing::Sparse(_)) => true,
            _ => false,
        };
        let are_alike = lower.pages.is_some() && lower.pages == upper.pages;
        if (lower.end, start) == (address, address) && is_contiguous && are_alike {
            lower.end = upper.end;
            self.regions.remove(&address);
            self.tlb.flush();
        }
    }
}
