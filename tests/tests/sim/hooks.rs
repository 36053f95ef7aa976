//! Hooks: on `svc`, instructions, blocks and memory accesses.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use arm64_masm::prelude::*;
use arm64_sim::{Access, Event, FaultKind, HookContext, Protection, Simulator};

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

const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// Two rounds of a loop at offset 4, whose end is a comparison and a branch, and a `ret` at 16.
fn two_rounds(sim: &mut Simulator) -> u64 {
    install(sim, |asm| {
        asm.mov(X1, 2);
        asm.add(X0, X0, 1);
        asm.subs(X1, X1, 1);
        asm.b_cond(Cond::Ne, Relative(-8));
    })
}

/// The ways to get through a call, which must all call the same hooks.
const DRIVERS: [fn(&mut Simulator); 3] = [
    |sim| while sim.resume().unwrap() != Event::Returned {},
    |sim| while sim.step().unwrap() != Event::Returned {},
    |sim| loop {
        sim.set_fuel(Some(3));
        match sim.resume().map_err(|fault| fault.kind()) {
            Ok(Event::Returned) => break sim.set_fuel(None),
            Ok(_) => {}
            Err(kind) => assert_eq!(kind, FaultKind::OutOfFuel),
        }
    },
];

#[test]
fn hooks_on_code_are_called_once_in_their_range_even_if_they_pause() {
    for (drive, pauses) in DRIVERS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let mut sim = simulator();
        let function = two_rounds(&mut sim);
        // Hooks also apply to what has been decoded and linked.
        sim.call::<u64>(function, (0_u64,)).unwrap();
        let [seen, _] = log();
        let note = |name| {
            let log = seen.clone();
            move |context: &mut HookContext| {
                let x0 = context.registers().get(X0);
                log.borrow_mut()
                    .push(format!("{name}{}:{x0}", context.pc() - function));
                if pauses {
                    context.pause();
                }
            }
        };
        let first = sim.add_instruction_hook(function + 4..function + 12, note("i"));
        sim.add_instruction_hook(function + 8..function + 16, note("j"));
        sim.add_block_hook(function + 4..u64::MAX, note("b"));
        sim.start(function, (0_u64,)).unwrap();
        drive(&mut sim);
        let expected = "i4:0 i8:1 j8:1 j12:1 b4:1 i4:1 i8:2 j8:2 j12:2 b16:2";
        assert_eq!(seen.take().join(" "), expected);

        sim.remove_hook(first);
        assert_eq!(Rc::strong_count(&seen), 3, "the hook is dropped");
        sim.start(function, (0_u64,)).unwrap();
        drive(&mut sim);
        assert_eq!(seen.take().join(" "), "j8:1 j12:1 b4:1 j8:2 j12:2 b16:2");
    }
}

#[test]
fn a_block_goes_on_to_its_branch_whatever_interrupts_it() {
    for drive in DRIVERS {
        let mut sim = simulator();
        let function = install(&mut sim, |asm| {
            asm.mov(X1, 3);
            (0..100).for_each(|_| asm.str(XZR, X0.at(0)));
            asm.sub(X1, X1, 1);
            asm.cbnz(X1, Relative(-404));
            asm.svc(0);
        });
        let memory = sim.allocate(&[0; 8], Protection::ReadWrite).unwrap();
        let [seen, log] = log();
        sim.set_svc_hook(|_, _| Ok(()));
        sim.add_breakpoint(function + 40);
        sim.add_block_hook(EVERYWHERE, move |it| {
            log.borrow_mut().push(it.pc() - function)
        });
        for _ in 0..2 {
            sim.start(function, (memory,)).unwrap();
            drive(&mut sim);
            assert_eq!(seen.take(), [0, 4, 4, 412, 416]);
            sim.add_memory_hook(EVERYWHERE, Access::Write, |_, _| {});
        }
    }
}

#[test]
fn a_hook_changes_registers_code_and_pc() {
    for drive in DRIVERS {
        let mut sim = simulator();
        let function = two_rounds(&mut sim);
        let add_ten = crate::assemble(|asm| asm.add(X0, X0, 10));
        sim.add_instruction_hook(function..function + 4, move |context| {
            context.registers_mut().set(X0, 100);
            context.write(function + 4, &add_ten.bytes()[..4]).unwrap();
        });
        sim.add_instruction_hook(function + 12..function + 16, |context| {
            let next = context.pc() + 4;
            context.registers_mut().set_pc(next);
        });
        sim.start(function, ()).unwrap();
        drive(&mut sim);
        assert_eq!((sim.registers().get(X0), sim.executed()), (110, 5));
    }
}

#[test]
fn hooks_that_only_move_pc_run_out_of_fuel() {
    let mut sim = simulator();
    let function = two_rounds(&mut sim);
    sim.add_block_hook(EVERYWHERE, |context| {
        let other = context.pc() ^ 4;
        context.registers_mut().set_pc(other);
    });
    sim.set_fuel(Some(100));
    assert_eq!(stop(sim.call::<()>(function, ())).0, FaultKind::OutOfFuel);
}

#[test]
fn a_memory_hook_gets_each_access_that_overlaps_its_range() {
    for drive in DRIVERS {
        let mut sim = simulator();
        let function = install(&mut sim, |asm| {
            asm.str(X1, X0.at(8));
            asm.str(X1, X0.at(32));
            asm.stur(W1, X0.at(13));
            asm.stp(X1, X1, X0.at(16));
            asm.ldrb(W2, X0.at(32));
            asm.ldrb(W2, X0.at(31));
            asm.add(X0, X0, 24);
            asm.ldadd(X1, X2, X0.at(0));
        });
        let memory = sim.allocate(&[0; 64], Protection::ReadWrite).unwrap();
        let [seen, _] = log();
        let hooks = [Access::Read, Access::Write].map(|access| {
            let log = seen.clone();
            sim.add_memory_hook(memory + 16..memory + 32, access, move |context, it| {
                let mut first = [0];
                context.read(it.address, &mut first).unwrap();
                let (pc, offset) = (it.pc - function, it.address - memory);
                assert_eq!(context.pc(), it.pc + 4);
                (log.borrow_mut()).push((pc, it.access, offset, it.size, first[0]));
            })
        });
        // The second time, the bytes on both sides are in the TLB.
        for _ in 0..2 {
            sim.start(function, (memory, 7_u64)).unwrap();
            drive(&mut sim);
            let expected = [
                (8, Access::Write, 13, 4, 7),
                (12, Access::Write, 16, 16, 7),
                (20, Access::Read, 31, 1, 0),
                (28, Access::Write, 24, 8, 14),
                (28, Access::Read, 24, 8, 14),
            ];
            assert_eq!(seen.take(), expected);
        }
        hooks.into_iter().for_each(|hook| sim.remove_hook(hook));
        sim.call::<()>(function, (memory, 7_u64)).unwrap();
        assert_eq!(seen.take(), []);
    }
}
