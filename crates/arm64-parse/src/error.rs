//! What is wrong with a text, and where.

use std::fmt::{self, Display};
use std::sync::Arc;
use std::{slice, vec};

use crate::MAX_ERRORS;

/// A line and a column, with the file if it is not the source itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    pub file: Option<Arc<str>>,
    pub line: usize,
    pub column: usize,
}

/// One error in a text. It prints as `LINE:COLUMN: error: MESSAGE`, after the [file](Self::file) if
/// it has one, and then a line for each [note](Self::notes).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Lines(None, slice::from_ref(self)))]
pub struct Error {
    pub(crate) position: Position,
    pub(crate) message: Box<str>,
    pub(crate) notes: Box<[Note]>,
}

/// Where a macro, a repetition or an included file was used that has an [`Error`] in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub(crate) position: Position,
    pub(crate) message: Box<str>,
}

macro_rules! position_methods {
    () => {
        /// The included file, or the file that a line marker has named. `None` is the source
        /// itself.
        pub fn file(&self) -> Option<&str> {
            self.position.file.as_deref()
        }

        /// The line, from 1.
        pub fn line(&self) -> usize {
            self.position.line
        }

        /// The column in characters, from 1. A tab is one character. In a macro it counts the line
        /// with the arguments in place.
        pub fn column(&self) -> usize {
            self.position.column
        }
    };
}

impl Error {
    position_methods!();

    /// The cause, and what would be valid. It is one line, without control characters.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The uses that led here, innermost first. A recursive use is listed once.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }
}

impl Note {
    position_methods!();

    /// What is used there.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// The errors in a source, in order and up to [`MAX_ERRORS`]. It prints each on a line of its own.
///
/// ```
/// # use arm64_parse::{TextAssembler, asm::Target};
/// let errors = TextAssembler::new(Target::linux()).assemble("b 1f\nnop\nret w0").unwrap_err();
/// for error in &errors {
///     println!("line {}: {}", error.line(), error.message());
/// }
/// assert!(errors.into_iter().map(|error| error.line()).eq([1, 3]));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", Lines(None, .0))]
pub struct Errors(Vec<Error>);

impl Errors {
    pub(crate) fn new(errors: impl IntoIterator<Item = Error>) -> Self {
        let mut errors: Vec<Error> = errors.into_iter().take(MAX_ERRORS + 1).collect();
        if let Some(last) = errors.get_mut(MAX_ERRORS) {
            last.message = format!("stopping after {MAX_ERRORS} errors").into();
        }
        Self(errors)
    }

    /// The errors, of which there is at least one.
    pub fn as_slice(&self) -> &[Error] {
        &self.0
    }

    /// Prints each as `FILE:LINE:COLUMN: error: MESSAGE`, with `file` as the source's own name.
    pub fn in_file(&self, file: impl Display) -> impl Display {
        Lines(Some(file.to_string()), &self.0)
    }
}

impl IntoIterator for Errors {
    type Item = Error;
    type IntoIter = vec::IntoIter<Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Errors {
    type Item = &'a Error;
    type IntoIter = slice::Iter<'a, Error>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

struct Lines<'a>(Option<String>, &'a [Error]);

impl Display for Lines<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = self.1.iter().flat_map(|error| {
            let notes = error.notes.iter();
            let notes = notes.map(|note| (&note.position, "note", &note.message));
            std::iter::once((&error.position, "error", &error.message)).chain(notes)
        });
        for (index, (Position { file, line, column }, kind, message)) in lines.enumerate() {
            if index > 0 {
                writeln!(f)?;
            }
            if let Some(file) = file.as_deref().or(self.0.as_deref()) {
                write!(f, "{file}:")?;
            }
            write!(f, "{line}:{column}: {kind}: {message}")?;
        }
        Ok(())
    }
}
