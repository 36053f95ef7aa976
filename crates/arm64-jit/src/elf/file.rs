//! The sections, symbols and relocations of an object file.

use std::collections::HashMap;
use std::ops::Range;

use arm64_asm::Code;
use gimli::write::{Address, RelocationTarget};
use object::elf::{R_AARCH64_ABS32, R_AARCH64_ABS64, R_AARCH64_PREL32};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope,
};

use super::dwarf::{self, Section};
use crate::describe::symbols;

pub(super) struct ElfFile<'a> {
    code: &'a Code,
    object: Object<'a>,
    text: SectionId,
    /// Where the code is, if it has been installed.
    address: Option<u64>,
    data: Vec<Range<usize>>,
    globals: HashMap<String, SymbolId>,
}

/// An object without the bytes of `code`, whose `.text` is at `address`.
#[cfg(feature = "gdb")]
pub(crate) fn for_debugger(code: &Code, address: u64) -> Vec<u8> {
    use object::elf::{FileHeader64, SHF_ALLOC, SHF_EXECINSTR, SectionHeader64};
    use object::{LittleEndian, SectionFlags, from_bytes, from_bytes_mut};

    let mut file = ElfFile::new(code, SectionKind::UninitializedData, Some(address));
    let text = file.object.section_mut(file.text);
    text.append_bss(code.bytes().len() as u64, 4);
    text.flags = SectionFlags::Elf {
        sh_flags: (SHF_ALLOC | SHF_EXECINSTR).into(),
    };
    let functions = symbols::symbols(code, address);
    for function in &functions {
        file.define(&function.name, function.range.clone(), true);
    }
    let mut bytes = file.finish(&functions);

    // The writer leaves every section at zero. The header of `.text` follows the null one.
    type SectionHeader = SectionHeader64<LittleEndian>;
    let (header, _) = from_bytes::<FileHeader64<LittleEndian>>(&bytes).expect("it is ELF");
    let text = header.e_shoff.get(LittleEndian) as usize + size_of::<SectionHeader>();
    let (text, _) = from_bytes_mut::<SectionHeader>(&mut bytes[text..]).expect("it has `.text`");
    text.sh_addr.set(LittleEndian, address);
    bytes
}

/// Whether linkers would take `name` to say where instructions or data start.
pub(super) fn is_mapping_symbol(name: &str) -> bool {
    matches!(name.split('.').next(), Some("$x" | "$d"))
}

impl<'a> ElfFile<'a> {
    fn new(code: &'a Code, kind: SectionKind, address: Option<u64>) -> Self {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::Aarch64, Endianness::Little);
        Self {
            code,
            text: object.add_section(Vec::new(), b".text".into(), kind),
            object,
            address,
            data: code.data_ranges().collect(),
            globals: HashMap::new(),
        }
    }

    pub fn with_text(code: &'a Code) -> Self {
        let mut file = Self::new(code, SectionKind::Text, None);
        (file.object).set_section_data(file.text, code.bytes(), code.alignment() as u64);
        // Without this section, linkers make the stack executable.
        (file.object).add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);

