//! The effects in the instruction table, checked by executing every encoding on QEMU's `max`.
//!
//! `ARM64_EFFECTS_ROWS=fadd,fmul` selects mnemonics, `ARM64_TEST_EFFORT=10` multiplies the number
//! of words, and `ARM64_EFFECTS_RECORD=1` writes the counts that docs/coverage.md shows.

#[cfg(all(target_arch = "aarch64", target_os = "linux"))]
mod execution;
mod record;
mod rows;

/// A new row cannot stay out of the proof unnoticed, even where the proof does not run.
#[test]
fn the_recorded_run_had_every_encoding() {
    let outcomes = ["proven", "excused", "missing", "refused"];
    let counts = outcomes.map(|name| record::field(name).parse::<usize>().unwrap());
    let recorded: usize = counts.iter().sum();
    assert_eq!(recorded, rows::rows().len(), "{}", record::STALE);
}
