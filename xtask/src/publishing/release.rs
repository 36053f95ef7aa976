//! `cargo xtask release CRATE --dry-run`: what must be published, and in which order.

use std::env;

use anyhow::{Context, Result, bail, ensure};

use super::crates::{Crate, Crates};
use super::{git, readiness};
use crate::tools::{Cargo, Lockfile, process};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The crate to release.
    #[arg(value_name = "CRATE")]
    name: String,
    /// Only print the plan. Required: an upload is for good, so that is left to `cargo publish`.
    #[arg(long, required = true)]
    dry_run: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let crates = Crates::load()?;
    let wanted = crates.named(&args.name)?;
    readiness::check(&crates.with_dependencies([wanted]))?;
    print!(
        "{}",
        plan(&crates, wanted, |package| is_released(&crates, package))?
    );
    Ok(())
}

fn plan(
    crates: &Crates,
    wanted: &Crate,
    is_released: impl Fn(&Crate) -> Result<bool>,
) -> Result<String> {
    let mut due = Vec::new();
    for package in crates.with_dependencies([wanted]) {
        if !is_released(package)? {
            due.push(package);
        }
    }
    let Some((last, first)) = due.split_last() else {
        return Ok(format!("{} is on crates.io already.\n", list(&[wanted])));
    };
    ensure!(
        last.name == wanted.name,
        "{} is on crates.io, but not {}: raise its version",
        list(&[wanted]),
        list(&due)
    );

    for package in &due {
        check_requirements(crates, package)?;
    }

    let mut text = match first {
        [] => format!("Nothing must be published before {}.\n", list(&[wanted])),
        _ => format!(
            "Before {}, publish in this order: {}.\n",
            list(&[wanted]),
            list(first)
        ),
    };
    let selection = Vec::from_iter(due.iter().map(|package| package.selection()));
    text += &format!("\n    cargo publish {}\n", selection.join(" "));
    for package in &due {
        text += &format!("    git tag {}\n", tag(package));
    }
    for pinned in &due {
        let mut users = crates.all();
        users.retain(|user| user.pins(pinned) && due.iter().all(|other| other.name != user.name));
        if !users.is_empty() {
            let names = Vec::from_iter(users.iter().map(|user| &*user.name));
            text += &format!(
                "\nThese pin {} too, and cannot be used beside it until they are released: {}.\n",
                list(&[pinned]),
                names.join(", ")
            );
        }
    }
    Ok(text)
}

/// A crate is tested only with the checkout's versions of ours, so it must not admit older ones.
fn check_requirements(crates: &Crates, package: &Crate) -> Result<()> {
    for used in crates.all() {
        if let Some(requirement) = package.requirement(used) {
            ensure!(
                requirement.trim_start_matches(['^', '=']) == used.version,
                "{} requires {} {requirement}, but is tested with {}: raise the requirement",
                package.name,
                used.name,
                used.version
            );
        }
    }
    Ok(())
}

fn list(crates: &[&Crate]) -> String {
    let entry = |package: &&Crate| format!("{} {}", package.name, package.version);
    Vec::from_iter(crates.iter().map(entry)).join(", ")
}

fn tag(package: &Crate) -> String {
    format!("{}-v{}", package.name, package.version)
}

/// Whether crates.io has this version. Fails if what it has may not be what the checkout has.
fn is_released(crates: &Crates, package: &Crate) -> Result<bool> {
    if !is_on_registry(package)? {
        return Ok(false);
    }
    let (name, tag) = (list(&[package]), tag(package));
    ensure!(
        !process::read(git().args(["tag", "--list", &tag]))?.is_empty(),
        "{name} is on crates.io, but there is no tag {tag}: fetch the tags, and check who owns it"
    );
    check_unchanged(crates, package, |part| {
        let mut diff = git();
        diff.args(["diff", "--name-only", &tag, "--"]);
        Ok(!process::read(diff.arg(part.folder()))?.is_empty())
    })?;
    Ok(true)
}

