//! The macros for branches, numbers, memory and debugging.

use std::sync::atomic::Ordering::{self, Relaxed};

use arm64_masm::prelude::*;
use arm64_masm::{AnyReg, Counter, Instrumentation, Value, abort_message};
use arm64_masm::{clear_halfwords, fits_movn, fits_movz, mov_length};

use crate::{assemble, nops, word_at, words};

type Emit = fn(&mut MacroAssembler, Label);

fn with_label(emit: Emit) -> impl FnOnce(&mut MacroAssembler) {
    move |masm| {
        let label = masm.label();
        masm.bind(label);
        emit(masm, label);
    }
}

#[test]
fn what_one_instruction_can_do_is_one() {
    let cases: &[(Emit, u32)] = &[
        (|m, l| m.compare_and_branch(X1, 0, Cond::Eq, l), 0xb400_0001),
        (|m, l| m.compare_and_branch(W1, 0, Cond::Hi, l), 0x3500_0001),
        (|m, l| m.compare_and_branch(X1, 0, Cond::Lt, l), 0xb7f8_0001),
        (|m, l| m.jump_if_all_clear(W1, 1 << 31, l), 0x36f8_0001),
        (|m, l| m.jump_if_any_set(X1, 0xffff_ffff, l), 0x3500_0001),
        (
            |m, l| m.compare_and_split(X1, 5, Cond::Lt, l, l, None),
            0x1400_0000,
        ),
        (|m, _| m.mul(X0, X1, 8), 0xaa01_0fe0),
        (|m, _| m.mul(W0, W1, 9), 0x0b01_0c20),
        (|m, _| m.mul(X0, X1, -7), 0xcb01_0c20),
        (|m, _| m.lsl(W0, W1, Source::from(35)), 0x531d_7020),
        (|m, _| m.udiv_by(X0, X1, 8), 0xd343_fc20),
        (|m, _| m.urem_by(W0, W1, 8), 0x1200_0820),
        (|m, _| m.zero_if(X0, Cond::Eq), 0x9a80_03e0),
        (|m, _| m.mov_vector(V2, 0), 0x6f00_e402),
        (|m, _| m.mov_vector(V2, u128::MAX / 255 * 7), 0x4f00_e4e2),
        (|m, _| m.mov_vector(V2, 0xffff_edff_ffff_edff), 0x2f00_2642),
        (|m, _| m.mov_vector(V2, 0x3fc0_0000_3fc0_0000), 0x0f03_f702),
        (|m, _| m.inline_data(0x1234), 0xd282_469f),
        (|m, _| m.instrument(Instrumentation::Enable), 0x9280_003f),
        (|m, _| m.instrument(Instrumentation::Disable), 0x9280_001f),
        (
            |m, _| m.instrument(Instrumentation::Annotate(*b"ab")),
            0x928c_4c3f,
        ),
        (|m, _| m.breakpoint(7, "here"), 0xd420_00e0),
        (|m, _| m.unreachable(), 0x0000_debf),
    ];
    for (place, &(emit, word)) in cases.iter().enumerate() {
        assert_eq!(words(with_label(emit)), [word], "case {place}");
    }
}

