use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_masm::{CALL_SIZE, Callee};

use crate::vm::*;

const RECEIVER: u64 = 0x7415;
/// x0 to x3, the adaptor's x9 to x13, and x30.
const CHANGED: RegList = RegList::from_masks(0b1111 | 0b11111 << 9 | 1 << 30, 0);

/// The receiver, if there is one, and `count` arguments, of which the first `given` are numbers.
fn arguments(vm: &Vm, given: u64, count: u64) -> Vec<u64> {
    let values = (0..count).map(|index| {
        if index < given {
            100 + index
        } else {
            UNDEFINED
        }
    });
    vm.stack
        .has_receiver
        .then_some(RECEIVER)
        .into_iter()
        .chain(values)
        .collect()
}

/// A function of `count` parameters that logs x0, x1 and its stack, padding included.
fn callee(vm: &Vm, masm: &mut MacroAssembler, count: u64) -> Label {
    aside(masm, |masm| {
        masm.bti(Bti::C);
        masm.enter_vm_frame(vm.stack, X1);
        vm.log(masm, X0);
        vm.log(masm, X1);
        let words = vm.padded(count + u64::from(vm.stack.has_receiver)) / 8;
        vm.log_memory(masm, FP, StackLayout::ARGUMENTS_OFFSET.into(), words);
        masm.mov(X0, 42);
        masm.return_from_vm_frame(vm.stack, imm(count));
    })
}

fn expected_log(vm: &Vm, function: u64, actual: u64, seen: u64) -> Vec<u64> {
    let mut stack: Vec<_> = arguments(vm, actual, seen).into_iter().rev().collect();
    stack.resize(vm.padded(stack.len() as u64) as usize / 8, 0);
    [vec![actual, function], stack].concat()
}

/// Emits `invoke` so that it comes back here either way, and logs nothing else.
fn come_back(masm: &mut MacroAssembler, how: Invoke, invoke: impl FnOnce(&mut MacroAssembler)) {
    let back = masm.label();
    if how == Invoke::Jump {
        masm.adr(LR, back);
    }
    masm.mark(1);
    invoke(masm);
    if how == Invoke::Jump {
        masm.unreachable();
    }
    masm.bind(back);
}

/// The counts that are given and expected, where `None` is any.
fn counts() -> impl Iterator<Item = (u64, Option<u64>)> {
    [(0, 0), (2, 2), (0, 1), (1, 0), (1, 4), (2, 3), (5, 2)]
        .map(|(actual, expected)| (actual, Some(expected)))
        .into_iter()
        .chain([(3, None)])
}

#[test]
fn code_gets_as_many_arguments_as_it_expects_however_the_counts_are_given() {
    for vm in &Vm::all() {
        for (actual, expected) in counts() {
            let known = expected.map_or(ParameterCount::Any, |count| {
                ParameterCount::Constant(count as usize)
            });
            let forms = [
                (Invoke::Call, X3, known, Source::from(imm(actual))),
                (Invoke::Jump, X14, known, imm(actual).into()),
                (Invoke::Call, X14, known, W15.into()),
                (Invoke::Jump, X3, ParameterCount::Register(X2), X0.into()),
                (
                    Invoke::Call,
                    X14,
                    ParameterCount::Register(X9),
                    imm(actual).into(),
                ),
            ];
            for (how, entry, parameters, count) in forms {
                let seen = expected.unwrap_or(actual);
                let program = vm.program(|masm| {
                    let (calls, code) = (vm.invocations(masm), callee(vm, masm, seen));
                    vm.push_values(masm, &arguments(vm, actual, actual));
                    masm.adr(entry, code);
                    if let ParameterCount::Register(register) = parameters {
                        masm.mov(register, expected.map_or(-1, |count| count as i64));
                    }
                    if let Some(register) = count.register() {
                        masm.mov(register.x(), imm(actual | !register.width().mask()));
                    }
                    come_back(masm, how, |masm| {
                        masm.invoke_code(calls, how, entry, parameters, count)
                    });
                });
                let (before, after) = (vm.state(), run(&program, &vm.state()));
                let case = (vm, actual, how, parameters, count);
                assert_eq!(
                    vm.take_log(),
                    expected_log(vm, before.get(X1), actual, seen),
                    "{case:?}"
                );
                assert_eq!(after.get(X0), 42);
                vm.assert_registers(&after, &before, CHANGED | RegList::from([X14, X15]));
                if how == Invoke::Call {
                    let call = program.address() + program.code().marks()[0].offset() as u64;
                    assert_eq!(after.get(LR), call + CALL_SIZE as u64, "{case:?}");
                }
            }
        }
    }
}

