//! What the comparison of single instructions cannot show: exclusive pairs, long or faulting
//! copies, random numbers, and atomicity among threads.

use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use arm64_masm::prelude::*;
use arm64_sim::{Access, Check, FaultKind, Machine, Protection, Simulator};

use crate::{assemble, install, options, run, simulator, stop};

type Body = fn(&mut Assembler);

/// Increments the word at x0, with `between` inside the exclusive pair. It gives the store's status.
fn increment(asm: &mut Assembler, between: Body) {
    asm.str(XZR, X0.at(32));
    asm.ldxr(X1, X0.at(0));
    between(asm);
    asm.add(X1, X1, 1);
    asm.stxr(W2, X1, X0.at(0));
    asm.mov(X0, X2);
}

#[test]
fn any_store_inside_an_exclusive_pair_is_reported_at_its_exclusive_store() {
    let stores: [Body; 8] = [
        |asm| asm.str(X1, SP.at(-16)),
        |asm| asm.strb(W1, X0.at(64)),
        |asm| asm.stp(X1, X1, X0.at(64)),
        |asm| asm.str(Q16, X0.at(64)),
        |asm| asm.st1(V16.b16(), X3.at(0)),
        |asm| asm.stlr(X1, X3.at(0)),
        |asm| asm.stadd(X1, X3.at(0)),
        |asm| asm.dc(Dc::Zva, X3),
    ];
    let fault = (
        FaultKind::StoreBetweenExclusives,
        "stxr w2, x1, [x0]".to_owned(),
    );
    for store in stores {
        let outcome = |mut sim: Simulator| {
            let memory = sim.allocate(&[0; 256], Protection::ReadWrite).unwrap();
            run(&mut sim, memory, |asm| {
                asm.add(X3, X0, 128);
                // The second time, the memory is known and the store takes its fast path.
                store(asm);
                increment(asm, store);
            })
        };
        assert_eq!(stop(outcome(simulator())), fault);
        let lenient = Simulator::new(options().without(Check::Exclusives));
        assert_eq!(outcome(lenient).unwrap(), 0);
    }
}

#[test]
fn stores_that_no_exclusive_store_follows_pass() {
    let mut sim = simulator();
    let memory = sim.allocate(&[0; 64], Protection::ReadWrite).unwrap();
    let status = run(&mut sim, memory, |asm| {
        // A compare-and-swap that finds another value leaves without its store, and without `clrex`.
        asm.ldxr(X1, X0.at(0));
        asm.str(X1, X0.at(16));
        increment(asm, |asm| asm.ldr(X3, X0.at(16)));
    });
    assert_eq!(status.unwrap(), 0);
    let mut word = [0; 8];
    sim.read(memory, &mut word).unwrap();
    assert_eq!(u64::from_le_bytes(word), 1);
}

/// `memmove`
fn copy(asm: &mut Assembler) {
    let (to, from, size) = (X0.advancing(), X1.advancing(), X2.updated());
    asm.cpyp(to, from, size);
    asm.cpym(to, from, size);
    asm.cpye(to, from, size);
}

fn contents<const N: usize>(sim: &Simulator, address: u64) -> [u8; N] {
    let mut bytes = [0; N];
    sim.read(address, &mut bytes).unwrap();
    bytes
}

#[test]
fn long_copies_may_overlap_either_way() {
    let mut sim = simulator();
    let function = install(&mut sim, copy);
    let before: [u8; 9000] = std::array::from_fn(|at| (at % 251) as u8);
    for (to, from, size) in [
        (0, 1, 8999),
        (1, 0, 8999),
        (3000, 7, 5000),
        (9, 9, 99),
        (5, 0, 0),
    ] {
        let memory = sim.allocate(&before, Protection::ReadWrite).unwrap();
        let arguments = (memory + to as u64, memory + from as u64, size as u64);
        sim.call::<()>(function, arguments).unwrap();
        let mut expected = before;
        expected.copy_within(from..from + size, to);
        assert_eq!(contents(&sim, memory), expected);
    }
}

