//! `cargo xtask other-systems`: compiles the code for the systems on which no test runs.

use anyhow::{Context, Result};

use crate::tools::{Cargo, Lockfile, conda, process};
use crate::workspace::Workspace;

const TARGETS: [&str; 3] = [
    "aarch64-apple-darwin",
    "aarch64-pc-windows-msvc",
    "aarch64-linux-android",
];

pub fn run(lockfile: Lockfile) -> Result<()> {
    let cargo = oldest_cargo(lockfile)?;
    for features in ["--all-features", "--no-default-features"] {
        // These are the crates that differ between systems.
        let mut command = cargo.command("clippy");
        command.args(["--package=arm64-cpu", "--package=arm64-jit", features]);
        command.args(TARGETS.map(|target| format!("--target={target}")));
        command.args(["--no-deps", "--", "--deny=warnings"]);
        // This old Clippy complains under these where the current one does not.
        let lints = [
            "needless_doctest_main",
            "precedence",
            "undocumented_unsafe_blocks",
        ];
        process::run(command.args(lints.map(|lint| format!("--allow=clippy::{lint}"))))?;
    }
    Ok(())
}

/// The oldest supported Rust, with warnings denied and a target folder of its own.
pub fn oldest_cargo(lockfile: Lockfile) -> Result<Cargo> {
    let prefix = conda::other_systems_environment()?
        .context("the compiler for other systems needs x86-64 Linux, with micromamba on PATH")?;
    let target_folder = (Workspace::load()?.target_folder()).join(conda::OTHER_SYSTEMS_NAME);
    Ok(Cargo::host(lockfile)
        .installed_in(&prefix.join("bin"))?
        .env("CARGO_TARGET_DIR", target_folder)
        .env("RUSTFLAGS", "--deny=warnings"))
}
