//! gdb-multiarch, attached to `arm64 run --gdb`.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::tools::gdb;

/// Commands for `system.c`, with what each must print.
const SESSION: [(&str, &str); 17] = [
    ("break *scale", "system.c"),
    ("continue", "Breakpoint 1, scale ("),
    ("backtrace", " main ("),
    ("set $entry = $pc", ""),
    ("stepi", ""),
    ("print $pc - $entry", "= 4"),
    ("delete", ""),
    ("watch -l ((float *) $x0)[1]", "Hardware watchpoint"),
    ("continue", "New value = 1.5"),
    // It has stopped just after the store, whose register holds the products.
    ("x/i $pc - 4", "st1w"),
    ("eval \"print $z%d.s.f\", *(int *) ($pc - 4) & 31", PRODUCTS),
    ("print $vg", "= 6"),
    ("set $z9.b.u[47] = 200", ""),
    ("stepi", ""),
    ("print $z9.b.u[47] + 0", "= 200"),
    ("delete", ""),
    ("continue", "exited with code 052"),
];
const PRODUCTS: &str = "= {0, 1.5, 3, 4.5, 6, 7.5, 9, 10.5, 12, 13.5, 15, 16.5}";

pub fn check(arm64: &Path, program: &Path) -> Result<()> {
    let mut server = Command::new(arm64)
        .args(["run", "--gdb=0", "--vector-bits=384"])
        .arg(program)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut messages = BufReader::new(server.stderr.take().context("it has no pipe")?);
    let mut line = String::new();
    messages.read_line(&mut line)?;
    let attach = line.trim_end().strip_prefix("waiting for GDB: ");
    let attach = attach.with_context(|| format!("arm64 run said {line:?}"))?;

    let script = [attach].into_iter().chain(SESSION.map(|it| it.0));
    let outcome = gdb::converse(program, script, &SESSION.map(|it| it.1));
    if outcome.is_err() {
        server.kill()?;
    }
    let status = server.wait()?;
    outcome?;
    ensure!(status.code() == Some(42), "arm64 run ended with {status}");
    Ok(())
}
