//! Appending DWARF's kinds of values to a section.

use alloc::format;
use alloc::vec::Vec;

use super::leb128;
use crate::{
    Binding, Format, Object, Relocation, RelocationKind, Section, SectionId, SectionKind, Symbol,
    SymbolId,
};

pub(super) struct Output<'a> {
    pub object: &'a mut Object,
    pub section: SectionId,
}

impl<'a> Output<'a> {
    /// The end of the section called `name`, which is added if there is none.
    pub fn to(object: &'a mut Object, name: &str, kind: SectionKind) -> Self {
        let is_it =
            |it: &Section| it.name == name && it.group.is_none() && !it.kind.is_zero_filled();
        let section = match object.sections.iter().position(is_it) {
            Some(index) => SectionId(index as u32),
            None => object.add_section(Section::new(name, kind)),
        };
        Self { object, section }
    }

    /// The same for one that is only for debuggers, such as `debug_line`.
    pub fn to_debugging(object: &'a mut Object, name: &str) -> Self {
        const S_ATTR_DEBUG: u32 = 0x0200_0000;
        match object.format {
            Format::Elf => Self::to(object, &format!(".{name}"), SectionKind::elf_bytes(0)),
            Format::MachO => {
                let kind = SectionKind::MachO {
                    flags: S_ATTR_DEBUG,
                };
                Self::to(object, &format!("__DWARF,__{name}"), kind)
            }
        }
    }

    pub fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.object[self.section].bytes
    }

    pub fn offset(&self) -> usize {
        self.object[self.section].bytes.len()
    }

    pub fn byte(&mut self, byte: u8) {
        self.bytes().push(byte);
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.bytes().extend_from_slice(bytes);
    }

    pub fn integer(&mut self, value: u64, size: u8) {
        self.extend(&value.to_le_bytes()[..size.into()]);
    }

    /// As unsigned LEB128.
    pub fn unsigned(&mut self, value: impl Into<u64>) {
        leb128::unsigned(self.bytes(), value.into());
    }

    /// As signed LEB128.
    pub fn signed(&mut self, value: i64) {
        leb128::signed(self.bytes(), value);
    }

    pub fn string(&mut self, text: &str) {
        self.extend(text.as_bytes());
        self.byte(0);
    }

    /// What `write` appends, after four bytes that hold its length.
    pub fn with_length(&mut self, write: impl FnOnce(&mut Self)) {
        let start = self.offset();
        self.integer(0, 4);
        write(self);
        let length = (self.offset() - start - 4) as u32;
        self.bytes()[start..start + 4].copy_from_slice(&length.to_le_bytes());
    }

    /// A field of `size` bytes for the linker to fill in.
    pub fn relocated(&mut self, kind: RelocationKind, symbol: SymbolId, size: u8) {
        let relocation = Relocation {
            offset: self.offset() as u32,
            kind,
            symbol,
            addend: 0,
        };
        self.object[self.section].relocations.push(relocation);
        self.integer(0, size);
    }

    pub fn label(&mut self, section: SectionId, offset: u64) -> SymbolId {
        (self.object.symbols).add("", Symbol::at(section, offset, Binding::Temporary))
    }

    /// The eight-byte address of `offset` in `section`.
    pub fn address(&mut self, section: SectionId, offset: u32) {
        match self.object[section].address {
            Some(start) => self.integer(start.wrapping_add(offset.into()), 8),
            None => {
                let label = self.label(section, offset.into());
                self.relocated(RelocationKind::Address(8), label, 8);
            }
        }
    }

    /// An offset into a debugging section. Only an ELF linker joins those of several objects.
    pub fn section_offset(&mut self, section: SectionId, offset: usize) {
        match self.object.format {
            Format::Elf => {
                let label = self.label(section, offset as u64);
                self.relocated(RelocationKind::Address(4), label, 4);
            }
            Format::MachO => self.integer(offset as u64, 4),
        }
    }
}