#[test]
fn a_function_object_gives_the_entry_the_count_and_the_context() {
    for vm in &Vm::all() {
        for (actual, expected) in counts() {
            for (how, is_known) in [
                (Invoke::Call, false),
                (Invoke::Jump, false),
                (Invoke::Call, true),
            ] {
                let (seen, parameters) = (
                    expected.unwrap_or(actual),
                    expected.map_or(-1, |count| count as i32),
                );
                let function = Function::new(vm.callee, if is_known { 77 } else { parameters });
                let mut code = None;
                let program = vm.program(|masm| {
                    let calls = vm.invocations(masm);
                    code = Some(callee(vm, masm, seen));
                    vm.push_values(masm, &arguments(vm, actual, actual));
                    masm.mov(X9, imm(function.tagged()));
                    masm.mov(X10, imm(parameters));
                    let known = ParameterCount::Register(X10);
                    come_back(masm, how, |masm| match is_known {
                        true => masm.invoke_function_expecting(
                            calls,
                            vm.callee,
                            how,
                            X9,
                            known,
                            imm(actual),
                        ),
                        false => masm.invoke_function(calls, vm.callee, how, X9, imm(actual)),
                    });
                });
                function.set_entry(address_of(&program, code.unwrap()));
                let (mut state, after) = (vm.state(), run(&program, &vm.state()));
                assert_eq!(
                    vm.take_log(),
                    expected_log(vm, function.tagged(), actual, seen),
                    "{vm:?}"
                );
                state.set(vm.stack.context.unwrap_or(XZR), Function::CONTEXT);
                vm.assert_registers(&after, &state, CHANGED);
            }
        }
    }
}

#[test]
fn the_adaptor_may_be_at_an_address_or_in_a_register() {
    for vm in &Vm::all() {
        let mut stub = None;
        let stubs = vm.program(|masm| stub = Some(vm.invocations(masm).adaptor));
        let Some(Callee::Label(label)) = stub else {
            panic!("{stub:?} is not a label")
        };
        let address = address_of(&stubs, label);
        for adaptor in [Callee::Absolute(address), Callee::Register(X23)] {
            for count in [Source::Constant(1), X0.into()] {
                let (before, after) = vm.run(|masm| {
                    let code = callee(vm, masm, 2);
                    vm.push_values(masm, &arguments(vm, 1, 1));
                    masm.adr(X3, code);
                    masm.mov(X0, 1);
                    masm.mov(X23, imm(address));
                    let calls = InvokeLayout {
                        stack: vm.stack,
                        adaptor,
                    };
                    masm.invoke_code(calls, Invoke::Call, X3, ParameterCount::Constant(2), count);
                });
                assert_eq!(vm.take_log(), expected_log(vm, before.get(X1), 1, 2));
                vm.assert_registers(&after, &before, CHANGED.with(X23));
            }
        }
    }
}

