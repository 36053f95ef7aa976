//! `.macro`, and the use of one.

use std::cell::Cell;
use std::rc::Rc;

use foldhash::HashMap;

use super::arguments::{argument, unquoted};
use super::{Control, Expansions, Reader, Template};
use crate::input::{Cause, Input};
use crate::source::assembly::{Assembly, Outcome};
use crate::syntax::{Cursor, Diagnostic, Quoted};

/// Keeps the work for one use small.
const MAX_PARAMETERS: usize = 256;

struct Parameter {
    name: Box<[u8]>,
    default: Box<[u8]>,
    is_required: bool,
    /// `:vararg`
    takes_rest: bool,
}

pub struct Macro {
    name: Box<[u8]>,
    parameters: Vec<Parameter>,
    body: Template,
    uses: Cell<usize>,
}

impl Expansions {
    #[inline]
    pub fn find_macro(&self, name: &[u8]) -> Option<Rc<Macro>> {
        self.macros.get(name).cloned()
    }

    pub fn has_macro(&self, name: &[u8]) -> bool {
        self.macros.contains_key(name)
    }
}

impl Parameter {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, Diagnostic> {
        let mut parameter = Self {
            name: cursor.name()?.bytes().into(),
            default: Box::default(),
            is_required: false,
            takes_rest: false,
        };
        if cursor.eat(b':') {
            parameter.is_required = cursor.eat_word("req");
            parameter.takes_rest = !parameter.is_required && cursor.eat_word("vararg");
            if !parameter.is_required && !parameter.takes_rest {
                return Err(cursor.expected("`req` or `vararg`"));
            }
        }
        if cursor.eat(b'=') {
            let span = argument(cursor, true);
            parameter.default = unquoted(cursor.text(span)).into();
        } else {
            cursor.eat(b',');
        }
        Ok(parameter)
    }
}

impl Assembly<'_> {
    pub(super) fn define_macro(
        &mut self,
        reader: &mut Reader<'_>,
        mut cursor: Cursor<'_>,
    ) -> Outcome {
        let Some((body, position)) = reader.body(Control::EndMacro) else {
            return self.refuse("has no `.endm`");
        };
        let (name, mut parameters) = (cursor.name()?, Vec::<Parameter>::new());
        if self.expansions.has_macro(&name) {
            let predicate = "is already a macro: use `.purgem` first";
            return Err(Diagnostic::about(name.span(), predicate));
        }
        cursor.eat(b',');
        let mut indices = HashMap::default();
        while !cursor.is_at_end() {
            let (at, parameter) = (cursor.at(), Parameter::read(&mut cursor)?);
            let message = if indices
                .insert(parameter.name.clone(), parameters.len())
                .is_some()
            {
                "an earlier parameter has this name"
            } else if parameters.last().is_some_and(|last| last.takes_rest) {
                "no parameter can follow one that has `:vararg`"
            } else if parameters.len() == MAX_PARAMETERS {
                "a macro can have 256 parameters"
            } else {
                parameters.push(parameter);
                continue;
            };
            return Err(Diagnostic::new(at, message));
        }
        let body = &reader.input.text[body];
        let definition = Macro {
            name: name.bytes().into(),
            body: match parameters.is_empty() && self.job.syntax.is_apple() {
                true => Template::numbered(body, position),
                false => Template::new(body, position, |name| indices.get(name).copied()),
            },
            parameters,
            uses: Cell::new(0),
        };
        (self.expansions.macros).insert(name.bytes().into(), Rc::new(definition));
        Ok(())
    }

    /// `.purgem`
    pub fn forget_macro(&mut self, cursor: &mut Cursor<'_>) -> Outcome {
        let name = cursor.name()?;
        match self.expansions.macros.remove(name.bytes()) {
            Some(_) => Ok(()),
            None => Err(Diagnostic::about(name.span(), "is not a macro")),
        }
    }

    pub fn use_macro(
        &mut self,
        used: &Macro,
        input: &Input<'_>,
        mut cursor: Cursor<'_>,
    ) -> Outcome {
        let parameters = &used.parameters;
        let mut arguments: Vec<&[u8]> = vec![&[]; parameters.len()];
        let splits_at_spaces = !self.job.syntax.is_apple();
        let mut next = 0;
        while !cursor.is_at_end() {
            let (start, mut ahead) = (cursor.at(), cursor);
            let name = ahead.word();
            if ahead.eat(b'=') && ahead.peek() != b'=' && !name.is_empty() && !parameters.is_empty()
            {
                let index = parameters.iter().position(|one| *one.name == *name);
                let predicate = || format!("is not a parameter of {}", Quoted(&used.name));
                next = index.ok_or_else(|| Diagnostic::about(name.span(), predicate()))?;
                cursor = ahead;
            }
            let text = match parameters.get(next) {
                Some(parameter) if parameter.takes_rest => {
                    let span = cursor.skip_rest();
                    cursor.text(span)
                }
                _ => {
                    let span = argument(&mut cursor, splits_at_spaces);
                    unquoted(cursor.text(span))
                }
            };
            match arguments.get(next).copied() {
                Some([]) => arguments[next] = text,
                Some(_) => {
                    return Err(Diagnostic::new(start, "this parameter has a value already"));
                }
                None if parameters.is_empty() && used.body.has_arguments() => arguments.push(text),
                None => {
                    let (name, count) = (Quoted(&used.name), parameters.len());
                    let message = format!("this argument is one too many: {name} takes {count}");
                    return Err(Diagnostic::new(start, message));
                }
            }
            next += 1;
        }
        for (argument, parameter) in arguments.iter_mut().zip(parameters) {
            if argument.is_empty() && parameter.is_required {
                return self.refuse(format!("needs a value for {}", Quoted(&parameter.name)));
            } else if argument.is_empty() {
                *argument = &parameter.default;
            }
        }
        let round = used.uses.replace(used.uses.get() + 1);
        let outcome = self.expand(
            &used.body,
            &arguments,
            round,
            (input, Cause::Macro(&used.name)),
        );
        self.expansions.is_leaving = false;
        outcome
    }
}
