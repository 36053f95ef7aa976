//! The state of an instance: how it is made, and the instructions that Rust executes on it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ptr;
use std::rc::Rc;

use anyhow::{Result, bail};
use arm64_sim::{Linker, Machine};
use wasmparser::{
    ConstExpr, DataKind, ElementItems, ElementKind, ExternalKind, GlobalType, Operator, TypeRef,
};

use super::storage::{Memory, Table};
use crate::abi::{self, Builtin, FunctionRef, Layout};
use crate::{Module, Trap};

#[derive(Clone, Debug)]
pub struct Global {
    pub ty: GlobalType,
    /// That of the instance that defines it.
    context: Rc<[Cell<u128>]>,
    slot: usize,
}

impl Global {
    pub fn value(&self) -> &Cell<u128> {
        &self.context[self.slot]
    }
}

/// Each list is by the module's indices.
#[derive(Debug, Default)]
pub struct Instance {
    context: Rc<[Cell<u128>]>,
    /// The [`FunctionRef::type_id`] of each type.
    pub type_ids: Vec<u64>,
    pub functions: Vec<Rc<FunctionRef>>,
    tables: Vec<Rc<Table>>,
    memories: Vec<Rc<Memory>>,
    pub globals: Vec<Global>,
    pub exports: HashMap<String, (ExternalKind, usize)>,
    /// A segment is empty once it has been dropped.
    elements: RefCell<Vec<Vec<u64>>>,
    data: RefCell<Vec<Vec<u8>>>,
}

/// The address of `item`, for the code.
pub fn address<T: ?Sized>(item: &T) -> u64 {
    ptr::from_ref(item).expose_provenance() as u64
}

impl Instance {
    /// Takes an export of `owner` as the next import, and says whether it has the type `ty`.
    pub fn import(&mut self, ty: TypeRef, owner: &Self, export: (ExternalKind, usize)) -> bool {
        let is_within = |size: u32, maximum: Option<u64>, least: u64, most: Option<u64>| {
            u64::from(size) >= least && maximum.unwrap_or(u64::MAX) <= most.unwrap_or(u64::MAX)
        };
        match (ty, export) {
            (TypeRef::Func(ty), (ExternalKind::Func, index)) => {
                self.functions.push(Rc::clone(&owner.functions[index]));
                owner.functions[index].type_id == self.type_ids[ty as usize]
            }
            (TypeRef::Table(ty), (ExternalKind::Table, index)) => {
                let table = &owner.tables[index];
                self.tables.push(Rc::clone(table));
                table.ty.element_type == ty.element_type
                    && is_within(table.size(), table.ty.maximum, ty.initial, ty.maximum)
            }
            (TypeRef::Memory(ty), (ExternalKind::Memory, index)) => {
                let memory = &owner.memories[index];
                self.memories.push(Rc::clone(memory));
                is_within(memory.pages(), memory.ty.maximum, ty.initial, ty.maximum)
            }
            (TypeRef::Global(ty), (ExternalKind::Global, index)) => {
                self.globals.push(owner.globals[index].clone());
                owner.globals[index].ty == ty
            }
            _ => false,
        }
    }

    /// Adds all that is not imported, and writes the context.
    pub fn define(mut self, module: &Module, machine: &Machine, code: &Linker) -> Result<Rc<Self>> {
        let layout = module.layout();
        self.context = vec![Cell::new(0); layout.functions + module.functions.len()].into();
        let set = |context: &[Cell<u128>], slot: usize, value: u64| context[slot].set(value.into());
        for &ty in &module.memories[self.memories.len()..] {
            self.memories.push(Rc::new(Memory::new(machine, ty)?));
        }
        for &ty in &module.tables[self.tables.len()..] {
            self.tables.push(Rc::new(Table::new(ty)?));
        }
        for index in self.functions.len()..module.functions.len() {
            self.functions.push(Rc::new(FunctionRef {
                context: address(&*self.context),
                code: code.address_of(&abi::function_name(index))?,
                type_id: self.type_ids[module.functions[index] as usize],
            }));
        }
        for (index, (ty, value)) in module.globals.iter().enumerate() {
            let (ty, context, slot) = (*ty, Rc::clone(&self.context), Layout::GLOBALS + index);
            if let Some(value) = value {
                context[slot].set(self.evaluate(value)?);
                self.globals.push(Global { ty, context, slot });
            } else {
                set(&context, slot, address(self.globals[index].value()));
            }
        }
        for export in &module.exports {
            (self.exports).insert(export.name.into(), (export.kind, export.index as usize));
        }

        let this = Rc::new(self);
        let memory = this.memories.first().map_or(0, |memory| memory.address());
        set(&this.context, Layout::INSTANCE, address(&*this));
        set(&this.context, Layout::MEMORY, memory);
        let rest = (this.tables.iter().map(|table| address(&table.bounds)))
            .chain(this.type_ids.iter().copied())
            .chain(this.functions.iter().map(|function| address(&**function)));
        for (slot, value) in (layout.tables..).zip(rest) {
            set(&this.context, slot, value);
        }
        Ok(this)
    }

