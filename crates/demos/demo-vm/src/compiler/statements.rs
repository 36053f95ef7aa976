//! Statements: scopes, loops, `for`-`in` and exceptions.

use std::collections::HashMap;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::{Compiler, Home, declared};
use crate::error::{Position, Result};
use crate::heap::Value;
use crate::layout::*;
use crate::syntax::{Expression, Name, Statement, Variable};

const HANDLER_WORDS: usize = HANDLERS.size() / 8;

#[derive(Clone, Copy)]
pub struct Loop {
    next: Label,
    end: Label,
    /// The depth of the stack at both labels.
    depth: usize,
}

impl<'a> Compiler<'a> {
    /// Compiles `statements` in the innermost scope.
    pub fn statements(&mut self, statements: &[Statement<'a>]) -> Result<()> {
        declared(statements).try_for_each(|variable| self.declare(variable, Home::Later))?;
        statements.iter().try_for_each(|it| self.statement(it))
    }

    pub fn statement(&mut self, statement: &Statement<'a>) -> Result<()> {
        match statement {
            Statement::Expression(expression) => self.expression(expression)?,
            Statement::Declare(list) => {
                for (Variable { name, .. }, value) in list {
                    self.expression(value)?;
                    match self.binding(*name)?.home {
                        Home::Global(index) => self.store_global(index),
                        _ => self.binding(*name)?.home = Home::Frame(self.push(X0, name.position)?),
                    }
                }
            }
            Statement::Block(body) => self.scoped(None, |this| this.statements(body))?,
            Statement::If(condition, then, otherwise) => self.choose(
                condition,
                |this| this.statement(then),
                |this| otherwise.iter().try_for_each(|it| this.statement(it)),
            )?,
            Statement::Loop {
                condition,
                step,
                body,
            } => self.repeat(
                |this, end| {
                    if let Some(condition) = condition {
                        this.expression(condition)?;
                        this.jump_if(false, end);
                    }
                    this.statement(body)
                },
                |this| step.iter().try_for_each(|step| this.expression(step)),
            )?,
            Statement::ForIn(variable, object, body) => self.for_in(*variable, object, body)?,
            Statement::Break(position) => self.jump_in_loop(*position, |it| it.end)?,
            Statement::Continue(position) => self.jump_in_loop(*position, |it| it.next)?,
            Statement::Return(value) => {
                self.expression(value)?;
                self.leave_handlers(0);
                self.masm.return_from_vm_frame(STACK, self.parameter_count);
            }
            Statement::Throw(position, value) => {
                self.expression(value)?;
                self.masm.mov(X1, imm(position.0 as u64));
                self.masm.store_word(X1, Root::ThrownAt.address());
                self.masm.throw(HANDLERS);
            }
            Statement::Try {
                body,
                exception,
                handler,
            } => {
                self.try_catch(body, *exception, handler)?;
            }
        }
        Ok(())
    }

    /// Compiles `body` in a new scope, in which `first` has the value of x0.
    fn scoped(
        &mut self,
        first: Option<Variable<'a>>,
        body: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let depth = self.depth;
        self.scopes.push(HashMap::new());
        if let Some(variable) = first {
            let offset = self.push(X0, variable.name.position)?;
            self.declare(variable, Home::Frame(offset))?;
        }
        body(self)?;
        self.scopes.pop();
        self.drop_to(depth);
        Ok(())
    }

    /// A loop of `body`, which is given the label that ends it, and `step`.
    fn repeat(
        &mut self,
        body: impl FnOnce(&mut Self, Label) -> Result<()>,
        step: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let [start, next, end] = [(); 3].map(|()| self.masm.label());
        self.loops.push(Loop {
            next,
            end,
            depth: self.depth,
        });
        self.masm.bind(start);
        body(self, end)?;
        self.masm.bind(next);
        step(self)?;
        self.masm.b(start);
        self.masm.bind(end);
        self.loops.pop();
        Ok(())
    }

    fn for_in(
        &mut self,
        variable: Variable<'a>,
        object: &Expression<'a>,
        body: &Statement<'a>,
    ) -> Result<()> {
        let (position, depth) = (object.position, self.depth);
        self.expression(object)?;
        self.call_stub(self.stubs.enumerable_map, position);
        let shape = FP.at(self.push(X0, position)?);
        let index = FP.at(self.push(XZR, position)?);
        let each = |this: &mut Self, end| {
            let masm = &mut this.masm;
            masm.ldr(X0, shape);
            masm.ldr(X1, index);
            masm.load_enum_length_smi(ENUM_CACHES, X2, X0);
            masm.compare_and_branch(X1, X2, Cond::Hs, end);
            masm.ldr(X0, field(X0, map::ENUM_CACHE));
            masm.add_smi_index(SMI, X0, X0, X1);
            masm.ldr(X0, field(X0, item(0)));
            masm.add(X1, X1, imm(Value::smi(1).0));
            masm.str(X1, index);
            this.scoped(Some(variable), |this| this.statement(body))
        };
        self.repeat(each, |_| Ok(()))?;
        self.drop_to(depth);
        Ok(())
    }

    fn try_catch(
        &mut self,
        body: &[Statement<'a>],
        exception: Option<Name<'a>>,
        handler: &[Statement<'a>],
    ) -> Result<()> {
        let (caught, done) = (self.masm.label(), self.masm.label());
        self.masm
            .push_try_handler(HANDLERS, HandlerKind::Catch, caught);
        self.depth += HANDLER_WORDS;
        self.handlers.push(self.depth);
        self.scoped(None, |this| this.statements(body))?;
        self.handlers.pop();
        self.depth -= HANDLER_WORDS;
        self.masm.pop_try_handler(HANDLERS);
        self.masm.b(done);

        // A throw arrives with the handler popped, and the exception in x0.
        self.masm.bind(caught);
        let variable = exception.map(|name| Variable {
            name,
            is_const: false,
        });
        self.scoped(variable, |this| this.statements(handler))?;
        self.masm.bind(done);
        Ok(())
    }

    fn jump_in_loop(&mut self, position: Position, target: fn(Loop) -> Label) -> Result<()> {
        let &inner =
            (self.loops.last()).ok_or_else(|| position.error("this is outside any loop"))?;
        let depth = self.leave_handlers(inner.depth);
        self.masm.drop(8 * (depth - inner.depth) as i64);
        self.masm.b(target(inner));
        Ok(())
    }

    /// Before a jump to code at the depth `target`, unlinks the handlers that it leaves. Popping
    /// the outermost one does that for all. Returns the depth afterwards.
    fn leave_handlers(&mut self, target: usize) -> usize {
        let Some(&outermost) = self.handlers.iter().find(|&&depth| depth > target) else {
            return self.depth;
        };
        self.masm.drop(8 * (self.depth - outermost) as i64);
        self.masm.pop_try_handler(HANDLERS);
        outermost - HANDLER_WORDS
    }
}
