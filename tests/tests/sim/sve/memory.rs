//! Accesses at the end of a region, which the differential test cannot make.

use arm64_masm::prelude::*;
use arm64_sim::{Access, FaultKind, Protection, Simulator, VectorLength};

use super::{options, simulator};
use crate::{run, stop};

#[test]
fn a_loop_with_a_predicate_stays_inside_its_array_at_every_length() {
    const COUNT: u32 = 77;
    let array = |factor: u32| Vec::from_iter((0..COUNT).flat_map(|it| (factor * it).to_le_bytes()));
    for length in VectorLength::all() {
        let mut sim = simulator(length.bits());
        let data = sim.allocate(&array(1), Protection::ReadWrite).unwrap();
        let code = |asm: &mut Assembler| {
            let again = asm.label();
            asm.mov(X2, i64::from(COUNT));
            asm.whilelo(P0.s(), X1, X2);
            asm.bind(again);
            asm.ld1w(Z0.s(), P0.zeroing(), X0.at(X1.lsl(2)));
            asm.mul(Z0.s(), Z0.s(), 3);
            asm.st1w(Z0.s(), P0, X0.at(X1.lsl(2)));
            asm.incw(X1);
            asm.whilelo(P0.s(), X1, X2);
            asm.b_cond(Cond::Mi, again);
        };
        run(&mut sim, data, code).unwrap();
        let mut after = array(0);
        sim.read(data, &mut after).unwrap();
        assert_eq!(after, array(3));
    }
}

#[test]
fn a_load_that_faults_changes_no_register() {
    let loads: [fn(&mut Assembler); 4] = [
        |asm| asm.ldr(Z16, X0.at(0)),
        |asm| asm.ld1b(Z16.b(), P0.zeroing(), X0.at(0)),
        |asm| asm.ld2w(Z16.s().list(2), P0.zeroing(), X0.at(0)),
        |asm| asm.ld1d(Z16.d(), P0.zeroing(), X0.at_each(Z17.d().lsl(3))),
    ];
    for load in loads {
        let mut sim = simulator(256);
        let data = sim.allocate(&[1; 24], Protection::Read).unwrap();
        let code = |asm: &mut Assembler| {
            asm.ptrue(P0.b());
            asm.dup(Z16.b(), 9);
            asm.index(Z17.d(), 0, 1);
            load(asm);
        };
        let fault = run(&mut sim, data, code).unwrap_err();
        let (address, access) = (data + 24, Access::Read);
        assert_eq!(fault.kind(), FaultKind::Unmapped { address, access });
        assert_eq!(fault.registers().z(Z16), [9; 32]);
    }
}

/// Runs `load` from `address` with all halfwords active, and gives how many it has loaded.
fn loaded(
    sim: &mut Simulator,
    address: u64,
    load: fn(&mut Assembler),
) -> Result<u64, arm64_sim::Fault> {
    run(sim, address, |asm| {
        asm.ptrue(P0.h());
        asm.setffr();
        load(asm);
        asm.rdffr(P1.b());
        asm.cntp(X0, P0, P1.h());
    })
}

const FIRST_FAULT: fn(&mut Assembler) = |asm| asm.ldff1h(Z16.h(), P0.zeroing(), X0.at(0));
const NO_FAULT: fn(&mut Assembler) = |asm| asm.ldnf1h(Z16.h(), P0.zeroing(), X0.at(0));

#[test]
fn a_load_that_may_stop_early_does_so_where_memory_ends() {
    let mut sim = simulator(256);
    let data = sim.allocate(&[5; 11], Protection::Read).unwrap();
    for load in [FIRST_FAULT, NO_FAULT] {
        assert_eq!(loaded(&mut sim, data, load).unwrap(), 5);
        assert_eq!(
            sim.registers().z(Z16),
            [[5; 10].as_slice(), &[0; 22]].concat()
        );
        assert_eq!(sim.registers().ffr(), [0xff, 0x03, 0, 0]);
    }
    assert_eq!(loaded(&mut sim, data + 10, NO_FAULT).unwrap(), 0);
    let (kind, _) = stop(loaded(&mut sim, data + 10, FIRST_FAULT));
    let (address, access) = (data + 11, Access::Read);
    assert_eq!(kind, FaultKind::Unmapped { address, access });

    let gather = |asm: &mut Assembler| {
        asm.index(Z17.d(), 0, 5);
        asm.ldff1b(Z16.d(), P0.zeroing(), X0.at_each(Z17.d()));
    };
    assert_eq!(loaded(&mut sim, data, gather).unwrap(), 3 * 4);
}

#[test]
fn in_the_memory_of_the_host_it_stops_at_the_end_of_a_page() {
    #[repr(align(4096))]
    struct Pages([u8; 8192]);
    let pages = Box::new(Pages([5; 8192]));
    let start = pages.0.as_ptr().expose_provenance() as u64;
    // SAFETY: the code reads only the pages.
    let mut sim = unsafe { Simulator::sharing_memory(options(256)) };
    assert_eq!(loaded(&mut sim, start, FIRST_FAULT).unwrap(), 16);
    assert_eq!(loaded(&mut sim, start + 4090, FIRST_FAULT).unwrap(), 3);
    assert_eq!(loaded(&mut sim, start + 4095, FIRST_FAULT).unwrap(), 16);
    assert_eq!(loaded(&mut sim, start, NO_FAULT).unwrap(), 0);
}

#[test]
fn the_checks_of_the_stack_apply() {
    let misaligned = |asm: &mut Assembler| {
        asm.addpl(SP, SP, -1);
        asm.str(P0, SP.at(0));
    };
    let (kind, _) = stop(run(&mut simulator(256), 0, misaligned));
    assert!(matches!(kind, FaultKind::MisalignedStack { .. }));
    let (kind, _) = stop(run(&mut simulator(256), 0, |asm| {
        asm.ldr(Z0, SP.at(mul_vl(-1)))
    }));
    assert!(matches!(kind, FaultKind::BelowStackPointer { .. }));
}
