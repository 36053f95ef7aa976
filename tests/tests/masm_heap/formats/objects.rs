//! Maps, types, allocation, mementos, numbers and strings.

use arm64_masm::prelude::*;
use arm64_masm::runtime::StringEncoding::{OneByte, TwoByte};
use arm64_masm::runtime::*;

use super::design::{Design, NAN, each_design};
use crate::allocation::Space;

const NO_HEAP_NUMBERS: &str = "has boxed doubles, and no heap numbers";

/// A space whose top is no more aligned than it must be.
fn space(d: &Design) -> (Space, u64) {
    d.vm.reserve(0, 32);
    let space = Space::new(d.vm);
    let start = space.start + u64::from(d.alignment);
    d.vm.write(space.top, start);
    (space, start)
}

#[test]
fn a_map_is_loaded_stored_and_matched_however_it_is_named() {
    each_design(|d| {
        let (objects, other, map) = (d.objects(), d.map(7), d.map(7));
        let (right, wrong) = (d.object(map, &[]), d.object(other, &[]));
        let load = d.straight(|m| m.load_map(objects, X1, X1));
        load.with([(X1, right)])
            .gives(X1, map)
            .keeps_flags()
            .falls_through();
        for word in d.map_words(map) {
            let compare = d.condition(Cond::Eq, |m| m.compare_map(objects, X1, word));
            let is = d.probe(|m, l| m.jump_if_map(objects, X1, word, SmiCheck::Omitted, l));
            let is_not = d.probe(|m, l| m.jump_if_not_map(objects, X1, word, SmiCheck::Needed, l));
            for object in [right, wrong] {
                let value = [(X1, d.boxed(object)), (X5, map)];
                compare
                    .with([(X1, object), (X5, map)])
                    .branches_if(object == right);
                is.with(value).branches_if(object == right);
                is_not.with(value).branches_if(object != right);
            }
            for value in d.immediates() {
                is_not.with([(X1, value)]).branches();
            }
            // Only the store has a mark, which is not what a probe expects if there is a load too.
            let store = d.straight(|m| {
                let marks = m.waiting_marks();
                m.store_map(objects, X1, word);
                m.mark_accesses(marks);
            });
            d.with_map(store.with([(X1, wrong), (X5, map)]), wrong, map)
                .keeps_flags()
                .falls_through();
        }
        let allowed = [d.vm.word(map)];
        let assertion = d.straight(|m| m.assert_map(objects, X1, &allowed));
        assertion.with([(X1, d.boxed(right))]).falls_through();
        assertion
            .with([(X1, d.boxed(wrong))])
            .fails_assertion("unexpected map");
    });
}

#[test]
fn a_type_is_read_from_the_map_or_the_object() {
    each_design(|d| {
        let (types, in_maps, cause) = (d.types(), !d.has_own_types, "with_types_in_objects");
        let load = d.straight(|m| m.load_object_type(types, X1, X1));
        let same = d.probe(|m, l| m.jump_if_object_type(types, X1, 20, l));
        let outside = d.probe(|m, l| m.jump_if_object_type_not_in(types, X1, 20..=21, l));
        let assertion = d.straight(|m| m.assert_object_type(types, X1, 20..=21));
        let of_map = d.probe_if(in_maps, "load_instance_type", cause, |m, _| {
            m.load_instance_type(types, X1, X1)
        });
        let compare = d.probe_if(in_maps, "compare_instance_type", cause, |m, l| {
            m.compare_instance_type(types, X1, 20);
            m.b_cond(Cond::Eq, l);
        });
        let inside = d.probe_if(in_maps, "test_instance_type_in", cause, |m, l| {
            m.test_instance_type_in(types, X1, 20..=21);
            m.b_cond(Cond::Ls, l);
        });
        for actual in 19..=22 {
            let (map, is_inside) = (d.map(actual), (20..=21).contains(&actual));
            let object = d.object(map, &[]);
            load.with([(X1, object)])
                .gives(X1, actual.into())
                .keeps_flags()
                .falls_through();
            same.with([(X1, object)]).branches_if(actual == 20);
            outside.with([(X1, object)]).branches_if(!is_inside);
            match is_inside {
                true => assertion.with([(X1, d.boxed(object))]).falls_through(),
                false => assertion
                    .with([(X1, d.boxed(object))])
                    .fails_assertion("unexpected type"),
            }
            if let (Some(of_map), Some(compare), Some(inside)) = (&of_map, &compare, &inside) {
                of_map
                    .with([(X1, map)])
                    .gives(X1, actual.into())
                    .falls_through();
                compare.with([(X1, map)]).branches_if(actual == 20);
                inside.with([(X1, map)]).branches_if(is_inside);
            }
        }
    });
}

