//! Other processes, and what the system says about this one.

#[cfg(target_os = "linux")]
mod linux;

use std::env;
use std::ffi::OsStr;
use std::process::{Command, Output};

#[cfg(target_os = "linux")]
pub use linux::*;

/// Starts an AArch64 program.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let Some(runner) = env::var_os("ARM64_TEST_RUNNER") else {
        return Command::new(program);
    };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

/// Runs `body` in a process of its own, for the test of this `name`, as it changes or counts what
/// belongs to a whole process.
pub fn alone(name: &str, body: impl FnOnce()) {
    if let Some(output) = output_alone(name, body) {
        let [report, errors] = [&output.stdout, &output.stderr].map(|o| String::from_utf8_lossy(o));
        assert!(report.contains("ok. 1 passed"), "{report}{errors}");
    }
}

/// Checks that an undefined instruction ends the process that runs `body`, for the test `name`.
pub fn assert_traps(name: &str, body: impl FnOnce()) {
    let Some(output) = output_alone(name, || {
        #[cfg(unix)]
        // SAFETY: the pointer is to a live value, for which zeros are valid.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed())
        };
        body();
    }) else {
        return;
    };
    #[cfg(unix)]
    let (cause, expected) = (
        std::os::unix::process::ExitStatusExt::signal(&output.status),
        libc::SIGILL,
    );
    #[cfg(windows)]
    let (cause, expected) = (
        output.status.code(),
        windows_sys::Win32::Foundation::STATUS_ILLEGAL_INSTRUCTION,
    );
    assert_eq!(cause, Some(expected), "{output:?}");
}

/// Runs the test `name` again in a new process, where this calls `body` and returns `None`.
fn output_alone(name: &str, body: impl FnOnce()) -> Option<Output> {
    const VARIABLE: &str = "ARM64_TEST_ALONE";
    if env::var_os(VARIABLE).is_some() {
        body();
        return None;
    }
    let mut command = command(env::current_exe().unwrap());
    Some(command.arg(name).env(VARIABLE, "1").output().unwrap())
}

#[cfg(unix)]
pub fn page_size() -> usize {
    // SAFETY: it takes any name.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

#[cfg(windows)]
pub fn page_size() -> usize {
    4096
}
