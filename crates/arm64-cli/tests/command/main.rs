//! The `arm64` command, as a process.

mod asm;
mod dis;
mod dis_files;
mod json;
mod run;
mod run_linux;
mod self_test;

use std::io::{Read, Write};
use std::process::{Child, Command, Stdio};

#[derive(Debug)]
struct Outcome {
    status: Option<i32>,
    stdout: Vec<u8>,
    stderr: String,
}

impl Outcome {
    fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            status: output.status.code(),
            stdout: output.stdout,
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    fn bytes(self) -> Vec<u8> {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    #[track_caller]
    fn text(self) -> String {
        String::from_utf8(self.bytes()).unwrap()
    }

    #[track_caller]
    fn failure(self) -> String {
        assert_eq!((self.status, self.stdout.len()), (Some(1), 0), "{self:?}");
        self.stderr
    }
}

fn start(args: &[&str], input: &[u8]) -> Child {
    let program = env!("CARGO_BIN_EXE_arm64");
    let runner = std::env::var_os("ARM64_TEST_RUNNER");
    let mut command = Command::new(runner.as_deref().unwrap_or(program.as_ref()));
    command.args(runner.is_some().then_some(program)).args(args);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    child
}

fn arm64(args: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    Outcome::of(start(args, input.as_ref()))
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let zeros = vec![0; 1 << 20];
    for (args, input) in [
        (&["dis", "--raw"][..], &zeros[..]),
        (&["dis", "--raw", "--json"], &zeros[..]),
        (&["asm", "--hex"], b".zero 1 << 20"),
    ] {
        let mut child = start(args, input);
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(Outcome::of(child).text(), "");
    }
}

#[test]
fn cpu_prints_what_probing_finds() {
    let outcome = arm64(&["cpu"], "");
    match arm64_cpu::Host::get() {
        Ok(host) => {
            let text = outcome.text();
            assert!(text.contains(&format!("\nfeatures: {}\n", host.features())));
            let line = host.cache().data_line_bytes();
            assert!(text.contains(&format!("\ndata cache line: {line} bytes\n")));
        }
        Err(_) => assert_eq!(outcome.failure(), "error: the host is not AArch64\n"),
    }
}

#[test]
fn a_missing_file_is_named() {
    let message = arm64(&["dis", "no\x1b[2Jsuch"], "").failure();
    assert!(
        message.starts_with(r"error: cannot read no\u{1b}[2Jsuch: "),
        "{message}"
    );
}

#[test]
fn errors_stop_after_a_hundred() {
    for command in [&["asm", "--hex"][..], &["dis", "--hex"], &["run"]] {
        let message = arm64(command, "?\n".repeat(10_000)).failure();
        assert_eq!(message.lines().count(), 101);
        assert!(message.ends_with("<stdin>:101:1: error: stopping after 100 errors\n"));
    }
}
