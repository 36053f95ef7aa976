//! Tests, boxing and unboxing, in generated code and in Rust.

use arm64_masm::prelude::*;
use arm64_tests::property::{check, constant};
use proptest::prelude::*;
use proptest::sample::select;

use super::design::{Design, Fields, NAN, each_design};

/// Runs `test` on the integers at the edges of the format, and on others from its whole range.
#[track_caller]
fn each_integer(design: &Design, test: impl Fn(i64)) {
    let (min, max) = design.smi_range();
    [min, min + 1, -1, 0, 1, max].into_iter().for_each(&test);
    let unused = max.leading_zeros() - 1;
    check(
        4,
        constant().prop_map(move |it| it << unused >> unused),
        test,
    );
}

/// The bits of any double. Half are NaNs: quiet and signalling, of either sign, with any tag.
fn doubles() -> impl Strategy<Value = u64> {
    let payload = prop_oneof![select(&[0, 1, 2, 8, (1 << 47) - 1][..]), 0..1_u64 << 47];
    let nan = (any::<bool>(), 0..32_u64, payload)
        .prop_map(|(sign, tag, low)| u64::from(sign) << 63 | 0x7ff << 52 | tag << 47 | low);
    prop_oneof![nan, any::<u64>(), constant().prop_map(|it| it as u64)]
}

#[test]
fn small_integers_are_tagged_and_untagged() {
    each_design(|d| {
        let (format, object) = (d.tagging.smi, d.blob());
        let probes = [
            d.smi_probe("smi_tag", |m, _| m.smi_tag(format, X1, X1)),
            d.smi_probe("smi_tag", |m, _| m.smi_tag(format, X0, W1)),
            d.smi_probe("smi_untag", |m, _| m.smi_untag(format, X0, X1)),
            d.smi_probe("smi_to_float", |m, _| m.smi_to_float(format, D2, X1)),
            d.smi_probe("smi_extract", |m, _| m.smi_extract(format, X0, X1, 4, 12)),
            d.smi_probe("load_smi_field", |m, _| {
                m.load_smi_field(d.tagging, X0, X1, d.at(0))
            }),
            d.smi_probe("add_smi_index", |m, _| m.add_smi_index(format, X2, X2, X1)),
            d.smi_probe("smi_abs", |m, l| m.smi_abs(format, X1, l)),
            d.smi_probe("mov_smi", |m, _| m.mov_smi(format, X0, -7)),
        ];
        if !d.has_smis() {
            return assert_eq!((format.encode(0), format.is_smi(0)), (None, false));
        }
        let [tag, tag_w, untag, float, extract, load, index, abs, mov] = probes.map(Option::unwrap);
        mov.with([])
            .gives(X0, d.smi(-7))
            .keeps_flags()
            .falls_through();
        each_integer(d, |value| {
            let (smi, loose, raw) = (d.smi(value), d.loose_smi(value), value as u64);
            assert_eq!(
                (format.encode(value), format.decode(loose)),
                (Some(smi), value)
            );
            d.set(object, d.at(0), loose);
            let element = raw.wrapping_mul(d.field_size().into()).wrapping_add(9);
            let mut runs = vec![
                tag.with([(X1, raw)]).gives(X1, smi),
                untag.with([(X1, loose)]).gives(X0, raw),
                float
                    .with([(X1, loose)])
                    .gives_float(D2, (value as f64).to_bits()),
                extract.with([(X1, loose)]).gives(X0, raw >> 4 & 0xfff),
                load.with([(X1, object)]).gives(X0, raw),
                index.with([(X1, loose), (X2, 9)]).gives(X2, element),
            ];
            if i32::try_from(value).is_ok() {
                runs.push(tag_w.with([(X1, raw ^ d.vm.junk() << 32)]).gives(X0, smi));
            }
            for run in runs {
                run.keeps_flags().falls_through();
            }
            match value == d.smi_range().0 {
                true => abs.with([(X1, loose)]).branches(),
                false => abs
                    .with([(X1, loose)])
                    .gives(X1, d.computed_smi(value.abs()))
                    .falls_through(),
            }
        });
    });
}

