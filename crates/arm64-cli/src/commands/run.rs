//! `arm64 run`

use std::cell::RefCell;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, ensure};
use arm64_asm::{Assembler, Code, Emitter, FeatureSet, Platform, Target};
use arm64_parse::{Dialect, Placement, TextAssembler};
use arm64_sim::{Check, Options, Protection, Simulator};

use crate::input::Input;
use crate::{output, text};

const ADDRESS: u64 = 0x40_0000;
const PAGE: usize = 4096;
/// The stack has 8 MiB below the eight arguments that may be on it.
const STACK_BYTES: usize = (8 << 20) + 8 * 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The program, which is called at its first instruction; without it, or with `-`, standard input
    file: Option<PathBuf>,
    /// Up to 16 arguments, in decimal or after 0x in hex
    #[arg(value_name = "INTEGER", value_parser = integer, allow_negative_numbers = true)]
    arguments: Vec<u64>,
    /// The file is a flat binary, not text
    #[arg(long)]
    raw: bool,
    /// Print each instruction, and the registers that it changes, to standard error
    #[arg(long)]
    trace: bool,
    /// Stop after so many instructions
    #[arg(long, value_name = "COUNT")]
    fuel: Option<u64>,
    /// Simulate a processor with only ARMv8.0 and these, such as `armv8.2-a,cssc`
    #[arg(long, value_name = "LIST", value_parser = super::asm::features, allow_hyphen_values = true)]
    features: Option<FeatureSet>,
    /// Whose conventions are checked
    #[arg(long, value_enum, default_value = "linux")]
    platform: System,
    /// Demand a BTI landing pad at the entry, and wherever an indirect branch goes
    #[arg(long)]
    bti: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum System {
    Linux,
    Android,
    Apple,
    Windows,
}

impl From<System> for Platform {
    fn from(system: System) -> Self {
        match system {
            System::Linux => Self::Linux,
            System::Android => Self::Android,
            System::Apple => Self::Apple,
            System::Windows => Self::Windows,
        }
    }
}

fn integer(text: &str) -> Result<u64, &'static str> {
    let number = match text::without_hex_prefix(text) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => (text.parse().ok()).or_else(|| Some(text.parse::<i64>().ok()? as u64)),
    };
    number.ok_or("expected an integer of at most 64 bits, such as 42, -1 or 0xff")
}

pub fn run(args: &Args) -> Result<()> {
    let count = args.arguments.len();
    ensure!(
        count <= 16,
        "{count} arguments are more than the 16 that can be passed"
    );
    let input = Input::read(args.file.as_deref())?;
    let code = load(&input, args)?;
    ensure!(!code.bytes().is_empty(), "{} has no code", input.name);

    let mut sim = Simulator::new(options(args));
    sim.install_at(&code, ADDRESS, Protection::ReadWriteExecute)?;
    sim.set_fuel(args.fuel);
    let trace = Rc::new(RefCell::new(BufWriter::new(io::stderr())));
    if args.trace {
        let trace = Rc::clone(&trace);
        sim.start_trace(move |step| {
            // A tracer cannot stop the program, which may never end.
            if let Err(error) = writeln!(trace.borrow_mut(), "{step}") {
                std::process::exit((error.kind() != io::ErrorKind::BrokenPipe).into());
            }
        });
    }
    let mut rest = args.arguments.iter().copied();
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] =
        [0; 16].map(|zero| rest.next().unwrap_or(zero));
    let result = sim.call::<u64>(ADDRESS, (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p));
    trace
        .borrow_mut()
        .flush()
        .context("cannot write the trace")?;
    let x0 = result?;
    output::to_stdout(|out| writeln!(out, "{x0}"))
}

fn load(input: &Input, args: &Args) -> Result<Code> {
    let target = Target::new(args.platform.into(), FeatureSet::ALL);
    if !args.raw {
        // `--platform` chooses the conventions to check, and not what `;` means.
        let assembler = TextAssembler::new(target).with_dialect(Dialect::Gnu);
        let assembler = assembler.with_placement(Placement::Standalone);
        return input.assemble_with_lines(input.with_includes(assembler, &[]));
    }
    // As a loader does, fill the last page with zeros.
    let mut asm = Assembler::new(target);
    asm.data(&input.bytes);
    asm.align(PAGE);
    let code = asm.finish().map_err(|error| anyhow!("{}", error.message()));
    code.with_context(|| format!("cannot load {}", input.name))
}

fn options(args: &Args) -> Options {
    let features = args.features.unwrap_or(FeatureSet::ALL);
    let target = Target::new(args.platform.into(), features);
    match args.bti {
        true => Options::new(target.with(arm64_asm::Feature::Bti)),
        false => Options::new(target).without(Check::LandingPads),
    }
    // A snippet declares no types, and starts with zeros.
    .without(Check::Signature)
    .stack_size(STACK_BYTES)
}
