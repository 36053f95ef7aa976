//! Compiling a file as a user's crate.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The workspace's folder.
pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The compiler's diagnostics for the library `name` with this source, which depends on `crates`.
/// One that is written `crate/feature` has that feature on.
pub fn diagnostics(name: &str, source: &str, crates: &[&str]) -> Vec<Value> {
    let scratch = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let project = scratch.join(name);
    let mut manifest =
        format!("[workspace]\n[package]\nname = {name:?}\nedition = \"2024\"\n[dependencies]\n");
    for name in crates {
        let (name, feature) = name.split_once('/').unwrap_or((name, "default"));
        let path = serde_json::to_string(&root().join("crates").join(name)).unwrap();
        manifest += &format!("{name}.path = {path}\n");
        if feature != "default" {
            manifest += &format!("{name}.features = [{feature:?}]\n");
        }
    }
    fs::create_dir_all(project.join("src")).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("src/lib.rs"), source).unwrap();
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let output = Command::new(env!("CARGO"))
        .args(["check", "--message-format=json", "--target-dir"])
        .arg(scratch.join("users"))
        .current_dir(project)
        .output()
        .unwrap();
    eprintln!("{}", String::from_utf8_lossy(&output.stderr));
    let records = serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>();
    records
        .map(Result::unwrap)
        .filter(|record| record["target"]["name"] == name)
        .map(|mut record| record["message"].take())
        .filter(|message| line_of(message).is_some())
        .collect()
}

/// The line that a diagnostic is about, from 1.
pub fn line_of(message: &Value) -> Option<usize> {
    let mut spans = message["spans"].as_array()?.iter();
    let span = spans.find(|span| span["is_primary"] == true)?;
    Some(span["line_start"].as_u64()? as usize)
}
