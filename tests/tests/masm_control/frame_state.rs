//! What the assembler knows of its frame: what it refuses, what it makes right, and what it must
//! leave alone.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_tests::unwinding::{Rules, rules_at};

use crate::vm::*;

const STACK: StackLayout = StackLayout::PLAIN;
const EXITS: ExitLayout = ExitLayout {
    stack: STACK,
    top_frame: Address::Based(X26, 0),
    saved_context: None,
};
const HANDLERS: HandlerLayout = HandlerLayout {
    stack: STACK,
    head: Address::Based(X26, 8),
    top_frame: Some(EXITS.top_frame),
    table: None,
};
const FRAME: ExitFrame = ExitFrame::new();
const C_FUNCTION: Absolute = Absolute(0x4000);

fn call_runtime(masm: &mut MacroAssembler, count: usize) {
    let function = RuntimeFunction::variadic(Word::Constant(0x8000));
    masm.call_runtime(RuntimeCalls::new(STACK, C_FUNCTION), function, count);
}

#[track_caller]
fn accepted(emit: impl FnOnce(&mut MacroAssembler)) -> Code {
    let mut masm = MacroAssembler::new(Target::linux());
    emit(&mut masm);
    masm.finish().unwrap()
}

/// Gives the line that the error names.
#[track_caller]
fn refused(cause: &str, emit: impl FnOnce(&mut MacroAssembler)) -> u32 {
    let mut masm = MacroAssembler::new(Target::linux());
    emit(&mut masm);
    let error = masm.finish().expect_err(cause);
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(error.location().file(), file!(), "{error}");
    error.location().line()
}

fn in_frame(
    layout: FrameLayout,
    emit: impl FnOnce(&mut MacroAssembler, &Frame),
) -> impl FnOnce(&mut MacroAssembler) {
    move |masm| {
        let frame = masm.enter_frame(layout);
        emit(masm, &frame);
        masm.leave_frame(frame);
        masm.ret();
    }
}

fn in_vm_frame(emit: impl FnOnce(&mut MacroAssembler)) -> impl FnOnce(&mut MacroAssembler) {
    |masm| {
        masm.enter_vm_frame(STACK, X1);
        emit(masm);
        masm.return_from_vm_frame(STACK, 0);
    }
}

fn rules_at_label(code: &Code, label: Label) -> Option<Rules> {
    rules_at(code, code.offset_of(label).unwrap())
}

#[test]
fn a_slow_path_is_inside_its_frame_and_the_next_function_is_not() {
    let mut labels = None;
    let code = accepted(|masm| {
        let [body, slow, early, next] = *labels.insert([(); 4].map(|()| masm.label()));
        masm.cbz(X2, early);
        let frame = masm.enter_frame(FrameLayout::new().uses([X28]).with_signed_return());
        masm.switch_stack_pointer(X28);
        masm.cbz(X0, slow);
        masm.bind(body);
        masm.leave_frame(frame);
        masm.ret();

        masm.bind(slow);
        assert_eq!((masm.has_frame(), masm.stack_pointer()), (true, X28));
        masm.call_c(&CCall::new(C_FUNCTION));
        masm.b(body);
        masm.bind(early);
        assert_eq!((masm.has_frame(), masm.stack_pointer()), (false, SP));
        masm.ret();

        in_vm_frame(|_| {})(masm);
        masm.bind(next);
        assert!(!masm.has_frame());
        in_frame(FrameLayout::new(), |_, _| {})(masm);
    });
    let [body, slow, early, _] = labels.unwrap().map(|label| rules_at_label(&code, label));
    assert_eq!(body.as_ref().map(|rules| rules.cfa), Some((FP, 32)));
    assert_eq!(slow, body);
    assert_eq!(early, Some(Rules::at_entry()));
}

#[test]
fn the_unwinder_is_told_when_a_frame_of_the_vm_s_is_left() {
    let mut labels = None;
    for is_exit in [false, true] {
        let code = accepted(|masm| {
            let [after, slow, leaf] = *labels.insert([(); 3].map(|()| masm.label()));
            match is_exit {
                true => masm.enter_exit_frame(EXITS, FRAME),
                false => masm.enter_vm_frame(STACK, X1),
            }
            masm.call(leaf);
            masm.cbz(X0, slow);
            match is_exit {
                true => masm.leave_exit_frame(EXITS, FRAME),
                false => masm.leave_vm_frame(STACK),
            }
            masm.bind(after);
            masm.ret();
            masm.bind(slow);
            masm.unreachable();
            masm.bind(leaf);
            masm.ret();
        });
        let [after, slow, leaf] = labels.unwrap().map(|at| rules_at_label(&code, at).unwrap());
        assert_eq!((after, leaf), (Rules::at_entry(), Rules::at_entry()));
        assert_eq!((slow.cfa, slow.saved[&LR.into()]), ((FP, 16), -8));
    }
}

