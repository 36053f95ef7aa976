//! Inconsistent layouts, aliased registers and the wrong stack pointer.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;

const STACK: StackLayout = StackLayout::V8;
const EXITS: ExitLayout = ExitLayout {
    stack: STACK,
    top_frame: variable(0),
    saved_context: Some(variable(1)),
};
const HANDLERS: HandlerLayout = HandlerLayout {
    stack: STACK,
    head: variable(2),
    top_frame: Some(EXITS.top_frame),
    table: None,
};
const EXCEPTIONS: ExceptionLayout = ExceptionLayout {
    handlers: HANDLERS,
    pending: variable(3),
    marker: ONE,
    uncatchable: None,
};
const STUB: arm64_masm::Callee = arm64_masm::Callee::Absolute(0x4000);
const INVOCATIONS: InvokeLayout = InvokeLayout {
    stack: STACK,
    adaptor: STUB,
};
const RUNTIME: RuntimeCalls = RuntimeCalls {
    stack: STACK,
    c_entry: STUB,
    wrong_count_result: None,
};
const FUNCTION: RuntimeFunction = RuntimeFunction::new(Word::Constant(0x8000), 1);
const FRAME: ExitFrame = ExitFrame::new();
const ONE: Word = Word::Constant(1);

const fn variable(index: i32) -> Address {
    Address::Based(X26, 8 * index)
}

/// With x28 selected, `emit` is an error of this file that mentions `cause`.
#[track_caller]
fn refused(cause: &str, emit: impl FnOnce(&mut MacroAssembler)) {
    let mut masm = MacroAssembler::new(Target::apple());
    masm.set_stack_pointer(X28);
    emit(&mut masm);
    let error = masm.finish().expect_err(cause);
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(error.location().file(), file!(), "{error}");
}

#[test]
fn the_wrong_stack_pointer() {
    let macros: [fn(&mut MacroAssembler); 13] = [
        |masm| masm.enter_vm_frame(STACK, X1),
        |masm| masm.enter_internal_frame(STACK, ONE, ONE),
        |masm| masm.leave_vm_frame(STACK),
        |masm| masm.return_from_vm_frame(STACK, 0),
        |masm| masm.enter_exit_frame(EXITS, FRAME),
        |masm| masm.with_exit_frame(EXITS, FRAME, |_| {}),
        |masm| masm.pop_try_handler(HANDLERS),
        |masm| masm.invoke_code(INVOCATIONS, Invoke::Call, X3, ParameterCount::Any, 0),
        |masm| masm.invoke_function(INVOCATIONS, CalleeLayout::V8, Invoke::Call, X1, 0),
        |masm| masm.invoke_builtin(BuiltinLayout::V8, Invoke::Jump, 0),
        |masm| masm.call_runtime(RUNTIME, FUNCTION, 1),
        |masm| masm.throw_message(RUNTIME, FUNCTION, ONE),
        |masm| masm.young_prologue(AgeLayout::V8),
    ];
    for emit in macros {
        refused(
            "needs x28 as the stack pointer, but sp is selected",
            |masm| {
                masm.set_stack_pointer(SP);
                emit(masm);
            },
        );
    }
    refused("needs sp as the stack pointer, but x28", |masm| {
        masm.leave_exit_frame(EXITS, FRAME)
    });
}

#[test]
fn an_exit_frame_is_left_as_it_was_entered() {
    let elsewhere = ExitLayout {
        top_frame: variable(5),
        ..EXITS
    };
    for (cause, exits, frame) in [
        (
            "not with `SavedFloats::Doubles`",
            EXITS,
            FRAME.saving(SavedFloats::Doubles),
        ),
        ("and 0 extra words", EXITS, FRAME.extra_words(2)),
        ("another `ExitLayout`", elsewhere, FRAME),
    ] {
        // The second exit is checked like the first.
        for earlier_exits in 0..2 {
            refused(cause, |masm| {
                masm.enter_exit_frame(EXITS, FRAME);
                for _ in 0..earlier_exits {
                    masm.leave_exit_frame(EXITS, FRAME);
                    masm.set_stack_pointer(SP);
                }
                masm.leave_exit_frame(exits, frame);
            });
        }
    }
    refused("no exit frame has been entered", |masm| {
        masm.set_stack_pointer(SP);
        masm.leave_exit_frame(EXITS, FRAME);
    });
    refused("from inside an exit frame", |masm| {
        masm.set_stack_pointer(SP);
        let frame = masm.enter_frame(FrameLayout::new().uses([X28]));
        masm.switch_stack_pointer(X28);
        masm.with_exit_frame(EXITS, FRAME, |masm| masm.return_from(&frame));
        masm.end_frame(frame);
    });
}

