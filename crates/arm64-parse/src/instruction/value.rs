//! Operands that are a number or a word, read as the kind that a form takes.

use arm64_asm::internal::name;
use arm64_asm::operand::{Cr, Destination, ImmShift, Name, Nzcv, Operand, Pattern, SysReg, imm};
use arm64_asm::{Reference, Width};

use super::argument::Scale;
use super::condition::condition;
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

    /// In `and w0, w0, #~0x80000000` the complement is meant in 32 bits, though expressions have 64.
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
        if scope.value_of(ahead.word()).is_err() && ahead.is_at_end() {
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
    // to the same double. So a text that only rounds to one becomes a value that every codec refuses.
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

/// The distance to a destination, as `reference` counts it.
fn distance(
    reference: Reference,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<i64, Diagnostic> {
    let start = cursor.at();
    let whole = start..start + cursor.rest().len();
    let refuse = |predicate| Err(Diagnostic::about(whole.clone(), predicate));
    if cursor.peek() == b'=' {
        return refuse(
            "asks for a literal pool, which is not supported: load from a label that has the \
             value as data",
        );
    }
    let has_hash = cursor.eat(b'#');
    let mut ahead = *cursor;
    let first = ahead.word();
    if !has_hash && ahead.is_at_annotation() {
        if !scope.has_address() {
            return refuse("is an address as objdump prints it, so the code needs an address too");
        }
        *cursor = cursor.within(whole.end..whole.end);
        return Ok(reference.distance(scope.here(), first.hexadecimal()?));
    }
    let value = cursor.expression(scope)?;
    let is_hex = matches!(*first, [b'0', b'x' | b'X', ..]);
    let is_address = match value.labels {
        1 => true,
        0 if value.is_named => return refuse("is a constant, not a place in the code"),
        0 if !scope.has_address() => false,
        // Capstone prints an address this way, and LLVM reads it as a distance.
        0 if has_hash && is_hex => {
            let number = value.number;
            let predicate = format!(
                "may be an address or a distance: write `{number:#x}` for the address, or \
                 `. + {number:#x}` for the distance"
            );
            return Err(Diagnostic::about(whole, predicate));
        }
        0 if has_hash => false,
        0 if is_hex => true,
        0 => return refuse("may be a distance or an address: start it with `#` or with `0x`"),
        _ => return refuse("is not a place in the code"),
    };
    if !is_address {
        return Ok(value.number);
    }
    if reference == Reference::Page21 {
        scope.use_pages();
    }
    Ok(reference.distance(scope.here(), value.number as u64))
}

fn keyword(word: Word<'_>) -> Option<Name> {
    fn lower(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().map(u8::to_ascii_lowercase)
    }
    let place = KEYWORDS.binary_search_by(|keyword| lower(keyword.as_bytes()).cmp(lower(&word)));
    Some(name(&KEYWORDS[place.ok()?]))
}
