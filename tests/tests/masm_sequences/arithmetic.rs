//! Division by constants, and overflow checks.

use arm64_masm::prelude::*;
use arm64_tests::property::{check, constant};
use proptest::prelude::any;

use crate::probe::{Probe, SIGNS, WIDTHS, edges, number, targets};

/// Quotients go to x2 and x4, and remainders to x3 and x5; the second of each pair in place.
fn divisions(sign: Signedness, width: Width, divisor: i64) -> Probe {
    let [n, quotient, rest, a, b] = [X1, X2, X3, X4, X5].map(|r| r.with_width(width));
    Probe::new(|masm, _| {
        masm.mov(X4, X1);
        masm.mov(X5, X1);
        for (quotient, rest, numerators) in [(quotient, rest, [n, n]), (a, b, [a, b])] {
            if sign == Signedness::Signed {
                masm.sdiv_by(quotient, numerators[0], divisor);
                masm.srem_by(rest, numerators[1], divisor);
            } else {
                masm.udiv_by(quotient, numerators[0], divisor);
                masm.urem_by(rest, numerators[1], divisor);
            }
        }
    })
}

#[test]
fn division_by_a_constant_is_exact() {
    for (sign, width) in SIGNS.into_iter().flat_map(|s| WIDTHS.map(|w| (s, w))) {
        let value = |bits: u64| number(bits, width.bits(), sign);
        let test = |divisor: u64, numerator: u64| {
            let d = value(divisor);
            if d == 0 {
                return;
            }
            let probe = divisions(sign, width, d as i64);
            // A reciprocal that is too coarse fails first next to the largest multiples.
            let limits = [u64::MAX, width.mask() >> 1, !(width.mask() >> 1)].map(value);
            let multiples = limits.into_iter().map(|limit| limit / d * d).chain([d]);
            let near = multiples.flat_map(|multiple| [multiple - 1, multiple, multiple + 1]);
            let others = [
                0,
                u64::MAX,
                width.mask() >> 1,
                !(width.mask() >> 1),
                numerator,
            ];
            for bits in near.map(|n| n as u64).chain(others) {
                let [quotient, rest] =
                    [value(bits) / d, value(bits) % d].map(|r| r as u64 & width.mask());
                let run = probe.run(&[(X1, bits)]).gives(X2, quotient).gives(X3, rest);
                run.gives(X4, quotient)
                    .gives(X5, rest)
                    .check((sign, width, bits, d));
            }
        };
        let small = (-9..=28).chain([641, 1_000_000_007]).map(|d| d as u64);
        for divisor in small.chain(edges()) {
            check(1, any::<u64>(), |numerator| test(divisor, numerator));
        }
        check(60, (constant(), any::<u64>()), |(divisor, numerator)| {
            test(divisor as u64, numerator)
        });
    }
}

#[test]
fn division_works_among_the_scratch_registers() {
    for (rd, rn) in [(X16, X1), (X1, X16), (X17, X17), (X16, X17)] {
        for divisor in [3, 7, 14, 16] {
            let signed = Probe::new(|masm, _| masm.sdiv_by(rd, rn, divisor));
            signed
                .run(&[(rn, -1000_i64 as u64)])
                .gives(rd, (-1000 / divisor) as u64)
                .check((rd, rn, divisor));
            if rd != X16 || rn != X17 {
                let unsigned = Probe::new(|masm, _| masm.udiv_by(rd, rn, divisor));
                unsigned
                    .run(&[(rn, u64::MAX)])
                    .gives(rd, u64::MAX / divisor as u64)
                    .check((rd, rn, divisor));
            }
        }
    }
}

type Checked = fn(&mut MacroAssembler, Signedness, Reg, Reg, Source, Label);

#[test]
fn checked_arithmetic_jumps_exactly_when_the_result_does_not_fit() {
    type Model = fn(i128, i128) -> Option<i128>;
    let operations: [(char, Checked, Model); 4] = [
        ('+', MacroAssembler::checked_add, i128::checked_add),
        ('-', MacroAssembler::checked_sub, i128::checked_sub),
        ('*', MacroAssembler::checked_mul, |a, b| {
            Some(a.wrapping_mul(b))
        }),
        ('/', MacroAssembler::checked_div, i128::checked_div),
    ];
    for (name, emit, model) in operations {
        for (sign, width) in SIGNS.into_iter().flat_map(|s| WIDTHS.map(|w| (s, w))) {
            let value = |bits: u64| number(bits, width.bits(), sign);
            let [x1, x2, x3] = [X1, X2, X3].map(|r| r.with_width(width));
            let constants = [0_i64, -1, 5, -5, -0x8000_0000]
                .map(|c| (x3, Source::Constant(value(c as u64) as i64)));
            for (rd, source) in [x1, x2, x3]
                .map(|rd| (rd, x2.into()))
                .into_iter()
                .chain(constants)
            {
                let probe = Probe::new(|masm, taken| emit(masm, sign, rd, x1, source, taken));
                let rights: Vec<u64> = match source {
                    Source::Constant(constant) => vec![constant as u64],
                    _ => edges().collect(),
                };
                for (a, b) in edges().flat_map(|a| rights.iter().map(move |&b| (a, b))) {
                    let exact = model(value(a), value(b));
                    let fits = exact.is_some_and(|exact| value(exact as u64) == exact);
                    let mut run = probe.run(&[(X1, a), (X2, b)]).loses_flags().jumps(!fits);
                    if fits || name != '/' {
                        run = run.gives(rd, exact.unwrap() as u64);
                    }
                    run.check((sign, rd, a, name, source, b));
                }
            }
        }
    }
}

#[test]
fn a_checked_division_tells_its_causes_apart() {
    for (sign, width) in SIGNS.into_iter().flat_map(|s| WIDTHS.map(|w| (s, w))) {
        let [rd, rn, rm] = [X3, X1, X2].map(|r| r.with_width(width));
        let probe = Probe::new(|masm, by_zero| {
            let [overflow, done] = [(); 2].map(|()| masm.label());
            masm.checked_div_with(sign, rd, rn, rm, by_zero, overflow);
            masm.b(done);
            masm.bind(overflow);
            masm.mov(rd, 77);
            masm.bind(done);
        });
        let value = |bits: u64| number(bits, width.bits(), sign);
        for (a, b) in edges().flat_map(|a| edges().map(move |b| (a, b))) {
            let run = probe.run(&[(X1, a), (X2, b)]).loses_flags();
            let run = match value(a).checked_div(value(b)) {
                None => run.jumps(true),
                Some(exact) if value(exact as u64) == exact => run.gives(rd, exact as u64),
                Some(_) => run.gives(rd, 77),
            };
            run.check((sign, rd, a, b));
        }
    }
}

#[test]
fn only_the_most_negative_value_has_no_absolute_value() {
    for (target, width) in targets(Feature::Cssc)
        .into_iter()
        .flat_map(|t| WIDTHS.map(|w| (t, w)))
    {
        let (rd, rn) = (X2.with_width(width), X1.with_width(width));
        let probe = Probe::on(target, |masm, taken| {
            masm.wrapping_abs(rd, rn);
            masm.checked_abs(rn, rn, taken);
        });
        for bits in edges() {
            let result = number(bits, width.bits(), Signedness::Signed).unsigned_abs() as u64;
            let run = probe
                .run(&[(X1, bits)])
                .loses_flags()
                .gives(rd, result)
                .gives(rn, result);
            run.jumps(result > width.mask() >> 1).check((rn, bits));
        }
    }
}
