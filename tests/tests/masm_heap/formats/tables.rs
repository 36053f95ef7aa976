//! The macros that follow references: through prototypes, contexts and tables.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::design::{Design, MAP_TYPE, each_design};
use crate::elements::hash;

/// Null is a constant of the format if it has one, and else an object.
fn chain(d: &Design) -> (PrototypeChain, u64) {
    let null = d.values.others.first().copied().unwrap_or_else(|| d.blob());
    let (objects, prototype) = (d.objects(), d.at(0));
    (
        PrototypeChain {
            objects,
            prototype,
            null: d.field_word(null),
        },
        null,
    )
}

/// An object and its map. Each link is a byte of a map, and the first field of its object.
fn linked(d: &Design, null: u64, links: &[(u32, u64)]) -> (u64, u64) {
    let (mut prototype, mut first) = (null, (0, 0));
    for &(byte, field) in links.iter().rev() {
        let map = d.map(1);
        d.set(map, d.at(0), prototype);
        d.set_byte(map, d.at(1), byte);
        first = (d.object(map, &[(d.at(0), field)]), map);
        prototype = d.boxed(first.0);
    }
    first
}

#[test]
fn the_enum_cache_serves_only_if_the_prototypes_add_nothing() {
    each_design(|d| {
        let ((chain, null), [empty, also, full]) = (chain(d), [(); 3].map(|()| d.boxed(d.blob())));
        let layout = EnumCacheLayout {
            chain,
            enum_length: BitField::byte(d.at(1)),
            invalid_length: 255,
            elements: Some(EmptyElements {
                offset: d.at(0),
                empty: Word::Constant(empty),
                also_empty: Some(d.vm.word(also)),
            }),
        };
        let check = d.probe(|m, l| m.check_enum_cache(layout, X0, X1, l));
        let length = d.smi_probe("load_enum_length_smi", |m, _| {
            m.load_enum_length_smi(layout, X0, X1)
        });
        let chains: [(&[(u32, u64)], bool); 6] = [
            (&[(3, empty)], true),
            (&[(255, empty)], false),
            (&[(3, full)], false),
            (&[(3, empty), (0, also), (0, empty)], true),
            (&[(3, empty), (0, empty), (2, empty)], false),
            (&[(3, empty), (0, empty), (0, full)], false),
        ];
        for (links, is_usable) in chains {
            let (object, map) = linked(d, null, links);
            check
                .with([(X1, object)])
                .yields(X0, is_usable.then_some(map));
            if let Some(length) = &length {
                length
                    .with([(X1, map)])
                    .gives(X0, d.smi(links[0].0.into()))
                    .falls_through();
            }
        }
    });
}

#[test]
fn an_elements_kind_is_found_in_a_chain() {
    each_design(|d| {
        let (chain, null) = chain(d);
        let layout = ElementsLayout {
            objects: d.objects(),
            kind: BitField::byte(d.at(1)),
        };
        let search = d.probe(|m, l| m.jump_if_elements_kind_in_chain(layout, chain, X1, 6, l));
        let load = d.straight(|m| m.load_elements_kind(layout, X0, X1));
        let other = d.probe(|m, l| m.jump_if_elements_kind_not_in(layout, X1, 1..=2, l));
        for kinds in [[6, 0, 0], [1, 2, 3], [2, 0, 6]] {
            let (object, map) = linked(d, null, &kinds.map(|kind| (kind, null)));
            search.with([(X1, object)]).branches_if(kinds.contains(&6));
            load.with([(X1, object)])
                .gives(X0, kinds[0].into())
                .falls_through();
            other.with([(X1, map)]).branches_if(kinds[0] == 6);
        }
    });
}

fn globals(d: &Design) -> GlobalLayout {
    GlobalLayout {
        contexts: ContextLayout {
            tagging: d.tagging,
            register: X20,
            first_slot: d.at(0),
            previous: 1,
        },
        global_object: 2,
        native_context: d.at(1),
        global_context: d.at(2),
    }
}

