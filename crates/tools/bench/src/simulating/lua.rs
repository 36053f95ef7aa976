//! The workload `simulate-lua`: a whole program, from its start to its exit.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use arm64_sim::linux::{self, Output, Process};
use arm64_sim::{Event, Simulator};

use super::qemu;
use crate::race::{Measurement, race};

const SCRIPT: &str = include_str!("script.lua");

fn path() -> Result<PathBuf> {
    let path = std::env::var_os("ARM64_BENCH_LUA");
    Ok(path
        .context("ARM64_BENCH_LUA is not set: use `cargo xtask bench`")?
        .into())
}

/// What the script prints, and how many instructions that takes.
fn simulate(program: &[u8]) -> Result<(Vec<u8>, u64)> {
    let features = Simulator::FEATURES.union(Simulator::SVE_FEATURES);
    let (mut sim, output) = (Simulator::new(linux::options(features)), Output::new());
    let process = Process::new().stdin(SCRIPT.as_bytes());
    (process.stdout(output.clone())).start_elf(&mut sim, program)?;
    let ending = sim.resume()?;
    ensure!(ending == Event::Exited(0), "Lua has failed: {ending}");
    Ok((output.take(), sim.executed()))
}

pub fn lua() -> Result<Vec<Measurement>> {
    let (path, script) = (path()?, crate::work_folder()?.join("script.lua"));
    let program = fs::read(&path)?;
    fs::write(&script, SCRIPT)?;
    let emulate = || -> Result<Vec<u8>> {
        let mut qemu = qemu::command(true);
        let output = qemu.arg(&path).stdin(File::open(&script)?).output();
        Ok(output
            .with_context(|| format!("cannot start {qemu:?}"))?
            .stdout)
    };
    let (printed, instructions) = simulate(&program)?;
    ensure!(emulate()? == printed, "QEMU prints something else");

    let [peer, ours] = race(
        instructions as usize,
        [&mut || assert_eq!(emulate().unwrap(), printed), &mut || {
            assert_eq!(simulate(&program).unwrap().0, printed)
        }],
    );
    Ok(vec![Measurement {
        remark: format!("{instructions} instructions"),
        ..Measurement::new("qemu", peer, ours)
    }])
}

/// Once is long enough.
pub fn profile_lua() -> Result<()> {
    simulate(&fs::read(path()?)?).map(drop)
}
