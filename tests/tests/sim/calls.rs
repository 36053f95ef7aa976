//! Calls into the simulator and out of it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use arm64_masm::prelude::*;
use arm64_sim::{Check, Error, Event, Fault, FaultKind, Protection, Simulator};

use crate::{assemble_for, in_frame, install, options, run, simulator, stop};

#[test]
fn narrow_stack_arguments_are_packed_only_on_apple_systems() {
    for (target, offsets) in [(Target::linux(), [0, 8, 16]), (Target::apple(), [0, 2, 4])] {
        let mut sim = Simulator::new(target);
        let host = sim.host_function(
            |_: &mut Simulator, _: u128, _: u128, _: u128, _: u128, a: i8, b: i16, c: i32| {
                i32::from(a) + i32::from(b) + c
            },
        );
        let in_guest = install(&mut sim, |asm| {
            asm.ldrsb(W0, SP.at(offsets[0]));
            asm.ldrsh(W1, SP.at(offsets[1]));
            asm.ldr(W2, SP.at(offsets[2]));
            asm.add(W0, W0, W1);
            asm.add(W0, W0, W2);
        });
        let arguments = (0_u128, 0_u128, 0_u128, 0_u128, -1_i8, -20_i16, 300_i32);
        for function in [in_guest, host] {
            assert_eq!(sim.call::<i32>(function, arguments).unwrap(), 279);
        }
    }
}

#[test]
fn code_for_another_platform_is_refused() {
    let targets = [
        Target::linux(),
        Target::android(),
        Target::apple(),
        Target::windows(),
    ];
    for (made_for, runner) in targets.iter().flat_map(|&a| targets.map(|b| (a, b))) {
        let code = assemble_for(made_for.platform(), |_| {});
        let mut sim = Simulator::new(runner);
        let placed = sim.install_at(&code, 0x1000, Protection::ReadExecute);
        for result in [placed, sim.install(&code).map(drop)] {
            let is_refused = matches!(result, Err(Error::Platform { .. }));
            assert_eq!(is_refused, made_for != runner, "{made_for:?} {runner:?}");
        }
    }
}

/// Installs `f(n) = n + host(n)`, where `host` gets the simulator, `f` and `n`.
fn recursion(
    sim: &mut Simulator,
    host: impl Fn(&mut Simulator, u64, u64) -> Result<u64, Fault> + 'static,
) -> u64 {
    let host = sim.host_function(host);
    install(sim, |asm| {
        let (start, literal) = (asm.label(), asm.label());
        asm.bind(start);
        in_frame(asm, |asm| {
            asm.mov(X19, X0);
            asm.mov(X1, X0);
            asm.adr(X0, start);
            asm.ldr(X16, literal);
            asm.blr(X16);
            asm.add(X0, X0, X19);
        });
        asm.ret();
        asm.bind(literal);
        asm.data_u64(host);
    })
}

#[test]
fn host_functions_call_back_in() {
    let mut sim = simulator();
    let sum = recursion(&mut sim, |sim, sum, n| match n {
        0 => Ok(0),
        _ => sim.call(sum, (n - 1,)),
    });
    assert_eq!(sim.call::<u64>(sum, (20_u64,)).unwrap(), 210);
}

#[test]
fn calls_nest_a_hundred_deep_in_the_default_host_stack() {
    let mut sim = simulator();
    let sum = recursion(&mut sim, |sim, sum, n| match n {
        0 => Ok(0),
        _ => sim.call(sum, (n - 1,)),
    });
    assert_eq!(sim.call::<u64>(sum, (100_u64,)).unwrap(), 5050);
}

#[test]
fn an_inner_fault_can_be_passed_on_or_handled() {
    let mut sim = simulator();
    let broken = install(&mut sim, |asm| {
        asm.mov(X19, 0);
        asm.mov(X30, 0);
        asm.sub(SP, SP, 64);
        asm.brk(1);
    });
    let passes_on = recursion(&mut sim, move |sim, _, _| sim.call(broken, ()));
    assert_eq!(
        stop(sim.call::<u64>(passes_on, (1_u64,))).0,
        FaultKind::Trap(1)
    );
    let handles = recursion(&mut sim, move |sim, _, _| sim.call(broken, ()).or(Ok(10)));
    assert_eq!(sim.call::<u64>(handles, (1_u64,)).unwrap(), 11);
}

#[test]
fn endless_recursion_through_the_host_overflows_the_simulated_stack() {
    let mut sim = Simulator::new(options().stack_size(1 << 18));
    let endless = recursion(&mut sim, |sim, itself, n| sim.call(itself, (n,)));
    let (kind, _) = stop(sim.call::<u64>(endless, (0_u64,)));
    assert!(matches!(kind, FaultKind::StackOverflow { .. }));
}

