//! The operand stack, which puts off work until an operator shows what it needs.
//!
//! A constant may then become an immediate, a local is read where it is, and a comparison becomes
//! part of its branch. One operator of lookahead lets a result go straight into a local.

use arm64_regalloc::masm::asm::operand::Shifted;
use arm64_regalloc::masm::{self, AnyReg};
use arm64_regalloc::prelude::*;
use wasmparser::{BinaryReader, ValType};

use super::state::KnownIndex;
use super::{Compiler, LOCAL_SET, LOCAL_TEE};
use crate::abi;

/// So many operands may refer to locals. It bounds the search when a local is set.
const MOST_UNSETTLED: usize = 16;

#[derive(Clone, Copy)]
pub struct Local {
    ty: ValType,
    register: AnyReg,
    /// What has been learnt from using its value as an index into the memory.
    pub index: KnownIndex,
}

impl Local {
    pub fn new(ty: ValType, register: AnyReg) -> Self {
        let index = KnownIndex::default();
        Self {
            ty,
            register,
            index,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Operand {
    /// An integer, extended by its sign, or the null reference.
    Constant(Width, i64),
    /// A register that does not change while it is on the stack.
    Temporary(AnyReg),
    /// The local of this index, in its own register.
    Local(u32, AnyReg),
    // The next operator takes these, so nothing comes between to change their registers or flags.
    Condition(Condition),
    Shifted(Shifted),
    Product(Reg, Reg),
}

#[derive(Clone, Copy)]
pub enum Condition {
    Compare(Reg, Source, Cond),
    /// As `tst`, with `Eq` or `Ne`.
    Test(Reg, i64, Cond),
    /// The flags have been set.
    Flags(Cond),
}

impl Condition {
    pub fn inverted(mut self) -> Self {
        let (Self::Compare(.., cond) | Self::Test(.., cond) | Self::Flags(cond)) = &mut self;
        *cond = cond.inverted().expect("no condition here always holds");
        self
    }
}

pub fn general(register: AnyReg) -> Reg {
    match register {
        AnyReg::General(register) => register,
        _ => unreachable!("a valid operator has operands of its types"),
    }
}

pub fn float(register: AnyReg) -> FpReg {
    match register {
        AnyReg::Float(register) => register,
        _ => unreachable!("a valid operator has operands of its types"),
    }
}

impl Compiler<'_> {
    /// The local that the next operator sets, if it is `local.set` or `local.tee`.
    fn next_sets(&self) -> Option<u32> {
        let [LOCAL_SET | LOCAL_TEE, index @ ..] = self.ahead else {
            return None;
        };
        BinaryReader::new(index, 0).read_var_u32().ok()
    }

    /// Whether it is `if`, `br_if`, `select` or `eqz`, which ask only whether an operand is zero.
    pub fn next_tests(&self) -> bool {
        matches!(self.ahead, [0x04 | 0x0d | 0x1b | 0x1c | 0x45 | 0x50, ..])
    }

    /// Whether it adds or subtracts integers.
    pub fn next_sums(&self) -> bool {
        matches!(self.ahead, [0x6a | 0x6b | 0x7c | 0x7d, ..])
    }

    pub fn push(&mut self, operand: Operand) {
        self.stack.push(operand);
    }

    pub fn push_temporary(&mut self, register: impl Into<AnyReg>) {
        self.push(Operand::Temporary(register.into()));
    }

    pub fn pop(&mut self) -> Operand {
        let operand = self.stack.pop().expect("a valid operator has its operands");
        self.settled = self.settled.min(self.stack.len());
        operand
    }

    pub fn swap(&mut self) -> &mut Self {
        let (second, first) = (self.pop(), self.pop());
        self.stack.extend([second, first]);
        self
    }

    pub fn truncate(&mut self, height: usize) {
        self.stack.truncate(height);
        self.settled = self.settled.min(height);
    }

    /// Pushes a result, and gives the register to compute it in. That may be one of the operands,
    /// so only the last instruction that reads those may write it.
    pub fn result(&mut self, ty: ValType) -> AnyReg {
        if let Some(index) = self.next_sets() {
            if (self.locals.get(index as usize)).is_some_and(|local| local.ty == ty) {
                let register = self.overwrite_local(index);
                self.push(Operand::Local(index, register));
                return register;
            }
        }
        let register = self.f.new_register(abi::c_type(&ty));
        self.push_temporary(register);
        register
    }

    pub fn general_result(&mut self, width: Width) -> Reg {
        general(self.result(match width {
            Width::W32 => ValType::I32,
            Width::W64 => ValType::I64,
        }))
    }

    pub fn float_result(&mut self, size: Element) -> FpReg {
        float(self.result(match size {
            Element::S => ValType::F32,
            Element::D => ValType::F64,
            _ => ValType::V128,
        }))
    }

    #[inline]
    pub fn get_local(&mut self, index: u32) {
        if self.stack.len() - self.settled > MOST_UNSETTLED {
            self.settle();
        }
        self.push(Operand::Local(index, self.locals[index as usize].register));
    }

    pub fn set_local(&mut self, index: u32) {
        match self.pop() {
            Operand::Local(source, _) if source == index => {}
            operand => {
                let register = self.overwrite_local(index);
                self.copy(register, operand);
            }
        }
    }

    /// The register of a local, once nothing depends on its old value.
    fn overwrite_local(&mut self, index: u32) -> AnyReg {
        self.copy_locals(Some(index));
        let local = &mut self.locals[index as usize];
        local.index = KnownIndex::default();
        local.register
    }

    /// Makes the stack independent of the locals, as it must be before a block: a copy inside
    /// would be missing on some paths.
    pub fn settle(&mut self) {
        self.copy_locals(None);
        self.settled = self.stack.len();
    }

    fn copy_locals(&mut self, only: Option<u32>) {
        for height in self.settled..self.stack.len() {
            match self.stack[height] {
                Operand::Local(index, register) if only.is_none_or(|only| only == index) => {
                    self.stack[height] = Operand::Temporary(self.f.new_copy(register));
                }
                _ => {}
            }
        }
    }

    pub fn copy(&mut self, to: AnyReg, from: Operand) {
        match from {
            Operand::Constant(_, value) => self.f.mov(general(to), value),
            _ => {
                let from = self.register(from);
                self.f.mov(to, from);
            }
        }
    }

    #[inline(always)]
    pub fn register(&mut self, operand: Operand) -> AnyReg {
        match operand {
            Operand::Temporary(register) | Operand::Local(_, register) => register,
            Operand::Constant(width, value) => self.constant(width, value),
            _ => unreachable!("only the operator that it was left for takes this operand"),
        }
    }

    fn constant(&mut self, width: Width, value: i64) -> AnyReg {
        let register = self.f.new_general(width);
        self.f.mov(register, value);
        register.into()
    }

    pub fn source(&mut self, operand: Operand) -> Source {
        match operand {
            Operand::Constant(_, value) => value.into(),
            Operand::Shifted(shifted) => shifted.into(),
            _ => general(self.register(operand)).into(),
        }
    }

    pub fn pop_register(&mut self) -> AnyReg {
        let operand = self.pop();
        self.register(operand)
    }

    pub fn pop_general(&mut self) -> Reg {
        general(self.pop_register())
    }

    pub fn pop_float(&mut self) -> FpReg {
        float(self.pop_register())
    }

    pub fn pop_source(&mut self) -> Source {
        let operand = self.pop();
        self.source(operand)
    }

    /// Moves the top `count` operands to `arguments`.
    pub fn pop_arguments(&mut self, count: usize) {
        let height = self.stack.len() - count;
        self.arguments.clear();
        for index in height..self.stack.len() {
            let value: masm::Value = match self.stack[index] {
                Operand::Constant(_, value) => value.into(),
                operand => self.register(operand).into(),
            };
            self.arguments.push(value);
        }
        self.truncate(height);
    }

    pub fn push_condition(&mut self, condition: Condition) {
        if self.next_tests() {
            return self.push(Operand::Condition(condition));
        }
        let (rd, cond) = (self.general_result(Width::W32), self.set_flags(condition));
        self.f.cset(rd, cond);
    }

    /// Whether the top operand is other than zero.
    pub fn pop_condition(&mut self) -> Condition {
        match self.pop() {
            Operand::Condition(condition) => condition,
            operand => Condition::Compare(general(self.register(operand)), 0.into(), Cond::Ne),
        }
    }

    pub fn set_flags(&mut self, condition: Condition) -> Cond {
        match condition {
            Condition::Compare(rn, source, _) => self.f.cmp(rn, source),
            Condition::Test(rn, mask, _) => self.f.tst(rn, mask),
            Condition::Flags(_) => {}
        }
        let (Condition::Compare(.., cond) | Condition::Test(.., cond) | Condition::Flags(cond)) =
            condition;
        cond
    }

    /// The macros choose among `cbz`, `tbz` and a comparison.
    pub fn branch_if(&mut self, condition: Condition, to: Label) {
        match condition {
            Condition::Compare(rn, source, cond) => self.f.compare_and_branch(rn, source, cond, to),
            Condition::Test(rn, mask, Cond::Eq) => self.f.jump_if_all_clear(rn, mask, to),
            Condition::Test(rn, mask, _) => self.f.jump_if_any_set(rn, mask, to),
            Condition::Flags(cond) => self.f.b_cond(cond, to),
        }
    }
}
