//! Hooks: on `svc`, instructions, blocks and memory accesses.

use std::cell::RefCell;
use std::rc::Rc;

use arm64_masm::prelude::*;
use arm64_sim::{Event, FaultKind, Simulator};

use crate::{install, simulator, stop};

/// A list that a hook adds to.
fn log<T>() -> [Rc<RefCell<Vec<T>>>; 2] {
    let log = Rc::<RefCell<_>>::default();
    [log.clone(), log]
}

#[test]
fn the_svc_hook_gets_the_number_and_the_registers() {
    let mut sim = simulator();
    let function = install(&mut sim, |asm| {
        asm.svc(7);
        asm.add(X0, X0, 1);
        asm.svc(0xffff);
    });
    let [seen, log] = log();
    sim.set_svc_hook(move |sim, number| {
        let registers = sim.registers_mut();
        log.borrow_mut().push((number, registers.pc() - function));
        registers.set(X0, 10 * registers.get(X0));
        Ok(())
    });
    assert_eq!(sim.call::<u64>(function, (4_u64,)).unwrap(), 410);
    assert_eq!(*seen.borrow(), [(7, 4), (0xffff, 12)]);
    assert_eq!(sim.executed(), 4);

    sim.remove_svc_hook();
    let unserved = stop(sim.call::<u64>(function, (4_u64,)));
    assert_eq!(unserved, (FaultKind::NotSimulated, "svc #0x7".into()));
}

#[test]
fn the_svc_hook_can_pause_and_move_pc() {
    let mut sim = simulator();
    let function = install(&mut sim, |asm| {
        asm.svc(0);
        asm.brk(1);
    });
    sim.set_svc_hook(|sim, _| {
        let next = sim.registers().pc();
        sim.registers_mut().set_pc(next + 4);
        sim.pause();
        Ok(())
    });
    sim.start(function, ()).unwrap();
    assert_eq!(sim.resume().unwrap(), Event::Requested);
    assert_eq!(sim.registers().pc(), function + 8);
    assert_eq!(sim.resume().unwrap(), Event::Returned);
    let paused = stop(sim.call::<()>(function, ())).0;
    assert_eq!(paused, FaultKind::Paused(Event::Requested));
}

#[test]
fn a_call_from_the_svc_hook_keeps_the_registers_and_passes_on_its_fault() {
    let mut sim = simulator();
    let load = install(&mut sim, |asm| asm.ldr(X0, X0.at(0)));
    let function = install(&mut sim, |asm| asm.svc(0));
    sim.set_svc_hook(move |sim: &mut Simulator, _| {
        let address = sim.registers().get(X0);
        sim.call::<u64>(load, (address,)).map(drop)
    });
    assert_eq!(sim.call::<u64>(function, (load,)).unwrap(), load);

    sim.start(function, (0_u64,)).unwrap();
    assert_eq!(stop(sim.resume()).1, "ldr x0, [x0]");
    assert_eq!(sim.registers().pc(), function);
}
