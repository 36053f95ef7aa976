//! Elements kinds, arrays of doubles, and dictionaries.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::property::check;
use proptest::prelude::*;

use crate::contexts::{context, context_in_realm, globals};
use crate::types::constructors;
use crate::vm::{Vm, each_vm, field};

fn kinds(vm: &Vm) -> ElementsLayout {
    let kind = vm.pick([
        BitField::new(15, 3, 5),
        BitField::byte(21),
        BitField::new(700, 6, 4),
    ]);
    vm.preset(
        ElementsLayout {
            objects: vm.objects(),
            kind,
        },
        ElementsLayout::V8,
    )
}

fn map_of_kind(vm: &Vm, kind: u32) -> u64 {
    let map = vm.blob();
    vm.set_bits(map, kinds(vm).kind, kind);
    map
}

#[test]
fn a_kind_is_tested_against_a_range() {
    each_vm(|vm| {
        let layout = kinds(&vm);
        let load = vm.straight(|masm| masm.load_elements_kind(layout, X1, X1));
        let probes = [
            (ElementsLayout::V8_FAST, 0b1111),
            (ElementsLayout::V8_FAST_SMI, 0b11),
            (ElementsLayout::V8_FAST_OBJECT, 0b1100),
        ]
        .map(|(range, members)| {
            (
                vm.probe(|masm, to| {
                    masm.jump_if_elements_kind_not_in(layout, X1, range.clone(), to)
                }),
                members,
            )
        });
        for kind in [0, 1, 2, 3, 4, 15] {
            let map = map_of_kind(&vm, kind);
            load.with([(X1, vm.object(map))])
                .gives(X1, kind.into())
                .keeps_flags()
                .falls_through();
            for (probe, members) in &probes {
                probe
                    .with([(X1, map)])
                    .branches_if(members >> kind & 1 == 0);
            }
        }
    });
}

#[test]
fn a_kind_is_found_anywhere_in_a_prototype_chain() {
    each_vm(|vm| {
        let object = vm.blob();
        for (null, in_layout) in [(object, object), (vm.loose_smi(-1), vm.smi(-1))] {
            let chain = vm.chain(in_layout);
            let probe = vm.probe(|masm, to| {
                masm.jump_if_elements_kind_in_chain(
                    kinds(&vm),
                    chain,
                    X1,
                    ElementsLayout::V8_DICTIONARY,
                    to,
                )
            });
            for links in [
                &[0][..],
                &[6],
                &[2, 7, 5],
                &[6, 0, 0],
                &[0, 6, 0],
                &[0, 0, 6],
            ] {
                let object = links.iter().rev().fold(null, |prototype, &kind| {
                    let map = map_of_kind(&vm, kind);
                    vm.set(map, chain.prototype, prototype);
                    vm.object(map)
                });
                probe.with([(X1, object)]).branches_if(links.contains(&6));
            }
        }
    });
}

#[test]
fn a_double_element_is_never_the_hole() {
    const NAN: u64 = 0x7ff8_0000_0000_0000;
    each_vm(|vm| {
        let ((numbers, map), elements, first) = (vm.numbers(), vm.blob(), vm.at(16));
        let probe =
            vm.probe(|masm, fail| masm.store_double_element(numbers, X1, X2, first, X3, fail));
        let boxed = |bits| vm.heap_number(map, bits);
        let infinity = f64::INFINITY.to_bits();
        let values = [
            (vm.loose_smi(-7), (-7.0_f64).to_bits()),
            (boxed(1 << 63), 1 << 63),
            (boxed(infinity), infinity),
            (boxed(infinity + 1), NAN),
            (boxed(u64::MAX >> 1), NAN),
            (boxed(u64::MAX), NAN),
        ];
        for (key, (value, stored)) in (0..).zip(values) {
            probe
                .with([(X1, value), (X2, elements), (X3, vm.loose_smi(key.into()))])
                .writes(field(elements, first + 8 * key), stored)
                .falls_through();
        }
        probe
            .with([(X1, vm.object(vm.blob())), (X2, elements), (X3, 0)])
            .branches();
    });
}

