//! What instructions and directives share: statements, words, numbers and expressions.
//!
//! All of it works on bytes, so that comments and strings may be in any encoding.

mod cursor;
mod diagnostic;
mod expression;
mod literal;
mod scope;
mod specifier;
mod statements;

pub use cursor::{Cursor, Word, is_in_word, key};
pub use diagnostic::{Diagnostic, Quoted};
pub use literal::small_number;
pub use scope::{Captured, Reference, Scope, label_number, numbered_reference, unresolved};
pub use specifier::{Specifier, Suffix};
pub use statements::{Statements, long_lines, without_byte_order_mark};

/// The dialect, and how it was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    Gnu,
    Apple,
    /// Apple's, because of the target alone. A program that assembles for its host may not expect
    /// it, so what would be valid in both dialects, with two meanings, is an error.
    ImpliedApple,
}

impl Syntax {
    #[inline]
    pub fn is_apple(self) -> bool {
        self != Self::Gnu
    }
}