#[test]
fn refusals_name_their_cause() {
    use IntType::{U8, U64};
    let cases: &[(Emit, &str)] = &[
        (|m, l| m.jump_if_any_set(X0, 0, l), "mask 0"),
        (|m, l| m.jump_if_all_clear(W0, 1 << 32, l), "must fit"),
        (
            |m, _| m.compare_and_branch(X0, 5, Cond::Eq, Relative(8)),
            "use a label",
        ),
        (
            |m, l| m.compare_and_split(X0, 5, Cond::Eq, l, Absolute(8), Some(l)),
            "bound right after",
        ),
        (|m, _| m.mul(W0, W1, 1 << 32), "must fit"),
        (|m, _| m.smull(X0, W1, 1 << 31), "must fit in an i32"),
        (|m, _| m.umull(X0, W1, -1), "must fit in a u32"),
        (|m, _| m.lsl(X0, X1, Source::from(W2)), "same width"),
        (|m, _| m.mov(AnyReg::from(S0), X1), "sizes differ"),
        (
            |m, _| m.parallel_move([Move::new(D0, Value::Vector(1))]),
            "sizes differ",
        ),
        (|m, _| m.udiv_by(X0, X1, 0), "not be 0"),
        (|m, _| m.srem_by(W0, W1, 1 << 32), "must fit"),
        (|m, _| m.sdiv_by(X0, W1.untyped(), 3), "same width"),
        (|m, _| m.urem_by(X16, X16, 7), "scratch register"),
        (
            |m, l| m.checked_mul(Signedness::Signed, XZR, X0, X1, l),
            "0 to 30",
        ),
        (
            |m, l| m.checked_div(Signedness::Signed, X0, SP, X1, l),
            "sp",
        ),
        (|m, _| m.load_int(U64, W0, X1.at(0)), "too narrow"),
        (|m, _| m.store_int(U64, W0, X1.at(0)), "too narrow"),
        (|m, _| m.try_convert_to_int(X0, Q0), "S or D"),
        (
            |m, l| m.checked_float_to_int(Signedness::Signed, X0, H0, l, l),
            "S or D",
        ),
        (
            |m, l| m.checked_float_to_int(Signedness::Signed, X0, D31, l, l),
            "`checked_float_to_int` needs",
        ),
        (
            |m, l| m.checked_div_with(Signedness::Signed, X0, X0, X1, l, Relative(8)),
            "use a label",
        ),
        (|m, _| m.table_lookup(V0.b16(), &[], V1.b16()), "1 to 16"),
        (
            |m, _| m.table_lookup(V0.b16(), &[V2], V1.b8()),
            "both must be",
        ),
        (|m, _| m.truncate_to_int32(XZR, D0), "0 to 30"),
        (|m, _| m.copy_bytes(X0, X1, X1), "must differ"),
        (|m, _| m.fill_bytes(X0, W0, X1), "must differ"),
        (|m, _| m.fill_words(X0, X1, X0), "must differ"),
        (
            |m, _| m.copy_fixed(X0.at(0), X1.post_index(8), 8),
            "constant offset",
        ),
        (
            |m, _| m.atomic_update(AtomicOp::Add, U8, W0, W1, X0, Relaxed),
            "must differ",
        ),
        (
            |m, _| m.atomic_update(AtomicOp::Add, U64, W0, W1, X2, Relaxed),
            "too narrow",
        ),
        (
            |m, _| m.compare_and_swap(U64, X0, X0, X1, X2, Relaxed),
            "must differ",
        ),
        (|m, _| m.ld1(V0.b16().list(1), X0.at(mul_vl(1))), "ld1"),
        (|m, _| m.printf(X9, "%d %d", &[W0.into()]), "asks for more"),
        (
            |m, _| m.printf(X9, "100%%", &[W0.into()]),
            "more arguments than the format",
        ),
        (|m, _| m.printf(X9, "%f", &[X0.into()]), "asks for a float"),
        (
            |m, _| m.printf(X9, "%lu", &[D0.into()]),
            "asks for an integer",
        ),
        (|m, _| m.printf(X9, "%f", &[S0.into()]), "as a double"),
        (|m, _| m.printf(X9, "%n", &[X0.into()]), "must lead to"),
        (|m, _| m.printf(X9, "50%", &[]), "must lead to"),
        (|m, _| m.printf(X9, "a\0b", &[]), "zero byte"),
        (
            |m, _| m.instrument(Instrumentation::Annotate(*b"a\n")),
            "printable",
        ),
        (
            |m, _| m.with_scratch(|m, _| m.set_counter(Counter::new(8, Width::W64), 0)),
            "scratch register",
        ),
    ];
    for &(emit, cause) in cases {
        let error = assemble(with_label(emit)).expect_err(cause);
        assert!(error.message().contains(cause), "{cause}: {error}");
        assert_eq!(error.location().file(), file!(), "{error}");
    }
}

#[test]
fn a_trap_leads_to_its_message() {
    for message in ["", "four", "größer als\nerlaubt"] {
        let code = assemble(|masm| masm.abort(message)).unwrap();
        assert_eq!(abort_message(code.bytes()), Some(message));
        assert_eq!(abort_message(&code.bytes()[4..]), None);
        assert_eq!(abort_message(&code.bytes()[..7]), None);
    }
    let code = assemble(|masm| {
        masm.set_abort_handler(Some(Absolute(0x1234).into()));
        masm.abort("no");
    });
    let code = code.unwrap();
    // adr x0, #24; mov w1, #2; mov w16, #0x1234 or its X form; blr x16
    let call = [0, 4, 8, 12].map(|at| word_at(&code, at) | if at == 8 { 1 << 31 } else { 0 });
    assert_eq!(call, [0x1000_00c0, 0x5280_0041, 0xd282_4690, 0xd63f_0200]);
    assert_eq!(abort_message(&code.bytes()[16..]), Some("no"));
}

