//! `arm64 asm`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use arm64_asm::{FeatureSet, Platform, Target};
use arm64_parse::{Placement, TextAssembler};

use crate::input::Input;
use crate::{output, text};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The source; without it, or with `-`, standard input
    file: Option<PathBuf>,
    /// Write to this file, or with `-` to standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "hex")]
    output: Option<PathBuf>,
    /// What to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Look here first for the files of `.include` and `.incbin`; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    includes: Vec<PathBuf>,
    /// Write one 8-digit word a line instead of bytes
    #[arg(long)]
    hex: bool,
    /// Where the code will lie, for `.quad label` and for destinations as objdump prints them
    #[arg(long, value_parser = text::address)]
    address: Option<u64>,
    /// Refuse instructions that need more than ARMv8.0 and these, such as `armv8.2-a,sve`
    #[arg(long, value_name = "LIST", value_parser = crate::features::beyond_baseline, allow_hyphen_values = true)]
    features: Option<FeatureSet>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A flat binary
    #[default]
    Bin,
    /// An object for Linux, Android, the BSDs or bare metal
    Elf,
    /// An object for macOS or iOS, from a source in Apple's dialect
    Macho,
}

pub fn run(args: &Args) -> Result<()> {
    if args.format != Format::Bin && (args.hex || args.address.is_some()) {
        let message = "--hex and --address are for a flat binary, not for an object file\n";
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let input = Input::read(args.file.as_deref())?;
    let features = args.features.unwrap_or(FeatureSet::ALL);
    // Not the host's, so that a source means the same on every machine.
    let platform = match args.format {
        Format::Bin | Format::Elf => Platform::Linux,
        Format::Macho => Platform::Apple,
    };
    let assembler = TextAssembler::new(Target::new(platform, features));
    let assembler = input.with_includes(assembler, &args.includes);

    let (code, object);
    let bytes = if args.format == Format::Bin {
        let placement = (args.address).map_or(Placement::PositionIndependent, Placement::At);
        code = input.assemble(assembler.with_placement(placement))?;
        code.bytes()
    } else {
        object = input.assemble_object(assembler)?;
        &object
    };
    ensure!(
        !args.hex || bytes.len() % 4 == 0,
        "{}: --hex needs whole words, but the code has {} bytes: end it with `.balign 4`",
        input.name,
        bytes.len()
    );
    let write = |out: &mut dyn Write| match args.hex {
        true => words(bytes).try_for_each(|word| writeln!(out, "{word:08x}")),
        false => out.write_all(bytes),
    };
    match args
        .output
        .as_deref()
        .filter(|&path| path.as_os_str() != "-")
    {
        Some(path) => {
            let name = text::path(path);
            ensure!(
                !input.is_at(path),
                "the output {name} would replace the source"
            );
            output::to_file(path, write)
        }
        None => output::to_stdout(write),
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u32> {
    let words = bytes.chunks(4).filter_map(|word| word.try_into().ok());
    words.map(u32::from_le_bytes)
}