#[test]
fn endless_recursion_through_the_host_spares_the_hosts_stack() {
    let mut sim = simulator();
    let with_frames = recursion(&mut sim, |sim, itself, n| sim.call(itself, (n,)));
    let host = sim.host_function(|sim: &mut Simulator, code: u64, host: u64| {
        sim.call::<()>(code, (code, host))
    });
    let without_frames = install(&mut sim, |asm| asm.br(X1));
    for code in [with_frames, without_frames] {
        let fault = sim.call::<()>(code, (code, host)).unwrap_err();
        assert_eq!(fault.kind(), FaultKind::HostStackOverflow);
    }

    let mut sim = Simulator::new(options().host_stack_size(0));
    let calls_back = recursion(&mut sim, |sim, itself, n| sim.call(itself, (n,)));
    let expected = (FaultKind::HostStackOverflow, "blr x16".into());
    assert_eq!(stop(sim.call::<u64>(calls_back, (0_u64,))), expected);
    assert_eq!(sim.executed(), 9);
}

#[test]
fn a_call_starts_at_the_top_of_a_stack_of_the_users() {
    let mut sim = simulator();
    let top = sim.allocate(&[0; 64], Protection::ReadWrite).unwrap() + 64;
    sim.registers_mut().set(SP, top);
    assert_eq!(run(&mut sim, 0, |asm| asm.mov(X0, SP)).unwrap(), top);
}

#[test]
fn a_host_function_drives_a_call_of_its_own_inside_one_that_is_driven() {
    let mut sim = simulator();
    let double = install(&mut sim, |asm| asm.add(X0, X0, X0));
    let outer = recursion(&mut sim, move |sim, _, n| {
        sim.start(double, (n,))?;
        assert_eq!(sim.resume()?, Event::Returned);
        assert_eq!(stop(sim.resume()).0, FaultKind::NotStarted);
        let doubled = sim.registers().get(X0);
        // This one is abandoned.
        sim.start(double, (n,))?;
        Ok(doubled)
    });
    sim.start(outer, (7_u64,)).unwrap();
    assert_eq!(sim.resume().unwrap(), Event::Returned);
    assert_eq!(sim.registers().get(X0), 21);
    assert_eq!(sim.registers().get(SP), sim.stack().end);
}

#[test]
fn a_panic_passes_through_and_leaves_the_simulator_usable() {
    let mut sim = simulator();
    let panics = Rc::new(Cell::new(true));
    let switch = panics.clone();
    let sum = recursion(&mut sim, move |sim, sum, n| match n {
        0 if switch.get() => std::panic::resume_unwind(Box::new("at the bottom")),
        0 => Ok(0),
        _ => sim.call(sum, (n - 1,)),
    });
    let kept = |sim: &Simulator| [X19, X29, SP].map(|register| sim.registers().get(register));
    let before = kept(&sim);
    let payload = catch_unwind(AssertUnwindSafe(|| sim.call::<u64>(sum, (3_u64,)))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&"at the bottom"));
    assert_eq!(kept(&sim), before);
    panics.set(false);
    assert_eq!(sim.call::<u64>(sum, (3_u64,)).unwrap(), 6);
}

#[test]
fn fuel_is_exact_and_stops_endless_loops() {
    let mut sim = Simulator::new(options().without(Check::CallerSaved));
    let count_down = install(&mut sim, |asm| {
        asm.subs(X0, X0, 1);
        asm.b_cond(Cond::Ne, Relative(-4));
    });
    sim.set_fuel(Some(21));
    sim.call::<u64>(count_down, (10_u64,)).unwrap();
    assert_eq!(sim.executed(), 21);
    sim.set_fuel(Some(20));
    let short = stop(sim.call::<u64>(count_down, (10_u64,)));
    assert_eq!(short, (FaultKind::OutOfFuel, "ret".into()));

    sim.set_fuel(Some(1000));
    assert_eq!(
        stop(run(&mut sim, 0, |asm| asm.b(Relative(0)))).0,
        FaultKind::OutOfFuel
    );
    sim.set_fuel(Some(1000));
    let host = sim.host_function(|_: &mut Simulator| {});
    let returns_to_the_host = |asm: &mut Assembler| asm.mov(X30, X0);
    assert_eq!(
        stop(run(&mut sim, host, returns_to_the_host)).0,
        FaultKind::OutOfFuel
    );
    sim.set_fuel(None);
    sim.call::<u64>(count_down, (2000_u64,)).unwrap();
}
