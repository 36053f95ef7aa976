//! A virtual machine for a subset of JavaScript: a tour of `arm64_masm::runtime`.
//!
//! Read `layout.rs` first, which describes the machine to the macros. Then `syntax` makes a tree of
//! the script, `compiler` makes code of that, and `runtime` runs the code and does for it whatever
//! is rare or long. The objects and their collector are in `heap`.

mod compiler;
mod error;
mod heap;
mod layout;
mod runtime;
mod syntax;

use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, panic, thread};

use anyhow::{Context, Result, anyhow};
use clap::Parser;

use crate::error::{Position, ScriptError};
use crate::heap::Heap;
use crate::runtime::Vm;

/// Enough for the deepest tree that the parser accepts, and for the script's own stack.
const THREAD_STACK_BYTES: usize = 128 << 20;

/// Compiles a script in a subset of JavaScript to AArch64 code and runs that: on the processor if
/// it is an AArch64 one, and otherwise on a simulator.
#[derive(Parser)]
struct Args {
    /// Collect garbage at every allocation, and compile in the macros' assertions.
    #[arg(long)]
    stress: bool,
    /// Print what the collector did and what each array literal learned, to standard error.
    #[arg(long)]
    stats: bool,
    /// The most that live objects may take.
    #[arg(long, value_name = "MIB", default_value_t = 256)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1024))]
    heap: u64,
    /// The script, in UTF-8.
    file: PathBuf,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = (thread::Builder::new().stack_size(THREAD_STACK_BYTES))
        .spawn(move || run(&args))
        .context("cannot start a thread")
        .and_then(|thread| thread.join().unwrap_or_else(|p| panic::resume_unwind(p)));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(args: &Args) -> Result<()> {
    let file = args.file.display();
    let text = fs::read_to_string(&args.file).with_context(|| file.to_string())?;
    let source = text.strip_prefix('\u{feff}').unwrap_or(&text);
    let place = |position: Position| {
        let (line, column) = position.line_and_column(source);
        format!("{file}:{line}:{column}")
    };
    let located = |error: anyhow::Error| match error.downcast_ref::<ScriptError>() {
        Some(ScriptError { position, message }) => anyhow!("{}: {message}", place(*position)),
        None => error.context(file.to_string()),
    };

    let script = syntax::parse(source).map_err(|error| located(error.into()))?;
    let heap =
        Heap::new(args.heap << 20, args.stress).context("out of memory: try a smaller --heap")?;
    let mut vm = Vm::new(heap);
    let outcome = vm.run(&script);

    if args.stats {
        eprint!("{}", vm.heap.statistics);
        for &(position, site) in &vm.sites {
            eprintln!("{}: {}", place(position), vm.heap.describe_site(site));
        }
    }
    outcome.map_err(located)
}