#[test]
fn orderings_choose_the_acquiring_and_releasing_forms() {
    let emitted = |target, ordering| {
        let mut masm = MacroAssembler::new(target);
        masm.atomic_update(AtomicOp::Add, IntType::U64, XZR, X1, X2, ordering);
        let code = masm.finish().unwrap();
        (0..code.bytes().len())
            .step_by(4)
            .map(|at| word_at(&code, at))
            .collect::<Vec<_>>()
    };
    let cases = [
        (Relaxed, 0xf821_0050, 0xc85f_7c50, 0xc810_7c51),
        (Ordering::Acquire, 0xf8a1_0050, 0xc85f_fc50, 0xc810_7c51),
        (Ordering::Release, 0xf861_0050, 0xc85f_7c50, 0xc810_fc51),
        (Ordering::AcqRel, 0xf8e1_0050, 0xc85f_fc50, 0xc810_fc51),
        (Ordering::SeqCst, 0xf8e1_0050, 0xc85f_fc50, 0xc810_fc51),
    ];
    for (ordering, at_once, load, store) in cases {
        assert_eq!(
            emitted(Target::linux().with(Feature::Lse), ordering),
            [at_once]
        );
        let exclusive = emitted(Target::linux(), ordering);
        assert_eq!([exclusive[0], exclusive[2]], [load, store]);
    }
}

/// Emits `sequence` at each place around the deadline of a pending `tbz`, and requires the same
/// words as without.
#[track_caller]
fn assert_stays_whole(target: Target, sequence: fn(&mut MacroAssembler)) {
    let mut masm = MacroAssembler::new(target);
    sequence(&mut masm);
    let alone = masm.finish().unwrap();
    let pend = |masm: &mut MacroAssembler| {
        let end = masm.label();
        masm.tbz(X0, 0, end);
        end
    };
    let end = pend(&mut masm);
    let mut deadline = 0;
    while masm.offset() == deadline + 4 {
        masm.nop();
        deadline += 4;
    }
    masm.bind(end);
    masm.reset();
    for lead in (deadline - 160..deadline + 8).step_by(4) {
        let end = pend(&mut masm);
        nops(&mut masm, lead);
        masm.mark(0);
        sequence(&mut masm);
        nops(&mut masm, 2048);
        masm.bind(end);
        let code = masm.finish().unwrap();
        assert!(
            code.bytes()[code.marks()[0].offset()..].starts_with(alone.bytes()),
            "after {lead} bytes"
        );
    }
}

#[test]
fn no_island_falls_inside_an_exclusive_loop_or_a_memory_copy() {
    let (plain, mops) = (Target::linux(), Target::linux().with(Feature::Mops));
    assert_stays_whole(plain, |masm| {
        masm.atomic_update(AtomicOp::Min, IntType::U8, W0, W1, X2, Relaxed)
    });
    assert_stays_whole(plain, |masm| {
        masm.compare_and_swap(IntType::U64, X0, X1, X2, X3, Relaxed)
    });
    assert_stays_whole(mops, |masm| masm.copy_bytes(X0, X1, X2));
    assert_stays_whole(mops, |masm| masm.fill_bytes(X0, W1, X2));
}

#[cfg(feature = "sve")]
#[test]
fn no_island_follows_a_prefix() {
    assert_stays_whole(Target::linux().with(Feature::Sve), |masm| {
        masm.add_sve(Z0.s(), P0.merging(), Z1.s(), Z2.s());
    });
}

#[test]
fn the_cost_of_a_constant_is_what_mov_emits() {
    use Width::{W32, W64};
    let cases = [
        (0, W64, 4, true, false, 1),
        (0x1234_0000_0000, W64, 3, true, false, 1),
        (0xffff_1234, W32, 0, false, true, 1),
        (0x5_0000_ffff, W32, 1, true, true, 1),
        (0x1234_5678, W64, 2, false, false, 2),
        (0x9e37_79b9_7f4a_7c15, W64, 0, false, false, 4),
    ];
    for (value, width, clear, movz, movn, length) in cases {
        assert_eq!(clear_halfwords(value, width), clear);
        assert_eq!(
            (fits_movz(value, width), fits_movn(value, width)),
            (movz, movn)
        );
        let emitted = words(|masm| masm.mov(X0.with_width(width), imm(value & width.mask())));
        assert_eq!([mov_length(value, width), emitted.len()], [length; 2]);
    }
}

