//! ELF objects.
//!
//! They go through the `object` crate's lower writer, since its higher one has no sizes of entries,
//! which merged strings need, and no links between sections. That writer takes two passes: the
//! first reserves each part, and the second writes the parts in the same order.

mod relocations;
mod symbols;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::mem;

use object::elf::*;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Writer};
use object::{Endianness, LittleEndian, U32, U64, bytes_of};

use crate::{
    Binding, Definition, Error, Object, Section, SectionId, SectionKind, SymbolId, SymbolKind,
};
use relocations::{Entry, Target};
use symbols::SymbolTable;

/// More would only pad the file: a linker copies a section to where its own alignment holds.
const MAX_FILE_ALIGNMENT: u64 = 64;

/// A section of the file, other than the null one.
enum Part<'a> {
    /// Its signature, and its words: flags, and then the indices of its members.
    Group(SymbolId, Vec<u32>),
    Contents(&'a Section),
    Relocations(SectionId),
    Symbols,
    Strings,
    SymbolSections,
    SectionNames(&'a [u8]),
}

/// The file that is being made of an object.
struct File<'a> {
    object: &'a Object,
    /// Where each of the object's sections is among the file's.
    indices: &'a [SectionIndex],
    /// Those of each of the object's sections.
    relocations: &'a [Vec<Entry>],
    symbols: SymbolTable<'a>,
    /// The strings follow it.
    symbols_index: u32,
}

fn flags_of(section: &Section) -> u64 {
    match section.kind {
        SectionKind::Elf { flags, .. } => flags,
        SectionKind::MachO { .. } => 0,
    }
}

pub(super) fn write(mut object: Object) -> Result<Vec<u8>, Error> {
    let mut relocations = Vec::new();
    for id in (0..object.sections.len() as u32).map(SectionId) {
        let own = mem::take(&mut object[id].relocations).into_iter();
        let entries = own.map(|it| Entry::new(&object, id, &it));
        relocations.push(entries.collect::<Result<Vec<_>, _>>()?);
    }
    let object = &object;
    let (mut parts, indices) = parts(object, &relocations);
    let file = File {
        object,
        indices: &indices,
        relocations: &relocations,
        symbols: SymbolTable::new(object, &indices, &relocations),
        symbols_index: parts.len() as u32 + 1,
    };
    let has_many_sections = file.symbols_index > SHN_LORESERVE.into();
    parts.extend([Part::Symbols, Part::Strings]);
    parts.extend(has_many_sections.then_some(Part::SymbolSections));
    let (names, name_offsets) = section_names(&parts);
    parts.push(Part::SectionNames(&names));
    if file.header(&Part::Strings).sh_size.max(names.len() as u64) > u32::MAX.into() {
        return Err(Error::InvalidObject("its names take more than 4 GiB"));
    }

    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    let reserve = |part: &Part<'_>| {
        match part {
            Part::SectionNames(_) => writer.reserve_shstrtab_section_index(),
            _ => writer.reserve_section_index(),
        };
        let header = file.header(part);
        let size = match header.sh_type {
            SHT_NOBITS => 0,
            _ => header.sh_size,
        };
        let alignment = header.sh_addralign.min(MAX_FILE_ALIGNMENT);
        writer.reserve(size as usize, alignment as usize)
    };
    let offsets: Vec<usize> = parts.iter().map(reserve).collect();
    writer.reserve_section_headers();

    (writer.write_file_header(&file_header(object)))
        .map_err(|_| Error::InvalidObject("there is not enough memory for it"))?;
    for (part, &offset) in parts.iter().zip(&offsets) {
        writer.pad_until(offset);
        file.write_part(part, &mut writer);
    }
    writer.write_null_section_header();
    for ((part, offset), name) in parts.iter().zip(offsets).zip(name_offsets) {
        let header = file.header(part);
        writer.write(bytes_of(&SectionHeader64 {
            sh_name: U32::new(LittleEndian, name),
            sh_type: U32::new(LittleEndian, header.sh_type),
            sh_flags: U64::new(LittleEndian, header.sh_flags),
            sh_addr: U64::new(LittleEndian, header.sh_addr),
            sh_offset: U64::new(LittleEndian, offset as u64),
            sh_size: U64::new(LittleEndian, header.sh_size),
            sh_link: U32::new(LittleEndian, header.sh_link),
            sh_info: U32::new(LittleEndian, header.sh_info),
            sh_addralign: U64::new(LittleEndian, header.sh_addralign),
            sh_entsize: U64::new(LittleEndian, header.sh_entsize),
        }));
    }
    drop(writer);
    Ok(bytes)
}

