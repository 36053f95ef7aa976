//! One operand of any kind, with the shift or multiplier that may follow it.

use std::ops::Range;

use arm64_asm::operand::{Cond, ImmShift, Operand};

use super::modifier::after_comma;
use super::operand::after_register;
use super::register::Register;
use super::shape::Kind;
use super::{address, list};
use crate::syntax::{Cursor, Diagnostic, Scope};

/// What may follow a number or a pattern.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    Shift(ImmShift, i64),
    Multiplier(i64),
}

/// An operand as far as its own text tells.
#[derive(Clone, Debug)]
pub struct Argument {
    pub kind: Kind,
    /// `None` for a number or a word.
    pub operand: Option<Operand>,
    /// The text, without the scale.
    pub span: Range<usize>,
    pub scale: Option<Scale>,
    /// The end of the scale, or else of the text.
    pub end: usize,
}

impl Argument {
    pub const EMPTY: Self = Self {
        kind: Kind::Integer,
        operand: None,
        span: 0..0,
        scale: None,
        end: 0,
    };

    pub fn condition(condition: Cond, span: Range<usize>) -> Self {
        Self {
            kind: Kind::Condition,
            operand: Some(condition.into()),
            end: span.end,
            span,
            scale: None,
        }
    }

    /// Another operand of the same kind in the same place.
    pub fn with(&self, operand: Operand) -> Self {
        Self {
            operand: Some(operand),
            ..self.clone()
        }
    }

    /// Fills in an empty argument, and says whether a comma follows.
    #[inline]
    pub fn read(&mut self, cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<bool, Diagnostic> {
        let start = cursor.at();
        let found = match cursor.peek() {
            b'[' => Some((Kind::Address, address::read(cursor, scope)?)),
            b'{' => Some(list::read(cursor, scope)?),
            b'#' => None,
            0x80.. if { *cursor }.word().is_empty() => return Err(cursor.expected("an operand")),
            _ => match Register::read(cursor, scope) {
                // Alone, it is the keyword of `smstart za`.
                Some(Register::Za(None)) if cursor.peek() != b'[' => None,
                Some(register) => Some(after_register(register, cursor, scope)?),
                None => None,
            },
        };
        if let Some((kind, operand)) = found {
            (self.kind, self.operand) = (kind, Some(operand));
            self.span = start..cursor.at();
        } else {
            self.span = start..cursor.skip_operand().end;
            if self.span.is_empty() {
                return Err(cursor.expected("an operand"));
            }
            self.scale = scale(cursor, scope)?;
        }
        self.finish(cursor)
    }

    /// Notes the argument's end, and says whether a comma follows.
    #[inline]
    pub fn finish(&mut self, cursor: &mut Cursor<'_>) -> Result<bool, Diagnostic> {
        self.end = cursor.at();
        Ok(cursor.eat(b',') || cursor.expect_end().map(|()| false)?)
    }
}

fn scale(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Option<Scale>, Diagnostic> {
    let mut ahead = *cursor;
    let scale: fn(i64) -> Scale = match after_comma(&mut ahead, Some) {
        // A label may have one of these names.
        _ if ahead.is_at_end() => return Ok(None),
        Some(word) if word.is("lsl") => |amount| Scale::Shift(ImmShift::Lsl, amount),
        Some(word) if word.is("msl") => |amount| Scale::Shift(ImmShift::Msl, amount),
        Some(word) if word.is("mul") => Scale::Multiplier,
        _ => return Ok(None),
    };
    *cursor = ahead;
    Ok(Some(scale(cursor.immediate(scope)?)))
}