/// A pin is written in the root's manifest, so it moves without a change in the crate's own folder.
fn check_unchanged(
    crates: &Crates,
    released: &Crate,
    has_changed: impl Fn(&Crate) -> Result<bool>,
) -> Result<()> {
    let (name, tag) = (list(&[released]), tag(released));
    ensure!(
        !has_changed(released)?,
        "{name} is on crates.io, and has changed since {tag}: raise its version"
    );
    for pinned in crates.all() {
        ensure!(
            !(released.pins(pinned) && has_changed(pinned)?),
            "{name} is on crates.io, but pins {} as it was at {tag}: raise its version",
            pinned.name
        );
    }
    Ok(())
}

fn is_on_registry(package: &Crate) -> Result<bool> {
    let release = format!("{}@{}", package.name, package.version);
    let output = Cargo::host(Lockfile::MayUpdate)
        .command_in(&env::temp_dir(), "info")
        .args(["--registry=crates-io", "--color=never", &release])
        .output()
        .context("cannot start cargo")?;
    let errors = String::from_utf8_lossy(&output.stderr);
    match output.status.success() {
        true => Ok(true),
        false if errors.contains(&format!("could not find `{release}`")) => Ok(false),
        false => bail!("cannot ask crates.io about {release}:\n{errors}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Crates {
        Crates::sample(&[
            ("masm", &[("asm", "=1.0.0"), ("bits", "^1.0.0")]),
            ("asm", &[("bits", "^1.0.0"), ("thiserror", "^2")]),
            ("disasm", &[("asm", "=1.0.0")]),
            ("jit", &[("asm", "^1.0.0")]),
            ("bits", &[]),
        ])
    }

    fn plan_of(wanted: &str, released: &[&str]) -> Result<String> {
        let crates = sample();
        let is_released = |package: &Crate| Ok(released.contains(&&*package.name));
        plan(&crates, crates.named(wanted)?, is_released)
    }

    #[test]
    fn dependencies_come_first_and_those_who_pin_them_after() {
        let text = plan_of("masm", &[]).unwrap();
        assert!(
            text.starts_with("Before masm 1.0.0, publish in this order: bits 1.0.0, asm 1.0.0.")
        );
        assert!(text.contains("cargo publish --package=bits --package=asm --package=masm\n"));
        assert!(text.ends_with("until they are released: disasm.\n"));
    }

    #[test]
    fn released_crates_are_left_out() {
        assert_eq!(
            plan_of("jit", &["bits", "asm"]).unwrap(),
            "Nothing must be published before jit 1.0.0.\n\n    \
             cargo publish --package=jit\n    git tag jit-v1.0.0\n"
        );
        assert_eq!(
            plan_of("bits", &["bits"]).unwrap(),
            "bits 1.0.0 is on crates.io already.\n"
        );
    }

    #[test]
    fn a_release_is_stale_once_it_or_what_it_pins_has_changed() {
        let crates = sample();
        let after_changing = |name: &str| {
            let masm = crates.named("masm").unwrap();
            let outcome = check_unchanged(&crates, masm, |package| Ok(package.name == name));
            outcome.err().map(|error| error.to_string())
        };
        assert_eq!(after_changing("bits"), None);
        assert!(after_changing("masm").unwrap().contains("has changed"));
        assert!(after_changing("asm").unwrap().contains("pins asm"));
    }

    #[test]
    fn a_crate_without_a_pin_outlives_a_change_beneath_it() {
        let crates = sample();
        let jit = crates.named("jit").unwrap();
        check_unchanged(&crates, jit, |package| Ok(package.name == "asm")).unwrap();
    }

    #[test]
    fn a_requirement_must_be_the_version_that_is_tested() {
        let crates = Crates::sample(&[("jit", &[("asm", "^0.9.0")]), ("asm", &[])]);
        let refused = plan(&crates, crates.named("jit").unwrap(), |_| Ok(false));
        assert_eq!(
            refused.unwrap_err().to_string(),
            "jit requires asm ^0.9.0, but is tested with 1.0.0: raise the requirement"
        );
    }

    #[test]
    fn a_new_dependency_needs_a_new_version() {
        assert_eq!(
            plan_of("jit", &["bits", "jit"]).unwrap_err().to_string(),
            "jit 1.0.0 is on crates.io, but not asm 1.0.0: raise its version"
        );
    }
}