/// The table of the parts' names and then its own, and where each starts in it. The `object` crate's
/// table takes over 100 bytes for a name.
fn section_names(parts: &[Part<'_>]) -> (Vec<u8>, Vec<u32>) {
    const RELOCATIONS: &[u8] = b".rela";

    let (mut names, mut offsets) = (Vec::from([0]), Vec::<u32>::new());
    let all = parts.iter().chain([&Part::SectionNames(&[])]);
    for (index, part) in all.enumerate() {
        let name = match part {
            Part::Group(..) => ".group",
            Part::Contents(section) => &section.name,
            // It starts before the name of its section, and ends with it.
            Part::Relocations(_) => {
                offsets.push(offsets[index - 1].wrapping_sub(RELOCATIONS.len() as u32));
                continue;
            }
            Part::Symbols => ".symtab",
            Part::Strings => ".strtab",
            Part::SymbolSections => ".symtab_shndx",
            Part::SectionNames(_) => ".shstrtab",
        };
        if let Some(Part::Relocations(_)) = parts.get(index + 1) {
            names.extend(RELOCATIONS);
        }
        offsets.push(names.len() as u32);
        names.extend(name.bytes().chain([0]));
    }
    (names, offsets)
}

/// The parts that the sections make, and the index of each one's contents. A group comes before its
/// members, and a section's relocations follow it.
fn parts<'a>(object: &'a Object, relocations: &[Vec<Entry>]) -> (Vec<Part<'a>>, Vec<SectionIndex>) {
    let (mut parts, mut indices, mut groups) = (Vec::new(), Vec::new(), BTreeMap::new());
    for (id, section) in (0..).map(SectionId).zip(&object.sections) {
        let group = section.group.map(|group| {
            *groups.entry(group.signature).or_insert_with(|| {
                let flags = if group.is_comdat { GRP_COMDAT } else { 0 };
                parts.push(Part::Group(group.signature, Vec::from([flags])));
                parts.len() - 1
            })
        });
        let first = parts.len() as u32 + 1;
        indices.push(SectionIndex(first));
        parts.push(Part::Contents(section));
        let has_relocations = !relocations[id.0 as usize].is_empty();
        parts.extend(has_relocations.then_some(Part::Relocations(id)));
        let last = parts.len() as u32;
        if let Some(Part::Group(_, members)) = group.map(|group| &mut parts[group]) {
            members.extend(first..=last);
        }
    }
    (parts, indices)
}

impl File<'_> {
    /// A part's header, without its name and its offset.
    fn header(&self, part: &Part<'_>) -> SectionHeader {
        let in_group = |section: &Section| section.group.map_or(0, |_| u64::from(SHF_GROUP));
        let table = |sh_type, count: usize, entry_size: usize, sh_info| SectionHeader {
            name: None,
            sh_type,
            sh_flags: 0,
            sh_addr: 0,
            sh_offset: 0,
            sh_size: (count * entry_size) as u64,
            sh_link: self.symbols_index,
            sh_info,
            sh_addralign: entry_size.min(8) as u64,
            sh_entsize: entry_size as u64,
        };
        let strings = |size| SectionHeader {
            sh_link: 0,
            sh_entsize: 0,
            ..table(SHT_STRTAB, size, 1, 0)
        };
        let count = self.symbols.names().len();
        match *part {
            Part::Group(signature, ref words) => {
                let signature = self.symbols.index(Target::Symbol(signature));
                table(SHT_GROUP, words.len(), 4, signature)
            }
            Part::Contents(section) => {
                let SectionKind::Elf {
                    section_type,
                    flags,
                    entry_size,
                } = section.kind
                else {
                    unreachable!("the object has been checked")
                };
                let linked = section
                    .linked_to
                    .map(|it| self.object.symbols[it].definition);
                SectionHeader {
                    sh_flags: flags | in_group(section),
                    sh_addr: section.address.unwrap_or(0),
                    sh_size: section.size(),
                    sh_link: match linked {
                        Some(Definition::Section(other)) => self.indices[other.0 as usize].0,
                        _ => 0,
                    },
                    sh_addralign: section.alignment,
                    sh_entsize: entry_size,
                    ..table(section_type, 0, 0, 0)
                }
            }
            Part::Relocations(id) => {
                let (section, size) = (&self.object[id], size_of::<Rela64<Endianness>>());
                let target = self.indices[id.0 as usize].0;
                let count = self.relocations[id.0 as usize].len();
                let mut header = table(SHT_RELA, count, size, target);
                header.sh_flags = u64::from(SHF_INFO_LINK) | in_group(section);
                header
            }
            Part::Symbols => {
                let size = size_of::<Sym64<Endianness>>();
                let mut header = table(SHT_SYMTAB, count, size, self.symbols.first_global);
                header.sh_link += 1;
                header
            }
            Part::Strings => strings(self.symbols.names().map(|name| name.len() + 1).sum()),
            Part::SectionNames(names) => strings(names.len()),
            Part::SymbolSections => table(SHT_SYMTAB_SHNDX, count, 4, 0),
        }
    }

    fn write_part(&self, part: &Part<'_>, writer: &mut Writer<'_>) {
        match part {
            Part::Group(_, words) => words.iter().for_each(|it| writer.write(&it.to_le_bytes())),
            Part::Contents(section) => writer.write(&section.bytes),
            Part::Relocations(id) => {
                for entry in &self.relocations[id.0 as usize] {
                    let relocation = Rel {
                        r_offset: entry.offset.into(),
                        r_sym: self.symbols.index(entry.target),
                        r_type: entry.kind,
                        r_addend: entry.addend,
                    };
                    writer.write_relocation(true, &relocation);
                }
            }
            Part::Symbols => self.symbols.write(writer),
            Part::Strings => {
                for name in self.symbols.names() {
                    writer.write(name.as_bytes());
                    writer.write(&[0]);
                }
            }
            Part::SymbolSections => self.symbols.write_section_indices(writer),
            Part::SectionNames(names) => writer.write(names),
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
