//! `arm64 run`

mod settings;
mod trace;

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arm64_asm::registers::X0;
use arm64_asm::{Assembler, Code, Emitter, FeatureSet, Platform, Target};
use arm64_disasm::Mnemonic;
use arm64_parse::{Dialect, Placement, TextAssembler};
use arm64_sim::linux::Process;
use arm64_sim::{Event, Protection, Simulator, gdb};

use crate::input::Input;
use crate::output;
use settings::{Mixed, Settings};
use trace::Trace;

const ADDRESS: u64 = 0x40_0000;
const PAGE: usize = 4096;
const SIGABRT: u8 = 6;
const SIGPIPE: u8 = 13;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A static Linux ELF program or assembly text, and then its arguments; without it, or with `-`,
    /// standard input. A function takes up to 16 integers, in decimal or after 0x in hex
    #[arg(
        value_name = "PROGRAM",
        trailing_var_arg = true,
        allow_negative_numbers = true
    )]
    command: Vec<OsString>,
    #[command(flatten)]
    settings: Settings,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let file = args.command.first();
    let input = Input::read(file.map(Path::new))?;
    let trace = Trace::new();
    let process = (Process::new().host_streams())
        .stdout(trace.before(io::stdout()))
        .stderr(trace.before(io::stderr()));

    // All that follows an ELF program is its own, as in a shell.
    if input.bytes.starts_with(&object::elf::ELFMAG) && !args.settings.raw {
        let process = process.arguments(args.command.iter().map(|it| it.as_encoded_bytes()));
        let sim = start_elf(&input, process, &args.settings);
        let sim = sim.with_context(|| format!("cannot run {}", input.name))?;
        return finish(sim, &args.settings, &trace);
    }
    let mixed = Mixed::read();
    let name = file.map_or(OsStr::new("-"), OsString::as_os_str);
    let sim = start_code(&input, name, process, &mixed)?;
    finish(sim, &mixed.settings, &trace)
}

fn start_elf(input: &Input, process: Process, settings: &Settings) -> Result<Simulator> {
    ensure!(
        settings.platform() == Platform::Linux,
        "--platform is not for an ELF program, which runs as on Linux"
    );
    ensure!(
        !settings.bti,
        "--bti is not for an ELF program, which says itself whether it has landing pads"
    );
    let mut sim = Simulator::new(settings.for_elf());
    process.start_elf(&mut sim, &input.bytes)?;
    Ok(sim)
}

fn start_code(input: &Input, name: &OsStr, process: Process, mixed: &Mixed) -> Result<Simulator> {
    let settings = &mixed.settings;
    let code = assemble(input, settings)?;
    let has_system_calls = matches!(settings.platform(), Platform::Linux | Platform::Android);
    let entry = program_entry(&code).filter(|_| has_system_calls);
    let integers = entry.map_or_else(|| mixed.integers(), |_| Vec::new());
    let count = integers.len();
    ensure!(
        count <= 16,
        "{count} arguments are more than the 16 that can be passed"
    );
    ensure!(!code.bytes().is_empty(), "{} has no code", input.name);

    let mut sim = Simulator::new(settings.for_code());
    sim.install_at(&code, ADDRESS, Protection::ReadWriteExecute)?;
    if let Some(entry) = entry {
        let arguments = (mixed.arguments.iter()).map(OsString::as_os_str);
        let arguments = [name].into_iter().chain(arguments);
        let process = process.arguments(arguments.map(OsStr::as_encoded_bytes));
        process.start_at(&mut sim, entry)?;
        return Ok(sim);
    }
    if has_system_calls {
        process.serve_calls(&mut sim)?;
    }
    let mut rest = integers.into_iter();
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] =
        [0; 16].map(|zero| rest.next().unwrap_or(zero));
    sim.start(ADDRESS, (a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p))?;
    Ok(sim)
}

fn assemble(input: &Input, settings: &Settings) -> Result<Code> {
    let target = Target::new(settings.platform(), FeatureSet::ALL);
    if !settings.raw {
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

/// The address of `_start`, if this is a whole program. Code without an `svc` cannot exit, and so is
/// a function whatever its labels.
fn program_entry(code: &Code) -> Option<u64> {
    let start = code.symbols().find(|symbol| symbol.name() == "_start")?;
    let mut words = (code.bytes().chunks_exact(4)).flat_map(<[u8; 4]>::try_from);
    let is_svc = |word| arm64_disasm::decode(word).is_ok_and(|it| it.mnemonic() == Mnemonic::Svc);
    (words.any(|word| is_svc(u32::from_le_bytes(word)))).then(|| ADDRESS + start.offset() as u64)
}

/// Runs what has been started to its end.
fn finish(mut sim: Simulator, settings: &Settings, trace: &Trace) -> Result<ExitCode> {
    sim.set_fuel(settings.fuel);
    if settings.trace {
        trace.follow(&mut sim);
    }
    let ending = match settings.gdb {
        Some(port) => debug(&mut sim, port, settings),
        None => sim.resume().map_err(|fault| settings.explain(&fault)),
    };
    trace.flush().context("cannot write the trace")?;
    match ending? {
        Event::Returned => {
            output::to_stdout(|out| writeln!(out, "{}", sim.registers().get(X0)))?;
            Ok(ExitCode::SUCCESS)
        }
        Event::Exited(status) => Ok(status.into()),
        // As a shell reports it.
        event @ Event::Killed(signal) => {
            if signal != SIGPIPE {
                let cause = if signal == SIGABRT { " (abort)" } else { "" };
                let _ = writeln!(io::stderr(), "error: the program was {event}{cause}");
            }
            Ok((128 + signal).into())
        }
        event => bail!("the program has stopped: {event}"),
    }
}

fn debug(sim: &mut Simulator, port: u16, settings: &Settings) -> Result<Event> {
    let server =
        gdb::Server::bind(port).with_context(|| format!("cannot listen on port {port}"))?;
    let address = server.address();
    writeln!(io::stderr(), "waiting for GDB: target remote {address}")?;
    server.serve(sim).map_err(|error| match error {
        gdb::Error::Fault(fault) => settings.explain(&fault),
        other => other.into(),
    })
}
