//! The options of `arm64 run`, and the processor that they describe.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::anyhow;
use arm64_asm::{Feature, FeatureSet, Platform, Target};
use arm64_sim::{Check, Fault, Options, Simulator, VectorLength, linux};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use crate::text;

/// The stack has 8 MiB below the eight arguments that may be on it.
const STACK_BYTES: usize = (8 << 20) + 8 * 8;

const SIMULATED: FeatureSet =
    (Simulator::FEATURES.union(Simulator::SVE_FEATURES)).union(Simulator::SME_FEATURES);

/// The checks that can apply here.
const CHECKS: [(&str, Check); 12] = [
    ("authentication", Check::Authentication),
    ("below-stack-pointer", Check::BelowStackPointer),
    ("callee-saved", Check::CalleeSaved),
    ("exclusives", Check::Exclusives),
    ("flush", Check::Flush),
    ("inner-calls", Check::InnerCalls),
    ("platform-register", Check::PlatformRegister),
    ("prefix", Check::Prefix),
    ("return-address", Check::ReturnAddress),
    ("stack-alignment", Check::StackAlignment),
    ("streaming-mode", Check::StreamingMode),
    ("system-call", Check::SystemCall),
];

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The file is a flat binary, not text
    #[arg(long)]
    pub raw: bool,
    /// Print each instruction, and the registers that it changes, to standard error
    #[arg(long)]
    pub trace: bool,
    /// Stop after so many instructions
    #[arg(long, value_name = "COUNT")]
    pub fuel: Option<u64>,
    /// Simulate a processor with only ARMv8.0 and these, such as `armv8.2-a,cssc`
    #[arg(long, value_name = "LIST", value_parser = crate::features::beyond_baseline, allow_hyphen_values = true)]
    features: Option<FeatureSet>,
    /// The length of SVE's vectors: a multiple of 128, up to 2048
    #[arg(long, value_name = "BITS", default_value = "256")]
    vector_bits: VectorLength,
    /// The length of SME's vectors, in streaming mode: a power of two from 128 to 2048
    #[arg(long, value_name = "BITS", default_value = "512", value_parser = streaming_length)]
    streaming_bits: VectorLength,
    /// Wait for GDB on this port of 127.0.0.1; 0 takes any that is free
    #[arg(long, value_name = "PORT")]
    pub gdb: Option<u16>,
    /// Whose conventions are checked
    #[arg(long, value_enum, default_value = "linux")]
    platform: System,
    /// Demand a BTI landing pad at the entry, and wherever an indirect branch goes
    #[arg(long)]
    pub bti: bool,
    /// Switch a check on
    #[arg(long, value_name = "NAME", value_parser = check())]
    check: Vec<Check>,
    /// Switch a check off
    #[arg(long, value_name = "NAME", value_parser = check(), hide_possible_values = true)]
    no_check: Vec<Check>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum System {
    Linux,
    Android,
    Apple,
    Windows,
}

fn check() -> impl TypedValueParser<Value = Check> {
    PossibleValuesParser::new(CHECKS.map(|(name, _)| name)).map(|wanted| {
        let found = CHECKS.into_iter().find(|(name, _)| *name == wanted);
        found.expect("it is a possible value").1
    })
}

fn streaming_length(text: &str) -> Result<VectorLength, &'static str> {
    let length = text.parse::<VectorLength>().ok();
    (length.filter(|it| it.bits().is_power_of_two())).ok_or("expected 128, 256, 512, 1024 or 2048")
}

impl Settings {
    pub fn platform(&self) -> Platform {
        match self.platform {
            System::Linux => Platform::Linux,
            System::Android => Platform::Android,
            System::Apple => Platform::Apple,
            System::Windows => Platform::Windows,
        }
    }

    /// For assembly text or a flat binary.
    pub fn for_code(&self) -> Options {
        // As for an ELF program, streaming mode forbids what it does on most processors.
        let default = FeatureSet::ALL.without(Feature::SmeFa64);
        let target = Target::new(self.platform(), self.features.unwrap_or(default));
        let options = match self.bti {
            true => Options::new(target.with(Feature::Bti)),
            false => Options::new(target).without(Check::LandingPads),
        };
        // A snippet declares no types, and starts with zeros.
        self.adjust(options.without(Check::Signature).stack_size(STACK_BYTES))
    }

    /// An ELF program chooses its code by the features, so by default it is told of no others than
    /// the simulator has.
    pub fn for_elf(&self) -> Options {
        self.adjust(linux::options(self.features.unwrap_or(SIMULATED)))
    }

    /// The fault's message, with the option that would let the code go on.
    pub fn explain(&self, fault: &Fault) -> anyhow::Error {
        let found_by = |check| match (check, fault.kind().check()) {
            // The two find the same.
            (Check::InnerCalls, Some(Check::CalleeSaved)) => self.check.contains(&check),
            (_, other) => other == Some(check),
        };
        let options = (CHECKS.into_iter())
            .filter(|&(_, check)| found_by(check) && !self.no_check.contains(&check))
            .map(|(name, _)| format!("--no-check {name}"));
        match Vec::from_iter(options).join(" ") {
            none if none.is_empty() => anyhow!("{fault}"),
            options => anyhow!("{fault}\n  `{options}` turns this check off"),
        }
    }

    fn adjust(&self, options: Options) -> Options {
        let options = (self.check.iter().copied()).fold(options, Options::with);
        let options = (self.no_check.iter().copied()).fold(options, Options::without);
        (options.vector_length(self.vector_bits)).streaming_vector_length(self.streaming_bits)
    }
}

/// The command line as it is read for text or a flat binary, where options may follow the file.
#[derive(Debug, Parser)]
#[command(name = "arm64 run", bin_name = "arm64 run", about = None, long_about = None)]
pub struct Mixed {
    #[command(flatten)]
    pub settings: Settings,
    /// Assembly text or a flat binary
    #[arg(value_name = "PROGRAM")]
    _file: Option<PathBuf>,
    /// Its arguments
    #[arg(value_name = "ARGUMENT", allow_negative_numbers = true)]
    pub arguments: Vec<OsString>,
}

impl Mixed {
    pub fn read() -> Self {
        Self::parse_from(std::env::args_os().skip(1))
    }

    /// The arguments of a function. Anything else ends the command, as a wrong option does.
    pub fn integers(&self) -> Vec<u64> {
        let read =
            |argument: &OsString| {
                argument.to_str().and_then(integer).unwrap_or_else(|| {
                let message = format!(
                    "invalid argument '{}': expected an integer of at most 64 bits, such as 42, -1 \
                     or 0xff",
                    text::Harmless(argument.as_encoded_bytes())
                );
                Self::command().error(ErrorKind::InvalidValue, message).exit()
            })
            };
        self.arguments.iter().map(read).collect()
    }
}

fn integer(text: &str) -> Option<u64> {
    match text::without_hex_prefix(text) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => (text.parse().ok()).or_else(|| Some(text.parse::<i64>().ok()? as u64)),
    }
}
