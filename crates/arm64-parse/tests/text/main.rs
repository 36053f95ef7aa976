//! The text assembler against llvm-mc's recorded answers, the table, and arbitrary input.

mod errors;
mod expansion;
mod layout;
mod llvm;
mod memory;
mod objdump;
mod objects;
mod properties;
mod sources;
mod table;

use arm64_asm::{Code, FeatureSet, Platform, Target};
use arm64_parse::{Errors, TextAssembler};
use proptest::test_runner::{Config, RngSeed};

const ASSEMBLER: TextAssembler = TextAssembler::new(Target::new(Platform::Linux, FeatureSet::ALL));

const APPLE: TextAssembler = TextAssembler::new(Target::new(Platform::Apple, FeatureSet::ALL));

const NOP: u32 = 0xd503_201f;
const RET: u32 = 0xd65f_03c0;

fn config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

fn assemble(source: impl AsRef<[u8]>) -> Result<Code, Errors> {
    ASSEMBLER.assemble(source)
}

fn words(code: &Code) -> Vec<u32> {
    let words = code.bytes().chunks(4);
    (words.map(|word| u32::from_le_bytes(word.try_into().unwrap()))).collect()
}

#[track_caller]
fn refusal(source: impl AsRef<[u8]>) -> String {
    assemble(source).unwrap_err().to_string()
}
