//! The rows of SVE and SME, at several vector lengths.
//!
//! Both ways run the same code, which loads every register from a [`Context`], runs one
//! instruction, and stores them all again.

mod context;
mod deviations;
mod fitting;
mod modes;
mod runners;

use std::collections::{BTreeMap, BTreeSet};

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register;
use arm64_disasm::internal::Candidate;
use arm64_disasm::operand::{MemMode, Operand};
use arm64_masm::asm::FeatureSet;
use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, Simulator, VectorLength};
use arm64_tests::property::effort;

use super::is_about_an_address;
use crate::rows::{instructions, rows};
use context::{Context, STREAMING, ZA_ENABLED};
use fitting::Fitter;
use runners::{Runners, request_length};

const WORDS_OF_A_ROW: usize = 3;
const ROWS_AT_ONCE: usize = 256;
/// With more effort, all lengths are compared.
const USUAL_BITS: [u32; 6] = [128, 256, 384, 512, 1024, 2048];

const WITH_SVE: FeatureSet = Simulator::FEATURES.union(Simulator::SVE_FEATURES);
const WITH_SME: FeatureSet = WITH_SVE.union(Simulator::SME_FEATURES);

/// The rows that the processor has of `features`, and that `others` lack.
fn rows_beyond(others: FeatureSet, features: FeatureSet) -> Vec<Candidate> {
    let mut rows = rows(Target::host().features().intersection(features));
    rows.retain(|row| row.encoding.needs.alternative_in(others).is_none());
    // The system registers have tests of their own.
    rows.retain(|row| !matches!(row.form.mnemonic, "mrs" | "msr"));
    rows
}

#[test]
fn every_row_of_sve_agrees_with_the_processor() {
    compare_rows(&rows_beyond(Simulator::FEATURES, WITH_SVE), Feature::Sve, 0);
}

#[test]
fn every_row_of_sme_agrees_with_the_processor() {
    compare_rows(
        &rows_beyond(WITH_SVE, WITH_SME),
        Feature::Sme,
        STREAMING | ZA_ENABLED,
    );
}

fn compare_rows(rows: &[Candidate], feature: Feature, svcr: u64) {
    if !Target::host().features().contains(feature) {
        return assert!(rows.is_empty());
    }
    let effort = effort() as usize;
    let lengths: BTreeSet<_> = VectorLength::all()
        .filter(|length| effort > 1 || USUAL_BITS.contains(&length.bits()))
        .map(|length| request_length(length, svcr))
        .collect();
    let (mut fitter, mut differences, mut cases) = (Fitter::new(), BTreeMap::new(), 0);
    for rows in rows.chunks(ROWS_AT_ONCE) {
        let mut stubs = Vec::new();
        for (row_index, &row) in rows.iter().enumerate() {
            let comparable =
                instructions(row).filter(|it| !uses_reserved_register(it) && !indexes_by_base(it));
            let chosen = comparable.take(WORDS_OF_A_ROW + effort.min(8) - 1);
            stubs.extend(chosen.map(|instruction| (row_index, instruction)));
        }
        let mut runners = Runners::new(stubs.iter().map(|(_, instruction)| instruction), svcr);
        let mut compared = vec![BTreeSet::new(); rows.len()];
        for &length in &lengths {
            runners.set_length(length, svcr);
            // The last word of a row is the most random. At great lengths it is enough.
            for (index, (row_index, instruction)) in stubs.iter().enumerate().rev() {
                if length.bits() > 512 && effort == 1 && compared[*row_index].contains(&length) {
                    continue;
                }
                for _ in 0..effort.div_ceil(8) {
                    let draw = |_| fitter.context(instruction, (length, svcr), runners::memory());
                    let is_comparable = |it: &Context| !deviations::is_listed(instruction, it);
                    let Some(before) = (0..8).map(draw).find(is_comparable) else {
                        continue;
                    };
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
        // A processor with few lengths may have too few for the rows that need long vectors.
        let enough = lengths
            .len()
            .saturating_sub(2)
            .min(3)
            .max(usize::from(lengths.iter().any(|it| it.bits() >= 512)));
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

/// No value of the one register may then give an address in the test's memory.
fn indexes_by_base(instruction: &Instruction) -> bool {
    let Some(Operand::Mem(address)) = instruction.operands().last() else {
        return false;
    };
    matches!(address.mode(), MemMode::Indexed(index) if index.register().aliases(address.base()))
}

/// Whether the stub with this index could be run both ways. The error says what differs.
fn compare(
    runners: &mut Runners,
    index: usize,
    instruction: &Instruction,
    before: &Context,
) -> Result<bool, String> {
    let difference = match runners.simulate(index, before) {
        Ok(simulated) => {
            // SAFETY: the simulator has just run the stub within its memory.
            let native = unsafe { runners.execute(index, before) };
            before.difference(&native, &simulated)
        }
        Err(fault) if is_about_an_address(fault.kind()) => return Ok(false),
        // Some instructions need longer vectors.
        Err(fault) if fault.kind() == FaultKind::Undefined && before.length.bits() < 512 => {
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
