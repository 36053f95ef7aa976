//! Driving GDB.

use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use xshell::Shell;

use super::{Qemu, process};

/// Attaches GDB to a program under QEMU and gives it the `commands`. Fails unless it prints all that
/// is `wanted`, in that order.
pub fn expect(
    qemu: &Qemu,
    program: &Path,
    arguments: &[&str],
    commands: &[&str],
    wanted: &[&str],
) -> Result<()> {
    let folder = Shell::new()?.create_temp_dir()?;
    let socket = folder.path().join("gdb");
    let mut emulator = Command::new(&qemu.program)
        .envs(qemu.environment("cortex-a53"))
        .env("QEMU_GDB", &socket)
        .arg(program)
        .args(arguments)
        .stdout(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while !socket.exists() && start.elapsed() < Duration::from_secs(30) {
        thread::sleep(Duration::from_millis(20));
    }

    let attach = [
        &*format!("set sysroot {}", qemu.sysroot.display()),
        &*format!("target remote {}", socket.display()),
    ];
    let script = attach.iter().chain(commands).chain(&["kill"]);
    let outcome = converse(program, script.copied(), wanted);
    emulator.kill()?;
    emulator.wait()?;
    outcome
}

/// As [`expect`], with a `script` that attaches to the program itself.
pub fn converse<'a>(
    program: &Path,
    script: impl Iterator<Item = &'a str>,
    wanted: &[&str],
) -> Result<()> {
    let gdb = process::find_program("gdb-multiarch")
        .context("found no gdb-multiarch; on Debian, run: sudo apt-get install gdb-multiarch")?;
    let (mut printed, writer) = std::io::pipe()?;
    let debugger = Command::new(gdb)
        .args(["--batch", "--nx"])
        .args(script.flat_map(|line| ["-ex", line]))
        .arg(program)
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn();
    let printed = std::io::read_to_string(&mut printed);
    debugger?.wait()?;

    let printed = printed?;
    let mut rest = printed.as_str();
    for wanted in wanted {
        (_, rest) = (rest.split_once(wanted))
            .with_context(|| format!("GDB did not go on to show `{wanted}`:\n{printed}"))?;
    }
    Ok(())
}
