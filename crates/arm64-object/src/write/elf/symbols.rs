//! ELF's table of symbols.
//!
//! The `object` crate's own table shares the ends of names, which for a million labels takes more
//! time and memory than assembling them.

use alloc::vec;
use alloc::vec::Vec;

use object::elf::*;
use object::write::elf::{SectionIndex, Sym, Writer};
use object::{LittleEndian, U16, U32, U64, bytes_of};

use super::relocations::{Entry, Target};
use crate::{Binding, Definition, Object, Section, SectionId, SymbolId, SymbolKind, Visibility};

/// What an entry of the table stands for.
#[derive(Clone, Copy)]
enum Listed {
    Null,
    File,
    Section(SectionId),
    /// One of Arm's mapping symbols, which tell disassemblers, and linkers that work around
    /// errata, where data (`true`) or instructions start.
    Mapping(SectionId, u32, bool),
    Symbol(SymbolId),
}

/// How the rest of the object uses a symbol.
#[derive(Clone, Copy, Default)]
struct Uses {
    is_needed: bool,
    is_thread_local: bool,
}

pub(super) struct SymbolTable<'a> {
    object: &'a Object,
    /// Where each of the object's sections is among the file's.
    sections: &'a [SectionIndex],
    uses: Vec<Uses>,
    /// The local ones come first.
    entries: Vec<Listed>,
    pub first_global: u32,
    symbol_indices: Vec<u32>,
    section_indices: Vec<u32>,
}

impl<'a> SymbolTable<'a> {
    pub fn new(
        object: &'a Object,
        sections: &'a [SectionIndex],
        relocations: &[Vec<Entry>],
    ) -> Self {
        let mut uses = vec![Uses::default(); object.symbols.len()];
        let mut is_section_used = vec![false; object.sections.len()];
        for entry in relocations.iter().flatten() {
            match entry.target {
                Target::Section(id) => is_section_used[id.0 as usize] = true,
                Target::Symbol(id) => {
                    uses[id.0 as usize].is_needed = true;
                    uses[id.0 as usize].is_thread_local |= entry.is_thread_local();
                }
            }
        }
        for group in object.sections.iter().filter_map(|section| section.group) {
            uses[group.signature.0 as usize].is_needed = true;
        }
        let mut table = Self {
            object,
            sections,
            uses,
            entries: Vec::new(),
            first_global: 0,
            symbol_indices: vec![0; object.symbols.len()],
            section_indices: vec![0; object.sections.len()],
        };

        table.entries.push(Listed::Null);
        if object.source_name.is_some() {
            table.add(Listed::File);
        }
        for (id, section) in (0..).map(SectionId).zip(&object.sections) {
            if is_section_used[id.0 as usize] {
                table.section_indices[id.0 as usize] = table.add(Listed::Section(id));
            }
            for (offset, is_data) in mappings(section) {
                table.add(Listed::Mapping(id, offset, is_data));
            }
        }
        table.add_symbols(true);
        table.first_global = table.entries.len() as u32;
        table.add_symbols(false);
        table
    }

    fn add_symbols(&mut self, local: bool) {
        for (id, symbol) in self.object.symbols.iter() {
            let is_listed =
                symbol.binding != Binding::Temporary || self.uses[id.0 as usize].is_needed;
            if is_listed && (self.binding(id) == STB_LOCAL) == local {
                self.symbol_indices[id.0 as usize] = self.add(Listed::Symbol(id));
            }
        }
    }

    fn add(&mut self, listed: Listed) -> u32 {
        self.entries.push(listed);
        self.entries.len() as u32 - 1
    }

    pub fn index(&self, target: Target) -> u32 {
        match target {
            Target::Symbol(id) => self.symbol_indices[id.0 as usize],
            Target::Section(id) => self.section_indices[id.0 as usize],
        }
    }

