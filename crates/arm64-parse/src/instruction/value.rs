//! Operands that are a number or a word, read as the kind that a form takes.

use arm64_asm::Width;
use arm64_asm::internal::name;
use arm64_asm::operand::{Cr, Destination, ImmShift, Name, Nzcv, Operand, Pattern, SysReg, imm};

use super::argument::Scale;
use super::condition::condition;
use super::destination::distance;
use super::line::Line;
use super::shape::{Kind, Shape};
use crate::generated::keywords::KEYWORDS;
use crate::syntax::{Cursor, Diagnostic, Scope, Word, small_number};

impl Line<'_> {
    /// The argument at `place` for this shape, or `None` if it is nothing of the kind.
    pub(super) fn interpret(
        &self,
        place: usize,
        shape: &Shape,
    ) -> Result<Option<Operand>, Diagnostic> {
        let (argument, scope) = (&self.arguments[place], self.scope);
        let cursor = &mut self.cursor.within(argument.span.clone());
        let operand = match (shape.kinds[place], argument.scale) {
            (Kind::Integer, None) => {
                integer(cursor, scope)?.map(|value| imm(self.narrowed(value, place, shape)).into())
            }
            (Kind::Integer, Some(Scale::Shift(shift, amount))) => {
                integer(cursor, scope)?.map(|value| match shift {
                    ImmShift::Lsl => imm(value).lsl(amount).into(),
                    ImmShift::Msl => imm(value).msl(amount).into(),
                })
            }
            (Kind::Pattern, None) => pattern(cursor, scope)?.map(Into::into),
            (Kind::Pattern, Some(Scale::Multiplier(factor))) => {
                pattern(cursor, scope)?.map(|pattern| pattern.times(factor).into())
            }
            (_, Some(_)) => None,
            (Kind::Float, _) => float(cursor)?.map(Into::into),
            (Kind::Flags, _) => integer(cursor, scope)?
                .and_then(|bits| Nzcv::from_bits(bits.try_into().ok()?))
                .map(Into::into),
            (Kind::Destination, _) => match shape.form.reference {
                Some(reference) => {
                    Some(Destination::Relative(distance(reference, cursor, scope)?).into())
                }
                None => None,
            },
            (Kind::Condition, _) => condition(&cursor.word()).map(Into::into),
            (Kind::Keyword, _) => keyword(cursor.word()).map(Into::into),
            (Kind::SystemRegister, _) => SysReg::from_name(cursor.word().as_str()).map(Into::into),
            (Kind::Control, _) => match cursor.word().bytes() {
                [b'c' | b'C', digits @ ..] => small_number(digits).map(|number| Cr(number).into()),
                _ => None,
            },
            _ => None,
        };
        match operand {
            Some(_) => cursor.expect_end().map(|()| operand),
            None => Ok(None),
        }
    }

    /// In `and w0, w0, #~0x80000000` the complement is meant in 32 bits, though expressions have
    /// 64.
    #[inline]
    fn narrowed(&self, value: i64, place: usize, shape: &Shape) -> i64 {
        if value >> 32 != -1 {
            return value;
        }
        let first = self.arguments[0].operand;
        let is_w = matches!(first, Some(Operand::Reg(register)) if register.width() == Width::W32);
        let takes_mask = matches!(
            shape.form.mnemonic,
            "mov" | "and" | "ands" | "tst" | "orr" | "eor" | "bic" | "bics" | "orn" | "eon"
        );
        let text = self.cursor.within(self.arguments[place].span.clone());
        match is_w && takes_mask && text.rest().contains(&b'~') {
            true => value & 0xffff_ffff,
            false => value,
        }
    }
}

/// `None` for a lone word that is no symbol, which was more likely meant as something else.
#[inline]
fn integer(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Option<i64>, Diagnostic> {
    if cursor.peek().is_ascii_alphabetic() {
        let mut ahead = *cursor;
        let word = ahead.word();
        if ahead.is_at_end() && !scope.knows(word) {
            return Ok(None);
        }
    }
    cursor.immediate(scope).map(Some)
}

fn pattern(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Option<Pattern>, Diagnostic> {
    match cursor.word_as(|word| Pattern::from_name(word.as_str())) {
        None => Ok(integer(cursor, scope)?.map(Pattern::numbered)),
        named => Ok(named),
    }
}

fn float(cursor: &mut Cursor<'_>) -> Result<Option<f64>, Diagnostic> {
    if !cursor.eat(b'#') && cursor.peek().is_ascii_alphabetic() {
        return Ok(None);
    }
    let decimal = cursor.decimal()?;
    let value: f64 = decimal.text.parse().unwrap_or(f64::NAN);
    // Every constant that an instruction holds has few digits, and no two numbers with so few round
    // to the same double. So a text that only rounds to one becomes a value that every codec
    // refuses.
    let is_exact = match decimal.significant_digits() {
        0 => true,
        digits => digits <= f64::DIGITS as usize && value.is_normal(),
    };
    Ok(Some(match (is_exact, decimal.is_negative) {
        (false, _) => f64::NAN,
        (true, true) => -value,
        (true, false) => value,
    }))
}

fn keyword(word: Word<'_>) -> Option<Name> {
    fn lower(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().map(u8::to_ascii_lowercase)
    }
    let place = KEYWORDS.binary_search_by(|keyword| lower(keyword.as_bytes()).cmp(lower(&word)));
    Some(name(&KEYWORDS[place.ok()?]))
}
