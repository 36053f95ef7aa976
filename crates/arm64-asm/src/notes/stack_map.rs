//! Which slots and registers hold references during a call.
//!
//! Until the code is finished, a stack map is a mark whose tag is the index of a *request*, so it
//! follows its call as a trap site follows its access.

use alloc::vec::Vec;
use core::fmt;
use core::panic::Location;

use crate::buffer::Buffer;
use crate::code::MarkKind;
use crate::operand::RegList;
use crate::parts::narrow;
use crate::{Code, ErrorKind, PatchKind};

/// `adr x30, . + 4`, by which code seems to have called what follows it.
const LINK_TO_NEXT: u32 = 0x1000_003e;

/// How a reference to an object is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum RefSize {
    /// In 64 bits.
    Full,
    /// In 32 bits, which in a register are the low half.
    Compressed,
}

impl RefSize {
    /// 8 or 4.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Full => 8,
            Self::Compressed => 4,
        }
    }
}

/// A reference in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StackSlot {
    /// In bytes from x29: a multiple of the size.
    pub offset: i32,
    /// How the reference is stored.
    pub size: RefSize,
}

/// Where a function has its references while one of its calls is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StackMap<'a> {
    offset: u32,
    full: RegList,
    compressed: RegList,
    slots: &'a [StackSlot],
}

impl<'a> StackMap<'a> {
    /// A map for [`CodeParts`](crate::CodeParts). Of the lists, only the general registers count.
    #[inline]
    pub fn new(offset: usize, full: RegList, compressed: RegList, slots: &'a [StackSlot]) -> Self {
        let general = |list: RegList| RegList::from_masks(list.general_mask(), 0);
        Self {
            offset: narrow(offset),
            full: general(full),
            compressed: general(compressed),
            slots,
        }
    }

    /// Where the call is. It returns to this offset plus 4.
    #[inline]
    pub fn offset(self) -> usize {
        self.offset as usize
    }

    /// The slots, by rising address.
    #[inline]
    pub fn slots(self) -> &'a [StackSlot] {
        self.slots
    }

    /// The registers that hold a reference of this size.
    #[inline]
    pub fn registers(self, size: RefSize) -> RegList {
        match size {
            RefSize::Full => self.full,
            RefSize::Compressed => self.compressed,
        }
    }

    /// Says what is wrong with its contents.
    pub(crate) fn check(self) -> Result<(), &'static str> {
        if !(self.full & self.compressed).is_empty() {
            return Err("a register has both a full and a compressed reference");
        }
        if (self.full | self.compressed).general_mask() >> 29 != 0 {
            return Err("x29 and x30 never hold a reference during a call");
        }
        let mut end = i64::MIN;
        for slot in self.slots {
            let (start, bytes) = (i64::from(slot.offset), slot.size.bytes() as i64);
            if start % bytes != 0 {
                return Err("a slot is not aligned to its size");
            } else if (0..16).contains(&start) {
                return Err("a slot is the saved x29 or the return address");
            } else if start < end {
                return Err("two slots overlap, or are out of order");
            }
            end = start + bytes;
        }
        Ok(())
    }
}

/// A map whose slots are a range of a shared list.
#[derive(Clone, Copy, Debug)]
struct Entry {
    offset: u32,
    full: u32,
    compressed: u32,
    start: usize,
    end: usize,
}

/// The [`StackMap`]s of a piece of code, in the order of their calls.
#[derive(Clone, Default)]
pub struct StackMaps {
    entries: Vec<Entry>,
    slots: Vec<StackSlot>,
}

impl StackMaps {
    /// No maps.
    pub const fn new() -> Self {
        Self {
            entries: Vec::new(),
            slots: Vec::new(),
        }
    }

    /// Whether there is no map.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// All the maps.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = StackMap<'_>> + Clone {
        self.entries.iter().map(|&entry| self.map(entry))
    }

    /// The map of the call at `offset`.
    pub fn at(&self, offset: usize) -> Option<StackMap<'_>> {
        let found = (self.entries).binary_search_by_key(&offset, |entry| entry.offset as usize);
        Some(self.map(self.entries[found.ok()?]))
    }

    /// Adds a copy of `map`, whose call comes after those of the others.
    pub fn push(&mut self, map: StackMap<'_>) {
        let entry = self.store(map);
        self.entries.push(entry);
    }

    #[inline]
    fn store(&mut self, map: StackMap<'_>) -> Entry {
        let start = self.slots.len();
        self.slots.extend_from_slice(map.slots);
        Entry {
            offset: map.offset,
            full: map.full.general_mask(),
            compressed: map.compressed.general_mask(),
            start,
            end: self.slots.len(),
        }
    }

    fn map(&self, entry: Entry) -> StackMap<'_> {
        StackMap {
            offset: entry.offset,
            full: RegList::from_masks(entry.full, 0),
            compressed: RegList::from_masks(entry.compressed, 0),
            slots: &self.slots[entry.start..entry.end],
        }
    }

    /// Sorts the slots of `entry`, and keeps one of those that are listed twice.
    fn sort(&mut self, entry: &mut Entry) {
        let slots = &mut self.slots[entry.start..entry.end];
        slots.sort_unstable();
        let mut kept = 0;
        for index in 0..slots.len() {
            if kept == 0 || slots[kept - 1] != slots[index] {
                slots[kept] = slots[index];
                kept += 1;
            }
        }
        entry.end = entry.start + kept;
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
        self.slots.clear();
    }
}

