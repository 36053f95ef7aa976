//! A place in a statement.

use std::ops::{Deref, Range};

use super::statements::{character_end, comment_end, string_end};
use super::{Diagnostic, Quoted};

static IS_IN_WORD: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 128u8 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
        byte += 1;
    }
    table
};

#[inline]
pub fn is_in_word(byte: u8) -> bool {
    IS_IN_WORD[usize::from(byte)]
}

/// The word that starts `text`, of which `length` bytes are known. GCC writes the letters of any
/// script as they are. Other characters stay errors, as they may look like spaces and operators.
#[cold]
fn word_outside_ascii(text: &[u8], mut length: usize) -> &[u8] {
    while let Some(chunk) = text[length..text.len().min(length + 4)]
        .utf8_chunks()
        .next()
    {
        match chunk.valid().chars().next() {
            Some(letter) if letter.is_alphanumeric() || is_in_word(text[length]) => {
                length += letter.len_utf8();
            }
            _ => break,
        }
    }
    &text[..length]
}

/// A name, a register with its suffix, or a number. It may be empty.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    text: &'a [u8],
    start: usize,
}

impl<'a> Word<'a> {
    pub fn bytes(self) -> &'a [u8] {
        self.text
    }

    pub fn as_str(self) -> &'a str {
        // Words and quoted names have been checked.
        std::str::from_utf8(self.text).unwrap_or_default()
    }

    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }

    pub fn is(self, lower_case: &str) -> bool {
        self.text.eq_ignore_ascii_case(lower_case.as_bytes())
    }

    /// The first so many bytes.
    pub fn prefix(self, length: usize) -> Self {
        let text = &self.text[..length];
        Self { text, ..self }
    }

    pub fn starts_with_digit(self) -> bool {
        self.first().is_some_and(u8::is_ascii_digit)
    }
}

impl Deref for Word<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.text
    }
}

/// A word in lower case as one number, or 0 if it is too long for that.
#[inline]
pub const fn key(mut word: &[u8]) -> u128 {
    if word.len() > 16 {
        return 0;
    }
    let mut key = 0;
    while let [letter, rest @ ..] = word {
        key = key << 8 | letter.to_ascii_lowercase() as u128;
        word = rest;
    }
    key
}

/// The rest of a statement. Between calls it never rests on a space or a comment.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a> {
    /// The source up to the statement's end.
    pub(super) source: &'a [u8],
    pub(super) at: usize,
}

impl<'a> Cursor<'a> {
    #[inline]
    pub fn new(source: &'a [u8], span: Range<usize>) -> Self {
        let source = &source[..span.end];
        let mut cursor = Self { source, at: 0 };
        cursor.move_to(span.start);
        cursor
    }

    /// A cursor for a part of the same statement.
    #[inline]
    pub fn within(&self, span: Range<usize>) -> Self {
        Self::new(self.source, span)
    }

    #[inline]
    pub(super) fn move_to(&mut self, mut at: usize) {
        loop {
            match self.source.get(at) {
                Some(b' ' | b'\t') => at += 1,
                Some(b'/') if self.source.get(at + 1) == Some(&b'*') => {
                    at = comment_end(self.source, at).unwrap_or(self.source.len());
                }
                _ => break,
            }
        }
        self.at = at;
    }

    #[inline]
    pub fn at(&self) -> usize {
        self.at
    }

    /// Where the rest is in the source.
    #[inline]
    pub fn span(&self) -> Range<usize> {
        self.at..self.source.len()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.source[self.at..]
    }

