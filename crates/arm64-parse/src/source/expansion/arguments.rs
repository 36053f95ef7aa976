//! Dividing the rest of a statement into the arguments of a macro, by LLVM's rules.

use std::ops::Range;

use crate::syntax::Cursor;

/// Reads one argument, and the comma after it. A comma inside parentheses ends none. With
/// `splits_at_spaces` a space does, unless an operator follows: `a + b` is one argument.
#[inline]
pub fn argument(cursor: &mut Cursor<'_>, splits_at_spaces: bool) -> Range<usize> {
    let (mut span, mut depth) = (cursor.at()..cursor.at(), 0usize);
    // Whether the text so far ends with an operator that had a space before it.
    let mut awaits_operand = false;
    loop {
        let letter = cursor.peek();
        if cursor.is_at_end() || depth == 0 && cursor.eat(b',') {
            return span;
        }
        let is_spaced = cursor.at() > span.end;
        let is_operator = matches!(
            letter,
            b'+' | b'-' | b'~' | b'/' | b'*' | b'=' | b'|' | b'^' | b'&' | b'!' | b'<' | b'>'
        );
        if is_spaced && splits_at_spaces && depth == 0 && !is_operator && !awaits_operand {
            return span;
        }
        awaits_operand = is_operator && (is_spaced || awaits_operand);
        match letter {
            b'(' => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        span.end = cursor.skip_token().end;
    }
}

/// What is between the quotes, if `text` is one string.
#[inline]
pub fn unquoted(text: &[u8]) -> &[u8] {
    match text {
        [b'"', inside @ .., b'"']
            if Cursor::new(text, 0..text.len()).skip_token().end == text.len() =>
        {
            inside
        }
        _ => text,
    }
}
