//! Floats to integers.

use arm64_masm::prelude::*;
use arm64_tests::property::check;
use proptest::prelude::*;

use crate::probe::{Probe, Run, WIDTHS, any_state, edges, number, targets};

fn edge_doubles() -> Vec<f64> {
    let mut values = vec![
        0.0,
        0.5,
        1.5,
        2.5,
        254.5,
        255.5,
        1e-310,
        f64::MAX,
        f64::INFINITY,
        f64::NAN,
    ];
    for exponent in (0..90).chain([115, 116, 127, 128]) {
        let power = f64::from_bits((1023 + exponent) << 52);
        let [below, above] = [power.to_bits() - 1, power.to_bits() + 1].map(f64::from_bits);
        values.extend([power, power - 1.0, below, above]);
    }
    values.iter().flat_map(|&value| [value, -value]).collect()
}

/// Tests the edges, and then any fraction with an exponent around those of integers.
fn for_doubles(test: impl Fn(f64)) {
    edge_doubles().into_iter().for_each(&test);
    let exponent = prop_oneof![9 => 0..90_u64, 1 => 115..=128_u64];
    let parts = (0..2_u64, exponent, 0..1_u64 << 52);
    let bits = parts
        .prop_map(|(sign, exponent, fraction)| sign << 63 | (1023 + exponent) << 52 | fraction);
    check(190, bits.prop_map(f64::from_bits), test);
}

/// Runs with `value` in d1, and rounded in s2.
fn run(probe: &Probe, value: f64) -> Run {
    let mut before = any_state();
    before.v[1] = before.v[1] << 64 | u128::from(value.to_bits());
    before.v[2] = before.v[2] << 32 | u128::from((value as f32).to_bits());
    probe.run_from(before).loses_flags()
}

#[test]
fn an_exact_conversion_succeeds_only_for_integers_in_range() {
    for (width, rn) in WIDTHS
        .into_iter()
        .flat_map(|w| [(w, D1.untyped()), (w, S2.untyped())])
    {
        let rd = X3.with_width(width);
        let probe = Probe::new(|masm, taken| {
            masm.try_convert_to_int(rd, rn);
            masm.b_cond(Cond::Eq, taken);
        });
        for_doubles(|given| {
            let value = if rn.element() == Element::S {
                f64::from(given as f32)
            } else {
                given
            };
            let limit = 1_i128 << (width.bits() - 1);
            let result = (value as i128).clamp(-limit, limit - 1);
            let is_exact = value.fract() == 0.0 && result == value as i128;
            run(&probe, given)
                .gives(rd, result as u64)
                .jumps(is_exact)
                .check((rd, rn, value));
        });
    }
}

#[test]
fn a_checked_conversion_jumps_for_nan_and_for_overflow() {
    let signs = [Signedness::Signed, Signedness::Unsigned];
    for (sign, width) in signs.into_iter().flat_map(|s| WIDTHS.map(|w| (s, w))) {
        for (rd, rn) in [(X3, D1.untyped()), (X16, S2.untyped())] {
            let rd = rd.with_width(width);
            // x4 says which way it went.
            let probe = Probe::new(|masm, _| {
                let [nan, overflow, done] = [(); 3].map(|()| masm.label());
                masm.checked_float_to_int(sign, rd, rn, nan, overflow);
                masm.mov(X4, 0);
                for (label, way) in [(nan, 1), (overflow, 2)] {
                    masm.b(done);
                    masm.bind(label);
                    masm.mov(rd, 0);
                    masm.mov(X4, way);
                }
                masm.bind(done);
            });
            let test = |given: f64| {
                let value = match rn.element() {
                    Element::S => f64::from(given as f32),
                    _ => given,
                };
                let (result, way) = match value as i128 {
                    _ if value.is_nan() => (0, 1),
                    whole if number(whole as u64, width.bits(), sign) != whole => (0, 2),
                    whole => (whole as u64, 0),
                };
                let run = run(&probe, given).gives(rd, result).gives(X4, way);
                run.check((sign, rd, rn, value));
            };
            for_doubles(test);
            for value in [-0.999, -2_147_483_648.9, -2_147_483_649.0] {
                test(value);
            }
        }
    }
}

#[test]
fn to_int32_is_the_integer_part_modulo_2_to_the_32() {
    for target in targets(Feature::Jscvt) {
        let probe = Probe::on(target, |masm, _| {
            masm.truncate_to_int32(W3, D1);
            masm.truncate_to_int32(X16, D1);
        });
        for_doubles(|value| {
            // A float's remainder is exact, and NaN converts to 0.
            let result = (value % 4_294_967_296.0) as i64 as i32 as u64;
            run(&probe, value)
                .gives(W3, result)
                .gives(X16, result)
                .check(value);
        });
    }
}

#[test]
fn minus_zero_is_told_from_all_else() {
    let double = Probe::new(|masm, taken| masm.jump_if_minus_zero(D1, taken));
    let single = Probe::new(|masm, taken| masm.jump_if_minus_zero(S2, taken));
    for value in edge_doubles().into_iter().take(30) {
        let is_negative = value.is_sign_negative();
        run(&double, value)
            .jumps(value == 0.0 && is_negative)
            .check(value);
        run(&single, value)
            .jumps(value as f32 == 0.0 && is_negative)
            .check(value);
    }
}

#[test]
fn clamping_saturates_and_rounds_ties_to_even() {
    let float = Probe::new(|masm, _| masm.clamp_float_to_u8(W3, D1));
    for_doubles(|value| {
        let byte = value.round_ties_even() as u8;
        run(&float, value)
            .gives(W3, byte.into())
            .keeps_scratch()
            .check(value);
    });
    let integer = Probe::new(|masm, _| masm.clamp_to_u8(W1, W1));
    for bits in edges().chain(254..258) {
        let byte = number(bits, 32, Signedness::Signed).clamp(0, 255) as u64;
        integer
            .run(&[(X1, bits)])
            .loses_flags()
            .gives(W1, byte)
            .keeps_scratch()
            .check(bits);
    }
}
