//! Moves, arithmetic, logic, comparison and selection, with any operands.

use arm64_masm::prelude::*;
use arm64_tests::machine::State;
use arm64_tests::property::check;
use proptest::prelude::*;
use proptest::sample::select;

use crate::model::{
    REGISTERS, by_width, check_macro, check_most, cond, flags, register, source, state, value,
};
use crate::operations::{OPERATIONS, Operation, comparison};

fn operands(registers: &[Reg], sources: &[Source]) -> RegList {
    registers
        .iter()
        .copied()
        .chain(sources.iter().filter_map(|source| source.register()))
        .collect()
}

fn check_operation(
    operation: Operation,
    (rd, rn, source): (Reg, Reg, Source),
    before: &State,
) -> bool {
    let mut expected = before.clone();
    operation.apply(&mut expected, rd, rn, source);
    let case = (operation, rd, rn, source);
    let operands = operands(&operation.registers(rd, rn), &[source]);
    let emit = |masm: &mut MacroAssembler| (operation.emit)(masm, rd, rn, source);
    // SAFETY: the code touches no memory.
    unsafe { check_macro(&case, operands, (before, &expected), emit) }
}

#[test]
fn operations_take_any_operands() {
    let operands = by_width(|width| {
        let register = register(REGISTERS, width);
        (register.clone(), register, source(REGISTERS, width))
    });
    let cases = (select(OPERATIONS), operands, state(REGISTERS));
    check_most(5000, 90, cases, |(operation, operands, before)| {
        check_operation(operation, operands, &before)
    });
}

#[test]
fn constants_at_the_edges_give_the_right_flags() {
    check(1, State::any(), |mut before| {
        for (width, lowest) in [(Width::W32, i64::from(i32::MIN)), (Width::W64, i64::MIN)] {
            let [rd, rn] = [X0, X1].map(|x| x.with_width(width));
            for constant in [lowest, !lowest, 0, -1, -4095, -4096, 4097, 0xffff_ffff] {
                for first in [lowest, !lowest, 0, constant] {
                    before.set(X1, first as u64);
                    for &operation in OPERATIONS {
                        assert!(check_operation(
                            operation,
                            (rd, rn, constant.into()),
                            &before
                        ));
                    }
                }
            }
        }
    });
}

#[test]
fn conditional_comparisons_take_any_operands() {
    let compared = by_width(|width| {
        let small = (-33..=33_i64).prop_map(Source::from);
        (
            register(REGISTERS, width),
            prop_oneof![1 => small, 3 => source(REGISTERS, width)],
        )
    });
    let cases = (any::<bool>(), compared, flags(), cond(), state(REGISTERS));
    check_most(
        1500,
        90,
        cases,
        |(is_ccmn, (rn, source), fallback, cond, before)| {
            let mut expected = before.clone();
            expected.set_flags(match cond.holds(before.flags()) {
                true => comparison(&before, rn, source, is_ccmn),
                false => fallback,
            });
            let emit = |masm: &mut MacroAssembler| match is_ccmn {
                true => masm.ccmn(rn, source, fallback, cond),
                false => masm.ccmp(rn, source, fallback, cond),
            };
            let (case, operands) = ((is_ccmn, rn, source, cond), operands(&[rn], &[source]));
            // SAFETY: the code touches no memory.
            unsafe { check_macro(&case, operands, (&before, &expected), emit) }
        },
    );
}

#[test]
fn selection_takes_any_operands() {
    let selected = by_width(|width| {
        let source = source(REGISTERS, width);
        (register(REGISTERS, width), source.clone(), source)
    });
    check_most(
        2000,
        90,
        (selected, cond(), state(REGISTERS)),
        |((rd, a, b), cond, before)| {
            let chosen = if cond.holds(before.flags()) { a } else { b };
            let mut expected = before.clone();
            expected.set(rd, value(chosen, rd.width(), &before));
            let emit = |masm: &mut MacroAssembler| masm.csel(rd, a, b, cond);
            let (case, operands) = ((rd, a, b, cond), operands(&[rd], &[a, b]));
            // SAFETY: the code touches no memory.
            unsafe { check_macro(&case, operands, (&before, &expected), emit) }
        },
    );
}

#[test]
fn a_borrowed_scratch_register_keeps_its_value() {
    check(1, State::any(), |before| {
        let mut expected = before.clone();
        expected.set(X0, before.get(X0).wrapping_add(0x1234_5678_9abc));
        expected.set(X1, before.get(X2) ^ 0x1234_5678_9abc);
        expected.set(X17, 7);
        let emit = |masm: &mut MacroAssembler| {
            let first = masm.scratch();
            masm.add(X0, X0, 0x1234_5678_9abc);
            let second = masm.scratch();
            masm.mov(second.x(), 7);
            masm.eor(X1, X2, 0x1234_5678_9abc);
            masm.release(first);
            masm.release(second);
        };
        // SAFETY: the code touches no memory.
        assert!(unsafe {
            check_macro(
                &"two acquired registers",
                RegList::from([X16, X17]),
                (&before, &expected),
                emit,
            )
        });
    });
}
