//! What `call_c` does around the call: saving, results, and the second stack.

use arm64_masm::prelude::*;
use arm64_tests::machine::{Program, State, host_function};
use arm64_tests::property::check;
use proptest::prelude::*;

use crate::{VOLATILE, function, overwrite_volatile, read, x};

/// Runs `body` with a callee that overwrites all that it may, after `work`.
fn run(
    before: &State,
    results: RegList,
    work: impl FnOnce(&mut MacroAssembler),
    body: impl FnOnce(&mut MacroAssembler, Label),
) -> State {
    let program = Program::new(|masm| {
        let callee = function(masm, |masm| {
            masm.bti(Bti::C);
            work(masm);
            overwrite_volatile(masm, results);
            masm.ret();
        });
        masm.set_has_frame(true);
        body(masm, callee);
    });
    // SAFETY: the code touches only the test stack.
    let after = unsafe { program.run(before) };
    State {
        nzcv: before.nzcv,
        ..after
    }
}

const ALL_VECTORS: RegList = RegList::from_masks(0, !0);

#[test]
fn live_registers_outlast_a_callee_that_overwrites_all_it_may() {
    let list = || any::<(u32, u32)>().prop_map(|(x, v)| RegList::from_masks(x, v));
    let sparse = (list(), list()).prop_map(|(one, other)| one & other);
    let test = |(before, whole, doubles): (State, RegList, RegList)| {
        let after = run(
            &before,
            RegList::EMPTY,
            |_| {},
            |masm, callee| {
                masm.call_c(&CCall::new(callee).preserve(whole).preserve_doubles(doubles));
            },
        );
        let kept = whole | (doubles - ALL_VECTORS);
        after.assert_is(&before, (VOLATILE | ALL_VECTORS) - kept, &(whole, doubles));
        for number in doubles
            .vector()
            .map(|register| usize::from(register.number()))
        {
            assert_eq!(after.v[number] as u64, before.v[number] as u64, "d{number}");
        }
    };
    for whole in [RegList::from([Q8]), RegList::from_masks(!0, !0)] {
        check(1, (State::any(), Just(whole), Just(RegList::EMPTY)), test);
    }
    check(10, (State::any(), sparse, list()), test);
}

#[test]
fn results_are_taken_all_at_once_and_not_restored_over() {
    check(1, State::any(), |before| {
        let results = RegList::from([X0, X1]).with(V0).with(V1);
        let work = |masm: &mut MacroAssembler| {
            masm.add(X0, X0, 1);
            masm.fneg(D0, D0);
        };
        let after = run(&before, results, work, |masm, callee| {
            let call = CCall::new(callee).arg(X1).arg(X0).arg(D5).arg(2.5_f32);
            let call = call.result(X1).result(X0).result(D1).result(S9);
            masm.call_c(&call.preserve(RegList::from_masks(!0, !0)));
        });
        let mut expected = before.clone();
        expected.x[1] = before.x[1].wrapping_add(1);
        expected.v[1] = (before.v[5] as u64 ^ 1 << 63).into();
        expected.v[9] = 2.5_f32.to_bits().into();
        after.assert_is(&expected, RegList::EMPTY, &());
    });
}

#[test]
fn the_function_may_be_in_any_register_and_arguments_behind_any_base() {
    for holder in [X0, X1, X8, X9, X16, X19, X30] {
        check(1, State::any(), |mut before| {
            before.x[2] = before.sp + 64;
            crate::write(before.sp + 72, 1000);
            let work = |masm: &mut MacroAssembler| {
                masm.ldr(X0, SP.at(0));
                (1..=8).for_each(|number| masm.add(X0, X0, x(number)));
            };
            let after = run(&before, RegList::from([X0]), work, |masm, callee| {
                masm.adr(holder, callee);
                let call = CCall::new(holder).arg(0).arg(X3).arg(X2.at(8)).arg(SP);
                let call = call.arg(1).arg(2).arg(3).arg(4).arg(X10);
                masm.call_c(&call.indirect_result(X11).preserve([X5]));
            });
            let terms = [before.x[3], 1000, before.sp, 10, before.x[10], before.x[11]];
            assert_eq!(
                after.x[0],
                terms.into_iter().fold(0, u64::wrapping_add),
                "{holder}"
            );
            after.assert_is(
                &before,
                (VOLATILE | ALL_VECTORS).with(holder).without(X5),
                &holder,
            );
        });
    }
}

#[test]
fn the_second_stack_and_scratch_registers_on_loan_outlast_a_call() {
    for (pointer, pushes) in [(X28, 1), (X28, 2), (X9, 1)] {
        check(1, State::any(), |before| {
            let work = |masm: &mut MacroAssembler| {
                masm.mov(X1, SP);
                masm.and(X1, X1, 15);
            };
            let after = run(&before, RegList::from([X0, X1]), work, |masm, callee| {
                masm.switch_stack_pointer(pointer);
                masm.push_times(X3, pushes);
                let acquired = (masm.scratch(), masm.scratch(), masm.vector_scratch());
                masm.call_c(
                    &CCall::new(callee)
                        .arg(pointer.at(0))
                        .result(X20)
                        .result(X21),
                );
                masm.release(acquired.0);
                masm.release(acquired.1);
                masm.release_vector(acquired.2);
                masm.pop(X22);
            });
            let mut expected = before.clone();
            expected.x[20..23].copy_from_slice(&[before.x[3], 0, before.x[3]]);
            expected.set(pointer, before.sp - 8 * (pushes as u64 - 1));
            expected.sp -= 16;
            let lost = (VOLATILE | ALL_VECTORS).without(pointer) - crate::SCRATCH;
            after.assert_is(&expected, lost, &pointer);
        });
    }
}

#[test]
fn a_thousand_arguments_arrive_in_order() {
    check(1, State::any(), |before| {
        let work = |masm: &mut MacroAssembler| masm.mov(X0, SP);
        let after = run(&before, RegList::from([X0]), work, |masm, callee| {
            masm.call_c(&(0..1008).fold(CCall::new(callee), |call, number: i64| call.arg(number)));
        });
        assert_eq!((after.sp, after.x[0]), (before.sp, before.sp - 8000));
        (0..1000).for_each(|slot| assert_eq!(read(after.x[0] + 8 * slot, 8), u128::from(slot + 8)));
    });
}

#[test]
fn a_rust_function_gets_its_swapped_arguments() {
    extern "C-unwind" fn subtract(a: u64, b: u64) -> u64 {
        a.wrapping_sub(b)
    }
    let address = host_function(subtract as extern "C-unwind" fn(u64, u64) -> u64);
    check(1, State::any(), |before| {
        let after = run(
            &before,
            RegList::EMPTY,
            |_| {},
            |masm, _| {
                let call = CCall::new(Absolute(address)).arg(X1).arg(X0).result(X7);
                masm.call_c(&call.preserve(RegList::from_masks(!0, !0)));
            },
        );
        let mut expected = before.clone();
        expected.x[7] = before.x[1].wrapping_sub(before.x[0]);
        after.assert_is(&expected, RegList::EMPTY, &());
    });
}
