//! The workload `wasm`: demo-wasm and wasmtime's two compilers compile SQLite for AArch64.

use std::ffi::OsString;
use std::hint::black_box;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use arm64_masm::prelude::Target;
use demo_wasm::{Store, to_binary};
use object::{Object, ObjectSection};
use wasmparser::types::EntityType;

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
    Ok(module.code().iter().map(|code| code.bytes().len()).sum())
}

/// A module with a function for each import of `module`. They do nothing, and give zero.
fn imports_of(module: &[u8]) -> Result<String> {
    let types = wasmparser::validate(module)?;
    let mut text = String::new();
    for (_, name, ty) in types.as_ref().core_imports().into_iter().flatten() {
        let EntityType::Func(ty) = ty else {
            bail!("the import {name} is no function");
        };
        let ty = types[ty].unwrap_func();
        let parameters = String::from_iter(ty.params().iter().map(|it| format!("{it} ")));
        let result = (ty.results().first()).map(|it| format!("(result {it}) {it}.const 0"));
        let result = result.unwrap_or_default();
        text += &format!("(func (export {name:?}) (param {parameters}) {result})");
    }
    Ok(text)
}

/// Runs our code for SQLite on a query about primes, and compares its answer with Rust's.
fn check(sqlite: &[u8]) -> Result<()> {
    let mut store = Store::new()?;
    let mut instantiate = |name: &str, contents: &[u8]| {
        let wasm = to_binary(contents)?;
        let instance = store.instantiate(&demo_wasm::compile(&wasm, Target::host())?)?;
        store.register(name, instance);
        anyhow::Ok(instance)
    };
    instantiate("a", imports_of(sqlite)?.as_bytes())?;
    instantiate("sqlite", sqlite)?;
    let query = instantiate("query", include_bytes!("sqlite.wat"))?;
    let answer = store.invoke(query, "answer", &[])?[0].to_string();

    let is_prime = |n: u32| (2..n).all(|divisor| !n.is_multiple_of(divisor));
    let mut primes = Vec::from_iter((2..=500).filter(|&n| is_prime(n) && n * n % 10 == 9));
    primes.sort_by_key(|n| (n * n).to_string());
    let sum: u32 = primes.iter().zip(1..).map(|(n, place)| n * place).sum();
    let expected = (f64::from(sum) / 4.0).to_string();
    ensure!(answer == expected, "SQLite gives {answer}, not {expected}");
    Ok(())
}

pub(crate) fn wasm() -> Result<Vec<Measurement>> {
    let (sqlite, compiled) = (path_in(SQLITE)?, crate::work_folder()?.join("output"));
    let module = fs::read(&sqlite)?;
    check(&module)?;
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
        let times = Measurement::new(peer, time.trim().parse()?, ours_ns);
        Ok(times.with_sizes(text.len() - 4 * padding, ours_bytes))
    };
    ["winch", "cranelift"].into_iter().map(measure).collect()
}

pub(crate) fn profile() -> Result<()> {
    let module = fs::read(path_in(SQLITE)?)?;
    (0..10).try_for_each(|_| compile(&module).map(drop))
}
