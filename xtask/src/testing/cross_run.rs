//! `cargo xtask cross-run`: a program of this workspace or of another, on AArch64.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::tools::{Cargo, Lockfile, Toolchain, process};
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// QEMU's CPU model. [default: max]
    #[arg(long = "cpu", value_name = "MODEL")]
    model: Option<String>,
    /// The `Cargo.toml` of a project outside this workspace, which has the package.
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The package, then the arguments for its program, which are passed on untouched.
    // One list, because clap stops looking for options only once a trailing list has begun.
    #[arg(required = true, trailing_var_arg = true, value_names = ["PACKAGE", "ARGS"], num_args = 1..)]
    words: Vec<OsString>,
}

/// Returns only if the program could not be started.
pub fn run(args: &Args) -> Result<()> {
    let (package, arguments) = args.words.split_first().expect("clap requires a package");
    let package = package.to_string_lossy();
    let workspace = Workspace::load()?;
    // That host tool runs itself here, for the workloads that execute AArch64 code.
    if package != "bench" && args.manifest_path.is_none() {
        workspace.check_portable(&package)?;
    }
    let toolchain = Toolchain::find(&workspace, Lockfile::MayUpdate)?;
    let cargo = match &args.manifest_path {
        Some(manifest) => toolchain.cargo.clone().for_project(manifest)?,
        None => toolchain.cargo.clone(),
    };

    let mut command = match &toolchain.qemu {
        Some(qemu) => {
            let model = args.model.as_deref().unwrap_or("max");
            qemu.check_model(model)?;
            let mut command = Command::new(&qemu.program);
            command
                .envs(qemu.environment(model))
                .arg(build(&cargo, &package)?);
            command
        }
        None => {
            ensure!(
                args.model.is_none(),
                "--cpu chooses a QEMU model, but this AArch64 host runs programs natively"
            );
            Command::new(build(&cargo, &package)?)
        }
    };
    hand_over(command.args(arguments))
        .with_context(|| format!("cannot start `{}`", process::describe(&command)))
}

/// Builds the one program of `package` and returns its path.
fn build(cargo: &Cargo, package: &str) -> Result<PathBuf> {
    let mut command = cargo.command("build");
    command.args(["--quiet", "--release", "--package", package]);
    match built_programs(&mut command)?.as_slice() {
        [program] => Ok(program.clone()),
        [] => bail!("`{package}` has no program to run"),
        _ => bail!("`{package}` has several programs"),
    }
}

/// Runs a cargo command that builds, and returns the paths of its programs.
pub fn built_programs(cargo: &mut Command) -> Result<Vec<PathBuf>> {
    built_programs_with(cargo, &[])
}

/// As [`built_programs`], with arguments that must come last, as the compiler's in `cargo rustc`.
pub fn built_programs_with(cargo: &mut Command, last: &[&str]) -> Result<Vec<PathBuf>> {
    #[derive(Deserialize)]
    struct Message {
        executable: Option<PathBuf>,
    }

    let messages = process::read(
        cargo
            .arg("--message-format=json-render-diagnostics")
            .args(last)
            .stdin(Stdio::null()),
    )?;
    let mut programs = Vec::new();
    for line in messages.lines().filter(|line| line.starts_with('{')) {
        programs.extend(serde_json::from_str::<Message>(line)?.executable);
    }
    Ok(programs)
}

/// Whether `program` is called `name`, with or without a hash.
pub fn is_called(program: &Path, name: &str) -> bool {
    let file = program.file_name().unwrap_or_default().to_string_lossy();
    file.split('-').next() == Some(name)
}

/// Becomes the program, so that its streams, signals and exit status are the caller's to see.
#[cfg(unix)]
fn hand_over(command: &mut Command) -> Result<()> {
    Err(std::os::unix::process::CommandExt::exec(command).into())
}

#[cfg(not(unix))]
fn hand_over(command: &mut Command) -> Result<()> {
    let code = command.status()?.code().context("it gave no exit code")?;
    std::process::exit(code)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[test]
    fn everything_after_the_package_is_the_programs() {
        for first in ["--help", "-h", "--", "--cpu", "-c", ""] {
            let words = ["demo-grep", first, "--", "x"];
            let line = ["xtask", "cross-run", "--cpu", "a64fx"]
                .iter()
                .chain(&words);
            let Ok(crate::Command::CrossRun(args)) = crate::Command::try_parse_from(line) else {
                panic!("xtask took {first:?} for its own");
            };
            assert_eq!(args.words, words);
            assert_eq!(args.model.as_deref(), Some("a64fx"));
        }
    }
}
