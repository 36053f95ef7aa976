//! Values in fields, roots and variables.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::property::check;
use proptest::prelude::*;

use super::design::{Fields, each_design};
use crate::vm::{Flavor, STATE, each_vm, with_vm};

#[test]
fn any_value_is_stored_and_loaded() {
    each_design(|d| {
        let (tagging, holder, object) = (d.tagging, d.blob(), d.blob());
        let (slot, size) = (d.address(holder, d.at(1)), u64::from(d.field_size()));
        let far = 0x12_3458 + i64::from(d.at(1));
        let indexed = X1.at(X2.lsl(size.ilog2()));
        for (field, base) in [
            (tagging.field(X1, d.at(1)), holder),
            (indexed, slot - 3 * size),
            (X1.at(far), slot.wrapping_sub(far as u64)),
        ] {
            let store = d.straight(|m| m.store_tagged(tagging, X3, field));
            let load = d.straight(|m| m.load_tagged(tagging, X1, field));
            for value in d.immediates().into_iter().chain([d.boxed(object)]) {
                let (given, bytes) = ([(X1, base), (X2, 3), (X3, value)], d.stored(value));
                let compressed = tagging.compress(value, d.base());
                assert_eq!(compressed.to_le_bytes()[..bytes.len()], bytes);
                assert_eq!(tagging.decompress(compressed, d.base()), d.loaded(value));
                store.with(given).writes_bytes(slot, &bytes).falls_through();
                d.set(holder, d.at(1), value);
                load.with(given)
                    .gives(X1, d.loaded(value))
                    .keeps_flags()
                    .falls_through();
            }
            let given = [(X1, base), (X2, 3), (X3, holder)];
            d.straight(|m| m.load_reference(tagging, X0, field))
                .with(given)
                .gives(X0, object)
                .keeps_flags()
                .falls_through();
            d.straight(|m| m.store_reference(tagging, X3, field))
                .with(given)
                .writes_bytes(slot, &d.stored(d.boxed(holder)))
                .keeps_flags()
                .falls_through();
            d.straight(|m| m.store_tagged(tagging, XZR, field))
                .with(given)
                .writes_bytes(slot, &d.stored(0))
                .falls_through();
        }
    });
}

#[test]
fn registers_are_compressed_and_decompressed() {
    each_design(|d| {
        let (tagging, works) = (d.tagging, d.fields != Fields::Full);
        let cause = "`References::Full` compresses nothing";
        let narrow = d.probe_if(works, "compress_tagged", cause, |m, _| {
            m.compress_tagged(tagging, W1, X1)
        });
        let wide = d.probe_if(works, "decompress_tagged", cause, |m, _| {
            m.decompress_tagged(tagging, X1, W1)
        });
        let (Some(narrow), Some(wide)) = (narrow, wide) else {
            return;
        };
        for value in d.immediates().into_iter().chain([d.blob()]) {
            let bits = u64::from(u32::from_le_bytes(d.stored(value).try_into().unwrap()));
            narrow.with([(X1, value)]).gives(X1, bits).falls_through();
            let loose = d.vm.junk() << 32 | bits;
            wide.with([(X1, loose)])
                .gives(X1, d.loaded(value))
                .keeps_flags()
                .falls_through();
        }
    });
}

#[test]
fn scaled_references_reach_all_of_their_range_from_any_base() {
    with_vm(Flavor::V8, |vm| {
        let slot = vm.reserve(8, 8);
        let bits = prop_oneof![Just(0), Just(1), Just(u32::MAX), any::<u32>()];
        let bases = proptest::option::of(1..1_u64 << 42);
        check(32, (bases, 0..=4_u8, bits), |(base, shift, bits)| {
            let tagging = Tagging::new(ValueFormat::Untagged)
                .with_alignment(16)
                .with_references(References::Scaled {
                    base: base.map(|_| X20),
                    shift,
                });
            let (base, wide) = (16 * base.unwrap_or(0), u64::from(bits));
            let value = if bits == 0 { 0 } else { base + (wide << shift) };
            assert_eq!(
                (
                    tagging.compress(value, base),
                    tagging.decompress(wide, base)
                ),
                (wide, value)
            );
            vm.write(slot, vm.junk() << 32 | wide);
            vm.straight(|m| {
                let marks = m.waiting_marks();
                m.compress_tagged(tagging, W0, X1);
                m.decompress_tagged(tagging, X2, W0);
                m.load_tagged(tagging, X3, X4.at(0));
                m.store_tagged(tagging, X1, X4.at(4));
                m.mark_accesses(marks);
            })
            .with([(X1, value), (X4, slot), (X20, base)])
            .gives(X0, wide)
            .gives(X2, value)
            .gives(X3, value)
            .writes(slot, wide << 32 | wide)
            .falls_through();
        });
    });
}

