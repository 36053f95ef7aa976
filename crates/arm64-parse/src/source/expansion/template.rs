//! The body of a macro or a repetition, with the places for its arguments.

use std::io::Write;

use crate::error::Position;
use crate::syntax::is_in_word;

/// What takes the place of `\name` and its kin.
#[derive(Clone, Copy)]
enum Insert {
    Argument(usize),
    /// `\@`
    MacroUses,
    /// `\+`
    Round,
    /// Apple's `$n`
    Count,
}

pub struct Template {
    pub position: Position,
    /// The body without what is replaced.
    text: Vec<u8>,
    /// Each with its offset in `text`.
    inserts: Vec<(usize, Insert)>,
}

impl Template {
    /// `parameter` gives the index for a name. One that it does not know stays, for an inner macro.
    pub fn new(
        body: &[u8],
        position: Position,
        parameter: impl Fn(&[u8]) -> Option<usize>,
    ) -> Self {
        Self::with(body, position, b'\\', |rest| {
            let length = rest.iter().take_while(|&&byte| is_in_word(byte)).count();
            match rest {
                [b'@', ..] => Some((Some(Insert::MacroUses), 1)),
                [b'+', ..] => Some((Some(Insert::Round), 1)),
                [b'(', b')', ..] => Some((None, 2)),
                _ => Some((Some(Insert::Argument(parameter(&rest[..length])?)), length)),
            }
        })
    }

    /// For a macro in Apple's dialect that names no parameters, and uses `$0` to `$9`.
    pub fn numbered(body: &[u8], position: Position) -> Self {
        let named = Self::new(body, position.clone(), |_| None);
        let numbered = Self::with(body, position, b'$', |rest| match rest {
            [digit @ b'0'..=b'9', ..] => Some((Some(Insert::Argument((digit - b'0').into())), 1)),
            [b'n', ..] => Some((Some(Insert::Count), 1)),
            _ => None,
        });
        if numbered.inserts.is_empty() {
            named
        } else {
            numbered
        }
    }

    /// `read` is given what follows each `mark`, and gives what to insert for how many bytes of it.
    fn with(
        mut body: &[u8],
        position: Position,
        mark: u8,
        read: impl Fn(&[u8]) -> Option<(Option<Insert>, usize)>,
    ) -> Self {
        let (mut text, mut inserts) = (Vec::with_capacity(body.len()), Vec::new());
        while let Some(plain) = memchr::memchr(mark, body) {
            text.extend_from_slice(&body[..plain]);
            body = &body[plain + 1..];
            match read(body) {
                Some((insert, length)) => {
                    inserts.extend(insert.map(|insert| (text.len(), insert)));
                    body = &body[length..];
                }
                None => text.push(mark),
            }
        }
        text.extend_from_slice(body);
        Self {
            position,
            text,
            inserts,
        }
    }

    pub fn has_arguments(&self) -> bool {
        (self.inserts.iter())
            .any(|(_, insert)| matches!(insert, Insert::Argument(_) | Insert::Count))
    }

    /// About how many bytes [`write`](Self::write) adds. Each insert counts, as it takes time.
    pub fn size_with(&self, arguments: &[&[u8]]) -> usize {
        (self.inserts.iter()).fold(self.text.len(), |size, (_, insert)| {
            size.saturating_add(match *insert {
                Insert::Argument(index) => arguments.get(index).map_or(0, |it| it.len()).max(1),
                _ => 4,
            })
        })
    }

    pub fn write(&self, arguments: &[&[u8]], uses: usize, round: usize, text: &mut Vec<u8>) {
        let mut done = 0;
        for &(at, insert) in &self.inserts {
            text.extend_from_slice(&self.text[done..at]);
            done = at;
            let number = match insert {
                Insert::Argument(index) => {
                    text.extend_from_slice(arguments.get(index).unwrap_or(&&[][..]));
                    continue;
                }
                Insert::MacroUses => uses,
                Insert::Round => round,
                Insert::Count => arguments.len(),
            };
            // Writing to a vector cannot fail.
            let _ = write!(text, "{number}");
        }
        text.extend_from_slice(&self.text[done..]);
    }
}
