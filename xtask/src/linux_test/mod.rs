//! `cargo xtask linux-test`: compiled programs under `arm64 run`, beside QEMU and under GDB.

mod debugging;
pub mod programs;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use crate::corpus::build_command;
use crate::tools::{Lockfile, Qemu, Toolchain, process};
use crate::workspace::Workspace;

/// Each with the exit status that it should have.
const SCRIPTS: [(&str, i32); 3] = [
    (include_str!("libraries.lua"), 3),
    ("print('before') error('wrong')", 1),
    ("this is not Lua", 1),
];

pub fn run(lockfile: Lockfile) -> Result<()> {
    let workspace = Workspace::load()?;
    let Toolchain { gcc, qemu, .. } = Toolchain::find(&workspace, lockfile)?;
    let runners = Runners {
        // With these, cargo takes the program that `cargo test --workspace` has built.
        arm64: build_command(&["--workspace", "--test=command"], lockfile)?,
        qemu: qemu.context("this needs QEMU, on a host that is not Arm")?,
    };
    let folder = workspace.target_folder().join("linux-test");
    let compile = |name, source, options: &str| {
        programs::compile(&gcc, source, options.split(' '), &folder.join(name))
    };

    let fixed = compile("static", "system.c", "-g -static -pthread")?;
    let movable = programs::position_independent(&gcc, &folder.join("pie"))?;
    for (program, bits) in [(&fixed, 128), (&movable, 1024)] {
        let arguments = ["two words", "", "--trace", "é"];
        runners.compare(program, bits, &arguments, "standard\ninput\n", 42)?;
        runners.expect(program, "abort", 134, &["killed by signal 6"])?;
        runners.expect(program, "misalign", 1, &["misaligned sp", "<misalign+0x4>"])?;
        runners.expect(program, "constant", 1, &["protection forbids", "<main+"])?;
        debugging::check(&runners.arm64, program)?;
    }
    let guarded = "-static -nostdlib -mbranch-protection=bti";
    let guarded = compile("guarded", "landing_pads.c", guarded)?;
    runners.expect(&guarded, "", 1, &["no BTI landing pad"])?;
    let dynamic = compile("dynamic", "landing_pads.c", "-nostartfiles -pie -fPIE")?;
    runners.expect(&dynamic, "", 1, &["dynamically linked", "-static"])?;
    println!("C programs run as under QEMU, their mistakes are reported, and GDB debugs them.");

    let lua = programs::lua(&gcc)?;
    for bits in [128, 256, 512, 2048] {
        for (script, status) in SCRIPTS {
            runners.compare(&lua, bits, &["-x", "y z"], script, status)?;
        }
    }
    println!("Lua prints the same as under QEMU, at four vector lengths.");
    Ok(())
}

struct Runners {
    arm64: PathBuf,
    qemu: Qemu,
}

impl Runners {
    /// Both must print the same, and end with `status`.
    fn compare(
        &self,
        program: &Path,
        bits: u32,
        arguments: &[&str],
        input: &str,
        status: i32,
    ) -> Result<()> {
        let (mut ours, mut theirs) = (Command::new(&self.arm64), Command::new(&self.qemu.program));
        ours.args(["run", "--vector-bits", &bits.to_string()]);
        theirs.args([
            "-cpu",
            &format!("max,sve-default-vector-length={}", bits / 8),
        ]);
        let expected = feed(theirs.arg(program).args(arguments), input)?;
        let actual = feed(ours.arg(program).args(arguments), input)?;
        ensure!(
            actual == expected && actual.status.code() == Some(status),
            "`{}` should end with {status}, and gave\n{actual:?}\nwhere QEMU gave\n{expected:?}",
            process::describe(&ours)
        );
        Ok(())
    }

    /// It must end with `status`, and a message that has all the `parts`.
    fn expect(&self, program: &Path, mode: &str, status: i32, parts: &[&str]) -> Result<()> {
        let mut ours = Command::new(&self.arm64);
        let output = feed(ours.arg("run").arg(program).arg(mode), "")?;
        let message = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code() == Some(status) && parts.iter().all(|it| message.contains(it)),
            "`{}` should end with {status} and say {parts:?}, but gave\n{output:?}",
            process::describe(&ours)
        );
        Ok(())
    }
}

/// `input` must fit a pipe.
fn feed(command: &mut Command, input: &str) -> Result<Output> {
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(input.as_bytes())?;
    drop(writer);
    let output = command.stdin(Stdio::from(reader)).output();
    output.with_context(|| format!("cannot start `{}`", process::describe(command)))
}
