//! Numbers, characters and strings.

use super::scope::numbered_reference;
use super::{Cursor, Diagnostic, Word};

/// One or two digits without a leading zero, as in a register's name.
#[inline]
pub fn small_number(digits: &[u8]) -> Option<u8> {
    match *digits {
        [ones @ b'0'..=b'9'] => Some(ones - b'0'),
        [tens @ b'1'..=b'9', ones @ b'0'..=b'9'] => Some((tens - b'0') * 10 + (ones - b'0')),
        _ => None,
    }
}

impl Word<'_> {
    /// The word as a number. As in C, a leading zero makes it octal, and it may end as `1UL` does.
    #[inline]
    pub fn integer(self) -> Result<u64, Diagnostic> {
        self.narrowed(self.wide_integer()?)
    }

    /// The same in 128 bits.
    #[inline]
    pub fn wide_integer(self) -> Result<u128, Diagnostic> {
        let mut text = self.bytes();
        for letter in *b"llu" {
            match text {
                [rest @ .., last] if last.eq_ignore_ascii_case(&letter) => text = rest,
                _ => {}
            }
        }
        match text {
            [b'0', b'x' | b'X', digits @ ..] => self.in_radix(digits, 16),
            [b'0', b'b' | b'B', digits @ ..] => self.in_radix(digits, 2),
            digits @ [b'0', ..] => self.in_radix(digits, 8),
            digits => self.in_radix(digits, 10),
        }
    }

    /// The word as hexadecimal, with or without `0x`.
    pub fn hexadecimal(self) -> Result<u64, Diagnostic> {
        self.narrowed(self.in_radix(self.strip_prefix(b"0x").unwrap_or(&self), 16)?)
    }

    #[inline]
    fn narrowed(self, value: u128) -> Result<u64, Diagnostic> {
        u64::try_from(value).map_err(|_| Diagnostic::about(self.span(), "does not fit in 64 bits"))
    }

    #[inline]
    fn in_radix(self, digits: &[u8], radix: u32) -> Result<u128, Diagnostic> {
        let refuse = |predicate| Diagnostic::about(self.span(), predicate);
        if digits.is_empty() {
            return Err(refuse("has no digits"));
        }
        digits.iter().try_fold(0u128, |value, &letter| {
            let digit = char::from(letter).to_digit(radix).ok_or_else(|| {
                refuse(match (radix, letter) {
                    (8, b'8' | b'9') => "starts with 0, so it is octal and cannot have an 8 or a 9",
                    _ => "is not an integer: write it as 42, 0x2a or 0b101010",
                })
            })?;
            let shifted = value.checked_mul(radix.into());
            let sum = shifted.and_then(|shifted| shifted.checked_add(digit.into()));
            sum.ok_or_else(|| refuse("does not fit in 64 bits, nor in the 128 of `.octa`"))
        })
    }
}

/// A floating-point number as it is written, such as `1.5e-3`.
pub struct Decimal<'a> {
    pub is_negative: bool,
    /// Without the sign. Rust parses it.
    pub text: &'a str,
}

impl Decimal<'_> {
    /// How many digits there are from the first that is not zero to the last.
    pub fn significant_digits(&self) -> usize {
        let mantissa = self.text.split(['e', 'E']).next().unwrap_or_default();
        let digits = mantissa.trim_matches(['0', '.']);
        digits.len() - usize::from(digits.contains('.'))
    }
}

impl<'a> Cursor<'a> {
    /// Takes an operand that is only a short decimal or hexadecimal number, as most are.
    #[inline]
    pub fn plain_number(&mut self) -> Option<i64> {
        let (prefix, radix) = match self.rest() {
            [b'0', b'x', first, ..] if first.is_ascii_hexdigit() => (2, 16),
            [b'0', b'0'..=b'9', ..] => return None,
            [b'0'..=b'9', ..] => (0, 10),
            _ => return None,
        };
        let (mut number, mut end) = (0, self.at + prefix);
        // So few cannot overflow.
        for &letter in self.source[end..].iter().take(15) {
            let Some(digit) = char::from(letter).to_digit(radix) else {
                break;
            };
            (number, end) = (number * i64::from(radix) + i64::from(digit), end + 1);
        }
        let mut ahead = *self;
        ahead.move_to(end);
        (ahead.is_at_end() || matches!(ahead.peek(), b',' | b']')).then(|| {
            *self = ahead;
            number
        })
    }

