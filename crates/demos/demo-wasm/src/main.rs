//! The command line.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use arm64_regalloc::prelude::Target;
use clap::Parser;
use demo_wasm::{Store, Trap, Value, compile, compile_cached, run_script, to_binary};

/// Compiles WebAssembly 2.0 to AArch64 code and runs it, on the simulator if need be.
#[derive(Parser)]
enum Command {
    /// Calls an exported function, and prints each result on a line, in decimal.
    Run {
        /// Keep compiled code here. Whoever can write to it can make this program run any code.
        #[arg(long, value_name = "DIRECTORY")]
        cache: Option<PathBuf>,
        /// A module without imports, as .wasm or .wat.
        file: PathBuf,
        /// The name of the export.
        function: String,
        /// A decimal number for each parameter, or `null` for a reference.
        #[arg(value_name = "ARGUMENT", allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Runs scripts in the format of the specification's tests, and counts their assertions.
    Test {
        #[arg(value_name = "FILE.wast", required = true)]
        files: Vec<PathBuf>,
    },
}

fn main() -> ExitCode {
    let command = Command::parse();
    // Native code recurses until the stack ends, and the main thread's may have no limit.
    let thread = thread::Builder::new().stack_size(8 << 20);
    let outcome = match thread.spawn(|| execute(command)) {
        Ok(thread) => thread.join().expect("the engine has panicked"),
        Err(error) => Err(error.into()),
    };
    outcome.unwrap_or_else(|error| {
        let kind = if error.is::<Trap>() { "trap: " } else { "" };
        eprintln!("demo-wasm: {kind}{error:#}");
        ExitCode::FAILURE
    })
}

fn execute(command: Command) -> Result<ExitCode> {
    match command {
        Command::Run {
            cache,
            file,
            function,
            arguments,
        } => run(&file, &function, &arguments, cache.as_deref()),
        Command::Test { files } => test(&files),
    }
}

fn run(file: &Path, function: &str, texts: &[String], cache: Option<&Path>) -> Result<ExitCode> {
    let name = || file.display().to_string();
    let wasm = to_binary(&fs::read(file).with_context(name)?).with_context(name)?;
    let module = match cache {
        // SAFETY: the user vouches for the directory, as for this program's own file.
        Some(directory) => unsafe { compile_cached(&wasm, Target::host(), directory) },
        None => compile(&wasm, Target::host()),
    };
    let mut store = Store::new()?;
    let instance = store.instantiate(&module.with_context(name)?)?;

    let ty = store.type_of(instance, function)?;
    ensure!(
        texts.len() == ty.params().len(),
        "`{function}` takes ({}): expected {} argument(s), got {}",
        Vec::from_iter(ty.params().iter().map(|it| it.to_string())).join(", "),
        ty.params().len(),
        texts.len()
    );
    let arguments = (ty.params().iter().zip(texts)).map(|(&ty, text)| Value::parse(ty, text));
    let arguments = arguments.collect::<Result<Vec<_>>>()?;
    for result in store.invoke(instance, function, &arguments)? {
        writeln!(io::stdout(), "{result}")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn test(files: &[PathBuf]) -> Result<ExitCode> {
    let (mut passed, mut failed) = (0, 0);
    for file in files {
        let report = (fs::read(file).map_err(Into::into)).and_then(|script| run_script(&script));
        passed += report.as_ref().map_or(0, |report| report.passed);
        for failure in report.map_or_else(|error| vec![format!("{error:#}")], |it| it.failures) {
            failed += 1;
            writeln!(io::stdout(), "{}: {failure}", file.display())?;
        }
    }
    writeln!(io::stdout(), "{passed} passed, {failed} failed")?;
    Ok(ExitCode::from(u8::from(failed > 0)))
}