#[test]
fn inconsistent_frames() {
    let stacks = [
        (
            "are both x28",
            StackLayout {
                context: Some(X28),
                ..STACK
            },
        ),
        (
            "uses x9, but only x19 to x28",
            StackLayout {
                context: Some(X9),
                ..STACK
            },
        ),
        (
            "`adaptor_marker` are both",
            StackLayout {
                adaptor_marker: STACK.entry_marker,
                ..STACK
            },
        ),
    ];
    for (cause, stack) in stacks {
        refused(cause, |masm| masm.enter_vm_frame(stack, X1));
    }
    refused("that of the entry stub", |masm| {
        masm.enter_vm_frame(STACK, Word::Constant(STACK.entry_marker))
    });
    refused("`count` is #-1", |masm| {
        masm.return_from_vm_frame(STACK, -1)
    });
    refused("power of two", |masm| {
        masm.claim_by_smi(SmiFormat::Upper32, X0, 24)
    });

    let exits = [
        (
            "the same variable",
            ExitLayout {
                top_frame: variable(1),
                ..EXITS
            },
        ),
        (
            "uses x0, but only",
            ExitLayout {
                top_frame: Address::Based(X0, 0),
                ..EXITS
            },
        ),
        (
            "the stack pointer or the context",
            ExitLayout {
                top_frame: Address::Based(X27, 0),
                ..EXITS
            },
        ),
        (
            "multiple of 8",
            ExitLayout {
                top_frame: Address::Absolute(4),
                ..EXITS
            },
        ),
        (
            "no `StackLayout::context`",
            ExitLayout {
                stack: StackLayout {
                    context: None,
                    ..STACK
                },
                ..EXITS
            },
        ),
    ];
    for (cause, exits) in exits {
        refused(cause, |masm| masm.enter_exit_frame(exits, FRAME));
    }
    refused("extra words are more", |masm| {
        masm.enter_exit_frame(EXITS, FRAME.extra_words(usize::MAX))
    });
    refused("needs a `HandlerLayout::table`", |masm| {
        masm.push_indexed_try_handler(HANDLERS, HandlerKind::Catch, ONE, 0)
    });
    let ages = AgeLayout {
        start: X1,
        ..AgeLayout::V8
    };
    refused("`AgeLayout::start` is x1", |masm| {
        masm.old_prologue(ages, 0)
    });
    assert!(AgeSequences::new(ages).is_err());
}

#[test]
fn inconsistent_stubs() {
    refused("{x26}, which `pinned` must set", |masm| {
        masm.entry_stub(EXITS, None, &[], |_| {})
    });
    refused("the stack pointer or the context", |masm| {
        masm.entry_stub(EXITS, None, &[(X28, ONE)], |_| {})
    });
    let handlers = HandlerLayout {
        stack: StackLayout::PLAIN,
        ..HANDLERS
    };
    for (cause, exceptions) in [
        (
            "the layouts disagree",
            ExceptionLayout {
                handlers,
                ..EXCEPTIONS
            },
        ),
        (
            "the same variable",
            ExceptionLayout {
                pending: EXITS.top_frame,
                ..EXCEPTIONS
            },
        ),
    ] {
        refused(cause, |masm| {
            masm.c_entry_stub(EXITS, Some(exceptions), SavedFloats::None, ONE)
        });
    }
    refused("`state` uses x5", |masm| {
        masm.c_entry_stub(EXITS, None, SavedFloats::None, X5.into())
    });
    refused("`undefined` uses x9", |masm| {
        masm.arguments_adaptor_stub(STACK, X9.into())
    });
}

#[test]
fn bad_calls() {
    let (call, any) = (Invoke::Call, ParameterCount::Any);
    refused("`entry` is x0", |masm| {
        masm.invoke_code(INVOCATIONS, call, X0, any, 1)
    });
    refused("`actual` is x3", |masm| {
        masm.invoke_code(INVOCATIONS, call, X3, any, X3)
    });
    refused("`actual` is #-1", |masm| {
        masm.invoke_code(INVOCATIONS, call, X3, any, -1)
    });
    refused("`expected` is x1", |masm| {
        masm.invoke_code(INVOCATIONS, call, X3, ParameterCount::Register(X1), 1)
    });
    let callee = CalleeLayout {
        entry: 48,
        ..CalleeLayout::V8
    };
    refused("both at offset 48", |masm| {
        masm.invoke_function(INVOCATIONS, callee, call, X1, 0)
    });
    refused("must differ", |masm| {
        masm.load_builtin_entry(BuiltinLayout::V8, X1, X1, 0)
    });
    refused("would overwrite x27", |masm| {
        masm.load_builtin_function(BuiltinLayout::V8, X27, 0)
    });
    refused("takes 1 arguments, but is given 2", |masm| {
        masm.call_runtime(RUNTIME, FUNCTION, 2)
    });

    let api = ApiLayout {
        exits: EXITS,
        next_handle: variable(4),
        handle_limit: variable(5),
        scope_level: variable(6),
        free_extensions: ONE,
        state: ONE,
        scheduled_exception: variable(7),
        no_exception: ONE,
        runtime: RUNTIME,
        promote_exception: FUNCTION,
        direct_entry: None,
    };
    let (frame, result) = (FRAME.extra_words(2), FP.at(16));
    let mut drops_all = ApiCall::new(X1, frame, result);
    drops_all.stack_words = usize::MAX;
    for (cause, call) in [
        ("`ApiCall::stack_words` is", drops_all),
        ("one of x0 to x7", ApiCall::new(X9, frame, result)),
        ("fewer than", ApiCall::new(X1, FRAME.extra_words(1), result)),
        (
            "an offset from x29 or sp",
            ApiCall::new(X1, frame, X3.at(0)),
        ),
    ] {
        refused(cause, |masm| {
            masm.enter_exit_frame(EXITS, call.frame);
            masm.call_api_function_and_return(api, call);
        });
    }
}