#[test]
fn only_what_fits_becomes_a_small_integer() {
    each_design(|d| {
        let format = d.tagging.smi;
        let integer = d.smi_probe("try_smi_tag", |m, l| m.try_smi_tag(format, X0, X1, l));
        let float = d.smi_probe("try_float_to_smi", |m, l| {
            m.try_float_to_smi(format, X0, D1, l)
        });
        let (Some(integer), Some(float)) = (integer, float) else {
            return;
        };
        let (min, max) = d.smi_range();
        for value in [i64::MIN, min - 1, min, -1, 0, max, max + 1] {
            let smi = (min..=max).contains(&value).then(|| d.smi(value));
            assert_eq!(format.encode(value), smi);
            let mut runs = vec![integer.with([(X1, value as u64)])];
            if value as f64 as i64 == value {
                runs.push(float.with([]).and_double(D1, (value as f64).to_bits()));
            }
            for run in runs {
                match smi {
                    Some(smi) => run.gives(X0, smi).falls_through(),
                    None => run.branches(),
                }
            }
        }
        for value in [-0.0, 0.5, f64::NAN] {
            float.with([]).and_double(D1, value.to_bits()).branches();
        }
    });
}

#[test]
fn each_value_is_of_one_kind() {
    each_design(|d| {
        let tagging = d.tagging;
        let has_boxes = d.values.double_offset.is_some();
        let boxes = |name, emit: &dyn Fn(&mut MacroAssembler, Label)| {
            d.probe_if(has_boxes, name, "has no boxed doubles", emit)
        };
        // For each kind, the test for it and the opposite.
        let tests = [
            [
                d.smi_probe("jump_if_smi", |m, l| m.jump_if_smi(X1, l)),
                d.smi_probe("jump_if_not_smi", |m, l| m.jump_if_not_smi(X1, l)),
            ],
            [
                Some(d.probe(|m, l| m.jump_if_heap_object(tagging, X1, l))),
                Some(d.probe(|m, l| m.jump_if_not_heap_object(tagging, X1, l))),
            ],
            [
                boxes("jump_if_double", &|m, l| m.jump_if_double(tagging, X1, l)),
                boxes("jump_if_not_double", &|m, l| {
                    m.jump_if_not_double(tagging, X1, l)
                }),
            ],
        ];
        let in_rust = |value| {
            let double = tagging.decode_double(value);
            [
                tagging.smi.is_smi(value),
                tagging.is_heap_object(value),
                double.is_some(),
            ]
        };
        let expect = |value: u64, kinds: [bool; 3]| {
            assert_eq!(in_rust(value), kinds, "{value:#x}");
            for ([is, is_not], holds) in tests.iter().zip(kinds) {
                for (probe, is_taken) in [(is, holds), (is_not, !holds)] {
                    if let Some(probe) = probe {
                        probe.with([(X1, value)]).branches_if(is_taken);
                    }
                }
            }
        };
        expect(d.boxed(d.blob()), [false, true, false]);
        for &other in d.values.others {
            expect(other, [false; 3]);
            if d.fields == Fields::Cage {
                expect(d.base() | other, [false; 3]);
            }
        }
        if d.has_smis() {
            each_integer(d, |value| expect(d.loose_smi(value), [true, false, false]));
        }
        if let Some(offset) = d.values.double_offset {
            for bits in [
                0,
                1,
                1 << 63,
                NAN,
                NAN | 1 << 63,
                f64::NEG_INFINITY.to_bits(),
            ] {
                expect(bits + offset, [false, false, true]);
            }
        }
        check(12, doubles(), |word| {
            assert!(in_rust(word).iter().filter(|&&it| it).count() <= 1);
            expect(word, in_rust(word));
        });
    });
}

#[test]
fn two_values_are_tested_together() {
    type Emit = fn(&mut MacroAssembler, XReg, XReg, Label);
    // Taken for no, one and two small integers.
    let tests: [(&str, Emit, [bool; 3]); 4] = [
        (
            "jump_if_both_smi",
            MacroAssembler::jump_if_both_smi,
            [false, false, true],
        ),
        (
            "jump_if_either_smi",
            MacroAssembler::jump_if_either_smi,
            [false, true, true],
        ),
        (
            "jump_if_either_not_smi",
            MacroAssembler::jump_if_either_not_smi,
            [true, true, false],
        ),
        (
            "jump_if_both_not_smi",
            MacroAssembler::jump_if_both_not_smi,
            [true, false, false],
        ),
    ];
    each_design(|d| {
        for (name, emit, taken) in tests {
            let Some(probe) = d.smi_probe(name, |m, l| emit(m, X1, X2, l)) else {
                continue;
            };
            let mut values = vec![(d.loose_smi(-3), 1), (d.boxed(d.blob()), 0)];
            values.extend(
                d.values
                    .others
                    .iter()
                    .rev()
                    .take(3)
                    .map(|&other| (other, 0)),
            );
            for (&(a, first), &(b, second)) in values
                .iter()
                .flat_map(|a| values.iter().map(move |b| (a, b)))
            {
                probe
                    .with([(X1, a), (X2, b)])
                    .branches_if(taken[first + second]);
            }
        }
    });
}

