//! Watchpoints and the ranges of memory hooks. A watched region and a hooked range never enter the
//! TLB, so other accesses cost nothing more.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Access, Memory, untagged};
use crate::Event;

/// Ranges that may overlap, as starts and ends under the logarithm of their size. Of those with
/// about the same size, only the ones that start near an address can hold it.
#[derive(Default)]
struct Ranges(BTreeMap<u32, BTreeSet<(u64, u64)>>);

impl Ranges {
    /// The ranges with about the size of `range`, unless that is empty.
    fn like(&mut self, range: &Range<u64>) -> Option<&mut BTreeSet<(u64, u64)>> {
        let class = range.end.checked_sub(range.start)?.checked_ilog2()?;
        Some(self.0.entry(class).or_default())
    }

    fn overlap(&self, range: &Range<u64>) -> bool {
        self.0.iter().any(|(class, ranges)| {
            let longest = u64::MAX >> (63 - class);
            let near = (range.start.saturating_sub(longest), 0)..(range.end, 0);
            ranges.range(near).rev().any(|&(_, end)| end > range.start)
        })
    }
}

#[derive(Default)]
pub(crate) struct Watchpoints {
    reads: Ranges,
    writes: Ranges,
    /// The first hit of the current instruction.
    pub hit: Option<Event>,
    hooked: Vec<(Range<u64>, Access)>,
    /// The current instruction's accesses that overlap those, with adjacent ones joined.
    pub hooked_accesses: Vec<(Range<u64>, Access)>,
}

impl Watchpoints {
    fn ranges(&mut self, access: Access) -> Option<&mut Ranges> {
        match access {
            Access::Read => Some(&mut self.reads),
            Access::Write => Some(&mut self.writes),
            Access::Execute => None,
        }
    }

    /// The part of `span` around `address` in which nobody wants to know of an access.
    pub(super) fn unwatched_part(
        &self,
        mut span: Range<u64>,
        address: u64,
        access: Access,
    ) -> Option<Range<u64>> {
        for (range, _) in self.hooked.iter().filter(|(_, kind)| *kind == access) {
            if range.end <= address {
                span.start = span.start.max(range.end);
            } else if range.start > address {
                span.end = span.end.min(range.start);
            } else {
                return None;
            }
        }
        (!self.reads.overlap(&span) && !self.writes.overlap(&span)).then_some(span)
    }

    /// Keeps an access for the hooks, and says whether any is on it.
    fn note_for_hooks(&mut self, bytes: &Range<u64>, access: Access) -> bool {
        let overlaps = |(range, kind): &(Range<u64>, Access)| {
            *kind == access && range.start < bytes.end && bytes.start < range.end
        };
        if !self.hooked.iter().any(overlaps) {
            return false;
        }
        let last = (self.hooked_accesses.iter_mut()).rfind(|(_, kind)| *kind == access);
        match last {
            Some((last, _)) if (last.start..=last.end).contains(&bytes.start) => {
                last.end = last.end.max(bytes.end);
            }
            _ => self.hooked_accesses.push((bytes.clone(), access)),
        }
        true
    }

    /// Whether the access is watched or hooked.
    pub fn note(&mut self, address: u64, size: usize, access: Access) -> bool {
        let range = untagged(address)..untagged(address) + size as u64;
        let is_hit = (self.ranges(access)).is_some_and(|ranges| ranges.overlap(&range));
        if is_hit {
            self.hit
                .get_or_insert(Event::Watchpoint { address, access });
        }
        self.note_for_hooks(&range, access) || is_hit
    }

    pub fn remove(&mut self, range: Range<u64>, access: Access) {
        if let Some(ranges) = self.ranges(access).and_then(|all| all.like(&range)) {
            ranges.remove(&(range.start, range.end));
        }
    }
}

impl Memory {
    pub fn hook(&mut self, range: Range<u64>, access: Access) {
        if !range.is_empty() {
            self.watchpoints.hooked.push((range, access));
            self.tlb.flush();
        }
    }

    pub fn unhook(&mut self, range: Range<u64>, access: Access) {
        let (hooked, removed) = (&mut self.watchpoints.hooked, (range, access));
        if let Some(index) = hooked.iter().position(|it| *it == removed) {
            hooked.swap_remove(index);
        }
    }

    pub fn watch(&mut self, range: Range<u64>, access: Access) {
        if let Some(ranges) = (self.watchpoints.ranges(access)).and_then(|all| all.like(&range)) {
            ranges.insert((range.start, range.end));
        }
        self.tlb.flush();
    }
}
