//! A collector that marks a snapshot of the heap, and then moves what it has marked.
//!
//! It takes the roots at one allocation and marks from them at the next, without a second look at
//! the stack. In between, the barrier must report what the program unlinks: to a queue, as in G1,
//! or as all the slots of an object on the first store, as in MMTk.

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;
use arm64_tests::property::check;
use proptest::prelude::*;

use super::compiler::{LIVE, Slot};
use super::heap::{Heap, Kind, Variable, untagged};
use super::program::{Expression, Statement, programs};
use super::{Collector, Failure, World, run};

const QUEUE: StoreBuffer = StoreBuffer {
    top: Variable::QueueIndex.address(),
    end: StoreBufferEnd::Zero {
        start: Variable::Queue.word(),
    },
};
/// So few that it fills between two allocations.
const QUEUE_BYTES: u64 = 16;

#[derive(Default)]
struct Snapshots {
    is_compressed: bool,
    logs_objects: bool,
    lacks_barrier: bool,
    /// The index of the space that has the objects.
    space: usize,
    /// While it marks: where the objects start that are newer than the snapshot.
    snapshot_end: Option<u64>,
    /// What is known to be in the snapshot, and not yet marked.
    grey: Vec<u64>,
    cycles: usize,
    full_queues: usize,
}

impl Snapshots {
    fn drain_queue(&mut self, heap: &Heap) {
        let entries = (heap.get(Variable::QueueIndex)..QUEUE_BYTES).step_by(8);
        (self.grey).extend(entries.map(|at| heap.read::<u64>(heap.get(Variable::Queue) + at)));
        heap.set(Variable::QueueIndex, QUEUE_BYTES);
    }

    extern "C-unwind" fn on_full_queue(world: u64) {
        World::<Self>::at(world, |world| {
            world.collector.drain_queue(&world.heap);
            world.collector.full_queues += 1;
        });
    }

    extern "C-unwind" fn log_object(world: u64, old: u64, object: u64) {
        World::<Self>::at(
            world,
            |World {
                 collector, heap, ..
             }| {
                assert!(heap.replace_side_bit(object, false), "logged twice");
                let values = Vec::from_iter(heap.slots(object).map(|slot| heap.load(slot)));
                assert!(values.contains(&old));
                collector.grey.extend(values);
            },
        );
    }

    /// Marks all that is grey and what that leads to, among the objects before `end`.
    fn mark(&mut self, heap: &Heap, end: u64) -> BTreeSet<u64> {
        let (snapshot, mut marked) = (heap.space(self.space).start..end, BTreeSet::new());
        while let Some(object) = self.grey.pop() {
            if snapshot.contains(&object) && marked.insert(object) {
                (self.grey).extend(heap.slots(object).map(|slot| heap.load(slot)));
            }
        }
        marked
    }

    /// Moves `live` to the other space, and gives the top there.
    fn evacuate(&mut self, heap: &Heap, roots: &[u64], live: BTreeSet<u64>) -> u64 {
        self.space = 1 - self.space;
        let mut top = heap.space(self.space).start;
        let copies: HashMap<_, _> = (live.into_iter())
            .map(|object| (object, heap.copy(object, &mut top)))
            .collect();
        let moved = |value| copies.get(&value).copied().unwrap_or(value);
        for &root in roots {
            heap.write(root, moved(heap.read(root)));
        }
        for slot in copies.values().flat_map(|&copy| heap.slots(copy)) {
            heap.store(slot, moved(heap.load(slot)));
        }
        top
    }
}

impl Collector for Snapshots {
    fn tagging(&self) -> Tagging {
        untagged(self.is_compressed)
    }

    fn emit_stub(&self, masm: &mut MacroAssembler, world: Word) {
        if self.logs_objects {
            let function = host_function(Self::log_object as extern "C-unwind" fn(u64, u64, u64));
            masm.barrier_stub(Word::Constant(function), world, LIVE);
        } else {
            let on_full = host_function(Self::on_full_queue as extern "C-unwind" fn(u64));
            masm.store_buffer_stub(QUEUE, Word::Constant(on_full), world);
        }
    }

