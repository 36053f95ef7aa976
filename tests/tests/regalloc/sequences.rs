//! Nothing comes between instructions that must stay together, and registers that a function names
//! or reserves are left to it.

use arm64_disasm::{Listing, Mnemonic};
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{Program, State, install, target};
use arm64_tests::property::check;
use proptest::prelude::*;
use proptest::sample::select;

use crate::every_row::every_feature;
use crate::pools::{POOLS, Pool};
use crate::{add_all, builder, finish, instruction_at, marked, multiples};

fn unary() -> Signature {
    Signature::new([CType::I64], CType::I64)
}

/// The mnemonics from the mark 1 on.
fn after_mark(code: &Code, count: usize) -> Vec<Mnemonic> {
    let offsets = (marked(code, 1)..).step_by(4).take(count);
    offsets
        .map(|offset| instruction_at(code, offset).mnemonic())
        .collect()
}

#[test]
fn an_exclusive_loop_has_only_its_own_instructions() {
    use Mnemonic::{Add, Cbnz, Cbz, Ldaxr, Stlxr};
    let inputs = (select(&POOLS), 0..12_i64, any::<[bool; 4]>(), 0..2_u64);
    check(
        60,
        inputs,
        |(pool, count, [may_leave, is_cold, is_in_loop, calls], first)| {
            let mut f = builder(1);
            pool.apply(&mut f);
            let (address, [old, step, turns], status) =
                (f.argument(0), [(); 3].map(|()| f.new_x()), f.new_w());
            let [outer, again, done, back] = [(); 4].map(|()| f.label());
            f.mov(step, 5);
            f.mov(turns, if is_in_loop { 2 } else { 1 });
            let values = multiples(&mut f, step, count);
            f.bind(outer);
            if calls {
                f.call(
                    Absolute(crate::conventions::callee(0)),
                    Signature::new([], CType::Void),
                    (),
                    (),
                );
            }
            // These are used far more, and so get the registers where they can.
            for _ in 0..4 {
                values.iter().for_each(|&value| f.add(value, value, 1));
            }
            let cold = is_cold.then(|| f.begin_cold());
            f.bind(again);
            f.mark(1);
            f.ldaxr(old, address.at(0));
            if may_leave {
                f.cbz(old, done);
            }
            f.add(old, old, step);
            f.stlxr(status, old, address.at(0));
            f.cbnz(status, again);
            f.bind(done);
            f.b(back);
            if let Some(cold) = cold {
                f.end_cold(cold);
                f.b(again);
            }
            f.bind(back);
            f.sub(turns, turns, 1);
            f.cbnz(turns, outer);
            add_all(&mut f, old, &values);
            f.return_value(old);

            let code = finish(&mut f);
            let mut expected = vec![Ldaxr, Cbz, Add, Stlxr, Cbnz];
            expected.retain(|&it| may_leave || it != Cbz);
            let (start, listing) = (marked(&code, 1), Listing::new(&code));
            assert_eq!(after_mark(&code, expected.len()), expected, "{listing}");
            let retry = start + 4 * expected.len() - 4;
            let target = instruction_at(&code, retry).branch_target(retry as u64);
            assert_eq!(target, Some(start as u64), "{listing}");

            let (mut word, turns) = (first, 1 + u64::from(is_in_loop));
            // SAFETY: it has this type, and touches only the word.
            let sum: u64 = unsafe { install(&code).call((&raw mut word,)) }.unwrap();
            let last = if may_leave && first == 0 {
                0
            } else {
                first + 5 * turns
            };
            let others = (1..=count as u64).map(|factor| 5 * factor + 4 * turns);
            assert_eq!((word, sum), (last, last + others.sum::<u64>()));
        },
    );
}

#[test]
fn an_exclusive_loop_that_needs_too_many_registers_is_an_error() {
    let mut f = builder(1);
    Pool::ARGUMENTS.apply(&mut f);
    let (address, old, status, again) = (f.argument(0), f.new_x(), f.new_w(), f.label());
    let values = multiples(&mut f, address, 4);
    f.bind(again);
    f.ldxr(old, address.at(0));
    add_all(&mut f, old, &values);
    f.stxr(status, old, address.at(0));
    f.cbnz(status, again);
    f.return_value(old);
    let error = f.finish().unwrap_err();
    assert!(
        error.message().contains("exclusive") && error.location().file() == file!(),
        "{error}"
    );
}

