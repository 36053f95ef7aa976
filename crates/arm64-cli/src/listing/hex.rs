//! Words as text, and a line of text for each.

use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::Result;
use arm64_disasm::decode;
use arm64_parse::MAX_ERRORS;

use crate::input::{BadLines, Input};
use crate::text::{Harmless, without_hex_prefix};

/// The words of the input, between spaces or commas and with `//` or `#` comments.
pub fn hex_words(input: &Input) -> Result<Vec<u32>> {
    let name = &input.name;
    anyhow::ensure!(
        !input.bytes.contains(&0),
        "{name} is UTF-16 or binary: --hex reads UTF-8 text, and --raw a flat binary"
    );
    let text = String::from_utf8_lossy(&input.bytes);
    let text = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let (mut words, mut errors) = (Vec::new(), Vec::new());
    for (line, number) in text.lines().flat_map(|line| line.split('\r')).zip(1..) {
        let Err((column, cause)) = read_line(line, &mut words) else {
            continue;
        };
        let start = format!("{name}:{number}:{column}: error:");
        if errors.len() == MAX_ERRORS {
            errors.push(format!("{start} stopping after {MAX_ERRORS} errors"));
            break;
        }
        errors.push(format!("{start} {cause}"));
    }
    match errors.is_empty() {
        true => Ok(words),
        false => Err(anyhow::Error::msg(BadLines(errors.join("\n")))),
    }
}

fn read_line(line: &str, words: &mut Vec<u32>) -> Result<(), (usize, String)> {
    let is_separator = |letter: char| letter.is_whitespace() || letter == ',';
    let line = line.split_once("//").map_or(line, |(before, _)| before);
    let line = line.split_once('#').map_or(line, |(before, _)| before);
    let whole = line.trim_matches(is_separator);
    let mut column = 1;
    for token in line.split(is_separator) {
        if !token.is_empty() {
            let word = read_word(token, token.len() == whole.len()).map_err(|predicate| {
                let start = &token.as_bytes()[..token.len().min(40)];
                (column, format!("`{}` {predicate}", Harmless(start)))
            });
            words.push(word?);
        }
        column += token.chars().count() + 1;
    }
    Ok(())
}

fn read_word(token: &str, is_alone: bool) -> Result<u32, &'static str> {
    const NO_WORD: &str = "is not a word of up to 8 hex digits, such as d503201f";
    let digits = without_hex_prefix(token).unwrap_or(token);
    if digits.len() > 8 || !digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        return Err(NO_WORD);
    }
    if matches!(digits.len(), 2 | 4) && !is_alone {
        return Err("may be only a part of a word, as in a dump of bytes: write all 8 digits");
    }
    u32::from_str_radix(digits, 16).map_err(|_| NO_WORD)
}

pub fn write_word(word: u32, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", Text(word))
}

/// A word's instruction, or the directive that gives the word.
pub(super) struct Text(pub u32);

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match decode(self.0) {
            Ok(instruction) => write!(f, "{instruction}"),
            Err(_) => write!(f, ".inst {:#010x}", self.0),
        }
    }
}
