//! The line table, as `.file` and `.loc` give it.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::SectionId;

/// Which line of which source each instruction came from.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Lines {
    /// The files by their numbers, which other debugging sections use too. With a file 0 the table
    /// is of DWARF 5, and otherwise of DWARF 4.
    pub files: BTreeMap<u32, SourceFile>,
    /// Those of each section are in order of their offsets. Each holds until that section's next.
    pub rows: Vec<LineRow>,
}

impl Lines {
    /// The most numbers that the files may skip, since each takes a place in the table.
    pub const MAX_UNUSED_FILES: usize = 1 << 16;
}

/// A file of the line table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceFile {
    /// It may be empty.
    pub directory: String,
    /// It may have folders of its own.
    pub name: String,
    /// The digest of its contents, in the order in which it is printed.
    pub md5: Option<[u8; 16]>,
}

/// The source of the instructions from one offset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineRow {
    /// Where they are.
    pub section: SectionId,
    /// Where they start.
    pub offset: u32,
    /// A key of [`Lines::files`].
    pub file: u32,
    /// Counted from 1, or 0 for none.
    pub line: u32,
    /// Counted from 1, or 0 for none.
    pub column: u32,
    /// Tells apart the blocks of one line.
    pub discriminator: u32,
    /// Whether this is a good place for a breakpoint. It starts as `true`.
    pub is_statement: bool,
    /// `basic_block`.
    pub starts_block: bool,
    /// `prologue_end`.
    pub ends_prologue: bool,
    /// `epilogue_begin`.
    pub starts_epilogue: bool,
    /// Whether the row only ends the one before it, so that what follows has no source.
    pub ends_sequence: bool,
}

impl LineRow {
    /// A statement with no column.
    pub fn new(section: SectionId, offset: u32, file: u32, line: u32) -> Self {
        Self {
            section,
            offset,
            file,
            line,
            column: 0,
            discriminator: 0,
            is_statement: true,
            starts_block: false,
            ends_prologue: false,
            starts_epilogue: false,
            ends_sequence: false,
        }
    }
}
