//! Development tasks: `cargo xtask --help` lists them.

mod bench;
mod c_callees;
mod c_programs;
mod codegen;
mod corpus;
mod isa;
mod linux_test;
mod mov_lengths;
mod publishing;
mod sweep;
mod system_test;
mod testing;
mod tools;
mod vectors;
mod workspace;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::LazyLock;

use anyhow::Result;
use clap::Parser;

use publishing::{package_test, release, semver};
use testing::{ci, cross_run, cross_test, jit_test, other_systems, portability};
use tools::Lockfile;

/// Development tasks of the workspace.
#[derive(Debug, Parser)]
#[command(name = "xtask", bin_name = "cargo xtask")]
enum Command {
    /// Record callees and callers that clang compiles for each convention, for the tests of calls.
    CCallees,
    /// Record C programs that gcc compiles, and their results, for the simulator's tests.
    CPrograms,
    /// Run every check: format, generated code, clippy, docs, and the host and AArch64 tests.
    Ci(ci::Args),
    /// Time the workloads beside other assemblers, disassemblers and simulators.
    Bench(bench::Args),
    /// Write the tables and the chart of docs/performance.md from saved runs of `bench --json`.
    BenchReport(bench::report::Args),
    /// Write the code that is generated from the instruction table.
    Codegen(codegen::Args),
    /// Assemble real projects' files, and compare the objects with llvm-mc's and GNU as's.
    Corpus(corpus::Args),
    /// Run the tests on AArch64: under QEMU, or natively on such a host.
    CrossTest(cross_test::Args),
    /// Build a package's program for AArch64 in release mode, and run it.
    CrossRun(cross_run::Args),
    /// Test arm64-jit under Debian's QEMU 7.2, with large pages, and under GDB.
    JitTest,
    /// Run C programs and Lua under `arm64 run`, beside QEMU and under GDB.
    LinuxTest,
    /// Test on an arm64 Linux kernel, as Windows programs under Wine, and with other linkers.
    SystemTest(system_test::Args),
    /// Compile the code for macOS, Windows and Android, with the oldest supported Rust.
    OtherSystems,
    /// Compile the published crates with each feature alone, without std, and for other targets.
    Portability,
    /// Record the lengths in which llc loads constants, for the tests of `mov`.
    MovLengths(mov_lengths::Args),
    /// Use each published crate from a new project: from its packaged files, and through git.
    PackageTest,
    /// Say what must be published for a crate to be released.
    Release(release::Args),
    /// Check the published libraries against a revision with cargo-semver-checks.
    Semver(semver::Args),
    /// Compare the disassembler with LLVM's, on all words or on some.
    Sweep(sweep::Args),
    /// Compare every encoding of the instruction table with llvm-mc, and record its answers.
    Vectors(vectors::Args),
    /// Print the path of an LLVM 22 tool, installing it if need be.
    LlvmPath {
        /// The tool, such as llvm-mc or llc.
        name: String,
    },
}

fn run(command: Command) -> Result<()> {
    match command {
        Command::CCallees => c_callees::run(),
        Command::CPrograms => c_programs::run(),
        Command::Ci(args) => ci::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::BenchReport(args) => bench::report::run(&args),
        Command::Codegen(args) => codegen::run(&args),
        Command::Corpus(args) => corpus::run(&args, Lockfile::MayUpdate),
        Command::CrossTest(args) => cross_test::run(&args, Lockfile::MayUpdate),
        Command::CrossRun(args) => cross_run::run(&args),
        Command::JitTest => jit_test::run(Lockfile::MayUpdate),
        Command::LinuxTest => linux_test::run(Lockfile::MayUpdate),
        Command::SystemTest(args) => system_test::run(&args),
        Command::OtherSystems => other_systems::run(Lockfile::MayUpdate),
        Command::Portability => portability::run(portability::Extent::All, Lockfile::MayUpdate),
        Command::MovLengths(args) => mov_lengths::run(args),
        Command::PackageTest => package_test::run(),
        Command::Release(args) => release::run(&args),
        Command::Semver(args) => semver::run(&args),
        Command::Sweep(args) => sweep::run(&args, Lockfile::MayUpdate),
        Command::Vectors(args) => vectors::run(&args),
        Command::LlvmPath { name } => {
            println!("{}", tools::llvm_tool(&name)?.display());
            Ok(())
        }
    }
}

fn main() -> ExitCode {
    match run(Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            // Not 1: under `cross-run` that could pass for the program's answer, as with grep.
            ExitCode::from(2)
        }
    }
}

/// The folder that holds the workspace's `Cargo.toml`.
fn workspace_root() -> &'static Path {
    // Cargo does not rebuild xtask for a checkout that was moved or copied, so the folder that it
    // names at run time comes before the one that was compiled in.
    static XTASK: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::var_os("CARGO_MANIFEST_DIR")
            .map(PathBuf::from)
            .filter(|folder| folder.ends_with("xtask"))
            .unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into())
    });
    XTASK.parent().expect("xtask is a folder of the workspace")
}
