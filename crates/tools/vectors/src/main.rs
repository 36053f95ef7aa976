//! Compares the instruction table with llvm-mc, and records its answers.

mod compare;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use arm64_asm::internal::forms::GROUPS;
use clap::Parser;
use vectors::{LlvmMc, record_path, records_folder};

use compare::Comparison;

const HEADER: &str = "# Written by `cargo xtask vectors` from the answers of llvm-mc 22. Do not edit.\n\
                      # For each form: a digest, the samples assembled and refused, and the first sample.\n";

/// So many of a form's differences are printed, unless all are asked for.
const SHOWN: usize = 4;

#[derive(Debug, Parser)]
struct Args {
    /// The path of llvm-mc.
    #[arg(long)]
    llvm_mc: PathBuf,
    /// Write nothing, and fail if a record is stale.
    #[arg(long)]
    check: bool,
    /// Print every difference.
    #[arg(long)]
    verbose: bool,
    /// Only the files of the table whose names, such as `base_logic`, contain this.
    filter: Option<String>,
}

fn main() -> ExitCode {
    let Err(error) = run(&Args::parse()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn run(args: &Args) -> Result<()> {
    let filter = args.filter.as_deref().unwrap_or_default();
    let (names, forms): (Vec<&str>, Vec<_>) = GROUPS
        .iter()
        .copied()
        .filter(|(name, _)| name.contains(filter))
        .unzip();
    let all: Vec<&str> = GROUPS.iter().map(|(name, _)| *name).collect();
    ensure!(
        !names.is_empty(),
        "`{filter}` is in none of the names {}",
        all.join(", ")
    );

    let comparisons = compare::groups(&LlvmMc::new(&args.llvm_mc)?, &forms)?;
    let mut stale = Vec::new();
    for (name, forms) in names.iter().zip(&comparisons) {
        report(name, forms, args.verbose);
        let lines = forms
            .iter()
            .filter_map(Comparison::record)
            .map(|line| line + "\n");
        let record = HEADER.to_owned() + &lines.collect::<String>();
        let path = record_path(name);
        if fs::read_to_string(&path)
            .ok()
            .is_none_or(|old| !old.lines().eq(record.lines()))
        {
            stale.push((path, Some(record)));
        }
    }
    stale.extend(orphans()?.into_iter().map(|path| (path, None)));

    for (path, record) in &stale {
        if args.check {
            println!("{} is stale", path.display());
        } else {
            update(path, record.as_deref())
                .with_context(|| format!("cannot update {}", path.display()))?;
        }
    }
    let faulty = comparisons
        .iter()
        .flatten()
        .filter(|form| !form.faults.is_empty())
        .count();
    ensure!(
        faulty == 0,
        "{faulty} forms differ from llvm-mc, and so have no record"
    );
    ensure!(
        !args.check || stale.is_empty(),
        "run `cargo xtask vectors` to update the records"
    );
    Ok(())
}

fn report(name: &str, forms: &[Comparison], verbose: bool) {
    let sum = |count: fn(&Comparison) -> usize| forms.iter().map(count).sum::<usize>();
    println!(
        "{name}: {} forms, {} encodings, {} samples, {} refused on purpose, {} differences",
        forms.len(),
        sum(|form| form.form.encodings.len()),
        sum(|form| form.samples),
        sum(|form| form.stricter),
        sum(|form| form.faults.len()),
    );
    for Comparison { form, faults, .. } in forms.iter().filter(|form| !form.faults.is_empty()) {
        println!(
            "  a form of `{}` has {} differences",
            form.mnemonic,
            faults.len()
        );
        for fault in faults.iter().take(if verbose { usize::MAX } else { SHOWN }) {
            println!("    {}", fault.replace('\n', "\n        "));
        }
    }
}

/// The records of files that the table no longer has.
fn orphans() -> Result<Vec<PathBuf>> {
    let mut orphans = Vec::new();
    for entry in fs::read_dir(records_folder()).into_iter().flatten() {
        let path = entry?.path();
        if GROUPS.iter().all(|(name, _)| record_path(name) != path) {
            orphans.push(path);
        }
    }
    Ok(orphans)
}

fn update(path: &Path, record: Option<&str>) -> std::io::Result<()> {
    let Some(record) = record else {
        return fs::remove_file(path);
    };
    fs::create_dir_all(records_folder())?;
    fs::write(path, record)
}