#[test]
fn a_fill_faults_at_the_first_missing_byte_with_all_before_it_done() {
    let mut sim = simulator();
    let memory = sim.allocate(&[0; 3001], Protection::ReadWrite).unwrap();
    let fault = run(&mut sim, memory, |asm| {
        asm.movn(X1, 0);
        asm.movz(X2, 0x107);
        let (to, size) = (X0.advancing(), X1.updated());
        asm.setp(to, size, X2);
        asm.setm(to, size, X2);
        asm.sete(to, size, X2);
    })
    .unwrap_err();
    let (address, access) = (memory + 3001, Access::Write);
    assert_eq!(fault.kind(), FaultKind::Unmapped { address, access });
    let registers = fault.registers();
    assert_eq!(registers.get(X0).wrapping_add(registers.get(X1)), address);
    assert_eq!(contents(&sim, memory), [7; 3001]);
}

#[test]
fn the_main_part_of_a_copy_needs_the_flags_of_its_prologue() {
    let outcome = run(&mut simulator(), 0, |asm| {
        asm.cmp(X0, X0);
        asm.cpym(X0.advancing(), X1.advancing(), X2.updated());
    });
    assert_eq!(stop(outcome).0, FaultKind::Unpredictable);
}

#[test]
fn random_numbers_differ_and_clear_the_flags() {
    let mut sim = simulator();
    let draw = install(&mut sim, |asm| {
        asm.cmp(XZR, XZR);
        asm.mrs(X0, SysReg::RNDR);
    });
    let [first, second] = [(); 2].map(|()| sim.call::<u64>(draw, ()).unwrap());
    assert_ne!(first, second);
    assert_eq!(sim.registers().nzcv().bits(), 0);
}

#[test]
fn with_lse2_no_thread_sees_half_of_a_pair() {
    #[repr(align(16))]
    struct Pair([AtomicU64; 2]);
    const ROUNDS: u64 = 20_000;

    // Stores pairs of equal numbers, and collects the differences within those that it loads.
    let code = assemble(|asm| {
        let again = asm.label();
        asm.movz(X4, 0);
        asm.bind(again);
        asm.stp(X1, X1, X0.at(0));
        asm.ldp(X2, X3, X0.at(0));
        asm.eor(X2, X2, X3);
        asm.orr(X4, X4, X2);
        asm.sub(X1, X1, 1);
        asm.cbnz(X1, again);
        asm.mov(X0, X4);
    });
    let machine = Machine::simulated(options());
    let function = machine.install(&code).unwrap();
    let pair = Pair(Default::default());
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                // SAFETY: the code touches only the pair.
                let torn = unsafe { function.call::<u64>((pair.0.as_ptr(), ROUNDS)) };
                assert_eq!(torn.unwrap(), 0);
            });
        }
    });
    assert_eq!(
        pair.0.each_ref().map(|it| it.load(Ordering::Relaxed)),
        [1, 1]
    );
}

/// QEMU changes it in these forms, though not in the scalar ones.
#[test]
fn with_alternate_handling_a_nan_in_a_vector_keeps_its_sign() {
    const NAN_AND_MINUS_ONE: u64 = 0xffc0_0000_bf80_0000;
    let changes: [Body; 2] = [
        |asm| asm.fabs(V0.s2(), V0.s2()),
        |asm| asm.fneg(V0.s2(), V0.s2()),
    ];
    for change in changes {
        for (fpcr, expected) in [(0, 0x7fc0_0000_3f80_0000), (0b10, 0xffc0_0000_3f80_0000)] {
            let result = run(&mut simulator(), NAN_AND_MINUS_ONE, |asm| {
                asm.movz(X1, fpcr);
                asm.msr(SysReg::FPCR, X1);
                asm.fmov(D0, X0);
                change(asm);
                asm.fmov(X0, D0);
            });
            assert_eq!(result.unwrap(), expected);
        }
    }
}

#[test]
fn waits_end_at_once_and_timing_controls_are_kept() {
    let mut sim = simulator();
    let memory = sim.allocate(&[0; 16], Protection::ReadWrite).unwrap();
    let controls = run(&mut sim, memory, |asm| {
        asm.dc(Dc::Cvap, X0);
        asm.dc(Dc::Cvadp, X0);
        asm.movn(X1, 0);
        asm.wfet(X1);
        asm.wfit(X1);
        asm.msr(SysReg::DIT, X1);
        asm.msr(SysReg::SSBS, X1);
        asm.mrs(X0, SysReg::DIT);
        asm.mrs(X1, SysReg::SSBS);
        asm.add(X0, X0, X1);
    });
    assert_eq!(controls.unwrap(), 1 << 24 | 1 << 12);
}
