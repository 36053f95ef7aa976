//! Mach-O objects.
//!
//! They are put together from the `object` crate's structures. Its writer copies and indexes every
//! symbol, which takes more memory than assembling them, and it cannot mark data in code.

mod atoms;
mod commands;
mod relocations;
mod symbols;

use alloc::vec;
use alloc::vec::Vec;

use object::macho::{DICE_KIND_DATA, DataInCodeEntry, RelocationInfo};
use object::{LittleEndian, U16, U32, bytes_of};

use crate::{Error, Format, Object, Section, SectionKind};
use symbols::SymbolTable;

const MAX_NAME: usize = 16;
/// The load commands and the tables start at multiples of this.
const POINTER_SIZE: usize = 8;

/// The file that is being made of an object.
struct File<'a> {
    object: &'a Object,
    /// The sections of an object share one address space.
    addresses: Vec<u64>,
    /// Those of each section.
    relocations: Vec<Vec<RelocationInfo>>,
    data_in_code: Vec<u8>,
    symbols: SymbolTable<'a>,
}

/// Where the parts that follow the load commands start in the file, in their order.
struct Offsets {
    contents: usize,
    relocations: usize,
    data_in_code: usize,
    symbols: usize,
    strings: usize,
    end: usize,
}

fn flags_of(section: &Section) -> u32 {
    match section.kind {
        SectionKind::MachO { flags } => flags,
        SectionKind::Elf { .. } => 0,
    }
}

/// Those of its segment and of itself.
fn names_of(section: &Section) -> Option<[[u8; MAX_NAME]; 2]> {
    let padded = |name: &str| {
        let mut bytes = [0; MAX_NAME];
        (bytes.get_mut(..name.len())?).copy_from_slice(name.as_bytes());
        Some(bytes)
    };
    let (segment, name) = section.name.split_once(',')?;
    Some([padded(segment)?, padded(name)?])
}

pub(super) fn write(mut object: Object) -> Result<Vec<u8>, Error> {
    check_sections(&object.sections)?;
    let addresses = addresses(&object.sections)?;
    let mut relocations = relocations::take(&mut object, &addresses)?;
    let symbols = SymbolTable::new(&object)?;
    symbols.renumber(&mut relocations)?;
    let file = File {
        object: &object,
        data_in_code: data_in_code(&object.sections, &addresses),
        addresses,
        relocations,
        symbols,
    };
    file.to_bytes()
}

fn check_sections(sections: &[Section]) -> Result<(), Error> {
    if sections.len() > Format::MachO.max_sections() {
        return Err(Error::InvalidObject("Mach-O has at most 255 sections"));
    }
    for section in sections {
        if names_of(section).is_none() {
            let reason = "Mach-O names it as `SEGMENT,SECTION`, each of up to 16 bytes";
            return Err(section.refuse(reason));
        } else if section.alignment > Format::MachO.max_alignment() {
            return Err(section.refuse("Mach-O aligns it to at most 32,768 bytes"));
        }
    }
    Ok(())
}

/// The address of each section. They lie in order, with those of zeros last.
fn addresses(sections: &[Section]) -> Result<Vec<u64>, Error> {
    let (mut addresses, mut end) = (vec![0; sections.len()], 0u64);
    for (zero_filled, limit) in [(false, 1 << 31), (true, 1 << 47)] {
        for (section, address) in sections.iter().zip(&mut addresses) {
            if section.kind.is_zero_filled() == zero_filled {
                *address = end.next_multiple_of(section.alignment);
                end = address.saturating_add(section.size());
                if end > limit {
                    return Err(section.refuse("it ends beyond what a Mach-O object can hold"));
                }
            }
        }
    }
    Ok(addresses)
}

/// The table that tells disassemblers and linkers which parts of the code are data.
fn data_in_code(sections: &[Section], addresses: &[u64]) -> Vec<u8> {
    /// An entry has 16 bits for its length. This many bytes are whole words.
    const MAX_LENGTH: u32 = 0xfffc;

    let mut table = Vec::new();
    for (section, &address) in sections.iter().zip(addresses) {
        for range in section.data.iter().filter(|_| section.kind.is_executable()) {
            for start in range.clone().step_by(MAX_LENGTH as usize) {
                table.extend(bytes_of(&DataInCodeEntry {
                    offset: U32::new(LittleEndian, (address + u64::from(start)) as u32),
                    length: U16::new(LittleEndian, (range.end - start).min(MAX_LENGTH) as u16),
                    kind: U16::new(LittleEndian, DICE_KIND_DATA as u16),
                }));
            }
        }
    }
    table
}

impl File<'_> {
    /// The sections that have bytes in the file, with their addresses.
    fn stored_sections(&self) -> impl Iterator<Item = (&Section, usize)> {
        let sections = self.object.sections.iter().zip(&self.addresses);
        let stored = sections.filter(|(section, _)| !section.kind.is_zero_filled());
        stored.map(|(section, &address)| (section, address as usize))
    }

    fn contents_size(&self) -> usize {
        let last = self.stored_sections().last();
        last.map_or(0, |(section, address)| address + section.bytes.len())
    }

    fn offsets(&self, contents: usize) -> Result<Offsets, Error> {
        let count: usize = self.relocations.iter().map(Vec::len).sum();
        let mut end = contents as u64;
        let mut after = |size: u64| {
            end = (end + size).next_multiple_of(POINTER_SIZE as u64);
            let offset = u32::try_from(end).map(|offset| offset as usize);
            offset.map_err(|_| Error::InvalidObject("a Mach-O object has less than 4 GiB"))
        };
        Ok(Offsets {
            contents,
            relocations: after(self.contents_size() as u64)?,
            data_in_code: after(count as u64 * relocations::RECORD_SIZE as u64)?,
            symbols: after(self.data_in_code.len() as u64)?,
            strings: after(self.symbols.entries_size())?,
            end: after(self.symbols.strings_size())?,
        })
    }

    fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        // The offsets in the commands depend on the size of the commands, but not the reverse.
        let header_size = self.header_and_commands(&self.offsets(0)?).len();
        let offsets = self.offsets(header_size)?;
        let mut bytes = self.header_and_commands(&offsets);
        (bytes.try_reserve_exact(offsets.end - bytes.len()))
            .map_err(|_| Error::InvalidObject("there is not enough memory for it"))?;
        for (section, address) in self.stored_sections() {
            bytes.resize(offsets.contents + address, 0);
            bytes.extend(&section.bytes);
        }
        bytes.resize(offsets.relocations, 0);
        for record in self.relocations.iter().flatten() {
            bytes.extend(bytes_of(&record.relocation(LittleEndian)));
        }
        bytes.extend(&self.data_in_code);
        self.symbols.write(&self.addresses, &mut bytes);
        bytes.resize(offsets.end, 0);
        Ok(bytes)
    }
}