#[test]
fn a_boxed_double_is_a_double_whatever_nan_it_was() {
    each_design(|d| {
        let (tagging, offset) = (d.tagging, d.values.double_offset);
        let probe = |name, emit: &dyn Fn(&mut MacroAssembler)| {
            d.probe_if(offset.is_some(), name, "has no boxed doubles", |m, _| {
                emit(m)
            })
        };
        let probes = [
            probe("box_double", &|m| m.box_double(tagging, X0, D1)),
            probe("box_pure_double", &|m| m.box_pure_double(tagging, X0, D1)),
            probe("unbox_double", &|m| m.unbox_double(tagging, D2, X1)),
        ];
        let Some(offset) = offset else {
            return assert_eq!(tagging.encode_double(1.0), None);
        };
        let [any, pure, unbox] = probes.map(Option::unwrap);
        let test = |bits: u64| {
            let kept = if f64::from_bits(bits).is_nan() {
                NAN
            } else {
                bits
            };
            let value = kept + offset;
            assert_eq!(tagging.encode_double(f64::from_bits(bits)), Some(value));
            assert_eq!(tagging.decode_double(value).map(f64::to_bits), Some(kept));
            assert!(!tagging.is_heap_object(value) && !tagging.smi.is_smi(value));
            any.with([])
                .and_double(D1, bits)
                .gives(X0, value)
                .falls_through();
            pure.with([])
                .and_double(D1, kept)
                .gives(X0, value)
                .falls_through();
            unbox
                .with([(X1, value)])
                .gives_float(D2, kept)
                .keeps_flags()
                .falls_through();
        };
        // Without purifying, this NaN would be a pointer.
        let forged = d.boxed(d.blob()).wrapping_sub(offset);
        [0, 1 << 63, u64::MAX, 0xfff << 52, 0x7ff << 52 | 1, forged]
            .into_iter()
            .for_each(test);
        check(48, doubles(), test);
        pure.with([])
            .and_double(D1, forged)
            .fails_assertion("cannot be boxed");
        let negated = NAN | 1 << 63;
        pure.with([])
            .and_double(D1, negated)
            .gives(X0, negated + offset)
            .falls_through();
    });
}

#[test]
fn a_reference_is_boxed_and_unboxed() {
    each_design(|d| {
        let (tagging, object) = (d.tagging, d.blob());
        let (value, address) = (d.boxed(object), d.address(object, 0));
        assert_eq!(tagging.encode_object(address), value);
        assert_eq!(tagging.decode_object(value), Some(address));
        let boxing = d.straight(|m| m.box_reference(tagging, X0, X1));
        boxing
            .with([(X1, object)])
            .gives(X0, value)
            .keeps_flags()
            .falls_through();
        if value != object {
            boxing
                .with([(X1, 1 << 47)])
                .fails_assertion("more than 47 bits");
        }
        let unboxing = d.straight(|m| m.unbox_reference(tagging, X0, X1));
        unboxing
            .with([(X1, value)])
            .gives(X0, object)
            .keeps_flags()
            .falls_through();

        let assertion = d.straight(|m| m.assert_heap_object(tagging, X1));
        assertion.with([(X1, value)]).falls_through();
        for other in d.immediates() {
            assert_eq!(tagging.decode_object(other), None);
            assertion.with([(X1, other)]).fails_assertion("no object");
        }
        if d.has_smis() {
            let (is, is_not) = (
                d.straight(|m| m.assert_smi(X1)),
                d.straight(|m| m.assert_not_smi(X1)),
            );
            is.with([(X1, d.smi(4))]).falls_through();
            is.with([(X1, value)])
                .fails_assertion("is not a small integer");
            is_not.with([(X1, value)]).falls_through();
            is_not
                .with([(X1, d.smi(4))])
                .fails_assertion("is a small integer");
        }
    });
}

#[test]
fn the_tag_registers_are_initialized() {
    use arm64_masm::runtime::{Tagging, ValueFormat};
    crate::vm::with_vm(crate::vm::Flavor::V8, |vm| {
        for (number_tag, not_cell_mask) in
            [(Some(X27), Some(X28)), (None, Some(X28)), (Some(X27), None)]
        {
            let tagging = Tagging::new(ValueFormat::OffsetDoubles {
                number_tag,
                not_cell_mask,
            });
            vm.straight(|m| m.initialize_tag_registers(tagging))
                .with([(X27, 1), (X28, 1)])
                .gives(X27, number_tag.map_or(1, |_| 0xfffe_0000_0000_0000))
                .gives(X28, not_cell_mask.map_or(1, |_| 0xfffe_0000_0000_0002))
                .keeps_flags()
                .falls_through();
        }
    });
}