#[test]
fn the_fields_of_a_map_are_read() {
    each_design(|d| {
        let (tagging, bits, array) = (d.tagging, d.at(1), d.boxed(d.blob()));
        let count = match d.has_smis() {
            true => BitField::in_smi(tagging.smi, bits, 3, 10),
            false => BitField::new(bits, 3, 10),
        };
        let layout = DescriptorLayout {
            tagging,
            descriptors: d.at(0),
            own_count: count,
        };
        let map = d.map(1);
        d.set(map, d.at(0), array);
        match d.has_smis() {
            true => d.set(map, bits, d.smi(0x205 << 3 | 7)),
            false => {
                d.vm.copy_in(d.address(map, bits), &(0x205_u32 << 3 | 7).to_le_bytes())
            }
        }
        let descriptors = d.straight(|m| m.load_descriptors(layout, X0, X1));
        descriptors
            .with([(X1, map)])
            .gives(X0, array)
            .keeps_flags()
            .falls_through();
        let own = d.straight(|m| m.load_own_descriptor_count(layout, X0, X1));
        own.with([(X1, map)]).gives(X0, 0x205).falls_through();
        let deprecation = DeprecationLayout {
            tagging,
            deprecated: count,
        };
        d.probe(|m, l| m.jump_if_deprecated(deprecation, X1, l))
            .with([(X1, map)])
            .branches();
        for mask in [0x200, 0x1fa] {
            d.condition(Cond::Eq, |m| m.test_map_bits(d.objects(), X1, count, mask))
                .with([(X1, d.object(map, &[]))])
                .branches_if(mask == 0x1fa);
        }
    });
}

#[test]
fn an_object_is_allocated_at_the_alignment() {
    each_design(|d| {
        let ((space, start), map, size) = (space(d), d.map(1), d.size(1 + d.alignment % 8 / 4));
        let (object, end) = (d.reference(start), start + u64::from(size));
        for word in d.map_words(map) {
            let probe = d.probe(|m, gc| {
                m.allocate_object(space.layout, d.objects(), X0, imm(size), word, gc)
            });
            space.leave_room(d.vm, (end - space.start) as i64);
            let run = probe.with([(X5, map)]).writes(space.top, end);
            d.with_map(run, object, map).yields(X0, Some(object));
            space.leave_room(d.vm, (end - space.start) as i64 - 4);
            probe.with([(X5, map)]).yields(X0, None);
        }
        space.leave_room(d.vm, 4096);
        let raw = d.probe(|m, gc| m.allocate(space.layout, X0, X1, gc));
        raw.with([(X1, size.into())])
            .writes(space.top, end)
            .yields(X0, Some(start));
        let (half, cause) = (d.alignment / 2, format!("multiple of {}", d.alignment));
        raw.with([(X1, half.into())]).fails_assertion(&cause);
        d.probe_if(false, "allocate", &cause, |m, gc| {
            m.allocate(space.layout, X0, imm(half), gc)
        });
        d.probe_if(false, "allocate_tagged", &cause, |m, gc| {
            m.allocate_tagged(space.layout, d.tagging, X0, imm(half), gc)
        });
        let undo = d.straight(|m| m.undo_allocation(space.layout, X1));
        d.vm.write(space.top, end);
        undo.with([(X1, object)])
            .writes(space.top, start)
            .falls_through();
    });
}

