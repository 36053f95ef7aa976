//! Reading and writing variables, properties and elements.
//!
//! The stubs for the last two take the holder in x1 and the key in x2. For a property, the key is
//! a cache that belongs to this place in the source.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::{Compiler, Home};
use crate::error::{Position, Result};
use crate::layout::*;
use crate::syntax::{Binary, Expression, Name, Place};

impl<'a> Compiler<'a> {
    pub fn read(&mut self, place: &Place<'a>, position: Position) -> Result<()> {
        self.locate(place, position)?;
        self.load(place, position)
    }

    pub fn assign(
        &mut self,
        place: &Place<'a>,
        value: &Expression<'a>,
        position: Position,
    ) -> Result<()> {
        self.locate(place, position)?;
        self.keep_location(place, position)?;
        self.expression(value)?;
        self.store(place, position)
    }

    pub fn update(
        &mut self,
        place: &Place<'a>,
        operator: Binary,
        operand: &Expression<'a>,
        yields_old: bool,
        position: Position,
    ) -> Result<()> {
        let old = yields_old.then(|| self.push(XZR, position)).transpose()?;
        self.locate(place, position)?;
        self.keep_location(place, position)?;
        self.load(place, position)?;
        if let Some(offset) = old {
            self.masm.str(X0, FP.at(offset));
        }
        self.second_operand(operand)?;
        self.binary(operator, position);
        self.store(place, position)?;
        if yields_old {
            self.pop(X0);
        }
        Ok(())
    }

    /// Puts the holder and the key, if `place` has them, into x1 and x2.
    fn locate(&mut self, place: &Place<'a>, position: Position) -> Result<()> {
        match place {
            Place::Variable(_) => {}
            Place::Property(holder, name) => {
                let name = self.constant(position, |heap| heap.intern(name))?;
                let cache = self.constant(position, |heap| heap.record(cache::SIZE))?;
                self.heap.set(cache, cache::NAME, name);
                self.expression(holder)?;
                self.masm.mov(X1, X0);
                self.masm.mov(X2, imm(cache.0));
            }
            Place::Element(holder, key) => {
                self.expression(holder)?;
                self.second_operand(key)?;
                self.masm.mov(X2, X0);
            }
        }
        Ok(())
    }

    /// Pushes them for [`store`](Self::store).
    fn keep_location(&mut self, place: &Place<'a>, position: Position) -> Result<()> {
        if !matches!(place, Place::Variable(_)) {
            self.push(X1, position)?;
            self.push(X2, position)?;
        }
        Ok(())
    }

    fn load(&mut self, place: &Place<'a>, position: Position) -> Result<()> {
        let stub = match place {
            Place::Variable(name) => return self.load_variable(X0, *name),
            Place::Property(_, "length") => self.stubs.get_length,
            Place::Property(..) => self.stubs.get_property,
            Place::Element(..) => self.stubs.get_element,
        };
        self.call_stub(stub, position);
        Ok(())
    }

    /// Stores x0, and keeps it.
    fn store(&mut self, place: &Place<'a>, position: Position) -> Result<()> {
        let stub = match place {
            Place::Variable(name) => return self.store_variable(*name),
            Place::Property(..) => self.stubs.set_property,
            Place::Element(..) => self.stubs.set_element,
        };
        self.pop(X2);
        self.pop(X1);
        self.call_stub(stub, position);
        Ok(())
    }

    fn load_variable(&mut self, into: XReg, name: Name) -> Result<()> {
        let too_early = format!("`{}` is used before its declaration", name.text);
        match self.binding(name)?.home {
            Home::Later => return Err(name.position.error(too_early)),
            Home::Frame(offset) => self.masm.ldr(into, FP.at(offset)),
            // A function can be called before or after the declaration, so this is checked then.
            Home::Global(index) => {
                self.masm.load_word(into, Root::Globals.word());
                self.masm.ldr(into, field(into, item(index)));
                self.masm.compare_word(into, Root::Hole.word());
                self.fail_if(Cond::Eq, name.position, &too_early)?;
            }
        }
        Ok(())
    }

    fn store_variable(&mut self, name: Name) -> Result<()> {
        let binding = *self.binding(name)?;
        if binding.is_const {
            return Err(name
                .position
                .error(format!("`{}` is a constant", name.text)));
        }
        if let Home::Frame(offset) = binding.home {
            self.masm.str(X0, FP.at(offset));
            return Ok(());
        }
        // To assign before the declaration is the same error as to read.
        self.load_variable(X1, name)?;
        if let Home::Global(index) = binding.home {
            self.store_global(index);
        }
        Ok(())
    }

    /// A young collection does not scan the globals: the barrier tells it which ones matter.
    pub fn store_global(&mut self, index: u32) {
        let (masm, stub) = (&mut self.masm, self.stubs.record_write);
        masm.load_word(X1, Root::Globals.word());
        masm.str(X0, field(X1, item(index)));
        masm.record_write_field(BARRIER, stub, X1, item(index), X0, SmiCheck::Needed);
    }
}
