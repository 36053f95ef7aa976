//! Cold code and trap stubs: where they go, and what is in force there.

use arm64_masm::Erratum;
use arm64_masm::asm::UnwindStep;
use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, Simulator};
use arm64_tests::unwinding::rules_at;

use crate::stepping::*;

/// If `bit` of x0 is set, runs `emit` as cold code and comes back.
#[track_caller]
fn if_set(
    masm: &mut MacroAssembler,
    bit: u32,
    emit: impl FnOnce(&mut MacroAssembler) + Send + Sync + 'static,
) -> Label {
    let back = masm.label();
    let slow = masm.cold(move |masm| {
        emit(masm);
        masm.b(back);
    });
    masm.tbnz(X0, bit, slow);
    masm.bind(back);
    slow
}

fn line_at(code: &Code, label: Label) -> Option<(&str, u32)> {
    let offset = code.offset_of(label).unwrap();
    let position = code
        .source_positions()
        .find(|it| it.range().contains(&offset))?;
    Some((position.file(), position.line()))
}

#[test]
fn each_piece_unwinds_as_where_it_was_written() {
    for layout in [FrameLayout::new(), FrameLayout::new().growing()] {
        for is_placed_early in [false, true] {
            let code = assemble(|masm| {
                if_set(masm, 0, |masm| masm.add(X0, X0, 0x100));
                let frame = masm.enter_frame(layout.uses([X19]).with_signed_return());
                if_set(masm, 1, |masm| {
                    masm.mov(X19, 0x200);
                    masm.mov(LR, 0);
                    if_set(masm, 2, |masm| masm.add(X19, X19, 0x400));
                    masm.add(X0, X0, X19);
                });
                if is_placed_early {
                    masm.place_cold_code();
                    assert!(masm.has_frame());
                }
                masm.leave_frame(frame);
                if_set(masm, 3, |masm| masm.add(X0, X0, 0x800));
                masm.ret();

                let other = masm.enter_frame(FrameLayout::new().uses([X20, X21, X22]));
                masm.return_from(&other);
                masm.end_frame(other);
            });
            for bits in 0..16 {
                let taken = if bits & 2 == 0 { bits & !4 } else { bits };
                assert_eq!(result_of(&code, bits), bits + (taken << 8));
            }
        }
    }
}

#[test]
fn a_frame_that_is_described_by_hand_is_described_again() {
    let code = assemble(|masm| {
        let cfa = |offset| UnwindStep::Cfa { base: SP, offset };
        let (register, offset) = (X19.into(), -32);
        masm.unwind(UnwindStep::Begin);
        masm.str(X19, SP.pre_index(-32));
        masm.unwind(cfa(32));
        masm.unwind(UnwindStep::Saved { register, offset });
        if_set(masm, 0, |masm| {
            masm.mov(X19, 8);
            masm.add(X0, X0, X19);
        });
        masm.ldr(X19, SP.post_index(32));
        masm.unwind(cfa(0));
        masm.unwind(UnwindStep::Restored(register));
        masm.ret();
        masm.unwind(UnwindStep::End);
    });
    assert_eq!(result_of(&code, 1), 9);
}

#[test]
fn it_follows_its_function_and_the_next_one_is_as_without_it() {
    let mut labels = Vec::new();
    let code = assemble(|masm| {
        let frame = masm.enter_frame(FrameLayout::new());
        labels.push(if_set(masm, 0, |masm| assert!(masm.has_frame())));
        masm.return_from(&frame);
        masm.end_frame(frame);
        labels.push(masm.label());
        masm.bind(labels[1]);
        assert!(!masm.has_frame());
        labels.push(if_set(masm, 0, |masm| assert!(!masm.has_frame())));
        masm.ret();
    });
    let offsets = Vec::from_iter(labels.iter().map(|&it| code.offset_of(it).unwrap()));
    assert_eq!((&offsets[..], code.bytes().len()), (&[24, 28, 36][..], 40));
    let is_described = |&offset: &usize| rules_at(&code, offset).is_some();
    assert_eq!(
        Vec::from_iter(offsets.iter().map(is_described)),
        [true, false, false]
    );
}

