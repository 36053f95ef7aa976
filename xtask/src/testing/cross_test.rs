//! `cargo xtask cross-test`: the tests, on AArch64.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};

use super::tally::Tally;
use crate::tools::{Cargo, Lockfile, Qemu, Toolchain, process};
use crate::workspace::{HOST_TOOLS, Workspace};

/// Plain ARMv8.0, a server core, 256-byte cache lines with SVE, and all that QEMU implements.
const DEFAULT_MODELS: [&str; 4] = ["cortex-a53", "neoverse-n1", "a64fx", "max"];

/// Unless `--cpu` names them, these run only the test programs whose results can depend on the
/// model. The other two, with no extension and with all, run everything.
const MIDDLE_MODELS: [&str; 2] = ["neoverse-n1", "a64fx"];

/// The test programs that the middle models leave out, with unit tests, examples and doctests.
const SAME_ON_MIDDLE_MODELS: [&str; 18] = [
    // These execute no generated code natively.
    "assembler",
    "disassembler",
    "expansions",
    "layering",
    "limits",
    "models",
    "move_runs",
    "text",
    // These execute it, and see each extension that it may use both absent and present on the
    // other two models.
    "agrees_with_grep",
    "masm",
    "masm_calls",
    "masm_control",
    "masm_heap",
    "masm_operands",
    "regalloc",
    "scripts",
    "specification",
    "wasm_command",
];

/// Parts of the names of long tests, which only the first of the default models runs.
const ON_ONE_MODEL: [&str; 2] = ["assertion_of_the_specification", "every_row_is_allocated"];

/// Tells the tests which model they run on.
const CPU_VARIABLE: &str = "ARM64_TEST_CPU";
/// Tells the tests which program starts another AArch64 binary.
const RUNNER_VARIABLE: &str = "ARM64_TEST_RUNNER";

/// Lets the tests that `command` runs, or starts, run on `model` and know of it.
pub fn emulate<'a>(command: &'a mut Command, qemu: &Qemu, model: &str) -> &'a mut Command {
    command
        .envs(qemu.environment(model))
        .env(CPU_VARIABLE, model)
        .env(RUNNER_VARIABLE, &qemu.program)
}

#[derive(Debug, Default, clap::Args)]
pub struct Args {
    /// Test only this crate, with its tests in tests/. May be repeated.
    #[arg(short, long = "package", value_name = "CRATE")]
    packages: Vec<String>,
    /// QEMU's CPU model, with any options, as in max,sme_fa64=off. May be repeated.
    /// [default: cortex-a53, neoverse-n1, a64fx and max]
    #[arg(long = "cpu", value_name = "MODEL")]
    models: Vec<String>,
    /// Run only the tests whose names contain this.
    filter: Option<String>,
}

pub fn run(args: &Args, lockfile: Lockfile) -> Result<()> {
    let workspace = Workspace::load()?;
    let selections = if args.packages.is_empty() {
        vec![workspace.portable_packages()]
    } else {
        workspace.tests_of(&args.packages)?
    };
    let toolchain = Toolchain::find(&workspace, lockfile)?;
    let models = choose_models(&toolchain, &args.models)?;

    // Built first so that a compile error is shown once, not for each model.
    for selection in &selections {
        process::run(cargo_test(&toolchain.cargo, selection).arg("--no-run"))?;
    }
    // A filter or a crate may have no test among the programs that are left.
    let is_whole_run = args.models.is_empty() && args.packages.is_empty() && args.filter.is_none();
    let is_shortened = |name: &str| is_whole_run && MIDDLE_MODELS.contains(&name);
    let mut results = Vec::new();
    for model in models {
        let name = model.unwrap_or("native");
        eprintln!("\n--- Testing on {name}");
        let mut tally = Tally::default();
        for selection in &selections {
            let mut command = cargo_test(&toolchain.cargo, selection);
            if is_shortened(name) {
                command.args(workspace.test_programs_except(&SAME_ON_MIDDLE_MODELS)?);
            }
            command.env_remove(CPU_VARIABLE).env_remove(RUNNER_VARIABLE);
            if let (Some(qemu), Some(model)) = (&toolchain.qemu, model) {
                emulate(&mut command, qemu, model);
            }
            command.args(&args.filter).args(["--no-fail-fast", "--"]);
            if is_whole_run && model.is_some_and(|model| model != DEFAULT_MODELS[0]) {
                command.args(ON_ONE_MODEL.iter().flat_map(|name| ["--skip", name]));
            }
            tally.run_program(&mut command)?;
        }
        results.push((name, tally));
    }

    print_summary(&toolchain, &results)?;
    if results.iter().any(|(name, _)| is_shortened(name)) {
        println!(
            "Left out on {}: unit tests, examples, doctests and the programs {}",
            MIDDLE_MODELS.join(" and "),
            SAME_ON_MIDDLE_MODELS.join(", ")
        );
        println!(
            "Only on {}: WebAssembly's specification, and the allocation of every row",
            DEFAULT_MODELS[0]
        );
    }
    if args.packages.is_empty() {
        println!("Left out, as host tools: {}", HOST_TOOLS.join(", "));
    }
    let failures: Vec<_> = (results.iter())
        .filter_map(|(name, tally)| tally.failure().map(|_| *name))
        .collect();
    ensure!(
        failures.is_empty(),
        "cross-test failed on {}",
        failures.join(", ")
    );
    Ok(())
}

/// The models to run on, where `None` is the host's own processor.
fn choose_models<'a>(toolchain: &Toolchain, asked: &'a [String]) -> Result<Vec<Option<&'a str>>> {
    let Some(qemu) = &toolchain.qemu else {
        ensure!(
            asked.is_empty(),
            "--cpu chooses a QEMU model, but this AArch64 host runs the tests natively"
        );
        return Ok(vec![None]);
    };
    let models = match asked {
        [] => DEFAULT_MODELS.to_vec(),
        _ => asked.iter().map(String::as_str).collect(),
    };
    (models.into_iter())
        .map(|model| qemu.check_model(model).map(|()| Some(model)))
        .collect()
}

/// `cargo test` in the profile for emulators, on the packages and targets of `selection`.
pub fn cargo_test(cargo: &Cargo, selection: impl IntoIterator<Item: AsRef<OsStr>>) -> Command {
    let mut command = cargo.command("test");
    // Cargo silently skips a test whose features are off.
    command
        .args(["--profile=cross-test", "--all-features"])
        .args(selection);
    command
}

fn print_summary(toolchain: &Toolchain, results: &[(&str, Tally)]) -> Result<()> {
    match &toolchain.qemu {
        Some(qemu) => {
            let (major, minor) = qemu.version()?;
            println!("\nAArch64 tests under QEMU {major}.{minor}:");
        }
        None => println!("\nAArch64 tests on this machine:"),
    }
    for (name, tally) in results {
        match tally.failure() {
            Some(failure) => println!("  {name:<12} FAILED  {tally} ({failure})"),
            None => println!("  {name:<12} ok      {tally}"),
        }
    }
    Ok(())
}
