//! `cargo xtask corpus`: real assembly files, through `arm64 asm` and through the usual assemblers.

mod compare;
mod lua;
pub mod sources;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::testing::cross_run::{built_programs, is_called};
use crate::tools::{Cargo, Lockfile, Toolchain};
use crate::workspace::Workspace;
use compare::Tools;

/// One or two of each kind that needs no clang.
const SAMPLE: [&str; 8] = [
    "ring-linux/p256",
    "ring-apple/chacha20",
    "rav1e-linux/cdef16",
    "rav1e-apple/ipred16",
    "lua-gcc/lmem",
    "lua-gcc/lmathlib",
    "zlib-gcc/inftrees",
    "extras-gcc",
];

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Only the files whose names start so, such as `ring` or `lua-gcc/lvm`.
    prefixes: Vec<String>,
    /// Only the few files that `ci` takes.
    #[arg(long, conflicts_with = "prefixes")]
    sample: bool,
    /// Check this `arm64` command, instead of building one.
    #[arg(long, value_name = "PATH")]
    program: Option<PathBuf>,
    /// Only make the files, and print their paths.
    #[arg(long)]
    list: bool,
}

impl Args {
    pub fn sample() -> Self {
        Self {
            sample: true,
            ..Self::default()
        }
    }
}

pub fn run(args: &Args, lockfile: Lockfile) -> Result<()> {
    let workspace = Workspace::load()?;
    let toolchain = Toolchain::find(&workspace, lockfile)?;
    let sources = match args.sample {
        true => sources::find(&SAMPLE, &toolchain.gcc)?,
        false => sources::find(&args.prefixes, &toolchain.gcc)?,
    };
    if args.list {
        (sources.iter()).for_each(|source| println!("{}", source.path.display()));
        return Ok(());
    }

    // With these, cargo takes the program that `cargo test --workspace` has built.
    let as_for_tests = ["--workspace", "--test=command"];
    let options = if args.sample {
        as_for_tests
    } else {
        ["--release", "--package=arm64-cli"]
    };
    let program = match &args.program {
        Some(program) => program.clone(),
        None => build_command(&options, lockfile)?,
    };
    let tools = Tools::find(program, &toolchain.gcc)?;
    let work = workspace.target_folder().join("corpus");
    let mut failures = 0;
    for source in &sources {
        let folder = work.join(&source.name);
        fs::create_dir_all(&folder)?;
        match tools.compare(source, &folder) {
            Ok(peer) => println!("{:<44} as {peer}", source.name),
            Err(error) => {
                println!("{:<44} FAILED: {error:#}", source.name);
                failures += 1;
            }
        }
    }
    let count = sources.len();
    ensure!(
        failures == 0,
        "{failures} of {count} files failed; what was compared is in {}",
        work.display()
    );
    println!("All {count} files link to the same code, data, symbols, frames and lines.");

    for set in ["lua-gcc", "lua-clang"] {
        let is_whole = |prefix: &String| set.starts_with(prefix);
        if !args.sample && (args.prefixes.is_empty() || args.prefixes.iter().any(is_whole)) {
            let members = sources.iter().filter(|it| it.name.starts_with(set));
            let objects = members.map(|it| work.join(&it.name).join(compare::OUR_OBJECT));
            lua::check(objects, &work.join(set).join("lua"), &toolchain)
                .with_context(|| format!("the Lua of {set}"))?;
            println!("The Lua of {set} runs, and GDB shows its lines and frames.");
        }
    }
    Ok(())
}

/// Builds the `arm64` command.
pub fn build_command(options: &[&str], lockfile: Lockfile) -> Result<PathBuf> {
    let mut build = Cargo::host(lockfile).command("build");
    let mut programs = built_programs(build.args(options))?.into_iter();
    (programs.find(|program| is_called(program, "arm64"))).context("cargo built no `arm64`")
}
