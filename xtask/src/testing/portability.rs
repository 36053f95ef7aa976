//! `cargo xtask portability`: compiles the published crates in the ways that no test does, and
//! the tests for the systems on which they do not run here.
//!
//! All of it uses the oldest supported Rust. Each target and each set of arm64-asm's features
//! compiles that large crate again, so the checks share as many of them as they can.

use anyhow::Result;

use super::other_systems;
use crate::publishing::crates::{Crate, Crates};
use crate::tools::{Cargo, Lockfile, process};
use crate::workspace::Workspace;

const LINUX: &str = "--target=aarch64-unknown-linux-gnu";
const MACOS: &str = "--target=aarch64-apple-darwin";
const WINDOWS: &str = "--target=aarch64-pc-windows-msvc";
const ARM32: &str = "--target=armv7-linux-androideabi";

/// The simulator's addresses are the host's, and the command has the simulator.
const ONLY_64_BIT: [&str; 2] = ["arm64-sim", "arm64-cli"];

/// How much to compile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// What `ci` has time for: no feature and all features, without std, and for macOS.
    Sample,
    /// Also each feature alone, 32-bit Arm, Windows and the tests.
    All,
}

pub fn run(extent: Extent, lockfile: Lockfile) -> Result<()> {
    let is_whole = extent == Extent::All;
    let cargo = other_systems::oldest_cargo(lockfile)?;
    let crates = Crates::load()?;
    let all = crates.all();

    for package in all.iter().filter(|package| package.is_library()) {
        let features = package
            .features
            .keys()
            .filter(|name| is_whole && *name != "default");
        for feature in std::iter::once("").chain(features.map(String::as_str)) {
            eprintln!("--- {} with features [{feature}]", package.name);
            let options = [LINUX, "--no-default-features", "--features", feature];
            check(&cargo, &[package], &options)?;
        }
    }

    eprintln!("--- Without std");
    let mut command = cargo.command("rustc");
    command.args(["--package=no-std-user", "--profile=check", LINUX]);
    process::run(command.args(["--", "--cfg=own_panic_handler"]))?;

    if !is_whole {
        eprintln!("--- For macOS");
        return check(&cargo, &all, &["--all-features", MACOS]);
    }

    eprintln!("--- For 32-bit Arm");
    let mut narrow = all.clone();
    narrow.retain(|package| !ONLY_64_BIT.contains(&&*package.name));
    check(&cargo, &narrow, &["--all-features", ARM32])?;

    // With the tests, so that the first run on such a machine does not end at a compile error.
    eprintln!("--- For macOS and Windows");
    let mut command = cargo.command("check");
    command.args(Workspace::load()?.portable_packages());
    process::run(command.args(["--all-targets", "--all-features", MACOS, WINDOWS]))
}

fn check(cargo: &Cargo, crates: &[&Crate], options: &[&str]) -> Result<()> {
    let selection = crates.iter().map(|package| package.selection());
    process::run(cargo.command("check").args(selection).args(options))
}