    pub fn quote(&self, span: Range<usize>) -> Quoted<'a> {
        Quoted(&self.source[span])
    }

    #[inline]
    pub fn is_at_end(&self) -> bool {
        self.at == self.source.len()
    }

    /// The next byte, or 0 at the end.
    #[inline]
    pub fn peek(&self) -> u8 {
        self.source.get(self.at).copied().unwrap_or(0)
    }

    #[inline]
    pub fn eat(&mut self, punctuation: u8) -> bool {
        let is_there = self.peek() == punctuation;
        if is_there {
            self.move_to(self.at + 1);
        }
        is_there
    }

    #[inline]
    pub fn expect(&mut self, punctuation: u8) -> Result<(), Diagnostic> {
        if self.eat(punctuation) {
            return Ok(());
        }
        Err(self.expected(&format!("`{}`", char::from(punctuation))))
    }

    #[inline]
    pub fn expect_end(&self) -> Result<(), Diagnostic> {
        match self.is_at_end() {
            true => Ok(()),
            false => Err(self.expected("`,` or the end of the statement")),
        }
    }

    #[inline]
    pub fn word(&mut self) -> Word<'a> {
        let (start, rest) = (self.at, self.rest());
        let length = rest.iter().position(|&byte| !is_in_word(byte));
        let text = match length {
            Some(length) if !rest[length].is_ascii() => word_outside_ascii(rest, length),
            _ => &rest[..length.unwrap_or(rest.len())],
        };
        self.move_to(start + text.len());
        Word { text, start }
    }

    /// The name of a symbol: a word that is no number, or any text in double quotes.
    pub fn name(&mut self) -> Result<Word<'a>, Diagnostic> {
        if self.peek() != b'"' {
            let is_name = |word: &Word<'_>| !word.is_empty() && !word.starts_with_digit();
            let name = self.word_as(|word| Some(word).filter(is_name));
            return name.ok_or_else(|| self.expected("a name"));
        }
        let (start, end) = (self.at + 1, string_end(self.source, self.at));
        let is_valid = |text: &[u8]| {
            let is_plain = |text: &str| !text.contains(|it: char| it == '\\' || it.is_control());
            // These would be taken for the present place, and for a numbered label.
            let is_special = text == b"." || super::scope::numbered_reference(text).is_some();
            !text.is_empty() && !is_special && std::str::from_utf8(text).is_ok_and(is_plain)
        };
        match &self.source[start..end] {
            [text @ .., b'"'] if is_valid(text) => {
                self.move_to(end);
                Ok(Word { text, start })
            }
            _ => Err(Diagnostic::about(
                self.at..end,
                "must be a name in double quotes: UTF-8 without `\\` or control characters",
            )),
        }
    }

    /// Moves past one word, string, character constant or other byte.
    #[inline]
    pub fn skip_token(&mut self) -> Range<usize> {
        let start = self.at;
        let end = match self.rest() {
            [] => start,
            [b'"', ..] => string_end(self.source, start),
            [b'\'', ..] => character_end(self.source, start),
            _ => match self.word().span() {
                word if word.is_empty() => start + 1,
                word => return word,
            },
        };
        self.move_to(end);
        start..end
    }

    /// Moves to the end, and gives what it passed, without the spaces and comments that end it.
    pub fn skip_rest(&mut self) -> Range<usize> {
        let mut span = self.at..self.at;
        while !self.is_at_end() {
            span.end = self.skip_token().end;
        }
        span
    }

    /// A part of the statement.
    #[inline]
    pub fn text(&self, span: Range<usize>) -> &'a [u8] {
        &self.source[span]
    }

    /// Takes the next word, if `read` makes something of it.
    #[inline]
    pub fn word_as<T>(&mut self, read: impl FnOnce(Word<'a>) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let value = read(ahead.word())?;
        *self = ahead;
        Some(value)
    }

    #[inline]
    pub fn eat_word(&mut self, lower_case: &str) -> bool {
        let found = self.word_as(|word| word.is(lower_case).then_some(()));
        found.is_some()
    }

    /// Whether something like `:lo12:` comes next.
    pub fn is_at_specifier(&self) -> bool {
        let mut ahead = *self;
        ahead.eat(b':') && !ahead.word().is_empty() && ahead.eat(b':')
    }

    /// Whether objdump's `<symbol+offset>` is all that is left.
    pub fn is_at_annotation(&self) -> bool {
        matches!(self.rest().trim_ascii_end(), [b'<', .., b'>'])
    }

    /// Moves to the next comma or to the end, and gives what it passed.
    #[inline]
    pub fn skip_operand(&mut self) -> Range<usize> {
        let start = self.at;
        loop {
            match self.rest() {
                [] | [b',', ..] => return start..self.at,
                [b'\'', ..] => self.at = character_end(self.source, self.at),
                [b'"', ..] => self.at = string_end(self.source, self.at),
                [b'/', b'*', ..] => self.move_to(self.at),
                // A C++ name may have commas.
                [b'<', ..] if self.source.ends_with(b">") => self.at = self.source.len(),
                _ => self.at += 1,
            }
        }
    }

    /// Calls `read` for each operand of a list with commas.
    #[inline]
    pub fn each(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        loop {
            read(self)?;
            if !self.eat(b',') {
                return Ok(());
            }
        }
    }

    /// Takes a comma and the operand that `read` reads, if there is a comma.
    #[inline]
    pub fn optional<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Result<T, Diagnostic>,
    ) -> Result<Option<T>, Diagnostic> {
        self.eat(b',').then(|| read(self)).transpose()
    }

    #[cold]
    pub fn expected(&self, what: &str) -> Diagnostic {
        let rest = self.rest();
        let length = match ({ *self }.word().len(), rest.utf8_chunks().next()) {
            (_, None) => return Diagnostic::new(self.at, format!("expected {what}")),
            (0, Some(chunk)) => chunk.valid().chars().next().map_or(1, char::len_utf8),
            (length, _) => length,
        };
        let found = Quoted(&rest[..length]);
        let remark = match rest[0] {
            0x80.. => {
                " (outside ASCII, only letters may stand anywhere but in comments and strings)"
            }
            b'@' | b'#' => " (a comment starts with `//`)",
            _ => "",
        };
        Diagnostic::new(self.at, format!("expected {what}, found {found}{remark}"))
    }
}
