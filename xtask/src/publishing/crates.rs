//! The published crates, and how they depend on each other.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::workspace::{self, select_package};

/// What `cargo metadata` says of a package.
#[derive(Debug, Default, Deserialize)]
pub struct Crate {
    pub name: String,
    pub version: String,
    pub description: Option<String>,
    pub license: Option<String>,
    pub rust_version: Option<String>,
    pub keywords: Vec<String>,
    pub categories: Vec<String>,
    pub features: BTreeMap<String, Vec<String>>,
    pub metadata: serde_json::Value,
    manifest_path: PathBuf,
    /// The registries that it may go to. `None` allows all.
    publish: Option<Vec<String>>,
    dependencies: Vec<Dependency>,
}

#[derive(Debug, Deserialize)]
struct Dependency {
    name: String,
    req: String,
}

impl Crate {
    pub fn folder(&self) -> &Path {
        (self.manifest_path.parent()).expect("a manifest is in a folder")
    }

    pub fn readme(&self) -> Result<String> {
        fs::read_to_string(self.folder().join("README.md"))
            .with_context(|| format!("cannot read the README.md of {}", self.name))
    }

    pub fn is_library(&self) -> bool {
        self.folder().join("src/lib.rs").exists()
    }

    /// The argument that selects it in a cargo command.
    pub fn selection(&self) -> String {
        select_package(&self.name)
    }

    /// Whether it works with one version of `other` only.
    pub fn pins(&self, other: &Crate) -> bool {
        self.requirement(other)
            .is_some_and(|requirement| requirement.starts_with('='))
    }

    pub fn requirement(&self, other: &Crate) -> Option<&str> {
        let dependency = (self.dependencies.iter()).find(|used| used.name == other.name)?;
        Some(&dependency.req)
    }
}

/// The workspace's packages without `publish = false`.
#[derive(Debug, Deserialize)]
pub struct Crates {
    packages: Vec<Crate>,
}

impl Crates {
    pub fn load() -> Result<Self> {
        let mut crates: Crates = workspace::metadata()?;
        crates.packages.retain(|package| package.publish.is_none());
        Ok(crates)
    }

    /// All of them, each after those that it depends on.
    pub fn all(&self) -> Vec<&Crate> {
        self.with_dependencies(&self.packages)
    }

    pub fn named(&self, name: &str) -> Result<&Crate> {
        let found = self.packages.iter().find(|package| package.name == name);
        found.with_context(|| {
            let names = Vec::from_iter(self.packages.iter().map(|package| &*package.name));
            format!(
                "`{name}` is not a published crate; those are {}",
                names.join(", ")
            )
        })
    }

    /// `roots` and all of ours beneath them, each after those that it depends on.
    pub fn with_dependencies<'a>(
        &'a self,
        roots: impl IntoIterator<Item = &'a Crate>,
    ) -> Vec<&'a Crate> {
        let mut order = Vec::new();
        for root in roots {
            self.visit(root, &mut order);
        }
        order
    }

    fn visit<'a>(&'a self, user: &'a Crate, order: &mut Vec<&'a Crate>) {
        if order.iter().any(|seen| seen.name == user.name) {
            return;
        }
        for used in &self.packages {
            if used.name != user.name && user.requirement(used).is_some() {
                self.visit(used, order);
            }
        }
        order.push(user);
    }
}

#[cfg(test)]
impl Crates {
    /// Crates at version 1.0.0, each with the names and requirements of its dependencies.
    pub fn sample(crates: &[(&str, &[(&str, &str)])]) -> Self {
        let dependency = |&(name, req): &(&str, &str)| Dependency {
            name: name.into(),
            req: req.into(),
        };
        let packages = crates.iter().map(|&(name, used)| Crate {
            name: name.into(),
            version: "1.0.0".into(),
            manifest_path: Path::new(name).join("Cargo.toml"),
            dependencies: used.iter().map(dependency).collect(),
            ..Crate::default()
        });
        Crates {
            packages: packages.collect(),
        }
    }
}
