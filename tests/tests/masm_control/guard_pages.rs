//! The stack grows without stepping over a guard page, however an amount is split.

use arm64_masm::prelude::*;
use arm64_masm::runtime::*;
use arm64_sim::{FaultKind, Protection, Simulator};
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

const PAGE: u64 = 4096;
const STACK_TOP: u64 = 0x7000_0000;

#[derive(Clone, Debug)]
enum Growth {
    Claim(i64),
    ClaimRegister(i64),
    /// So many rounds of a loop that claims.
    Loop(i64, i64),
    Push(usize),
    PushTimes(i64),
    Safepoint(usize),
}

fn growths() -> impl Strategy<Value = Growth> {
    let small = || select(&[8, 16, 512, 1016, 1024]);
    let bytes = || prop_oneof![2 => small(), 1 => select(&[1032, 3072, 4088, 4096, 4104, 30_000])];
    prop_oneof![
        6 => bytes().prop_map(Growth::Claim),
        1 => bytes().prop_map(Growth::ClaimRegister),
        1 => (1..9_i64, small()).prop_map(|(rounds, bytes)| Growth::Loop(rounds, bytes)),
        1 => select(&[1, 250, 500, 1200]).prop_map(Growth::Push),
        1 => select(&[13, 500, 1201]).prop_map(Growth::PushTimes),
        1 => select(&[2, 600, 1200]).prop_map(Growth::Safepoint),
    ]
}

fn grow(masm: &mut MacroAssembler, growth: &Growth) {
    match *growth {
        Growth::Claim(bytes) => masm.claim(bytes),
        Growth::ClaimRegister(bytes) => {
            masm.mov(X9, bytes);
            masm.claim(X9);
        }
        Growth::Loop(rounds, bytes) => {
            let again = masm.label();
            masm.mov(X9, rounds);
            masm.bind(again);
            masm.claim(bytes);
            masm.sub(X9, X9, 1);
            masm.cbnz(X9, again);
        }
        Growth::Push(count) => masm.push(&vec![XZR; count][..]),
        Growth::PushTimes(count) => masm.push_times(XZR, count),
        Growth::Safepoint(slots) => masm.push_safepoint_registers(SafepointLayout {
            registers: RegList::from([X0]),
            slots,
            float_size: Element::D,
        }),
    }
}

/// Runs `code` on a stack that grows as Windows' does: by one page, when the guard is touched.
fn run_on_growing_stack(code: &Code, untouched: u64) {
    let mut sim = Simulator::new(Target::linux());
    let mut guard = STACK_TOP - 2 * PAGE;
    sim.map(guard + PAGE, PAGE as usize, Protection::ReadWrite)
        .unwrap();
    let entry = sim.install(code).unwrap();
    // The caller's last access was at the very start of its page.
    sim.start(entry, (guard + PAGE - untouched,)).unwrap();
    while let Err(fault) = sim.resume() {
        let FaultKind::Unmapped { address, .. } = fault.kind() else {
            panic!("{fault}");
        };
        assert!(
            address >= guard,
            "the guard at {guard:#x} is skipped: {fault}"
        );
        sim.map(guard, PAGE as usize, Protection::ReadWrite)
            .unwrap();
        guard -= PAGE;
    }
}

#[test]
fn no_page_is_skipped() {
    let locals = prop::option::of(select(&[0, 1024, 4096, 9000]));
    let cases = (
        locals,
        any::<[bool; 2]>(),
        select(&[0, 1024]),
        vec(growths(), 0..8),
    );
    check(
        300,
        cases,
        |(locals, [is_second, is_growing], untouched, growths)| {
            let mut masm = MacroAssembler::new(Target::linux());
            masm.mov(X10, SP);
            masm.mov(X11, X28);
            masm.mov(SP, X0);
            let layout = FrameLayout::new().uses([X28]);
            let frame = locals.map(|bytes| match is_growing {
                true => masm.enter_frame(layout.growing()),
                false => masm.enter_frame(layout.locals(bytes)),
            });
            if is_second {
                masm.switch_stack_pointer(X28);
            }
            growths.iter().for_each(|growth| grow(&mut masm, growth));
            // What a callee may do first, by the convention of GCC and LLVM.
            masm.str(XZR, SP.at(-1024));
            if let Some((frame, bytes)) = frame.zip(locals) {
                if is_growing {
                    _ = masm.add_local(&frame, bytes);
                }
                masm.leave_frame(frame);
            }
            masm.mov(SP, X10);
            masm.mov(X28, X11);
            masm.ret();
            run_on_growing_stack(&masm.finish().unwrap(), untouched);
        },
    );
}