#[test]
fn a_value_equals_only_itself_wherever_the_other_is() {
    each_design(|d| {
        let (format, object) = (d.tagging.smi, d.boxed(d.blob()));
        // Two forms of each value, and for a small integer what it stands for.
        let mut values = vec![(object, object, None)];
        values.extend(
            d.values
                .others
                .iter()
                .take(2)
                .map(|&it| (it, d.loaded(it), None)),
        );
        if d.fields == Fields::Full {
            values.push((object ^ 1 << 40, object ^ 1 << 40, None));
        }
        if d.has_smis() {
            values.extend([-5, 3].map(|it| (d.smi(it), d.computed_smi(it), Some(it))));
        }
        if d.values.double_offset.is_some() {
            let twin = 0x4000 << 48 | 3;
            values.push((twin, twin, None));
        }
        for (index, &(b, _, right)) in values.iter().enumerate() {
            let (variable, address) = d.vm.variable(b);
            let root = ((address - d.vm.state()) / 8) as u16;
            let words = [
                Word::Constant(b),
                X2.into(),
                Word::At(variable),
                d.field_word(b),
            ];
            let mut equal = Vec::from(
                words.map(|it| d.condition(Cond::Eq, |m| m.compare_tagged(format, X1, it))),
            );
            equal.push(d.probe(|m, l| m.jump_if_root(RootTable { register: STATE }, X1, root, l)));
            let less = words.map(|it| d.condition(Cond::Lt, |m| m.compare_tagged(format, X1, it)));
            for (other, &(_, a, left)) in values.iter().enumerate() {
                for probe in &equal {
                    probe.with([(X1, a), (X2, b)]).branches_if(index == other);
                }
                for probe in less.iter().filter(|_| left.is_some() && right.is_some()) {
                    probe.with([(X1, a), (X2, b)]).branches_if(left < right);
                }
            }
        }
    });
}

#[test]
fn fields_of_either_size_are_copied() {
    each_design(|d| {
        let (to, from) = (d.blob(), d.blob());
        for count in [0, 1, 2, 3, 7, 31] {
            let bytes = (0..count * d.field_size()).map(|at| d.vm.read(d.address(from, at)) as u8);
            d.straight(|m| m.copy_fields(d.tagging, X1, X2, count))
                .with([(X1, to), (X2, from)])
                .writes_bytes(d.address(to, 0), &Vec::from_iter(bytes))
                .falls_through();
        }
    });
}

#[test]
fn a_narrow_variable_is_extended_with_zeros_and_leaves_its_neighbours() {
    each_vm(|vm| {
        let (variable, address) = vm.variable(0x8182_8384_8586_8788);
        let plus = |bytes: u8| match variable {
            Address::Based(base, offset) => Address::Based(base, offset + i32::from(bytes)),
            _ => Address::Absolute(address + u64::from(bytes)),
        };
        for (variable, value, stored) in [
            (SizedAddress::U8(plus(3)), 0x85, 0x8182_8384_0886_8788),
            (
                SizedAddress::U32(plus(4)),
                0x8182_8384,
                0x0506_0708_8586_8788,
            ),
            (
                SizedAddress::U32(plus(0)),
                0x8586_8788,
                0x8182_8384_0506_0708,
            ),
        ] {
            let load = vm.straight(|m| m.load_word(X0, variable.word()));
            load.with([]).gives(X0, value).keeps_flags().falls_through();
            let below = vm.condition(Cond::Lo, |m| m.compare_word(X1, variable.word()));
            for given in [value - 1, value, 1 << 32] {
                below.with([(X1, given)]).branches_if(given < value);
            }
            vm.straight(|m| m.store_word(X1, variable))
                .with([(X1, 0x0102_0304_0506_0708)])
                .writes(address, stored)
                .keeps_flags()
                .falls_through();
        }
    });
}
