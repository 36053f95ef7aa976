//! What a frame knows, it checks.

use arm64_masm::ErrorKind;
use arm64_masm::prelude::*;

use crate::{assemble, assert_refused, refusal, words};

fn in_frame(
    layout: FrameLayout,
    emit: impl FnOnce(&mut MacroAssembler, &Frame),
) -> impl FnOnce(&mut MacroAssembler) {
    move |masm| {
        let frame = masm.enter_frame(layout);
        emit(masm, &frame);
        masm.leave_frame(frame);
    }
}

#[test]
fn an_offset_must_be_inside_its_area() {
    let store = |bytes, offset: i64| {
        in_frame(FrameLayout::new().locals(bytes), move |masm, frame| {
            masm.strb(W0, frame.local(offset));
        })
    };
    for (bytes, offset) in [(16, 24), (16, 16), (0, 0), (16, -1), (8, 8), (8, i64::MIN)] {
        let cause = format!("`local({offset})` is outside the frame's {bytes} bytes");
        assert_refused(&cause, store(bytes, offset));
    }
    for offset in [0, 23] {
        assemble(store(24, offset)).unwrap();
    }
    for offset in [-1, i64::MAX] {
        let load = in_frame(FrameLayout::new(), |masm, frame| {
            masm.ldr(X0, frame.incoming(offset))
        });
        assert_refused("is not a stack argument", load);
    }
}

#[test]
fn the_first_stray_offset_is_reported_where_it_was_given() {
    let mut masm = MacroAssembler::new(Target::linux());
    let frame = masm.enter_frame(FrameLayout::new());
    let line = line!() + 1;
    masm.str(X0, frame.local(0));
    masm.str(X0, frame.local(8));
    masm.return_from(&frame);
    masm.end_frame(frame);
    assert_eq!(masm.finish().unwrap_err().location().line(), line);
}

#[test]
fn only_a_frame_of_this_code_can_be_left() {
    let exits: [fn(&mut MacroAssembler, &Frame); 2] = [
        |masm, frame| masm.return_from(frame),
        |masm, frame| masm.tail_call_from(frame, X0),
    ];
    let plain = FrameLayout::new();
    for exit in exits {
        let foreign = MacroAssembler::new(Target::linux()).enter_frame(plain);
        let kind = refusal(in_frame(plain, |masm, _| exit(masm, &foreign)));
        assert_eq!(kind, ErrorKind::UnbalancedScope);
        assert_refused("before a finish or reset", |masm| {
            let stale = masm.enter_frame(plain);
            masm.reset();
            in_frame(plain, |masm, _| exit(masm, &stale))(masm);
        });
    }
}

#[test]
fn macros_get_only_the_callee_saved_registers_that_the_frame_saves() {
    let choices: [fn(&mut MacroAssembler); 4] = [
        |masm| _ = masm.set_scratch_registers([X19, X16]),
        |masm| _ = masm.set_scratch_registers([V8]),
        |masm| _ = masm.set_stack_pointer(X28),
        |masm| masm.switch_stack_pointer(X28),
    ];
    let plain = FrameLayout::new();
    for choose in choices {
        assert_refused("does not save", in_frame(plain, |masm, _| choose(masm)));
        let saving = plain.uses([X19, X28]).uses([D8]);
        assemble(in_frame(saving, |masm, _| choose(masm))).unwrap();

        // Outside a `Frame`, the convention is the compiler's own.
        let afterwards = assemble(|masm| {
            drop(masm.enter_frame(plain));
            masm.reset();
            in_frame(plain, |_, _| {})(masm);
            masm.set_has_frame(true);
            choose(masm);
        });
        afterwards.unwrap();
    }
}

#[test]
fn x29_is_never_given_to_macros() {
    assert_refused("points to the frame", |masm| masm.switch_stack_pointer(FP));
    assert_refused("points to the frame", |masm| {
        _ = masm.set_scratch_registers([FP])
    });
}

#[test]
fn the_second_stack_ends_with_its_frame() {
    let emitted = words(|masm| {
        let layout = FrameLayout::new().uses([X28]);
        in_frame(layout, |masm, _| masm.switch_stack_pointer(X28))(masm);
        masm.push(X0);
    });
    assert!(emitted.ends_with(&words(|masm| masm.push(X0))));
}