    /// Takes an operand that is only a number of up to 128 bits, perhaps negative.
    pub fn wide_number(&mut self) -> Result<Option<u128>, Diagnostic> {
        let mut ahead = *self;
        let (is_negative, word) = (ahead.eat(b'-'), ahead.word());
        let is_number = word.starts_with_digit() && numbered_reference(&word).is_none();
        if !is_number || !ahead.is_at_end() && ahead.peek() != b',' {
            return Ok(None);
        }
        *self = ahead;
        match word.wide_integer()? {
            number if !is_negative => Ok(Some(number)),
            number if number <= 1 << 127 => Ok(Some(number.wrapping_neg())),
            _ => Err(Diagnostic::about(word.span(), "does not fit in 128 bits")),
        }
    }

    /// A string that must be UTF-8.
    pub fn text_string(&mut self) -> Result<String, Diagnostic> {
        let (start, mut bytes) = (self.at, Vec::new());
        self.string(&mut bytes)?;
        let text = String::from_utf8(bytes)
            .ok()
            .filter(|it| !it.contains('\0'));
        text.ok_or_else(|| Diagnostic::about(start..self.at, "must be UTF-8 without a zero byte"))
    }

    pub fn decimal(&mut self) -> Result<Decimal<'a>, Diagnostic> {
        let is_negative = self.eat(b'-');
        if !is_negative {
            self.eat(b'+');
        }
        if !matches!(self.rest(), [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..]) {
            return Err(self.expected("a decimal number"));
        }
        let mut span = self.word().span();
        if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.source[span.end - 1..] {
            self.move_to(span.end + 1);
            span.end = self.word().span().end;
        }
        let text = std::str::from_utf8(&self.source[span.clone()]).unwrap_or_default();
        match text.as_bytes() {
            [b'0', b'x' | b'X', ..] => Err(Diagnostic::about(
                span,
                "is hexadecimal, which may stand for a float's value or for its encoding: write \
                 the value in decimal",
            )),
            [b'0', b'0'..=b'9', ..] => Err(Diagnostic::about(
                span,
                "has a leading zero, which elsewhere means octal: leave it out",
            )),
            _ if text.parse::<f64>().is_ok() => Ok(Decimal { is_negative, text }),
            _ => Err(Diagnostic::about(span, "is not a decimal number")),
        }
    }

    /// `'a'` or `'\n'`.
    pub(super) fn character(&mut self) -> Result<u8, Diagnostic> {
        let (value, length) = match *self.rest() {
            [_, b'\\', b'0'..=b'9', b'\'', ..] => {
                let message = "assemblers disagree on a digit after `\\` here: write a number";
                return Err(Diagnostic::new(self.at, message));
            }
            [_, b'\\', letter, b'\'', ..] => (escaped(letter), 4),
            [_, letter @ (b' '..=b'[' | b']'..=b'~'), b'\'', ..] => (Some(letter), 3),
            _ => (None, 0),
        };
        let message = r"expected one ASCII character in quotes, such as 'a' or '\n'";
        let value = value.ok_or(Diagnostic::new(self.at, message))?;
        self.move_to(self.at + length);
        Ok(value)
    }

    /// Appends the bytes of a string in double quotes.
    pub fn string(&mut self, bytes: &mut Vec<u8>) -> Result<(), Diagnostic> {
        if self.peek() != b'"' {
            return Err(self.expected("a string in double quotes"));
        }
        let mut at = self.at + 1;
        loop {
            let rest = &self.source[at..];
            let plain = memchr::memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
            bytes.extend_from_slice(&rest[..plain]);
            at += plain;
            let (byte, length) = match &self.source[at..] {
                [] => return Err(Diagnostic::new(self.at, "this string has no closing `\"`")),
                [b'"', ..] => break,
                [_, rest @ ..] => escape_sequence(rest).ok_or(Diagnostic::new(
                    at,
                    r#"expected \b, \f, \n, \r, \t, \", \\, \0 to \377, or \x00 to \xff with no further hex digit"#,
                ))?,
            };
            bytes.push(byte);
            at += length;
        }
        self.move_to(at + 1);
        Ok(())
    }
}

fn escaped(letter: u8) -> Option<u8> {
    Some(match letter {
        b'b' => 0x08,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'"' | b'\'' | b'\\' => letter,
        _ => return None,
    })
}

/// The byte for what follows a backslash, and the length with that backslash.
fn escape_sequence(text: &[u8]) -> Option<(u8, usize)> {
    let (prefix, radix, most) = match *text.first()? {
        b'x' | b'X' => (1, 16, usize::MAX),
        b'0'..=b'7' => (0, 8, 3),
        letter => return Some((escaped(letter)?, 2)),
    };
    let is_digit = |letter: &&u8| char::from(**letter).is_digit(radix);
    let count = text[prefix..]
        .iter()
        .take(most)
        .take_while(is_digit)
        .count();
    let digits = std::str::from_utf8(&text[prefix..][..count]).ok()?;
    Some((u8::from_str_radix(digits, radix).ok()?, 1 + prefix + count))
}
