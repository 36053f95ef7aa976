//! As V8 has it: fields of 32 bits in a cage, objects of 12 bytes, and heap numbers. The collector
//! moves the survivors of the nursery to an old space, and finds old slots in a store buffer.

use std::ops::Range;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;
use arm64_tests::property::check;

use super::*;
use crate::vm::{Flavor, with_vm};

const TAGGING: Tagging = Tagging::V8_COMPRESSED;
const OBJECTS: ObjectLayout = ObjectLayout {
    tagging: TAGGING,
    map: 0,
};
/// Of a pair, and of a heap number.
const SIZE: u64 = 12;
const PAIR_MAP: u16 = OWN;
const NUMBER_MAP: u16 = OWN + 1;
const NURSERY: u16 = OWN + 2;
const NURSERY_BYTES: u64 = 5 * SIZE;
const BUFFER: u16 = OWN + 3;
const BUFFER_END: u16 = OWN + 4;
const HEAP_NUMBERS: HeapNumberLayout = HeapNumberLayout {
    objects: OBJECTS,
    // A compressed root.
    map: Word::At32(ROOTS.address(NUMBER_MAP)),
    value: 4,
    size: SIZE as u32,
};

struct Generations {
    cage: u64,
    pair_map: u64,
    nursery: Range<u64>,
    /// Up to the top.
    old: Range<u64>,
    /// A store buffer of one entry, and the slots that have been taken from it.
    buffer: u64,
    remembered: Vec<u64>,
    /// How many objects have been allocated, so that they get different addresses.
    allocations: u64,
}

impl Generations {
    extern "C-unwind" fn on_full(world: u64) {
        World::<Self>::at(world, |World { vm, heap, .. }| {
            heap.remembered.push(vm.read(heap.buffer));
            vm.write(variable(vm, BUFFER), heap.buffer);
        });
    }

    fn load(&self, vm: &Vm, slot: u64) -> u64 {
        TAGGING.decompress(vm.read(slot), self.cage)
    }

    fn store(&self, vm: &Vm, slot: u64, value: u64) {
        vm.copy_in(slot, &TAGGING.compress(value, self.cage).to_le_bytes()[..4]);
    }

    fn young(&self, value: u64) -> Option<u64> {
        TAGGING
            .decode_object(value)
            .filter(|it| self.nursery.contains(it))
    }

    /// The addresses of the slots of the object at `address`.
    fn slots(&self, vm: &Vm, address: u64) -> impl Iterator<Item = u64> + use<> {
        let count = if self.load(vm, address) == self.pair_map {
            2
        } else {
            0
        };
        (address + 4..).step_by(4).take(count)
    }

    /// Where `value` is after this collection. An object that has moved has its new address, which
    /// is even, in place of its map.
    fn forward(&mut self, vm: &Vm, value: u64, work: &mut Vec<u64>) -> u64 {
        let Some(address) = self.young(value) else {
            return value;
        };
        if TAGGING.is_heap_object(self.load(vm, address)) {
            let copy = self.old.end;
            self.old.end += SIZE;
            for offset in [0, 4] {
                vm.write(copy + offset, vm.read(address + offset));
            }
            self.store(vm, address, copy);
            work.extend(self.slots(vm, copy));
        }
        TAGGING.encode_object(self.load(vm, address))
    }
}

impl Heap for Generations {
    const TYPES: TypeLayout = TypeLayout {
        objects: OBJECTS,
        instance_type: BitField::new(8, 0, 16),
    };
    const NUMBERS: NumberLayout = NumberLayout::Heap(HEAP_NUMBERS);
    const PAIR: Pair = Pair {
        size: SIZE as u32,
        number: 4,
        next: 8,
    };
    const BARRIER: WriteBarrier = WriteBarrier {
        tagging: TAGGING,
        filter: BarrierFilter::OldToNew(NewSpace {
            start: ROOTS.root(NURSERY),
            size: Word::Constant(NURSERY_BYTES),
        }),
        passes_object: false,
    };

