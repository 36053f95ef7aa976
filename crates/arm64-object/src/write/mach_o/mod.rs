//! Mach-O objects.

mod data_in_code;
mod relocations;
mod symbols;

use alloc::vec;
use alloc::vec::Vec;

use object::write::{self, MachOBuildVersion, Mangling};
use object::{Architecture, BinaryFormat, Endianness, SectionFlags};

use crate::{Error, Object, Section, SectionId, SectionKind};
use symbols::Symbols;

/// A symbol has one byte for the number of its section, which counts from 1.
const MAX_SECTIONS: usize = 255;
const MAX_NAME: usize = 16;
/// Apple's linker gives no section more.
const MAX_ALIGNMENT: u64 = 1 << 15;

/// The file that is being made of an object.
struct File<'a> {
    object: &'a Object,
    output: write::Object<'a>,
    sections: Vec<write::SectionId>,
    /// The sections of an object share one address space.
    addresses: Vec<u64>,
    symbols: Symbols,
}

fn flags_of(section: &Section) -> u32 {
    match section.kind {
        SectionKind::MachO { flags } => flags,
        SectionKind::Elf { .. } => 0,
    }
}

pub(super) fn write(object: &Object) -> Result<Vec<u8>, Error> {
    if object.sections.len() > MAX_SECTIONS {
        return Err(Error::InvalidObject("Mach-O has at most 255 sections"));
    }
    let (format, architecture) = (BinaryFormat::MachO, Architecture::Aarch64);
    let mut output = write::Object::new(format, architecture, Endianness::Little);
    output.set_mangling(Mangling::None);
    if object.subsections_via_symbols {
        output.set_subsections_via_symbols();
    }
    if let Some(version) = object.build_version {
        let mut command = MachOBuildVersion::default();
        (command.platform, command.minos, command.sdk) =
            (version.platform, version.minimum, version.sdk);
        output.set_macho_build_version(command);
    }
    let sections = (object.sections.iter()).map(|section| add_section(&mut output, section));
    let mut file = File {
        sections: sections.collect::<Result<_, _>>()?,
        object,
        output,
        addresses: addresses(&object.sections)?,
        symbols: Symbols::new(object),
    };
    file.add_symbols()?;
    for (id, section) in (0..).map(SectionId).zip(&object.sections) {
        // Apple's linker expects them from the last to the first.
        for relocation in section.relocations.iter().rev() {
            (file.add_relocation(id, relocation))
                .map_err(|reason| object.refuse(section, relocation, reason))?;
        }
    }
    let mut bytes = (file.output.write())
        .map_err(|_| Error::InvalidObject("there is not enough memory for it"))?;
    data_in_code::add(&mut bytes, &object.sections, &file.addresses);
    Ok(bytes)
}

fn add_section<'a>(
    output: &mut write::Object<'a>,
    section: &'a Section,
) -> Result<write::SectionId, Error> {
    let (segment, name) = (section.name.split_once(','))
        .filter(|(segment, name)| segment.len().max(name.len()) <= MAX_NAME)
        .ok_or_else(|| {
            section.refuse("Mach-O names it as `SEGMENT,SECTION`, each of up to 16 bytes")
        })?;
    if section.alignment > MAX_ALIGNMENT {
        return Err(section.refuse("Mach-O aligns it to at most 32,768 bytes"));
    }
    let is_zero_filled = section.kind.is_zero_filled();
    let kind = match is_zero_filled {
        true => object::SectionKind::UninitializedData,
        false => object::SectionKind::Other,
    };
    let id = output.add_section(segment.into(), name.into(), kind);
    let added = output.section_mut(id);
    added.flags = SectionFlags::MachO {
        flags: flags_of(section),
    };
    match is_zero_filled {
        true => _ = added.append_bss(section.zeros, section.alignment),
        false => added.set_data(&section.bytes[..], section.alignment),
    }
    Ok(id)
}

/// The address that the `object` crate will give each section: in order, with those of zeros last.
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
