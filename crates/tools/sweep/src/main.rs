//! Compares the disassembler and the text assembler with LLVM's. `cargo xtask sweep` runs it; see
//! `docs/testing.md`.

mod compare;
mod elf;
mod excused;
mod llvm;
mod pattern;
mod record;
mod report;
mod sample;
mod shards;

use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use vectors::LlvmMc;

use compare::Comparison;
use llvm::Llvm;
use pattern::Pattern;
use report::Report;
use shards::Sweep;

/// Compares the disassembler and the text assembler with LLVM's.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask sweep")]
struct Args {
    /// Only these words: 0, 1 and x from bit 31 down, such as `x1x0_0101`, or hex as in `hex:d503`.
    #[arg(default_value = "x")]
    pattern: Pattern,
    /// Only a seeded sample: words in and beside every encoding, and random ones.
    #[arg(long)]
    sample: bool,
    /// The number of random words in the sample.
    #[arg(long, default_value_t = 100_000, requires = "sample")]
    random: u64,
    /// Only the code of this ELF file, which must assemble to the very same words. May be repeated.
    #[arg(long, value_name = "FILE", conflicts_with_all = ["pattern", "sample", "record", "jobs"])]
    elf: Vec<PathBuf>,
    /// Compare nothing, and only record LLVM's answers for later sweeps.
    #[arg(long, conflicts_with = "sample")]
    record: bool,
    /// How many examples to print of each kind of difference in each mnemonic.
    #[arg(long, default_value_t = 2)]
    examples: usize,
    /// The number of threads [default: one for each core]
    #[arg(long, conflicts_with = "sample")]
    jobs: Option<NonZero<usize>>,
    #[arg(long, hide = true)]
    library: PathBuf,
    #[arg(long, hide = true)]
    llvm_mc: PathBuf,
    #[arg(long, hide = true)]
    cache: PathBuf,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let (llvm, llvm_mc) = (Llvm::load(&args.library)?, LlvmMc::new(&args.llvm_mc)?);
    ensure!(
        !args.record || args.pattern.mask << 8 == 0,
        "--record takes whole shards, so the pattern may fix only the top 8 bits"
    );
    let report = if args.sample || !args.elf.is_empty() {
        let mut comparison = Comparison::new(llvm.disassembler()?, Report::new(args.examples));
        if args.sample {
            sample::run(args.pattern, args.random, &mut comparison);
        }
        for path in &args.elf {
            elf::run(path, &mut comparison).with_context(|| path.display().to_string())?;
        }
        comparison.finish(&llvm_mc)?;
        comparison.report
    } else {
        Sweep::new(&args, llvm, &llvm_mc)?.run()?
    };
    println!("{}{report}", report.details());
    Ok(match report.differences() {
        0 => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    })
}
