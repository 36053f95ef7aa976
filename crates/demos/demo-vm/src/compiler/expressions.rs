//! Expressions. Each leaves its value in x0, and the stack as it found it.

use arm64_masm::prelude::*;

use super::Compiler;
use crate::error::Result;
use crate::layout::*;
use crate::syntax::{Expression, Form};

impl<'a> Compiler<'a> {
    pub fn expression(&mut self, expression: &Expression<'a>) -> Result<()> {
        let position = expression.position;
        match &*expression.form {
            Form::Undefined => self.masm.load_word(X0, Root::Undefined.word()),
            Form::Null => self.masm.load_word(X0, Root::Null.word()),
            Form::Boolean(value) => self.boolean(*value)?,
            Form::Number(value) => {
                let number = self.constant(position, |heap| heap.permanent_number(*value))?;
                self.masm.mov(X0, imm(number.0));
            }
            Form::String(text) => {
                let string = self.constant(position, |heap| heap.intern(text))?;
                self.masm.mov(X0, imm(string.0));
            }
            Form::Array(elements) => self.array_literal(elements, position)?,
            Form::Object(properties) => self.object_literal(properties, position)?,
            Form::Read(place) => self.read(place, position)?,
            Form::Assign(place, value) => self.assign(place, value, position)?,
            Form::Update {
                place,
                operator,
                operand,
                yields_old,
            } => {
                self.update(place, *operator, operand, *yields_old, position)?;
            }
            Form::Unary(operator, operand) => {
                self.expression(operand)?;
                self.call_stub(self.stubs.unary[*operator as usize], position);
            }
            Form::Binary(operator, left, right) => {
                self.expression(left)?;
                self.second_operand(right)?;
                self.binary(*operator, position);
            }
            Form::Not(operand) => {
                self.choose(
                    operand,
                    |this| this.boolean(false),
                    |this| this.boolean(true),
                )?;
            }
            Form::And(left, right) => self.short_circuit(left, false, right)?,
            Form::Or(left, right) => self.short_circuit(left, true, right)?,
            Form::Conditional(condition, a, b) => {
                self.choose(
                    condition,
                    |this| this.expression(a),
                    |this| this.expression(b),
                )?;
            }
            Form::Call(callee, arguments) => {
                self.push_all([callee].into_iter().chain(arguments))?;
                self.masm.peek(X1, 8 * arguments.len() as i64);
                self.masm.mov(X0, arguments.len() as i64);
                self.call_stub(self.stubs.call, position);
                // The callee has dropped its arguments.
                self.depth -= arguments.len();
                self.drop_to(self.depth - 1);
            }
            Form::Log(arguments) => {
                self.push_all(arguments)?;
                self.call_service(self.services.log, arguments.len(), position);
            }
            Form::ToFixed(number, digits) => {
                self.push_all([number, digits])?;
                self.call_service(self.services.to_fixed, 2, position);
            }
            Form::Pop(holder) => {
                self.push_all([holder])?;
                self.call_service(self.services.pop, 1, position);
            }
            Form::Push(holder, value) => {
                self.push_all([holder])?;
                self.append(value, position)?;
                self.pop(X0);
                self.masm.ldr(X0, field(X0, array::LENGTH));
            }
        }
        Ok(())
    }

    pub fn push_all<'e>(&mut self, all: impl IntoIterator<Item = &'e Expression<'a>>) -> Result<()>
    where
        'a: 'e,
    {
        for expression in all {
            self.expression(expression)?;
            self.push(X0, expression.position)?;
        }
        Ok(())
    }

    /// Evaluates `operand`, and leaves what x0 had before in x1.
    pub fn second_operand(&mut self, operand: &Expression<'a>) -> Result<()> {
        self.push(X0, operand.position)?;
        self.expression(operand)?;
        self.pop(X1);
        Ok(())
    }

    /// Jumps if the truth of x0, which is kept, is `truth`.
    pub fn jump_if(&mut self, truth: bool, target: Label) {
        let masm = &mut self.masm;
        let other = masm.label();
        let (if_true, if_false) = if truth {
            (target, other)
        } else {
            (other, target)
        };
        masm.jump_if_root(ROOTS, X0, Root::True as u16, if_true);
        masm.jump_if_root(ROOTS, X0, Root::False as u16, if_false);
        masm.bl(self.stubs.truth);
        masm.compare_and_split(X1, 0, Cond::Ne, if_true, if_false, Some(other));
        masm.bind(other);
    }

    pub fn choose(
        &mut self,
        condition: &Expression<'a>,
        then: impl FnOnce(&mut Self) -> Result<()>,
        otherwise: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let (is_false, done) = (self.masm.label(), self.masm.label());
        self.expression(condition)?;
        self.jump_if(false, is_false);
        then(self)?;
        self.masm.b(done);
        self.masm.bind(is_false);
        otherwise(self)?;
        self.masm.bind(done);
        Ok(())
    }

    fn short_circuit(
        &mut self,
        left: &Expression<'a>,
        decisive: bool,
        right: &Expression<'a>,
    ) -> Result<()> {
        let done = self.masm.label();
        self.expression(left)?;
        self.jump_if(decisive, done);
        self.expression(right)?;
        self.masm.bind(done);
        Ok(())
    }

    fn boolean(&mut self, value: bool) -> Result<()> {
        let root = if value { Root::True } else { Root::False };
        self.masm.load_word(X0, root.word());
        Ok(())
    }
}
