//! Reading the text format, with the `wast` crate.

use anyhow::{Context, Result, anyhow};
use wast::Wat;
use wast::lexer::Lexer;
use wast::parser::{ParseBuffer, parse};

/// The binary module in the contents of a .wasm or a .wat file. A text must be well-formed.
pub fn to_binary(contents: &[u8]) -> Result<Vec<u8>> {
    if contents.starts_with(b"\0asm") {
        return Ok(contents.to_vec());
    }
    let text = decode(contents)?;
    let encode = || parse::<Wat>(&tokens(text)?)?.encode();
    encode().map_err(|error| located(&error, text))
}

pub(crate) fn decode(contents: &[u8]) -> Result<&str> {
    let text = std::str::from_utf8(contents).context("the text is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}'))
}

pub(crate) fn tokens(text: &str) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = Lexer::new(text);
    // The specification allows any character in a name.
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

pub(crate) fn located(error: &wast::Error, text: &str) -> anyhow::Error {
    let (line, column) = error.span().linecol_in(text);
    let (line, column) = (line + 1, column + 1);
    anyhow!("line {line}, column {column}: {}", error.message())
}
