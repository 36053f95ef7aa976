//! The spans of memory that were used last. An access inside one needs no other check.

use std::cell::Cell;
use std::ops::Range;
use std::ptr;

use super::Access;

/// Guest addresses that are contiguous in the host.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub start: u64,
    pub size: u64,
    pub host: u64,
}

impl Span {
    /// Where `size` bytes at `address` are, if all are inside.
    #[inline(always)]
    pub fn find(&self, address: u64, size: usize) -> Option<*mut u8> {
        let offset = address.wrapping_sub(self.start);
        (offset < self.size && size as u64 <= self.size - offset)
            .then(|| ptr::with_exposed_provenance_mut((self.host + offset) as usize))
    }
}

/// The entry that an instruction used last. It is only a guess, so it never has to be reset.
#[derive(Default)]
pub(crate) struct Hint(Cell<u8>);

const ENTRIES: usize = 32;
const PAGES: usize = 256;
/// Fast accesses have 1, 2, 4 and so on up to 64 bytes.
const SIZES: usize = 7;

/// The spans for one kind of access. Any span may be in any entry.
struct Side {
    starts: [u64; ENTRIES],
    hosts: [u64; ENTRIES],
    /// For each size of access, at how many offsets it fits. The first are the spans' sizes.
    limits: [[u64; ENTRIES]; SIZES],
    /// All ones for the simulator's stack, and otherwise zero.
    stack_masks: [u64; ENTRIES],
    /// By a hash of a page, the entry that was last used for it.
    by_page: [u8; PAGES],
    /// How many spans have been inserted since the last flush.
    inserted: usize,
}

impl Side {
    const EMPTY: Self = Self {
        starts: [0; ENTRIES],
        hosts: [0; ENTRIES],
        limits: [[0; ENTRIES]; SIZES],
        stack_masks: [0; ENTRIES],
        by_page: [0; PAGES],
        inserted: 0,
    };

    #[inline(always)]
    fn span(&self, entry: usize) -> Span {
        Span {
            start: self.starts[entry],
            size: self.limits[0][entry],
            host: self.hosts[entry],
        }
    }

    fn used(&self) -> Range<usize> {
        0..self.inserted.min(ENTRIES)
    }

    #[cold]
    #[inline(never)]
    fn search(&mut self, address: u64, size: usize) -> Option<*mut u8> {
        let look = |entry| Some((entry, self.span(entry).find(address, size)?));
        let (entry, found) = self.used().find_map(look)?;
        self.by_page[page_hash(address)] = entry as u8;
        Some(found)
    }
}

#[inline(always)]
fn page_hash(address: u64) -> usize {
    ((address >> 12).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - PAGES.ilog2())) as usize
}

pub(super) struct Tlb {
    sides: [Side; 2],
    /// Whether the last guess that failed has been given another hint.
    pub has_new_hint: bool,
}

impl Default for Tlb {
    fn default() -> Self {
        Self {
            sides: [Side::EMPTY; 2],
            has_new_hint: false,
        }
    }
}

impl Tlb {
    pub fn flush(&mut self) {
        for side in self.sides.iter_mut().filter(|side| side.inserted != 0) {
            (side.limits, side.inserted) = (Side::EMPTY.limits, 0);
        }
    }

    #[inline(always)]
    fn side(&mut self, access: Access) -> &mut Side {
        &mut self.sides[usize::from(access == Access::Write)]
    }

    /// Keeps `span`, in which `address` has been accessed, in place of the oldest.
    pub fn insert(&mut self, address: u64, span: Span, access: Access, is_stack: bool) {
        let side = self.side(access);
        let same = side.used().find(|&entry| side.starts[entry] == span.start);
        let entry = same.unwrap_or(side.inserted % ENTRIES);
        side.inserted += usize::from(same.is_none());
        (side.starts[entry], side.hosts[entry]) = (span.start, span.host);
        for (logarithm, limits) in side.limits.iter_mut().enumerate() {
            limits[entry] = span.size.saturating_sub((1 << logarithm) - 1);
        }
        side.stack_masks[entry] = u64::from(is_stack).wrapping_neg();
        side.by_page[page_hash(address)] = entry as u8;
    }

    #[inline(always)]
    pub fn find(&mut self, address: u64, size: usize, access: Access) -> Option<*mut u8> {
        let side = self.side(access);
        let entry = usize::from(side.by_page[page_hash(address)]) % ENTRIES;
        (side.span(entry).find(address, size)).or_else(|| side.search(address, size))
    }

    /// Where `size` bytes are, if the hint's span has them and they are not on the stack below
    /// `floor`. If it has not, the hint becomes the page's. This calls nothing.
    #[inline(always)]
    pub fn guess(
        &mut self,
        hint: &Hint,
        address: u64,
        size: usize,
        floor: u64,
        access: Access,
    ) -> Option<*mut u8> {
        let (side, entry) = (self.side(access), usize::from(hint.0.get()) % ENTRIES);
        let offset = address.wrapping_sub(side.starts[entry]);
        if offset >= side.limits[size.next_power_of_two().ilog2() as usize][entry] {
            let of_page = side.by_page[page_hash(address)];
            self.has_new_hint = hint.0.replace(of_page) != of_page;
            return None;
        }
        (address >= floor & side.stack_masks[entry])
            .then(|| ptr::with_exposed_provenance_mut((side.hosts[entry] + offset) as usize))
    }
}
