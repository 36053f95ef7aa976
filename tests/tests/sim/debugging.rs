//! Stepping, breakpoints, watchpoints, traces and counts.

use std::cell::RefCell;
use std::rc::Rc;

use arm64_masm::prelude::*;
use arm64_sim::{Access, Event, FaultKind, Mnemonic, Protection, Simulator};

use crate::{install, run, simulator, stop};

/// Stores x1, x1 - 1 and so on down to 1 at x0, and returns the end.
fn fill(sim: &mut Simulator) -> (u64, u64) {
    let function = install(sim, |asm| {
        asm.str(X1, X0.post_index(8));
        asm.subs(X1, X1, 1);
        asm.b_cond(Cond::Ne, Relative(-8));
    });
    let memory = sim.allocate(&[0; 64], Protection::ReadWrite).unwrap();
    (function, memory)
}

#[test]
fn steps_run_one_instruction_and_see_changed_registers() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    assert_eq!(stop(sim.step()).0, FaultKind::NotStarted);
    sim.start(function, (memory, 5_u64)).unwrap();
    assert_eq!(sim.step().unwrap(), Event::Stepped);
    assert_eq!(
        (sim.registers().pc(), sim.registers().get(X0)),
        (function + 4, memory + 8)
    );
    sim.registers_mut().set(W1, 1);
    let events = [(); 3].map(|()| sim.step().unwrap());
    assert_eq!(events, [Event::Stepped, Event::Stepped, Event::Returned]);
    assert_eq!(sim.registers().nzcv(), Nzcv::Z | Nzcv::C);
    assert_eq!(stop(sim.resume()).0, FaultKind::NotStarted);
}

#[test]
fn a_breakpoint_pauses_each_time_until_it_is_removed() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.call::<u64>(function, (memory, 2_u64)).unwrap();
    sim.add_breakpoint(function);
    sim.start(function, (memory, 5_u64)).unwrap();
    for left in [5, 4, 3] {
        assert_eq!(sim.resume().unwrap(), Event::Breakpoint);
        assert_eq!(
            (sim.registers().pc(), sim.registers().get(X1)),
            (function, left)
        );
    }
    sim.remove_breakpoint(function);
    assert_eq!(sim.resume().unwrap(), Event::Returned);
    assert_eq!(sim.registers().get(X0), memory + 40);
}

#[test]
fn a_watchpoint_pauses_after_an_access_that_overlaps_it() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.call::<u64>(function, (memory, 8_u64)).unwrap();
    sim.add_watchpoint(memory..memory + 64, Access::Read);
    sim.add_watchpoint(memory + 23..memory + 25, Access::Write);
    sim.start(function, (memory, 8_u64)).unwrap();
    for expected in [memory + 16, memory + 24] {
        let event = sim.resume().unwrap();
        let Event::Watchpoint {
            address, access, ..
        } = event
        else {
            panic!("{event}");
        };
        assert_eq!((address, access), (expected, Access::Write));
        assert_eq!(sim.registers().pc(), function + 4);
    }
    assert_eq!(sim.resume().unwrap(), Event::Returned);

    let (kind, text) = stop(sim.call::<u64>(function, (memory, 8_u64)));
    assert!(matches!(kind, FaultKind::Paused(Event::Watchpoint { .. })));
    assert_eq!(text, "str x1, [x0], #8");
    sim.remove_watchpoint(memory + 23..memory + 25, Access::Write);
    sim.call::<u64>(function, (memory, 8_u64)).unwrap();
}

#[test]
fn a_debugger_handles_the_pauses_of_a_call() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.add_breakpoint(function + 4);
    let paused = stop(sim.call::<u64>(function, (memory, 3_u64)));
    assert_eq!(
        paused,
        (
            FaultKind::Paused(Event::Breakpoint),
            "subs x1, x1, #1".into()
        )
    );

    let seen = Rc::new(RefCell::new(Vec::new()));
    let log = seen.clone();
    sim.set_debugger(move |sim, _| log.borrow_mut().push(sim.registers().get(X1)));
    assert_eq!(
        sim.call::<u64>(function, (memory, 3_u64)).unwrap(),
        memory + 24
    );
    assert_eq!(*seen.borrow(), [3, 2, 1]);
}

