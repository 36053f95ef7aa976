//! Sections.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::{Relocation, SymbolId};

/// An index into an object's [`sections`](super::Object::sections).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SectionId(pub u32);

/// A run of bytes that a linker places as a whole.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Section {
    /// Such as `.text`. For Mach-O it has the segment too: `__TEXT,__text`.
    pub name: String,
    /// Its type and flags.
    pub kind: SectionKind,
    /// A power of two.
    pub alignment: u64,
    /// The contents. A field that has a relocation is zero.
    pub bytes: Vec<u8>,
    /// The size of a section that [is all zeros](SectionKind::is_zero_filled), whose `bytes` are
    /// empty.
    pub zeros: u64,
    /// In any order.
    pub relocations: Vec<Relocation>,
    /// The parts of an executable section that are data, in order and without overlaps. ELF's
    /// mapping symbols, `$x` and `$d`, and Mach-O's `LC_DATA_IN_CODE` are made from these.
    pub data: Vec<Range<u32>>,
    /// ELF's section group.
    pub group: Option<Group>,
    /// For ELF's `SHF_LINK_ORDER`: a symbol in the section that this one goes with.
    pub linked_to: Option<SymbolId>,
    /// Where an ELF section has been loaded already, in an object that is only for a debugger.
    pub address: Option<u64>,
}

/// What a section is for, in its format's own numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SectionKind {
    /// For ELF.
    Elf {
        /// `sh_type`.
        section_type: u32,
        /// `sh_flags`.
        flags: u64,
        /// `sh_entsize`.
        entry_size: u64,
    },
    /// For Mach-O.
    MachO {
        /// The type in the low byte, and the attributes above it.
        flags: u32,
    },
}

/// Sections that an ELF linker keeps or drops together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// The symbol that names the group.
    pub signature: SymbolId,
    /// Whether a program keeps only one group of that name.
    pub is_comdat: bool,
}

impl Section {
    /// An empty section with an alignment of 1.
    pub fn new(name: impl Into<String>, kind: SectionKind) -> Self {
        Self {
            name: name.into(),
            kind,
            alignment: 1,
            bytes: Vec::new(),
            zeros: 0,
            relocations: Vec::new(),
            data: Vec::new(),
            group: None,
            linked_to: None,
            address: None,
        }
    }

    /// Its size in memory.
    pub fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }
}

impl SectionKind {
    /// ELF's `SHT_PROGBITS` with these `sh_flags`.
    pub const fn elf_bytes(flags: u64) -> Self {
        Self::Elf {
            section_type: 1,
            flags,
            entry_size: 0,
        }
    }

    /// Whether the file holds only the section's size, as for `.bss`.
    pub fn is_zero_filled(self) -> bool {
        match self {
            // SHT_NOBITS.
            Self::Elf { section_type, .. } => section_type == 8,
            // S_ZEROFILL, S_GB_ZEROFILL and S_THREAD_LOCAL_ZEROFILL.
            Self::MachO { flags } => matches!(flags & 0xff, 0x01 | 0x0c | 0x12),
        }
    }

    /// Whether the section holds instructions.
    pub fn is_executable(self) -> bool {
        match self {
            // SHF_EXECINSTR.
            Self::Elf { flags, .. } => flags & 4 != 0,
            // S_ATTR_PURE_INSTRUCTIONS and S_ATTR_SOME_INSTRUCTIONS.
            Self::MachO { flags } => flags & 0x8000_0400 != 0,
        }
    }
}
