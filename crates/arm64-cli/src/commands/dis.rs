//! `arm64 dis`

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::input::Input;
use crate::listing::{Listing, Selection, hex_words, write_json, write_word};
use crate::{output, text};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The file; without it, or with `-`, standard input
    file: Option<PathBuf>,
    /// Read a flat binary
    #[arg(long, conflicts_with = "hex")]
    raw: bool,
    /// Read words in hex, such as d503201f, and print only a line of text for each
    #[arg(long)]
    hex: bool,
    /// Print a JSON object a line, with what each instruction reads and writes
    #[arg(long)]
    json: bool,
    /// Where a flat binary starts
    #[arg(long, requires = "raw", conflicts_with = "hex", value_parser = text::address)]
    address: Option<u64>,
    /// Leave Rust's and C++'s names as the file has them
    #[arg(long)]
    mangled: bool,
    #[command(flatten)]
    selection: Selection,
}

pub fn run(args: &Args) -> Result<()> {
    let input = Input::read(args.file.as_deref())?;
    if args.hex {
        let words = hex_words(&input)?;
        let write = if args.json { write_json } else { write_word };
        return output::to_stdout(|out| words.iter().try_for_each(|&word| write(word, out)));
    }
    let mut listing = match args.raw {
        true => Listing::flat(&input.bytes, args.address.unwrap_or(0)),
        false => Listing::of_file(&input.bytes).with_context(|| input.name.clone())?,
    };
    (args.selection.apply(&mut listing)).with_context(|| input.name.clone())?;
    output::to_stdout(|out| match args.json {
        true => listing.write_json(out),
        false => listing.write(args.mangled, out),
    })
}
