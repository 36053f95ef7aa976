//! The state of an instance, and the instructions that Rust executes on it.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;
use std::ptr;
use std::rc::Rc;

use wasmparser::{ExternalKind, GlobalType};

use super::storage::{Memory, Table};
use crate::Trap;
use crate::abi::{Builtin, FunctionRef};
use crate::module::Constant;

#[derive(Clone, Debug)]
pub struct Global {
    pub ty: GlobalType,
    /// That of the instance that defines it.
    pub context: Rc<[Cell<u128>]>,
    pub slot: usize,
}

impl Global {
    pub fn value(&self) -> &Cell<u128> {
        &self.context[self.slot]
    }
}

/// Each list is by the module's indices.
#[derive(Debug, Default)]
pub struct Instance {
    pub context: Rc<[Cell<u128>]>,
    pub functions: Vec<Rc<FunctionRef>>,
    pub tables: Vec<Rc<Table>>,
    pub memory: Option<Rc<Memory>>,
    pub globals: Vec<Global>,
    pub exports: HashMap<String, (ExternalKind, u32)>,
    /// A segment is empty once it has been dropped.
    pub elements: Vec<RefCell<Vec<u64>>>,
    pub data: Vec<RefCell<Vec<u8>>>,
}

/// The address of `item`, for the code.
pub fn address<T: ?Sized>(item: &T) -> u64 {
    ptr::from_ref(item).expose_provenance() as u64
}

impl Instance {
    pub fn evaluate(&self, constant: Constant) -> u128 {
        match constant {
            Constant::Bits(bits) => bits,
            Constant::Global(index) => self.globals[index as usize].value().get(),
            Constant::Function(index) => address(&*self.functions[index as usize]).into(),
        }
    }

    /// Gives the instruction's result, or 0 if it has none.
    pub fn execute(
        &self,
        builtin: Builtin,
        indices: [u32; 2],
        operands: [u64; 3],
    ) -> Result<u32, Trap> {
        let [first, second] = indices.map(|index| index as usize);
        let [to, from, count] = operands.map(|operand| operand as u32);
        let memory = || self.memory.as_ref().expect("the module is valid");
        let table = || &self.tables[first];
        let trap = match builtin {
            Builtin::MemoryFill | Builtin::MemoryCopy | Builtin::MemoryInit => {
                Trap::MemoryOutOfBounds
            }
            _ => Trap::TableOutOfBounds,
        };
        let block = Block {
            to,
            from,
            count,
            trap,
        };
        match builtin {
            Builtin::MemorySize => return Ok(memory().pages()),
            Builtin::MemoryGrow => {
                return Ok(memory().grow(operands[0] as u32).unwrap_or(u32::MAX));
            }
            Builtin::MemoryFill => memory().edit(|it| block.fill(it, operands[1] as u8))?,
            Builtin::MemoryCopy => memory().edit(|it| block.copy_within(it))?,
            Builtin::MemoryInit => {
                memory().edit(|it| block.copy(it, &self.data[second].borrow()))?
            }
            Builtin::DataDrop => drop(self.data[second].take()),
            Builtin::TableGrow => {
                let old = table().grow(operands[1] as u32, operands[0]);
                return Ok(old.unwrap_or(u32::MAX));
            }
            Builtin::TableFill => table().edit(|it| block.fill(it, operands[1]))?,
            Builtin::TableCopy if Rc::ptr_eq(table(), &self.tables[second]) => {
                table().edit(|it| block.copy_within(it))?;
            }
            Builtin::TableCopy => {
                table().edit(|to| self.tables[second].edit(|from| block.copy(to, from)))?;
            }
            Builtin::TableInit => {
                table().edit(|it| block.copy(it, &self.elements[second].borrow()))?;
            }
            Builtin::ElemDrop => drop(self.elements[second].take()),
        }
        Ok(0)
    }
}

/// The operands of a fill or a copy, which does nothing if any part is out of bounds.
struct Block {
    to: u32,
    from: u32,
    count: u32,
    trap: Trap,
}

impl Block {
    fn range(&self, start: u32, length: usize) -> Result<Range<usize>, Trap> {
        let range = start as usize..start as usize + self.count as usize;
        (range.end <= length).then_some(range).ok_or(self.trap)
    }

    fn fill<T: Copy>(&self, items: &mut [T], value: T) -> Result<(), Trap> {
        let to = self.range(self.to, items.len())?;
        items[to].fill(value);
        Ok(())
    }

    fn copy<T: Copy>(&self, items: &mut [T], source: &[T]) -> Result<(), Trap> {
        let to = self.range(self.to, items.len())?;
        let from = self.range(self.from, source.len())?;
        items[to].copy_from_slice(&source[from]);
        Ok(())
    }

    fn copy_within<T: Copy>(&self, items: &mut [T]) -> Result<(), Trap> {
        let to = self.range(self.to, items.len())?;
        let from = self.range(self.from, items.len())?;
        items.copy_within(from, to.start);
        Ok(())
    }
}