#[test]
fn it_has_the_settings_of_where_it_was_written_and_changes_none() {
    fn settings(
        masm: &mut MacroAssembler,
    ) -> impl PartialEq + std::fmt::Debug + Send + Sync + use<> {
        let has_workaround = masm.set_workaround(Erratum::A53MultiplyAccumulate, false);
        masm.set_workaround(Erratum::A53MultiplyAccumulate, has_workaround);
        let registers = (
            masm.stack_pointer(),
            masm.scratch_registers(),
            masm.free_scratch(),
        );
        (
            registers,
            masm.has_feature(Feature::Lse),
            masm.emits_debug_code(),
            has_workaround,
        )
    }
    let mut masm = MacroAssembler::new(Target::linux());
    let (plain, after) = (settings(&mut masm), masm.label());
    let scratch = masm.set_scratch_registers([X9, X10]);
    let (acquired, feature) = (masm.scratch(), masm.begin_feature(Feature::Lse));
    masm.set_stack_pointer(X28);
    masm.set_debug_code(true);
    masm.set_workaround(Erratum::A53MultiplyAccumulate, true);
    masm.source_position("slow.js", 7);
    let written = settings(&mut masm);
    assert_ne!(written, plain);
    let slow = if_set(&mut masm, 0, move |masm| {
        assert_eq!(settings(masm), written);
        masm.ldadd(X1, X2, X3.at(0));
        masm.set_scratch_registers([X11]);
    });
    masm.release(acquired);
    masm.end_feature(feature);
    masm.set_scratch_registers(scratch);
    masm.set_stack_pointer(SP);
    masm.set_debug_code(false);
    masm.set_workaround(Erratum::A53MultiplyAccumulate, false);
    masm.source_position("other.js", 9);
    masm.ret();
    masm.place_cold_code();
    assert_eq!(settings(&mut masm), plain);
    masm.bind(after);
    masm.ret();
    let code = masm.finish().unwrap();
    assert_eq!(line_at(&code, slow), Some(("slow.js", 7)));
    assert_eq!(line_at(&code, after), Some(("other.js", 9)));
    assert!(!code.features().contains(Feature::Lse));
}

#[test]
fn branches_and_literals_reach_at_any_distance() {
    for words in [0, 9000, 300_000] {
        let code = assemble(|masm| {
            let (back, end) = (masm.label(), masm.label());
            let slow = masm.cold(move |masm| {
                masm.mark(5);
                masm.fmov(D0, 1234.567);
                masm.fcvtzu(X1, D0);
                masm.add(X0, X0, X1);
                masm.tbz(X0, 63, back);
                masm.unreachable();
            });
            let trap = masm.trap_stub(TrapStub::exit(X0, 77, end));
            masm.tbnz(X0, 0, slow);
            masm.cbz(X0, trap);
            masm.bind(back);
            masm.b(end);
            (0..words).for_each(|_| masm.udf(0));
            masm.bind(end);
            masm.ret();
        });
        assert_eq!(
            [0, 1, 2].map(|argument| result_of(&code, argument)),
            [77, 1235, 2]
        );
        assert!(code.marks()[0].offset() > 4 * words);
    }
}

#[test]
fn code_that_goes_on_jumps_over_it() {
    let endings: [fn(&mut MacroAssembler); 3] = [
        |masm| masm.add(X0, X0, 0),
        |masm| {
            let next = masm.label();
            masm.b(next);
            masm.bind(next);
        },
        |masm| {
            let next = masm.label();
            masm.b(next);
            masm.data(&[1, 2, 3]);
            masm.align(4);
            masm.bind(next);
        },
    ];
    for ending in endings {
        let code = assemble(|masm| {
            if_set(masm, 0, |masm| masm.mov(X0, 8));
            ending(masm);
            masm.place_cold_code();
            masm.ret();
        });
        assert_eq!([1, 2].map(|argument| result_of(&code, argument)), [8, 2]);
    }
}

fn fault_of(code: &Code, argument: u64) -> FaultKind {
    let mut sim = Simulator::new(Target::linux());
    let entry = sim.install(code).unwrap();
    sim.call::<u64>(entry, (argument,)).unwrap_err().kind()
}

#[test]
fn a_way_off_its_end_that_shows_only_later_traps() {
    let code = assemble(|masm| {
        let (end, hot) = (masm.label(), masm.label());
        _ = masm.cold(move |masm| {
            masm.ret();
            masm.bind(end);
        });
        let switched = masm.cold(move |masm| masm.patchable_jump(hot, 0));
        _ = masm.cold(|masm| masm.ret());
        masm.cbz(X0, switched);
        masm.place_cold_code();
        masm.b(end);
        masm.bind(hot);
        masm.ret();
    });
    assert_eq!(fault_of(&code, 1), FaultKind::Undefined);
    let mut parts = code.into_parts();
    let at = parts.patch_points[0].offset();
    parts.bytes[at..at + 4].copy_from_slice(&0xd503_201f_u32.to_le_bytes());
    assert_eq!(
        fault_of(&Code::from_parts(parts).unwrap(), 0),
        FaultKind::Undefined
    );
}

