//! Integer expressions. The two dialects differ in their precedence, and neither has C's.

use super::scope::numbered_reference;
use super::{Cursor, Diagnostic, Scope, Syntax};
use crate::symbols::{Operator, Value};

/// Keeps the recursion off the end of the stack.
const MAX_DEPTH: u32 = 64;

/// How tightly an operator binds in GNU's dialect, and in Apple's.
#[inline]
fn precedence(operator: Operator) -> (u8, u8) {
    use Operator::*;

    match operator {
        Either => (1, 1),
        Both => (2, 1),
        Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => (3, 3),
        Add | Subtract => (4, 5),
        And | Or | Xor | OrNot => (5, 2),
        ShiftLeft | ShiftRight => (6, 4),
        Multiply | Divide | Remainder | Neither => (6, 6),
    }
}

impl Cursor<'_> {
    #[inline]
    pub fn expression(&mut self, scope: &Scope<'_>) -> Result<Value, Diagnostic> {
        self.binary(None, 0, scope)
    }

    /// An expression that does not depend on where the code lies.
    #[inline]
    pub fn constant(&mut self, scope: &Scope<'_>) -> Result<i64, Diagnostic> {
        let (start, value) = (self.at, self.expression(scope)?);
        scope.number(value, start..self.at)
    }

    /// Reads what is added to `left` or subtracted from it.
    pub(super) fn rest_of_sum(
        &mut self,
        left: Value,
        scope: &Scope<'_>,
    ) -> Result<Value, Diagnostic> {
        match self.peek() {
            b'+' | b'-' => self.operations(left, None, 0, scope),
            _ => Ok(left),
        }
    }

    /// The operator that comes next, and its length.
    #[inline]
    fn operator(&self) -> Option<(Operator, usize)> {
        use Operator::*;

        Some(match self.rest() {
            [b'+', ..] => (Add, 1),
            [b'-', ..] => (Subtract, 1),
            [b'*', ..] => (Multiply, 1),
            [b'/', ..] => (Divide, 1),
            [b'%', ..] => (Remainder, 1),
            [b'|', b'|', ..] => (Either, 2),
            [b'&', b'&', ..] => (Both, 2),
            [b'|', ..] => (Or, 1),
            [b'&', ..] => (And, 1),
            [b'^', ..] => (Xor, 1),
            [b'<', b'<', ..] => (ShiftLeft, 2),
            [b'>', b'>', ..] => (ShiftRight, 2),
            [b'=', b'=', ..] => (Equal, 2),
            [b'!', b'=', ..] | [b'<', b'>', ..] => (NotEqual, 2),
            [b'<', b'=', ..] => (LessOrEqual, 2),
            [b'>', b'=', ..] => (GreaterOrEqual, 2),
            [b'<', ..] => (Less, 1),
            [b'>', ..] => (Greater, 1),
            [b'!', ..] => (OrNot, 1),
            _ => return None,
        })
    }

    /// An expression whose operators all bind tighter than `outer`.
    #[inline]
    fn binary(
        &mut self,
        outer: Option<Operator>,
        depth: u32,
        scope: &Scope<'_>,
    ) -> Result<Value, Diagnostic> {
        let left = self.unary(depth, scope)?;
        match self.peek() {
            0 | b',' => Ok(left),
            _ => self.operations(left, outer, depth, scope),
        }
    }

    fn operations(
        &mut self,
        mut left: Value,
        outer: Option<Operator>,
        depth: u32,
        scope: &Scope<'_>,
    ) -> Result<Value, Diagnostic> {
        let floor = outer.map_or((0, 0), precedence);
        while let Some((operator, length)) = self.operator() {
            let (at, own) = (self.at, precedence(operator));
            let is_tighter = match (scope.syntax, own.0 > floor.0, own.1 > floor.1) {
                (Syntax::ImpliedApple, gnu, apple) if gnu != apple => {
                    let predicate = "has another precedence in Apple's dialect than in GNU's: add \
                        parentheses, or choose a dialect";
                    return Err(Diagnostic::about(at..at + length, predicate));
                }
                (Syntax::Gnu, is_tighter, _) | (_, _, is_tighter) => is_tighter,
            };
            if !is_tighter {
                break;
            }
            self.move_to(at + length);
            let right = self.binary(Some(operator), depth, scope)?;
            left = (scope.apply(left, operator, right)).map_err(|it| Diagnostic::new(at, it))?;
        }
        Ok(left)
    }

    #[inline]
    fn unary(&mut self, depth: u32, scope: &Scope<'_>) -> Result<Value, Diagnostic> {
        let word = self.word();
        if word.is_empty() {
            self.punctuated(depth, scope)
        } else if word.starts_with_digit() && numbered_reference(&word).is_none() {
            Ok((word.integer()? as i64).into())
        } else {
            scope.value_of(word)
        }
    }

    fn punctuated(&mut self, depth: u32, scope: &Scope<'_>) -> Result<Value, Diagnostic> {
        let at = self.at;
        let operation = match self.peek() {
            b'-' => Some((0, Operator::Subtract)),
            b'+' => Some((0, Operator::Add)),
            b'~' => Some((-1, Operator::Xor)),
            b'!' => Some((0, Operator::Neither)),
            b'(' => None,
            b'\'' => return Ok(i64::from(self.character()?).into()),
            b'"' => return scope.value_of(self.name()?),
            _ => return Err(self.expected("a number or a name")),
        };
        self.move_to(at + 1);
        if depth == MAX_DEPTH {
            let message = "the expression is nested more than 64 deep";
            return Err(Diagnostic::new(self.at, message));
        }
        let Some((left, operator)) = operation else {
            let value = self.binary(None, depth + 1, scope)?;
            return self.expect(b')').map(|()| value);
        };
        let right = self.unary(depth + 1, scope)?;
        (scope.apply(left.into(), operator, right)).map_err(|cause| Diagnostic::new(at, cause))
    }
}
