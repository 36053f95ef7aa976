//! ELF's table of symbols.

use alloc::vec;
use alloc::vec::Vec;

use object::elf::*;
use object::write::StringId;
use object::write::elf::{SectionIndex, Sym, Writer};

use super::relocations::{Entry, Target};
use crate::{Binding, Definition, Object, Section, SectionId, SymbolId, SymbolKind, Visibility};

/// What an entry of the table stands for.
#[derive(Clone, Copy)]
enum Listed {
    File,
    Section(SectionId),
    /// One of Arm's mapping symbols, which tell disassemblers, and linkers that work around
    /// errata, where data or instructions start.
    Mapping(SectionId, u32),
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
    entries: Vec<(Listed, StringId)>,
    pub first_global: u32,
    symbol_indices: Vec<u32>,
    section_indices: Vec<u32>,
}

impl<'a> SymbolTable<'a> {
    /// Lists the symbols, and reserves their names and indices.
    pub fn reserve(
        object: &'a Object,
        sections: &'a [SectionIndex],
        relocations: &[Vec<Entry>],
        writer: &mut Writer<'a>,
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

        writer.reserve_null_symbol_index();
        if let Some(name) = &object.source_name {
            table.add(Listed::File, name, writer);
        }
        for (id, section) in (0..).map(SectionId).zip(&object.sections) {
            if is_section_used[id.0 as usize] {
                table.section_indices[id.0 as usize] = table.add(Listed::Section(id), "", writer);
            }
            for (offset, is_data) in mappings(section) {
                let name = if is_data { "$d" } else { "$x" };
                table.add(Listed::Mapping(id, offset), name, writer);
            }
        }
        table.add_symbols(true, writer);
        table.first_global = writer.symbol_count();
        table.add_symbols(false, writer);
        table
    }

    fn add_symbols(&mut self, local: bool, writer: &mut Writer<'a>) {
        let symbols = &self.object.symbols;
        for (id, symbol) in symbols.iter() {
            let is_listed =
                symbol.binding != Binding::Temporary || self.uses[id.0 as usize].is_needed;
            if is_listed && (self.binding(id) == STB_LOCAL) == local {
                let index = self.add(Listed::Symbol(id), symbols.name(id), writer);
                self.symbol_indices[id.0 as usize] = index;
            }
        }
    }

    fn add(&mut self, listed: Listed, name: &'a str, writer: &mut Writer<'a>) -> u32 {
        (self.entries).push((listed, writer.add_string(name.as_bytes())));
        writer.reserve_symbol_index(self.describe(listed).section).0
    }

    pub fn index(&self, target: Target) -> u32 {
        match target {
            Target::Symbol(id) => self.symbol_indices[id.0 as usize],
            Target::Section(id) => self.section_indices[id.0 as usize],
        }
    }

    pub fn write(&self, writer: &mut Writer<'_>) {
        writer.write_null_symbol();
        for &(listed, name) in &self.entries {
            writer.write_symbol(&Sym {
                name: (!matches!(listed, Listed::Section(_))).then_some(name),
                ..self.describe(listed)
            });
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
            Listed::File => return local(STT_FILE, None, SHN_ABS, 0),
            Listed::Section(id) => return local(STT_SECTION, index(id), 0, 0),
            Listed::Mapping(id, offset) => return local(STT_NOTYPE, index(id), 0, offset.into()),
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
