use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::*;

const CODE_OBJECT: u64 = 0xc0de_0001;

/// Each kind, with the numbers of its registers by rising address, and the words of each.
fn kinds() -> [(SavedFloats, Vec<usize>, u64); 3] {
    [
        (SavedFloats::None, vec![], 0),
        (SavedFloats::Doubles, (0..8).chain(16..32).collect(), 1),
        (SavedFloats::Vectors, (0..32).collect(), 2),
    ]
}

#[test]
fn a_frame_is_as_drawn_and_entering_keeps_every_other_register() {
    for vm in &Vm::all() {
        for (floats, numbers, words) in kinds() {
            for extra in [0, 1, 2, 3, 200, 1500, 4001] {
                let frame = ExitFrame::new().saving(floats).extra_words(extra);
                let saved = words * numbers.len() as u64;
                let (before, after) = vm.run(|masm| {
                    masm.enter_exit_frame(
                        vm.exits(),
                        frame.code_object(Word::Constant(CODE_OBJECT)),
                    );
                    assert_eq!(masm.stack_pointer(), SP);
                    vm.log_memory(masm, FP, -16 - 8 * saved as i64, saved + 4);
                });

                let fp = before.get(vm.pointer()) - 16;
                let lowest = fp - 16 - 8 * saved - 8 * (extra as u64 + 1);
                let mut expected = before.clone();
                expected.set(FP, fp);
                expected.set(vm.pointer(), lowest);
                expected.sp = lowest & !15;
                after.assert_is(&expected, SCRATCH, &(vm, frame));

                let halves = |&n: &usize| [before.v[n] as u64, (before.v[n] >> 64) as u64];
                let floats = numbers
                    .iter()
                    .flat_map(|n| halves(n).into_iter().take(words as usize));
                let head = [CODE_OBJECT, after.sp + 8, before.get(FP), before.get(LR)];
                assert_eq!(
                    vm.take_log(),
                    floats.chain(head).collect::<Vec<_>>(),
                    "{vm:?} {frame:?}"
                );
                assert_eq!(vm.get(Variable::TopFrame), fp);
                assert_eq!(vm.get(Variable::SavedContext), vm.context(&before));
            }
        }
    }
}

#[test]
fn saved_registers_and_extra_words_outlast_a_callee_that_overwrites_all_it_may() {
    for vm in &Vm::all() {
        for (floats, numbers, words) in kinds() {
            for extra in 0..4 {
                let frame = ExitFrame::new().saving(floats).extra_words(extra);
                let (before, after) = vm.run(|masm| {
                    let callee = vandal(masm);
                    masm.push((X21, X22));
                    masm.enter_exit_frame(vm.exits(), frame);
                    for slot in 0..=extra {
                        masm.poke(X23, 8 * slot);
                    }
                    masm.call(callee);
                    vm.log_memory(masm, SP, ExitFrame::EXTRA_OFFSET as i64, extra as u64);
                    masm.leave_exit_frame(vm.exits(), frame);
                    assert_eq!(masm.stack_pointer(), vm.pointer());
                    masm.pop((X22, X21));
                    // A program does not report this half.
                    masm.fmov(X1, D30.lane(1));
                });

                assert_eq!(vm.take_log(), vec![before.get(X23); extra]);
                assert_eq!(after.get(X0) as i64, -0x5a5b, "the result is kept");
                vm.assert_registers(&after, &before, VOLATILE.without(LR));
                for number in 0..32 {
                    let (now, then) = (after.v[number], before.v[number]);
                    let is_kept = numbers.contains(&number) || (8..16).contains(&number);
                    let upper = if number == 30 {
                        after.get(X1)
                    } else {
                        (now >> 64) as u64
                    };
                    assert_eq!(now as u64 == then as u64, is_kept, "d{number} {frame:?}");
                    assert!(
                        words < 2 || upper == (then >> 64) as u64,
                        "v{number} {vm:?}"
                    );
                }
                assert_eq!(vm.get(Variable::TopFrame), 0);
            }
        }
    }
}

#[test]
fn leaving_keeps_the_flags_and_reloads_the_context_unless_told_not_to() {
    for vm in Vm::all().iter().filter(|vm| vm.stack.context.is_some()) {
        for (reloads, is_debug) in [(true, false), (true, true), (false, false)] {
            let frame = ExitFrame::new().reloading_context(reloads);
            let (before, after) = vm.run(|masm| {
                masm.set_debug_code(is_debug);
                masm.enter_exit_frame(vm.exits(), frame);
                masm.store_word(X5, vm.address(Variable::SavedContext));
                masm.leave_exit_frame(vm.exits(), frame);
            });
            let mut expected = before.clone();
            if reloads {
                expected.set(vm.stack.context.unwrap(), before.get(X5));
            }
            vm.assert_kept(&after, &expected, RegList::EMPTY);
            assert_eq!(
                vm.get(Variable::SavedContext),
                if is_debug { 0 } else { before.get(X5) }
            );
        }
    }
}

#[test]
fn frames_nest_and_each_restores_its_own_floats() {
    let outer = ExitFrame::new().saving(SavedFloats::Vectors).extra_words(1);
    let inner = ExitFrame::new().saving(SavedFloats::Doubles).extra_words(2);
    for vm in &Vm::all() {
        let (before, after) = vm.run(|masm| {
            let callee = vandal(masm);
            masm.with_exit_frame(vm.exits(), outer, |masm| {
                masm.poke(X21, ExitFrame::EXTRA_OFFSET);
                masm.fmov(D3, X22);
                masm.switch_stack_pointer(vm.pointer());
                masm.with_exit_frame(vm.exits(), inner, |masm| masm.call(callee));
                masm.switch_stack_pointer(SP);
                vm.log_memory(masm, SP, ExitFrame::EXTRA_OFFSET as i64, 1);
                vm.log_with(masm, |masm, rd| masm.fmov(rd, D3));
            });
        });
        assert_eq!(vm.take_log(), [before.get(X21), before.get(X22)]);
        vm.assert_registers(
            &after,
            &before,
            RegList::from_masks(VOLATILE.general_mask(), 0),
        );
    }
}

#[test]
fn a_throw_from_inside_abandons_the_frame() {
    for vm in &Vm::all() {
        let (before, after) = vm.run(|masm| {
            let caught = masm.label();
            masm.enter_vm_frame(vm.stack, X1);
            masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
            masm.enter_exit_frame(vm.exits(), ExitFrame::new().extra_words(3));
            masm.throw(vm.handlers());
            masm.set_stack_pointer(vm.pointer());
            masm.bind(caught);
            vm.log(masm, vm.pointer());
            masm.leave_vm_frame(vm.stack);
        });
        assert_eq!(vm.take_log(), [before.get(vm.pointer()) - 32]);
        vm.assert_registers(&after, &before, RegList::EMPTY);
    }
}

#[test]
fn floats_can_be_preserved_in_a_frame_of_the_vm_s_own() {
    for vm in &Vm::all() {
        let (before, after) = vm.run(|masm| {
            let callee = vandal(masm);
            masm.enter_vm_frame(vm.stack, X1);
            masm.preserve_exit_frame_floats(SavedFloats::Vectors);
            masm.call(callee);
            masm.restore_exit_frame_floats(SavedFloats::Vectors);
            vm.log(masm, vm.pointer());
            masm.leave_vm_frame(vm.stack);
        });
        assert_eq!(vm.take_log(), [before.get(vm.pointer()) - 32 - 512]);
        vm.assert_registers(&after, &before, RegList::from_masks(0x7ffff, 0));
    }
}
