//! `cargo xtask codegen`: writes what is generated from the instruction table.

mod asm;
mod calls;
mod coverage;
mod disasm;
mod effects;
mod output;
mod parse;
mod switch;

use anyhow::Result;
use output::Output;

use crate::isa;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Write nothing, and fail if a generated file is not up to date.
    #[arg(long)]
    check: bool,
}

pub fn run(args: &Args) -> Result<()> {
    let table = isa::load()?;
    let mut output = Output::default();
    asm::generate(&table, &mut output)?;
    calls::generate(&table, &mut output);
    coverage::generate(&table, &mut output)?;
    disasm::generate(&table, &mut output)?;
    effects::generate(&table, &mut output)?;
    parse::generate(&table, &mut output)?;
    if args.check {
        output.check()
    } else {
        output.write()
    }
}