#[test]
fn an_amount_is_never_cut_to_its_low_bits() {
    // As 32 bits the first is 2, and as a signed number the second means any count.
    for amount in [(1 << 32) + 2, usize::MAX] {
        let cause = &format!("is {amount}, but must be less than 2^32");
        let (any, expected) = (
            RuntimeFunction::variadic(ONE),
            ParameterCount::Constant(amount),
        );
        refused(cause, |masm| masm.call_runtime(RUNTIME, any, amount));
        refused(cause, |masm| {
            masm.invoke_code(INVOCATIONS, Invoke::Call, X3, expected, 2)
        });
        refused(cause, |masm| masm.copy_fixed(X0.at(0), X1.at(0), amount));
        refused(cause, |masm| masm.fill_fixed(X0.at(0), 0, amount));
    }
}

#[test]
fn bad_safepoints_and_notes() {
    let layout = SafepointLayout::V8;
    refused("at least 28", |masm| {
        masm.push_safepoint_registers(SafepointLayout {
            slots: 26,
            ..layout
        })
    });
    let registers = layout.registers.with(X28);
    refused("it is a stack pointer", |masm| {
        masm.push_safepoint_registers(SafepointLayout {
            registers,
            ..layout
        })
    });
    refused("x16 is not kept", |masm| {
        masm.load_safepoint_slot(layout, X0, X16)
    });
    refused("x18 is not kept", |masm| {
        masm.store_safepoint_slot(layout, X0, X18)
    });

    let cases = [
        ("0 instructions back", X0, Some(0)),
        ("2048 instructions back", X0, Some(2048)),
        ("cannot be xzr", XZR, Some(1)),
        ("bound earlier", X0, None),
    ];
    for (cause, register, distance) in cases {
        refused(cause, |masm| {
            let check = masm.label();
            if let Some(distance) = distance {
                masm.bind(check);
                (0..distance).for_each(|_| masm.nop());
            }
            masm.smi_check_info(register, check);
        });
    }
}

#[test]
fn a_register_that_would_not_keep_its_value() {
    let scratch = |masm: &mut MacroAssembler, register| {
        masm.set_scratch_registers([X16, X17, register]);
    };
    refused("x27, which is a scratch register", |masm| {
        scratch(masm, X27);
        masm.enter_vm_frame(STACK, X1);
    });
    refused("x27, which is a scratch register", |masm| {
        scratch(masm, X27);
        masm.load_context(ContextLayout::V8, X0, 1);
    });
    refused("x26, which is a scratch register", |masm| {
        scratch(masm, X26);
        masm.throw(HANDLERS);
    });
    refused("x17, which is a scratch register", |masm| {
        masm.load_root(RootTable { register: X17 }, X0, 0);
    });
    refused("x18, which the system reserves", |masm| {
        masm.initialize_root_register(RootTable { register: X18 }, ONE);
    });
    refused("would overwrite x30", |masm| {
        masm.with_exit_frame(EXITS, FRAME.code_object(LR.into()), |_| {});
    });
}

#[test]
fn a_throw_that_would_leave_an_exit_frame_recorded() {
    for top_frame in [None, Some(variable(9))] {
        let handlers = HandlerLayout {
            top_frame,
            ..HANDLERS
        };
        refused("is not `ExitLayout::top_frame`", |masm| {
            masm.with_exit_frame(EXITS, FRAME, |masm| masm.throw(handlers));
        });
        let exceptions = ExceptionLayout {
            handlers,
            ..EXCEPTIONS
        };
        refused("is not `ExitLayout::top_frame`", |masm| {
            masm.entry_stub(EXITS, Some(exceptions), &[], |_| {});
        });
    }
}