#[test]
fn a_memento_is_found_only_below_the_top() {
    each_design(|d| {
        let (map, other, (top, top_address)) = (d.map(2), d.map(2), d.vm.variable(0));
        let (array, array_size, memento_size) = (d.blob(), d.size(2), d.size(0));
        let end = d.address(array, array_size + memento_size);
        for memento_map in d.map_words(map) {
            let layout = MementoLayout {
                objects: d.objects(),
                array_size,
                memento_size,
                memento_map,
                new_space_start: Word::Constant(d.vm.start()),
                top,
            };
            let jump = d.probe(|m, l| m.jump_if_has_memento(layout, X1, l));
            let test = d.condition(Cond::Eq, |m| m.test_for_memento(layout, X1));
            for (next, top) in [(map, end), (other, end), (map, end - 4)] {
                d.vm.copy_in(
                    d.address(array, array_size + layout.objects.map),
                    &d.stored_map(next),
                );
                d.vm.write(top_address, top);
                for probe in [&jump, &test] {
                    probe
                        .with([(X1, array), (X5, map)])
                        .branches_if((next, top) == (map, end));
                }
            }
        }
    });
}

#[test]
fn every_number_and_nothing_else_is_loaded_as_a_double() {
    each_design(|d| {
        let ((heap, map), elements) = (d.heap_numbers(), d.blob());
        let has_boxes = d.values.double_offset.is_some();
        let (numbers, wrong, cause): (NumberLayout, NumberLayout, _) = match has_boxes {
            true => (d.tagging.into(), heap.into(), NO_HEAP_NUMBERS),
            false => (heap.into(), d.tagging.into(), "has no boxed doubles"),
        };
        d.probe_if(false, "load_number", cause, |m, l| {
            m.load_number(wrong, D2, X1, l)
        });
        let load = d.probe(|m, l| m.load_number(numbers, D2, X1, l));
        let store = d.smi_probe("store_double_element", |m, l| {
            m.store_double_element(numbers, X1, X2, d.at(0), X3, l)
        });
        let doubles = [0, 1 << 63, 1.5_f64.to_bits(), NAN | 1 << 63];
        let mut cases = Vec::from(doubles.map(|bits| (d.double(map, bits), Some(bits))));
        cases.extend(d.values.others.iter().map(|&other| (other, None)));
        cases.push((d.boxed(d.object(d.map(9), &[])), None));
        if d.has_smis() {
            cases.push((d.loose_smi(-7), Some((-7_f64).to_bits())));
        }
        for (value, bits) in cases {
            match bits {
                Some(bits) => load
                    .with([(X1, value)])
                    .gives_float(D2, bits)
                    .falls_through(),
                None => load.with([(X1, value)]).branches(),
            }
            let Some(store) = &store else { continue };
            let run = store.with([(X1, value), (X2, elements), (X3, d.loose_smi(3))]);
            match bits.map(|bits| {
                if f64::from_bits(bits).is_nan() {
                    NAN
                } else {
                    bits
                }
            }) {
                Some(bits) => run
                    .writes(d.address(elements, d.at(0) + 24), bits)
                    .falls_through(),
                None => run.branches(),
            }
        }
    });
}

#[test]
fn heap_numbers_exist_only_without_nan_boxes() {
    each_design(|d| {
        let ((numbers, map), (space, start)) = (d.heap_numbers(), space(d));
        let probe = |name, emit: &dyn Fn(&mut MacroAssembler, Label)| {
            d.probe_if(
                d.values.double_offset.is_none(),
                name,
                NO_HEAP_NUMBERS,
                emit,
            )
        };
        let probes = [
            probe("allocate_heap_number", &|m, l| {
                m.allocate_heap_number(space.layout, numbers, X0, D1, l)
            }),
            probe("heap_number_to_int32", &|m, _| {
                m.heap_number_to_int32(numbers, X0, X1)
            }),
            probe("jump_if_heap_number", &|m, l| {
                m.jump_if_heap_number(numbers, X1, SmiCheck::Needed, l)
            }),
        ];
        let [Some(allocate), Some(truncate), Some(test)] = probes else {
            return;
        };
        let (bits, number) = ((-9.5_f64).to_bits(), d.reference(start));
        d.with_map(allocate.with([]).and_double(D1, bits), number, map)
            .writes(space.top, d.address(number, numbers.size))
            .writes(d.address(number, numbers.value), bits)
            .yields(X0, Some(number));
        let number = d.double(map, bits);
        truncate
            .with([(X1, number)])
            .gives(X0, -9_i64 as u64)
            .falls_through();
        for value in d.immediates().into_iter().chain([number]) {
            test.with([(X1, value)]).branches_if(value == number);
        }
    });
}

