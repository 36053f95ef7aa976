//! What is a crash natively is a `Fault` when simulated.

use arm64_sim::{Access, Event, FaultKind, Protection, Simulator};

use super::*;

#[test]
fn a_hit_on_guarded_memory_without_a_site_is_a_fault() {
    let machine = simulated();
    let memory = one_page(&machine);
    let code = assemble(machine.target(), |asm| {
        asm.str(XZR, X0.at(0));
        asm.ret();
    });
    let (function, address) = (
        machine.install(&code).unwrap(),
        memory.address() + PAGE as u64,
    );
    // SAFETY: it has this type, and the simulator makes no access to a guard.
    let fault = unsafe { function.call::<()>((address - 4,)) }.unwrap_err();
    let access = Access::Write;
    assert_eq!(fault.kind(), FaultKind::Protected { address, access });
    assert_eq!(machine.take_trap(), None);
    // SAFETY: as above.
    let read = unsafe { machine.with_simulator(|sim| sim.read(address, &mut [0])) };
    assert!(matches!(read, Some(Err(arm64_sim::Error::Unmapped(_)))));
}

#[test]
fn a_site_catches_nothing_else() {
    let mut sim = Simulator::new(Target::windows());
    let (guard, constant) = (0x10_0000, sim.allocate(&[0; 8], Protection::Read).unwrap());
    sim.map(guard, PAGE, Protection::None).unwrap();
    let mut call = |instruction: fn(&mut Assembler), argument: u64| {
        let function = sim.install(&with_site(sim.target(), instruction)).unwrap();
        let result = sim.call::<u64>(function, (argument,));
        assert_eq!(sim.take_trap().is_some(), result.is_ok());
        result.map_err(|fault| fault.kind())
    };
    use FaultKind::*;
    assert_eq!(call(load, guard), Ok(TRAPPED));
    assert!(matches!(call(load, 0), Err(Unmapped { .. })));
    assert!(matches!(
        call(|asm| asm.str(XZR, X0.at(0)), constant),
        Err(Protected { .. })
    ));
    assert!(matches!(
        call(|asm| asm.ldar(X0, X0.at(0)), guard + 1),
        Err(Misaligned { .. })
    ));
    assert_eq!(call(|asm| asm.brk(0xf003), 0), Err(Trap(0xf003)));
}

#[test]
fn a_trap_is_one_step_and_takes_fuel() {
    let mut sim = Simulator::new(Target::linux());
    let function = sim
        .install(&with_site(sim.target(), |asm| asm.udf(0)))
        .unwrap();
    sim.start(function, ()).unwrap();
    assert_eq!(sim.step().unwrap(), Event::Stepped);
    assert_eq!(sim.registers().pc(), function + 8);

    let endless = assemble(sim.target(), |asm| {
        let again = asm.label();
        asm.bind(again);
        asm.trap_site(again);
        asm.udf(0);
    });
    let endless = sim.install(&endless).unwrap();
    sim.set_fuel(Some(10));
    let fault = sim.call::<()>(endless, ()).unwrap_err();
    assert_eq!(fault.kind(), FaultKind::OutOfFuel);
}
