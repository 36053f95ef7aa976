//! The state of an instance: its memory, globals and tables.

use anyhow::Result;
use arm64_regalloc::masm::AnyReg;
use arm64_regalloc::prelude::*;
use wasmparser::Operator::{self, *};
use wasmparser::{MemArg, ValType};

use super::Compiler;
use super::operands::{Operand, general};
use crate::Trap;
use crate::abi::{Builtin, Layout, MEMORY};

use Element::{B, D, H, Q, S};
use Width::{W32, W64};

/// The fields of a structure are usually reached through one local, and share this.
#[derive(Clone, Copy, Default)]
pub struct KnownIndex {
    /// Its sum with the memory's address, and the epoch in which that was computed.
    pointer: Option<(XReg, u32)>,
    /// How many bytes from it an access has shown to be inside the memory, which never shrinks,
    /// and the epoch of that access.
    inside: (u64, u32),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub address: Mem,
    may_trap: bool,
}

impl Compiler<'_> {
    pub fn translate_state(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            I32Load { memarg } => self.load(memarg, S, ValType::I32),
            I64Load { memarg } => self.load(memarg, D, ValType::I64),
            F32Load { memarg } => self.load(memarg, S, ValType::F32),
            F64Load { memarg } => self.load(memarg, D, ValType::F64),
            V128Load { memarg } => self.load(memarg, Q, ValType::V128),
            I32Load8S { memarg } => self.load_narrow(memarg, B, W32, IntType::I8),
            I32Load8U { memarg } => self.load_narrow(memarg, B, W32, IntType::U8),
            I32Load16S { memarg } => self.load_narrow(memarg, H, W32, IntType::I16),
            I32Load16U { memarg } => self.load_narrow(memarg, H, W32, IntType::U16),
            I64Load8S { memarg } => self.load_narrow(memarg, B, W64, IntType::I8),
            I64Load8U { memarg } => self.load_narrow(memarg, B, W64, IntType::U8),
            I64Load16S { memarg } => self.load_narrow(memarg, H, W64, IntType::I16),
            I64Load16U { memarg } => self.load_narrow(memarg, H, W64, IntType::U16),
            I64Load32S { memarg } => self.load_narrow(memarg, S, W64, IntType::I32),
            I64Load32U { memarg } => self.load_narrow(memarg, S, W64, IntType::U32),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(memarg, B),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(memarg, H),
            I32Store { memarg } | F32Store { memarg } => self.store(memarg, S),
            I64Store32 { memarg } => self.store(memarg, S),
            I64Store { memarg } | F64Store { memarg } => self.store(memarg, D),
            V128Store { memarg } => self.store(memarg, Q),

            GlobalGet { global_index } => {
                let (address, ty) = self.global(global_index as usize);
                let rd = self.result(ty);
                self.f.ldr(rd, address);
            }
            GlobalSet { global_index } => {
                let (value, (address, _)) = (self.pop_stored(), self.global(global_index as usize));
                self.f.str(value, address);
            }

            RefNull { .. } => self.push(Operand::Constant(W64, 0)),
            RefFunc { function_index } => {
                let function = self.load_slot(self.layout.functions + function_index as usize);
                self.push_temporary(function);
            }
            TableGet { table } => {
                let element = self.pop_element(table, Trap::TableOutOfBounds);
                let rd = self.general_result(W64);
                self.f.ldr(rd, element);
            }
            TableSet { table } => {
                let value = self.pop_stored();
                let element = self.pop_element(table, Trap::TableOutOfBounds);
                self.f.str(value, element);
            }
            TableSize { table } => {
                let (_, size) = self.table_bounds(table);
                self.push_temporary(size);
            }

            MemorySize { .. } => self.call_builtin(Builtin::MemorySize, [0, 0], 0),
            MemoryGrow { .. } => self.call_builtin(Builtin::MemoryGrow, [0, 0], 1),
            MemoryFill { .. } => self.call_builtin(Builtin::MemoryFill, [0, 0], 3),
            MemoryCopy { .. } => self.call_builtin(Builtin::MemoryCopy, [0, 0], 3),
            MemoryInit { data_index, .. } => {
                self.call_builtin(Builtin::MemoryInit, [0, data_index], 3);
            }
            DataDrop { data_index } => self.call_builtin(Builtin::DataDrop, [0, data_index], 0),
            TableGrow { table } => self.call_builtin(Builtin::TableGrow, [table, 0], 2),
            TableFill { table } => self.call_builtin(Builtin::TableFill, [table, 0], 3),
            TableCopy {
                dst_table,
                src_table,
            } => self.call_builtin(Builtin::TableCopy, [dst_table, src_table], 3),
            TableInit { table, elem_index } => {
                self.call_builtin(Builtin::TableInit, [table, elem_index], 3);
            }
            ElemDrop { elem_index } => self.call_builtin(Builtin::ElemDrop, [0, elem_index], 0),
            _ => return self.translate_vector(operator),
        }
        Ok(())
    }

    /// Pops an index into the memory, for an access of this size.
    pub fn pop_access(&mut self, MemArg { offset, .. }: MemArg, size: Element) -> Access {
        let (operand, end) = (self.pop(), offset + u64::from(size.bytes()));
        if let Operand::Constant(_, index) = operand {
            let (index, least) = (
                u64::from(index as u32),
                self.module.memories[0].initial << 16,
            );
            let (address, may_trap) = (MEMORY.at(index + offset), index + end > least);
            return Access { address, may_trap };
        }
        let index = general(self.register(operand)).w();
        let known = match operand {
            Operand::Local(local, _) => &mut self.locals[local as usize].index,
            _ => &mut KnownIndex::default(),
        };
        let may_trap = end > known.inside.0 || known.inside.1 < self.last_label;
        if may_trap {
            known.inside = (end, self.epoch);
        }
        let address = match known.pointer {
            _ if offset == 0 => MEMORY.at(index.uxtw()),
            Some((pointer, epoch)) if epoch == self.epoch => pointer.at(offset),
            _ => {
                let pointer = self.f.new_x();
                self.f.add(pointer, MEMORY, index.uxtw());
                known.pointer = Some((pointer, self.epoch));
                pointer.at(offset)
            }
        };
        Access { address, may_trap }
    }

    /// The builder, for `access` as its next instruction. There is no comparison with the bounds.
    pub fn guarded(&mut self, access: Access) -> &mut FunctionBuilder {
        if access.may_trap {
            let trap = self.trap(Trap::MemoryOutOfBounds);
            self.f.trap_site(trap);
        }
        &mut self.f
    }

    fn load(&mut self, memarg: MemArg, size: Element, ty: ValType) {
        let (access, rd) = (self.pop_access(memarg, size), self.result(ty));
        self.guarded(access).ldr(rd, access.address);
    }

    fn load_narrow(&mut self, memarg: MemArg, size: Element, width: Width, int: IntType) {
        let (access, rd) = (self.pop_access(memarg, size), self.general_result(width));
        self.guarded(access).load_int(int, rd, access.address);
    }

    fn pop_stored(&mut self) -> AnyReg {
        match self.pop() {
            Operand::Constant(width, 0) => XZR.with_width(width).into(),
            operand => self.register(operand),
        }
    }

    pub fn store(&mut self, memarg: MemArg, size: Element) {
        let (value, mut access) = (self.pop_stored(), self.pop_access(memarg, size));
        if access.may_trap && size != B {
            // Of a store across the end, a processor may do the part inside. So a load goes first.
            let probe = self.f.new_v().scalar(size);
            self.guarded(access).ldr(probe, access.address);
            access.may_trap = false;
        }
        let f = self.guarded(access);
        match (value, size) {
            (AnyReg::General(value), B) => f.strb(value.w(), access.address),
            (AnyReg::General(value), H) => f.strh(value.w(), access.address),
            (AnyReg::General(value), S) => f.str(value.w(), access.address),
            _ => f.str(value, access.address),
        }
    }

    pub fn load_slot(&mut self, slot: usize) -> XReg {
        let value = self.f.new_x();
        self.f.ldr(value, Layout::address(slot));
        value
    }

    fn global(&mut self, index: usize) -> (Mem, ValType) {
        let ((ty, value), slot) = (&self.module.globals[index], Layout::GLOBALS + index);
        let address = match value {
            Some(_) => Layout::address(slot),
            None => self.load_slot(slot).at(0),
        };
        (address, ty.content_type)
    }

    fn table_bounds(&mut self, table: u32) -> (XReg, WReg) {
        let bounds = self.load_slot(self.layout.tables + table as usize);
        let (start, size) = (self.f.new_x(), self.f.new_x());
        self.f.ldp(start, size, bounds.at(0));
        (start, size.w())
    }

    /// Pops an index into a table, and checks it.
    pub fn pop_element(&mut self, table: u32, trap: Trap) -> Mem {
        let (index, trap) = (self.pop_general().w(), self.trap(trap));
        let (start, size) = self.table_bounds(table);
        self.f.compare_and_branch(index, size, Cond::Hs, trap);
        start.at(index.uxtw().lsl(3))
    }
}
