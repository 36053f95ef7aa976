//! ELF objects.
//!
//! They go through the `object` crate's lower writer, since its higher one has no sizes of entries,
//! which merged strings need, and no links between sections. That writer takes two passes: the
//! first reserves each part, and the second writes the parts in the same order.

mod relocations;
mod symbols;

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use object::Endianness;
use object::elf::*;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Writer};

use crate::{Binding, Definition, Error, Object, Section, SectionId, SectionKind, SymbolKind};
use relocations::{Entry, Target};
use symbols::SymbolTable;

/// More would only pad the file: a linker copies a section to where its own alignment holds.
const MAX_FILE_ALIGNMENT: u64 = 64;

/// A section of the file, other than the tables of symbols and strings.
enum Part<'a> {
    /// Its flags, and then the indices of its members.
    Group(Vec<u32>),
    Contents(&'a Section),
    Relocations(&'a [Entry]),
}

fn flags_of(section: &Section) -> u64 {
    match section.kind {
        SectionKind::Elf { flags, .. } => flags,
        SectionKind::MachO { .. } => 0,
    }
}

pub(super) fn write(object: &Object) -> Result<Vec<u8>, Error> {
    let mut relocations = Vec::new();
    for (id, section) in (0..).map(SectionId).zip(&object.sections) {
        let entries = (section.relocations.iter()).map(|it| Entry::new(object, id, it));
        relocations.push(entries.collect::<Result<Vec<_>, _>>()?);
    }
    let relocation_names: Vec<String> =
        Vec::from_iter(object.sections.iter().map(|it| format!(".rela{}", it.name)));

    // A group comes before its members, and a section's relocations follow it.
    let (mut parts, mut indices, mut groups) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (id, section) in object.sections.iter().enumerate() {
        let group = section.group.map(|group| {
            *groups.entry(group.signature).or_insert_with(|| {
                let flags = if group.is_comdat { GRP_COMDAT } else { 0 };
                parts.push((id, Part::Group(Vec::from([flags]))));
                parts.len() - 1
            })
        });
        let first = parts.len() as u32 + 1;
        indices.push(SectionIndex(first));
        parts.push((id, Part::Contents(section)));
        if !relocations[id].is_empty() {
            parts.push((id, Part::Relocations(&relocations[id])));
        }
        let last = parts.len() as u32;
        if let Some((_, Part::Group(members))) = group.map(|group| &mut parts[group]) {
            members.extend(first..=last);
        }
    }

    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    let mut headers = Vec::new();
    for (id, part) in &parts {
        let (name, mut header) = match part {
            Part::Group(words) => (".group", table_header(SHT_GROUP, words.len(), 4, 4)),
            Part::Contents(section) => (&*section.name, contents_header(section)),
            Part::Relocations(entries) => {
                let header =
                    table_header(SHT_RELA, entries.len(), size_of::<Rela64<Endianness>>(), 8);
                (&*relocation_names[*id], header)
            }
        };
        writer.reserve_section_index();
        header.name = Some(writer.add_section_name(name.as_bytes()));
        let size = if header.sh_type == SHT_NOBITS {
            0
        } else {
            header.sh_size
        };
        let alignment = header.sh_addralign.min(MAX_FILE_ALIGNMENT);
        header.sh_offset = writer.reserve(size as usize, alignment as usize) as u64;
        headers.push(header);
    }
    let symbols = SymbolTable::reserve(object, &indices, &relocations, &mut writer);
    let symbols_index = writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    if writer.symtab_shndx_needed() {
        writer.reserve_symtab_shndx_section_index();
    }
    writer.reserve_symtab_shndx();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab();
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    (writer.write_file_header(&file_header(object)))
        .map_err(|_| Error::InvalidObject("there is not enough memory for it"))?;
    for ((_, part), header) in parts.iter().zip(&headers) {
        writer.pad_until(header.sh_offset as usize);
        write_part(part, &symbols, &mut writer);
    }
    symbols.write(&mut writer);
    writer.write_symtab_shndx();
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    for ((id, part), mut header) in parts.iter().zip(headers) {
        let section = &object.sections[*id];
        let in_group = section.group.map_or(0, |_| SHF_GROUP);
        match part {
            Part::Group(_) => {
                let signature = section.group.map(|it| Target::Symbol(it.signature));
                header.sh_link = symbols_index.0;
                header.sh_info = signature.map_or(0, |it| symbols.index(it));
            }
            Part::Contents(_) => {
                header.sh_flags |= u64::from(in_group);
                let linked = section.linked_to.map(|it| object.symbols[it].definition);
                if let Some(Definition::Section(other)) = linked {
                    header.sh_link = indices[other.0 as usize].0;
                }
            }
            Part::Relocations(_) => {
                header.sh_flags = (SHF_INFO_LINK | in_group).into();
                (header.sh_link, header.sh_info) = (symbols_index.0, indices[*id].0);
            }
        }
        writer.write_section_header(&header);
    }
    writer.write_symtab_section_header(symbols.first_global);
    writer.write_symtab_shndx_section_header();
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    drop(writer);
    Ok(bytes)
}

fn write_part(part: &Part<'_>, symbols: &SymbolTable<'_>, writer: &mut Writer<'_>) {
    match part {
        Part::Group(words) => (words.iter()).for_each(|word| writer.write(&word.to_le_bytes())),
        Part::Contents(section) => writer.write(&section.bytes),
        Part::Relocations(entries) => {
            for entry in *entries {
                let relocation = Rel {
                    r_offset: entry.offset.into(),
                    r_sym: symbols.index(entry.target),
                    r_type: entry.kind,
                    r_addend: entry.addend,
                };
                writer.write_relocation(true, &relocation);
            }
        }
    }
}

fn file_header(object: &Object) -> FileHeader {
    let is_retained = |section| flags_of(section) & u64::from(SHF_GNU_RETAIN) != 0;
    let needs_gnu = object.sections.iter().any(is_retained)
        || object.symbols.iter().any(|(_, symbol)| {
            symbol.binding == Binding::Unique || symbol.kind == SymbolKind::IndirectFunction
        });
    FileHeader {
        os_abi: if needs_gnu {
            ELFOSABI_GNU
        } else {
            ELFOSABI_NONE
        },
        abi_version: 0,
        e_type: ET_REL,
        e_machine: EM_AARCH64,
        e_entry: 0,
        e_flags: 0,
    }
}

fn table_header(sh_type: u32, count: usize, entry_size: usize, alignment: u64) -> SectionHeader {
    SectionHeader {
        name: None,
        sh_type,
        sh_flags: 0,
        sh_addr: 0,
        sh_offset: 0,
        sh_size: (count * entry_size) as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: alignment,
        sh_entsize: entry_size as u64,
    }
}

fn contents_header(section: &Section) -> SectionHeader {
    let SectionKind::Elf {
        section_type,
        flags,
        entry_size,
    } = section.kind
    else {
        unreachable!("the object has been checked")
    };
    SectionHeader {
        sh_flags: flags,
        sh_addr: section.address.unwrap_or(0),
        sh_size: section.size(),
        sh_entsize: entry_size,
        ..table_header(section_type, 0, 0, section.alignment)
    }
}
