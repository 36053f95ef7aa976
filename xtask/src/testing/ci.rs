//! `cargo xtask ci`: every check that a change must pass.

use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Instant;
use std::{env, thread};

use anyhow::{Result, ensure};

use super::portability::Extent;
use super::tally::Tally;
use super::{cross_test, jit_test, other_systems, portability};
use crate::tools::{Cargo, Lockfile, Toolchain, process};
use crate::workspace::{Selection, Workspace};
use crate::{corpus, linux_test, sweep};

/// They promise to refuse bad operands in release builds too, where debug assertions are off.
const TESTED_WITHOUT_ASSERTIONS: [&str; 4] = [
    "--package=arm64-asm",
    "--package=arm64-masm",
    "--test=assembler",
    "--test=expansions",
];

/// Half of the checks. Each half has long stretches that use one core, so they run side by side.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Half {
    /// The lints, and the tests on this machine.
    Host,
    /// The tests on AArch64.
    Cross,
}

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Run only this half of the checks.
    only: Option<Half>,
    /// Read the output of `cargo test --workspace` from standard input, instead of running it.
    #[arg(long)]
    host_tests_from_stdin: bool,
}

type Step<'a> = (&'a str, &'a dyn Fn() -> Result<()>);

pub fn run(args: &Args) -> Result<()> {
    match args.only {
        Some(Half::Host) => host_half(args),
        Some(Half::Cross) => cross_half(),
        None => both_halves(args),
    }
}

fn both_halves(args: &Args) -> Result<()> {
    // A missing tool is then reported once, and at once.
    Toolchain::find(&Workspace::load()?, Lockfile::Locked)?;

    // Its output is held back, so that the two are not mixed.
    let (output, writer) = io::pipe()?;
    let mut cross = Command::new(env::current_exe()?)
        .args(["ci", "cross"])
        .stdin(Stdio::null())
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(output)
            .split(b'\n')
            .try_for_each(|line| sender.send(line))
    });

    let host = host_half(args);
    for line in lines {
        println!("{}", String::from_utf8_lossy(&line?));
    }
    let status = cross.wait()?;
    host?;
    ensure!(status.success(), "the tests on AArch64 failed");
    println!("\nAll checks passed.");
    Ok(())
}

fn host_half(args: &Args) -> Result<()> {
    let xtask = env::current_exe()?;
    let workspace = Workspace::load()?;
    let host = Cargo::host(Lockfile::Locked);
    let toolchain = Toolchain::find(&workspace, Lockfile::Locked)?;
    let everything = vec!["--workspace".to_owned()];
    let portable = workspace.portable_packages();
    run_steps(&[
        // First, so that no other step's program can take their output from standard input.
        ("host tests", &|| match args.host_tests_from_stdin {
            true => judge(|tally| tally.read(io::stdin().lock())),
            false => test(&host, "test", &everything),
        }),
        ("format", &format),
        ("generated code", &|| {
            process::run(Command::new(&xtask).args(["codegen", "--check"]))
        }),
        ("clippy for the host", &|| clippy(&host, &everything)),
        ("clippy for AArch64", &|| {
            clippy(&toolchain.cargo, &portable)
        }),
        ("docs", &|| docs(&host, &portable)),
        ("sample of the sweep", &|| {
            sweep::run(&sweep::Args::sample(), Lockfile::Locked)?;
            sweep::run(&sweep::Args::c_libraries(&toolchain)?, Lockfile::Locked)
        }),
        ("sample of the corpus", &|| {
            corpus::run(&corpus::Args::sample(), Lockfile::Locked)
        }),
        ("Linux programs", &|| linux_test::run(Lockfile::Locked)),
        ("without assertions", &|| {
            test(
                &host,
                "no-assertions",
                &TESTED_WITHOUT_ASSERTIONS.map(str::to_owned),
            )
        }),
        ("other systems", &|| other_systems::run(Lockfile::Locked)),
        ("portability's sample", &|| {
            portability::run(Extent::Sample, Lockfile::Locked)
        }),
    ])
}

fn cross_half() -> Result<()> {
    run_steps(&[
        ("cross-test", &|| {
            cross_test::run(&cross_test::Args::default(), Lockfile::Locked)
        }),
        ("jit-test", &|| jit_test::run(Lockfile::Locked)),
    ])
}

/// Runs them all, and fails if any does.
fn run_steps(steps: &[Step<'_>]) -> Result<()> {
    let mut results = Vec::new();
    for &(name, step) in steps {
        eprintln!("\n=== {name}");
        let start = Instant::now();
        let result = step().inspect_err(|error| eprintln!("{error:#}"));
        results.push((name, result.is_ok(), start.elapsed()));
    }
    println!();
    let mut failures = Vec::new();
    for (name, has_passed, time) in results {
        let verdict = if has_passed { "ok" } else { "FAILED" };
        println!("  {name:<20} {verdict:<6} {:>4} s", time.as_secs());
        failures.extend((!has_passed).then_some(name));
    }
    ensure!(failures.is_empty(), "failed: {}", failures.join(", "));
    Ok(())
}

fn format() -> Result<()> {
    // `cargo fmt` has no --locked.
    let cargo = Cargo::host(Lockfile::MayUpdate);
    process::run(cargo.command("fmt").args(["--all", "--check"]))
}

fn clippy(cargo: &Cargo, packages: &Selection) -> Result<()> {
    let options = [
        "--all-targets",
        "--all-features",
        "--keep-going",
        "--",
        "--deny=warnings",
    ];
    process::run(cargo.command("clippy").args(packages).args(options))
}

fn docs(cargo: &Cargo, packages: &Selection) -> Result<()> {
    process::run(
        cargo
            .command("doc")
            .args(packages)
            .args(["--no-deps", "--all-features"])
            .env("RUSTDOCFLAGS", "--deny=warnings"),
    )
}

fn test(cargo: &Cargo, profile: &str, selection: &[String]) -> Result<()> {
    let mut command = cargo.command("test");
    judge(|tally| tally.run(command.args(["--profile", profile]).args(selection)))
}

/// Fails unless the tests that `count` adds to a tally have all run and passed.
fn judge(count: impl FnOnce(&mut Tally) -> Result<()>) -> Result<()> {
    let mut tally = Tally::default();
    count(&mut tally)?;
    tally.check()?;
    println!("{tally}");
    Ok(())
}