#[test]
fn a_catch_block_that_no_branch_shows_can_still_call_and_be_unwound() {
    let mut caught = None;
    let code = accepted(|masm| {
        masm.enter_vm_frame(STACK, X1);
        masm.leave_vm_frame(STACK);
        masm.ret();
        let label = masm.label();
        masm.bind(*caught.insert(label));
        masm.call_c(&CCall::new(C_FUNCTION));
        masm.return_from_vm_frame(STACK, 0);
    });
    let rules = rules_at_label(&code, caught.unwrap()).unwrap();
    assert_eq!(rules.cfa, (FP, 16));
}

#[test]
fn a_call_without_a_frame_must_not_lose_the_return_address() {
    let calls: [fn(&mut MacroAssembler); 4] = [
        |masm| masm.call_c(&CCall::new(C_FUNCTION)),
        |masm| call_runtime(masm, 0),
        |masm| masm.with_exit_frame(EXITS, FRAME, |_| {}),
        |masm| {
            let (stack, adaptor) = (STACK, C_FUNCTION.into());
            let calls = InvokeLayout { stack, adaptor };
            masm.invoke_code(calls, Invoke::Call, X3, ParameterCount::Any, 0);
        },
    ];
    const CAUSE: &str = "would lose the return address";
    for call in calls {
        for follows_vm_function in [false, true] {
            refused(CAUSE, |masm| {
                if follows_vm_function {
                    in_vm_frame(|_| {})(masm);
                }
                let (function, back, slow) = (masm.label(), masm.label(), masm.label());
                masm.bind(function);
                masm.cbz(X0, slow);
                masm.bind(back);
                masm.ret();
                masm.bind(slow);
                call(masm);
                masm.b(back);
            });
        }
        refused(CAUSE, |masm| {
            let case = masm.label();
            call(masm);
            masm.jump_table(X0, &[case]);
            masm.bind(case);
            masm.ret();
        });
        refused(CAUSE, |masm| {
            call(masm);
            masm.tail_call(X5);
        });
        refused(CAUSE, |masm| {
            call(masm);
            in_vm_frame(|_| {})(masm);
        });

        accepted(|masm| {
            masm.push((FP, LR));
            call(masm);
            masm.pop((LR, FP));
            masm.ret();
        });
        accepted(|masm| {
            call(masm);
            masm.unreachable();
        });
    }
}

#[test]
fn a_local_cannot_be_reached_from_an_exit_frame() {
    let uses: [fn(&mut MacroAssembler, Mem); 4] = [
        |masm, local| masm.ldr(X0, local),
        |masm, local| masm.st1(V0.b8().list(1), local),
        |masm, local| masm.call_c(&CCall::new(C_FUNCTION).arg(local)),
        |masm, local| masm.call_c(&CCall::new(C_FUNCTION).arg(arm64_masm::Value::Address(local))),
    ];
    for (bytes, using) in [16, 5000, 100_000]
        .into_iter()
        .flat_map(|n| uses.map(|it| (n, it)))
    {
        let layout = FrameLayout::new().locals(bytes);
        refused(
            "inside this exit frame",
            in_frame(layout, |masm, frame| {
                let local = frame.local(0);
                masm.with_exit_frame(EXITS, FRAME, |masm| using(masm, local));
            }),
        );
        accepted(in_frame(layout, |masm, frame| {
            using(masm, frame.local(0));
            masm.with_exit_frame(EXITS, FRAME.saving(SavedFloats::Vectors), |masm| {
                masm.ldr(X0, FP.at(16));
            });
            using(masm, frame.local(0));
        }));
    }
}

