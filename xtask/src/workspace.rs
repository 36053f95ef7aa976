//! The workspace's packages, and which tests belong to each.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::tools::{Cargo, Lockfile, process};

/// Packages that run only on the developer's machine and are never built for AArch64.
pub const HOST_TOOLS: [&str; 6] = [
    "xtask",
    "compile-errors",
    "manual",
    "bench",
    "vectors",
    "sweep",
];

/// The package in `tests/`, whose test targets belong to other crates by their names.
const SHARED_TESTS: &str = "arm64-tests";

/// What `cargo metadata` says of the workspace.
#[derive(Debug, Deserialize)]
pub struct Workspace {
    packages: Vec<Package>,
    target_directory: PathBuf,
}

#[derive(Debug, Deserialize)]
struct Package {
    name: String,
    targets: Vec<Target>,
}

#[derive(Debug, Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

/// The arguments that choose the packages and targets of one cargo command.
pub type Selection = Vec<String>;

impl Workspace {
    pub fn load() -> Result<Self> {
        metadata()
    }

    /// Where cargo builds, after `CARGO_TARGET_DIR` and its configuration.
    pub fn target_folder(&self) -> &Path {
        &self.target_directory
    }

    /// Fails unless `name` is a package that is built for AArch64.
    pub fn check_portable(&self, name: &str) -> Result<()> {
        ensure!(
            !HOST_TOOLS.contains(&name),
            "`{name}` is a host tool and is not built for AArch64"
        );
        let known: Vec<_> = self.portable_names().collect();
        ensure!(
            known.contains(&name),
            "unknown crate `{name}`; the workspace has {}",
            known.join(", ")
        );
        Ok(())
    }

    /// Selects every package but the host tools.
    pub fn portable_packages(&self) -> Selection {
        self.portable_names().map(select_package).collect()
    }

    /// Selects the tests of `crates`: their own, then those in `tests/` that are named after them.
    pub fn tests_of(&self, crates: &[impl AsRef<str>]) -> Result<Vec<Selection>> {
        let crates: Vec<_> = crates.iter().map(AsRef::as_ref).collect();
        for name in &crates {
            self.check_portable(name)?;
        }
        let mut selections = vec![crates.iter().copied().map(select_package).collect()];

        let mut shared: Selection = (self.shared_tests())
            .filter(|test| crates.iter().any(|name| belongs_to(test, name)))
            .map(|test| format!("--test={test}"))
            .collect();
        if !shared.is_empty() && !crates.contains(&SHARED_TESTS) {
            shared.insert(0, select_package(SHARED_TESTS));
            selections.push(shared);
        }
        Ok(selections)
    }

    /// Selects every test program of the portable packages but those called `left_out`.
    pub fn test_programs_except(&self, left_out: &[&str]) -> Result<Selection> {
        let mut names: BTreeSet<&str> = (self.packages.iter())
            .filter(|package| !HOST_TOOLS.contains(&&*package.name))
            .flat_map(Package::test_programs)
            .collect();
        for name in left_out {
            ensure!(names.remove(name), "no test program is called `{name}`");
        }
        Ok(names.iter().map(|name| format!("--test={name}")).collect())
    }

    fn portable_names(&self) -> impl Iterator<Item = &str> {
        (self.packages.iter())
            .map(|package| package.name.as_str())
            .filter(|name| !HOST_TOOLS.contains(name))
    }

    fn shared_tests(&self) -> impl Iterator<Item = &str> {
        (self.packages.iter())
            .filter(|package| package.name == SHARED_TESTS)
            .flat_map(Package::test_programs)
    }
}

impl Package {
    fn test_programs(&self) -> impl Iterator<Item = &str> {
        (self.targets.iter())
            .filter(|target| target.kind == ["test"])
            .map(|target| target.name.as_str())
    }
}

/// The part of the answer of `cargo metadata` that `T` describes.
pub fn metadata<T: DeserializeOwned>() -> Result<T> {
    let mut metadata = Cargo::host(Lockfile::MayUpdate).command("metadata");
    let json = process::read(metadata.args(["--format-version=1", "--no-deps"]))?;
    serde_json::from_str(&json).context("cannot read cargo's metadata")
}

pub fn select_package(name: &str) -> String {
    format!("--package={name}")
}

/// Whether the target `test` is named after `package`, as `masm` and `masm_pools` are after
/// `arm64-masm`.
fn belongs_to(test: &str, package: &str) -> bool {
    let stem = package.trim_start_matches("arm64-").replace('-', "_");
    test.strip_prefix(&stem)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn workspace() -> Workspace {
        let package = |name: &str, tests: &[&str]| Package {
            name: name.into(),
            targets: Vec::from_iter(tests.iter().map(|&name| Target {
                name: name.into(),
                kind: vec!["test".into()],
            })),
        };
        let shared = ["masm", "masm_pools", "masmx", "jit_masm", "demo_grep_cli"];
        Workspace {
            packages: vec![
                package("arm64-asm", &[]),
                package("arm64-masm", &["masm_own"]),
                package("demo-grep", &[]),
                package("xtask", &[]),
                package(SHARED_TESTS, &shared),
            ],
            target_directory: PathBuf::new(),
        }
    }

    fn tests_of(crates: &[&str]) -> Vec<String> {
        let selections = workspace().tests_of(crates).unwrap();
        selections.iter().map(|words| words.join(" ")).collect()
    }

    #[test]
    fn a_crate_brings_the_shared_tests_named_after_it() {
        assert_eq!(tests_of(&["arm64-asm"]), ["--package=arm64-asm"]);
        assert_eq!(
            tests_of(&["arm64-masm", "demo-grep"]),
            [
                "--package=arm64-masm --package=demo-grep",
                "--package=arm64-tests --test=masm --test=masm_pools --test=demo_grep_cli"
            ]
        );
    }

    #[test]
    fn shared_tests_are_not_selected_twice() {
        assert_eq!(
            tests_of(&["arm64-masm", "arm64-tests"]),
            ["--package=arm64-masm --package=arm64-tests"]
        );
    }

    #[test]
    fn only_programs_that_exist_can_be_left_out() {
        let rest = workspace().test_programs_except(&["masm", "masm_pools", "masmx", "jit_masm"]);
        assert_eq!(rest.unwrap(), ["--test=demo_grep_cli", "--test=masm_own"]);
        let error = workspace().test_programs_except(&["gone"]).unwrap_err();
        assert_eq!(error.to_string(), "no test program is called `gone`");
    }

    #[test]
    fn unknown_crates_and_host_tools_are_refused() {
        let error = |name| workspace().tests_of(&[name]).unwrap_err().to_string();
        assert!(error("masm").starts_with("unknown crate `masm`; the workspace has arm64-asm, "));
        assert!(error("xtask").contains("host tool"));
    }
}