        // Arm's mapping symbols tell disassemblers, and linkers that work around errata, which
        // bytes are instructions.
        let mut end = 0;
        for data in code.data_ranges() {
            file.add_mapping_symbol("$x", end..data.start);
            end = data.end;
            file.add_mapping_symbol("$d", data);
        }
        file.add_mapping_symbol("$x", end..code.bytes().len());
        file
    }

    fn add_mapping_symbol(&mut self, name: &str, range: Range<usize>) {
        if !range.is_empty() {
            let place = range.start..range.start;
            self.add_symbol(
                name,
                Some(place),
                SymbolKind::Label,
                SymbolScope::Compilation,
            );
        }
    }

    pub fn define(&mut self, name: &str, range: Range<usize>, is_global: bool) {
        let next = (self.data).partition_point(|data| data.end <= range.start);
        let kind = match self.data.get(next) {
            Some(data) if data.contains(&range.start) => SymbolKind::Data,
            _ => SymbolKind::Text,
        };
        let escaped = is_mapping_symbol(name).then(|| format!("\\{name}"));
        let name = escaped.as_deref().unwrap_or(name);
        if is_global {
            let symbol = self.add_symbol(name, Some(range), kind, SymbolScope::Dynamic);
            self.globals.insert(name.into(), symbol);
        } else {
            self.add_symbol(name, Some(range), kind, SymbolScope::Compilation);
        }
    }

    /// It is undefined if it has no place in `.text`.
    fn add_symbol(
        &mut self,
        name: &str,
        place: Option<Range<usize>>,
        kind: SymbolKind,
        scope: SymbolScope,
    ) -> SymbolId {
        let (section, range) = match place {
            Some(range) => (SymbolSection::Section(self.text), range),
            None => (SymbolSection::Undefined, 0..0),
        };
        self.object.add_symbol(Symbol {
            name: name.into(),
            value: range.start as u64,
            size: range.len() as u64,
            kind,
            scope,
            weak: false,
            section,
            flags: SymbolFlags::None,
        })
    }

    pub fn refer_to_text(&mut self, offset: usize, kind: u32, target: usize) {
        let text = self.object.section_symbol(self.text);
        self.add_relocation(self.text, offset, kind, text, target as i64);
    }

    /// Refers to a global symbol, which is undefined unless it has been defined before.
    pub fn refer_to_name(&mut self, offset: usize, kind: u32, name: &str, addend: i64) {
        if !self.globals.contains_key(name) {
            let symbol = self.add_symbol(name, None, SymbolKind::Unknown, SymbolScope::Dynamic);
            self.globals.insert(name.into(), symbol);
        }
        self.add_relocation(self.text, offset, kind, self.globals[name], addend);
    }

    fn add_relocation(
        &mut self,
        section: SectionId,
        offset: usize,
        r_type: u32,
        symbol: SymbolId,
        addend: i64,
    ) {
        let relocation = Relocation {
            offset: offset as u64,
            symbol,
            addend,
            flags: RelocationFlags::Elf { r_type },
        };
        (self.object.add_relocation(section, relocation)).expect("AArch64's have explicit addends");
    }

    /// Adds the DWARF sections, and gives the file's contents.
    pub fn finish(mut self, functions: &[symbols::Symbol<'_>]) -> Vec<u8> {
        let (symbol, addend) = (0, 0);
        let base = (self.address).map_or(Address::Symbol { symbol, addend }, Address::Constant);
        let mut added = HashMap::new();
        let mut relocations = Vec::new();
        for (name, Section(bytes, own)) in dwarf::sections(self.code, functions, base) {
            let (kind, alignment) = match (name, self.address) {
                (gimli::SectionId::EhFrame, None) => (SectionKind::ReadOnlyData, 8),
                _ => (SectionKind::Debug, 1),
            };
            let section = (self.object).add_section(Vec::new(), name.name().into(), kind);
            (self.object).set_section_data(section, bytes.into_vec(), alignment);
            added.insert(name, section);
            relocations.extend(own.into_iter().map(|relocation| (section, relocation)));
        }
        for (section, relocation) in relocations {
            let target = self.object.section_symbol(match relocation.target {
                RelocationTarget::Symbol(_) => self.text,
                RelocationTarget::Section(name) => added[&name],
            });
            let kind = match (relocation.eh_pe, relocation.size) {
                (Some(_), _) => R_AARCH64_PREL32,
                (None, 4) => R_AARCH64_ABS32,
                (None, _) => R_AARCH64_ABS64,
            };
            self.add_relocation(section, relocation.offset, kind, target, relocation.addend);
        }
        (self.object.write()).expect("every symbol and section is of a kind that ELF has")
    }
}
