//! QEMU's user-mode emulator.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::process;

/// Older versions lack recent extensions and cannot show whether a cache flush was right.
const RECENT: (u32, u32) = (10, 2);

/// An emulator, and where it finds the shared libraries of AArch64 programs.
#[derive(Debug)]
pub struct Qemu {
    pub program: PathBuf,
    pub sysroot: PathBuf,
    /// A folder of libraries that the sysroot lacks.
    pub libraries: Option<PathBuf>,
}

impl Qemu {
    /// The major and minor version.
    pub fn version(&self) -> Result<(u32, u32)> {
        let banner = process::read(Command::new(&self.program).arg("--version"))?;
        process::parse_version(&banner).with_context(|| format!("no version in {banner:?}"))
    }

    pub fn is_recent(&self) -> Result<bool> {
        Ok(self.version()? >= RECENT)
    }

    /// Fails, naming the alternatives, unless this QEMU has the CPU `model`. Options may follow
    /// its name after a comma; QEMU checks those when it starts.
    pub fn check_model(&self, model: &str) -> Result<()> {
        let model = model.split_once(',').map_or(model, |(name, _)| name);
        // QEMU exits with a failure after printing the list, so the status says nothing.
        let output = Command::new(&self.program)
            .args(["-cpu", "help"])
            .output()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let known: Vec<_> = (listing.lines().skip(1))
            .filter_map(|line| line.split_whitespace().next())
            .collect();
        ensure!(
            known.contains(&model),
            "unknown CPU model `{model}`; this QEMU has {}",
            known.join(", ")
        );
        Ok(())
    }

    /// The variables that make `program`, given no options, run an AArch64 binary on `model`.
    ///
    /// Unlike options they are inherited, so a test needs only the emulator's path to start
    /// another binary on the same model.
    pub fn environment(&self, model: &str) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![
            ("QEMU_CPU", model.into()),
            ("QEMU_LD_PREFIX", self.sysroot.clone().into()),
        ];
        if let Some(libraries) = &self.libraries {
            let mut setting = OsString::from("LD_LIBRARY_PATH=");
            setting.push(libraries);
            variables.push(("QEMU_SET_ENV", setting));
        }
        variables
    }
}
