//! The workload `simulate`: one sieve, run by our simulator, VIXL's and QEMU.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use arm64_masm::prelude::*;
use arm64_sim::{Protection, Simulator};

use crate::cpp::Library;
use crate::race::{Measurement, race};

const BYTES: usize = 65_536;
/// The primes below that.
const PRIMES: u64 = 6542;

/// `fn(flags: *mut u8, count: u64) -> u64`, which counts the primes below `count`.
fn sieve(masm: &mut MacroAssembler) {
    let [clear, candidate, strike, next] = [(); 4].map(|()| masm.label());
    let (flags, count, number, multiple, primes) = (X0, X1, X2, X3, X4);
    masm.mov(number, 0);
    masm.bind(clear);
    masm.strb(WZR, flags.at(number));
    masm.add(number, number, 1);
    masm.cmp(number, count);
    masm.b_cond(Cond::Lo, clear);

    masm.mov(primes, 0);
    masm.mov(number, 2);
    masm.mov(W5, 1);
    masm.bind(candidate);
    masm.ldrb(W6, flags.at(number));
    masm.cbnz(W6, next);
    masm.add(primes, primes, 1);
    masm.mov(multiple, number);
    masm.bind(strike);
    masm.strb(W5, flags.at(multiple));
    masm.add(multiple, multiple, number);
    masm.cmp(multiple, count);
    masm.b_cond(Cond::Lo, strike);
    masm.bind(next);
    masm.add(number, number, 1);
    masm.cmp(number, count);
    masm.b_cond(Cond::Lo, candidate);
    masm.mov(X0, primes);
    masm.ret();
}

pub fn simulate() -> Result<Vec<Measurement>> {
    let mut masm = MacroAssembler::new(Target::linux());
    sieve(&mut masm);
    let code = masm.finish()?;

    let mut sim = Simulator::new(Target::linux());
    let function = sim.install(&code)?;
    let flags = sim.allocate(&vec![0; BYTES], Protection::ReadWrite)?;
    ensure!(
        sim.call::<u64>(function, (flags, BYTES))? == PRIMES,
        "our count is wrong"
    );
    let instructions = sim.executed();
    let [ours] = race(
        instructions as usize,
        [&mut || assert_eq!(sim.call::<u64>(function, (flags, BYTES)).ok(), Some(PRIMES))],
    );

    let (vixl, count) = Library::Vixl.run("vixl_simulator", &BYTES.to_string(), code.bytes())?;
    ensure!(count == PRIMES.to_le_bytes(), "VIXL's count is wrong");
    let each =
        |peer, nanoseconds: f64| Measurement::new(peer, nanoseconds / instructions as f64, ours);
    let vixl = Measurement {
        remark: format!("{instructions} instructions"),
        ..each("vixl", vixl)
    };
    Ok(vec![vixl, each("qemu", under_qemu()?)])
}

/// The nanoseconds of one sieve, without QEMU's start and its translation.
fn under_qemu() -> Result<f64> {
    const ROUNDS: i64 = 200;
    let qemu = std::env::var_os("ARM64_BENCH_QEMU").unwrap_or("qemu-aarch64".into());
    let path = crate::work_folder()?.join("sieve");
    fs::write(&path, timing_program(ROUNDS)?)?;
    #[cfg(unix)]
    fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    let output = Command::new(&qemu).arg(&path).output();
    let output = output.with_context(|| format!("cannot start {qemu:?}; install qemu-user"))?;
    let words = output.stdout.chunks_exact(8);
    let words: Vec<_> = words
        .flat_map(<[u8; 8]>::try_from)
        .map(u64::from_le_bytes)
        .collect();
    ensure!(
        matches!(words[..], [PRIMES, _]),
        "QEMU's count is wrong: {output:?}"
    );
    Ok(words[1] as f64)
}

/// A Linux executable that runs the sieve so many times, and writes its result and the least time.
fn timing_program(rounds: i64) -> Result<Vec<u8>> {
    const WRITE: i64 = 64;
    const EXIT: i64 = 93;
    const CLOCK_GETTIME: i64 = 113;
    let mut masm = MacroAssembler::new(Target::linux());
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
    let (left, least, start, time, primes) = (X19, X20, X21, X22, X23);
    masm.sub(SP, SP, imm(BYTES));
    masm.mov(left, rounds);
    masm.mov(least, -1);
    masm.bind(again);
    read_clock(&mut masm, start);
    masm.mov(X0, SP);
    masm.mov(X1, imm(BYTES));
    masm.bl(function);
    masm.mov(primes, X0);
    read_clock(&mut masm, time);
    masm.sub(time, time, start);
    masm.cmp(time, least);
    masm.csel(least, time, least, Cond::Lo);
    masm.sub(left, left, 1);
    masm.cbnz(left, again);

    masm.stp(primes, least, SP.at(0));
    masm.mov(X0, 1);
    masm.mov(X1, SP);
    masm.mov(X2, 16);
    system_call(&mut masm, WRITE);
    masm.mov(X0, 0);
    system_call(&mut masm, EXIT);
    masm.bind(function);
    sieve(&mut masm);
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
