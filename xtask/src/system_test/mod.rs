//! `cargo xtask system-test`: generated code under a real kernel, under Wine, and with other
//! linkers.

mod kernel;
mod linkers;
mod windows;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::testing::tally::Tally;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// What to test. [default: all three]
    parts: Vec<Part>,
    /// In the parts `kernel` and `windows`, run only this test program of tests/.
    #[arg(long = "test", value_name = "PROGRAM")]
    program: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Part {
    /// Linux under qemu-system-aarch64, with pages of 4 and of 16 KiB.
    Kernel,
    /// AArch64 Windows programs under Wine.
    Windows,
    /// zig's linker with LLVM's unwinder, lld and GNU ld.
    Linkers,
}

/// A part's lines of the summary: what ran where, and its counts.
type Results = Vec<(String, Tally)>;

pub fn run(args: &Args) -> Result<()> {
    let parts = match args.parts.as_slice() {
        [] => Part::value_variants(),
        parts => parts,
    };
    // A part that cannot run does not keep the others from running.
    let outcomes = Vec::from_iter(parts.iter().map(|part| match part {
        Part::Kernel => ("kernel", kernel::run(args.program.as_deref())),
        Part::Windows => ("windows", windows::run(args.program.as_deref())),
        Part::Linkers => ("linkers", linkers::run()),
    }));

    println!("\nSystem tests:");
    let mut failures = Vec::new();
    for (part, outcome) in outcomes {
        if !print_summary(part, outcome) {
            failures.push(part);
        }
    }
    ensure!(
        failures.is_empty(),
        "system-test failed: {}",
        failures.join(", ")
    );
    Ok(())
}

/// Returns whether the part passed.
fn print_summary(part: &str, outcome: Result<Results>) -> bool {
    let results = match outcome {
        Ok(results) => results,
        Err(error) => {
            println!("  {part:<8} FAILED  {error:#}");
            return false;
        }
    };
    for (name, tally) in &results {
        match tally.failure() {
            Some(failure) => println!("  {part:<8} FAILED  {name}: {tally} ({failure})"),
            None => println!("  {part:<8} ok      {name}: {tally}"),
        }
    }
    !results.is_empty() && results.iter().all(|(_, tally)| tally.failure().is_none())
}
