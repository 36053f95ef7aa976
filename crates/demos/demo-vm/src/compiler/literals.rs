//! Array and object literals, which allocate in line.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::{Compiler, check_count};
use crate::error::{Position, Result};
use crate::layout::*;
use crate::syntax::Expression;

/// So that a few pushes need not grow the array.
const LEAST_CAPACITY: u32 = 4;

impl<'a> Compiler<'a> {
    /// Makes an empty array of the kind that its site has learned, and appends the elements.
    ///
    /// ```text
    /// | array | memento | list of elements |
    /// ```
    pub fn array_literal(&mut self, elements: &[Expression<'a>], position: Position) -> Result<()> {
        const MEMENTO: u32 = array::SIZE;
        const LIST: u32 = MEMENTO + memento::SIZE;
        let capacity = check_count(elements.len(), "elements", position)?.max(LEAST_CAPACITY);
        let site = self.constant(position, |heap| heap.record(site::SIZE))?;
        self.heap
            .set(site, site::ARRAY_MAP, self.heap.root(Root::SmiArrayMap));
        self.sites.push((position, site));

        self.allocate(LIST + item(capacity), position)?;
        let masm = &mut self.masm;
        masm.mov(X1, imm(site.0));
        masm.ldr(X2, field(X1, site::ARRAYS));
        masm.add(X2, X2, 1);
        masm.str(X2, field(X1, site::ARRAYS));
        masm.ldr(X2, field(X1, site::ARRAY_MAP));
        masm.store_map(OBJECTS, X0, X2.into());
        masm.str(XZR, field(X0, array::LENGTH));

        masm.load_word(X3, Root::MementoMap.word());
        masm.str(X3, field(X0, MEMENTO + MAP));
        masm.str(X1, field(X0, MEMENTO + memento::SITE));

        masm.ldr(X2, field(X2, map::LIST_MAP));
        self.attach_list(array::ELEMENTS, LIST, X2.into(), capacity);
        // Zero is both the small integer 0 and the double 0.
        self.masm
            .fill_fixed(field(X1, item(0)), 0, 8 * capacity as usize);

        self.push(X0, position)?;
        for element in elements {
            self.append(element, element.position)?;
        }
        self.pop(X0);
        Ok(())
    }

    /// Appends `value` to the array on top of the stack.
    pub fn append(&mut self, value: &Expression<'a>, position: Position) -> Result<()> {
        self.expression(value)?;
        self.masm.peek(X1, 0);
        self.call_stub(self.stubs.append, position);
        Ok(())
    }

    /// The map is known now. The values come first, so that nothing collects while the object is
    /// half made; and as it is young, storing them needs no write barrier.
    pub fn object_literal(
        &mut self,
        properties: &[(String, Expression<'a>)],
        position: Position,
    ) -> Result<()> {
        let mut shape = self.heap.root(Root::EmptyObjectMap);
        for (name, value) in properties {
            shape = self.constant(value.position, |heap| heap.transition(shape, name))?;
        }
        self.push_all(properties.iter().map(|(_, value)| value))?;

        let count = properties.len() as u32;
        self.allocate(object::SIZE + item(count), position)?;
        self.masm.store_map(OBJECTS, X0, Word::Constant(shape.0));
        self.attach_list(
            object::PROPERTIES,
            object::SIZE,
            Root::ValuesMap.word(),
            count,
        );
        for index in (0..count).rev() {
            self.pop(X2);
            self.masm.str(X2, field(X1, item(index)));
        }
        Ok(())
    }

    /// Points x0 to so many fresh bytes in the nursery.
    fn allocate(&mut self, bytes: u32, position: Position) -> Result<()> {
        let (is_full, done) = (self.masm.label(), self.masm.label());
        self.masm
            .allocate_tagged(NURSERY, TAGGING, X0, imm(bytes), is_full);
        self.masm.b(done);
        self.masm.bind(is_full);
        self.masm.mov_smi(SMI, X0, bytes.into());
        self.push(X0, position)?;
        self.call_service(self.services.allocate, 1, position);
        self.masm.bind(done);
        Ok(())
    }

    /// Begins a list `start` bytes after x0, and points x1 and the field at `offset` to it.
    fn attach_list(&mut self, offset: u32, start: u32, list_map: Word, capacity: u32) {
        self.masm.add(X1, X0, imm(start));
        self.masm.str(X1, field(X0, offset));
        self.masm.store_map(OBJECTS, X1, list_map);
        self.masm.mov_smi(SMI, X2, capacity.into());
        self.masm.str(X2, field(X1, list::CAPACITY));
    }
}
