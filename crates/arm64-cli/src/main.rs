#![doc = include_str!("../README.md")]

mod commands;
mod features;
mod input;
mod listing;
mod output;
mod self_test;
mod text;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use commands::Command;
use input::BadLines;

/// Assembles and disassembles AArch64 code.
#[derive(Debug, Parser)]
#[command(name = "arm64", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(status) => status,
        // The reader has had enough, as `head` does.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            let message = match error.downcast::<BadLines>() {
                Ok(BadLines(lines)) => lines,
                Err(error) => format!("error: {error:#}"),
            };
            // If this fails too, the status is all that is left to say.
            let _ = writeln!(io::stderr(), "{message}");
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<io::Error>();
    error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
