//! `cargo xtask bench`: runs the package `bench` in release mode.

mod asmjit;
pub mod report;

use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::corpus;
use crate::linux_test::programs;
use crate::tools::{Cargo, Lockfile, Toolchain, cache, gnu_as, llvm_tool, process};
use crate::workspace::Workspace;
use crate::workspace_root;

/// The version of npm's `sql.js`, and the SHA-256 of its module of SQLite.
const SQL_JS: &str = "1.17.0";
const SQLITE_SHA256: &str = "6918fd54c1192011b85af0365a819411285bb5579b9ae6a7308778a1750a2765";

#[derive(Debug, clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// Workloads, `--json` or `--help`.
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let mut cargo = Cargo::host(Lockfile::MayUpdate).command("run");
    let has = |wanted| args.arguments.iter().any(|word| word == wanted);
    let is_usual = args.arguments.iter().all(|word| word == "--json");
    let simulates = is_usual || (args.arguments.iter()).any(|word| word.starts_with("simulate"));
    // Without the AArch64 tools the workload looks for QEMU itself, and says how to get it.
    if simulates
        && let Ok(Toolchain {
            qemu: Some(qemu), ..
        }) = Toolchain::find(&Workspace::load()?, Lockfile::MayUpdate)
    {
        cargo.env("ARM64_BENCH_QEMU", qemu.program);
    }
    if has("allocate-release") {
        cargo.env("ARM64_BENCH_ASMJIT", asmjit::release_build()?);
    }
    if has("assemble") {
        let gcc = Toolchain::find(&Workspace::load()?, Lockfile::MayUpdate)?.gcc;
        let sources = corpus::sources::find(&["ring", "rav1e", "lua", "zlib"], &gcc)?;
        let sources = std::env::join_paths(sources.iter().map(|source| &source.path))?;
        let command =
            corpus::build_command(&["--release", "--package=arm64-cli"], Lockfile::MayUpdate)?;
        cargo.env("ARM64_BENCH_SOURCES", sources);
        cargo.env("ARM64_BENCH_COMMAND", command);
        cargo.env("ARM64_BENCH_LLVM_MC", llvm_tool("llvm-mc")?);
        cargo.env("ARM64_BENCH_GNU_AS", gnu_as(&gcc)?);
    }
    if is_usual || has("simulate-lua") || has("--profile=simulate-lua") {
        let toolchain = Toolchain::find(&Workspace::load()?, Lockfile::MayUpdate)?;
        cargo.env("ARM64_BENCH_LUA", programs::lua(&toolchain.gcc)?);
    }
    if has("wasm") || has("--profile=wasm") {
        cargo.env("ARM64_BENCH_SQLITE", sqlite()?);
    }
    if has("wasm") && !has("--profile") {
        cargo.env("ARM64_BENCH_WASMTIME", wasmtime_peer()?);
    }
    process::run(
        cargo
            .args(["--release", "--package=bench", "--"])
            .args(&args.arguments),
    )
}

/// SQLite as a WebAssembly module, fetched on first use.
fn sqlite() -> Result<PathBuf> {
    const MODULE: &str = "package/dist/sql-wasm.wasm";
    let folder = cache::entry(
        &format!("sql-js-{}", SQL_JS.replace('.', "-")),
        |folder, _| {
            eprintln!("Fetching SQLite into {} (once)", folder.display());
            let sh = Shell::new()?;
            sh.change_dir(sh.create_dir(folder)?);
            let archive = cmd!(sh, "npm pack --silent --ignore-scripts sql.js@{SQL_JS}").read()?;
            cmd!(sh, "tar -xzf {archive} {MODULE}").quiet().run()?;
            sh.remove_path(archive)?;
            let sum = cmd!(sh, "sha256sum {MODULE}").read()?;
            ensure!(
                sum.starts_with(SQLITE_SHA256),
                "the checksum should be {SQLITE_SHA256}: {sum}"
            );
            Ok(())
        },
    )?;
    Ok(folder.join(MODULE))
}

/// Builds the program that runs wasmtime's compilers, in a folder that all checkouts share.
fn wasmtime_peer() -> Result<PathBuf> {
    let manifest = workspace_root().join("crates/tools/bench/peers/wasmtime/Cargo.toml");
    let target = cache::path("wasmtime-target")?;
    let cargo = Cargo::host(Lockfile::Locked).for_project(&manifest)?;
    process::run(
        cargo
            .option("--target-dir", &target)
            .command("build")
            .arg("--release"),
    )?;
    Ok(target.join(format!("release/wasmtime-peer{EXE_SUFFIX}")))
}
