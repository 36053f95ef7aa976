//! The workload `wasm`: demo-wasm and wasmtime's two compilers compile SQLite for AArch64.

use std::ffi::OsString;
use std::hint::black_box;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use arm64_masm::prelude::Target;
use object::{Object, ObjectSection};

use crate::cpp::output_of;
use crate::race::{Measurement, race};

/// The variables in which xtask gives the paths of what it has fetched and built.
const SQLITE: &str = "ARM64_BENCH_SQLITE";
const WASMTIME: &str = "ARM64_BENCH_WASMTIME";

fn path_in(variable: &str) -> Result<OsString> {
    env::var_os(variable).with_context(|| format!("{variable} is not set; use `cargo xtask bench`"))
}

/// Validates and compiles a module. Returns the bytes of its code.
fn compile(module: &[u8]) -> Result<usize> {
    let module = black_box(demo_wasm::compile(module, Target::linux())?);
    Ok(module.code_size())
}

pub(crate) fn wasm() -> Result<Vec<Measurement>> {
    let (sqlite, compiled) = (path_in(SQLITE)?, crate::work_folder()?.join("output"));
    let module = fs::read(&sqlite)?;
    let ours_bytes = compile(&module)?;
    let [ours_ns] = race(
        1,
        [&mut || assert_eq!(compile(&module).ok(), Some(ours_bytes))],
    );

    let measure = |peer| {
        let mut wasmtime = Command::new(path_in(WASMTIME)?);
        let time = output_of(wasmtime.arg(peer).arg(&sqlite).arg(&compiled))?;
        let file = fs::read(&compiled)?;
        let file = object::File::parse(&*file)?;
        let text = file.section_by_name(".text");
        let text = text.context("wasmtime's output has no code")?.data()?;
        // Zeros pad the section to a multiple of 64 KiB.
        let padding = text.rchunks(4).take_while(|word| word == &[0; 4]).count();
        let peer_bytes = text.len() - 4 * padding;
        Ok(Measurement {
            remark: format!("{peer_bytes} bytes, ours {ours_bytes}"),
            figures: vec![
                ("peer_bytes".to_owned(), peer_bytes as f64),
                ("ours_bytes".to_owned(), ours_bytes as f64),
            ],
            ..Measurement::new(peer, time.trim().parse()?, ours_ns)
        })
    };
    ["winch", "cranelift"].into_iter().map(measure).collect()
}

pub(crate) fn profile() -> Result<()> {
    let module = fs::read(path_in(SQLITE)?)?;
    (0..10).try_for_each(|_| compile(&module).map(drop))
}
