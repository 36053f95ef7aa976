//! Linux programs. `cargo xtask linux-test` compares compiled ones with QEMU, and drives GDB.

mod calls;
mod debugging;
mod files;
mod pages;

use arm64_sim::asm::Platform;
use arm64_sim::asm::prelude::*;
use arm64_sim::linux::{self, Process};
use arm64_sim::{Event, Fault, Protection, Simulator};
use proptest::test_runner::{Config, RngSeed};

fn config(cases: u32) -> Config {
    let given = |name| std::env::var_os(name).is_some();
    let mut config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    if !given("PROPTEST_CASES") {
        config.cases = cases;
    }
    if !given("PROPTEST_RNG_SEED") {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

fn simulator() -> Simulator {
    Simulator::new(linux::options(Simulator::FEATURES))
}

fn code(emit: impl FnOnce(&mut Assembler)) -> Code {
    let mut asm = Assembler::new(Target::new(Platform::Linux, Simulator::FEATURES));
    emit(&mut asm);
    asm.finish().unwrap()
}

fn exit(asm: &mut Assembler) {
    asm.movz(X8, 93);
    asm.svc(0);
}

/// A process whose system calls the test makes, one at a time.
struct Guest {
    sim: Simulator,
    system_call: u64,
}

impl Guest {
    fn new(process: Process) -> Self {
        let mut sim = simulator();
        process.serve_calls(&mut sim).unwrap();
        let system_call = sim.install(&code(|asm| {
            asm.bti(Bti::C);
            asm.mov(X8, X6);
            asm.svc(0);
            asm.ret();
        }));
        let system_call = system_call.unwrap();
        Self { sim, system_call }
    }

    fn try_call(&mut self, number: u64, arguments: &[u64]) -> Result<Event, Fault> {
        let [a, b, c, d, e, f] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        (self.sim).start(self.system_call, (a, b, c, d, e, f, number))?;
        self.sim.resume()
    }

    #[track_caller]
    fn call(&mut self, number: u64, arguments: &[u64]) -> i64 {
        assert_eq!(self.try_call(number, arguments).unwrap(), Event::Returned);
        self.sim.registers().get(X0) as i64
    }

    fn buffer(&mut self, bytes: &[u8]) -> u64 {
        self.sim.allocate(bytes, Protection::ReadWrite).unwrap()
    }
}
