//! `cargo xtask system-test windows`: the tests as AArch64 Windows programs, under Wine.

mod linking;
mod wine;

use anyhow::{Context, Result};

use super::Results;
use crate::testing::cross_test::cargo_test;
use crate::testing::other_systems::oldest_cargo;
use crate::testing::tally::Tally;
use crate::tools::{Cargo, Lockfile, process, rust_lld};
use crate::workspace::Workspace;
use crate::workspace_root;
use wine::Wine;

const TARGET: &str = "aarch64-pc-windows-msvc";

/// Each line of the summary, with the tests that it counts. Each compiles arm64-asm again, as its
/// features differ, so they are few.
const SUITES: [(&str, &str); 2] = [
    (
        "arm64-cpu and arm64-jit",
        "--package=arm64-cpu --package=arm64-jit --tests",
    ),
    (
        "frames, calls, traps, demo-vm's scripts and the arm64 command",
        "--package=arm64-tests --test=jit --test=jit_traps --test=masm_calls \
         --package=demo-vm --test=scripts --package=arm64-cli --test=command",
    ),
];

pub fn run(program: Option<&str>) -> Result<Results> {
    let selection = program.map(|name| format!("--package=arm64-tests --test={name}"));
    let suites = (program.zip(selection.as_deref())).map_or(SUITES.to_vec(), |suite| vec![suite]);
    let wine = Wine::find()?;
    let cargo = cargo_for(&wine)?;
    for (_, selection) in &suites {
        process::run(cargo_test(&cargo, selection.split(' ')).arg("--no-run"))?;
    }

    wine.share(workspace_root())?;
    wine.share(Workspace::load()?.target_folder())?;
    let _server = wine.start()?;
    let mut results = Vec::new();
    for (name, selection) in suites {
        eprintln!("\n--- Testing {name} under Wine");
        let mut tally = Tally::default();
        tally.run(cargo_test(&cargo, selection.split(' ')).envs(wine.environment()))?;
        results.push((format!("{name}, under Wine"), tally));
    }
    Ok(results)
}

/// conda-forge has the standard library of this target for the oldest supported Rust only.
fn cargo_for(wine: &Wine) -> Result<Cargo> {
    let linker = rust_lld()?;
    let linker = linker.to_str().context("the linker's path is not UTF-8")?;
    let libraries = linking::libraries(&wine.dll_folder())?;
    // Unlike RUSTFLAGS, this is not split at spaces.
    let flags = [
        format!("-Clinker={linker}"),
        "-Clinker-flavor=lld-link".to_owned(),
        format!("-Lnative={}", libraries.display()),
        format!("-Clink-arg={}", libraries.join(linking::START).display()),
    ];
    let runner = serde_json::to_string(&wine.runner())?;
    Ok(oldest_cargo(Lockfile::MayUpdate)?
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
        .option("--target", TARGET)
        .option("--config", format!("target.{TARGET}.runner={runner}")))
}