#[test]
fn builtins_are_found_through_the_context_and_entered_without_adaptation() {
    for vm in Vm::all().iter().filter(|vm| vm.stack.context.is_some()) {
        let builtins = match vm.pointer() {
            SP => BuiltinLayout {
                stack: vm.stack,
                callee: vm.callee,
                global: 0,
                builtins: 72,
                functions: 8,
            },
            _ => BuiltinLayout::V8,
        };
        let [context, global, holder] = [(); 3].map(|()| Memory::new(16));
        let (function, tag) = (
            Function::new(vm.callee, 9),
            u64::from(vm.callee.tagging.heap_tag),
        );
        context.set(builtins.global as usize / 8, global.address(0) + tag);
        global.set(builtins.builtins as usize / 8, holder.address(0) + tag);
        holder.set(builtins.functions as usize / 8 + 3, function.tagged());
        for how in [Invoke::Call, Invoke::Jump] {
            let mut code = None;
            let program = vm.program(|masm| {
                code = Some(callee(vm, masm, 1));
                masm.load_builtin_function(builtins, X5, 3);
                masm.load_builtin_entry(builtins, X6, X7, 3);
                vm.push_values(masm, &arguments(vm, 1, 1));
                masm.mov(X0, 1);
                come_back(masm, how, |masm| masm.invoke_builtin(builtins, how, 3));
            });
            let entry = address_of(&program, code.unwrap());
            function.set_entry(entry);
            let mut state = vm.state();
            state.set(vm.stack.context.unwrap(), context.address(0) + tag);
            let after = run(&program, &state);
            assert_eq!(vm.take_log(), expected_log(vm, function.tagged(), 1, 1));
            for (register, value) in [(X0, 42), (X2, entry), (X6, entry)] {
                state.set(register, value);
            }
            for register in [X1, X5, X7] {
                state.set(register, function.tagged());
            }
            vm.assert_kept(&after, &state, RegList::from([LR]));
        }
    }
}

#[test]
fn the_entry_stub_passes_its_array_and_keeps_the_c_convention() {
    for vm in &Vm::all() {
        for (actual, expected) in counts() {
            let seen = expected.unwrap_or(actual);
            let function = Function::new(vm.callee, expected.map_or(-1, |count| count as i32));
            let array = Memory::new(8);
            (0..actual).for_each(|index| array.set(index as usize, 100 + index));
            let exceptions = (actual % 2 == 0).then(|| vm.exceptions());
            let mut code = None;
            let program = vm.program(|masm| {
                let calls = vm.invocations(masm);
                code = Some(callee(vm, masm, seen));
                let pinned = [vm.pinned(), vec![(X24, X4.into())]].concat();
                let entry = aside(masm, |masm| {
                    masm.entry_stub(vm.exits(), exceptions, &pinned, |masm| {
                        vm.log(masm, X24);
                        vm.log_variable(masm, Variable::TopFrame);
                        masm.invoke_function(calls, vm.callee, Invoke::Call, X1, X0);
                        for register in [X21, X22, X23, X26] {
                            masm.mov(register, 0);
                        }
                        (8..16).for_each(|number| masm.fmov(DReg::new(number).unwrap(), XZR));
                    });
                });
                assert_eq!(masm.stack_pointer(), vm.pointer());
                masm.call(entry);
            });
            function.set_entry(address_of(&program, code.unwrap()));
            vm.set(Variable::TopFrame, 0x70f0);

            let mut before = vm.state();
            before.x[..4].copy_from_slice(&[function.tagged(), RECEIVER, actual, array.address(0)]);
            before.x[19..29].fill(0xbad0);
            let after = run(&program, &before);
            let log = [
                vec![before.get(X4), 0],
                expected_log(vm, function.tagged(), actual, seen),
            ];
            assert_eq!(vm.take_log(), log.concat(), "{vm:?}");
            assert_eq!((after.get(X0), after.sp), (42, before.sp));
            assert_eq!(after.x[19..30], before.x[19..30]);
            assert!((8..16).all(|number| after.v[number] as u64 == before.v[number] as u64));
            assert_eq!(
                [vm.get(Variable::TopFrame), vm.get(Variable::Handlers)],
                [0x70f0, 0]
            );
        }
    }
}