#[test]
fn equal_stubs_are_shared_where_the_frame_state_is_the_same() {
    let mut lines = Vec::new();
    let code = assemble(|masm| {
        let exit = masm.label();
        let stubs = [
            TrapStub::udf(1),
            TrapStub::udf(2),
            TrapStub::brk(2),
            TrapStub::exit(X0, 2, exit),
            TrapStub::exit(X1, 2, exit),
            TrapStub::exit(X0, 3, exit),
        ];
        let labels = |masm: &mut MacroAssembler| stubs.map(|stub| masm.trap_stub(stub));
        let before = labels(masm);
        let frame = masm.enter_frame(FrameLayout::new().uses([X28]));
        masm.source_position("a.js", 1);
        let inside = labels(masm);
        masm.push(X0);
        assert_eq!(labels(masm), inside);
        masm.source_position("a.js", 2);
        assert_eq!(masm.trap_stub(stubs[0]), inside[0]);
        masm.switch_stack_pointer(X28);
        let on_x28 = labels(masm);
        masm.set_stack_pointer(SP);
        let all = std::collections::BTreeSet::from_iter([before, inside, on_x28].concat());
        assert_eq!(all.len(), 3 * stubs.len());
        for (bit, label) in (0..).zip(inside) {
            masm.tbnz(X0, bit, label);
        }
        masm.bind(exit);
        masm.return_from(&frame);
        masm.end_frame(frame);
        lines = vec![inside[0], inside[1]];
    });
    assert_eq!(fault_of(&code, 1), FaultKind::Undefined);
    assert_eq!(fault_of(&code, 4), FaultKind::Trap(2));
    assert_eq!(
        [8, 16, 32].map(|argument| result_of(&code, argument)),
        [2, 16, 3]
    );
    assert_eq!(line_at(&code, lines[0]), None);
    assert_eq!(line_at(&code, lines[1]), Some(("a.js", 1)));
    let udf = code.offset_of(lines[1]).unwrap();
    assert_eq!(code.bytes()[udf..udf + 4], [2, 0, 0, 0]);
}

#[test]
fn a_trap_site_may_resume_in_cold_code_that_has_one_too() {
    let code = assemble(|masm| {
        let frame = masm.enter_frame(FrameLayout::new().growing());
        let slow = masm.cold_in(&frame, |masm, frame| {
            let done = masm.label();
            let trap = masm.trap_stub(TrapStub::exit(X0, 9, done));
            masm.trap_site(trap);
            masm.udf(2);
            masm.bind(done);
            masm.return_from(frame);
        });
        masm.trap_site(slow);
        masm.udf(1);
        masm.end_frame(frame);
    });
    assert_eq!(result_of(&code, 0), 9);
}

#[test]
fn a_reset_drops_it_also_from_inside() {
    let mut masm = MacroAssembler::new(Target::linux());
    _ = masm.cold(|_| panic!("it has been dropped"));
    masm.reset();
    assert!(masm.finish().unwrap().bytes().is_empty());

    let frame = masm.enter_frame(FrameLayout::new().growing());
    masm.return_from(&frame);
    _ = masm.cold_in(&frame, |masm, _| masm.reset());
    masm.end_frame(frame);
    assert!(masm.finish().unwrap_err().message().contains("reset"));
}

struct Compiler<'a>(&'a mut MacroAssembler, ColdQueue<'a, Self>);

impl<'a> WritesColdCode<'a> for Compiler<'a> {
    fn cold_parts(&mut self) -> (&mut MacroAssembler, &mut ColdQueue<'a, Self>) {
        (self.0, &mut self.1)
    }
}

#[test]
fn mistakes_are_refused_at_their_lines() {
    let off_its_end = "runs off its end";
    assert_refused_at(off_its_end, |masm| line_of!(masm.cold(|_| {})));
    assert_refused_at(off_its_end, |masm| line_of!(masm.cold(|it| it.call(X0))));
    assert_refused_at(off_its_end, |masm| {
        let back = masm.label();
        masm.bind(back);
        line_of!(masm.cold(move |masm| masm.cbz(X0, back)))
    });
    assert_refused_at(off_its_end, |masm| {
        let mut compiler = Compiler(masm, ColdQueue::new());
        let line = line_of!(compiler.cold(|this| this.0.mov(X0, 1)));
        compiler.place_cold_code();
        line
    });
    assert_refused_at("waits for", |masm| {
        line_of!(Compiler(masm, ColdQueue::new()).cold(|this| this.0.ret()))
    });
    assert_refused_at("x0 to x30", |masm| line_of!(masm.cold(|it| it.jump(SP))));
    assert_refused_at("another frame", |masm| {
        let (trap, line) = (masm.trap_stub(TrapStub::udf(0)), line!());
        let frame = masm.enter_frame(FrameLayout::new());
        masm.cbz(X0, trap);
        masm.leave_frame(frame);
        line
    });
    assert_refused_at("would lose the return address", |masm| {
        let line = line!() + 1;
        if_set(masm, 0, |masm| masm.call_c(&CCall::new(X1)));
        masm.ret();
        line
    });
    assert_refused_at("outside the frame's", |masm| {
        let frame = masm.enter_frame(FrameLayout::new());
        let line = line_of!(masm.cold_in(&frame, |_, it| _ = it.local(0)));
        masm.end_frame(frame);
        line
    });
    assert_refused_at("never bound", |masm| {
        let nowhere = masm.label();
        line_of!(masm.trap_stub(TrapStub::exit(X0, 1, nowhere)))
    });
    for stub in [TrapStub::exit(SP, 1, X1), TrapStub::exit(X1, 1, X1)] {
        assert_refused_at("cannot load", |masm| line_of!(masm.trap_stub(stub)));
    }
    assert_refused_at("x16 or x17", |masm| {
        masm.set_scratch_registers([X16]);
        line_of!(masm.trap_stub(TrapStub::exit(X16, 1, Absolute(0x1000))))
    });
}
