//! A generational collector, which moves the survivors of its nursery to an old space. It finds the
//! old objects' slots by cards, as HotSpot does, or by objects that it has logged, as MMTk does.

use std::collections::HashMap;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;
use arm64_tests::property::check;
use proptest::prelude::*;
use proptest::sample::select;

use super::compiler::{LIVE, Slot};
use super::heap::{AREA, Heap, Kind, Variable, untagged};
use super::program::{Expression, Statement, programs};
use super::{Collector, Failure, World, run};

const CLEAN: u8 = 0xff;
const SERIAL: CardTable = CardTable::hotspot(Variable::Table.word());
/// So small that an array is on several.
const SMALL: CardTable = CardTable { shift: 5, ..SERIAL };
const REGIONS: BarrierFilter = BarrierFilter::OtherRegion {
    shift: AREA.ilog2() as u8,
};
const UNLOG_BIT: BarrierFilter = BarrierFilter::SideBit {
    table: Variable::Table.word(),
    shift: 3,
};

/// The filter, and the cards unless it calls a stub.
type Design = (BarrierFilter, Option<CardTable>);

fn designs() -> Vec<Design> {
    let conditional = |marking, dirty| CardTable {
        marking,
        dirty,
        is_scanned_concurrently: dirty != 0,
        ..SMALL
    };
    vec![
        (BarrierFilter::All, Some(SERIAL)),
        (BarrierFilter::All, Some(SMALL)),
        (
            BarrierFilter::All,
            Some(conditional(CardMarking::UnlessDirty, 7)),
        ),
        (REGIONS, Some(conditional(CardMarking::IfBitSet(0), 0))),
        (UNLOG_BIT, None),
    ]
}

struct Generational {
    barrier: WriteBarrier,
    cards: Option<CardTable>,
    has_barrier: bool,
    /// The bytes in the old space.
    old: u64,
    /// The old objects that the stub has logged.
    logged: Vec<u64>,
}

impl Generational {
    fn new((filter, cards): Design, is_compressed: bool, has_barrier: bool) -> Self {
        Self {
            barrier: WriteBarrier {
                tagging: untagged(is_compressed),
                filter,
                passes_object: true,
            },
            cards,
            has_barrier,
            old: 0,
            logged: Vec::new(),
        }
    }

    extern "C-unwind" fn log_object(world: u64, _slot: u64, object: u64) {
        World::<Self>::at(world, |world| {
            assert!(world.heap.replace_side_bit(object, false), "logged twice");
            world.collector.logged.push(object);
        });
    }

    /// The slots of old objects that the barrier has reported.
    fn remembered_slots(&mut self, heap: &Heap, old: &[u64]) -> Vec<u64> {
        let Some(cards) = self.cards else {
            return Vec::from_iter(self.logged.drain(..).flat_map(|object| heap.slots(object)));
        };
        let is_dirty = |at| heap.read::<u8>(heap.table_byte(at, cards.shift)) == cards.dirty;
        let mut slots = Vec::new();
        for &object in old {
            let is_array = heap.kind(object) == Some(Kind::Array);
            let all = heap.slots(object);
            slots.extend(all.filter(|&slot| is_dirty(if is_array { slot } else { object })));
        }
        slots
    }
}

impl Collector for Generational {
    fn tagging(&self) -> Tagging {
        self.barrier.tagging
    }

    fn emit_stub(&self, masm: &mut MacroAssembler, world: Word) {
        let function = host_function(Self::log_object as extern "C-unwind" fn(u64, u64, u64));
        masm.barrier_stub(Word::Constant(function), world, LIVE);
    }

    fn emit_store(&self, masm: &mut MacroAssembler, stub: Label, slot: Slot) {
        let barrier = self.barrier;
        masm.store_tagged(barrier.tagging, X0, slot.memory());
        let smi_check = match barrier.filter {
            REGIONS => SmiCheck::Needed,
            _ => SmiCheck::Omitted,
        };
        let action = |card: fn(_) -> _| self.cards.map_or(BarrierAction::from(stub), card);
        match slot {
            _ if !self.has_barrier => {}
            Slot::Field(offset) => {
                let action = action(BarrierAction::ObjectCard);
                masm.record_write_field(barrier, action, X1, offset, X0, smi_check);
            }
            Slot::Element => {
                let action = action(BarrierAction::SlotCard);
                masm.record_write(barrier, action, X1, X2, X0, smi_check);
            }
        }
    }

    fn collect(&mut self, heap: &Heap, roots: &[u64], _: Option<Kind>) -> Result<u64, Failure> {
        let (nursery, start) = (heap.space(0), heap.space(1).start);
        let mut slots = self.remembered_slots(heap, &heap.objects(start..start + self.old));
        let (mut top, mut copies) = (start + self.old, HashMap::new());
        let mut promote = |value: u64, slots: &mut Vec<u64>| match nursery.contains(&value) {
            true => *copies.entry(value).or_insert_with(|| {
                let copy = heap.copy(value, &mut top);
                slots.extend(heap.slots(copy));
                copy
            }),
            false => value,
        };
        for &root in roots {
            heap.write(root, promote(heap.read(root), &mut slots));
        }
        while let Some(slot) = slots.pop() {
            heap.store(slot, promote(heap.load(slot), &mut slots));
        }
        self.old = top - start;
        heap.fill(nursery.start..heap.get(Variable::Top), 0xdb);

        match self.cards {
            Some(cards) => heap.reset_table(cards.shift, CLEAN),
            None => {
                heap.reset_table(6, 0);
                for object in heap.objects(start..top) {
                    heap.replace_side_bit(object, true);
                }
            }
        }
        Ok(nursery.start)
    }
}

#[test]
fn cards_keep_all_that_a_program_can_reach() {
    let cases = (select(designs()), any::<bool>(), programs(&[0]));
    check(40, cases, |(design, is_compressed, program)| {
        run(Generational::new(design, is_compressed, true), &program).unwrap();
    });
}

#[test]
fn cards_lose_a_young_object_without_the_barrier() {
    for (kind, is_compressed) in [(Kind::Pair, false), (Kind::Array, true)] {
        let program = [
            Statement::Assign(0, Expression::New(kind)),
            Statement::Store(0, 23, Expression::New(Kind::Leaf)),
        ];
        for design in designs() {
            let outcomes = [true, false].map(|has_barrier| {
                run(
                    Generational::new(design, is_compressed, has_barrier),
                    &program,
                )
                .err()
            });
            assert_eq!(outcomes, [None, Some(Failure::Lost(2))], "{design:?}");
        }
    }
}
