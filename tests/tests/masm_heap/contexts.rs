//! Scope chains, realms and access checks.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::{Vm, each_vm, field};

pub fn globals(vm: &Vm) -> GlobalLayout {
    let contexts = ContextLayout {
        tagging: vm.tagging(),
        register: vm.pick([X27, X9, X20]),
        first_slot: vm.at(16),
        previous: vm.pick([1, 0, 7]),
    };
    let layout = GlobalLayout {
        contexts,
        global_object: vm.pick([3, 1, 2]),
        native_context: vm.at(32),
        global_context: vm.at(40),
    };
    vm.preset(layout, GlobalLayout::V8)
}

/// A context with `value` in slot `index`.
pub fn context(vm: &Vm, index: u16, value: u64) -> u64 {
    vm.object_with(&[(vm.at(16) + 8 * u32::from(index), value)])
}

/// A context whose global object has these native and global contexts.
pub fn context_in_realm(vm: &Vm, native: u64, global: u64) -> u64 {
    let layout = globals(vm);
    let object = vm.object_with(&[
        (layout.native_context, native),
        (layout.global_context, global),
    ]);
    context(vm, layout.global_object, object)
}

#[test]
fn an_outer_context_is_reached_at_its_depth() {
    each_vm(|vm| {
        let contexts = globals(&vm).contexts;
        let mut chain = vec![vm.blob()];
        for _ in 0..3 {
            chain.insert(0, context(&vm, contexts.previous, chain[0]));
        }
        for (depth, &expected) in (0..).zip(&chain) {
            for rd in [X0, contexts.register] {
                vm.straight(|masm| masm.load_context(contexts, rd, depth))
                    .with([(contexts.register, chain[0])])
                    .gives(rd, expected)
                    .keeps_flags()
                    .falls_through();
            }
        }
    });
}

#[test]
fn a_realm_has_a_native_and_a_global_context() {
    each_vm(|vm| {
        let layout = globals(&vm);
        let current = [(
            layout.contexts.register,
            context_in_realm(&vm, context(&vm, 40, 111), context(&vm, 40, 222)),
        )];
        vm.straight(|masm| masm.load_native_context_slot(layout, X0, 40))
            .with(current)
            .gives(X0, 111)
            .keeps_flags()
            .falls_through();
        vm.straight(|masm| masm.load_global_context_slot(layout, X0, 40))
            .with(current)
            .gives(X0, 222)
            .keeps_flags()
            .falls_through();
    });
}

#[test]
fn access_needs_the_same_realm_or_the_same_token() {
    each_vm(|vm| {
        let layout = AccessCheckLayout {
            globals: globals(&vm),
            frame_context: vm.pick([-8, 16, -512]),
            proxy_native_context: vm.at(24),
            security_token: vm.pick([5, 40, 9]),
        };
        let layout = vm.preset(layout, AccessCheckLayout::V8);
        let [ours, friend, foreign] =
            [7, 7, 8].map(|token| context(&vm, layout.security_token, token));
        let with_token = |token| context(&vm, layout.security_token, token);
        let frame = field(vm.blob(), 768);
        vm.write(
            frame.wrapping_add_signed(layout.frame_context.into()),
            context_in_realm(&vm, ours, foreign),
        );
        let probe = vm.probe(|masm, denied| masm.check_global_proxy_access(layout, X1, denied));
        for theirs in [ours, friend, foreign] {
            let proxy = vm.object_with(&[(layout.proxy_native_context, theirs)]);
            probe
                .with([(X1, proxy), (X29, frame)])
                .branches_if(theirs == foreign);
        }
        for (own, other, is_same) in [
            (vm.loose_smi(-5), vm.loose_smi(-5), true),
            (vm.loose_smi(-5), vm.loose_smi(5), false),
            (7, 7 | 1 << 40, false),
        ] {
            let slot = layout.globals.contexts.slot_offset(layout.security_token);
            vm.set(ours, slot, own);
            let proxy = vm.object_with(&[(layout.proxy_native_context, with_token(other))]);
            probe
                .with([(X1, proxy), (X29, frame)])
                .branches_if(!is_same);
        }
    });
}