#[test]
fn an_access_must_end_before_the_saved_x29() {
    type Access = fn(&mut MacroAssembler, Mem);
    let accesses: [(usize, Access); 8] = [
        (16, |masm, at| masm.stp(X0, X1, at)),
        (16, |masm, at| masm.ldp(D0, D1, at)),
        (16, |masm, at| masm.str(Q0, at)),
        (32, |masm, at| masm.stp(Q0, Q1, at)),
        (8, |masm, at| masm.str(X0, at)),
        (48, |masm, at| masm.st1(V0.s4().list(3), at)),
        (48, |masm, at| masm.fill_fixed(at, 0, 48)),
        (48, |masm, at| masm.copy_fixed(at, X0.at(0), 48)),
    ];
    let layout = FrameLayout::new().locals(64);
    for (bytes, access) in accesses {
        for through_sp in [false, true] {
            let at = |offset| {
                in_frame(layout, move |masm, frame| match through_sp {
                    true => access(masm, SP.at(offset)),
                    false => access(masm, frame.local(offset)),
                })
            };
            accepted(at(64 - bytes));
            for excess in [4, 8, 16].into_iter().filter(|&excess| excess < bytes) {
                refused("into the saved x29", at(64 - bytes + excess));
            }
        }
    }
    let overrun = in_frame(layout, |masm, frame| masm.stp(X0, X1, frame.local(56)));
    assert_eq!(refused("`local(56)`", overrun), line!() - 1);
}

#[test]
fn a_frame_is_left_by_its_own_macro() {
    refused(
        "points to an exit frame",
        in_vm_frame(|masm| {
            masm.with_exit_frame(EXITS, FRAME, |masm| masm.return_from_vm_frame(STACK, 0));
        }),
    );
    refused(
        "points to an ordinary frame",
        in_frame(FrameLayout::new().uses([X19]), |masm, _| {
            masm.leave_vm_frame(STACK)
        }),
    );
    refused(
        "left its frame already",
        in_vm_frame(|masm| masm.leave_vm_frame(STACK)),
    );
    refused("from before its prologue", |masm| {
        let early = masm.label();
        masm.cbz(X0, early);
        let frame = masm.enter_frame(FrameLayout::new());
        masm.return_from(&frame);
        masm.bind(early);
        masm.return_from(&frame);
        masm.end_frame(frame);
    });
    refused("points to an exit frame", |masm| {
        let case = masm.label();
        masm.enter_exit_frame(EXITS, FRAME);
        masm.jump_table(X0, &[case]);
        masm.bind(case);
        masm.return_from_vm_frame(STACK, 0);
    });
    // The loop's body is emitted before any branch to it.
    refused("points to an exit frame", |masm| {
        let (body, test) = (masm.label(), masm.label());
        masm.enter_exit_frame(EXITS, FRAME);
        masm.b(test);
        masm.bind(body);
        masm.return_from_vm_frame(STACK, 0);
        masm.bind(test);
        masm.cbz(X0, body);
    });

    // A stub that leaves its caller's frame, and a frame that is built by hand.
    accepted(|masm| masm.return_from_vm_frame(STACK, 0));
    accepted(in_vm_frame(|masm| {
        masm.leave_vm_frame(STACK);
        masm.stp(FP, LR, SP.pre_index(-16));
        masm.mov(FP, SP);
    }));
    // A function in the middle of another.
    accepted(in_frame(FrameLayout::new().uses([X19]), |masm, _| {
        aside(masm, |masm| masm.return_from_vm_frame(STACK, 0));
    }));
}

#[test]
fn a_result_must_be_used_before_its_register_is_restored() {
    let with_result = |floats, after: fn(&mut MacroAssembler)| {
        in_vm_frame(move |masm| {
            masm.with_exit_frame(EXITS, FRAME.saving(floats), |masm| {
                masm.call_c(&CCall::new(C_FUNCTION).result(D0));
                after(masm);
            });
        })
    };
    refused("in v0 is lost", with_result(SavedFloats::Doubles, |_| {}));
    refused(
        "in v0 is lost",
        with_result(SavedFloats::Vectors, |masm| masm.check_zero(X0, "x")),
    );
    accepted(with_result(SavedFloats::None, |_| {}));
    accepted(with_result(SavedFloats::Doubles, |masm| masm.fmov(D8, D0)));
    accepted(with_result(SavedFloats::Doubles, |masm| {
        let failed = masm.label();
        masm.cbz(X0, failed);
        masm.str(D0, X19.at(0));
        masm.bind(failed);
    }));
}

