//! `wasmtime-peer winch|cranelift INPUT OUTPUT` compiles a module for AArch64. Like the C++ peers,
//! it prints its least time in nanoseconds, and writes what it has made: an ELF file.

use std::time::{Duration, Instant};
use std::{env, fs};

use wasmtime::{Config, Engine, Result, Strategy, bail};

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [compiler, input, output] = &arguments[..] else {
        bail!("usage: wasmtime-peer winch|cranelift INPUT OUTPUT");
    };
    // Without the feature `parallel-compilation`, it compiles on one thread.
    let mut config = Config::new();
    config.target("aarch64-unknown-linux-gnu")?;
    config.strategy(match compiler.as_str() {
        "winch" => Strategy::Winch,
        "cranelift" => Strategy::Cranelift,
        _ => bail!("wasmtime has no compiler `{compiler}`"),
    });
    let (engine, module) = (Engine::new(&config)?, fs::read(input)?);

    let (mut best, mut compiled) = (Duration::MAX, Vec::new());
    let (mut rounds, begun) = (0, Instant::now());
    while rounds < 5 || begun.elapsed() < Duration::from_secs(2) {
        let start = Instant::now();
        compiled = engine.precompile_module(&module)?;
        best = start.elapsed().min(best);
        rounds += 1;
    }
    println!("{}", best.as_nanos());
    Ok(fs::write(output, compiled)?)
}