#[test]
fn a_macro_that_knows_the_sign_takes_only_its_range() {
    use Signedness::{Signed, Unsigned};
    type Macro = fn(&mut MacroAssembler, Signedness, i64, Label);
    let macros: [Macro; 6] = [
        |m, sign, n, l| m.checked_add(sign, W0, W0, n, l),
        |m, sign, n, l| m.checked_sub(sign, W0, W0, n, l),
        |m, sign, n, l| m.checked_mul(sign, W0, W0, n, l),
        |m, sign, n, l| m.checked_div(sign, W0, W0, n, l),
        |m, sign, n, _| match sign {
            Signed => m.sdiv_by(W0, W0, n),
            Unsigned => m.udiv_by(W0, W0, n),
        },
        |m, sign, n, _| match sign {
            Signed => m.srem_by(W0, W0, n),
            Unsigned => m.urem_by(W0, W0, n),
        },
    ];
    let ranges = [
        (
            Signed,
            "an i32",
            [-1 << 31, (1 << 31) - 1],
            [(-1 << 31) - 1, 1 << 31],
        ),
        (Unsigned, "a u32", [1, (1 << 32) - 1], [-1, 1 << 32]),
    ];
    for emit in macros {
        for (sign, name, inside, outside) in ranges {
            let with = |constant| {
                move |masm: &mut MacroAssembler| {
                    let overflow = masm.label();
                    emit(masm, sign, constant, overflow);
                    masm.bind(overflow);
                }
            };
            for constant in inside {
                crate::assemble(with(constant)).unwrap();
            }
            for constant in outside {
                crate::assert_refused(&format!("must fit in {name}"), with(constant));
            }
        }
    }
}

#[test]
fn only_padding_may_come_between_a_split_and_the_next_label() {
    let split = |between: fn(&mut MacroAssembler), lead| {
        assemble(|masm| {
            let (next, other) = (masm.label(), masm.label());
            masm.tbz(X0, 0, other);
            nops(masm, lead);
            masm.test_and_split(X0, 6, next, other, Some(next));
            between(masm);
            masm.bind(next);
            nops(masm, 4096);
            masm.bind(other);
        })
    };
    let error = split(|masm| masm.add(X0, X0, 1), 0).unwrap_err();
    assert!(error.message().contains("bound right after"), "{error}");
    // The island for the `tbz` comes at each place around the split.
    let start = assemble(|masm| {
        let end = masm.label();
        masm.tbz(X0, 0, end);
        nops(masm, 40_000);
        masm.bind(end);
    });
    let start = start.unwrap();
    let island = (4..)
        .step_by(4)
        .find(|&at| word_at(&start, at) >> 26 == 5)
        .unwrap();
    for lead in (island - 100..island + 8).step_by(4) {
        split(|_| {}, lead).unwrap();
        split(|masm| masm.align(32), lead).unwrap();
    }
}

#[test]
fn a_comparing_branch_takes_any_constant() {
    let emitted = |emit: Emit| {
        let mut masm = MacroAssembler::new(Target::linux().with(Feature::Cmpbr));
        with_label(emit)(&mut masm);
        let code = masm.finish().unwrap();
        Vec::from_iter(
            (0..code.bytes().len())
                .step_by(4)
                .map(|at| word_at(&code, at)),
        )
    };
    // cbgt x0, #63, .
    assert_eq!(emitted(|m, l| m.cbge(X0, 64, l)), [0xf51f_8000]);
    // mov w16, #64; cbeq w0, w16, .-4
    assert_eq!(
        emitted(|m, l| m.cbeq(W0, 64, l)),
        [0x5280_0810, 0x74d0_3fe0]
    );
    // mov x16, #-1; cbhs x16, x0, .-4
    assert_eq!(
        emitted(|m, l| m.cbls(X0, -1, l)),
        [0x9280_0010, 0xf460_3ff0]
    );
}

#[cfg(feature = "sme")]
#[test]
fn smstart_is_seen_whatever_the_target() {
    const FMOV_D0_XZR: u32 = 0x9e67_03e0;
    const MOVI_D0_ZERO: u32 = 0x2f00_e400;
    let zero_after = |start: fn(&mut MacroAssembler)| {
        words(|masm| {
            start(masm);
            masm.fmov(D0, 0.0);
        })[1]
    };
    assert_eq!(zero_after(|m| m.smstart()), FMOV_D0_XZR);
    assert_eq!(
        zero_after(|m| m.raw().smstart_only(SmeState::Sm)),
        FMOV_D0_XZR
    );
    assert_eq!(zero_after(|m| m.smstart_only(SmeState::Za)), MOVI_D0_ZERO);
}
