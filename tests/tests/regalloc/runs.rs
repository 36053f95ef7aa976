//! Long stretches of one-word instructions, which the allocator takes in runs.

use arm64_disasm::Mnemonic;
use arm64_masm::asm::ErrorKind;
use arm64_regalloc::prelude::*;
use arm64_tests::machine::{install, target};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::pools::{POOLS, Pool};
use crate::{builder, finish, instruction_at, marked};

const KINDS: u8 = 16;
const CELLS: usize = 8;
const ROUNDS: i64 = 2;

/// A kind of instruction, the values that it names, and a small number.
type Step = (u8, [usize; 4], u8);

#[derive(Clone, Debug)]
struct Plan {
    values: usize,
    steps: Vec<Step>,
    pool: Pool,
    is_loop: bool,
}

fn plans() -> impl Strategy<Value = Plan> {
    let steps = vec((0..KINDS, any::<[usize; 4]>(), any::<u8>()), 0..250);
    let parts = (
        select(&[2, 5, 30, 150]),
        steps,
        select(&POOLS),
        any::<bool>(),
    );
    parts.prop_map(|(values, steps, pool, is_loop)| Plan {
        values,
        steps,
        pool,
        is_loop,
    })
}

/// The result for `argument`.
fn model(plan: &Plan, argument: u64) -> u64 {
    let mut x = Vec::from_iter((0..plan.values as u64).map(|index| argument.wrapping_add(index)));
    let (mut cells, mut float) = ([argument; CELLS], argument);
    for _ in 0..if plan.is_loop { ROUNDS } else { 1 } {
        for &(kind, names, number) in &plan.steps {
            let [d, a, b, c] = names.map(|name| name % plan.values);
            let (a, b, c, cell) = (x[a], x[b], x[c], usize::from(number) % CELLS);
            match kind {
                0 | 14 => x[d] = a.wrapping_add(b),
                1 => x[d] = x[d].wrapping_sub(a << (number % 64)),
                2 => x[d] = a.wrapping_mul(b).wrapping_add(c),
                3 => x[d] = (a as u32 ^ b as u32).into(),
                4 => x[d] = number.into(),
                5 => x[d] = a.wrapping_add(b as i32 as u64),
                6 => x[d] = if a < b { c } else { x[d] },
                7 => cells[cell] = a,
                8 | 15 => x[d] = cells[cell],
                9 => x[d] = cells[a as usize % CELLS],
                10 => x[d] = !a,
                11 => cells[cell] = std::mem::replace(&mut float, cells[(cell + 1) % CELLS]),
                12 => x[d] = a.wrapping_add(x[d]),
                _ => x[d] = (a ^ b).wrapping_sub(c),
            }
        }
    }
    let mix = |sum: u64, value: &u64| sum.wrapping_mul(3).wrapping_add(*value);
    x.iter().chain(&cells).fold(0, mix)
}

/// The marks have the indices of their steps.
fn write(plan: &Plan, annotates: bool) -> Code {
    let mut f = builder(1);
    plan.pool.apply(&mut f);
    f.set_annotations(annotates);
    let (argument, slot, cells) = (f.argument(0), f.stack_slot(8 * CELLS), f.new_x());
    let x = Vec::from_iter((0..plan.values).map(|_| f.new_x()));
    let (float, rounds, reused, again) = (f.new_d(), f.new_x(), f.new_x(), f.label());
    let trap = f.trap_stub(TrapStub::brk(1));
    f.add(cells, slot, 0);
    (0..CELLS as i64).for_each(|cell| f.str(argument, cells.at(8 * cell)));
    (x.iter().zip(0..)).for_each(|(&value, index)| f.add(value, argument, index));
    f.ldr(float, cells.at(0));
    f.mov(rounds, ROUNDS);
    if plan.is_loop {
        f.bind(again);
    }
    for (&(kind, names, number), tag) in plan.steps.iter().zip(0..) {
        let [d, a, b, c] = names.map(|name| x[name % plan.values]);
        let cell = |index: u8| cells.at(8 * (i64::from(index) % CELLS as i64));
        match kind {
            0 => f.add(d, a, b),
            1 => f.sub(d, d, a.lsl(number % 64)),
            2 => f.madd(d, a, b, c),
            3 => f.eor(d.w(), a.w(), b.w()),
            4 => f.mov(d, i64::from(number)),
            5 => f.add(d, a, b.w().sxtw()),
            6 => {
                f.cmp(a, b);
                f.csel(d, c, d, Cond::Lo);
            }
            7 => f.str(a, cell(number)),
            8 => f.ldr(d, cell(number)),
            9 => {
                f.and(reused, a, CELLS as i64 - 1);
                f.ldr(d, slot.at(reused.lsl(3)));
            }
            10 => f.mvn(d, a),
            11 => {
                f.str(float, cell(number));
                f.ldr(float, cell(number.wrapping_add(1)));
            }
            12 => {
                let list = f.list([d]);
                f.add(list, a, d);
            }
            13 => {
                let temporary = f.new_x();
                f.eor(temporary, a, b);
                f.sub(d, temporary, c);
            }
            14 => {
                f.mark(tag);
                f.adds(d, a, b);
            }
            _ => {
                f.trap_site(trap);
                f.ldrsw(reused, cell(number));
                f.ldr(d, cell(number));
            }
        }
    }
    if plan.is_loop {
        f.sub(rounds, rounds, 1);
        f.cbnz(rounds, again);
    }
    let sum = f.new_x();
    f.mov(sum, 0);
    for index in 0..plan.values + CELLS {
        if let Some(cell) = index.checked_sub(plan.values) {
            f.ldr(reused, cells.at(8 * cell as i64));
        }
        f.add(sum, sum, sum.lsl(1));
        f.add(sum, sum, *x.get(index).unwrap_or(&reused));
    }
    f.return_value(sum);
    finish(&mut f)
}

