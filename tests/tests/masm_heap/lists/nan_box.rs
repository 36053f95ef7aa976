//! As JavaScriptCore has it: cells without tags that never move, a 32-bit structure id, and a byte
//! of state that the barrier tests. A cell that has survived a collection stays marked.

use std::collections::BTreeSet;

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::host_function;
use arm64_tests::property::check;

use super::*;
use crate::vm::{Flavor, with_vm};

const STRUCTURES: u16 = OWN;
const TAGGING: Tagging = Tagging::new(ValueFormat::JAVASCRIPT_CORE)
    .with_maps(MapFormat::Id {
        table: ROOTS.root(STRUCTURES),
        own_id: 0,
    })
    .with_alignment(16)
    .with_types_in_objects();
const PAIR_ID: u64 = 0x1_0007;
const NULL: u64 = 2;
const CELL: u64 = 32;
const CELLS: u64 = 64;
/// The offset of a cell's state, and its values: old, new, and old but remembered.
const CELL_STATE: u64 = 7;
const BLACK: u8 = 0;
const WHITE: u8 = 1;
const GREY: u8 = 2;

struct Cells {
    start: u64,
    marked: BTreeSet<u64>,
    remembered: Vec<u64>,
    slow_paths: usize,
}

impl Cells {
    extern "C-unwind" fn remember(world: u64, _slot: u64, cell: u64) {
        World::<Self>::at(world, |world| {
            world.vm.copy_in(cell + CELL_STATE, &[GREY]);
            world.heap.remembered.push(cell);
            world.heap.slow_paths += 1;
        });
    }

    /// The cells that these values point to. 0 is an empty slot.
    fn cells(values: impl IntoIterator<Item = u64>) -> impl Iterator<Item = u64> {
        let cells = values
            .into_iter()
            .filter_map(|it| TAGGING.decode_object(it));
        cells.filter(|&cell| cell != 0)
    }

    fn children(vm: &Vm, cell: u64) -> impl Iterator<Item = u64> {
        Self::cells([Self::PAIR.number, Self::PAIR.next].map(|it| vm.read(cell + u64::from(it))))
    }
}

impl Heap for Cells {
    const TYPES: TypeLayout = TypeLayout {
        objects: ObjectLayout {
            tagging: TAGGING,
            map: 0,
        },
        instance_type: BitField::byte(5),
    };
    const NUMBERS: NumberLayout = NumberLayout::Boxed(TAGGING);
    const PAIR: Pair = Pair {
        size: CELL as u32,
        number: 16,
        next: 24,
    };
    const BARRIER: WriteBarrier = WriteBarrier {
        tagging: TAGGING,
        filter: BarrierFilter::HeaderByte {
            offset: CELL_STATE as u32,
            at_most: Word::Constant(BLACK as u64),
        },
        passes_object: true,
    };

    fn new(vm: &Vm) -> Self {
        vm.write(variable(vm, NIL), NULL);
        let start = vm.reserve((CELLS * CELL) as u32, 16);
        Self {
            start,
            marked: BTreeSet::new(),
            remembered: Vec::new(),
            slow_paths: 0,
        }
    }

    fn emit_entry(masm: &mut MacroAssembler) {
        masm.initialize_tag_registers(TAGGING);
    }

    fn emit_pair(masm: &mut MacroAssembler, is_full: Label) {
        let (objects, id) = (Self::TYPES.objects, Word::Constant(PAIR_ID));
        masm.allocate_object(SPACE, objects, X0, imm(Self::PAIR.size), id, is_full);
        masm.mov(W1, imm(PAIR_TYPE << 8 | u32::from(WHITE) << 24));
        masm.str(W1, X0.at(4));
        masm.assert_map(objects, X0, &[id]);
    }

    fn emit_double(masm: &mut MacroAssembler, _: Label) {
        masm.box_double(TAGGING, X0, D0);
    }

    fn emit_stub(masm: &mut MacroAssembler, world: Word) {
        let function = host_function(Self::remember as extern "C-unwind" fn(u64, u64, u64));
        masm.barrier_stub(Word::Constant(function), world, [X0, X1]);
    }

    fn collect(&mut self, vm: &Vm, roots: &[u64]) -> Result<(), Dangling> {
        let all = (self.start..self.start + CELLS * CELL).step_by(CELL as usize);
        let mut work = Vec::from_iter(Self::cells(roots.iter().map(|&root| read_stack(root))));
        for cell in self.remembered.drain(..) {
            self.marked.remove(&cell);
            work.push(cell);
        }
        while let Some(cell) = work.pop() {
            assert!(all.clone().any(|it| it == cell), "{cell:#x} is no cell");
            if self.marked.insert(cell) {
                vm.copy_in(cell + CELL_STATE, &[BLACK]);
                work.extend(Self::children(vm, cell));
            }
        }
        let free = Vec::from_iter(all.filter(|cell| !self.marked.contains(cell)));
        for &cell in &free {
            vm.copy_in(cell, &[0xdb; CELL as usize]);
        }
        vm.write(variable(vm, TOP), free[0]);
        vm.write(variable(vm, LIMIT), free[0] + CELL);
        let mut children = self
            .marked
            .iter()
            .flat_map(|&cell| Self::children(vm, cell));
        children
            .all(|child| self.marked.contains(&child))
            .then_some(())
            .ok_or(Dangling)
    }
}

#[test]
fn nan_box_keeps_every_number_through_a_collection_at_every_allocation() {
    with_vm(Flavor::V8, |vm| {
        check(16, doubles(vm.start()), |doubles| {
            let outcome = run::<Cells>(&vm, &doubles, true).unwrap();
            let purify = |&bits: &u64| {
                if f64::from_bits(bits).is_nan() {
                    0x7ff8 << 48
                } else {
                    bits
                }
            };
            assert_eq!(outcome.doubles, Vec::from_iter(doubles.iter().map(purify)));
            // No double takes a cell, and the garbage has been freed.
            let count = doubles.len();
            assert_eq!(outcome.collections, 2 * count + 2);
            assert_eq!(
                (outcome.heap.marked.len(), outcome.heap.slow_paths),
                (count + 1, count)
            );
        });
    });
}

#[test]
fn nan_box_loses_a_new_cell_without_the_barrier() {
    with_vm(Flavor::V8, |vm| {
        assert_eq!(run::<Cells>(&vm, &[0], false).err(), Some(Dangling))
    });
}
