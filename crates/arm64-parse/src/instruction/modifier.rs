//! The shift or extension after a register, in an operand or in an address.

use arm64_asm::operand::{Extend, Index, Reg, Shift};

use crate::syntax::{Cursor, Diagnostic, Scope, Word};

/// Takes a comma and the word after it, if `read` makes something of that.
#[inline]
pub fn after_comma<'a, T>(
    cursor: &mut Cursor<'a>,
    read: impl FnOnce(Word<'a>) -> Option<T>,
) -> Option<T> {
    let mut ahead = *cursor;
    let value = ahead.eat(b',').then(|| ahead.word_as(read))??;
    *cursor = ahead;
    Some(value)
}

/// What may follow a register that is shifted or extended.
#[derive(Clone, Copy)]
pub enum Modifier {
    Shift(Shift, i64),
    Extend(Extend, Option<i64>),
}

impl Modifier {
    #[inline]
    fn named(word: Word<'_>) -> Option<Self> {
        let lower = |letter: u8| letter.to_ascii_lowercase();
        match *word {
            [a, b, c] => {
                let names = [b"lsl", b"lsr", b"asr", b"ror"];
                let place = names.iter().position(|&&name| name == [a, b, c].map(lower));
                Some(Self::Shift(Shift::ALL[place?], 0))
            }
            [sign, b'x' | b'X', b't' | b'T', size] => {
                let sign = b"us".iter().position(|&letter| letter == lower(sign))?;
                let size = b"bhwx".iter().position(|&letter| letter == lower(size))?;
                Some(Self::Extend(Extend::ALL[sign * 4 + size], None))
            }
            _ => None,
        }
    }

    #[inline]
    pub fn read(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Option<Self>, Diagnostic> {
        // Most often a register or a number follows, which one letter tells.
        if let [] | [b',', b' ', b'x' | b'w' | b'#' | b'[', ..] = cursor.rest() {
            return Ok(None);
        }
        let mut ahead = *cursor;
        let modifier = match after_comma(&mut ahead, Self::named) {
            None => return Ok(None),
            // A label may have the name of a shift.
            Some(Self::Shift(..)) if ahead.is_at_end() => return Ok(None),
            Some(Self::Shift(shift, _)) => Self::Shift(shift, ahead.immediate(scope)?),
            Some(bare) if ahead.is_at_end() || ahead.peek() == b']' => bare,
            Some(Self::Extend(extend, _)) => Self::Extend(extend, Some(ahead.immediate(scope)?)),
        };
        *cursor = ahead;
        Ok(Some(modifier))
    }
}

/// A general register and any modifier.
#[inline]
pub fn modified(
    register: Reg,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<Index, Diagnostic> {
    Ok(match Modifier::read(cursor, scope)? {
        None => Index::Plain(register),
        Some(Modifier::Shift(shift, amount)) => Index::Shifted(register.shifted(shift, amount)),
        Some(Modifier::Extend(extend, None)) => Index::Extended(register.extended(extend)),
        Some(Modifier::Extend(extend, Some(amount))) => {
            Index::Extended(register.extended(extend).lsl(amount))
        }
    })
}
