//! Moved code does what the original does, or is refused with the reason.

mod every_form;
mod random;
mod refusals;
mod runs;

use arm64_masm::prelude::*;
use arm64_sim::{Options, Protection, Simulator};

/// Where the original code lies. It crosses a page, and no 16 bits of it are zero.
const ORIGIN: u64 = 0x1234_5678_8ff0;
/// Where moved code is put: within the reach of `b` but of no other branch, and far beyond it.
const NEAR: u64 = ORIGIN + 0x70_0010;
const FAR: u64 = 0x55_0000_0000;

/// With landing pads enforced.
const TARGET: Target = Target::linux().with(Feature::Bti);

fn words_of(bytes: &[u8]) -> Vec<u32> {
    let word = |bytes: &[u8]| u32::from_le_bytes(bytes.try_into().unwrap());
    bytes.chunks(4).map(word).collect()
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The words of instructions that are separated by `;`.
fn words(text: &str) -> Vec<u32> {
    let word = |line: &str| match line.trim().strip_prefix("0x") {
        Some(hex) => u32::from_str_radix(hex, 16).unwrap(),
        None => arm64_parse::encode(line).unwrap_or_else(|error| panic!("{line}: {error}")),
    };
    text.split(';').map(word).collect()
}

/// A simulator with `words` at `address`.
fn simulator_with(words: &[u32], address: u64) -> Simulator {
    let mut sim = Simulator::new(Options::new(TARGET).stack_size(4096));
    let size = size_of_val(words);
    sim.map(address, size, Protection::ReadExecute).unwrap();
    sim.write(address, &bytes_of(words)).unwrap();
    sim.flush(address..address + size as u64);
    sim.set_fuel(Some(100_000));
    sim
}
