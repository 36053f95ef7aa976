//! Cargo command lines.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::workspace_root;

/// Whether cargo may change `Cargo.lock`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lockfile {
    MayUpdate,
    Locked,
}

/// One installation of cargo, with the options and environment that all its commands share.
#[derive(Clone, Debug)]
pub struct Cargo {
    program: PathBuf,
    manifest: PathBuf,
    options: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
}

impl Cargo {
    /// The cargo that started xtask.
    pub fn host(lockfile: Lockfile) -> Self {
        Cargo {
            program: env::var_os("CARGO").unwrap_or("cargo".into()).into(),
            manifest: workspace_root().join("Cargo.toml"),
            options: Vec::from_iter((lockfile == Lockfile::Locked).then(|| "--locked".into())),
            environment: Vec::new(),
        }
    }

    /// Switches to the cargo, compiler and clippy in the folder `bin`.
    pub fn installed_in(mut self, bin: &Path) -> Result<Self> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let folders = std::iter::once(bin.to_owned()).chain(env::split_paths(&inherited));
        self.program = bin.join("cargo");
        Ok(self
            .env("PATH", env::join_paths(folders)?)
            .env("CARGO", bin.join("cargo"))
            .env("RUSTC", bin.join("rustc"))
            .env("RUSTDOC", bin.join("rustdoc")))
    }

    /// Switches to the project of another `Cargo.toml`.
    pub fn for_project(mut self, manifest: &Path) -> Result<Self> {
        ensure!(
            manifest.is_file(),
            "there is no file {}",
            manifest.display()
        );
        self.manifest = std::path::absolute(manifest)?;
        let folder = self.manifest.parent().context("a manifest has a folder")?;
        // A compiler that is not the host's has a folder of its own there too.
        for (name, value) in &mut self.environment {
            if *name == "CARGO_TARGET_DIR" {
                let own = Path::new(value).file_name().unwrap_or_default();
                *value = folder.join("target").join(own).into();
            }
        }
        Ok(self)
    }

    /// Sets an environment variable for every command.
    pub fn env(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.environment.push((name, value.into()));
        self
    }

    /// The variables that every command gets.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        self.environment.clone()
    }

    /// Passes `name value` to every command.
    pub fn option(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.options.extend([name.into(), value.into()]);
        self
    }

    /// `cargo SUBCOMMAND` in another folder than the workspace's.
    pub fn command_in(&self, folder: &Path, subcommand: &str) -> Command {
        let mut command = Command::new(&self.program);
        command
            .current_dir(folder)
            .arg(subcommand)
            .args(&self.options)
            .envs(self.environment.clone());
        command
    }

    /// `cargo SUBCOMMAND` on the workspace, or on the project that was chosen.
    pub fn command(&self, subcommand: &str) -> Command {
        // The working directory stays the caller's, to which CARGO_TARGET_DIR may be relative.
        let mut command = Command::new(&self.program);
        command
            .arg(subcommand)
            .arg("--manifest-path")
            .arg(&self.manifest)
            .args(&self.options)
            .envs(self.environment());
        command
    }
}
