//! `cargo xtask system-test kernel`: the tests, on Linux under qemu-system-aarch64.

mod initramfs;
mod machine;

use std::path::{Path, PathBuf};
use std::thread;

use anyhow::{Context, Result, anyhow};
use xshell::Shell;

use self::initramfs::Initramfs;
use self::machine::Kernel;
use super::Results;
use crate::testing::cross_run::{built_programs, is_called};
use crate::testing::tally::Tally;
use crate::tools::debian::Packages;
use crate::tools::{Lockfile, Toolchain};
use crate::workspace::{Workspace, select_package};
use crate::workspace_root;

/// The guest's programs. Its libgcc is 14.2, which loses functions at reused addresses.
const GUEST: Packages = Packages {
    folder: "linux-guest-1",
    suite: "trixie",
    architecture: "arm64",
    names: &["busybox", "gcc", "libc6-dev", "linux-perf"],
    with_dependencies: true,
};

const PACKAGES: [&str; 3] = ["arm64-cpu", "arm64-jit", "arm64-tests"];

/// What `init.sh` checks before it runs the test programs.
const CHECKS: [&str; 3] = ["machine", "perf map", "perf jitdump"];

pub fn run(program: Option<&str>) -> Result<Results> {
    let kernels = Kernel::all()?;
    let guest = GUEST.unpacked()?;
    let (tests, profiling) = build(program)?;
    let folder = Shell::new()?.create_temp_dir()?;
    let initramfs = folder.path().join("initramfs");
    let programs = pack(&initramfs, &guest, &tests, &profiling)?;

    let test = |kernel: &Kernel| {
        let console = kernel.boot(&initramfs)?;
        Ok((kernel.to_string(), count(&console, &programs)))
    };
    thread::scope(|scope| {
        let guests = Vec::from_iter(kernels.iter().map(|kernel| scope.spawn(|| test(kernel))));
        (guests.into_iter())
            .map(|guest| guest.join().expect("a guest's thread panicked"))
            .collect()
    })
}

fn count(console: &str, programs: &[String]) -> Tally {
    let mut tally = Tally::default();
    console.lines().for_each(|line| tally.count(line));
    for name in CHECKS {
        tally.record(name, outcome(console, name));
    }
    // A program may die before it announces its tests, or after it has reported them.
    for name in programs {
        if let Err(error) = outcome(console, name) {
            tally.record(name, Err(error));
        }
    }
    tally
}

/// The test programs, and the example for perf.
fn build(program: Option<&str>) -> Result<(Vec<PathBuf>, PathBuf)> {
    let toolchain = Toolchain::find(&Workspace::load()?, Lockfile::MayUpdate)?;
    let mut command = toolchain.cargo.command("build");
    command.args(PACKAGES.map(select_package));
    command.args(["--all-features", "--profile=cross-test"]);
    command.arg(program.map_or("--tests".to_owned(), |name| format!("--test={name}")));
    let mut tests = built_programs(command.arg("--example=profiling"))?;
    // This one runs cargo, and no generated code.
    tests.retain(|program| !is_called(program, "layering"));
    tests.sort();
    let example = (tests.iter().position(|path| is_called(path, "profiling")))
        .context("cargo built no `profiling`")?;
    let example = tests.remove(example);
    Ok((tests, example))
}

/// Writes the guest's file system, and returns the paths that `tests` have in it.
fn pack(path: &Path, guest: &Path, tests: &[PathBuf], profiling: &Path) -> Result<Vec<String>> {
    let mut archive = Initramfs::create(path)?;
    archive.copy(&guest.join("usr"), Path::new("/usr"), is_needed)?;
    archive.link(Path::new("/lib"), Path::new("usr/lib"))?;
    archive.file(Path::new("/init"), include_bytes!("init.sh"))?;
    archive.copy(profiling, Path::new("/profiling"), |_| true)?;
    // The tests have this path compiled in.
    let data = workspace_root().join("tests/data");
    archive.copy(&data, &data, |_| true)?;

    let mut programs = Vec::new();
    for test in tests {
        let name = test.file_name().unwrap_or_default().to_string_lossy();
        let program = format!("/tests/{name}");
        archive.copy(test, Path::new(&program), |_| true)?;
        programs.push(program);
    }
    archive.finish()?;
    Ok(programs)
}

/// Leaves out the largest of what the guest never opens, which would only slow its start.
fn is_needed(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unused = ["gconv", "lto1", "perl", "python3.13", "share"];
    let is_sanitizer = name.starts_with("lib") && name.contains("san.");
    !unused.contains(&&*name) && !name.contains("lto-dump") && !is_sanitizer
}

fn outcome(console: &str, check: &str) -> Result<()> {
    let status = console.lines().find_map(|line| {
        let (status, name) = line.strip_prefix("check: ")?.split_once(' ')?;
        (name == check).then_some(status)
    });
    match status.context("the guest did not get to its end")? {
        "0" => Ok(()),
        status => Err(anyhow!("its exit status was {status}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_passes_only_if_the_guest_says_so() {
        let console = "check: 0 perf map\r\ncheck: 139 /tests/jit\r\n";
        assert!(outcome(console, "perf map").is_ok());
        assert!(outcome(console, "/tests/jit").is_err());
        assert!(outcome(console, "perf").is_err());
    }
}
