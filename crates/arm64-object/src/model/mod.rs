//! What an object file holds, whatever its format.

mod frame;
mod lines;
mod relocation;
mod section;
mod symbol;

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

pub use frame::{FrameDescription, FrameInstruction, FramePointer};
pub use lines::{LineRow, Lines, SourceFile};
pub use relocation::{Relocation, RelocationKind};
pub use section::{Group, Section, SectionId, SectionKind};
pub use symbol::{Binding, Definition, Symbol, SymbolId, SymbolKind, Symbols, Visibility};

/// A format of object files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// As on Linux, Android, the BSDs and bare metal.
    Elf,
    /// As on macOS and iOS.
    MachO,
}

impl Format {
    /// The most sections that an object can have, with those for its frames and its lines.
    pub const fn max_sections(self) -> usize {
        match self {
            Self::Elf => u32::MAX as usize,
            // A symbol has one byte for the number of its section, which counts from 1.
            Self::MachO => 255,
        }
    }

    /// The largest alignment of a section or of a common symbol.
    pub const fn max_alignment(self) -> u64 {
        match self {
            Self::Elf => 1 << 63,
            // Apple's linker gives no section more.
            Self::MachO => 1 << 15,
        }
    }
}

/// The contents of a relocatable object file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The format that the names of its sections and symbols are meant for.
    pub format: Format,
    /// A [`SectionId`] is an index into these.
    pub sections: Vec<Section>,
    /// Every symbol, temporary labels included.
    pub symbols: Symbols,
    /// The functions that have call frame information.
    pub frames: Vec<FrameDescription>,
    /// Whether the frames are written as `.eh_frame`, for unwinders. It starts as `true`.
    pub has_eh_frame: bool,
    /// Whether the frames are written as `.debug_frame`, for debuggers.
    pub has_debug_frame: bool,
    /// The line table. It is appended to `.debug_line`, or to Mach-O's `__debug_line`.
    pub lines: Lines,
    /// The source's name, for ELF's `STT_FILE` symbol.
    pub source_name: Option<String>,
    /// Whether a Mach-O linker may split sections at their symbols.
    pub subsections_via_symbols: bool,
    /// The system that a Mach-O object is for.
    pub build_version: Option<BuildVersion>,
    /// What a Mach-O linker adds to its command line. Each is one option, such as `-framework` and
    /// `Metal`.
    pub linker_options: Vec<Vec<String>>,
}

/// What Mach-O's `LC_BUILD_VERSION` says. A version is `major << 16 | minor << 8 | patch`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BuildVersion {
    /// Mach-O's number for the system: 1 is macOS, and 2 is iOS.
    pub platform: u32,
    /// The oldest version of it that the code runs on.
    pub minimum: u32,
    /// The version of the SDK, or 0.
    pub sdk: u32,
}

impl BuildVersion {
    /// macOS 11, the first for AArch64.
    pub const FIRST_MACOS: Self = Self {
        platform: 1,
        minimum: 11 << 16,
        sdk: 0,
    };
}

impl Object {
    /// An object with nothing in it.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            sections: Vec::new(),
            symbols: Symbols::default(),
            frames: Vec::new(),
            has_eh_frame: true,
            has_debug_frame: false,
            lines: Lines::default(),
            source_name: None,
            subsections_via_symbols: false,
            build_version: None,
            linker_options: Vec::new(),
        }
    }

    /// Adds a section after the others.
    pub fn add_section(&mut self, section: Section) -> SectionId {
        self.sections.push(section);
        SectionId(self.sections.len() as u32 - 1)
    }
}

impl Index<SectionId> for Object {
    type Output = Section;

    fn index(&self, id: SectionId) -> &Section {
        &self.sections[id.0 as usize]
    }
}

impl IndexMut<SectionId> for Object {
    fn index_mut(&mut self, id: SectionId) -> &mut Section {
        &mut self.sections[id.0 as usize]
    }
}
