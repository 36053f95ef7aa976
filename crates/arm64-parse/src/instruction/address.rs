//! Operands in square brackets.

use arm64_asm::Width;
use arm64_asm::operand::{Extend, Mem, Operand, Reg, Shift, VectorIndex, XReg, ZReg, mul_vl};

use super::modifier::{Modifier, modified};
use super::register::Register;
use crate::syntax::{Cursor, Diagnostic, Scope};

#[inline]
pub fn read(cursor: &mut Cursor<'_>, scope: &Scope<'_>) -> Result<Operand, Diagnostic> {
    cursor.expect(b'[')?;
    let before = *cursor;
    match Register::read(cursor, scope) {
        Some(Register::General(base)) if base.width() == Width::W64 => {
            with_scalar_base(base.x(), cursor, scope)
        }
        Some(Register::Z(base)) => with_vector_base(base, cursor, scope),
        _ => Err(before.expected("a base register: x0 to x30, sp, or a Z register")),
    }
}

#[inline]
fn with_scalar_base(
    base: XReg,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<Operand, Diagnostic> {
    if cursor.eat(b']') {
        return Ok(after_bare_base(base, cursor, scope)?.into());
    }
    if !cursor.eat(b',') {
        return Err(cursor.expected("`,` or `]`"));
    }
    let before = *cursor;
    let address = match Register::read(cursor, scope) {
        Some(Register::General(index)) => base.at(modified(index, cursor, scope)?).into(),
        Some(Register::Z(index)) => base.at_each(vector_index(index, cursor, scope)?).into(),
        Some(_) => return Err(before.expected(OFFSET)),
        None => {
            let offset = cursor.immediate(scope)?;
            if !eat_mul_vl(cursor)? {
                cursor.expect(b']')?;
                return Ok(match cursor.eat(b'!') {
                    true => base.pre_index(offset).into(),
                    false => base.at(offset).into(),
                });
            }
            base.at(mul_vl(offset)).into()
        }
    };
    cursor.expect(b']').map(|()| address)
}

const OFFSET: &str = "an offset: a number, a general register or a Z register";

/// What `[base]` starts. No instruction has another operand after that, so a comma brings a step.
fn after_bare_base(
    base: XReg,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<Mem, Diagnostic> {
    if cursor.eat(b'!') {
        return Ok(base.advancing());
    }
    if !cursor.eat(b',') {
        return Ok(base.at(0));
    }
    let before = *cursor;
    match Register::read(cursor, scope) {
        Some(Register::General(step)) => Ok(base.post_index(whole(step, before)?)),
        Some(_) => Err(before.expected("a number or an X register")),
        None => Ok(base.post_index(cursor.immediate(scope)?)),
    }
}

fn whole(register: Reg, before: Cursor<'_>) -> Result<XReg, Diagnostic> {
    match register.width() {
        Width::W64 => Ok(register.x()),
        Width::W32 => Err(before.expected("a number or an X register")),
    }
}

fn with_vector_base(
    base: ZReg,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<Operand, Diagnostic> {
    let mut address = base.at(0);
    if cursor.eat(b',') {
        let before = *cursor;
        address = match Register::read(cursor, scope) {
            Some(Register::General(index)) => base.at(whole(index, before)?),
            Some(Register::Z(index)) => base.at(vector_index(index, cursor, scope)?),
            Some(_) => return Err(before.expected(OFFSET)),
            None => base.at(cursor.immediate(scope)?),
        };
    }
    cursor.expect(b']').map(|()| address.into())
}

fn vector_index(
    z: ZReg,
    cursor: &mut Cursor<'_>,
    scope: &Scope<'_>,
) -> Result<VectorIndex, Diagnostic> {
    let at = cursor.at();
    Ok(match Modifier::read(cursor, scope)? {
        None => z.into(),
        Some(Modifier::Shift(Shift::Lsl, amount)) => z.lsl(amount),
        Some(Modifier::Extend(Extend::Uxtw, amount)) => z.uxtw().lsl(amount.unwrap_or(0)),
        Some(Modifier::Extend(Extend::Sxtw, amount)) => z.sxtw().lsl(amount.unwrap_or(0)),
        Some(_) => {
            return Err(Diagnostic::new(
                at,
                "a vector of offsets takes lsl, uxtw or sxtw",
            ));
        }
    })
}

/// Takes `, mul vl` if a comma comes next.
#[inline]
pub fn eat_mul_vl(cursor: &mut Cursor<'_>) -> Result<bool, Diagnostic> {
    if !cursor.eat(b',') {
        Ok(false)
    } else if cursor.eat_word("mul") && cursor.eat_word("vl") {
        Ok(true)
    } else {
        Err(cursor.expected("`mul vl`"))
    }
}
