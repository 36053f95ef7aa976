//! The subcommands, one a file.

mod asm;
mod cpu;
mod dis;
mod run;

use std::process::ExitCode;

use anyhow::Result;

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// Assemble text to a flat binary, an object file or hex words
    Asm(asm::Args),
    /// Disassemble a program, a library, an object, an archive, a flat binary or hex words
    Dis(dis::Args),
    /// Run a static Linux program, assembly text or a flat binary on the simulator
    Run(run::Args),
    /// Print this processor's features and cache geometry, or test generated code on it
    Cpu(cpu::Args),
}

impl Command {
    pub fn run(&self) -> Result<ExitCode> {
        match self {
            Self::Asm(args) => asm::run(args)?,
            Self::Dis(args) => dis::run(args)?,
            Self::Run(args) => return run::run(args),
            Self::Cpu(args) => return cpu::run(args),
        }
        Ok(ExitCode::SUCCESS)
    }
}