#[test]
fn a_memory_copy_stays_whole() {
    let mut f = FunctionBuilder::new(every_feature(), unary());
    Pool::CALLEE_SAVED.apply(&mut f);
    let x = f.argument(0);
    let values = multiples(&mut f, x, 10);
    let (to, from, len) = (
        values[0].advancing(),
        values[1].advancing(),
        values[2].updated(),
    );
    add_all(&mut f, x, &values[3..]);
    f.mark(1);
    f.cpyp(to, from, len);
    f.comment("between");
    f.cpym(to, from, len);
    f.cpye(to, from, len);
    add_all(&mut f, x, &values);
    f.return_value(x);
    let (code, expected) = (
        finish(&mut f),
        [Mnemonic::Cpyp, Mnemonic::Cpym, Mnemonic::Cpye],
    );
    assert_eq!(after_mark(&code, 3), expected);
    let [first, second, third] = [0, 4, 8].map(|at| instruction_at(&code, marked(&code, 1) + at));
    assert!(first.operands() == second.operands() && first.operands() == third.operands());
}

#[test]
fn nothing_comes_after_movprfx() {
    let mut f = FunctionBuilder::new(every_feature(), unary());
    Pool::ARGUMENTS.apply(&mut f);
    let (x, all, sum) = (f.argument(0), f.new_p(), f.new_z());
    f.ptrue(all.s());
    let vectors = [(); 9].map(|()| f.new_z());
    vectors.iter().for_each(|it| f.ldr(*it, x.at(0)));
    f.mark(1);
    f.movprfx(sum, vectors[0]);
    f.mla_sve(sum.s(), all.merging(), vectors[1].s(), vectors[2].s());
    vectors
        .iter()
        .rev()
        .chain([&sum])
        .for_each(|it| f.str(*it, x.at(0)));
    f.return_value(x);
    assert_eq!(
        after_mark(&finish(&mut f), 2),
        [Mnemonic::Movprfx, Mnemonic::Mla]
    );
}

#[test]
fn a_reserved_register_keeps_what_the_function_writes() {
    // One that the convention preserves beyond C's, one that C preserves, and one that neither does.
    for reserved in [X9, X20, X10] {
        let convention = Convention::new().preserves([X9, X20]);
        let mut f = FunctionBuilder::new(target(), convention.function([], []));
        f.reserve([reserved]);
        f.add(reserved, reserved, 1);
        f.return_value(());
        let function = install(&finish(&mut f));
        let program = Program::new(|masm| {
            masm.set_has_frame(true);
            masm.call(Absolute(function.address()));
        });
        let before = State::distinct();
        // SAFETY: the function touches only its frame.
        let after = unsafe { program.run(&before) };
        assert_eq!(after.get(reserved), before.get(reserved) + 1, "{reserved}");
    }
}

#[test]
fn a_callee_may_be_in_a_register_that_the_call_sets() {
    let convention = Convention::new().preserves([X9]);
    let unary = convention.function([CType::I64], [CType::I64]);
    let mut asm = Assembler::new(target());
    asm.bti(Bti::C);
    asm.add(X0, X0, 1);
    asm.ret();
    let callee = install(&asm.finish().unwrap());
    // One is for the argument, and a tail call restores the other.
    for register in [X0, X9] {
        let mut f = FunctionBuilder::new(target(), &unary);
        f.set_landing_pad(true);
        let x = f.argument(0);
        f.mov(register, imm(callee.address()));
        f.call(register, &unary, x, x);
        f.mov(register, imm(callee.address()));
        f.tail_call(register, &unary, x);
        let function = install(&finish(&mut f));
        let program = Program::new(|masm| {
            masm.set_has_frame(true);
            masm.call(Absolute(function.address()));
        });
        let before = State::distinct();
        // SAFETY: the functions touch only a frame.
        let after = unsafe { program.run(&before) };
        assert_eq!([after.x[0], after.x[9]], [before.x[0] + 2, before.x[9]]);
    }
}

#[test]
fn a_function_that_writes_x30_still_returns() {
    let mut f = builder(1);
    f.add(LR, f.argument(0), 1);
    f.return_value(LR);
    // SAFETY: it has this type, and touches only its frame.
    let result = unsafe { install(&finish(&mut f)).call::<u64>((4_u64,)) };
    assert_eq!(result.unwrap(), 5);
}
