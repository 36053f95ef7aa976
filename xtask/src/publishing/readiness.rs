//! What a crate must have to be published.

use std::fs;

use anyhow::{Result, ensure};

use super::crates::Crate;
use super::readme;
use crate::workspace_root;

pub const LICENCES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

/// Fails with all that `crates` lack.
pub fn check(crates: &[&Crate]) -> Result<()> {
    let mut errors = Vec::new();
    for package in crates {
        let lacks = |what| format!("{} lacks {what}", package.name);
        errors.extend(missing(package).into_iter().map(lacks));
    }
    ensure!(errors.is_empty(), "{}", errors.join("\n"));
    Ok(())
}

fn missing(package: &Crate) -> Vec<&'static str> {
    let text = package.readme().unwrap_or_default();
    let has_example = match package.is_library() {
        true => readme::first_program(&text).is_some(),
        false => readme::first_session(&text).is_some(),
    };
    // Where git makes no symbolic links, a link is a file that holds a path.
    let has_licence = |name: &&str| {
        let [own, root] = [package.folder(), workspace_root()].map(|at| fs::read(at.join(name)));
        own.is_ok_and(|own| root.is_ok_and(|root| own == root))
    };
    let needs = [
        ("a description", package.description.is_some()),
        ("a `license`", package.license.is_some()),
        ("a `rust-version`", package.rust_version.is_some()),
        ("1 to 5 keywords", (1..=5).contains(&package.keywords.len())),
        (
            "1 to 5 categories",
            (1..=5).contains(&package.categories.len()),
        ),
        (
            "docs.rs settings",
            package.metadata["docs"]["rs"]["all-features"] == true,
        ),
        (
            "the workspace's licence files",
            LICENCES.iter().all(has_licence),
        ),
        (
            "a first example in its README that runs as it is shown",
            has_example,
        ),
        (
            "a README without links to files",
            !readme::links_to_files(&text),
        ),
    ];
    let unmet = needs.into_iter().filter(|(_, met)| !met);
    unmet.map(|(what, _)| what).collect()
}

#[cfg(test)]
mod tests {
    use super::super::crates::Crates;
    use super::*;

    #[test]
    fn the_published_crates_are_ready() -> Result<()> {
        let crates = Crates::load()?;
        crates.named("arm64-masm")?;
        check(&crates.all())
    }

    #[test]
    fn a_bare_crate_is_told_all_that_it_lacks() {
        let error = check(&Crates::sample(&[("bare", &[])]).all()).unwrap_err();
        assert!(error.to_string().starts_with("bare lacks a description\n"));
        assert_eq!(error.to_string().lines().count(), 8);
    }
}
