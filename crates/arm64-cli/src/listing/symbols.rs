//! The names of addresses, and which addresses hold data.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::{self, Display};
use std::num::NonZero;
use std::ops::{Range, RangeInclusive};

use super::demangle::demangle;
use crate::text::Harmless;

/// A name may be as long as the file, and every instruction may refer to it.
const LONGEST_REFERENCE: usize = 1024;

/// An address space, and an address in it.
type Key = (usize, u64);

/// How far a name holds.
#[derive(Clone, Copy)]
pub enum Extent {
    /// For so many bytes.
    Size(NonZero<u64>),
    /// It has no size, so to the next name or to this address, where its section ends.
    Until(u64),
    /// It has no size, and the file leaves out the names of what follows.
    Unknown,
}

impl Extent {
    pub fn of_size(size: u64) -> Option<Self> {
        NonZero::new(size).map(Self::Size)
    }
}

#[derive(Default)]
pub struct Symbols<'a> {
    /// The names at each address.
    names: BTreeMap<Key, BTreeMap<Name<'a>, Extent>>,
    /// Where data starts (true), and where instructions do.
    changes: BTreeMap<Key, bool>,
    /// Whose address the loader writes into each slot of a linked file.
    slots: HashMap<u64, Name<'a>>,
}

impl<'a> Symbols<'a> {
    pub fn add_name(&mut self, space: usize, address: u64, name: Name<'a>, extent: Extent) {
        let names = self.names.entry((space, address)).or_default();
        names.entry(name).or_insert(extent);
    }

    pub fn add_change(&mut self, space: usize, address: u64, to_data: bool) {
        // Where both start at one address, the data is empty.
        *self.changes.entry((space, address)).or_insert(to_data) &= to_data;
    }

    pub fn add_data(&mut self, space: usize, addresses: Range<u64>) {
        self.add_change(space, addresses.start, true);
        self.add_change(space, addresses.end, false);
    }

    pub fn add_slot(&mut self, address: u64, name: Name<'a>) {
        self.slots.insert(address, name);
    }

    pub fn slot(&self, address: u64) -> Option<&Name<'a>> {
        self.slots.get(&address)
    }

    /// Whether data or instructions start here, if either does.
    pub fn starts_data(&self, space: usize, address: u64) -> Option<bool> {
        self.changes.get(&(space, address)).copied()
    }

    pub fn names_at(&self, space: usize, address: u64) -> impl Iterator<Item = &Name<'a>> {
        let names = self.names.get(&(space, address));
        names.into_iter().flat_map(BTreeMap::keys)
    }

    /// Each name in `section`, in order, with the addresses that it covers: its size, or else all up
    /// to the next name.
    pub fn extents(
        &self,
        space: usize,
        section: RangeInclusive<u64>,
    ) -> impl Iterator<Item = (&Name<'a>, RangeInclusive<u64>)> {
        let (first, last) = section.into_inner();
        let inside = self.names.range((space, first)..=(space, last));
        let before_next = inside.clone().skip(1).map(|(&(_, next), _)| next - 1);
        (inside.zip(before_next.chain([last]))).flat_map(move |((&(_, start), names), gap_end)| {
            names.iter().map(move |(name, extent)| match extent {
                Extent::Size(size) => (name, start..=start.saturating_add(size.get() - 1)),
                _ => (name, start..=gap_end),
            })
        })
    }

    /// Whether something starts inside the word at `address`.
    pub fn divides_word(&self, space: usize, address: u64) -> bool {
        let inside = (space, address.saturating_add(1))..(space, address.saturating_add(4));
        self.names.range(inside.clone()).next().is_some()
            || self.changes.range(inside).next().is_some()
    }

    /// The symbol that `address` is in. A stripped file has many addresses that are in none.
    pub fn place_of(&self, space: usize, address: u64) -> Option<Place<'_>> {
        if let Some(name) = self.slot(address) {
            return Some(Place::new(&name.bytes, "@got", 0));
        }
        let (&(_, start), names) = self
            .names
            .range((space, 0)..=(space, address))
            .next_back()?;
        // Of aliases, `malloc` is better known than `__libc_malloc`, and it sorts after that.
        let (name, &extent) = names.last_key_value()?;
        let end = match extent {
            Extent::Size(size) => start.saturating_add(size.get()),
            Extent::Until(end) => end,
            Extent::Unknown => start,
        };
        let place = Place::new(&name.bytes, name.suffix, (address - start) as i64);
        (address == start || address < end).then_some(place)
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name<'a> {
    pub bytes: Cow<'a, [u8]>,
    /// Such as `@plt` or `@got`, where what is meant is not the symbol's own address.
    pub suffix: &'static str,
}

impl<'a> Name<'a> {
    pub fn new(bytes: impl Into<Cow<'a, [u8]>>) -> Self {
        let bytes = bytes.into();
        Self { bytes, suffix: "" }
    }

    fn write(&self, is_mangled: bool, longest: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let demangled = (!is_mangled).then(|| demangle(&self.bytes)).flatten();
        let name = demangled.as_ref().map_or(&*self.bytes, String::as_bytes);
        match name.split_at_checked(longest) {
            Some((start, [_, ..])) => write!(f, "{}...{}", Harmless(start), self.suffix),
            _ => write!(f, "{}{}", Harmless(name), self.suffix),
        }
    }
}

/// `name+0x10`
pub struct Place<'a> {
    name: Name<'a>,
    offset: i64,
}

impl<'a> Place<'a> {
    pub fn new(name: &'a [u8], suffix: &'static str, offset: i64) -> Self {
        let name = Name {
            bytes: name.into(),
            suffix,
        };
        Self { name, offset }
    }
}

/// A [`Name`] or a [`Place`] as text.
pub struct Shown<'a, T> {
    pub what: &'a T,
    pub is_mangled: bool,
}

impl Display for Shown<'_, Name<'_>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Many stubs may have one symbol's name, as many references may.
        let longest = if self.what.suffix.is_empty() {
            usize::MAX
        } else {
            LONGEST_REFERENCE
        };
        self.what.write(self.is_mangled, longest, f)
    }
}

impl Display for Shown<'_, Place<'_>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.what
            .name
            .write(self.is_mangled, LONGEST_REFERENCE, f)?;
        match self.what.offset {
            0 => Ok(()),
            offset @ ..0 => write!(f, "-{:#x}", offset.unsigned_abs()),
            offset => write!(f, "+{offset:#x}"),
        }
    }
}
