//! Taking a `Code` apart and rebuilding it, for caches of compiled code.

mod check;

use alloc::string::String;
use alloc::vec::Vec;
use core::mem::take;
use core::ops::Range;

use arm64_cpu::FeatureSet;

use crate::buffer::{Binding, Labels, NoteLists, Notes};
use crate::{
    Code, Comment, LazyExit, Mark, PatchPoint, Platform, Relocation, StackMaps, Symbol, TrapSite,
    UnwindStep,
};

/// All that a [`Code`] holds, as plain data that can be stored in any format.
///
/// Each field is what the method of that name gives. [`Label`](crate::operand::Label)s mean nothing
/// to rebuilt code, so name or export each one that is needed later.
///
/// ```
/// # use arm64_asm::{CodeParts, prelude::*};
/// let mut parts = CodeParts::default();
/// parts.bytes = 0xd65f_03c0_u32.to_le_bytes().into();
/// parts.symbols.push(("nothing".into(), 0));
/// let code = Code::from_parts(parts.clone())?;
/// assert_eq!(code.into_parts(), parts);
/// # Ok::<(), arm64_asm::PartsError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CodeParts {
    /// The bytes before relocation.
    pub bytes: Vec<u8>,
    /// A power of two from 4 to 65,536.
    pub alignment: usize,
    /// What the processor must have.
    pub features: FeatureSet,
    /// Whose conventions the code follows.
    pub platform: Platform,
    /// Each name with its offset.
    pub symbols: Vec<(String, usize)>,
    /// In order, and without overlaps.
    pub relocations: Vec<Relocation>,
    /// In order.
    pub marks: Vec<Mark>,
    /// In order.
    pub comments: Vec<Comment>,
    /// In order, and without overlaps.
    pub data_ranges: Vec<Range<usize>>,
    /// In order, each with its offset.
    pub unwind_steps: Vec<(usize, UnwindStep)>,
    /// Each has the instructions that [`PatchKind`](crate::PatchKind) shows.
    pub patch_points: Vec<PatchPoint>,
    /// In order, and without overlaps.
    pub source_positions: Vec<SourceLine>,
    /// Each name once.
    pub imports: Vec<String>,
    /// Each name once, with its offset.
    pub exports: Vec<(String, usize)>,
    /// In order, and at most one for an instruction.
    pub trap_sites: Vec<TrapSite>,
    /// In order, and at most one for an instruction.
    pub stack_maps: StackMaps,
    /// In the order of the calls. No two have the same call or the same exit.
    pub lazy_exits: Vec<LazyExit>,
}

/// A [`SourcePosition`](crate::SourcePosition) that owns its file's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct SourceLine {
    /// The part of the code.
    pub range: Range<usize>,
    /// The file's name.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
}

impl SourceLine {
    /// Attributes `range` of the code to `line` of `file`.
    pub fn new(range: Range<usize>, file: impl Into<String>, line: u32) -> Self {
        let file = file.into();
        Self { range, file, line }
    }
}

/// Why [`CodeParts`] do not make a [`Code`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PartsError {
    /// There are more bytes than [`Code::MAX_SIZE`].
    #[error("the code has {0} bytes, and the limit is 128 MiB")]
    TooLarge(usize),
    /// No code has this alignment.
    #[error("the alignment must be a power of two from 4 to 65,536, not {0}")]
    Alignment(usize),
    /// An item of a list does not fit the bytes, or the items before it.
    #[error("{list}[{index}] is invalid: {reason}")]
    #[non_exhaustive]
    Item {
        /// The field of [`CodeParts`].
        list: &'static str,
        /// The item's place in it.
        index: usize,
        /// What is wrong.
        reason: &'static str,
    },
}

/// Those of empty code for this system.
impl Default for CodeParts {
    fn default() -> Self {
        Code::default().into_parts()
    }
}

/// An offset as it is stored. One that is too large stays beyond the end of every code.
pub(crate) fn narrow(offset: usize) -> u32 {
    u32::try_from(offset).unwrap_or(u32::MAX)
}

impl Code {
    /// Takes the code apart.
    #[inline] // As `from_parts` is.
    pub fn into_parts(mut self) -> CodeParts {
        let owned = |symbol: Symbol<'_>| (symbol.name().into(), symbol.offset());
        CodeParts {
            bytes: self.bytes().into(),
            alignment: self.alignment(),
            features: self.features,
            platform: self.platform,
            symbols: self.symbols().map(owned).collect(),
            imports: self.imports().map(String::from).collect(),
            exports: self.exports().map(owned).collect(),
            data_ranges: self.data_ranges().collect(),
            unwind_steps: self.unwind_steps().collect(),
            patch_points: self.patch_points().into(),
            source_positions: (self.source_positions())
                .map(|position| SourceLine {
                    range: position.range(),
                    file: position.file().into(),
                    line: position.line(),
                })
                .collect(),
            relocations: take(&mut self.notes.relocations),
            trap_sites: take(&mut self.notes.trap_sites),
            stack_maps: take(&mut self.notes.stack_maps),
            lazy_exits: take(&mut self.notes.lazy_exits),
            marks: take(&mut self.notes.marks),
            comments: take(&mut self.notes.comments),
        }
    }

    /// Rebuilds code from its parts.
    ///
    /// # Errors
    ///
    /// [`PartsError`] if the parts do not fit together. That is no defence against forged parts:
    /// the bytes may be any instructions at all.
    #[inline] // It is large, and so only the few programs that call it compile it.
    pub fn from_parts(parts: CodeParts) -> Result<Self, PartsError> {
        check::all(&parts)?;

        let mut words = alloc::vec![[0; 4]; parts.bytes.len().div_ceil(4)];
        words.as_flattened_mut()[..parts.bytes.len()].copy_from_slice(&parts.bytes);

        let (names, mut labels): (_, Vec<_>) = ((0..).zip(parts.symbols))
            .map(|(index, (name, offset))| ((index, name), Binding::at(narrow(offset))))
            .unzip();
        let data = (parts.data_ranges.iter()).map(|range| narrow(range.start)..narrow(range.end));
        let steps = parts.unwind_steps.into_iter();
        let mut notes = NoteLists {
            alignment: narrow(parts.alignment),
            relocations: parts.relocations,
            marks: parts.marks,
            comments: parts.comments,
            data: data.collect(),
            names,
            unwind: steps.map(|(at, step)| (narrow(at), step)).collect(),
            patch_points: parts.patch_points,
            trap_sites: parts.trap_sites,
            stack_maps: parts.stack_maps,
            lazy_exits: parts.lazy_exits,
            ..NoteLists::new()
        };
        for name in &parts.imports {
            let entry = notes.symbols.enter(name);
            notes.symbols.import(entry);
        }
        for (name, offset) in &parts.exports {
            notes.symbols.export(name, labels.len() as u32, 0);
            labels.push(Binding::at(narrow(*offset)));
        }
        for SourceLine { range, file, line } in parts.source_positions {
            notes.add_line(narrow(range.start), &file, line);
            notes.add_line(narrow(range.end), &file, 0);
        }

        Ok(Self {
            words,
            len: narrow(parts.bytes.len()),
            first_label: Labels::new().first,
            labels,
            features: parts.features,
            platform: parts.platform,
            notes: Notes::from(notes),
        })
    }
}
