//! A text that is being read: the source, an included file, or one use of a macro or a repetition.
//!
//! Lines are counted only when a position is asked for, so a source without errors or macros is
//! never counted at all.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use memchr::memchr2;

use crate::error::{Error, Note, Position};
use crate::syntax::{Cursor, Diagnostic, Quoted};

/// What has brought a text in.
#[derive(Clone, Copy)]
pub enum Cause<'a> {
    Macro(&'a [u8]),
    /// The round, from 0.
    Repetition(usize),
    Include,
}

pub struct Input<'a> {
    pub text: &'a [u8],
    /// Where the statement starts that is being obeyed.
    pub statement: Cell<usize>,
    /// How many texts are around this one.
    pub depth: usize,
    parent: Option<(&'a Input<'a>, Cause<'a>)>,
    start: Position,
    /// The latest offset that was asked for, and its position.
    counted: RefCell<(usize, Position)>,
}

impl Position {
    pub fn start_of(file: Option<Arc<str>>) -> Self {
        let (line, column) = (1, 1);
        Self { file, line, column }
    }
}

impl<'a> Input<'a> {
    pub fn root(text: &'a [u8]) -> Self {
        Self::new(text, Position::start_of(None), None)
    }

    /// A text that this one's current statement brings in, and that was written at `start`.
    pub fn child(&'a self, text: &'a [u8], start: &Position, cause: Cause<'a>) -> Self {
        Self::new(text, start.clone(), Some((self, cause)))
    }

    fn new(text: &'a [u8], start: Position, parent: Option<(&'a Self, Cause<'a>)>) -> Self {
        Self {
            text,
            statement: Cell::new(0),
            depth: parent.map_or(0, |(parent, _)| parent.depth + 1),
            parent,
            counted: RefCell::new((0, start.clone())),
            start,
        }
    }

    /// The texts around this one from the inside out, each with what it has brought in.
    fn ancestors(&self) -> impl Iterator<Item = (&'a Self, Cause<'a>)> {
        std::iter::successors(self.parent, |(parent, _)| parent.parent)
    }

    pub fn is_in_expansion(&self) -> bool {
        matches!(
            self.parent,
            Some((_, Cause::Macro(_) | Cause::Repetition(_)))
        )
    }

    /// How far into the source itself the offset `at` of this text is.
    pub fn offset_in_root(&self, at: usize) -> usize {
        (self.ancestors().last()).map_or(at, |(root, _)| root.statement.get())
    }

    /// The line to show in a debugger: that of the outermost macro's use, or else the statement's.
    pub fn line_for_debugger(&self) -> Position {
        let uses = (self.ancestors()).filter(|(_, cause)| matches!(cause, Cause::Macro(_)));
        let input = uses.last().map_or(self, |(input, _)| input);
        input.position(input.statement.get())
    }

    pub fn position(&self, at: usize) -> Position {
        let at = at.min(self.text.len());
        let (counted, position) = &mut *self.counted.borrow_mut();
        if at < *counted {
            (*counted, *position) = (0, self.start.clone());
        }
        while let Some(length) = memchr2(b'\n', b'\r', &self.text[*counted..at]) {
            let (start, end) = (*counted, *counted + length);
            *counted = end + 1;
            if self.text[end..].starts_with(b"\r\n") {
                *counted = at.min(end + 2);
            }
            position.line = position.line.saturating_add(1);
            if position.column == 1 && self.text[start] == b'#' {
                follow_line_marker(Cursor::new(self.text, start + 1..end), position);
            }
            position.column = 1;
        }
        let starts_character = |byte: &&u8| **byte & 0xc0 != 0x80;
        position.column += self.text[*counted..at]
            .iter()
            .filter(starts_character)
            .count();
        *counted = at;
        position.clone()
    }

    #[cold]
    pub fn error(&self, diagnostic: &Diagnostic) -> Error {
        let notes = self.ancestors().map(|(parent, cause)| Note {
            position: parent.position(parent.statement.get()),
            message: match cause {
                Cause::Macro(name) => format!("in the macro {}, used here", Quoted(name)).into(),
                Cause::Repetition(round) => format!("in round {} of this", round + 1).into(),
                Cause::Include => "in the file that is included here".into(),
            },
        });
        let mut distinct = Vec::new();
        for note in notes {
            if !distinct.contains(&note) {
                distinct.push(note);
            }
        }
        Error {
            position: self.position(diagnostic.at()),
            message: diagnostic.message(self.text).into(),
            notes: distinct.into(),
        }
    }
}

/// Obeys the C preprocessor's `# 12 "file.S"` or `#line 12 "file.S"`. Anything else is a comment.
fn follow_line_marker(mut cursor: Cursor<'_>, position: &mut Position) -> Option<()> {
    cursor.eat_word("line");
    let (line, mut name) = (cursor.word().as_str().parse().ok()?, Vec::new());
    cursor.string(&mut name).ok()?;
    // A marker for the preprocessor's own lines has the line 0.
    (position.file, position.line) = (Some(printable(&name)), usize::max(line, 1));
    Some(())
}

/// A file's name as it can be shown in a message.
pub fn printable(name: &[u8]) -> Arc<str> {
    let name = String::from_utf8_lossy(name);
    name.replace(char::is_control, "\u{fffd}").into()
}
