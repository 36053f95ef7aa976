//! Making finished functions executable, and freeing them again.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use arm64_masm::prelude::*;
use dynasmrt::mmap::{ExecutableBuffer, MutableBuffer};

use crate::Measurement;
use crate::cpp::output_of;
use crate::race::race;

/// So many are live at once.
const FUNCTIONS: usize = 1_000;

/// Functions of 80 bytes, without unwind steps, as dynasm registers none.
pub(crate) fn install() -> Result<Vec<Measurement>> {
    if !cfg!(target_arch = "aarch64") {
        return under_qemu("install", "dynasm");
    }
    let mut masm = MacroAssembler::new(Target::host());
    (0..19).for_each(|_| masm.add(X0, X0, 1));
    masm.ret();
    let code = masm.finish()?;

    let (ours, theirs) = (arm64_jit::install(&code)?, with_dynasm(code.bytes())?);
    // SAFETY: the code is readable, and it takes an integer and returns one.
    let (installed, result) = unsafe {
        let installed = std::slice::from_raw_parts(ours.as_ptr(), ours.size());
        (installed, ours.call::<u64>((1_u64,)))
    };
    ensure!(installed == &*theirs && result == 20, "the code is wrong");

    fn keep_all<T>(install: impl Fn() -> T) {
        drop((0..FUNCTIONS).map(|_| install()).collect::<Vec<_>>());
    }
    let [ours, dynasm] = race(
        FUNCTIONS,
        [
            &mut || keep_all(|| arm64_jit::install(&code).expect("it worked before")),
            &mut || keep_all(|| with_dynasm(code.bytes()).expect("it worked before")),
        ],
    );
    Ok(vec![Measurement::new("dynasm", dynasm, ours)])
}

/// A chain of functions of 80 bytes, linked as one set. The peer is our own `install` of as many
/// functions, which jump to an address and so have no name to resolve.
pub(crate) fn link() -> Result<Vec<Measurement>> {
    const CHAIN: usize = 100_000;
    const PEER: &str = "one by one";
    if !cfg!(target_arch = "aarch64") {
        return under_qemu("link", PEER);
    }
    let function = |index: usize, address: Option<u64>| {
        let mut asm = Assembler::new(Target::host());
        let (start, next) = (asm.label(), asm.symbol(format!("f{}", index + 1)));
        asm.export(format!("f{index}"), start);
        asm.bind(start);
        (0..19).for_each(|_| asm.add(X0, X0, 1));
        match address {
            Some(address) => asm.b(Absolute(address)),
            None if index + 1 < CHAIN => asm.b(next),
            None => asm.ret(),
        }
        asm.finish()
    };
    let functions = |address| {
        let all = (0..CHAIN).map(|index| function(index, address));
        all.collect::<Result<Vec<_>, _>>()
    };
    let codes = functions(None)?;
    let set = arm64_jit::linker().link(&codes)?;
    // SAFETY: the code takes an integer and returns one.
    let result: usize = unsafe { set.entry("f0")?.call((0_u64,)) };
    ensure!(result == 19 * CHAIN, "the code is wrong");
    drop(set);

    let last = arm64_jit::install(&codes[CHAIN - 1])?;
    let unlinked = functions(Some(last.address()))?;
    let install = |code| arm64_jit::install(code).expect("it has no import");
    let [ours, one_by_one] = race(
        CHAIN,
        [
            &mut || drop(arm64_jit::linker().link(&codes).expect("it worked before")),
            &mut || drop(Vec::from_iter(unlinked.iter().map(install))),
        ],
    );
    Ok(vec![Measurement::new(PEER, one_by_one, ours)])
}

/// The least that dynasm needs. Its `Assembler` changes the protection once more.
fn with_dynasm(bytes: &[u8]) -> Result<ExecutableBuffer> {
    let mut buffer = MutableBuffer::new(bytes.len())?;
    buffer.set_len(bytes.len());
    buffer.copy_from_slice(bytes);
    dynasmrt::cache_control::synchronize_icache(&buffer);
    let buffer = buffer.make_exec()?;
    dynasmrt::cache_control::prepare_for_execution(&buffer);
    Ok(buffer)
}

/// Has this program's AArch64 build measure both.
fn under_qemu(workload: &str, peer: &'static str) -> Result<Vec<Measurement>> {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../xtask/Cargo.toml");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--manifest-path"]).arg(xtask);
    let line = output_of(cargo.args(["--", "cross-run", "bench", "--json", workload]))?;
    let result: serde_json::Value = serde_json::from_str(&line)?;
    let time = |key: &str| result[key].as_f64().context("it printed no time");
    Ok(vec![Measurement {
        remark: "under QEMU, not on hardware".into(),
        ..Measurement::new(peer, time("peer_ns")?, time("ours_ns")?)
    }])
}
