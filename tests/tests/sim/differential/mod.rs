//! Every simulated row runs natively and simulated from the same states, and must end in the same.
//!
//! `ARM64_SIM_ROWS=fadd,fmul` selects mnemonics, and `ARM64_SIM_EFFORT=100` multiplies the number
//! of states.

mod runners;
mod states;
mod stub;

use std::collections::BTreeMap;

use arm64_masm::prelude::*;
use arm64_sim::FaultKind;
use arm64_tests::random::Random;

use crate::rows::{instructions, rows};
use runners::Runners;
use stub::Stub;

const WORDS_OF_A_ROW: usize = 4;
const STATES_OF_A_WORD: usize = 4;
const ROWS_AT_ONCE: usize = 256;

#[test]
fn every_row_agrees_with_the_processor() {
    let effort = std::env::var("ARM64_SIM_EFFORT").map_or(1, |text| text.parse().unwrap());
    let mut random = Random::new(2);
    let mut differences = BTreeMap::new();
    let mut rows = rows(Target::host().features());
    rows.retain(|row| !stub::is_incomparable(row.form.mnemonic));

    for rows in rows.chunks(ROWS_AT_ONCE) {
        let mut stubs = Vec::new();
        for (place, &row) in rows.iter().enumerate() {
            let instructions = instructions(row, WORDS_OF_A_ROW + effort.min(32) - 1, &mut random);
            stubs.extend(
                instructions
                    .iter()
                    .map(|it| (place, Stub::new(it, &mut random))),
            );
        }
        stubs.retain(|(_, stub)| !stub.authenticates_by_chance() && !stub.uses_reserved_register());
        let mut runners = Runners::new(stubs.iter().map(|(_, stub)| stub));
        let mut compared = vec![false; rows.len()];
        for (index, (place, stub)) in stubs.iter().enumerate() {
            for _ in 0..STATES_OF_A_WORD * effort {
                let mut before = states::random(&mut random);
                stub.prepare(&mut before, runners.addresses(index), &mut random);
                let difference = match runners.simulate(index, &before) {
                    Ok(simulated) => {
                        compared[*place] = true;
                        // SAFETY: the simulator has just run the stub within its memory.
                        let native = unsafe { runners.execute(index, &before) };
                        states::difference(&before, &native, &simulated)
                    }
                    // Some words cannot be given a valid address, such as `ldr x0, [x1, x1]`.
                    Err(fault) if is_about_an_address(fault.kind()) => None,
                    Err(fault) => Some(fault.to_string()),
                };
                if let Some(difference) = difference {
                    let text = || {
                        let instruction = stub.instruction.to_string();
                        let inputs = states::inputs(&instruction, &before);
                        format!("{instruction} with{inputs}: {difference}")
                    };
                    differences
                        .entry(rows[*place].form.mnemonic)
                        .or_insert_with(text);
                }
            }
        }
        for (row, _) in rows.iter().zip(compared).filter(|(_, was)| !was) {
            let text = || format!("{} {:#010x}: never compared", row.form.mnemonic, row.bits);
            differences.entry(row.form.mnemonic).or_insert_with(text);
        }
    }
    let report: Vec<_> = differences.into_values().collect();
    assert!(report.is_empty(), "{}", report.join("\n"));
}

fn is_about_an_address(kind: FaultKind) -> bool {
    matches!(
        kind,
        FaultKind::Unmapped { .. }
            | FaultKind::Misaligned { .. }
            | FaultKind::MisalignedStack { .. }
            | FaultKind::Authentication { .. }
    )
}
