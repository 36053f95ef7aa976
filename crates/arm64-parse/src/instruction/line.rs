//! An instruction as it was written.

use super::argument::Argument;
use crate::syntax::{Cursor, Scope, Word};

/// An instruction whose form is not known yet.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub name: Word<'a>,
    /// At the end of the statement.
    pub cursor: Cursor<'a>,
    pub scope: &'a Scope<'a>,
    /// A branch's condition is the first, though it is written in the name.
    pub arguments: &'a [Argument],
}
