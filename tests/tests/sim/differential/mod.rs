//! Every simulated row runs natively and simulated from the same states, and must end in the same.
//!
//! `ARM64_SIM_ROWS=fadd,fmul` selects mnemonics, and `ARM64_TEST_EFFORT=100` multiplies the number
//! of states.

mod runners;
#[cfg(target_os = "linux")]
mod scalable;
mod states;
mod stub;

use std::cell::RefCell;
use std::collections::BTreeMap;

use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, Simulator};
use arm64_tests::property::effort;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{TestError, TestRunner};

use crate::rows::{instructions, rows};
use runners::Runners;
use states::World;
use stub::{Fitting, Stub, Variant};

const WORDS_OF_A_ROW: usize = 4;
const STATES_OF_A_WORD: usize = 4;
const ROWS_AT_ONCE: usize = 256;
/// Drawing a state takes longer than running it, so stubs this far apart share their states.
const SHARING_DISTANCE: usize = 128;

#[test]
fn every_row_agrees_with_the_processor() {
    let (effort, seed) = (effort() as usize, seeded::test_seed());
    let mut runner = seeded::runner(seed);
    let cases = cases();
    let mut variants = seeded::values(!seed, Variant::any());
    let mut differences = BTreeMap::new();
    let mut rows = rows(Target::host().features().intersection(Simulator::FEATURES));
    rows.retain(|row| !stub::is_incomparable(row.form.mnemonic));

    for rows in rows.chunks(ROWS_AT_ONCE) {
        let mut stubs = Vec::new();
        for (row_index, &row) in rows.iter().enumerate() {
            let comparable = (instructions(row).zip(&mut variants))
                .map(|(instruction, variant)| Stub::new(&instruction, variant))
                .filter(|stub| !stub.authenticates_by_chance() && !stub.uses_reserved_register())
                .filter(|stub| !stub.counts_in_zero_register());
            let chosen = comparable.take(WORDS_OF_A_ROW + effort.min(32) - 1);
            stubs.extend(chosen.map(|stub| (row_index, stub)));
        }
        let mut runners = Runners::new(stubs.iter().map(|(_, stub)| stub));
        let mut compared = vec![false; rows.len()];
        for round in 0..SHARING_DISTANCE * STATES_OF_A_WORD * effort {
            let before_drawing = runner.clone();
            let case = cases.new_tree(&mut runner).unwrap().current();
            let sharers = stubs.iter().enumerate().skip(round % SHARING_DISTANCE);
            for (index, (row_index, stub)) in sharers.step_by(SHARING_DISTANCE) {
                match compare(&mut runners, index, stub, case.clone()) {
                    Ok(has_run) => compared[*row_index] |= has_run,
                    Err(difference) => {
                        let mnemonic = rows[*row_index].form.mnemonic;
                        differences.entry(mnemonic).or_insert_with(|| {
                            let replay = before_drawing.clone();
                            shrink(replay, &mut runners, index, stub).unwrap_or(difference)
                        });
                    }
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

fn cases() -> impl Strategy<Value = (Fitting, World)> {
    (Fitting::any(), states::world())
}

/// Whether the stub with this index could be run both ways. The error says what differs.
fn compare(
    runners: &mut Runners,
    index: usize,
    stub: &Stub,
    (fitting, mut before): (Fitting, World),
) -> Result<bool, String> {
    stub.prepare(&mut before, runners.addresses(index), fitting);
    let difference = match runners.simulate(index, &before) {
        Ok(simulated) => {
            // SAFETY: the simulator has just run the stub within its memory.
            let native = unsafe { runners.execute(index, &before) };
            states::difference(&before, &native, &simulated)
        }
        // Some words cannot be given a valid address, such as `ldr x0, [x1, x1]`.
        Err(fault) if is_about_an_address(fault.kind()) => return Ok(false),
        Err(fault) => Some(fault.to_string()),
    };
    difference.map_or(Ok(true), |difference| {
        let instruction = stub.instruction.to_string();
        let inputs = states::inputs(&instruction, &before);
        Err(format!("{instruction} with{inputs}: {difference}"))
    })
}

/// The difference in the simplest case that still has one, starting from the next of `runner`.
fn shrink(
    mut runner: TestRunner,
    runners: &mut Runners,
    index: usize,
    stub: &Stub,
) -> Option<String> {
    let (case, runners) = (
        cases().new_tree(&mut runner).unwrap(),
        RefCell::new(runners),
    );
    let outcome = runner.run_one(case, |case| {
        let outcome = compare(&mut runners.borrow_mut(), index, stub, case);
        outcome.map(drop).map_err(TestCaseError::fail)
    });
    let (TestError::Fail(reason, _) | TestError::Abort(reason)) = outcome.err()?;
    Some(reason.to_string())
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
