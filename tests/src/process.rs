//! Tests that change or count what belongs to a whole process.

use std::process::{Command, Output};
use std::{env, thread};

/// Runs the current test again, alone in a new process. There it returns `None`.
pub fn rerun_alone() -> Option<Output> {
    const VARIABLE: &str = "ARM64_TEST_ALONE";
    if env::var_os(VARIABLE).is_some() {
        return None;
    }
    let program = env::current_exe().unwrap().into_os_string();
    let runner = env::var_os("ARM64_TEST_RUNNER");
    let mut words = runner.into_iter().chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command
        .args(words)
        .args(["--exact", thread::current().name().unwrap()]);
    Some(command.env(VARIABLE, "1").output().unwrap())
}
