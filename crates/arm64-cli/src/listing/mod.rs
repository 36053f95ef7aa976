//! Listings of machine code.

mod data_in_code;
mod hex;
mod json;
mod object_file;
mod plt;
mod symbols;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::iter;

use arm64_disasm::{Instruction, Mnemonic, decode};
pub use hex::{hex_words, write_word};
pub use json::write_json;
use symbols::{Place, Symbols};

use crate::text::Harmless;

/// Code, and what is known about it.
pub struct Program<'a> {
    sections: Vec<Section<'a>>,
    symbols: Symbols<'a>,
}

#[derive(Default)]
struct Section<'a> {
    /// `None` for a flat binary.
    name: Option<&'a [u8]>,
    /// The sections of an ELF object all start at 0, so each has its own address space.
    space: usize,
    address: u64,
    bytes: &'a [u8],
    /// Of its data. Instructions are always little-endian.
    is_big_endian: bool,
    /// By offset: what the linker will put there.
    relocations: BTreeMap<u64, Place<'a>>,
}

/// What a line of a listing shows.
enum Item {
    Code(u32),
    Data(u32),
    Byte(u8),
}

impl<'a> Program<'a> {
    pub fn flat(bytes: &'a [u8], address: u64) -> Self {
        let section = Section {
            address,
            bytes,
            ..Section::default()
        };
        Self {
            sections: vec![section],
            symbols: Symbols::default(),
        }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (place, section) in self.sections.iter().enumerate() {
            if let Some(name) = section.name {
                let gap = if place > 0 { "\n" } else { "" };
                writeln!(out, "{gap}section {}", Harmless(name))?;
            }
            self.write_section(section, out)?;
        }
        Ok(())
    }

    /// Data is left out.
    pub fn write_json(&self, out: &mut dyn Write) -> io::Result<()> {
        for section in &self.sections {
            for (offset, item) in self.items(section) {
                let Item::Code(word) = item else { continue };
                let location = json::Location {
                    section: section.name.map(|name| Harmless(name).to_string()),
                    address: format!("{:#x}", section.address.wrapping_add(offset)),
                };
                json::write_line(word, Some(location), out)?;
            }
        }
        Ok(())
    }

    /// The contents of the section, each with its offset.
    fn items(&self, section: &Section<'_>) -> impl Iterator<Item = (u64, Item)> {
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

    fn write_section(&self, section: &Section<'_>, out: &mut dyn Write) -> io::Result<()> {
        for (offset, item) in self.items(section) {
            let address = section.address.wrapping_add(offset);
            for (index, name) in self.symbols.names_at(section.space, address).enumerate() {
                let gap = if index == 0 { "\n" } else { "" };
                writeln!(out, "{gap}{}:", Harmless(name))?;
            }
            write!(out, "{address:8x}  ")?;
            let relocation = section.relocations.get(&offset);
            let remark = Remark(relocation);
            match item {
                Item::Byte(byte) => write!(out, "{byte:02x}        .byte {byte:#04x}{remark}")?,
                Item::Data(word) => write!(out, "{word:08x}  .word {word:#010x}{remark}")?,
                Item::Code(word) => {
                    write!(out, "{word:08x}  ")?;
                    match decode(word) {
                        Err(_) => write!(out, ".inst {word:#010x}{remark}")?,
                        Ok(one) => {
                            self.write_instruction(&one, section.space, address, relocation, out)?;
                        }
                    }
                }
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn write_instruction(
        &self,
        instruction: &Instruction,
        space: usize,
        address: u64,
        relocation: Option<&Place<'_>>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        match (instruction.target(address), relocation) {
            (None, _) => write!(out, "{instruction}{}", Remark(relocation))?,
            // The field is not filled in yet, so its own target would mislead.
            (Some(_), Some(place)) => write!(out, "{}", instruction.with_destination(place))?,
            (Some(target), None) => {
                let text = format!("{target:#x}");
                write!(out, "{}", instruction.with_destination(text))?;
                // What happens to lie at the start of a page is not what `adrp` is after.
                let is_page = instruction.mnemonic() == Mnemonic::Adrp;
                if let (Some(place), false) = (self.symbols.place_of(space, target), is_page) {
                    write!(out, " <{place}>")?;
                }
            }
        }
        if instruction.is_unpredictable() {
            write!(out, "  // unpredictable")?;
        }
        Ok(())
    }
}

/// A comment on a relocation, if there is one.
struct Remark<'a>(Option<&'a Place<'a>>);

impl Display for Remark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(place) => write!(f, "  // relocation: {place}"),
            None => Ok(()),
        }
    }
}
