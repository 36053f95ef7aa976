//! Operands in braces.

use arm64_asm::operand::{Element, Operand, TileList};

use super::operand::{after_register, index};
use super::register::{Register, Suffix};
use super::shape::Kind;
use crate::syntax::{Cursor, Diagnostic, Scope};

pub fn read(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<(Kind, Operand), Diagnostic> {
    let start = cursor.at();
    cursor.expect(b'{')?;
    if cursor.eat(b'}') {
        return Ok((Kind::Matrix, TileList::EMPTY.into()));
    }
    let before = *cursor;
    let list = match Register::read(cursor, scope) {
        Some(first @ (Register::Slices(..) | Register::Zt0)) => {
            after_register(first, cursor, scope)?
        }
        Some(Register::Za(None)) => (Kind::Matrix, TileList::ALL.into()),
        Some(Register::Tile(first)) => {
            let mut tiles = TileList::from(first);
            while cursor.eat(b',') {
                let tile = cursor.word_as(|word| match Register::of(word, scope)? {
                    Register::Tile(tile) => Some(tile),
                    _ => None,
                });
                tiles = tiles.with(tile.ok_or_else(|| cursor.expected("a tile"))?);
            }
            (Kind::Matrix, tiles.into())
        }
        Some(first @ (Register::Vector(..) | Register::Z(_) | Register::P(_))) => {
            return registers(first, start, cursor, scope);
        }
        _ => return Err(before.expected("a V, Z or P register, or a tile")),
    };
    cursor.expect(b'}').map(|()| list)
}

/// What the members of a list have in common.
#[derive(PartialEq)]
enum Family {
    Vector(Suffix),
    Z(Option<Element>),
    P(Option<Element>),
}

fn member(register: Register) -> Option<(Family, u8)> {
    Some(match register {
        Register::Vector(v, suffix) => (Family::Vector(suffix), v.number()),
        Register::Z(z) => (Family::Z(z.element()), z.number()),
        Register::P(p) => (Family::P(p.element()), p.number()),
        _ => return None,
    })
}

/// Reads the next member, and gives how far it is from `first`. After the last register of a bank
/// comes the first.
fn distance_from(
    first: Register,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<u32, Diagnostic> {
    let distance = cursor.word_as(|word| {
        let ((family, from), (other, to)) = (member(first)?, member(Register::of(word, scope)?)?);
        let bank = if let Family::P(_) = family { 16 } else { 32 };
        (family == other).then_some(u32::from(to.wrapping_sub(from)) % bank)
    });
    distance.ok_or_else(|| cursor.expected("a register of the same kind and size as the first"))
}

/// The count and the stride of the list that starts with `first`.
pub fn extent(
    first: Register,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<(u32, u32), Diagnostic> {
    let at = cursor.at();
    if cursor.eat(b'-') {
        return match distance_from(first, cursor, scope)? {
            0 => Err(Diagnostic::new(at, "a range needs two different registers")),
            distance => Ok((distance + 1, 1)),
        };
    }
    let (mut count, mut stride) = (1, 1);
    while cursor.eat(b',') {
        let (at, distance) = (cursor.at(), distance_from(first, cursor, scope)?);
        if count == 1 && !matches!(first, Register::Vector(..)) {
            stride = distance;
        }
        if distance != count * stride || distance == 0 {
            let message = match stride {
                0 | 1 => "each register of this list must follow the one before it",
                _ => "the registers of a list must be evenly spaced",
            };
            return Err(Diagnostic::new(at, message));
        }
        count += 1;
    }
    Ok((count, stride))
}

fn registers(
    first: Register,
    start: usize,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<(Kind, Operand), Diagnostic> {
    let (count, stride) = extent(first, cursor, scope)?;
    cursor.expect(b'}')?;
    let lane = match cursor.peek() {
        b'[' => Some(index(cursor, scope)?),
        _ => None,
    };
    Ok(match (first, lane) {
        (Register::Vector(v, Suffix::Arrangement(arrangement)), None) => {
            (Kind::Vector, v.arranged(arrangement).list(count).into())
        }
        (Register::Vector(v, suffix), Some(lane)) => {
            (Kind::Vector, suffix.lane(v, lane).list(count).into())
        }
        (Register::Z(z), None) => (Kind::Scalable, z.list(count).strided(stride).into()),
        (Register::Z(z), Some(lane)) => {
            let list = z.list(count).strided(stride);
            (Kind::Scalable, list.lane(lane).into())
        }
        (Register::P(p), None) => (Kind::Predicate, p.list(count).strided(stride).into()),
        _ => {
            return Err(Diagnostic::about(
                start..cursor.at(),
                "must be a list like `{v0.4s, v1.4s}`, `{v0.s, v1.s}[1]` or `{p0.s, p1.s}`",
            ));
        }
    })
}
