use arm64_masm::CALL_SIZE;
use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

use crate::vm::*;

/// Makes the runtime log its arguments, and then return or throw `result`.
fn answer(vm: &Vm, result: Result<u64, u64>) {
    *vm.runtime.borrow_mut() = Box::new(move |vm, arguments| {
        vm.note(arguments);
        result.unwrap_or_else(|exception| {
            vm.set(Variable::Pending, exception);
            EXCEPTION_MARKER
        })
    });
}

#[test]
fn the_runtime_gets_the_arguments_which_are_then_dropped() {
    for vm in &Vm::all() {
        answer(vm, Ok(42));
        for count in 0..4 {
            for form in 0..4 {
                let function = RuntimeFunction::new(Vm::runtime_address(), count);
                let values = &[10, 20, 30][..count];
                let program = vm.program(|masm| {
                    let (calls, back) = (vm.runtime_calls(masm, SavedFloats::None), masm.label());
                    vm.push_values(masm, values);
                    masm.adr(LR, back);
                    masm.mov(X0, imm(count));
                    masm.load_word(X1, Vm::runtime_address());
                    masm.mark(1);
                    match form {
                        0 => masm.call_runtime(calls, function, count),
                        1 => masm.call_runtime(calls, RuntimeFunction::variadic(X1.into()), count),
                        2 => masm.tail_call_runtime(calls, function, count),
                        _ => masm.invoke_runtime(calls, Invoke::Jump, Vm::runtime_address()),
                    }
                    masm.bind(back);
                });
                let after = run(&program, &vm.state());
                assert!(vm.take_log().iter().eq(values.iter().rev()));
                assert_eq!(after.get(X0), 42);
                let call = program.address() + program.code().marks()[0].offset() as u64;
                assert_eq!(after.get(LR), call + CALL_SIZE as u64);
                vm.assert_registers(&after, &vm.state(), VOLATILE);
            }
        }
    }
}

#[test]
fn a_stub_that_saves_floats_keeps_them() {
    for vm in &Vm::all() {
        let (before, after) = vm.run(|masm| {
            let (calls, callee) = (vm.runtime_calls(masm, SavedFloats::Vectors), vandal(masm));
            masm.adr(X0, callee);
            masm.call_runtime(calls, RuntimeFunction::variadic(X0.into()), 0);
        });
        vm.assert_registers(
            &after,
            &before,
            RegList::from_masks(VOLATILE.general_mask(), 0),
        );
    }
}

#[test]
fn a_wrong_count_may_give_a_value_instead_of_a_call() {
    for vm in &Vm::all() {
        answer(vm, Ok(42));
        for is_tail in [false, true] {
            let (mut state, after) = vm.run(|masm| {
                let mut calls = vm.runtime_calls(masm, SavedFloats::None);
                calls.wrong_count_result = Some(vm.word(Variable::Undefined));
                let (function, back) =
                    (RuntimeFunction::new(Vm::runtime_address(), 2), masm.label());
                vm.push_values(masm, &[1, 2, 3]);
                masm.adr(LR, back);
                if is_tail {
                    masm.tail_call_runtime(calls, function, 3);
                    vm.log(masm, -1);
                } else {
                    masm.call_runtime(calls, function, 3);
                }
                masm.bind(back);
            });
            assert_eq!(vm.take_log(), [0; 0]);
            state.set(X0, UNDEFINED);
            vm.assert_kept(&after, &state, RegList::from([LR]));
        }
    }
}

#[test]
fn a_message_is_thrown_exactly_when_its_condition_holds() {
    let (thrower, reason) = (
        RuntimeFunction::new(Vm::runtime_address(), 1),
        Word::Constant(6),
    );
    for vm in &Vm::all() {
        answer(vm, Err(13));
        let cases = [
            (Some(Cond::Eq), 0, true),
            (Some(Cond::Eq), 1, false),
            (Some(Cond::Al), 1, true),
            (None, 2, true),
            (None, 3, false),
        ];
        for (cond, value, throws) in cases {
            let (mut state, after) = vm.run(|masm| {
                let (calls, caught) = (vm.runtime_calls(masm, SavedFloats::None), masm.label());
                masm.enter_vm_frame(vm.stack, X1);
                masm.push_try_handler(vm.handlers(), HandlerKind::Catch, caught);
                masm.mov(X0, value);
                masm.cmp(X0, 0);
                match cond {
                    Some(cond) => masm.throw_message_if(calls, cond, thrower, reason),
                    None => masm.throw_message_if_smi(calls, X0, thrower, reason),
                }
                masm.pop_try_handler(vm.handlers());
                masm.bind(caught);
                masm.leave_vm_frame(vm.stack);
            });
            assert_eq!(vm.take_log(), [6][..usize::from(throws)]);
            assert_eq!(after.get(X0), if throws { 13 } else { value as u64 });
            for variable in [Variable::TopFrame, Variable::Handlers, Variable::Pending] {
                assert_eq!(vm.get(variable), 0);
            }
            if throws {
                vm.assert_registers(&after, &state, VOLATILE.without(LR));
            } else {
                state.set_flags(Nzcv::C);
                vm.assert_kept(&after, &state, RegList::from([X0]));
            }
        }
    }
}

#[test]
fn a_mark_goes_to_the_call_that_throws() {
    const THROWER: RuntimeFunction = RuntimeFunction::new(Word::Constant(0x1000), 1);
    const REASON: Word = Word::Constant(6);
    const BLR_X20: u32 = 0xd63f_0280;
    let macros: [fn(&mut MacroAssembler, RuntimeCalls); 3] = [
        |masm, calls| masm.throw_message(calls, THROWER, REASON),
        |masm, calls| masm.throw_message_if(calls, Cond::Eq, THROWER, REASON),
        |masm, calls| masm.throw_message_if_smi(calls, X0, THROWER, REASON),
    ];
    for emit in macros {
        let mut masm = MacroAssembler::new(Target::linux());
        masm.set_stack_pointer(X28);
        masm.mark(1);
        emit(&mut masm, RuntimeCalls::new(StackLayout::V8, X20));
        let code = masm.finish().unwrap();
        let offset = code.marks()[0].offset();
        assert_eq!(code.bytes()[offset..][..4], BLR_X20.to_le_bytes());
    }
}
