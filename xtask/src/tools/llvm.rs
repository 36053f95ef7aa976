//! LLVM's tools, at the one version whose answers the recorded test vectors hold.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};

use super::{conda, process};

const MAJOR: u32 = 22;

/// The path of the LLVM 22 tool `name`, such as `llvm-mc` or `llc`.
///
/// Tries `NAME-22` and `NAME` on `PATH`, then the conda-forge environment, which it makes if need
/// be. It runs the tool to check its version, so call it once and keep the path.
pub fn llvm_tool(name: &str) -> Result<PathBuf> {
    let installed = [&format!("{name}-{MAJOR}"), name]
        .into_iter()
        .filter_map(process::find_program)
        .find(|tool| has_right_version(tool));
    if let Some(tool) = installed {
        return Ok(tool);
    }
    match conda::environment()?.map(|prefix| prefix.join("bin").join(name)) {
        Some(tool) if has_right_version(&tool) => Ok(tool),
        _ => bail!(
            "found no {name} of LLVM {MAJOR}. Install micromamba, or on Debian run:\n\n    \
             sudo apt-get install llvm-{MAJOR}"
        ),
    }
}

/// The lld that comes with this machine's Rust.
pub fn rust_lld() -> Result<PathBuf> {
    let libraries = process::read(Command::new("rustc").arg("--print=target-libdir"))?;
    let linker = Path::new(libraries.trim_end()).with_file_name("bin/rust-lld");
    ensure!(linker.is_file(), "found no {}", linker.display());
    Ok(linker)
}

fn has_right_version(tool: &Path) -> bool {
    process::read(Command::new(tool).arg("--version"))
        .is_ok_and(|banner| matches!(process::parse_version(&banner), Some((MAJOR, _))))
}
