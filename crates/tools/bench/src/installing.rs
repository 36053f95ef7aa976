//! Making a finished function executable, and freeing it again.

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
        return under_qemu();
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
fn under_qemu() -> Result<Vec<Measurement>> {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../xtask/Cargo.toml");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--manifest-path"]).arg(xtask);
    let line = output_of(cargo.args(["--", "cross-run", "bench", "--json", "install"]))?;
    let result: serde_json::Value = serde_json::from_str(&line)?;
    let time = |key: &str| result[key].as_f64().context("it printed no time");
    Ok(vec![Measurement {
        remark: "under QEMU, not on hardware".into(),
        ..Measurement::new("dynasm", time("peer_ns")?, time("ours_ns")?)
    }])
}
