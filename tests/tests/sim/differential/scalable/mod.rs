//! The rows of SVE, at several vector lengths.
//!
//! Both ways run the same code, which loads every register from a [`Context`], runs one
//! instruction, and stores them all again.

mod context;
mod deviations;
mod fitting;
mod runners;

use std::collections::{BTreeMap, BTreeSet};

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register;
use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, Simulator, VectorLength};
use arm64_tests::machine::request_vector_length;
use arm64_tests::property::effort;

use super::is_about_an_address;
use crate::rows::{instructions, rows};
use context::Context;
use fitting::Fitter;
use runners::Runners;

const WORDS_OF_A_ROW: usize = 3;
const ROWS_AT_ONCE: usize = 256;
/// With more effort, all lengths are compared.
const USUAL_BITS: [u32; 5] = [128, 256, 384, 512, 2048];

#[test]
fn every_row_agrees_with_the_processor() {
    let (features, effort) = (Target::host().features(), effort() as usize);
    let mut rows = rows(features.intersection(Simulator::FEATURES.union(Simulator::SVE_FEATURES)));
    rows.retain(|row| (row.encoding.needs.alternative_in(Simulator::FEATURES)).is_none());
    // SVE's system registers are not a program's.
    rows.retain(|row| !matches!(row.form.mnemonic, "mrs" | "msr"));
    if !features.contains(Feature::Sve) {
        return assert!(rows.is_empty());
    }
    let lengths: BTreeSet<_> = VectorLength::all()
        .filter(|length| effort > 1 || USUAL_BITS.contains(&length.bits()))
        .map(request_vector_length)
        .collect();
    let (mut fitter, mut differences, mut cases) = (Fitter::new(), BTreeMap::new(), 0);
    for rows in rows.chunks(ROWS_AT_ONCE) {
        let mut stubs = Vec::new();
        for (row_index, &row) in rows.iter().enumerate() {
            let comparable = instructions(row).filter(|it| !uses_reserved_register(it));
            let chosen = comparable.take(WORDS_OF_A_ROW + effort.min(8) - 1);
            stubs.extend(chosen.map(|instruction| (row_index, instruction)));
        }
        let mut runners = Runners::new(stubs.iter().map(|(_, instruction)| instruction));
        let mut compared = vec![BTreeSet::new(); rows.len()];
        for &length in &lengths {
            runners.set_length(length);
            for (index, (row_index, instruction)) in stubs.iter().enumerate() {
                for _ in 0..effort.div_ceil(8) {
                    let before = fitter.context(instruction, length, runners.memory());
                    match compare(&mut runners, index, instruction, &before) {
                        Ok(false) => continue,
                        Ok(true) => cases += 1,
                        Err(text) => {
                            _ = differences
                                .entry(instruction.mnemonic().as_str())
                                .or_insert(text)
                        }
                    }
                    compared[*row_index].insert(length);
                }
            }
        }
        // A processor with few lengths may have too few for the rows that need 256 bits.
        let enough = lengths.len().saturating_sub(1).clamp(1, 3);
        for (row, _) in (rows.iter().zip(compared)).filter(|(_, at)| at.len() < enough) {
            let (mnemonic, bits) = (row.form.mnemonic, row.bits);
            let text = || format!("{mnemonic} {bits:#010x}: compared at under {enough} lengths");
            differences.entry(mnemonic).or_insert_with(text);
        }
    }
    println!(
        "{} rows, {} lengths, {cases} cases",
        rows.len(),
        lengths.len()
    );
    let report: Vec<_> = differences.into_values().collect();
    assert!(report.is_empty(), "{}", report.join("\n"));
}

/// The code around the instruction has the context's address in x30.
fn uses_reserved_register(instruction: &Instruction) -> bool {
    let effects = instruction.effects();
    (effects.reads() | effects.writes()).contains(Register::X(30))
}

/// Whether the stub with this index could be run both ways. The error says what differs.
fn compare(
    runners: &mut Runners,
    index: usize,
    instruction: &Instruction,
    before: &Context,
) -> Result<bool, String> {
    if deviations::is_listed(instruction, before) {
        return Ok(false);
    }
    let difference = match runners.simulate(index, before) {
        Ok(simulated) => {
            // SAFETY: the simulator has just run the stub within its memory.
            let native = unsafe { runners.execute(index, before) };
            before.difference(&native, &simulated)
        }
        Err(fault) if is_about_an_address(fault.kind()) => return Ok(false),
        Err(fault) if fault.kind() == FaultKind::Undefined && before.length.bits() < 256 => {
            return Ok(false);
        }
        Err(fault) => Some(fault.to_string()),
    };
    difference.map_or(Ok(true), |difference| {
        let (length, inputs) = (before.length, before.inputs(instruction));
        Err(format!(
            "{instruction} at {length} bits with{inputs}\n gives {difference}"
        ))
    })
}