#[test]
fn long_runs_equal_their_model_and_keep_their_notes() {
    check(150, (plans(), any::<u64>()), |(plan, argument)| {
        let code = write(&plan, false);
        // SAFETY: it has this type, and accesses only its own frame.
        let result = unsafe { install(&code).call::<u64>((argument,)) };
        assert_eq!(result.unwrap(), model(&plan, argument));
        assert_eq!(write(&plan, true).bytes(), code.bytes());

        let mnemonic_at = |offset| instruction_at(&code, offset).mnemonic();
        for (_, tag) in plan.steps.iter().zip(0..).filter(|(step, _)| step.0 == 14) {
            assert_eq!(mnemonic_at(marked(&code, tag)), Mnemonic::Adds);
        }
        let sites = Vec::from_iter(code.trap_sites().iter().map(|it| mnemonic_at(it.offset())));
        let loads = plan.steps.iter().filter(|step| step.0 == 15).count();
        assert_eq!(sites, vec![Mnemonic::Ldrsw; loads]);
    });
}

#[test]
fn spill_slots_beyond_the_reach_of_an_offset_keep_their_values() {
    let plan = Plan {
        values: 5000,
        steps: Vec::from_iter((0..64).map(|it| (it as u8 % 14, [4999 - it, it, 4500, 77 * it], 9))),
        pool: Pool::ARGUMENTS,
        is_loop: true,
    };
    // Annotated code takes its spills from the macro assembler.
    for annotates in [false, true] {
        // SAFETY: it has this type, and accesses only its own frame.
        let result = unsafe { install(&write(&plan, annotates)).call::<u64>((12345_u64,)) };
        assert_eq!(result.unwrap(), model(&plan, 12345));
    }
}

#[test]
fn an_error_in_a_run_has_the_line_of_its_own_instruction() {
    let line_of = |allocatable: &[XReg], is_set: bool| {
        let mut f = FunctionBuilder::new(target(), Signature::new([], CType::Void));
        f.set_allocatable(RegList::from_iter(allocatable.iter().copied()));
        let [a, b, c] = [f.new_x(), f.new_x(), f.new_x()];
        f.mov(a, 1);
        f.mov(b, 2);
        f.mov(if is_set { c } else { b }, 3);
        f.madd(a, a, b, c);
        let expected = line!() - 1;
        f.add(a, a, c);
        f.return_value(());
        let error = f.finish().unwrap_err();
        assert_eq!(error.location().line(), expected, "{error}");
        error.kind()
    };
    assert_eq!(line_of(&[X0, X1], true), ErrorKind::TooFewRegisters);
    assert_eq!(line_of(&[X0, X1, X2], false), ErrorKind::UnsetRegister);
}

#[test]
fn the_listing_has_the_words_of_a_run_that_is_still_open() {
    let mut f = builder(1);
    let (x, y) = (f.argument(0), f.new_x());
    f.add(y, x, x.lsl(2));
    f.mark(7);
    f.str(y.w(), x.at(12));
    let expected = "    add %x1, %x0, %x0, lsl #2\n    mark 7\n    str %w1, [%x0, #12]\n";
    assert!(f.to_string().ends_with(expected), "{f}");
}