/// A context whose global object has `native` for both of its contexts.
fn context_in(d: &Design, native: u64) -> u64 {
    let global = d.record(&[(d.at(1), d.boxed(native)), (d.at(2), d.boxed(native))]);
    d.record(&[(d.at(2), d.boxed(global))])
}

#[test]
fn contexts_lead_outward_and_to_their_realm() {
    each_design(|d| {
        let (globals, value) = (globals(d), d.immediates()[0]);
        let outer = context_in(d, d.record(&[(d.at(5), value)]));
        let inner = d.record(&[(d.at(1), d.boxed(d.record(&[(d.at(1), d.boxed(outer))])))]);
        let walk = d.straight(|m| m.load_context(globals.contexts, X0, 2));
        walk.with([(X20, inner)])
            .gives(X0, outer)
            .keeps_flags()
            .falls_through();
        for probe in [
            d.straight(|m| m.load_native_context_slot(globals, X0, 5)),
            d.straight(|m| m.load_global_context_slot(globals, X0, 5)),
        ] {
            probe
                .with([(X20, outer)])
                .gives(X0, d.loaded(value))
                .keeps_flags()
                .falls_through();
        }

        let layout = AccessCheckLayout {
            globals,
            frame_context: -8,
            proxy_native_context: d.at(0),
            security_token: 5,
        };
        let access = d.probe(|m, l| m.check_global_proxy_access(layout, X1, l));
        let frame = d.vm.reserve(16, 16) + 16;
        d.vm.write(frame - 8, outer);
        for token in [value, d.boxed(outer)] {
            let proxy = d.record(&[(d.at(0), d.boxed(d.record(&[(d.at(5), token)])))]);
            access
                .with([(X1, proxy), (X29, frame)])
                .branches_if(token != value);
        }
    });
}

fn constructors(d: &Design) -> ConstructorLayout {
    ConstructorLayout {
        types: d.types(),
        map_type: MAP_TYPE,
        initial_map: d.at(0),
    }
}

#[test]
fn an_array_map_makes_its_transition() {
    each_design(|d| {
        let layout = ArrayMaps {
            globals: globals(d),
            slot: 4,
            first: d.at(0),
        };
        let maps = [0, 1, 2].map(|_| d.map(1));
        let table = d.record(&[0, 1, 2].map(|kind| (d.at(kind), d.boxed(maps[kind as usize]))));
        let context = context_in(d, d.record(&[(d.at(4), d.boxed(table))]));
        let probe = d.straight(|m| m.load_initial_array_map(constructors(d), layout, X0, X1, 1, 2));
        for (map, result) in [(maps[0], maps[0]), (maps[1], maps[2])] {
            let function = d.record(&[(d.at(0), d.boxed(map))]);
            probe
                .with([(X1, function), (X20, context)])
                .gives(X0, result)
                .falls_through();
        }
    });
}

#[test]
fn a_function_yields_its_prototype() {
    each_design(|d| {
        let (hole, primitive) = (chain(d).1, d.immediates()[0]);
        let is_present = BitField::new(d.at(2), 0, 1);
        let layout = FunctionPrototypeLayout {
            constructors: constructors(d),
            function_type: 0xcb,
            hole: d.field_word(hole),
            prototype: d.at(0),
            non_instance: Some(NonInstancePrototype {
                is_present,
                value: d.at(1),
            }),
        };
        let bound = BoundFunctions::Miss {
            shared: Some(d.at(1)),
            is_bound: is_present,
        };
        let probe = d.probe(|m, l| m.try_load_function_prototype(layout, X0, X1, bound, l));
        let (prototype, initial_map) = (d.boxed(d.object(d.map(9), &[])), d.map(1));
        d.set(initial_map, d.at(0), prototype);
        for value in d.immediates().into_iter().chain([prototype]) {
            probe.with([(X1, value)]).yields(X0, None);
        }
        // The field, whether the property is no object, and whether the function is bound.
        for (field, is_primitive, is_bound, expected) in [
            (d.boxed(initial_map), 0, 0, Some(prototype)),
            (prototype, 0, 0, Some(prototype)),
            (hole, 0, 0, None),
            (hole, 1, 0, Some(d.loaded(primitive))),
            (prototype, 0, 1, None),
        ] {
            let (map, shared) = (d.map(0xcb), d.blob());
            d.set(map, d.at(1), primitive);
            d.set_byte(map, d.at(2), is_primitive);
            d.set_byte(shared, d.at(2), is_bound);
            let function = d.object(map, &[(d.at(0), field), (d.at(1), d.boxed(shared))]);
            probe.with([(X1, d.boxed(function))]).yields(X0, expected);
        }
    });
}

