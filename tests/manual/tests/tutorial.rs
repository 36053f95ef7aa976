//! Runs each command of the tutorial on the project as it is at that point.
//!
//! `ARM64_TUTORIAL_RECORD=1` writes what they print into the page. Read the text around each change.

#[path = "../src/reader.rs"]
mod reader;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use reader::{Step, steps};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

fn page_path() -> PathBuf {
    Path::new(ROOT).join("docs/tutorial.md")
}

fn page() -> String {
    fs::read_to_string(page_path())
        .unwrap()
        .replace("\r\n", "\n")
}

/// Makes a folder that has only the step's files.
fn write_project(name: &str, step: &Step) -> PathBuf {
    let folder = Path::new(SCRATCH).join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(folder.join("src")).unwrap();
    for (file, text) in &step.files {
        fs::write(folder.join(file), text).unwrap();
    }
    folder
}

/// The commands of `shown`, each followed by what it really prints.
fn run_session(index: usize, step: &Step, shown: &str) -> String {
    let folder = write_project("tutorial-session", step);
    let mut session = String::new();
    for line in shown.lines().filter(|line| line.starts_with('$')) {
        let arguments = line.strip_prefix("$ cargo run -q").expect(line);
        let output = Command::new(env!("CARGO_BIN_EXE_toy"))
            .args(arguments.split_whitespace().skip(1))
            .env("TUTORIAL_STEP", index.to_string())
            .current_dir(&folder)
            .output()
            .unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        session += &format!("{line}\n{printed}");
    }
    session
}

#[test]
fn each_command_prints_what_the_page_shows() {
    let mut page = page();
    let steps = steps(&page);
    assert!(steps.len() >= 8, "each section has a command");
    let is_recording = env::var_os("ARM64_TUTORIAL_RECORD").is_some();
    // Backwards, so that a replacement moves no session that is still to come.
    for (index, step) in steps.iter().enumerate().rev() {
        let shown = &page[step.session.clone()];
        let real = run_session(index, step, shown);
        assert!(
            is_recording || real == shown,
            "the page shows\n{shown}\nbut it is\n{real}\nARM64_TUTORIAL_RECORD=1 records that"
        );
        page.replace_range(step.session.clone(), &real);
    }
    if is_recording {
        fs::write(page_path(), page).unwrap();
    }
}

/// The workspace turns on more cargo features than the reader has, so this checks a project of its
/// own, at the last step that has each list of dependencies.
#[test]
fn the_dependencies_are_enough() {
    let steps = steps(&page());
    let lists = steps.chunk_by(|a, b| a.dependencies == b.dependencies);
    for (index, alike) in lists.enumerate() {
        let step = alike.last().unwrap();
        let folder = write_project("tutorial-project", step);
        let mut manifest =
            "[workspace]\n[package]\nname = 'toy'\nedition = '2024'\n[dependencies]\n".to_owned();
        for line in step.dependencies.values() {
            manifest += &line.replace("../arm64/", &format!("{}/", ROOT.replace('\\', "/")));
            manifest += "\n";
        }
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(
            Path::new(ROOT).join("Cargo.lock"),
            folder.join("Cargo.lock"),
        )
        .unwrap();

        // A later list only adds a feature, which this package has too. Resolving it is quicker.
        let command = if index == 0 { "check" } else { "tree" };
        let output = Command::new(env!("CARGO"))
            .arg(command)
            // The tests of compile errors check most of the same crates into this folder.
            .env("CARGO_TARGET_DIR", Path::new(SCRATCH).join("users"))
            .current_dir(folder)
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{errors}");
    }
}
