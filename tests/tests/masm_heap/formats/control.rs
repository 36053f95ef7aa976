//! The control macros that read values or the fields of objects.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::machine::{Program, State};

use super::design::{Design, each_design};
use crate::vm::STATE;

const STACK: StackLayout = StackLayout {
    context: Some(X20),
    ..StackLayout::PLAIN
};

fn callee(d: &Design) -> CalleeLayout {
    CalleeLayout {
        tagging: d.tagging,
        entry: d.at(2),
        context: Some(d.at(0)),
        shared: Some(d.at(1)),
        parameter_count: 12,
    }
}

/// Whether a context can stay in a frame as it is loaded. A collector would miss an unboxed one.
fn has_contexts(d: &Design) -> bool {
    !matches!(d.tagging.values(), ValueFormat::NanTags(_))
}

fn run(d: &Design, program: &Program, x1: u64) -> State {
    let mut before = d.vm.registers();
    for (register, value) in d
        .pinned()
        .into_iter()
        .chain([(STATE, d.vm.state()), (X1, x1)])
    {
        before.set(register, value);
    }
    // SAFETY: each program reads only the objects that its test has made, and reaches its end.
    unsafe { program.run(&before) }
}

#[test]
fn a_builtin_is_found_through_the_context() {
    each_design(|d| {
        let layout = BuiltinLayout {
            stack: STACK,
            callee: callee(d),
            global: d.at(0),
            builtins: d.at(2),
            functions: d.at(0),
        };
        if !has_contexts(d) {
            d.probe_if(false, "load_builtin_entry", "NanTags", |m, _| {
                m.load_builtin_entry(layout, X0, X1, 3)
            });
            return;
        }
        let function = d.blob();
        d.vm.write(d.address(function, d.at(2)), 0x1234_5678_9abc);
        let builtins = d.record(&[(d.at(3), d.boxed(function))]);
        let context = d.record(&[(d.at(0), d.boxed(d.record(&[(d.at(2), d.boxed(builtins))])))]);
        let program = Program::new(|m| {
            m.mov(X20, X1);
            m.load_builtin_entry(layout, X0, X1, 3);
        });
        let after = run(d, &program, context);
        assert_eq!(
            [X0, X1].map(|it| after.get(it)),
            [0x1234_5678_9abc, function]
        );
    });
}

#[test]
fn a_function_is_invoked_with_its_context_and_its_count() {
    each_design(|d| {
        let (context, shared) = (d.blob(), d.blob());
        d.vm.copy_in(d.address(shared, 12), &2_u32.to_le_bytes());
        let function = d.record(&[(d.at(0), d.boxed(context)), (d.at(1), d.boxed(shared))]);
        let callee = CalleeLayout {
            context: callee(d).context.filter(|_| has_contexts(d)),
            ..callee(d)
        };
        let program = Program::new(|m| {
            let [entry, adaptor, end] = [(); 3].map(|()| m.label());
            m.mov(X20, 0);
            m.adr(X4, entry);
            m.str(X4, d.tagging.field(X1, d.at(2)));
            let calls = InvokeLayout {
                stack: STACK,
                adaptor: adaptor.into(),
            };
            m.box_reference(d.tagging, X1, X1);
            m.invoke_function(calls, callee, Invoke::Jump, X1, 2);
            for (label, path) in [(adaptor, 0), (entry, 1)] {
                m.bind(label);
                m.bti(Bti::Jc);
                m.mov(X9, path);
                m.b(end);
            }
            m.bind(end);
        });
        let after = run(d, &program, function);
        assert_eq!(
            [X9, X1, X20].map(|it| after.get(it)),
            [1, d.boxed(function), callee.context.map_or(0, |_| context)]
        );
    });
}

#[test]
fn an_indexed_handler_is_found_in_a_table_of_small_integers() {
    each_design(|d| {
        let table = HandlerTable {
            tagging: d.tagging,
            table: 0,
            elements: d.at(0),
            instructions: 16,
        };
        let handlers = HandlerLayout {
            stack: STACK,
            head: d.vm.variable(0).0,
            top_frame: None,
            table: Some(table),
        };
        if !d.has_smis() {
            d.smi_probe("throw", |m, _| m.throw(handlers));
            return;
        }
        let array = d.blob();
        let program = Program::new(|m| {
            let [header, start] = [(); 2].map(|()| m.label());
            m.b(start);
            m.align(16);
            m.bind(header);
            let mut bytes = d.stored(d.boxed(array));
            bytes.resize(16, 0);
            m.data(&bytes);
            m.bind(start);
            let first = m.offset();
            m.adr(X4, header);
            m.add(X4, X4, imm(d.reference(0)));
            m.enter_vm_frame(STACK, X1);
            m.push_indexed_try_handler(handlers, HandlerKind::Catch, X4.into(), 2);
            m.mov(X0, 7);
            m.throw(handlers);
            for index in 0..4 {
                d.set(array, d.at(index), d.smi((m.offset() - first) as i64));
                m.add(X0, X0, 1);
            }
            m.leave_vm_frame(STACK);
        });
        // The code object is in the code, which Linux may map beyond the reach of a NaN box.
        let (tagging, address) = (d.tagging, program.address());
        if d.boxed(0) != 0 && address >> 47 != 0 {
            return assert!(std::panic::catch_unwind(|| tagging.encode_object(address)).is_err());
        }
        assert_eq!(run(d, &program, 0).get(X0), 7 + 2);
    });
}

#[test]
fn the_stack_is_claimed_by_a_small_integer() {
    each_design(|d| {
        let format = d.tagging.smi;
        if !d.has_smis() {
            d.smi_probe("claim_by_smi", |m, _| m.claim_by_smi(format, X1, 16));
            return;
        }
        let program = Program::new(|m| {
            m.mov(X2, SP);
            m.claim_by_smi(format, X1, 16);
            m.mov(X0, SP);
            m.drop_by_smi(format, X1, 16);
        });
        let after = run(d, &program, d.loose_smi(3));
        assert_eq!(
            (after.get(X0) + 48, after.sp),
            (after.get(X2), after.get(X2))
        );
    });
}

#[test]
fn only_a_small_integer_throws_its_message() {
    each_design(|d| {
        let emit = |m: &mut MacroAssembler, stub: Label| {
            let (calls, thrower) = (
                RuntimeCalls::new(STACK, stub),
                RuntimeFunction::new(Word::Constant(8), 1),
            );
            m.throw_message_if_smi(calls, X1, thrower, Word::Constant(0));
        };
        if !d.has_smis() {
            d.smi_probe("throw_message_if_smi", emit);
            return;
        }
        let program = Program::new(|m| {
            let [stub, end] = [(); 2].map(|()| m.label());
            m.set_tagging(d.tagging);
            m.enter_vm_frame(STACK, X1);
            m.mov(X9, 0);
            emit(m, stub);
            m.b(end);
            m.bind(stub);
            m.mov(X9, 1);
            m.bind(end);
            m.leave_vm_frame(STACK);
        });
        for (value, throws) in [(d.smi(1), 1), (d.boxed(d.blob()), 0)] {
            assert_eq!(run(d, &program, value).get(X9), throws);
        }
    });
}
