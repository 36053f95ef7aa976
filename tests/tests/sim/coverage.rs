//! Every row in scope has semantics.

use std::collections::BTreeSet;

use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
use arm64_sim::{Check, FaultKind, Mnemonic, Options, Protection, Simulator};

use crate::rows::{instructions, rows};

#[test]
fn every_row_in_scope_has_semantics() {
    const CODE: u64 = 0x1000;
    let features =
        (Simulator::FEATURES.union(Simulator::SVE_FEATURES)).union(Simulator::SME_FEATURES);
    let target = Target::new(Platform::Linux, features);
    let mut sim = Simulator::new(
        Options::new(target)
            .without(Check::LandingPads)
            .without(Check::Prefix),
    );
    sim.map(CODE, 4, Protection::ReadExecute).unwrap();
    let mut missing = BTreeSet::new();
    for row in rows(target.features()) {
        let instructions = Vec::from_iter(instructions(row).take(3));
        assert!(
            !instructions.is_empty(),
            "no word of {} {:#x}",
            row.form.mnemonic,
            row.bits
        );
        for instruction in instructions {
            sim.write(CODE, &instruction.word().to_le_bytes()).unwrap();
            sim.flush(CODE..CODE + 4);
            sim.start(CODE, ()).unwrap();
            let kind = sim.step().err().map(|fault| fault.kind());
            // There is no system to call, and most system registers are not a program's business.
            let is_excused = matches!(
                instruction.mnemonic(),
                Mnemonic::Svc | Mnemonic::Mrs | Mnemonic::Msr
            );
            if kind == Some(FaultKind::NotSimulated) && !is_excused {
                missing.insert(instruction.to_string());
                break;
            }
        }
    }
    assert!(missing.is_empty(), "not simulated: {missing:#?}");
}
