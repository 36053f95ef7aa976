use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::*;

#[test]
fn frames_are_as_drawn_and_leaving_undoes_them() {
    for vm in &Vm::all() {
        let undefined = vm.word(Variable::Undefined);
        let markers = [
            (X1.into(), vm.state().get(X1)),
            (StackLayout::V8_STUB_MARKER, 6 << 32),
            (undefined, UNDEFINED),
        ];
        for (marker, value) in markers {
            for is_internal in [false, true] {
                let below = if is_internal { vm.padded(1) } else { 0 };
                let (before, after) = vm.run(|masm| {
                    match is_internal {
                        true => masm.enter_internal_frame(vm.stack, marker, X2.into()),
                        false => masm.enter_vm_frame(vm.stack, marker),
                    }
                    assert!(masm.has_frame());
                    vm.log(masm, FP);
                    vm.log_memory(masm, vm.pointer(), 0, 4 + below / 8);
                    masm.mov(LR, 0);
                    masm.claim(24);
                    masm.leave_vm_frame(vm.stack);
                    assert!(!masm.has_frame());
                });
                let mut expected = vec![before.get(vm.pointer()) - 16];
                expected.extend(&[0, before.get(X2)][2 - below as usize / 8..]);
                expected.extend([value, vm.context(&before), before.get(FP), before.get(LR)]);
                assert_eq!(vm.take_log(), expected, "{vm:?}");
                vm.assert_kept(&after, &before, RegList::EMPTY);
            }
        }
    }
}

#[test]
fn returning_drops_the_arguments_and_the_receiver() {
    for vm in &Vm::all() {
        for count in [0, 1, 2, 3, 5001] {
            for source in [Source::from(count), X5.into(), W6.into()] {
                let (before, after) = vm.run(|masm| {
                    let function = aside(masm, |masm| {
                        masm.enter_vm_frame(vm.stack, X1);
                        masm.return_from_vm_frame(vm.stack, source);
                        assert!(masm.has_frame());
                    });
                    masm.mov(X5, count);
                    masm.mov(X6, count - (1 << 40));
                    masm.claim(8 * (count + i64::from(vm.stack.has_receiver)));
                    masm.call(function);
                });
                vm.assert_kept(&after, &before, RegList::from([X5, X6, LR]));
            }
        }
    }
}

#[test]
fn a_small_integer_counts_what_is_claimed_and_dropped() {
    for vm in &Vm::all() {
        for format in [
            SmiFormat::Upper32,
            SmiFormat::Shifted31,
            SmiFormat::Shifted63,
        ] {
            for (count, unit) in [(0_usize, 8), (3, 8), (4, 8), (5, 1), (3, 32)] {
                let (before, after) = vm.run(|masm| {
                    masm.mov_smi(format, X3, count as i64);
                    masm.claim_by_smi(format, X3, unit);
                    vm.log(masm, vm.pointer());
                    masm.drop_by_smi(format, X3, unit);
                });
                let bytes = vm.padded(((count * unit) as u64).div_ceil(8));
                assert_eq!(vm.take_log(), [before.get(vm.pointer()) - bytes]);
                let mut expected = before;
                expected.set(X3, format.encode(count as i64).unwrap());
                vm.assert_kept(&after, &expected, RegList::EMPTY);
            }
        }
    }
}