fn strings(d: &Design) -> StringLayout {
    StringLayout {
        objects: d.objects(),
        hash: Some(StringHash {
            offset: d.at(0),
            empty: 3,
        }),
        length: d.at(1),
        header_size: d.at(2),
    }
}

#[test]
fn a_string_is_allocated_with_its_header() {
    each_design(|d| {
        let ((space, start), strings, map) = (space(d), strings(d), d.map(4));
        let (string, word) = (d.reference(start), d.vm.word(map));
        let sequential = SequentialString {
            strings,
            map: word,
            encoding: TwoByte,
        };
        let indirect = IndirectString {
            strings,
            map: word,
            size: d.size(4),
            pretenuring: None,
        };
        let probes = [
            d.smi_probe("allocate_string", |m, l| {
                m.allocate_string(space.layout, sequential, X0, W1, l)
            }),
            d.smi_probe("allocate_indirect_string", |m, l| {
                m.allocate_indirect_string(space.layout, indirect, X0, W1, l)
            }),
        ];
        let [Some(sequential), Some(indirect)] = probes else {
            return;
        };
        space.leave_room(d.vm, 1 << 40);
        let most = d.smi_range().1.min(u32::MAX.into()) as u64;
        for length in [0, 1, 3, 5, 9, most] {
            let bytes = (u64::from(d.at(2)) + 2 * length).next_multiple_of(d.alignment.into());
            for (probe, size) in [(&sequential, bytes), (&indirect, d.size(4).into())] {
                d.with_map(probe.with([(X1, d.vm.junk() << 32 | length)]), string, map)
                    .writes(space.top, start + size)
                    .writes_bytes(d.address(string, d.at(0)), &d.stored(3))
                    .writes_bytes(d.address(string, d.at(1)), &d.stored(d.smi(length as i64)))
                    .yields(X0, Some(string));
            }
        }
        if most < u32::MAX.into() {
            sequential.with([(X1, most + 1)]).yields(X0, None);
        }
    });
}

#[test]
fn a_string_is_recognized_and_its_index_checked() {
    each_design(|d| {
        let types = StringTypes {
            types: d.types(),
            ..StringTypes::V8
        };
        let either = d.probe(|m, l| {
            m.jump_if_either_not_sequential_string(types, X1, X2, OneByte, SmiCheck::Needed, l)
        });
        let [good, wide] = [4, 0].map(|it| d.object(d.map(it), &[]));
        for value in d
            .immediates()
            .into_iter()
            .chain([d.boxed(good), d.boxed(wide)])
        {
            either
                .with([(X1, d.boxed(good)), (X2, value)])
                .branches_if(value != d.boxed(good));
        }
        let index = HashIndex {
            smi: d.tagging.smi,
            ..HashIndex::V8
        };
        let from_hash = d.smi_probe("index_from_hash", |m, _| m.index_from_hash(index, X0, X1));
        let check = d.smi_probe("check_string_index", |m, _| {
            m.check_string_index(types, strings(d), X1, X2, OneByte)
        });
        let (Some(from_hash), Some(check)) = (from_hash, check) else {
            return;
        };
        from_hash
            .with([(X1, u64::MAX)])
            .gives(X0, d.smi(0xff_ffff))
            .falls_through();
        d.set(good, d.at(1), d.smi(5));
        check.with([(X1, d.boxed(good)), (X2, 4)]).falls_through();
        check
            .with([(X1, d.boxed(good)), (X2, 5)])
            .aborts("outside the string");
        check
            .with([(X1, d.boxed(wide)), (X2, 0)])
            .aborts("another encoding");
        for value in d.immediates() {
            check
                .with([(X1, value), (X2, 0)])
                .aborts("is used as a string");
        }
    });
}
