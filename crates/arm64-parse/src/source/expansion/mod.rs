//! The directives that decide which text is read: macros, repetitions, conditions and includes.

mod arguments;
mod conditions;
mod include;
mod macros;
mod repetition;
mod template;

use std::ops::Range;
use std::rc::Rc;

pub use conditions::Test;
use foldhash::HashMap;
use macros::Macro;

use super::assembly::{Assembly, Outcome};
use crate::error::Position;
use crate::input::{Cause, Input};
use crate::syntax::{Cursor, Diagnostic, Statements, Syntax, Word};
use crate::{MAX_EXPANSION, MAX_NESTING};
use template::Template;

/// What each use counts as at least, so that empty ones come to the limit too.
const LEAST_EXPANSION: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Macro,
    EndMacro,
    ExitMacro,
    Repeat,
    ForEach,
    ForEachCharacter,
    EndRepeat,
    If(Test),
    ElseIf,
    Else,
    EndIf,
    Include,
}

impl Control {
    /// By its name in lower case.
    #[inline]
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match name {
            b".macro" => Self::Macro,
            b".endm" | b".endmacro" => Self::EndMacro,
            b".exitm" => Self::ExitMacro,
            b".rept" | b".rep" => Self::Repeat,
            b".irp" => Self::ForEach,
            b".irpc" => Self::ForEachCharacter,
            b".endr" => Self::EndRepeat,
            b".elseif" => Self::ElseIf,
            b".else" => Self::Else,
            b".endif" => Self::EndIf,
            b".include" => Self::Include,
            _ => Self::If(Test::named(name.strip_prefix(b".if")?)?),
        })
    }
}

#[derive(Default)]
pub struct Expansions {
    macros: HashMap<Box<[u8]>, Rc<Macro>>,
    /// How many macros have been used: `\@`.
    uses: usize,
    /// The bytes that have been added to the source.
    size: usize,
    /// Buffers that an expansion has finished with.
    spare: Vec<Vec<u8>>,
    /// The files that have been included, by the name that was given.
    files: HashMap<String, Rc<include::File>>,
    /// Whether `.exitm` is ending the innermost macro or repetition.
    pub is_leaving: bool,
}

/// How far a text has been read.
pub struct Reader<'a> {
    pub input: &'a Input<'a>,
    pub statements: Statements<'a>,
    conditions: Vec<conditions::Open>,
}

impl<'a> Reader<'a> {
    pub fn new(input: &'a Input<'a>, syntax: Syntax) -> Self {
        Self {
            input,
            statements: Statements::new(input.text, syntax),
            conditions: Vec::new(),
        }
    }

    /// Passes over statements, up to and with the next that is a [`Control`].
    fn next_control(&mut self) -> Option<(Control, Word<'a>, Cursor<'a>)> {
        self.statements.by_ref().flatten().find_map(|mut cursor| {
            let mut name = cursor.word();
            while !name.is_empty() && cursor.eat(b':') {
                name = cursor.word();
            }
            let control = match name.bytes() {
                [b'.', rest @ ..] if rest.iter().any(u8::is_ascii_uppercase) => {
                    Control::named(&name.to_ascii_lowercase())
                }
                [b'.', ..] => Control::named(&name),
                _ => None,
            };
            Some((control?, name, cursor))
        })
    }

    /// Passes over the body of a macro or a repetition, and over its `end`. Gives the body, and
    /// where it was written.
    fn body(&mut self, end: Control) -> Option<(Range<usize>, Position)> {
        let (start, mut depth) = (self.statements.at(), 0usize);
        let position = self.input.position(start);
        loop {
            let (control, name, _) = self.next_control()?;
            let opens = match control {
                Control::Macro => end == Control::EndMacro,
                Control::Repeat | Control::ForEach | Control::ForEachCharacter => {
                    end == Control::EndRepeat
                }
                _ => false,
            };
            match depth {
                0 if control == end => return Some((start..name.span().start, position)),
                _ => depth = depth + usize::from(opens) - usize::from(control == end),
            }
        }
    }
}

impl Assembly<'_> {
    pub fn control<'a>(
        &mut self,
        control: Control,
        reader: &mut Reader<'a>,
        cursor: Cursor<'a>,
    ) -> Outcome {
        match control {
            Control::Macro => self.define_macro(reader, cursor),
            Control::ExitMacro if reader.input.is_in_expansion() => {
                self.expansions.is_leaving = true;
                cursor.expect_end()
            }
            Control::EndMacro | Control::ExitMacro => self.refuse("is outside a macro"),
            Control::Repeat | Control::ForEach | Control::ForEachCharacter => {
                self.repeat(control, reader, cursor)
            }
            Control::EndRepeat => self.refuse("has no `.rept`, `.irp` or `.irpc` before it"),
            Control::If(test) => self.begin_condition(test, reader, cursor),
            Control::ElseIf | Control::Else | Control::EndIf => {
                self.end_branch(control, reader, cursor)
            }
            Control::Include => self.include(reader.input, cursor),
        }
    }

    /// Checks that the present statement of `input` may add so many bytes of text.
    fn check_expansion(&mut self, input: &Input<'_>, bytes: usize) -> Outcome {
        let message = if input.depth >= MAX_NESTING {
            "macros, repetitions and included files are nested more than 100 deep"
        } else if bytes > MAX_EXPANSION - self.expansions.size {
            "macros, repetitions and included files would add more than 64 MiB of text"
        } else {
            return Ok(());
        };
        self.report.cut_short();
        Err(Diagnostic::new(input.statement.get(), message))
    }

    /// As [`check_expansion`](Self::check_expansion), and counts them.
    fn admit(&mut self, input: &Input<'_>, bytes: usize) -> Outcome {
        let bytes = bytes.max(LEAST_EXPANSION);
        self.check_expansion(input, bytes)?;
        self.expansions.size += bytes;
        Ok(())
    }

    /// Reads `template` with these arguments. `round` is what `\+` stands for.
    fn expand(
        &mut self,
        template: &Template,
        arguments: &[&[u8]],
        round: usize,
        (input, cause): (&Input<'_>, Cause<'_>),
    ) -> Outcome {
        self.admit(input, template.size_with(arguments))?;
        let mut text = self.expansions.spare.pop().unwrap_or_default();
        template.write(arguments, self.expansions.uses, round, &mut text);
        self.expansions.uses += usize::from(matches!(cause, Cause::Macro(_)));
        self.read(&input.child(&text, &template.position, cause));
        text.clear();
        self.expansions.spare.push(text);
        Ok(())
    }
}
