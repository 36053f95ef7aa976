//! Invocation and the walk under each format of values.

use std::rc::Rc;

use arm64_masm::LiveRef;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::stepping::{assemble, assert_refused_at, line_of};
use crate::vm::*;

const UNTAGGED: Tagging = Tagging::new(ValueFormat::Untagged);
const JSC: Tagging = Tagging::new(ValueFormat::JAVASCRIPT_CORE);
const LUAJIT: Tagging = Tagging::new(ValueFormat::LUAJIT);
const MOVED_BY: u64 = 0x40;

/// A tagging, a marker, and what makes of an object's address a value that is no object.
type Design = (Tagging, u64, fn(u64) -> u64);

fn callee(tagging: Tagging) -> CalleeLayout {
    CalleeLayout {
        tagging,
        entry: 8,
        context: None,
        shared: None,
        parameter_count: 16,
    }
}

#[test]
fn a_collector_moves_the_objects_of_every_kind_of_frame_and_no_other_word() {
    let scaled = References::Scaled {
        base: Some(X28),
        shift: 3,
    };
    let designs: [Design; 8] = [
        (Tagging::V8, 6 << 32, |it| it),
        (Tagging::V8_COMPRESSED, 6 << 32, |it| it),
        (UNTAGGED, 1, |_| 0),
        (UNTAGGED.with_references(scaled), 1, |_| 0),
        (Tagging::new(ValueFormat::RUBY), 3, |it| it | 1),
        (JSC, 2, |it| it + (1 << 49)),
        (Tagging::new(ValueFormat::SPIDERMONKEY), 6 << 32, |it| it),
        (LUAJIT, 8, |it| it),
    ];
    for (tagging, marker, lookalike) in designs {
        let (vm, heap) = (&Vm::all()[2], Rc::new(Memory::new(64)));
        let [function, argument, local] = [0, 16, 32].map(|index| heap.address(index));
        let base = match tagging.references() {
            References::Full => 0,
            References::Cage(_) => local >> 32 << 32,
            _ => function - 8,
        };
        // Under LuaJIT's tags a function is not boxed as other references are.
        let retag = if tagging == LUAJIT { 3 << 47 } else { 0 };
        let value = |address| tagging.encode_object(address) ^ retag;
        let is_compressed = tagging.references() != References::Full;
        let mut entry = None;
        let installed = vm.install(MacroAssembler::call, |masm, stubs| {
            masm.set_tagging(tagging);
            masm.enter_vm_frame(vm.stack, Word::Constant(marker));
            let (adaptor, code) = (masm.label(), *entry.insert(masm.label()));
            let calls = InvokeLayout {
                stack: vm.stack,
                adaptor: adaptor.into(),
            };
            vm.push_values(masm, &[value(argument), lookalike(argument), 0]);
            masm.mov(X5, imm(value(function)));
            masm.invoke_function(calls, callee(tagging), Invoke::Call, X5, 3);
            masm.return_from_vm_frame(vm.stack, 0);
            masm.bind(adaptor);
            masm.arguments_adaptor_stub(vm.stack, Word::Constant(0));

            masm.bind(code);
            masm.enter_vm_frame(vm.stack, X1);
            masm.mov(X9, imm(tagging.compress(value(local), base)));
            masm.push((W9, W9));
            let slots = [
                FP.at(StackLayout::MARKER_OFFSET).into(),
                LiveRef::compressed(SP.at(4)),
            ];
            masm.stack_map(slots.into_iter().take(1 + usize::from(is_compressed)));
            call_runtime(masm, stubs);
            vm.log_memory(masm, FP, StackLayout::MARKER_OFFSET.into(), 1);
            vm.log_memory(masm, FP, StackLayout::ARGUMENTS_OFFSET.into(), 2);
            vm.log_memory(masm, SP, 0, 1);
            masm.return_from_vm_frame(vm.stack, 2);
        });
        heap.set(1, installed.locate(entry.unwrap()).pc());
        heap.set(2, 2);
        *vm.runtime.borrow_mut() = Box::new(move |vm, _| {
            let mut objects = Vec::new();
            let relocate = |object| {
                objects.push(object);
                object + MOVED_BY
            };
            // SAFETY: the walk writes only its roots.
            let write = |at, word| unsafe { write(at, word) };
            let handler = vm.get(Variable::Handlers);
            (vm.walk()
                .move_objects((tagging, base), handler, relocate, write))
            .unwrap();
            objects.sort_unstable();
            vm.note(&objects);
            0
        });
        installed.run();

        // The adaptor has a copy of the function and of the argument.
        let mut expected = vec![function, function, argument, argument];
        expected.extend(is_compressed.then_some(local));
        expected.extend([
            value(function + MOVED_BY),
            lookalike(argument),
            value(argument + MOVED_BY),
        ]);
        let half = |address| tagging.compress(value(address), base) & 0xffff_ffff;
        let listed = local + MOVED_BY * u64::from(is_compressed);
        expected.push(half(listed) << 32 | half(local));
        assert_eq!(vm.take_log(), expected, "{tagging:?}");
    }
}

#[test]
fn what_a_collector_would_misread_is_refused() {
    let stack = StackLayout::PLAIN;
    for (tagging, marker) in [
        (JSC, StackLayout::V8_STUB_MARKER),
        (UNTAGGED, Word::Constant(16)),
    ] {
        assert_refused_at("for a heap object", |masm| {
            masm.set_tagging(tagging);
            line_of!(masm.enter_vm_frame(stack, marker))
        });
    }
    assert_refused_at("pass that to `set_tagging`", |masm| {
        masm.load_tagged(UNTAGGED, X0, X1.at(0));
        line_of!(masm.enter_vm_frame(stack, StackLayout::V8_STUB_MARKER))
    });
    assemble(|masm| {
        masm.load_tagged(LUAJIT, X0, X1.at(0));
        masm.enter_vm_frame(stack, StackLayout::V8_STUB_MARKER);
    });

    let stack = StackLayout {
        context: Some(X19),
        ..stack
    };
    let callee = CalleeLayout {
        context: Some(0),
        ..callee(LUAJIT)
    };
    let calls = InvokeLayout {
        stack,
        adaptor: Absolute(0x1000).into(),
    };
    assert_refused_at("the context in a frame", |masm| {
        line_of!(masm.invoke_function(calls, callee, Invoke::Jump, X1, 0))
    });
    let builtins = BuiltinLayout {
        stack,
        callee,
        ..BuiltinLayout::V8
    };
    assert_refused_at("the context in a frame", |masm| {
        line_of!(masm.invoke_builtin(builtins, Invoke::Jump, 0))
    });
}
