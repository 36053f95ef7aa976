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

use Width::{W32, W64};

impl Compiler<'_> {
    pub fn translate_state(&mut self, operator: &Operator<'_>) -> Result<()> {
        match *operator {
            I32Load { memarg } => self.load(memarg, ValType::I32),
            I64Load { memarg } => self.load(memarg, ValType::I64),
            F32Load { memarg } => self.load(memarg, ValType::F32),
            F64Load { memarg } => self.load(memarg, ValType::F64),
            V128Load { memarg } => self.load(memarg, ValType::V128),
            I32Load8S { memarg } => self.load_narrow(memarg, W32, IntType::I8),
            I32Load8U { memarg } => self.load_narrow(memarg, W32, IntType::U8),
            I32Load16S { memarg } => self.load_narrow(memarg, W32, IntType::I16),
            I32Load16U { memarg } => self.load_narrow(memarg, W32, IntType::U16),
            I64Load8S { memarg } => self.load_narrow(memarg, W64, IntType::I8),
            I64Load8U { memarg } => self.load_narrow(memarg, W64, IntType::U8),
            I64Load16S { memarg } => self.load_narrow(memarg, W64, IntType::I16),
            I64Load16U { memarg } => self.load_narrow(memarg, W64, IntType::U16),
            I64Load32S { memarg } => self.load_narrow(memarg, W64, IntType::I32),
            I64Load32U { memarg } => self.load_narrow(memarg, W64, IntType::U32),
            I32Store { memarg }
            | I64Store { memarg }
            | F32Store { memarg }
            | F64Store { memarg }
            | V128Store { memarg } => self.store(memarg, None),
            I32Store8 { memarg } | I64Store8 { memarg } => self.store(memarg, Some(IntType::U8)),
            I32Store16 { memarg } | I64Store16 { memarg } => self.store(memarg, Some(IntType::U16)),
            I64Store32 { memarg } => self.store(memarg, Some(IntType::U32)),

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

    /// Pops an index into the memory. There is no comparison: the access is a trap site.
    pub fn pop_address(&mut self, MemArg { offset, .. }: MemArg) -> Mem {
        let operand = self.pop();
        if let Operand::Constant(_, index) = operand {
            return MEMORY.at(u64::from(index as u32) + offset);
        }
        let index = general(self.register(operand)).w();
        if offset == 0 {
            return MEMORY.at(index.uxtw());
        }
        // The fields of a structure are usually reached through one local, and share this sum.
        let mut unshared = None;
        let known = match operand {
            Operand::Local(local, _) => &mut self.locals[local as usize].pointer,
            _ => &mut unshared,
        };
        let pointer = match *known {
            Some((pointer, epoch)) if epoch == self.epoch => pointer,
            _ => {
                let pointer = self.f.new_x();
                self.f.add(pointer, MEMORY, index.uxtw());
                *known = Some((pointer, self.epoch));
                pointer
            }
        };
        pointer.at(offset)
    }

    /// The builder, for an access to the memory as its next instruction.
    pub fn guarded(&mut self) -> &mut FunctionBuilder {
        let trap = self.trap(Trap::MemoryOutOfBounds);
        self.f.trap_site(trap);
        &mut self.f
    }

    fn load(&mut self, memarg: MemArg, ty: ValType) {
        let (address, rd) = (self.pop_address(memarg), self.result(ty));
        self.guarded().ldr(rd, address);
    }

    fn load_narrow(&mut self, memarg: MemArg, width: Width, int: IntType) {
        let (address, rd) = (self.pop_address(memarg), self.general_result(width));
        self.guarded().load_int(int, rd, address);
    }

    fn pop_stored(&mut self) -> AnyReg {
        let operand = self.pop();
        self.register_or_zero(operand)
    }

    fn store(&mut self, memarg: MemArg, narrow: Option<IntType>) {
        let (value, address) = (self.pop_stored(), self.pop_address(memarg));
        match narrow {
            Some(int) => self.guarded().store_int(int, general(value), address),
            None => self.guarded().str(value, address),
        }
    }

    pub fn load_slot(&mut self, slot: usize) -> XReg {
        let value = self.f.new_x();
        self.f.ldr(value, Layout::address(slot));
        value
    }

    fn global(&mut self, index: usize) -> (Mem, ValType) {
        let ((ty, value), slot) = (self.module.globals[index], self.layout.globals + index);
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
