//! An error before its line and column are known.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::ops::Range;

/// A message about a place in the source. With a constant message it allocates nothing, as an
/// operand may fail to be read for one form and then fit the next.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    subject: Range<usize>,
    message: Cow<'static, str>,
    /// The subject's number among the operands, if the message says that.
    operand: Option<u8>,
}

impl Diagnostic {
    pub fn new(at: usize, message: impl Into<Cow<'static, str>>) -> Self {
        Self::about(at..at, message)
    }

    /// A message that starts by quoting `subject`, and goes on with `predicate`.
    pub fn about(subject: Range<usize>, predicate: impl Into<Cow<'static, str>>) -> Self {
        Self {
            subject,
            message: predicate.into(),
            operand: None,
        }
    }

    pub fn in_operand(self, number: u8) -> Self {
        let operand = Some(number);
        Self { operand, ..self }
    }

    /// The same for a statement that starts `distance` bytes later.
    pub fn moved(mut self, distance: usize) -> Self {
        self.subject = self.subject.start + distance..self.subject.end + distance;
        self
    }

    pub fn at(&self) -> usize {
        self.subject.start
    }

    pub fn message(&self, source: &[u8]) -> String {
        let message = &self.message;
        match (source.get(self.subject.clone()), self.operand) {
            (None | Some([]), _) => message.to_string(),
            (Some(text), None) => format!("{} {message}", Quoted(text)),
            (Some(text), Some(number)) => format!("operand {number}, {}, {message}", Quoted(text)),
        }
    }
}

/// The start of some source text in backticks, as printable ASCII. A no-break space or a curly
/// quote would otherwise look like what was expected.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 60;
        let text = self.0.trim_ascii_end();
        f.write_char('`')?;
        for chunk in text[..text.len().min(LONGEST)].utf8_chunks() {
            for letter in chunk.valid().chars() {
                match letter {
                    ' '..='~' => f.write_char(letter)?,
                    '\t' => f.write_char(' ')?,
                    _ => letter.escape_default().fmt(f)?,
                }
            }
            chunk.invalid().escape_ascii().fmt(f)?;
        }
        f.write_str(if text.len() > LONGEST { "...`" } else { "`" })
    }
}