    /// Reads the segments, and then copies and drops the active ones.
    pub fn initialize(&self, module: &Module) -> Result<()> {
        let mut active = Vec::new();
        for (segment, element) in (0..).zip(module.elements.clone().into_iter().flatten()) {
            let element = element?;
            let items: Vec<u64> = match element.items {
                // It only lets code name these functions, and counts as dropped.
                _ if matches!(element.kind, ElementKind::Declared) => Vec::new(),
                ElementItems::Functions(indices) => (indices.into_iter())
                    .map(|index| Ok(address(&*self.functions[index? as usize])))
                    .collect::<Result<_>>()?,
                ElementItems::Expressions(_, expressions) => (expressions.into_iter())
                    .map(|expression| Ok(self.evaluate(&expression?)? as u64))
                    .collect::<Result<_>>()?,
            };
            if let ElementKind::Active {
                table_index,
                offset_expr,
            } = element.kind
            {
                let (steps, table) = ([Builtin::TableInit, Builtin::ElemDrop], table_index);
                let indices = [table.unwrap_or(0), segment];
                active.push((steps, indices, offset_expr, items.len()));
            }
            self.elements.borrow_mut().push(items);
        }
        for (segment, data) in (0..).zip(module.data.clone().into_iter().flatten()) {
            let data = data?;
            if let DataKind::Active { offset_expr, .. } = data.kind {
                let steps = [Builtin::MemoryInit, Builtin::DataDrop];
                active.push((steps, [0, segment], offset_expr, data.data.len()));
            }
            self.data.borrow_mut().push(data.data.to_vec());
        }
        for (steps, indices, offset, count) in active {
            let operands = [self.evaluate(&offset)? as u64, 0, count as u64];
            for step in steps {
                self.execute(step, indices, operands)?;
            }
        }
        Ok(())
    }

    fn evaluate(&self, constant: &ConstExpr<'_>) -> Result<u128> {
        Ok(match constant.get_operators_reader().read()? {
            Operator::I32Const { value } => (value as u32).into(),
            Operator::I64Const { value } => (value as u64).into(),
            Operator::F32Const { value } => value.bits().into(),
            Operator::F64Const { value } => value.bits().into(),
            Operator::V128Const { value } => value.i128() as u128,
            Operator::RefNull { .. } => 0,
            Operator::RefFunc { function_index: it } => {
                address(&*self.functions[it as usize]).into()
            }
            Operator::GlobalGet { global_index: it } => self.globals[it as usize].value().get(),
            other => bail!("{other:?} is no constant of WebAssembly 2.0"),
        })
    }

    /// Gives the instruction's result, or 0 if it has none. One that traps changes nothing.
    pub fn execute(&self, it: Builtin, indices: [u32; 2], operands: [u64; 3]) -> Result<u32, Trap> {
        let [first, second] = indices.map(|index| index as usize);
        let [to, from, count] = operands.map(|operand| operand as u32 as usize);
        let (to, from) = (to..to + count, from..from + count);
        let (memory, table) = (|| &self.memories[first], || &self.tables[first]);
        let (mut data, mut elements) = (self.data.borrow_mut(), self.elements.borrow_mut());
        let [a, b, _] = operands;
        match it {
            Builtin::MemorySize => return Ok(memory().pages()),
            Builtin::MemoryGrow => return Ok(memory().grow(a as u32).unwrap_or(u32::MAX)),
            Builtin::MemoryFill => memory().edit(|it| it.get_mut(to).map(|it| it.fill(b as u8)))?,
            Builtin::MemoryCopy => memory().edit(|it| copy_within(it, to, from))?,
            Builtin::MemoryInit => memory().edit(|it| copy(it, to, &data[second], from))?,
            Builtin::DataDrop => data[second] = Vec::new(),
            Builtin::TableGrow => return Ok(table().grow(b as u32, a).unwrap_or(u32::MAX)),
            Builtin::TableFill => table().edit(|it| it.get_mut(to).map(|it| it.fill(b)))?,
            Builtin::TableCopy if Rc::ptr_eq(table(), &self.tables[second]) => {
                table().edit(|it| copy_within(it, to, from))?;
            }
            Builtin::TableCopy => {
                table().edit(|it| copy(it, to, &self.tables[second].elements.borrow(), from))?;
            }
            Builtin::TableInit => table().edit(|it| copy(it, to, &elements[second], from))?,
            Builtin::ElemDrop => elements[second] = Vec::new(),
        }
        Ok(0)
    }
}

type Range = std::ops::Range<usize>;

fn copy<T: Copy>(items: &mut [T], to: Range, source: &[T], from: Range) -> Option<()> {
    items.get_mut(to)?.copy_from_slice(source.get(from)?);
    Some(())
}

fn copy_within<T: Copy>(items: &mut [T], to: Range, from: Range) -> Option<()> {
    (to.end.max(from.end) <= items.len()).then(|| items.copy_within(from, to.start))
}