#[test]
fn only_the_realms_array_map_makes_a_transition() {
    each_vm(|vm| {
        let layout = ArrayMaps {
            globals: globals(&vm),
            slot: 45,
            first: vm.at(16),
        };
        let (layout, functions) = (vm.preset(layout, ArrayMaps::v8(45)), constructors(&vm));
        let meta_map = vm.map(functions.map_type);
        let maps = [0, 1, 2, 3].map(|kind| (vm.at(16) + 8 * kind, vm.object(meta_map)));
        let native = context(&vm, 45, vm.object_with(&maps));
        let current = (
            layout.globals.contexts.register,
            context_in_realm(&vm, native, 0),
        );
        let transition = vm.probe(|masm, other| masm.transition_array_map(layout, X1, 1, 3, other));
        let initial =
            vm.straight(|masm| masm.load_initial_array_map(functions, layout, X1, X1, 1, 3));
        for (kind, (_, map)) in maps.into_iter().enumerate() {
            let result = if kind == 1 { maps[3].1 } else { map };
            transition
                .with([current, (X1, map)])
                .gives(X1, result)
                .branches_if(kind != 1);
            let function = vm.object_with(&[(functions.initial_map, map)]);
            initial
                .with([current, (X1, function)])
                .gives(X1, result)
                .falls_through();
        }
    });
}

/// Thomas Wang's hash of 32 bits, with a seed.
pub fn hash(key: u32, seed: u32) -> u32 {
    let mut hash = key ^ seed;
    hash = (hash << 15).wrapping_sub(hash).wrapping_sub(1);
    hash ^= hash >> 12;
    hash = hash.wrapping_add(hash << 2);
    hash ^= hash >> 4;
    hash = hash.wrapping_add(hash << 3).wrapping_add(hash << 11);
    hash ^ hash >> 16
}

#[test]
fn integers_hash_as_the_model_does() {
    each_vm(|vm| {
        for seed in [0, 0x2345_6789, -5] {
            let word = vm.word(vm.loose_smi(seed));
            let probe = vm.straight(|masm| masm.hash_integer(vm.tagging().smi, W1, word));
            for key in [0, 1, u64::MAX, vm.junk(), vm.junk()] {
                probe
                    .with([(X1, key)])
                    .gives(X1, hash(key as u32, seed as u32).into())
                    .keeps_flags()
                    .falls_through();
            }
        }
        let (variable, address) = vm.variable(0);
        let probe = vm.straight(|masm| masm.hash_integer(vm.tagging().smi, W1, Word::At(variable)));
        check(24, (vm.any_smi(), any::<u64>()), |(seed, key)| {
            vm.write(address, vm.loose_smi(seed));
            probe
                .with([(X1, key)])
                .gives(X1, hash(key as u32, seed as u32).into())
                .falls_through();
        });
    });
}

#[test]
fn a_dictionary_yields_plain_values_within_its_probes() {
    const CAPACITY: u32 = 16;
    each_vm(|vm| {
        let (seed, unused) = (vm.word(vm.smi(99)), vm.blob());
        let first = vm.at(56);
        let layout = NumberDictionary {
            tagging: vm.tagging(),
            seed,
            capacity: vm.at(32),
            entry_size: vm.pick([24, 40, 16]),
            key: first + vm.pick([0, 8, 0]),
            value: first + vm.pick([8, 0, 8]),
            is_special: vm.pick([
                Some(BitField::new(72, 32, 3)),
                Some(BitField::byte(first + 33)),
                None,
            ]),
            probes: vm.pick([4, 6, 1]),
        };
        let layout = vm.preset(layout, NumberDictionary::v8(seed));
        let probe =
            vm.probe(|masm, miss| masm.load_from_number_dictionary(layout, X2, X1, X2, X3, miss));
        let table = vm.object_with(&[(layout.capacity, vm.loose_smi(CAPACITY.into()))]);
        let test = |(key, step): (i64, u32)| {
            let entry = |index: u32| table + u64::from(index % CAPACITY * layout.entry_size);
            for index in 0..CAPACITY {
                vm.set(
                    entry(index),
                    layout.key,
                    if index % 2 == 0 {
                        unused
                    } else {
                        vm.loose_smi(key ^ 1)
                    },
                );
            }
            let home = entry(hash(key as u32, 99).wrapping_add(step * (step + 1) / 2));
            vm.set(home, layout.key, vm.loose_smi(key));
            vm.set(home, layout.value, 4242);
            for details in [0, 4] {
                let is_special = layout
                    .is_special
                    .inspect(|&bits| vm.set_bits(home, bits, details))
                    .is_some()
                    && details != 0;
                let run = probe
                    .with([(X1, table), (X2, vm.loose_smi(key))])
                    .clobbers(X3);
                match step < layout.probes.into() && !is_special {
                    true => run.gives(X2, 4242).falls_through(),
                    false => run.branches(),
                }
            }
        };
        [0, 5, -1, 1000, 77, 12_345, 6, 8]
            .into_iter()
            .zip(0..)
            .for_each(test);
        check(24, (vm.any_smi(), 0..8_u32), test);
    });
}
