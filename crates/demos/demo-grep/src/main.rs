//! A grep that compiles its pattern to AArch64 code: a tour of the macro assembler.
//!
//! `automaton.rs` turns the pattern into a DFA, `compiler.rs` turns that into code, and this file
//! runs the code on each line: natively on AArch64, and elsewhere on the simulator.

mod automaton;
mod compiler;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use arm64_sim::Machine;
use clap::Parser;

/// Prints the lines of FILE that match PATTERN, as `LC_ALL=C grep -aE` does.
///
/// The exit status is 0 if a line matched, 1 if none did, and 2 after an error.
#[derive(Parser)]
struct Args {
    /// Print only the number of matching lines.
    #[arg(short, long)]
    count: bool,
    /// A regular expression over bytes, in the syntax of Rust's regex crate.
    pattern: OsString,
    /// The file to search.
    file: PathBuf,
}

fn main() -> ExitCode {
    match search(&Args::parse()) {
        Ok(0) => ExitCode::from(1),
        Ok(_) => ExitCode::SUCCESS,
        // As in `demo-grep ... | head`, the reader has all that it wants.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("demo-grep: {error:#}");
            ExitCode::from(2)
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Returns the number of matching lines.
fn search(args: &Args) -> Result<usize> {
    let text = std::fs::read(&args.file).with_context(|| args.file.display().to_string())?;
    let dfa = automaton::build(args.pattern.as_encoded_bytes())?;
    let matcher = Machine::new().install(&compiler::compile(&dfa)?)?;

    let mut output = BufWriter::new(io::stdout().lock());
    let mut count = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let bounds = line.as_ptr_range();
        // SAFETY: `compile` makes a C function of two pointers, which reads only between them.
        let is_match: u64 = unsafe { matcher.call((bounds.start, bounds.end)) }?;
        if is_match == 0 {
            continue;
        }
        count += 1;
        if !args.count {
            output.write_all(line)?;
            output.write_all(b"\n")?;
        }
    }
    if args.count {
        writeln!(output, "{count}")?;
    }
    output.flush()?;
    Ok(count)
}
