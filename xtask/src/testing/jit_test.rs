//! `cargo xtask jit-test`: what arm64-jit must do under Debian 12's QEMU, libgcc and GDB, and
//! with libgcc 14.2.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cross_run::{built_programs, is_called};
use super::cross_test::emulate;
use super::tally::Tally;
use crate::tools::{Cargo, Lockfile, Qemu, Toolchain, conda, gdb, process};
use crate::workspace::Workspace;

const HOW_TO_INSTALL: &str = "on Debian 12, run: sudo apt-get install \
                              qemu-user gdb-multiarch libc6-arm64-cross libgcc-s1-arm64-cross";
const DEBIAN_SYSROOT: &str = "/usr/aarch64-linux-gnu";

/// What GDB must print for the example `debugging`, in this order.
const GDB_SHOWS: [&str; 6] = [
    "double_and_report () at double.lang:2",
    "#0  report ()",
    "double_and_report () at double.lang:3",
    " main () at ",
    "Symbol \"double_and_report\" is ",
    "No symbol \"double_and_report\"",
];

pub fn run(lockfile: Lockfile) -> Result<()> {
    let find = |name| process::find_program(name).with_context(|| missing(name));
    let emulator = find("qemu-aarch64")?;
    find("gdb-multiarch")?;
    let libgcc = format!("{DEBIAN_SYSROOT}/lib/libgcc_s.so.1");
    ensure!(Path::new(&libgcc).exists(), missing(&libgcc));

    let qemu = Qemu {
        program: emulator,
        sysroot: DEBIAN_SYSROOT.into(),
        libraries: None,
    };
    ensure!(
        qemu.version()? == (7, 2),
        "{} is not QEMU 7.2, which these tests are about; {HOW_TO_INSTALL}",
        qemu.program.display()
    );

    // These are cross-test's packages, features and profile, so that little is compiled again.
    let workspace = Workspace::load()?;
    let toolchain = Toolchain::find(&workspace, lockfile)?;
    let mut command = toolchain.cargo.command("build");
    command.args(workspace.portable_packages());
    command.args(["--all-features", "--profile=cross-test"]);
    let programs = built_programs(command.args(["--test=jit", "--example=debugging"]))?;

    debug(&named("debugging", &programs)?[0], &qemu)?;
    for page in [4 << 10, 16 << 10, 64 << 10] {
        test(&toolchain, &named("jit", &programs)?, &qemu, page)?;
    }
    test_with_libgcc_14(lockfile)
}

/// This version loses functions at reused addresses. Looking them up takes no AArch64 processor.
fn test_with_libgcc_14(lockfile: Lockfile) -> Result<()> {
    eprintln!("\n--- libgcc 14.2");
    let prefix = conda::libgcc_14_environment()?
        .context("libgcc 14.2 needs x86-64 Linux, with micromamba on PATH")?;
    let library = prefix.join("lib/libgcc_s.so.1");
    ensure!(library.exists(), "found no {}", library.display());
    let cargo = Cargo::host(lockfile).env("LD_LIBRARY_PATH", prefix.join("lib"));
    let mut tally = Tally::default();
    tally.run((cargo.command("test")).args(["--package=arm64-jit", "--lib", "unwind::"]))?;
    tally.check()
}

fn missing(what: &str) -> String {
    format!("found no {what}; {HOW_TO_INSTALL}")
}

/// Those of `programs` that are called `name`. There is at least one.
fn named(name: &str, programs: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut programs = programs.to_vec();
    programs.retain(|path| is_called(path, name));
    ensure!(!programs.is_empty(), "cargo built no `{name}`");
    Ok(programs)
}

fn test(toolchain: &Toolchain, programs: &[PathBuf], qemu: &Qemu, page: usize) -> Result<()> {
    eprintln!("\n--- QEMU 7.2 with pages of {} KiB", page >> 10);
    let mut tally = Tally::default();
    for program in programs {
        let mut command = Command::new(&qemu.program);
        emulate(&mut command, qemu, "max")
            .envs(toolchain.cargo.environment())
            .env("QEMU_PAGESIZE", page.to_string());
        tally.run_program(command.arg(program))?;
    }
    tally.check()
}

fn debug(example: &Path, qemu: &Qemu) -> Result<()> {
    eprintln!("\n--- GDB");
    let commands = [
        "set breakpoint pending on",
        "break double.lang:2",
        "break report",
        "continue",
        "continue",
        "backtrace",
        "info address double_and_report",
        "break exit",
        "continue",
        "info address double_and_report",
    ];
    gdb::expect(qemu, example, &[], &commands, &GDB_SHOWS)?;
    println!("GDB showed the generated function while it was installed.");
    Ok(())
}
