//! Which line of the user's source each instruction came from.

#[cfg(feature = "serde")]
use alloc::{string::String, vec::Vec};
use core::ops::Range;

use crate::Code;
use crate::buffer::{Buffer, NoteLists};

/// A position that holds from `offset` to the next one's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Line {
    offset: u32,
    file: u32,
    line: u32,
}

/// A file and a line of the code that is being assembled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourceLine {
    file: u32,
    line: u32,
}

impl SourceLine {
    /// No source.
    pub const NONE: Self = Self { file: 0, line: 0 };
}

/// The line that a part of the code came from; see
/// [`Emitter::source_position`](crate::Emitter::source_position).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePosition<'a> {
    start: u32,
    end: u32,
    file: &'a str,
    line: u32,
}

impl<'a> SourcePosition<'a> {
    /// The part of the code, which is never empty.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The file's name.
    pub fn file(self) -> &'a str {
        self.file
    }

    /// The line, counted from 1.
    pub fn line(self) -> u32 {
        self.line
    }
}

impl NoteLists {
    pub fn add_line(&mut self, offset: u32, file: &str, line: u32) {
        if self.files.last().is_none_or(|last| last != file) {
            self.files.push(file.into());
        }
        let file = self.files.len() as u32 - 1;
        self.lines.push(Line { offset, file, line });
    }

    /// Gives each source position of code from `from_parts` the file that has its index.
    #[cfg(feature = "serde")]
    pub fn set_files(&mut self, files: Vec<String>, indices: &[u32]) {
        // Each position has a line for its start and one for its end.
        for (lines, &file) in self.lines.chunks_mut(2).zip(indices) {
            lines.iter_mut().for_each(|line| line.file = file);
        }
        self.files = files;
    }
}

impl Buffer {
    /// Attributes what comes next to `line` of `file`, or to no source if `line` is 0.
    pub fn source_position(&mut self, file: &str, line: u32) {
        let offset = self.cursor();
        self.notes.add_line(offset, file, line);
    }

    /// What the code at the cursor is attributed to.
    pub fn source_line(&self) -> SourceLine {
        let last = self.notes.lines.last().filter(|last| last.line != 0);
        last.map_or(SourceLine::NONE, |&Line { file, line, .. }| SourceLine {
            file,
            line,
        })
    }

    /// The file and the line of `source`, unless it is none.
    pub fn source_text(&self, source: SourceLine) -> Option<(&str, u32)> {
        let file = self.notes.files.get(source.file as usize)?;
        (source != SourceLine::NONE).then_some((file, source.line))
    }

    /// Attributes what comes next to what [`source_line`](Self::source_line) has given.
    pub fn set_source_line(&mut self, source: SourceLine) {
        if source != self.source_line() {
            let (offset, SourceLine { file, line }) = (self.cursor(), source);
            self.notes.lines.push(Line { offset, file, line });
        }
    }
}

impl Code {
    /// The source positions, in order and without overlaps.
    pub fn source_positions(&self) -> impl Iterator<Item = SourcePosition<'_>> + Clone {
        let lists = &*self.notes;
        let ends = lists.lines.iter().skip(1).map(|next| next.offset);
        (lists.lines.iter())
            .zip(ends.chain([self.len]))
            .filter(|&(line, end)| line.line != 0 && line.offset < end)
            .map(|(line, end)| SourcePosition {
                start: line.offset,
                end,
                file: &lists.files[line.file as usize],
                line: line.line,
            })
    }
}