#[test]
fn a_dictionary_matches_only_the_same_small_integer() {
    each_design(|d| {
        let seed = if d.has_smis() { d.smi(99) } else { 0 };
        let layout = NumberDictionary {
            tagging: d.tagging,
            seed: d.field_word(seed),
            capacity: d.at(0),
            entry_size: 3 * d.field_size(),
            key: d.at(1),
            value: d.at(2),
            is_special: None,
            probes: 2,
        };
        let Some(probe) = d.smi_probe("load_from_number_dictionary", |m, l| {
            m.load_from_number_dictionary(layout, X0, X1, X2, X3, l)
        }) else {
            return;
        };
        // In a NaN box, this double has the lower half of the key.
        let unused = d
            .values
            .double_offset
            .map_or(d.boxed(d.blob()), |_| 0x4000_0000_ffff_fffb);
        let (table, value) = (d.record(&[(d.at(0), d.smi(4))]), d.boxed(d.blob()));
        for (step, is_found) in [(0, true), (1, true), (3, false)] {
            let home = (hash(-5_i32 as u32, 99) % 4 + step) % 4;
            for entry in 0..4 {
                let is_home = entry == home;
                d.set(
                    table,
                    d.at(1 + 3 * entry),
                    if is_home { d.loose_smi(-5) } else { unused },
                );
                d.set(
                    table,
                    d.at(2 + 3 * entry),
                    if is_home { value } else { unused },
                );
            }
            let run = probe
                .with([(X1, table), (X2, d.loose_smi(-5))])
                .clobbers(X3);
            match is_found {
                true => run.gives(X0, value).falls_through(),
                false => run.branches(),
            }
        }
    });
}

#[test]
fn the_string_cache_has_only_its_numbers() {
    each_design(|d| {
        let ((numbers, map), table) = (d.heap_numbers(), d.blob());
        let cache = NumberStringCache {
            numbers,
            table: d.field_word(table),
            length: d.at(0),
            first: d.at(1),
        };
        let (works, cause) = match d.values.double_offset {
            Some(_) => (false, "no heap numbers"),
            None => (d.has_smis(), "no small integers"),
        };
        let Some(probe) = d.probe_if(works, "lookup_number_string", cause, |m, l| {
            m.lookup_number_string(cache, X0, X1, l)
        }) else {
            return;
        };
        // Its halves XOR to `pair`, in their low two bits.
        let double = |pair: u64, salt: u64| d.double(map, 0x4009_2100 << 32 | salt << 8 | pair);
        let other = d.values.others.first().copied().unwrap_or(d.smi(0));
        let (keys, strings) = (
            [d.smi(4), double(1, 0), other, d.smi(-1)],
            [(); 4].map(|()| d.blob()),
        );
        d.set(table, d.at(0), d.smi(8));
        for pair in 0..4 {
            d.set(table, d.at(1 + 2 * pair), keys[pair as usize]);
            d.set(table, d.at(2 + 2 * pair), strings[pair as usize]);
        }
        for (number, pair) in [
            (d.loose_smi(4), Some(0)),
            (double(1, 0), Some(1)),
            (d.loose_smi(-1), Some(3)),
            (d.smi(8), None),
            (double(1, 1), None),
            (double(2, 0), None),
            (double(3, 0), None),
            (other, None),
        ] {
            probe
                .with([(X1, number)])
                .yields(X0, pair.map(|pair: usize| strings[pair]));
        }
    });
}