    fn emit_store(&self, masm: &mut MacroAssembler, stub: Label, slot: Slot) {
        let table = Variable::Table.word();
        let barrier = WriteBarrier {
            tagging: self.tagging(),
            filter: match self.logs_objects {
                true => BarrierFilter::SideBit { table, shift: 3 },
                false => BarrierFilter::While(Word::At8(Variable::IsMarking.address())),
            },
            passes_object: self.logs_objects,
        };
        match slot {
            _ if self.lacks_barrier => {}
            Slot::Field(offset) => masm.log_old_field(barrier, stub, X1, offset, SmiCheck::Needed),
            Slot::Element => masm.log_old_value(barrier, stub, X1, X2, SmiCheck::Needed),
        }
        masm.store_tagged(barrier.tagging, X0, slot.memory());
    }

    fn collect(&mut self, heap: &Heap, roots: &[u64], _: Option<Kind>) -> Result<u64, Failure> {
        let start = heap.space(self.space).start;
        let top = heap.get(Variable::Top).max(start);
        let stack = || roots.iter().map(|&root| heap.read::<u64>(root));
        if self.cycles > 0 {
            self.drain_queue(heap);
        }
        let end = match self.snapshot_end {
            Some(end) => end,
            None if !self.grey.is_empty() => return Err(Failure::Other("logged while idle")),
            None => {
                self.grey.extend(stack());
                top
            }
        };
        let mut live = self.mark(heap, end);
        live.extend(heap.objects(end..top));
        let new_top = self.evacuate(heap, roots, live);
        heap.fill(start..top, 0xdb);

        // Each fourth cycle takes no snapshot beforehand, so the barrier is also seen to be off.
        self.cycles += 1;
        let marks = self.cycles % 4 != 0;
        self.snapshot_end = marks.then_some(new_top);
        heap.set(Variable::IsMarking, u64::MAX << 8 | u64::from(marks));
        heap.set(Variable::Queue, heap.space(0).start - QUEUE_BYTES);
        heap.set(Variable::QueueIndex, QUEUE_BYTES);
        heap.reset_table(6, 0);
        if marks {
            self.grey.extend(stack());
            for object in heap.objects(heap.space(self.space).start..new_top) {
                heap.replace_side_bit(object, true);
            }
        }
        Ok(new_top)
    }
}

#[test]
fn satb_keeps_all_that_a_program_can_reach() {
    let full_queues = Cell::new(0);
    let cases = (any::<[bool; 2]>(), programs(&[0]));
    check(40, cases, |([is_compressed, logs_objects], program)| {
        let collector = Snapshots {
            is_compressed,
            logs_objects,
            ..Snapshots::default()
        };
        full_queues.set(full_queues.get() + run(collector, &program).unwrap().full_queues);
    });
    assert!(full_queues.get() > 0);
}

#[test]
fn satb_loses_an_unlinked_object_without_the_barrier() {
    for (kind, is_compressed) in [(Kind::Pair, true), (Kind::Array, false)] {
        let program = [
            Statement::Assign(0, Expression::New(kind)),
            Statement::Store(0, 1, Expression::New(Kind::Leaf)),
            // The snapshot is taken here. The leaf then moves to a variable, which was scanned.
            Statement::Assign(2, Expression::New(Kind::Leaf)),
            Statement::Assign(1, Expression::Slot(0, 1)),
            Statement::Store(0, 1, Expression::Immediate(0)),
        ];
        for logs_objects in [false, true] {
            let outcomes = [false, true].map(|lacks_barrier| {
                let collector = Snapshots {
                    is_compressed,
                    logs_objects,
                    lacks_barrier,
                    ..Snapshots::default()
                };
                run(collector, &program).err()
            });
            assert_eq!(outcomes, [None, Some(Failure::Lost(2))]);
        }
    }
}
