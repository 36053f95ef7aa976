//! The simulator: its semantics against the processor's, its checks, and its tools.

mod blocks;
mod by_value;
mod calls;
mod checks;
mod compiled_c;
mod copies;
mod coverage;
mod debugging;
#[cfg(target_arch = "aarch64")]
mod differential;
mod extensions;
mod floats;
mod hooks;
mod machine;
mod memory;
mod processor;
mod rows;
mod signatures;
mod sme;
mod sve;
mod system;

use arm64_masm::asm::{FeatureSet, Platform};
use arm64_masm::prelude::*;
use arm64_sim::{Check, Fault, FaultKind, Options, Simulator};

/// Every simulated feature, on Linux, without the need for landing pads.
fn options() -> Options {
    Options::new(Target::new(Platform::Linux, Simulator::FEATURES)).without(Check::LandingPads)
}

fn simulator() -> Simulator {
    Simulator::new(options())
}

/// `body` and a `ret`, one word a call, with any feature, for Linux.
#[track_caller]
fn assemble(body: impl FnOnce(&mut Assembler)) -> Code {
    assemble_for(Platform::Linux, body)
}

#[track_caller]
fn assemble_for(platform: Platform, body: impl FnOnce(&mut Assembler)) -> Code {
    let mut asm = Assembler::new(Target::new(platform, FeatureSet::ALL));
    body(&mut asm);
    asm.ret();
    asm.finish().unwrap()
}

#[track_caller]
fn install(sim: &mut Simulator, body: impl FnOnce(&mut Assembler)) -> u64 {
    let code = assemble_for(sim.target().platform(), body);
    sim.install(&code).unwrap()
}

/// Calls `body` with `argument` in x0, and zeros in x1 to x5.
#[track_caller]
fn run(
    sim: &mut Simulator,
    argument: u64,
    body: impl FnOnce(&mut Assembler),
) -> Result<u64, Fault> {
    let function = install(sim, body);
    sim.call(function, (argument, 0_u64, 0_u128, 0_u128))
}

/// The kind of the fault, and the text of its instruction.
#[track_caller]
fn stop<T: std::fmt::Debug>(result: Result<T, Fault>) -> (FaultKind, String) {
    let fault = result.expect_err("it must fault");
    let text = fault.instruction().map(|it| it.to_string());
    (fault.kind(), text.unwrap_or_default())
}

/// Runs `body` between a frame's prologue and epilogue, with x19 and x20 saved.
fn in_frame(asm: &mut Assembler, body: impl FnOnce(&mut Assembler)) {
    asm.stp(X29, X30, SP.pre_index(-32));
    asm.stp(X19, X20, SP.at(16));
    asm.mov(X29, SP);
    body(asm);
    asm.ldp(X19, X20, SP.at(16));
    asm.ldp(X29, X30, SP.post_index(32));
}