#[test]
fn what_is_on_top_of_the_stack_is_known() {
    let two_pushes = |between: fn(&mut MacroAssembler)| {
        in_vm_frame(move |masm| {
            masm.push(X0);
            between(masm);
            masm.push((X1, X2));
            call_runtime(masm, 4);
        })
    };
    refused("the padding of a `push`", two_pushes(|_| {}));
    refused(
        "the padding of a `push`",
        two_pushes(|masm| call_runtime(masm, 0)),
    );
    accepted(two_pushes(|masm| masm.poke(X3, 8)));
    accepted(two_pushes(|masm| masm.str(X3, FP.at(-24))));
    // Only the first round pushes onto the padding.
    accepted(two_pushes(|masm| {
        let (again, done) = (masm.label(), masm.label());
        masm.bind(again);
        masm.cbz(X5, done);
        masm.stp(X6, X7, SP.pre_index(-16));
        masm.sub(X5, X5, 1);
        masm.b(again);
        masm.bind(done);
    }));

    refused(
        "16 bytes are on top of the handler",
        in_vm_frame(|masm| {
            let caught = masm.label();
            masm.push_try_handler(HANDLERS, HandlerKind::Catch, caught);
            masm.push(X0);
            masm.pop_try_handler(HANDLERS);
            masm.bind(caught);
        }),
    );
    refused(
        "16 bytes are on top of the safepoint",
        in_vm_frame(|masm| {
            masm.push_safepoint_registers(SafepointLayout::V8);
            masm.claim(16);
            masm.load_safepoint_slot(SafepointLayout::V8, X0, X1);
        }),
    );
}

#[test]
fn leaving_a_frame_unlinks_the_handlers_that_its_path_has() {
    for (vm, count) in Vm::all().iter().flat_map(|vm| [(vm, 0), (vm, 1), (vm, 2)]) {
        vm.set(Variable::Handlers, 0x1230);
        vm.run(|masm| {
            let leaf = aside(masm, |masm| masm.ret());
            let [caught, exit, early, end] = [(); 4].map(|()| masm.label());
            masm.enter_vm_frame(vm.stack, X1);
            masm.mov(X9, count);
            for kind in [HandlerKind::Catch, HandlerKind::Finally] {
                masm.cbz(X9, early);
                masm.push_try_handler(vm.handlers(), kind, caught);
                masm.sub(X9, X9, 1);
                masm.push(X0);
                masm.call(leaf);
            }
            masm.bind(exit);
            masm.leave_vm_frame(vm.stack);
            masm.b(end);
            masm.bind(early);
            masm.b(exit);
            masm.bind(caught);
            masm.unreachable();
            masm.bind(end);
        });
        assert_eq!(vm.get(Variable::Handlers), 0x1230, "{count} in {vm:?}");
    }
}

#[test]
fn leaving_a_frame_unlinks_the_handlers_of_every_list() {
    // More lists than the frame state tells apart.
    for (vm, count) in Vm::all().iter().flat_map(|vm| [(vm, 2), (vm, 20)]) {
        let heads = Memory::new(count + 1);
        let list = |index| HandlerLayout {
            head: Address::Absolute(heads.address(index)),
            ..vm.handlers()
        };
        let older = |index| 0x1230 + 16 * index as u64;
        (0..count).for_each(|index| heads.set(index, older(index)));
        vm.run(|masm| {
            let caught = aside(masm, |masm| masm.unreachable());
            masm.enter_vm_frame(vm.stack, X1);
            for index in (0..count).chain([0, count]) {
                masm.push_try_handler(list(index), HandlerKind::Catch, caught);
            }
            masm.pop_try_handler(list(count));
            masm.leave_vm_frame(vm.stack);
        });
        for index in 0..count {
            assert_eq!(heads.get(index), older(index), "{index} in {vm:?}");
        }
    }
}

#[test]
fn a_forgotten_epilogue_or_argument_is_an_error() {
    refused("is still open at this `ret`", |masm| {
        masm.enter_vm_frame(STACK, X1);
        call_runtime(masm, 0);
        masm.ret();
    });
    refused(
        "takes 2 words from the stack, but the frame has 0",
        in_vm_frame(|masm| call_runtime(masm, 2)),
    );
    // A stub that builds its caller's frame.
    accepted(|masm| {
        masm.enter_vm_frame(STACK, X1);
        masm.ret();
    });
}

#[test]
fn a_call_before_a_label_may_never_return() {
    accepted(|masm| {
        let [shared, leaf] = [(); 2].map(|()| masm.label());
        masm.enter_exit_frame(EXITS, FRAME);
        masm.call(C_FUNCTION);
        masm.bind(shared);
        masm.return_from_vm_frame(STACK, 0);

        masm.enter_vm_frame(STACK, X1);
        masm.cbz(X0, shared);
        masm.call(C_FUNCTION);
        masm.align(64);
        masm.bind(leaf);
        masm.ret();
    });
}

