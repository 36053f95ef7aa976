//! Whole VMs: random programs on a small heap, whose collector runs at every allocation.
//!
//! After each collection, the heap must have the objects that a model of the program has. Each
//! collector also runs one program without its barrier, and must then lose an object.

mod cards;
mod compiler;
mod heap;
mod program;
mod refcount;
mod satb;

use std::cell::RefCell;
use std::collections::HashMap;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{host_function, install, target};
use compiler::{Compiler, Slot};
use heap::{Heap, Kind, Variable};
use program::{Model, ROOTS, Statement, Value};

/// A collector, with the barrier that it needs.
trait Collector: Sized + 'static {
    fn tagging(&self) -> Tagging;

    /// Emits the barrier's stub, if there is one. `world` is for [`World::at`].
    fn emit_stub(&self, masm: &mut MacroAssembler, world: Word);

    /// Stores x0 in a slot of the object in x1, which takes over the reference.
    fn emit_store(&self, masm: &mut MacroAssembler, stub: Label, slot: Slot);

    /// Follows a copy of `value`.
    fn emit_retain(&self, _masm: &mut MacroAssembler, _value: XReg) {}

    /// Follows the loss of a copy of `value`.
    fn emit_release(&self, _masm: &mut MacroAssembler, _stub: Label, _value: XReg) {}

    /// Collects, and says where the next object goes. `roots` are the addresses of stack slots.
    fn collect(&mut self, heap: &Heap, roots: &[u64], next: Option<Kind>) -> Result<u64, Failure>;
}

#[derive(Debug, PartialEq, Eq)]
enum Failure {
    /// The program can still reach the object of this number, but the heap does not have it.
    Lost(u32),
    /// Anything else that is wrong.
    Other(&'static str),
}

/// All that the generated code's calls of Rust need.
struct World<C> {
    collector: C,
    heap: Heap,
    model: Model,
    outcome: Result<(), Failure>,
    collections: usize,
}

impl<C: Collector> World<C> {
    /// Runs `action` on the world that the generated code passes as `address`.
    fn at<T>(address: u64, action: impl FnOnce(&mut Self) -> T) -> T {
        // SAFETY: only `run` gives out such an address, and its world outlives the code's call.
        let world =
            unsafe { &*std::ptr::with_exposed_provenance::<RefCell<Self>>(address as usize) };
        action(&mut world.borrow_mut())
    }

    /// What the code calls through an exit frame, before the statement `step` allocates, or at its
    /// end. It gives 0 if the code must stop.
    extern "C-unwind" fn on_allocation(world: u64, step: u64, variables: u64) -> u64 {
        Self::at(world, |world| {
            world.outcome = world.collect(step as usize, variables);
            world.outcome.is_ok().into()
        })
    }

    fn collect(&mut self, step: usize, variables: u64) -> Result<(), Failure> {
        let (heap, mut roots) = (&self.heap, Vec::new());
        let read = |address| Some(heap.read(address));
        let walk = StackWalk::new(compiler::EXITS.stack, heap.get(Variable::TopFrame), read);
        walk.visit_roots(0, |root| roots.push(root)).unwrap();

        let next = self.model.advance_to(step);
        let top = self.collector.collect(heap, &roots, next);
        self.collections += 1;
        let mut seen = HashMap::new();
        for index in 0..ROOTS {
            let actual = heap.read(variables + 8 * index as u64);
            self.compare(actual, self.model.variables[index], &mut seen)?;
        }
        // There is room for just this object, so the next allocation collects again.
        let top = top?;
        heap.set(Variable::Top, top);
        heap.set(
            Variable::Limit,
            top + next.map_or(0, |kind| heap.size(kind)),
        );
        Ok(())
    }

    /// Compares all that can be reached from a value. `seen` has the objects' addresses.
    fn compare(
        &self,
        actual: u64,
        expected: Value,
        seen: &mut HashMap<u32, u64>,
    ) -> Result<(), Failure> {
        let number = match expected {
            Value::Immediate(bits) if bits == actual => return Ok(()),
            Value::Immediate(_) => return Err(Failure::Other("a wrong immediate")),
            Value::Object(number) => number,
        };
        let (kind, slots) = &self.model.objects[&number];
        if self.heap.kind(actual) != Some(*kind) || self.heap.number(actual) != number {
            return Err(Failure::Lost(number));
        }
        match seen.insert(number, actual) {
            Some(known) if known == actual => Ok(()),
            Some(_) => Err(Failure::Other("an object has two addresses")),
            None => (self.heap.slots(actual).zip(slots))
                .try_for_each(|(slot, &value)| self.compare(self.heap.load(slot), value, seen)),
        }
    }
}

/// Compiles and runs `program`, and gives back the collector.
fn run<C: Collector>(collector: C, program: &[Statement]) -> Result<C, Failure> {
    let heap = Heap::new(collector.tagging());
    let state = heap.start();
    let world = RefCell::new(World {
        collector,
        heap,
        model: Model::new(program),
        outcome: Ok(()),
        collections: 0,
    });
    let address = (&raw const world).expose_provenance() as u64;
    let on_allocation = World::<C>::on_allocation as extern "C-unwind" fn(u64, u64, u64) -> u64;
    let mut masm = MacroAssembler::new(target());
    Compiler::compile(
        &mut masm,
        &world.borrow(),
        Word::Constant(address),
        Absolute(host_function(on_allocation)),
        program,
    );
    let function = install(&masm.finish().unwrap_or_else(|error| panic!("{error}")));
    // SAFETY: the code begins with the entry stub. It touches only the heap and its own frames, and
    // stops as soon as the heap is wrong.
    unsafe { function.call::<u64>((0_u64, 0_u64, 0_u64, 0_u64, state)) }.unwrap();

    let world = world.into_inner();
    world.outcome?;
    let allocations = program.iter().filter_map(Statement::allocation).count();
    assert_eq!(world.collections, allocations + 1);
    Ok(world.collector)
}
