//! `.if` and its kin.

use std::ops::Range;

use super::arguments::unquoted;
use super::{Control, Reader};
use crate::source::assembly::{Assembly, Outcome};
use crate::symbols::Operator;
use crate::syntax::{Cursor, Diagnostic};

/// What a condition asks. Each `bool` is the answer for which it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Compares a number with zero.
    Number(Operator),
    IsDefined(bool),
    IsBlank(bool),
    AreSameTexts(bool),
    AreSameStrings(bool),
}

impl Test {
    /// By what follows `.if` in its name.
    pub fn named(suffix: &[u8]) -> Option<Self> {
        Some(match suffix {
            b"" | b"ne" => Self::Number(Operator::NotEqual),
            b"eq" => Self::Number(Operator::Equal),
            b"lt" => Self::Number(Operator::Less),
            b"le" => Self::Number(Operator::LessOrEqual),
            b"gt" => Self::Number(Operator::Greater),
            b"ge" => Self::Number(Operator::GreaterOrEqual),
            b"def" => Self::IsDefined(true),
            b"ndef" | b"notdef" => Self::IsDefined(false),
            b"b" => Self::IsBlank(true),
            b"nb" => Self::IsBlank(false),
            b"c" => Self::AreSameTexts(true),
            b"nc" => Self::AreSameTexts(false),
            b"eqs" => Self::AreSameStrings(true),
            b"nes" => Self::AreSameStrings(false),
            _ => return None,
        })
    }
}

/// A condition that has had no `.endif` yet.
pub struct Open {
    name: Range<usize>,
    has_else: bool,
}

const AFTER_ELSE: &str = "follows the `.else` of its `.if`";

impl Assembly<'_> {
    fn holds(&self, test: Test, mut cursor: Cursor<'_>) -> Result<bool, Diagnostic> {
        let holds = match test {
            Test::Number(operator) => operator.compute(self.constant(&mut cursor)?, 0) != Ok(0),
            Test::IsDefined(wanted) => self.scope().knows(cursor.name()?) == wanted,
            Test::IsBlank(wanted) => cursor.skip_rest().is_empty() == wanted,
            Test::AreSameTexts(wanted) => {
                let first = cursor.skip_operand();
                let first = cursor.within(first).skip_rest();
                cursor.expect(b',')?;
                let second = cursor.skip_rest();
                (unquoted(cursor.text(first)) == unquoted(cursor.text(second))) == wanted
            }
            Test::AreSameStrings(wanted) => {
                let (mut first, mut second) = (Vec::new(), Vec::new());
                cursor.string(&mut first)?;
                cursor.expect(b',')?;
                cursor.string(&mut second)?;
                (first == second) == wanted
            }
        };
        cursor.expect_end().map(|()| holds)
    }

    pub(super) fn begin_condition(
        &mut self,
        test: Test,
        reader: &mut Reader<'_>,
        cursor: Cursor<'_>,
    ) -> Outcome {
        reader.conditions.push(Open {
            name: self.head.clone(),
            has_else: false,
        });
        let mut holds = self.holds(test, cursor);
        while let Ok(false) = holds {
            holds = match reader.next_branch()? {
                Some((Control::ElseIf, cursor)) => {
                    self.holds(Test::Number(Operator::NotEqual), cursor)
                }
                Some((_, cursor)) => return cursor.expect_end(),
                None => return Ok(()),
            };
        }
        // After an error no branch is taken.
        holds
            .map(drop)
            .or_else(|error| reader.skip_branches().and(Err(error)))
    }

    /// For what ends a branch that was taken.
    pub(super) fn end_branch(
        &mut self,
        control: Control,
        reader: &mut Reader<'_>,
        cursor: Cursor<'_>,
    ) -> Outcome {
        if reader.conditions.is_empty() {
            return self.refuse("has no `.if` before it in this file or macro");
        }
        reader.note_branch(control, self.head.clone())?;
        if control != Control::EndIf {
            reader.skip_branches()?;
        }
        match control {
            Control::ElseIf => Ok(()),
            _ => cursor.expect_end(),
        }
    }

    pub fn end_conditions(&mut self, reader: &Reader<'_>) {
        if let Some(open) = reader.conditions.last() {
            let error =
                Diagnostic::about(open.name.clone(), "has no `.endif` in this file or macro");
            self.report.add(reader.input, &error);
        }
    }
}

impl<'a> Reader<'a> {
    /// Notes an `.elseif`, `.else` or `.endif` of the innermost condition.
    fn note_branch(&mut self, control: Control, name: Range<usize>) -> Outcome {
        match self.conditions.last_mut() {
            Some(open) if control != Control::EndIf && open.has_else => {
                return Err(Diagnostic::about(name, AFTER_ELSE));
            }
            Some(open) if control != Control::EndIf => open.has_else = control == Control::Else,
            _ => drop(self.conditions.pop()),
        }
        Ok(())
    }

    /// Passes over a branch, and gives what ends it.
    fn next_branch(&mut self) -> Result<Option<(Control, Cursor<'a>)>, Diagnostic> {
        let mut depth = 0usize;
        while let Some((control, name, cursor)) = self.next_control() {
            match control {
                Control::If(_) => depth += 1,
                Control::EndIf if depth > 0 => depth -= 1,
                Control::ElseIf | Control::Else | Control::EndIf if depth == 0 => {
                    self.note_branch(control, name.span())?;
                    return Ok(Some((control, cursor)));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// Passes over the rest of the innermost condition.
    fn skip_branches(&mut self) -> Outcome {
        while let Some((Control::ElseIf | Control::Else, _)) = self.next_branch()? {}
        Ok(())
    }
}
