//! Running `cargo test` and counting what really ran.

use std::fmt;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

use crate::tools::process;

/// The sums of the test harnesses' reports over any number of `cargo test` commands.
#[derive(Debug, Default)]
pub struct Tally {
    announced: u64,
    passed: u64,
    failed: u64,
    ignored: u64,
    filtered_out: u64,
    cargo_failed: bool,
}

impl Tally {
    /// Runs a `cargo test` command, showing its output, and adds its results.
    pub fn run(&mut self, cargo_test: &mut Command) -> Result<()> {
        // Colours would split the reports, and a line for each test would bury the failures.
        self.run_program(cargo_test.args(["--no-fail-fast", "--"]))
    }

    /// As [`run`](Self::run), for a command that takes the test harness's options.
    pub fn run_program(&mut self, tests: &mut Command) -> Result<()> {
        let mut child = tests
            .args(["--quiet", "--color=never"])
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot start `{}`", process::describe(tests)))?;
        let output = child.stdout.take().expect("the output is piped");
        self.read(BufReader::new(output))?;
        self.cargo_failed |= !child.wait()?.success();
        Ok(())
    }

    /// Shows the output of a `cargo test` command, and adds its results.
    pub fn read(&mut self, output: impl BufRead) -> Result<()> {
        for line in output.split(b'\n') {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            self.count(&line);
            // A line for each test that passes would bury the failures.
            if !line.is_empty() && !line.ends_with(" ... ok") {
                writeln!(io::stdout(), "{line}")?;
            }
        }
        Ok(())
    }

    /// Adds what one line of a test program's output reports.
    pub fn count(&mut self, line: &str) {
        let Some(report) = (line.strip_prefix("running ")).or(line.strip_prefix("test result: "))
        else {
            return;
        };
        let words: Vec<_> = report.split([' ', ';', '\r']).collect();
        for pair in words.windows(2) {
            let total = match pair[1] {
                "test" | "tests" => &mut self.announced,
                "passed" => &mut self.passed,
                "failed" => &mut self.failed,
                "ignored" => &mut self.ignored,
                "filtered" => &mut self.filtered_out,
                _ => continue,
            };
            *total += pair[0].parse().unwrap_or(0);
        }
    }

    /// Adds a check that is no Rust test, such as a program whose output was compared.
    pub fn record(&mut self, name: &str, outcome: Result<()>) {
        self.announced += 1;
        match outcome {
            Ok(()) => self.passed += 1,
            Err(error) => {
                println!("{name} ... FAILED: {error:#}");
                self.failed += 1;
            }
        }
    }

    /// Why this is not a success, if it is not.
    pub fn failure(&self) -> Option<&'static str> {
        if self.failed > 0 {
            Some("tests failed")
        } else if self.announced > self.passed + self.ignored {
            Some("a test program ended before its tests did")
        } else if self.cargo_failed {
            Some("cargo test failed")
        } else if self.ignored > 0 {
            Some("tests were ignored")
        } else if self.passed == 0 {
            Some("no test ran")
        } else {
            None
        }
    }

    /// Fails unless some tests ran, all passed and none was ignored.
    pub fn check(&self) -> Result<()> {
        match self.failure() {
            Some(failure) => bail!("{failure}: {self}"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (passed, failed, ignored) = (self.passed, self.failed, self.ignored);
        write!(f, "{passed} passed, {failed} failed, {ignored} ignored")?;
        if self.filtered_out > 0 {
            write!(f, ", {} filtered out", self.filtered_out)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREE_PASS: &str = "running 3 tests\n...\n\
        test result: ok. 3 passed; 0 failed; 0 ignored; 0 measured; 2 filtered out; finished in 0s\n";

    fn tally(output: &str) -> Tally {
        let mut tally = Tally::default();
        // Not `read`, which would print these reports among the real ones that CI counts.
        output.lines().for_each(|line| tally.count(line));
        tally
    }

    #[test]
    fn reports_add_up() {
        let tally = tally(&THREE_PASS.repeat(2));
        assert_eq!(tally.failure(), None);
        assert_eq!(
            tally.to_string(),
            "6 passed, 0 failed, 0 ignored, 4 filtered out"
        );
    }

    #[test]
    fn one_test_that_did_not_pass_fails_the_run() {
        for (report, failure) in [
            (
                "test result: FAILED. 0 passed; 1 failed; 0 ignored;",
                "tests failed",
            ),
            (
                "test result: ok. 0 passed; 0 failed; 1 ignored;",
                "tests were ignored",
            ),
            ("", "a test program ended before its tests did"),
        ] {
            let output = format!("{THREE_PASS}running 1 test\n{report}");
            assert_eq!(tally(&output).failure(), Some(failure));
        }
    }

    #[test]
    fn an_empty_run_is_a_failure() {
        let output = "running 0 tests\ntest result: ok. 0 passed; 0 failed; 0 ignored;";
        assert_eq!(tally(output).failure(), Some("no test ran"));
    }
}