    fn new(vm: &Vm) -> Self {
        let cage = vm.start() >> 32 << 32;
        let [pair_map, number_map] = [PAIR_TYPE, 0x82].map(|instance_type| {
            let map = vm.reserve(SIZE as u32, 4);
            vm.copy_in(map + 8, &instance_type.to_le_bytes());
            TAGGING.encode_object(map)
        });
        let (nursery, old) = (vm.reserve(NURSERY_BYTES as u32, 4), vm.reserve(4096, 4));
        let buffer = vm.reserve(8, 8);
        for (index, value) in [
            // Loading it from a field gives it another upper half.
            (NIL, TAGGING.smi.encode(-1).unwrap()),
            (PAIR_MAP, pair_map),
            (NUMBER_MAP, TAGGING.compress(number_map, cage)),
            (NURSERY, nursery),
            (BUFFER, buffer),
            (BUFFER_END, buffer + 8),
        ] {
            vm.write(variable(vm, index), value);
        }
        Self {
            cage,
            pair_map,
            nursery: nursery..nursery + NURSERY_BYTES,
            old: old..old,
            buffer,
            remembered: Vec::new(),
            allocations: 0,
        }
    }

    fn emit_entry(masm: &mut MacroAssembler) {
        masm.and(X28, STATE, -1_i64 << 32);
    }

    fn emit_pair(masm: &mut MacroAssembler, is_full: Label) {
        masm.allocate_object(
            SPACE,
            OBJECTS,
            X0,
            imm(Self::PAIR.size),
            ROOTS.root(PAIR_MAP),
            is_full,
        );
    }

    fn emit_double(masm: &mut MacroAssembler, is_full: Label) {
        masm.allocate_heap_number(SPACE, HEAP_NUMBERS, X0, D0, is_full);
    }

    fn emit_stub(masm: &mut MacroAssembler, world: Word) {
        let (top, end) = (
            ROOTS.address(BUFFER),
            StoreBufferEnd::Limit(ROOTS.root(BUFFER_END)),
        );
        let on_full = host_function(Self::on_full as extern "C-unwind" fn(u64));
        masm.store_buffer_stub(StoreBuffer { top, end }, Word::Constant(on_full), world);
    }

    fn collect(&mut self, vm: &Vm, roots: &[u64]) -> Result<(), Dangling> {
        let mut work = std::mem::take(&mut self.remembered);
        for &root in roots {
            write_stack(root, self.forward(vm, read_stack(root), &mut work));
        }
        while let Some(slot) = work.pop() {
            let value = self.forward(vm, self.load(vm, slot), &mut work);
            self.store(vm, slot, value);
        }
        vm.copy_in(self.nursery.start, &[0xdb; NURSERY_BYTES as usize]);
        let top = self.nursery.start + self.allocations * SIZE % NURSERY_BYTES;
        self.allocations += 1;
        vm.write(variable(vm, TOP), top);
        vm.write(variable(vm, LIMIT), top + SIZE);
        let mut slots = self
            .old
            .clone()
            .step_by(SIZE as usize)
            .flat_map(|it| self.slots(vm, it));
        slots
            .all(|slot| self.young(self.load(vm, slot)).is_none())
            .then_some(())
            .ok_or(Dangling)
    }
}

#[test]
fn compressed_keeps_every_number_through_a_collection_at_every_allocation() {
    with_vm(Flavor::V8, |vm| {
        check(16, doubles(vm.start()), |doubles| {
            let outcome = run::<Generations>(&vm, &doubles, true).unwrap();
            assert_eq!(outcome.doubles, doubles);
            let is_smi = |&&bits: &&u64| {
                let integer = (f64::from_bits(bits) as i32).clamp(-1 << 30, (1 << 30) - 1);
                f64::from(integer).to_bits() == bits
            };
            let numbers = doubles.len() - doubles.iter().filter(is_smi).count();
            assert_eq!(outcome.collections, 2 * doubles.len() + numbers + 2);
            // All has moved but the garbage.
            let old = outcome.heap.old;
            assert_eq!(
                (old.end - old.start) / SIZE,
                (doubles.len() + numbers + 1) as u64
            );
        });
    });
}

#[test]
fn compressed_loses_a_young_object_without_the_barrier() {
    with_vm(Flavor::V8, |vm| {
        assert_eq!(run::<Generations>(&vm, &[0], false).err(), Some(Dangling))
    });
}
