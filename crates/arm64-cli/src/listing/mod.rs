//! Listings of machine code.

mod demangle;
mod formats;
mod hex;
mod json;
mod pages;
mod selection;
mod stubs;
mod symbols;
mod text;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::iter;
use std::ops::RangeInclusive;

pub use hex::{hex_words, write_word};
pub use json::write_json;
pub use selection::Selection;
use symbols::{Place, Symbols};

/// All that is listed of a file.
pub struct Listing<'a> {
    members: Vec<Member<'a>>,
}

/// One of an archive's files, or the only one.
struct Member<'a> {
    name: Option<&'a [u8]>,
    /// Or why it has none.
    program: Result<Program<'a>, String>,
}

/// Code, and what is known about it.
struct Program<'a> {
    sections: Vec<Section<'a>>,
    symbols: Symbols<'a>,
}

#[derive(Default)]
struct Section<'a> {
    /// `None` for a flat binary.
    name: Option<Cow<'a, [u8]>>,
    /// The sections of an ELF or COFF object all start at 0, so each has its own address space.
    space: usize,
    address: u64,
    bytes: &'a [u8],
    /// Of its data. Instructions are always little-endian.
    is_big_endian: bool,
    /// By offset: what the linker will put there.
    relocations: BTreeMap<u64, Place<'a>>,
    /// The addresses to list, in order of their starts, or `None` for all.
    selected: Option<Vec<RangeInclusive<u64>>>,
}

/// What a line of a listing shows.
enum Item {
    Code(u32),
    Data(u32),
    Byte(u8),
}

impl<'a> Listing<'a> {
    fn of(program: Program<'a>) -> Self {
        let (name, program) = (None, Ok(program));
        Self {
            members: vec![Member { name, program }],
        }
    }

    pub fn flat(bytes: &'a [u8], address: u64) -> Self {
        let section = Section {
            address,
            bytes,
            ..Section::default()
        };
        Self::of(Program {
            sections: vec![section],
            symbols: Symbols::default(),
        })
    }
}

impl Program<'_> {
    /// The selected contents of the section, each with its offset.
    fn items(&self, section: &Section<'_>) -> impl Iterator<Item = (u64, Item)> {
        let mut selected = section.selected.as_deref();
        self.all_items(section).filter(move |&(offset, _)| {
            let Some(ranges) = &mut selected else {
                return true;
            };
            let address = section.address.wrapping_add(offset);
            *ranges = &ranges[ranges.iter().take_while(|it| *it.end() < address).count()..];
            ranges.first().is_some_and(|range| range.contains(&address))
        })
    }

    fn all_items(&self, section: &Section<'_>) -> impl Iterator<Item = (u64, Item)> {
        // Words are counted from `grid`, as instructions may start at any byte after data.
        let (mut offset, mut grid, mut is_data) = (0, 0, false);
        iter::from_fn(move || {
            let (start, rest) = (offset as u64, &section.bytes[offset..]);
            let byte = *rest.first()?;
            let address = section.address.wrapping_add(start);
            if let Some(starts_data) = self.symbols.starts_data(section.space, address) {
                (is_data, grid) = (starts_data, if starts_data { 0 } else { offset });
            }
            let is_whole =
                (offset - grid) % 4 == 0 && !self.symbols.divides_word(section.space, address);
            let Some(&word) = rest.first_chunk().filter(|_| is_whole) else {
                offset += 1;
                return Some((start, Item::Byte(byte)));
            };
            offset += 4;
            let item = match (is_data, section.is_big_endian) {
                (false, _) => Item::Code(u32::from_le_bytes(word)),
                (true, false) => Item::Data(u32::from_le_bytes(word)),
                (true, true) => Item::Data(u32::from_be_bytes(word)),
            };
            Some((start, item))
        })
    }
}