    /// That of each entry. The table of strings has them all in this order, each with a zero.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|listed| match *listed {
            Listed::Null | Listed::Section(_) => "",
            Listed::File => self.object.source_name.as_deref().unwrap_or_default(),
            Listed::Mapping(.., true) => "$d",
            Listed::Mapping(.., false) => "$x",
            Listed::Symbol(id) => self.object.symbols.name(id),
        })
    }

    pub fn write(&self, writer: &mut Writer<'_>) {
        let mut name_offset = 0;
        for (&listed, name) in self.entries.iter().zip(self.names()) {
            let symbol = self.describe(listed);
            let section = symbol.section.map_or(symbol.st_shndx, |index| {
                let small = u16::try_from(index.0).ok().filter(|&it| it < SHN_LORESERVE);
                small.unwrap_or(SHN_XINDEX)
            });
            writer.write(bytes_of(&Sym64 {
                st_name: U32::new(LittleEndian, if name.is_empty() { 0 } else { name_offset }),
                st_info: symbol.st_info,
                st_other: symbol.st_other,
                st_shndx: U16::new(LittleEndian, section),
                st_value: U64::new(LittleEndian, symbol.st_value),
                st_size: U64::new(LittleEndian, symbol.st_size),
            }));
            name_offset += name.len() as u32 + 1;
        }
    }

    /// For a file with more sections than an entry has bits for.
    pub fn write_section_indices(&self, writer: &mut Writer<'_>) {
        for &listed in &self.entries {
            let index = self.describe(listed).section.map_or(0, |index| index.0);
            writer.write(&index.to_le_bytes());
        }
    }

    fn binding(&self, id: SymbolId) -> u8 {
        let symbol = &self.object.symbols[id];
        match (symbol.binding, symbol.definition) {
            (Binding::Weak, _) => STB_WEAK,
            (Binding::Unique, _) => STB_GNU_UNIQUE,
            (Binding::Global, _) | (_, Definition::Undefined | Definition::Common) => STB_GLOBAL,
            (Binding::Temporary | Binding::Local, _) => STB_LOCAL,
        }
    }

    /// An entry, less its name.
    fn describe(&self, listed: Listed) -> Sym {
        let index = |id: SectionId| Some(self.sections[id.0 as usize]);
        let local = |kind, section, st_shndx, st_value| Sym {
            name: None,
            section,
            st_info: STB_LOCAL << 4 | kind,
            st_other: STV_DEFAULT,
            st_shndx,
            st_value,
            st_size: 0,
        };
        let id = match listed {
            Listed::Null => return local(STT_NOTYPE, None, SHN_UNDEF, 0),
            Listed::File => return local(STT_FILE, None, SHN_ABS, 0),
            Listed::Section(id) => return local(STT_SECTION, index(id), 0, 0),
            Listed::Mapping(id, offset, _) => {
                return local(STT_NOTYPE, index(id), 0, offset.into());
            }
            Listed::Symbol(id) => id,
        };

        let symbol = &self.object.symbols[id];
        let (home, st_shndx) = match symbol.definition {
            Definition::Section(section) => (Some(section), 0),
            Definition::Undefined => (None, SHN_UNDEF),
            Definition::Constant => (None, SHN_ABS),
            Definition::Common => (None, SHN_COMMON),
        };
        let flags = home.map_or(0, |home| super::flags_of(&self.object[home]));
        let is_thread_local =
            self.uses[id.0 as usize].is_thread_local || flags & u64::from(SHF_TLS) != 0;
        let kind = match symbol.kind {
            _ if is_thread_local => STT_TLS,
            SymbolKind::ThreadLocal => STT_TLS,
            SymbolKind::Function => STT_FUNC,
            SymbolKind::IndirectFunction => STT_GNU_IFUNC,
            SymbolKind::Unknown if st_shndx != SHN_COMMON => STT_NOTYPE,
            SymbolKind::Data | SymbolKind::Unknown => STT_OBJECT,
        };
        let visibility = match symbol.visibility {
            Visibility::Default => STV_DEFAULT,
            Visibility::Internal => STV_INTERNAL,
            Visibility::Hidden => STV_HIDDEN,
            Visibility::Protected => STV_PROTECTED,
        };
        Sym {
            name: None,
            section: home.and_then(index),
            st_info: self.binding(id) << 4 | kind,
            st_other: visibility | symbol.flags as u8 & !3,
            st_shndx,
            st_value: symbol.value,
            st_size: symbol.size,
        }
    }
}

/// Where each run of data (`true`) or of instructions starts.
fn mappings(section: &Section) -> Vec<(u32, bool)> {
    let (mut starts, mut end) = (Vec::new(), 0);
    if section.kind.is_executable() && !section.bytes.is_empty() {
        for data in section.data.iter().filter(|data| !data.is_empty()) {
            starts.extend((end < data.start).then_some((end, false)));
            starts.push((data.start, true));
            end = data.end;
        }
        starts.extend(((end as usize) < section.bytes.len()).then_some((end, false)));
    }
    starts
}