#[test]
fn a_debuggers_call_does_not_disturb_the_paused_code() {
    let mut sim = Simulator::new(Target::apple());
    let careless = install(&mut sim, |asm| {
        asm.stp(XZR, XZR, SP.at(-16));
        asm.subs(X0, X0, X0);
    });
    let function = install(&mut sim, |asm| {
        asm.stur(X0, SP.at(-8));
        asm.cmp(X0, 0);
        asm.ldur(X1, SP.at(-8));
        asm.add(X0, X0, X1);
        asm.csel(X0, X0, XZR, Cond::Ne);
    });
    sim.add_breakpoint(function + 8);
    sim.set_debugger(move |sim, _| assert_eq!(sim.call::<u64>(careless, (9_u64,)).unwrap(), 0));
    assert_eq!(sim.call::<u64>(function, (21_u64,)).unwrap(), 42);
}

#[test]
fn a_breakpoint_pauses_again_after_pc_was_moved() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.add_breakpoint(function + 4);
    sim.start(function, (memory, 5_u64)).unwrap();
    assert_eq!(sim.resume().unwrap(), Event::Breakpoint);
    sim.registers_mut().set_pc(function);
    assert_eq!(sim.resume().unwrap(), Event::Breakpoint);
    assert_eq!(sim.registers().get(X1), 5);
}

#[test]
fn ordered_and_atomic_accesses_hit_the_watchpoints_of_their_kind() {
    type Body = fn(&mut Assembler);
    // Whether each reads, and whether it writes.
    let cases: [(Body, [bool; 2]); 4] = [
        (|asm| asm.ldar(X1, X0.at(0)), [true, false]),
        (|asm| asm.stlr(X1, X0.at(0)), [false, true]),
        (|asm| asm.swp(X1, X1, X0.at(0)), [true, true]),
        (|asm| asm.casp(X2, X3, X4, X5, X0.at(0)), [true, true]),
    ];
    for (body, expected) in cases {
        let hits = [Access::Read, Access::Write].map(|access| {
            let mut sim = simulator();
            let memory = sim.allocate(&[0; 16], Protection::ReadWrite).unwrap();
            sim.add_watchpoint(memory..memory + 1, access);
            run(&mut sim, memory, body).is_err()
        });
        assert_eq!(hits, expected);
    }
}

#[test]
fn a_call_goes_on_after_more_fuel() {
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.start(function, (memory, 8_u64)).unwrap();
    for _ in 0..2 {
        sim.set_fuel(Some(10));
        assert_eq!(stop(sim.resume()).0, FaultKind::OutOfFuel);
    }
    sim.set_fuel(Some(5));
    assert_eq!(sim.resume().unwrap(), Event::Returned);
    assert_eq!(sim.registers().get(X0), memory + 64);
}

#[test]
fn a_trace_has_the_disassembly_and_the_changed_registers() {
    let mut sim = simulator();
    let code = crate::assemble(|asm| {
        asm.subs(X0, X0, 1);
        asm.fmov(D1, X1);
    });
    sim.install_at(&code, 0x1000, Protection::ReadExecute)
        .unwrap();
    sim.call::<u64>(0x1000, (0_u64, 0_u64)).unwrap();
    let lines = Rc::new(RefCell::new(Vec::new()));
    let log = lines.clone();
    sim.start_trace(move |step| log.borrow_mut().push(step.to_string()));
    sim.call::<u64>(0x1000, (1_u64, 0xab_u64)).unwrap();
    sim.stop_trace();
    sim.call::<u64>(0x1000, (0_u64, 0_u64)).unwrap();
    assert_eq!(
        *lines.borrow(),
        [
            "0x1000  subs x0, x0, #1                      x0=0x0 nzcv=-ZC-",
            "0x1004  fmov d1, x1                          v1=0xab",
            "0x1008  ret",
        ]
    );
}

#[test]
fn instructions_are_counted_by_mnemonic() {
    use Mnemonic::{BCond, Ret, Str, Subs};
    let mut sim = simulator();
    let (function, memory) = fill(&mut sim);
    sim.call::<u64>(function, (memory, 2_u64)).unwrap();
    sim.start_counting();
    sim.call::<u64>(function, (memory, 7_u64)).unwrap();
    assert_eq!(
        sim.stop_counting(),
        [(BCond, 7), (Str, 7), (Subs, 7), (Ret, 1)]
    );
}
