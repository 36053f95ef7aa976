//! Reference counts.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use super::designs;
use crate::barrier::reporting_stub;
use crate::vm::each_vm;

#[test]
fn only_the_count_of_a_mortal_heap_object_changes() {
    each_vm(|vm| {
        let object = vm.reserve(2048, 16);
        for design in designs() {
            let counts = RefCounts {
                tagging: design.tagging,
                count: vm.pick([0, 8, 240]),
                width: vm.pick([Width::W32, Width::W64, Width::W64]),
                immortal_bit: vm.pick([Some(31), Some(40), None]),
            };
            let retain = vm.straight(|masm| masm.retain_value(counts, X1, SmiCheck::Needed));
            let jump = vm.probe(|masm, was_last| {
                masm.release_value_or_jump(counts, X1, SmiCheck::Needed, was_last);
            });
            let release = vm.straight(|masm| {
                let stub = reporting_stub(masm);
                masm.mark(1);
                masm.release_value(counts, stub, X1, SmiCheck::Needed);
            });
            for &immediate in design.immediates {
                for probe in [&retain, &jump, &release] {
                    probe.with([(X1, immediate)]).falls_through();
                }
            }

            let (field, input) = (
                object + u64::from(counts.count),
                [(X1, design.value(object))],
            );
            // What follows a narrow count must stay.
            let beside = vm.pick([0x1234 << 32, 0, 0]);
            let high = 1_u64 << counts.immortal_bit.unwrap_or(32);
            for count in [1, 2, high - 1, high, high + 1, 2 * high - 1] {
                vm.write(field, beside | count);
                let step = u64::from(counts.immortal_bit.is_none() || count < high);
                let (more, fewer) = (beside | (count + step), beside | (count - step));
                retain.with(input).writes(field, more).falls_through();
                jump.with(input)
                    .writes(field, fewer)
                    .branches_if(count == 1);
                let mut run = release.with(input).writes(field, fewer);
                if count == 1 {
                    run = run
                        .gives(X10, design.reference(object))
                        .gives(X12, 0)
                        .clobbers(X11);
                }
                run.falls_through();
            }
            vm.write(field, beside);
            jump.with(input).fails_assertion("released more often");
        }
    });
}
