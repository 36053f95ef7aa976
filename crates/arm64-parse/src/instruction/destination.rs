//! What a branch, `adr`, `adrp` or the load of a literal refers to.

use arm64_asm::Reference;

use crate::symbols::{Symbol, Value};
use crate::syntax::{Cursor, Diagnostic, Scope, Specifier};

pub const NOT_A_PLACE: &str = "is a constant, not a place in the code";

/// The distance to a destination, as `reference` counts it. In a source, that to a place is zero
/// for now.
pub fn distance(
    reference: Reference,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<i64, Diagnostic> {
    let whole = cursor.span();
    let refuse = |predicate| Err(Diagnostic::about(whole.clone(), predicate));
    let go_to = |value: Value| {
        if !scope.is_alone() {
            return scope.refer(None, value, whole.clone()).map(|()| 0);
        }
        let Some(target) = value.location(scope) else {
            return refuse("is not a place in the code");
        };
        scope.uses_pages.set(reference == Reference::Page21);
        Ok(reference.distance(scope.origin.unwrap_or(0), target.address))
    };
    let go_to_address = |address: u64, origin: u64| {
        go_to(Value::past(
            Symbol::START,
            address.wrapping_sub(origin) as i64,
        ))
    };
    if cursor.peek() == b'=' {
        cursor.skip_rest();
        let noted = scope.refer(Some(Specifier::Literal), 0.into(), whole);
        return noted.map(|()| 0);
    }
    let has_hash = cursor.eat(b'#');
    let mut ahead = *cursor;
    let first = ahead.word();
    if !has_hash && ahead.is_at_annotation() {
        let Some(origin) = scope.origin else {
            return refuse("is an address as objdump prints it, so the code needs an address too");
        };
        *cursor = cursor.within(whole.end..whole.end);
        return go_to_address(first.hexadecimal()?, origin);
    }
    scope.has_used_name.set(false);
    let number = match cursor.relocatable(scope)? {
        (None, value) => match value.folded(scope).constant() {
            Some(number) => number,
            None => return go_to(value),
        },
        (specifier, value) => return scope.refer(specifier, value, whole).map(|()| 0),
    };
    let is_hex = matches!(*first, [b'0', b'x' | b'X', ..]);
    match scope.origin {
        _ if scope.has_used_name.get() => refuse(NOT_A_PLACE),
        None => Ok(number),
        // Capstone prints an address this way, and LLVM reads it as a distance.
        Some(_) if has_hash && is_hex => {
            let predicate = format!(
                "may be an address or a distance: write `{number:#x}` for the address, or \
                 `. + {number:#x}` for the distance"
            );
            Err(Diagnostic::about(whole, predicate))
        }
        Some(_) if has_hash => Ok(number),
        Some(origin) if is_hex => go_to_address(number as u64, origin),
        Some(_) => refuse("may be a distance or an address: start it with `#` or with `0x`"),
    }
}
