//! The sections, symbols and relocations that all formats have.

use anyhow::{Context, Result};
use arm64_asm::Reference;
use object::{
    BinaryFormat, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation,
    RelocationFlags, RelocationTarget, SectionFlags, SectionIndex, SectionKind, SymbolKind, elf,
    macho, pe,
};

use super::DAMAGED;
use crate::listing::symbols::{Extent, Name, Place, Symbols};
use crate::listing::{Program, Section};

pub(super) fn read<'a>(file: &File<'a>) -> Result<Program<'a>> {
    let mut sections = Vec::new();
    for section in file.sections().filter(has_code) {
        let bytes = section.data().context(DAMAGED)?;
        let relocations = section.relocations().filter_map(|(offset, one)| {
            Some((
                offset,
                destination(file, &one, bytes.get(offset as usize..)?)?,
            ))
        });
        sections.push(Section {
            name: Some(section.name_bytes().context(DAMAGED)?.into()),
            space: space_of(file, section.index()),
            address: section.address(),
            bytes,
            is_big_endian: !file.is_little_endian(),
            relocations: relocations.collect(),
            selected: None,
        });
    }
    let symbols = symbols(file);
    let mut program = Program { sections, symbols };
    // A table that cannot be read only leaves names out.
    match file {
        File::Elf32(file) => super::elf::add_to(&mut program, file)?,
        File::Elf64(file) => super::elf::add_to(&mut program, file)?,
        File::MachO32(file) => _ = super::mach_o::add_data(&mut program.symbols, file),
        File::MachO64(file) => {
            super::mach_o::add_data(&mut program.symbols, file);
            super::mach_o::add_slots(&mut program.symbols, file);
        }
        File::Pe64(file) => {
            super::pe::add_exports(&mut program.symbols, file);
            super::pe::add_slots(&mut program.symbols, file);
        }
        _ => {}
    }
    program.name_stubs(match file.format() {
        BinaryFormat::Elf => "@plt",
        _ => "@stub",
    });
    Ok(program)
}

fn has_code(section: &object::Section<'_, '_>) -> bool {
    let instructions = macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS;
    match section.flags() {
        SectionFlags::Elf { sh_flags } => sh_flags & u64::from(elf::SHF_EXECINSTR) != 0,
        SectionFlags::MachO { flags } if flags & instructions != 0 => true,
        _ => section.kind() == SectionKind::Text,
    }
}

fn space_of(file: &File<'_>, section: SectionIndex) -> usize {
    match (file.format(), file.kind()) {
        (BinaryFormat::Elf | BinaryFormat::Coff, ObjectKind::Relocatable) => section.0,
        _ => 0,
    }
}

fn symbols<'a>(file: &File<'a>) -> Symbols<'a> {
    let mut symbols = Symbols::default();
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let section = symbol.section_index();
        let section = section.and_then(|index| file.section_by_index(index).ok());
        let (Some(section), Ok(name)) = (section, symbol.name_bytes()) else {
            continue;
        };
        let (space, address) = (space_of(file, section.index()), symbol.address());
        match (name, symbol.kind()) {
            // The value of a thread-local symbol is no address.
            ([], _) | (_, SymbolKind::Section | SymbolKind::File | SymbolKind::Tls) => {}
            // LLVM's marks for the starts of Mach-O sections.
            ([b'l', b't', b'm', b'p', b'0'..=b'9', ..], _)
                if file.format() == BinaryFormat::MachO => {}
            // The mapping symbols of Arm's ELF ABI.
            ([b'$', kind @ (b'd' | b'x')] | [b'$', kind @ (b'd' | b'x'), b'.', ..], _) => {
                symbols.add_change(space, address, *kind == b'd');
            }
            _ => {
                let end = Extent::Until(section.address().saturating_add(section.size()));
                let extent = Extent::of_size(symbol.size()).unwrap_or(end);
                symbols.add_name(space, address, Name::new(name), extent);
            }
        }
    }
    symbols
}

/// `field` starts with the bytes that the relocation changes.
fn destination<'a>(file: &File<'a>, relocation: &Relocation, field: &[u8]) -> Option<Place<'a>> {
    let section_name = |index| file.section_by_index(index).ok()?.name_bytes().ok();
    let name = match relocation.target() {
        RelocationTarget::Symbol(index) => match file.symbol_by_index(index).ok()? {
            symbol if symbol.kind() == SymbolKind::Section => {
                section_name(symbol.section_index()?)?
            }
            symbol => symbol.name_bytes().ok()?,
        },
        RelocationTarget::Section(index) => section_name(index)?,
        _ => return None,
    };
    let addend = match relocation.flags() {
        // COFF keeps the addend in the field, in bytes even for `adrp`.
        RelocationFlags::Coff {
            typ: pe::IMAGE_REL_ARM64_PAGEBASE_REL21 | pe::IMAGE_REL_ARM64_REL21,
        } => Reference::Address21.decode(u32::from_le_bytes(*field.first_chunk()?)),
        RelocationFlags::Coff { .. } => 0,
        _ => relocation.addend(),
    };
    Some(Place::new(name, suffix(relocation), addend))
}

/// Tells a slot of the global offset table, or a thread-local variable, from a plain address.
fn suffix(relocation: &Relocation) -> &'static str {
    match relocation.flags() {
        RelocationFlags::Elf { r_type } => match r_type {
            elf::R_AARCH64_MOVW_GOTOFF_G0..=elf::R_AARCH64_MOVW_GOTOFF_G3
            | elf::R_AARCH64_GOT_LD_PREL19..=elf::R_AARCH64_LD64_GOTPAGE_LO15 => "@got",
            elf::R_AARCH64_TLSGD_ADR_PREL21..=elf::R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC => "@tls",
            _ => "",
        },
        RelocationFlags::MachO { r_type, .. } => match r_type {
            macho::ARM64_RELOC_GOT_LOAD_PAGE21..=macho::ARM64_RELOC_POINTER_TO_GOT => "@got",
            macho::ARM64_RELOC_TLVP_LOAD_PAGE21 | macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12 => "@tls",
            _ => "",
        },
        _ => "",
    }
}
