//! Tests that change or count what belongs to a whole process.

use std::process::{Command, Output};
use std::{env, thread};

/// Starts this test program again, under the emulator that runs it, if any.
pub fn this_program() -> Command {
    let program = env::current_exe().unwrap().into_os_string();
    let mut words = env::var_os("ARM64_TEST_RUNNER")
        .into_iter()
        .chain([program]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}

/// Runs the current test again, alone in a new process. There it returns `None`.
pub fn rerun_alone() -> Option<Output> {
    const VARIABLE: &str = "ARM64_TEST_ALONE";
    if env::var_os(VARIABLE).is_some() {
        return None;
    }
    let mut command = this_program();
    command.args(["--exact", thread::current().name().unwrap()]);
    Some(command.env(VARIABLE, "1").output().unwrap())
}
