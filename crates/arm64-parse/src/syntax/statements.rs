//! Dividing a text into statements.

use std::ops::Range;

use memchr::{memchr2, memmem, memrchr2};

use super::{Cursor, Diagnostic, Syntax};
use crate::MAX_LINE;

pub fn without_byte_order_mark(source: &[u8]) -> &[u8] {
    source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source)
}

/// Each line that is over the limit, and the error for it.
pub fn long_lines(source: &[u8]) -> impl Iterator<Item = (Range<usize>, Diagnostic)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        loop {
            // Short lines are passed a stretch at a time.
            let stretch = source.get(start..start + MAX_LINE + 1)?;
            if let Some(last) = memrchr2(b'\n', b'\r', stretch) {
                start += last + 1;
                continue;
            }
            let line = start..line_end(source, start);
            start = line.end;
            if length_outside_strings(&source[line.clone()]) > MAX_LINE {
                let diagnostic = Diagnostic::new(line.start, "the line is longer than 64 KiB");
                return Some((line, diagnostic));
            }
        }
    })
}

/// Compilers write a whole array as one string.
fn length_outside_strings(line: &[u8]) -> usize {
    let (mut at, mut length) = (0, 0);
    while let Some(plain) = memchr::memchr(b'"', &line[at..]) {
        (at, length) = (string_end(line, at + plain), length + plain + 2);
    }
    length + line.len() - at
}

fn is_line_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

#[inline]
fn line_end(source: &[u8], at: usize) -> usize {
    memchr2(b'\n', b'\r', &source[at..]).map_or(source.len(), |length| at + length)
}

/// The end of the `/* */` comment that starts at `at`, if it has one.
pub(super) fn comment_end(source: &[u8], at: usize) -> Option<usize> {
    Some(at + memmem::find(&source[at + 2..], b"*/")? + 4)
}

/// Past the character constant at `at`, or else past its quote.
pub(super) fn character_end(source: &[u8], at: usize) -> usize {
    match &source[at..] {
        [_, b'\\', letter, b'\'', ..] if !is_line_break(letter) => at + 4,
        [_, letter, b'\'', ..] if !is_line_break(letter) => at + 3,
        _ => at + 1,
    }
}

/// Past the string at `at`, or the end of its line if it is not closed.
pub(super) fn string_end(source: &[u8], mut at: usize) -> usize {
    at += 1;
    loop {
        match &source[at..] {
            [] | [b'\n' | b'\r', ..] => return at,
            [b'"', ..] => return at + 1,
            [b'\\', b'"' | b'\\', ..] => at += 2,
            _ => at += 1,
        }
    }
}

/// The bytes that may end a statement, or start something inside which nothing does.
static IS_SPECIAL: [bool; 256] = {
    let (mut table, mut special) = ([false; 256], b"\n\r;/\"'%".as_slice());
    while let [byte, rest @ ..] = special {
        table[*byte as usize] = true;
        special = rest;
    }
    table
};

/// The statements that are not empty. A `/* */` comment is a space, also where it spans lines.
pub struct Statements<'a> {
    source: &'a [u8],
    at: usize,
    is_apple: bool,
    /// The text of the comment that followed the latest statement, if `;` started it.
    remark: Option<Range<usize>>,
}

impl<'a> Statements<'a> {
    pub fn new(source: &'a [u8], syntax: Syntax) -> Self {
        Self {
            source,
            at: 0,
            is_apple: syntax.is_apple(),
            remark: None,
        }
    }

    pub fn remark(&self) -> Option<Range<usize>> {
        self.remark.clone()
    }

    /// Where the next statement is looked for.
    pub fn at(&self) -> usize {
        self.at
    }

    #[inline]
    fn skip_line(&mut self) {
        self.at = line_end(self.source, self.at);
    }

    /// Moves past the next statement, and gives its end.
    #[inline]
    fn advance(&mut self) -> Result<usize, Diagnostic> {
        let source = self.source;
        self.remark = None;
        loop {
            let rest = &source[self.at..];
            let plain = rest.iter().position(|&byte| IS_SPECIAL[usize::from(byte)]);
            let at = self.at + plain.unwrap_or(rest.len());
            self.at = at;
            match &source[at..] {
                [] | [b'\n' | b'\r', ..] => return Ok(at),
                [b'/', b'/', ..] => self.skip_line(),
                [b';', ..] if self.is_apple => {
                    self.skip_line();
                    self.remark = Some(at + 1..self.at);
                }
                // GNU objdump's remark on a word that is no instruction.
                [b';', rest @ ..] if is_undefined_remark(rest) => self.skip_line(),
                [b';', ..] => self.at += 1,
                [b'%', b'%', ..] if self.is_apple => self.at += 2,
                inside => {
                    self.at = match inside {
                        [b'"', ..] => string_end(source, at),
                        [b'\'', ..] => character_end(source, at),
                        [b'/', b'*', ..] => comment_end(source, at).ok_or_else(|| {
                            self.at = source.len();
                            Diagnostic::new(at, "this comment has no `*/`")
                        })?,
                        _ => at + 1,
                    };
                    continue;
                }
            }
            return Ok(at);
        }
    }
}

fn is_undefined_remark(text: &[u8]) -> bool {
    let rest = text.strip_prefix(b" undefined");
    rest.is_some_and(|rest| rest.first().is_none_or(is_line_break))
}

impl<'a> Iterator for Statements<'a> {
    type Item = Result<Cursor<'a>, Diagnostic>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        loop {
            match *self.source.get(self.at)? {
                b' ' | b'\t' | b'\n' | b'\r' | b'\x0c' => self.at += 1,
                b'#' => self.skip_line(),
                _ => {
                    let start = self.at;
                    match self
                        .advance()
                        .map(|end| Cursor::new(self.source, start..end))
                    {
                        Ok(cursor) if cursor.is_at_end() => {}
                        statement => return Some(statement),
                    }
                }
            }
        }
    }
}
