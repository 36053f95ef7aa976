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

use crate::{
    Binding, Definition, Error, Object, Section, SectionId, SectionKind, SymbolId, SymbolKind,
};
use relocations::{Entry, Target};
use symbols::SymbolTable;

/// More would only pad the file: a linker copies a section to where its own alignment holds.
const MAX_FILE_ALIGNMENT: u64 = 64;

/// A section of the file, other than the null one and that of the sections' names.
enum Part<'a> {
    /// Its signature, and its words: flags, and then the indices of its members.
    Group(SymbolId, Vec<u32>),
    Contents(&'a Section),
    Relocations(SectionId),
    Symbols,
    Strings,
    SymbolSections,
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

pub(super) fn write(object: &Object) -> Result<Vec<u8>, Error> {
    let mut relocations = Vec::new();
    for (id, section) in (0..).map(SectionId).zip(&object.sections) {
        let entries = (section.relocations.iter()).map(|it| Entry::new(object, id, it));
        relocations.push(entries.collect::<Result<Vec<_>, _>>()?);
    }
    let (mut parts, indices) = parts(object);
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
    let (names, mut headers): (Vec<_>, Vec<_>) = parts.iter().map(|it| file.header(it)).unzip();
    if headers[file.symbols_index as usize].sh_size > u32::MAX.into() {
        return Err(Error::InvalidObject("its names take more than 4 GiB"));
    }

    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut bytes);
    writer.reserve_file_header();
    for (name, header) in names.iter().zip(&mut headers) {
        writer.reserve_section_index();
        header.name = Some(writer.add_section_name(name.as_bytes()));
        let size = if header.sh_type == SHT_NOBITS {
            0
        } else {
            header.sh_size
        };
        let alignment = header.sh_addralign.min(MAX_FILE_ALIGNMENT);
        header.sh_offset = writer.reserve(size as usize, alignment as usize) as u64;
    }
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab();
    writer.reserve_section_headers();

    (writer.write_file_header(&file_header(object)))
        .map_err(|_| Error::InvalidObject("there is not enough memory for it"))?;
    for (part, header) in parts.iter().zip(&headers) {
        writer.pad_until(header.sh_offset as usize);
        file.write_part(part, &mut writer);
    }
    writer.write_shstrtab();
    writer.write_null_section_header();
    headers
        .iter()
        .for_each(|it| writer.write_section_header(it));
    writer.write_shstrtab_section_header();
    drop(writer);
    Ok(bytes)
}

/// The parts that the sections make, and the index of each one's contents. A group comes before its
/// members, and a section's relocations follow it.
fn parts(object: &Object) -> (Vec<Part<'_>>, Vec<SectionIndex>) {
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
        parts.extend((!section.relocations.is_empty()).then_some(Part::Relocations(id)));
        let last = parts.len() as u32;
        if let Some(Part::Group(_, members)) = group.map(|group| &mut parts[group]) {
            members.extend(first..=last);
        }
    }
    (parts, indices)
}

impl File<'_> {
    /// A part's name, and its header without that name and its offset.
    fn header(&self, part: &Part<'_>) -> (String, SectionHeader) {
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
        let count = self.symbols.names().len();
        match *part {
            Part::Group(signature, ref words) => {
                let signature = self.symbols.index(Target::Symbol(signature));
                (".group".into(), table(SHT_GROUP, words.len(), 4, signature))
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
                let header = SectionHeader {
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
                };
                (section.name.clone(), header)
            }
            Part::Relocations(id) => {
                let (section, size) = (&self.object[id], size_of::<Rela64<Endianness>>());
                let target = self.indices[id.0 as usize].0;
                let mut header = table(SHT_RELA, section.relocations.len(), size, target);
                header.sh_flags = u64::from(SHF_INFO_LINK) | in_group(section);
                (format!(".rela{}", section.name), header)
            }
            Part::Symbols => {
                let size = size_of::<Sym64<Endianness>>();
                let mut header = table(SHT_SYMTAB, count, size, self.symbols.first_global);
                header.sh_link += 1;
                (".symtab".into(), header)
            }
            Part::Strings => {
                let size = self.symbols.names().map(|name| name.len() + 1).sum();
                let mut header = table(SHT_STRTAB, size, 1, 0);
                (header.sh_link, header.sh_entsize) = (0, 0);
                (".strtab".into(), header)
            }
            Part::SymbolSections => (".symtab_shndx".into(), table(SHT_SYMTAB_SHNDX, count, 4, 0)),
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
