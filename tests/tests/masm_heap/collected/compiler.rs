//! Compiling a program to one function, whose variables are in its frame.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::heap::{FIRST_SLOT, Heap, Kind, MAP, NUMBER, STATE, Variable};
use super::program::{Expression, ROOTS, Statement};
use super::{Collector, World};

pub const EXITS: ExitLayout = ExitLayout {
    stack: StackLayout::PLAIN,
    top_frame: Variable::TopFrame.address(),
    saved_context: None,
};
const SPACE: AllocationSpace = AllocationSpace {
    top: Variable::Top.address(),
    limit: Variable::Limit.word(),
};
/// All that the code has in use at a barrier.
pub const LIVE: [XReg; 4] = [X0, X1, X2, X3];
/// Where the first variable is, from x29.
const VARIABLES: i64 = -16 - 8 * ROOTS.next_multiple_of(2) as i64;

/// A slot of the object in x1.
#[derive(Clone, Copy)]
pub enum Slot {
    /// That of a pair, at this offset.
    Field(u32),
    /// That of an array, at the address in x2.
    Element,
}

impl Slot {
    pub fn memory(self) -> Mem {
        match self {
            Self::Field(offset) => X1.at(offset),
            Self::Element => X2.at(0),
        }
    }
}

/// The call of the collector.
#[derive(Clone, Copy)]
struct Collection {
    function: Absolute,
    world: Word,
    stop: Label,
}

impl Collection {
    fn emit(self, masm: &mut MacroAssembler, step: usize) {
        masm.add(X2, FP, VARIABLES);
        masm.with_exit_frame(EXITS, ExitFrame::new(), |masm| {
            masm.load_word(X0, self.world);
            let call = CCall::new(self.function).arg(X0).arg(step as i64).arg(X2);
            masm.call_c(&call.result(X0));
        });
        masm.cbz(X0, self.stop);
    }
}

pub struct Compiler<'a, C> {
    masm: &'a mut MacroAssembler,
    collector: &'a C,
    heap: &'a Heap,
    objects: ObjectLayout,
    collection: Collection,
    stub: Label,
}

fn variable(index: usize) -> Mem {
    FP.at(VARIABLES + 8 * index as i64)
}

impl<'a, C: Collector> Compiler<'a, C> {
    /// `address` is that of `world`, and `on_allocation` that of its function.
    pub fn compile(
        masm: &'a mut MacroAssembler,
        world: &'a World<C>,
        address: Word,
        on_allocation: Absolute,
        program: &[Statement],
    ) {
        let (collector, tagging) = (&world.collector, world.collector.tagging());
        let [function, stub, stop] = [(); 3].map(|()| masm.label());
        masm.set_tagging(tagging);
        masm.entry_stub(EXITS, None, &[(STATE, X4.into())], |masm| {
            masm.call(function);
        });
        masm.bind(stub);
        collector.emit_stub(masm, address);

        masm.bind(function);
        masm.enter_vm_frame(EXITS.stack, Word::Constant(0));
        masm.push([XZR; ROOTS]);
        let mut compiler = Self {
            masm,
            collector,
            heap: &world.heap,
            objects: ObjectLayout { tagging, map: MAP },
            collection: Collection {
                function: on_allocation,
                world: address,
                stop,
            },
            stub,
        };
        for (step, &statement) in program.iter().enumerate() {
            compiler.statement(step, statement);
        }
        compiler.collection.emit(compiler.masm, program.len());
        compiler.masm.bind(stop);
        compiler.masm.return_from_vm_frame(EXITS.stack, 0);
    }

    fn statement(&mut self, step: usize, statement: Statement) {
        let (collector, stub) = (self.collector, self.stub);
        self.evaluate(step, statement.expression());
        match statement {
            Statement::Assign(index, _) => {
                self.masm.ldr(X3, variable(index));
                self.masm.str(X0, variable(index));
                collector.emit_release(self.masm, stub, X3);
            }
            Statement::Store(object, index, _) => self.on_slot(object, index, |masm, slot| {
                match slot {
                    Some(slot) => collector.emit_store(masm, stub, slot),
                    None => collector.emit_release(masm, stub, X0),
                };
            }),
        }
    }

    /// Puts a new reference to the value into x0.
    fn evaluate(&mut self, step: usize, expression: Expression) {
        let tagging = self.objects.tagging;
        match expression {
            Expression::New(kind) => return self.allocate(step, kind),
            Expression::Immediate(bits) => self.masm.mov(X0, imm(bits)),
            Expression::Permanent => self.masm.mov(X0, imm(self.heap.permanent())),
            Expression::Variable(index) => self.masm.ldr(X0, variable(index)),
            Expression::Slot(object, index) => self.on_slot(object, index, |masm, slot| {
                match slot {
                    Some(slot) => masm.load_tagged(tagging, X0, slot.memory()),
                    None => masm.mov(X0, 0),
                };
            }),
        }
        self.collector.emit_retain(self.masm, X0);
    }

    fn allocate(&mut self, step: usize, kind: Kind) {
        let (size, map) = (self.heap.size(kind), Word::Constant(self.heap.map(kind)));
        let (masm, collection) = (&mut *self.masm, self.collection);
        let again = masm.label();
        let is_full = masm.cold(move |masm| {
            collection.emit(masm, step);
            masm.b(again);
        });
        masm.bind(again);
        masm.allocate_object(SPACE, self.objects, X0, imm(size), map, is_full);
        masm.mov(X1, imm(1 | (step + 1) << (8 * NUMBER)));
        masm.str(X1, X0.at(0));
        let slots = size as usize - FIRST_SLOT as usize;
        masm.fill_fixed(X0.at(FIRST_SLOT), 0, slots);
    }

    /// Loads a variable into x1, and has `emit` deal with its slot for each type that it may have.
    fn on_slot(
        &mut self,
        object: usize,
        index: usize,
        emit: impl Fn(&mut MacroAssembler, Option<Slot>),
    ) {
        let (masm, objects) = (&mut *self.masm, self.objects);
        let (no_slot, done) = (masm.label(), masm.label());
        masm.ldr(X1, variable(object));
        masm.jump_if_not_heap_object(objects.tagging, X1, no_slot);
        for kind in [Kind::Pair, Kind::Array] {
            let (other, map) = (masm.label(), Word::Constant(self.heap.map(kind)));
            masm.jump_if_not_map(objects, X1, map, SmiCheck::Omitted, other);
            let offset = FIRST_SLOT + (index % kind.slots()) as u32 * objects.tagging.field_size();
            if kind == Kind::Pair {
                emit(masm, Some(Slot::Field(offset)));
            } else {
                masm.add(X2, X1, imm(offset));
                emit(masm, Some(Slot::Element));
            }
            masm.b(done);
            masm.bind(other);
        }
        masm.bind(no_slot);
        emit(masm, None);
        masm.bind(done);
    }
}
