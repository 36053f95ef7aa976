//! Blocks, branches and calls.
//!
//! A branch copies its values into the *join* registers of its block. Those are never operands
//! inside the block, so the copies need no order, and do no harm if the branch is not taken.

use std::mem::offset_of;
use std::slice;

use anyhow::Result;
use arm64_regalloc::masm::{self, AnyReg, Callee};
use arm64_regalloc::prelude::*;
use wasmparser::{BlockType, BrTable, Operator, ValType};

use super::Compiler;
use super::operands::Operand;
use crate::Trap;
use crate::abi::{self, BUILTIN, Builtin, CONTEXT, FunctionRef, Layout, MEMORY};

#[derive(Clone, Copy)]
pub struct Block<'a> {
    kind: Kind,
    /// Where branches go.
    label: Label,
    /// The epoch of the last branch there.
    branched: Option<u32>,
    parameters: &'a [ValType],
    /// That of the operand stack, without the parameters.
    height: usize,
    /// The index of its first join register, and how many it has.
    joins: (usize, usize),
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// Also the body of a function, and an `if` after its `else`.
    Block,
    Loop,
    /// With the label of its other arm. A copy of the parameters waits on the stack for that.
    If(Label),
}

impl<'a> Compiler<'a> {
    pub fn translate_control(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            Operator::Nop => {}
            Operator::Drop => _ = self.pop(),
            Operator::Block { blockty } => self.begin_block(Kind::Block, blockty),
            Operator::Loop { blockty } => self.begin_loop(blockty),
            Operator::If { blockty } => self.begin_if(blockty),
            Operator::Else => self.begin_else(),
            Operator::End => self.end_block(),
            Operator::Unreachable => {
                let trap = self.trap(Trap::Unreachable);
                self.jump(trap);
            }
            Operator::Br { relative_depth } => self.br(relative_depth),
            Operator::Return => self.br(self.blocks.len() as u32 - 1),
            Operator::BrIf { relative_depth } => {
                let condition = self.pop_condition();
                let label = self.prepare_branch(relative_depth);
                self.branch_if(condition, label);
            }
            Operator::BrTable { ref targets } => self.br_table(targets)?,
            Operator::Call { function_index } => self.call(function_index as usize),
            Operator::CallIndirect {
                type_index,
                table_index,
            } => self.call_indirect(type_index as usize, table_index),
            _ => return self.translate_numeric(operator),
        }
        Ok(())
    }

    /// Looks for the end of unreachable code.
    pub fn skip(&mut self, operator: &Operator<'_>) {
        match operator {
            Operator::Block { .. } | Operator::Loop { .. } | Operator::If { .. } => self.dead += 1,
            Operator::Else if self.dead == 1 => self.begin_else(),
            Operator::End if self.dead == 1 => self.end_block(),
            Operator::End => self.dead -= 1,
            _ => {}
        }
    }

    pub fn begin_body(&mut self, results: &[ValType]) {
        self.truncate(0);
        (self.dead, self.passed) = (0, 0);
        self.open(Kind::Block, &[], results);
    }

    fn begin_block(&mut self, kind: Kind, ty: BlockType) {
        let (parameters, results) = match &ty {
            BlockType::Empty => (&[][..], &[][..]),
            BlockType::Type(result) => (&[][..], slice::from_ref(result)),
            BlockType::FuncType(index) => {
                let ty = &self.module.types[*index as usize];
                (ty.params(), ty.results())
            }
        };
        self.settle();
        if let Kind::If(_) = kind {
            (self.stack).extend_from_within(self.stack.len() - parameters.len()..);
        }
        match kind {
            Kind::Loop => self.open(kind, parameters, parameters),
            _ => self.open(kind, parameters, results),
        }
    }

    fn open(&mut self, kind: Kind, parameters: &'a [ValType], passed: &[ValType]) {
        self.passed += parameters.len() + passed.len();
        self.blocks.push(Block {
            kind,
            label: self.f.label(),
            branched: None,
            parameters,
            height: self.stack.len() - parameters.len(),
            joins: (self.joins.len(), passed.len()),
        });
        (self.joins).extend(passed.iter().map(|ty| self.f.new_register(abi::c_type(ty))));
    }

    fn innermost(&mut self) -> &mut Block<'a> {
        self.blocks.last_mut().expect("valid code is in a block")
    }

    fn begin_loop(&mut self, ty: BlockType) {
        self.begin_block(Kind::Loop, ty);
        let (label, block) = (self.prepare_branch(0), *self.innermost());
        self.bind(label);
        self.truncate(block.height);
        for index in block.joins.0..self.joins.len() {
            let copy = self.f.new_copy(self.joins[index]);
            self.push_temporary(copy);
        }
    }

    fn begin_if(&mut self, ty: BlockType) {
        let (condition, otherwise) = (self.pop_condition(), self.f.label());
        self.begin_block(Kind::If(otherwise), ty);
        self.branch_if(condition.inverted(), otherwise);
    }

    fn begin_else(&mut self) {
        if self.dead == 0 {
            self.br(0);
        }
        let block = self.innermost();
        let Kind::If(otherwise) = std::mem::replace(&mut block.kind, Kind::Block) else {
            unreachable!("a valid `else` has an `if`");
        };
        let height = block.height;
        block.height -= block.parameters.len();
        self.truncate(height);
        self.bind(otherwise);
    }

    fn end_block(&mut self) {
        let block = *self.innermost();
        match block.kind {
            // The missing arm passes its parameters on.
            Kind::If(_) if !block.parameters.is_empty() => self.begin_else(),
            Kind::If(otherwise) => {
                self.truncate(block.height);
                self.bind(otherwise);
            }
            _ => {}
        }
        // Unless paths meet here, the results stay what they are.
        let block = *self.innermost();
        if block.branched.is_some() && block.kind != Kind::Loop {
            if self.dead == 0 {
                self.prepare_branch(0);
            }
            self.bind(block.label);
            self.truncate(block.height);
            let joins = self.joins[block.joins.0..].iter();
            self.stack.extend(joins.map(|&it| Operand::Temporary(it)));
        }
        self.joins.truncate(block.joins.0);
        self.blocks.pop();
        if self.blocks.is_empty() && self.dead == 0 {
            self.pop_arguments(block.joins.1);
            self.f.return_value(&self.arguments[..]);
        }
    }

    fn bind(&mut self, label: Label) {
        self.f.bind(label);
        self.epoch += 1;
        (self.last_label, self.dead) = (self.epoch, 0);
    }

    fn jump(&mut self, label: Label) {
        self.f.b(label);
        self.dead = 1;
    }

    /// Copies the values for a branch, which stay on the stack, and gives its label.
    fn prepare_branch(&mut self, depth: u32) -> Label {
        let index = self.blocks.len() - 1 - depth as usize;
        self.blocks[index].branched = Some(self.epoch);
        let (label, (first, count)) = (self.blocks[index].label, self.blocks[index].joins);
        self.passed += count;
        for value in 0..count {
            let operand = self.stack[self.stack.len() - count + value];
            self.copy(self.joins[first + value], operand);
        }
        label
    }

    fn br(&mut self, depth: u32) {
        let label = self.prepare_branch(depth);
        self.jump(label);
    }

    fn br_table(&mut self, table: &BrTable<'_>) -> Result<()> {
        let index = self.pop_general();
        // In an epoch of its own, a block that comes twice is known by its last branch.
        self.epoch += 1;
        let default = self.prepare_branch(table.default());
        self.cases.clear();
        for depth in table.targets() {
            let depth = depth?;
            let block = &self.blocks[self.blocks.len() - 1 - depth as usize];
            let label = match block.branched == Some(self.epoch) {
                true => block.label,
                false => self.prepare_branch(depth),
            };
            self.cases.push(label);
        }
        self.f.switch(index, &self.cases, default);
        self.dead = 1;
        Ok(())
    }

    fn call(&mut self, index: usize) {
        let ty = self.module.functions[index] as usize;
        if index < self.module.imported_functions {
            let function = self.load_slot(self.layout.functions + index);
            self.call_reference(function, ty);
        } else {
            let symbol = self.f.symbol(&self.names[index]);
            self.call_code(symbol.into(), ty);
        }
    }

    fn call_indirect(&mut self, ty: usize, table: u32) {
        let (function, actual) = (self.f.new_x(), self.f.new_x());
        let element = self.pop_element(table, Trap::UndefinedElement);
        let (null, mismatch) = (self.trap(Trap::NullElement), self.trap(Trap::TypeMismatch));
        self.f.ldr(function, element);
        self.f.cbz(function, null);
        (self.f).ldr(actual, function.at(offset_of!(FunctionRef, type_id)));
        let expected = self.load_slot(self.layout.types + ty);
        (self.f).compare_and_branch(actual, expected, Cond::Ne, mismatch);
        self.call_reference(function, ty);
    }

    /// Calls a [`FunctionRef`], which may be of another instance.
    fn call_reference(&mut self, function: XReg, ty: usize) {
        let (ours, code) = (self.f.new_x(), self.f.new_x());
        self.f.mov(ours, CONTEXT);
        (self.f).ldp(CONTEXT, code, function.at(offset_of!(FunctionRef, context)));
        self.f.ldr(MEMORY, Layout::address(Layout::MEMORY));
        self.call_code(code.into(), ty);
        self.f.mov(CONTEXT, ours);
        self.f.ldr(MEMORY, Layout::address(Layout::MEMORY));
    }

    fn call_code(&mut self, callee: Callee, type_index: usize) {
        let ty = &self.module.types[type_index];
        self.passed += ty.params().len() + ty.results().len();
        self.pop_arguments(ty.params().len());
        self.push_results(ty.results());
        let prototype = &self.prototypes[type_index];
        (self.f).call(callee, prototype, &self.arguments[..], &self.results[..]);
    }

    /// Has the runtime execute an instruction with so many operands.
    pub fn call_builtin(&mut self, builtin: Builtin, indices: [u32; 2], operands: usize) {
        let constants = [builtin as u32, indices[0], indices[1], 0, 0, 0];
        let mut arguments = constants.map(|it| masm::Value::from(i64::from(it)));
        for argument in arguments[3..][..operands].iter_mut().rev() {
            *argument = self.pop_general().x().into();
        }
        let result: AnyReg = match builtin {
            Builtin::MemorySize | Builtin::MemoryGrow | Builtin::TableGrow => {
                self.result(ValType::I32)
            }
            _ => self.f.new_w().into(),
        };
        self.epoch += 1;
        (self.f).call(
            SymbolRef::new(BUILTIN),
            Builtin::signature(),
            arguments,
            result,
        );
    }

    fn push_results(&mut self, types: &[ValType]) {
        if types.len() > 1 {
            // The lookahead is about the last one only.
            self.ahead = &[];
        }
        self.results.clear();
        for &ty in types {
            let register = self.result(ty);
            self.results.push(register);
        }
        self.epoch += 1;
    }
}
