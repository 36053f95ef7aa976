//! What a stack map records, which instruction gets it, and what is refused.

use arm64_masm::LiveRef;
use arm64_masm::asm::RefSize::{Compressed, Full};
use arm64_masm::asm::{CodeMap, RefSize, RootFinder};

use super::*;

const BLR_X2: u32 = 0xd63f_0040;

fn in_frame(
    layout: FrameLayout,
    body: impl FnOnce(&mut MacroAssembler, &Frame),
) -> impl FnOnce(&mut MacroAssembler) {
    move |masm| {
        let frame = masm.enter_frame(layout);
        body(masm, &frame);
        masm.return_from(&frame);
        masm.end_frame(frame);
    }
}

/// The slots of the only map, which must be on `blr x2`.
#[track_caller]
fn slots(emit: impl FnOnce(&mut MacroAssembler)) -> Vec<(i32, RefSize)> {
    let code = assemble(emit).unwrap();
    let [map] = Vec::from_iter(code.stack_maps().iter())[..] else {
        panic!("{code:?}");
    };
    assert_eq!(word_at(&code, map.offset()), BLR_X2);
    assert!(code.marks().is_empty());
    map.slots().iter().map(|it| (it.offset, it.size)).collect()
}

#[test]
fn slots_are_sorted_and_counted_from_x29() {
    let found = slots(in_frame(FrameLayout::new().locals(32), |masm, frame| {
        masm.push((X0, X1));
        let narrow = LiveRef::compressed(frame.local(12));
        let twice = [frame.local(0).into(), SP.at(16).into()];
        masm.stack_map(
            [frame.incoming(8).into(), narrow, SP.at(8).into()]
                .into_iter()
                .chain(twice),
        );
        masm.call(X2);
    }));
    assert_eq!(
        found,
        [(-40, Full), (-32, Full), (-20, Compressed), (24, Full)]
    );
}

#[test]
fn a_slot_from_sp_is_below_the_locals_that_a_frame_gets_later() {
    let found = slots(in_frame(FrameLayout::new().growing(), |masm, frame| {
        let local = masm.add_local(frame, 8);
        masm.push((X0, X1));
        masm.stack_map([local.into(), SP.at(8).into()]);
        masm.call(X2);
        let _ = masm.add_local(frame, 32);
    }));
    assert_eq!(found, [(-56, Full), (-8, Full)]);
}

#[test]
fn what_call_c_preserves_is_listed_where_it_is_kept() {
    let found = slots(in_frame(FrameLayout::new().locals(16), |masm, _| {
        masm.stack_map([X5.into(), W7.into(), SP.at(0).into()]);
        masm.call_c(&CCall::new(X2).arg(X5).preserve([X4, X5, X7]));
    }));
    assert_eq!(found, [(-40, Full), (-32, Compressed), (-16, Full)]);
}

#[test]
fn a_register_is_found_in_the_nearest_frame_that_saves_it() {
    let functions = [
        (RegList::from([X20]), X20),
        (RegList::EMPTY, X19),
        (RegList::EMPTY, X20),
    ];
    let code = assemble(|masm| {
        for (saved, listed) in functions.into_iter().chain([functions[1]]) {
            in_frame(FrameLayout::new().growing(), |masm, frame| {
                masm.stack_map([listed.into()]);
                masm.call(X2);
                masm.add_saved_registers(frame, saved);
            })(masm);
        }
    });
    let code = code.unwrap();
    let (map, mut finder, mut found) = (CodeMap::of(&code), RootFinder::new(), Vec::new());
    let calls = code
        .stack_maps()
        .iter()
        .map(|it| map.locate(0, it.offset() as u64).unwrap());
    let calls = Vec::from_iter(calls);
    let error = finder
        .visit_frame(0x1000, &calls[0], |_, _| {})
        .unwrap_err();
    assert_eq!((error.register, error.call), (X20, calls[0].pc()));

    finder.note_saved(X19, 0x100);
    finder.note_saved(X20, 0x108);
    for (number, call) in (1..).zip(&calls) {
        finder
            .visit_frame(number * 0x1000, call, |address, _| found.push(address))
            .unwrap();
    }
    // The last frame shares its x19 with the second.
    assert_eq!(found, [0x108, 0x100, 0x1010]);
}

#[test]
fn what_no_walk_could_use_is_refused() {
    let at_call = |cause, references: &[LiveRef]| {
        let layout = FrameLayout::new().uses([X19]).locals(16);
        assert_refused(
            cause,
            in_frame(layout, |masm, _| {
                masm.stack_map(references.iter().copied());
                masm.call_c(&CCall::new(X2));
            }),
        );
    };
    at_call("cannot hold a reference", &[LR.into()]);
    at_call("both a full and a compressed", &[X19.into(), W19.into()]);
    at_call("neither keeps nor preserves", &[X3.into()]);
    at_call("not aligned", &[FP.at(-12).into()]);
    at_call(
        "overlap",
        &[FP.at(-8).into(), LiveRef::compressed(FP.at(-4))],
    );
    at_call("caller's registers", &[FP.at(16).into()]);
    at_call("below the stack pointer", &[SP.at(-8).into()]);
    at_call("constant offset", &[X1.at(8).into()]);
    at_call("constant offset", &[SP.pre_index(16).into()]);
    at_call("2 GiB", &[FP.at(i64::MIN).into()]);

    let refused = |cause, body: fn(&mut MacroAssembler)| {
        assert_refused(cause, in_frame(FrameLayout::new(), |masm, _| body(masm)));
    };
    refused("a call must follow", |masm| {
        masm.stack_map([]);
        masm.ldr(X0, X1.at(0));
        masm.call(X2);
    });
    refused("already has a map", |masm| {
        masm.stack_map([]);
        masm.stack_map([X19.into()]);
        masm.call(X2);
    });
    refused("not known here", |masm| {
        masm.claim(X0);
        masm.stack_map([SP.at(0).into()]);
        masm.call(X2);
    });
    refused("a later branch", |masm| {
        let again = masm.label();
        masm.bind(again);
        masm.push(X0);
        masm.stack_map([SP.at(0).into()]);
        masm.call(X2);
        masm.cbnz(X0, again);
    });
    assert_refused("needs a frame", |masm| {
        masm.stack_map([]);
        masm.call(X2);
    });
}
