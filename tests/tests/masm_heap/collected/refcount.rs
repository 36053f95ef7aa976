//! Reference counts as CPython has them, on values as Ruby has them: a small integer has bit 0 set.
//!
//! The last release frees an object at once. At each allocation, a collector frees the cycles.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;
use arm64_tests::property::check;

use super::compiler::{LIVE, Slot};
use super::heap::{Heap, IMMORTAL, Kind, MAP};
use super::program::{Expression, Statement, programs};
use super::{Collector, Failure, World, run};

const COUNTS: RefCounts = RefCounts {
    tagging: Tagging::new(ValueFormat::RUBY),
    ..RefCounts::CPYTHON
};
/// `false`, `nil`, and the small integers 0, 4 and -1.
const IMMEDIATES: &[u64] = &[0, 4, 1, 9, u64::MAX];

#[derive(Default)]
struct Counting {
    lacks_retain: bool,
    lacks_release: bool,
    live: BTreeSet<u64>,
    /// The free blocks for each kind.
    free: [Vec<u64>; 3],
    /// How many bytes have ever been given out.
    used: u64,
    freed_by_count: usize,
    freed_in_cycles: usize,
}

impl Counting {
    extern "C-unwind" fn on_last_release(world: u64, object: u64) {
        World::<Self>::at(world, |world| {
            world.collector.freed_by_count += 1;
            world.collector.free(&world.heap, object);
        });
    }

    /// Frees `object`, and releases what it has.
    fn free(&mut self, heap: &Heap, object: u64) {
        if !self.live.remove(&object) {
            return;
        }
        let values = Vec::from_iter(heap.slots(object).map(|slot| heap.load(slot)));
        self.free[heap.kind(object).unwrap() as usize].push(object);
        heap.write(object + u64::from(MAP), 0_u64);
        for value in values {
            if self.live.contains(&value) {
                let count = heap.read::<u32>(value).wrapping_sub(1);
                heap.write(value, count);
                if count == 0 {
                    self.free(heap, value);
                }
            }
        }
    }

    /// For each object, the references that it counts and that no other object has.
    fn outside_references(&self, heap: &Heap) -> BTreeMap<u64, i64> {
        let count = |&object| (object, i64::from(heap.read::<u32>(object)));
        let mut counts = BTreeMap::from_iter(self.live.iter().map(count));
        for slot in self.live.iter().flat_map(|&object| heap.slots(object)) {
            counts
                .entry(heap.load(slot))
                .and_modify(|count| *count -= 1);
        }
        counts
    }
}

impl Collector for Counting {
    fn tagging(&self) -> Tagging {
        COUNTS.tagging
    }

    fn emit_stub(&self, masm: &mut MacroAssembler, world: Word) {
        let function = host_function(Self::on_last_release as extern "C-unwind" fn(u64, u64));
        masm.barrier_stub(Word::Constant(function), world, LIVE);
    }

    fn emit_store(&self, masm: &mut MacroAssembler, stub: Label, slot: Slot) {
        masm.load_tagged(COUNTS.tagging, X3, slot.memory());
        masm.store_tagged(COUNTS.tagging, X0, slot.memory());
        self.emit_release(masm, stub, X3);
    }

    fn emit_retain(&self, masm: &mut MacroAssembler, value: XReg) {
        if !self.lacks_retain {
            masm.retain_value(COUNTS, value, SmiCheck::Needed);
        }
    }

    fn emit_release(&self, masm: &mut MacroAssembler, stub: Label, value: XReg) {
        if !self.lacks_release {
            masm.release_value(COUNTS, stub, value, SmiCheck::Needed);
        }
    }

    fn collect(&mut self, heap: &Heap, roots: &[u64], next: Option<Kind>) -> Result<u64, Failure> {
        let outside = self.outside_references(heap);
        for (&object, &count) in &outside {
            let on_stack = roots
                .iter()
                .filter(|&&root| heap.read::<u64>(root) == object);
            if count != on_stack.count() as i64 || heap.read::<u32>(object) == 0 {
                return Err(Failure::Other("a count is wrong"));
            }
        }
        if heap.read::<u32>(heap.permanent()) != IMMORTAL {
            return Err(Failure::Other("an immortal's count has changed"));
        }

        // As in CPython, only the counts say what is held from outside the heap.
        let held = outside.iter().filter(|(_, count)| **count > 0);
        let mut reached = Vec::from_iter(held.map(|(&object, _)| object));
        let mut garbage = self.live.clone();
        while let Some(object) = reached.pop() {
            if garbage.remove(&object) {
                reached.extend(heap.slots(object).map(|slot| heap.load(slot)));
            }
        }
        self.freed_in_cycles += garbage.len();
        for object in garbage {
            self.free(heap, object);
        }

        let Some(kind) = next else { return Ok(0) };
        let block = self.free[kind as usize].pop().unwrap_or_else(|| {
            self.used += heap.size(kind);
            heap.space(0).start + self.used - heap.size(kind)
        });
        self.live.insert(block);
        Ok(block)
    }
}

#[test]
fn refcount_is_exact_and_frees_only_what_a_program_cannot_reach() {
    let freed = Cell::new((0, 0));
    check(40, programs(IMMEDIATES), |mut program| {
        program.extend([0, 1, 2].map(|it| Statement::Assign(it, Expression::Immediate(1))));
        let collector = run(Counting::default(), &program).unwrap();
        assert_eq!(collector.live, BTreeSet::new());
        let (by_count, in_cycles) = freed.get();
        freed.set((
            by_count + collector.freed_by_count,
            in_cycles + collector.freed_in_cycles,
        ));
    });
    assert!(matches!(freed.get(), (1.., 1..)), "{freed:?}");
}

#[test]
fn refcount_loses_an_object_without_retain_and_leaks_without_release() {
    let program = [
        Statement::Assign(0, Expression::New(Kind::Pair)),
        Statement::Assign(1, Expression::New(Kind::Leaf)),
        Statement::Store(0, 1, Expression::Variable(1)),
        Statement::Assign(1, Expression::Immediate(1)),
    ];
    let outcomes = [(false, false), (true, false), (false, true)].map(|(retain, release)| {
        let collector = Counting {
            lacks_retain: retain,
            lacks_release: release,
            ..Counting::default()
        };
        run(collector, &program).err()
    });
    let wrong_count = Failure::Other("a count is wrong");
    assert_eq!(outcomes, [None, Some(Failure::Lost(2)), Some(wrong_count)]);
}