#[test]
fn a_wrong_guess_of_the_stack_pointer_is_an_error() {
    let program = |is_selected: bool| {
        move |masm: &mut MacroAssembler| {
            let [back, first, second] = [(); 3].map(|()| masm.label());
            let frame = masm.enter_frame(FrameLayout::new().uses([X28]));
            masm.switch_stack_pointer(X28);
            masm.cbnz(X0, second);
            masm.bind(back);
            masm.leave_frame(frame);
            masm.ret();
            masm.bind(first);
            if is_selected {
                masm.set_stack_pointer(X28);
            }
            masm.push(X0);
            masm.b(back);
            masm.bind(second);
            masm.b(first);
        }
    };
    refused("a later branch has x28 selected", program(false));
    accepted(program(true));
}

#[test]
fn code_that_two_frames_share_zeroes_the_padding_of_neither() {
    let zeroes = |is_shared: bool| {
        let code = accepted(|masm| {
            let thrower = masm.label();
            in_frame(FrameLayout::new().locals(8), |masm, _| {
                masm.cbz(X0, thrower)
            })(masm);
            masm.bind(thrower);
            call_runtime(masm, 0);
            masm.unreachable();
            if is_shared {
                in_frame(FrameLayout::new().locals(16), |masm, _| {
                    masm.cbz(X0, thrower)
                })(masm);
            }
        });
        let store = 0xf81f_83bf_u32.to_le_bytes(); // stur xzr, [x29, #-8]
        code.bytes().chunks(4).any(|word| word == store)
    };
    assert_eq!([false, true].map(zeroes), [true, false]);
}

#[test]
fn a_parallel_move_sees_one_slot_under_two_names() {
    let vm = &Vm::all()[2];
    for claimed in [0, 32] {
        let (before, after) = vm.run(|masm| {
            let frame = masm.enter_frame(FrameLayout::new().locals(16));
            masm.sub(SP, SP, claimed);
            masm.str(X0, frame.local(0));
            masm.parallel_move([Move::new(frame.local(0), X1), Move::new(X2, SP.at(claimed))]);
            masm.ldr(X3, frame.local(0));
            masm.leave_frame(frame);
        });
        assert_eq!(after.x[2..4], before.x[0..2]);
    }
}

#[test]
fn sp_is_known_beside_a_second_stack_pointer() {
    let (before, after) = Vm::all()[2].run(|masm| {
        let frame = masm.enter_frame(FrameLayout::new().uses([X28]));
        masm.switch_stack_pointer(X28);
        masm.push(X0);
        masm.parallel_move([Move::new(X28.at(0), X1), Move::new(X2, SP.at(8))]);
        masm.leave_frame(frame);
    });
    assert_eq!(after.get(X2), before.get(X0));
}

#[test]
fn a_later_smstart_cannot_lead_to_a_macro_that_chose_advanced_simd() {
    let looping = |stops: bool| {
        move |masm: &mut MacroAssembler| {
            let again = masm.label();
            masm.bind(again);
            masm.mov(Q0, Q1);
            masm.inst(0xd503_477f); // smstart
            if stops {
                masm.inst(0xd503_467f); // smstop
            }
            masm.cbnz(X0, again);
        }
    };
    refused("streaming mode forbids", looping(false));
    accepted(looping(true));
}

#[test]
fn the_state_outlasts_islands_and_long_code() {
    let long = |masm: &mut MacroAssembler| {
        let far = masm.label();
        masm.tbz(X0, 0, far);
        masm.load_literal(D0, 0.1);
        (0..300_000).for_each(|_| masm.nop());
        masm.bind(far);
    };
    refused(
        "the padding of a `push`",
        in_vm_frame(|masm| {
            masm.push(X0);
            long(masm);
            call_runtime(masm, 2);
        }),
    );
    accepted(|masm| {
        let early = masm.label();
        masm.cbz(X0, early);
        long(masm);
        masm.enter_vm_frame(STACK, X1);
        let slow = masm.label();
        masm.cbz(X0, slow);
        long(masm);
        masm.return_from_vm_frame(STACK, 0);
        masm.bind(early);
        assert!(!masm.has_frame());
        masm.ret();
        masm.bind(slow);
        assert!(masm.has_frame());
    });
}