impl PartialEq for StackMaps {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for StackMaps {}

impl fmt::Debug for StackMaps {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// One call of `stack_map`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MapRequest {
    entry: Entry,
    location: &'static Location<'static>,
    has_call: bool,
}

impl Buffer {
    /// Gives `map` to the next instruction. Its slots may be in any order.
    #[inline]
    #[track_caller]
    pub fn stack_map(&mut self, map: StackMap<'_>) {
        self.add_mark(MarkKind::StackMap, self.stack_map_count() as u64);
        let notes = &mut *self.notes;
        notes.map_requests.push(MapRequest {
            entry: notes.stack_maps.store(map),
            location: Location::caller(),
            has_call: false,
        });
    }

    /// The index that the next request gets.
    #[inline]
    pub fn stack_map_count(&self) -> usize {
        self.notes.map_requests.len()
    }

    /// The index of the request among the marks from the index `first` on.
    #[inline]
    pub fn stack_map_among(&self, first: usize) -> Option<usize> {
        let mut marks = self.notes.marks.get(first..)?.iter();
        let mark = marks.find(|mark| mark.kind == MarkKind::StackMap)?;
        Some(mark.tag as usize)
    }

    /// The map of the request of this index.
    pub fn requested_map(&self, index: usize) -> StackMap<'_> {
        (self.notes.stack_maps).map(self.notes.map_requests[index].entry)
    }

    /// Gives the request of this index another map.
    pub fn replace_requested_map(&mut self, index: usize, map: StackMap<'_>) {
        let notes = &mut *self.notes;
        notes.map_requests[index].entry = notes.stack_maps.store(map);
    }

    /// The slots of the request of this index, in the order in which they were given.
    pub fn requested_slots_mut(&mut self, index: usize) -> &mut [StackSlot] {
        let Entry { start, end, .. } = self.notes.map_requests[index].entry;
        &mut self.notes.stack_maps.slots[start..end]
    }

    /// Turns the requests into maps, once everything has its final offset.
    #[inline(never)]
    pub(crate) fn resolve_stack_maps(&mut self) {
        if self.error().is_some() {
            return;
        }
        if let Err((request, cause)) = self.try_resolve_stack_maps() {
            let (kind, at) = (ErrorKind::InvalidOperand, request.entry.offset);
            self.fail_at(
                kind,
                at,
                request.location,
                format_args!("`stack_map`: {cause}"),
            );
        }
        (self.notes.marks).retain(|mark| mark.kind != MarkKind::StackMap);
        self.notes.map_requests.clear();
    }

    fn try_resolve_stack_maps(&mut self) -> Result<(), (MapRequest, &'static str)> {
        let notes = &mut *self.notes;
        for request in &mut notes.map_requests {
            notes.stack_maps.sort(&mut request.entry);
            let verdict = notes.stack_maps.map(request.entry).check();
            verdict.map_err(|cause| (*request, cause))?;
        }
        let patchable = self.patchable_calls();
        for index in 0..self.notes.marks.len() {
            let mark = self.notes.marks[index];
            let links = || self.instruction_at(mark.offset) == Some(LINK_TO_NEXT);
            if mark.kind != MarkKind::StackMap
                || !(self.is_call(mark.offset, &patchable) || links())
            {
                continue;
            }
            let notes = &mut *self.notes;
            let request = &mut notes.map_requests[mark.tag as usize];
            let (entries, offset) = (&mut notes.stack_maps.entries, mark.offset);
            if entries.last().is_some_and(|last| last.offset == offset) {
                return Err((*request, "the call already has a map"));
            }
            request.has_call = true;
            entries.push(Entry {
                offset,
                ..request.entry
            });
        }
        match self.notes.map_requests.iter().find(|it| !it.has_call) {
            Some(&request) => Err((request, super::CALL_MUST_FOLLOW)),
            None => Ok(()),
        }
    }

    /// The offsets of the calls that may be switched off, in order.
    pub(super) fn patchable_calls(&self) -> Vec<u32> {
        let calls = (self.notes.patch_points.iter()).filter(|it| it.kind == PatchKind::Call);
        let mut offsets = Vec::from_iter(calls.map(|it| it.offset));
        offsets.sort_unstable();
        offsets
    }

    pub(super) fn is_call(&self, at: u32, patchable: &[u32]) -> bool {
        self.instruction_at(at).is_some_and(super::is_call) || patchable.binary_search(&at).is_ok()
    }
}

impl Code {
    /// The stack maps, which the macro assembler's `stack_map` records.
    #[inline]
    pub fn stack_maps(&self) -> &StackMaps {
        &self.notes.stack_maps
    }
}
