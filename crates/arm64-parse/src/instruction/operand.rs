//! The operands that start with a register.

use std::ops::RangeInclusive;

use arm64_asm::Width;
use arm64_asm::operand::bank::PredicateBank;
use arm64_asm::operand::{Element, Governing, Index, Operand, Scalable, WReg, ZaVectors, mul_vl};
use arm64_asm::registers::{ZA, ZT0};

use super::address;
use super::modifier::modified;
use super::register::{Register, Suffix};
use super::shape::Kind;
use crate::syntax::{Cursor, Diagnostic, Scope};

/// The operand that starts with `register`.
#[inline]
pub fn after_register(
    register: Register,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<(Kind, Operand), Diagnostic> {
    let is_indexed = cursor.peek() == b'[';
    Ok(match register {
        Register::General(register) if register.width() == Width::W64 && cursor.eat(b'!') => {
            (Kind::General, register.x().updated().into())
        }
        Register::General(register) => match modified(register, cursor, scope)? {
            Index::Plain(plain) => (Kind::General, plain.into()),
            Index::Shifted(shifted) => (Kind::General, shifted.into()),
            Index::Extended(extended) => (Kind::General, extended.into()),
        },
        Register::Scalar(register) => (Kind::Scalar, register.into()),
        Register::Vector(register, Suffix::Arrangement(arrangement)) if !is_indexed => {
            (Kind::Vector, register.arranged(arrangement).into())
        }
        Register::Vector(..) if !is_indexed => {
            return Err(cursor.expected("an arrangement such as `.4s`, or a lane such as `.s[1]`"));
        }
        Register::Vector(register, suffix) => {
            let lane = suffix.lane(register, index(cursor, scope)?);
            (Kind::Vector, lane.into())
        }
        Register::Z(z) if is_indexed => (Kind::Scalable, z.lane(index(cursor, scope)?).into()),
        Register::Z(z) => (Kind::Scalable, z.into()),
        Register::P(p) if is_indexed => {
            let select = select_register(cursor, scope)?;
            let offset = cursor.immediate(scope)?;
            cursor.expect(b']')?;
            (Kind::Predicate, p.at(select, offset).into())
        }
        Register::Pn(p) if is_indexed => (Kind::Predicate, p.lane(index(cursor, scope)?).into()),
        Register::P(p) => (Kind::Predicate, predicate(p, cursor)?),
        Register::Pn(p) => (Kind::Predicate, predicate(p, cursor)?),
        Register::Za(element) => (Kind::Matrix, za_vectors(element, cursor, scope)?.into()),
        Register::Tile(tile) => (Kind::Matrix, tile.into()),
        Register::Slices(tile, direction) => {
            let (select, offsets) = (select_register(cursor, scope)?, offsets(cursor, scope)?);
            cursor.expect(b']')?;
            (Kind::Matrix, tile.slice(direction, select, offsets).into())
        }
        Register::Zt0 if cursor.eat(b'[') => {
            let offset = cursor.immediate(scope)?;
            let part = match address::eat_mul_vl(cursor)? {
                true => ZT0.at(mul_vl(offset)),
                false => ZT0.at(offset),
            };
            cursor.expect(b']')?;
            (Kind::Matrix, part.into())
        }
        Register::Zt0 => (Kind::Matrix, ZT0.into()),
    })
}

/// `[1]`
pub fn index(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<i64, Diagnostic> {
    cursor.expect(b'[')?;
    let index = cursor.immediate(scope)?;
    cursor.expect(b']').map(|()| index)
}

fn predicate<B: PredicateBank>(
    p: Scalable<B>,
    cursor: &mut Cursor<'_>,
) -> Result<Operand, Diagnostic>
where
    Operand: From<Scalable<B>> + From<Governing<B>>,
{
    if p.element().is_some() || !cursor.eat(b'/') {
        return Ok(p.into());
    }
    let governing = cursor.word_as(|word| match *word {
        [b'z' | b'Z'] => Some(p.zeroing().into()),
        [b'm' | b'M'] => Some(p.merging().into()),
        _ => None,
    });
    governing.ok_or_else(|| cursor.expected("`z` or `m`"))
}

/// `[w12,`
fn select_register(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<WReg, Diagnostic> {
    cursor.expect(b'[')?;
    let register = cursor.word_as(|word| match Register::of(word, scope)? {
        Register::General(register) if register.width() == Width::W32 => Some(register),
        _ => None,
    });
    let register = register.ok_or_else(|| cursor.expected("a W register"))?;
    cursor.expect(b',').map(|()| register.w())
}

/// `2` or `2:3`
fn offsets(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<RangeInclusive<i64>, Diagnostic> {
    let (start, first) = (cursor.at(), cursor.immediate(scope)?);
    if !cursor.eat(b':') {
        return Ok(first..=first);
    }
    match cursor.constant(scope)? {
        last if last > first => Ok(first..=last),
        _ => Err(Diagnostic::about(
            start..cursor.at(),
            "must be a rising range",
        )),
    }
}

fn za_vectors(
    element: Option<Element>,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<ZaVectors, Diagnostic> {
    let array = element.map_or(ZA, |element| ZA.with_element(element));
    let mut vectors = array.at(select_register(cursor, scope)?, offsets(cursor, scope)?);
    if cursor.eat(b',') {
        vectors = match () {
            () if cursor.eat_word("vgx2") => vectors.vgx(2),
            () if cursor.eat_word("vgx4") => vectors.vgx(4),
            () => return Err(cursor.expected("`vgx2` or `vgx4`")),
        };
    }
    cursor.expect(b']').map(|()| vectors)
}
