//! What assembling costs in space: the code at each call, and the memory for 100 MiB of code.

use std::fs;
use std::hint::black_box;

use anyhow::{Context, Result};
use arm64_masm::prelude::*;
use object::{Object, ObjectSymbol};

const MIB: usize = 1 << 20;

/// Prints both. It needs Linux, and a process that has done nothing else.
pub fn print() -> Result<()> {
    let program = fs::read(std::env::current_exe()?)?;
    let program = object::File::parse(&*program)?;
    // Each of these is a loop around sixteen calls, with their cold paths.
    for (name, mangled) in [
        ("Assembler", "4Ours8straight"),
        ("MacroAssembler", "4Ours13straight_masm"),
        ("dynasm", "6Dynasm8straight"),
    ] {
        let mut symbols = program.symbols();
        let function =
            symbols.find(|symbol| symbol.name().is_ok_and(|name| name.contains(mangled)));
        let size = function
            .with_context(|| format!("found no symbol with {mangled}"))?
            .size();
        println!(
            "{name:<16} {:>4} bytes of host code for each call",
            size / 16
        );
    }

    let size = black_box(large_code()?).bytes().len() / MIB;
    let peak = peak_mib()?;
    println!("assembling {size} MiB of code peaks at {peak} MiB of resident memory");
    Ok(())
}

/// The most resident memory that this process has had.
pub(crate) fn peak_mib() -> Result<usize> {
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    Ok(peak.context("found no VmHWM")?.trim().parse::<usize>()? / 1024)
}

/// Blocks of eight instructions, each with a label, a literal, a near branch and a far one.
fn large_code() -> Result<Code> {
    let mut masm = MacroAssembler::new(Target::linux());
    let end = masm.label();
    while masm.offset() < 100 * MIB {
        let next = masm.label();
        masm.cbz(X0, next);
        masm.load_literal(X1, imm(masm.offset()));
        masm.tbz(X1, 3, end);
        (0..5).for_each(|shift| masm.add(X0, X0, X1.lsl(shift)));
        masm.bind(next);
    }
    masm.bind(end);
    Ok(masm.finish()?)
}
