//! Choosing the tools that build and run AArch64 programs on this machine.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::{Cargo, Lockfile, Qemu, conda, process};
use crate::workspace::Workspace;

const TARGET: &str = "aarch64-unknown-linux-gnu";
/// Names the C compiler that links, for cargo and for the tests of objects.
pub const LINKER_VARIABLE: &str = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER";

const HOW_TO_INSTALL: &str = "\
On Debian or Ubuntu, run:

    rustup target add aarch64-unknown-linux-gnu
    sudo apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

Or, on x86-64 Linux, put micromamba on PATH: xtask then installs them itself, without root.";

/// A way to build AArch64 programs and to run them.
#[derive(Debug)]
pub struct Toolchain {
    /// Builds for AArch64.
    pub cargo: Cargo,
    /// Compiles C for AArch64.
    pub gcc: PathBuf,
    /// `None` on an AArch64 host, which runs the programs itself.
    pub qemu: Option<Qemu>,
}

impl Toolchain {
    /// Takes the first that there is of: an AArch64 host, the system's tools with a recent QEMU,
    /// the conda-forge environment, and the system's tools with an older QEMU.
    pub fn find(workspace: &Workspace, lockfile: Lockfile) -> Result<Self> {
        let cargo = Cargo::host(lockfile);
        if cfg!(target_arch = "aarch64") {
            return Ok(Toolchain {
                cargo,
                gcc: "gcc".into(),
                qemu: None,
            });
        }
        let system = Self::from_system(cargo.clone());
        if let Ok(Toolchain {
            qemu: Some(qemu), ..
        }) = &system
            && qemu.is_recent()?
        {
            return system;
        }
        match (conda::environment()?, system) {
            (Some(prefix), _) => Self::from_conda(cargo, &prefix, workspace),
            (None, Ok(system)) => Ok(system),
            (None, Err(cause)) => {
                bail!("cannot build and run AArch64 programs: {cause:#}\n\n{HOW_TO_INSTALL}")
            }
        }
    }

    /// Rustup's standard library with Debian's cross compiler and QEMU.
    fn from_system(cargo: Cargo) -> Result<Self> {
        let find = |name| process::find_program(name).with_context(|| format!("found no {name}"));
        let std_folder = process::read(Command::new("rustc").args([
            "--print=target-libdir",
            "--target",
            TARGET,
        ]))?;
        ensure!(
            Path::new(std_folder.trim_end()).is_dir(),
            "Rust's standard library for {TARGET} is not installed"
        );
        let linker = find("aarch64-linux-gnu-gcc")?;
        let qemu = Qemu {
            program: find("qemu-aarch64")?,
            sysroot: "/usr/aarch64-linux-gnu".into(),
            libraries: None,
        };
        ensure!(
            qemu.sysroot.join("lib/libc.so").exists(),
            "found no C library in {}",
            qemu.sysroot.display()
        );
        Self::emulated(cargo, &linker, qemu)
    }

    fn from_conda(cargo: Cargo, prefix: &Path, workspace: &Workspace) -> Result<Self> {
        let bin = prefix.join("bin");
        // libgcc_s is in a folder named after gcc's version.
        let gcc_versions = prefix.join("lib/gcc/aarch64-conda-linux-gnu");
        let gcc = fs::read_dir(&gcc_versions)
            .ok()
            .and_then(|mut versions| versions.next()?.ok())
            .with_context(|| format!("{} is damaged: remove it", prefix.display()))?;
        let qemu = Qemu {
            program: bin.join("qemu-execve-aarch64"),
            sysroot: prefix.join("aarch64-conda-linux-gnu/sysroot"),
            libraries: Some(gcc.path()),
        };
        // Its compiler is not the host's, so it gets a target folder of its own.
        let target_folder = workspace.target_folder().join(conda::NAME);
        let cargo = cargo
            .installed_in(&bin)?
            .env("CARGO_TARGET_DIR", target_folder);
        Self::emulated(cargo, &bin.join("aarch64-conda-linux-gnu-gcc"), qemu)
    }

    fn emulated(cargo: Cargo, linker: &Path, qemu: Qemu) -> Result<Self> {
        // Cargo would split a string at its spaces. A JSON array of strings is also TOML.
        let runner = serde_json::to_string(&[&qemu.program])?;
        let cargo = cargo
            .option("--target", TARGET)
            .option("--config", format!("target.{TARGET}.runner={runner}"))
            .env(LINKER_VARIABLE, linker);
        Ok(Toolchain {
            cargo,
            gcc: linker.into(),
            qemu: Some(qemu),
        })
    }
}

/// The assembler that `gcc` runs.
pub fn gnu_as(gcc: &Path) -> Result<PathBuf> {
    let path = process::read(Command::new(gcc).arg("-print-prog-name=as"))?;
    Ok(path.trim_end().into())
}
