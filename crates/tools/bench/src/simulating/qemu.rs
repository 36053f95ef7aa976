//! QEMU as a peer. The program times itself, so QEMU's start and its translation do not count.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, bail};
use arm64_masm::prelude::*;

use super::programs::{BYTES, Program};

/// QEMU's command, for a processor with SVE of 256 bits or with none.
pub fn command(has_sve: bool) -> Command {
    let qemu = std::env::var_os("ARM64_BENCH_QEMU").unwrap_or("qemu-aarch64".into());
    let mut command = Command::new(qemu);
    // With SVE, each NEON instruction would also have to clear the rest of its register.
    command.arg("-cpu").arg(match has_sve {
        true => "max,sve-default-vector-length=32",
        false => "max,sve=off",
    });
    command
}

/// The result of `program`, and its least time in nanoseconds.
pub fn run(program: Program, target: Target) -> Result<(u64, f64)> {
    const ROUNDS: i64 = 300;
    let path = crate::work_folder()?.join("timed");
    fs::write(&path, timing_program(program, target, ROUNDS)?)?;
    #[cfg(unix)]
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    let mut qemu = command(target.features().contains(Feature::Sve));
    let output = qemu.arg(&path).output();
    let output = output.with_context(|| format!("cannot start {qemu:?}; install qemu-user"))?;
    let words = output.stdout.chunks_exact(8).flat_map(<[u8; 8]>::try_from);
    match Vec::from_iter(words.map(u64::from_le_bytes))[..] {
        [result, time] => Ok((result, time as f64)),
        _ => bail!("QEMU has failed: {output:?}"),
    }
}

/// A Linux executable that runs `program` so many times, and writes its result and the least time.
fn timing_program(program: Program, target: Target, rounds: i64) -> Result<Vec<u8>> {
    const WRITE: i64 = 64;
    const EXIT: i64 = 93;
    const CLOCK_GETTIME: i64 = 113;
    let mut masm = MacroAssembler::new(target);
    let system_call = |masm: &mut MacroAssembler, number: i64| {
        masm.mov(X8, number);
        masm.svc(0);
    };
    let read_clock = |masm: &mut MacroAssembler, nanoseconds: XReg| {
        masm.mov(X0, 1);
        masm.mov(X1, SP);
        system_call(masm, CLOCK_GETTIME);
        masm.ldp(X0, X1, SP.at(0));
        masm.mov(X2, 1_000_000_000);
        masm.madd(nanoseconds, X0, X2, X1);
    };
    let (again, function) = (masm.label(), masm.label());
    let (left, least, start, time, result) = (X19, X20, X21, X22, X23);
    masm.sub(SP, SP, imm(BYTES));
    masm.mov(left, rounds);
    masm.mov(least, -1);
    masm.bind(again);
    read_clock(&mut masm, start);
    masm.mov(X0, SP);
    masm.mov(X1, imm(BYTES));
    masm.bl(function);
    masm.mov(result, X0);
    read_clock(&mut masm, time);
    masm.sub(time, time, start);
    masm.cmp(time, least);
    masm.csel(least, time, least, Cond::Lo);
    masm.sub(left, left, 1);
    masm.cbnz(left, again);

    masm.stp(result, least, SP.at(0));
    masm.mov(X0, 1);
    masm.mov(X1, SP);
    masm.mov(X2, 16);
    system_call(&mut masm, WRITE);
    masm.mov(X0, 0);
    system_call(&mut masm, EXIT);
    masm.bind(function);
    program(&mut masm);
    Ok(executable(masm.finish()?.bytes()))
}

/// An ELF header, one program header that maps the whole file, and `code`.
fn executable(code: &[u8]) -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    const HEADERS: u64 = 64 + 56;
    let size = HEADERS + code.len() as u64;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let mut put = |bytes: usize, fields: &[u64]| {
        file.extend(
            fields
                .iter()
                .flat_map(|field| field.to_le_bytes().into_iter().take(bytes)),
        );
    };
    put(2, &[2, 183, 1, 0]); // an executable, for AArch64, version 1
    put(8, &[BASE + HEADERS, 64, 0]); // the entry, and where the headers' tables are
    put(2, &[0, 0, 64, 56, 1, 0, 0, 0]); // no flags; the sizes and counts of the headers
    put(4, &[1, 5]); // loaded, to be read and executed
    put(8, &[0, BASE, BASE, size, size, 1 << 16]); // from where, to where, how much, how aligned
    file.extend(code);
    file
}
