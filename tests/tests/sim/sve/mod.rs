//! SVE, beyond what the differential test compares.

mod checks;
mod memory;
mod semantics;
mod state;

use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
use arm64_sim::{Check, Options, Simulator, VectorLength};

fn options(bits: u32) -> Options {
    let features = Simulator::FEATURES.union(Simulator::SVE_FEATURES);
    Options::new(Target::new(Platform::Linux, features))
        .vector_length(VectorLength::from_bits(bits).unwrap())
        .without(Check::LandingPads)
}

fn simulator(bits: u32) -> Simulator {
    Simulator::new(options(bits))
}
