//! The register allocator: random functions against a model, every row, calls, notes and errors.

mod c_calls;
mod composite;
mod conventions;
mod errors;
mod every_row;
#[allow(dead_code)]
#[path = "../masm_sve/host.rs"]
mod host;
mod lost_flags;
mod notes;
mod own_conventions;
mod physical_only;
mod pools;
mod programs;
#[allow(dead_code)]
#[path = "../masm_calls/recorded.rs"]
mod recorded;
mod references;
#[path = "../disasm_effects/rows.rs"]
mod rows;
mod runs;
mod scalable;
mod sequences;
mod unset;
mod vm_macros;
#[path = "../disasm_effects/execution/words.rs"]
mod words;

use arm64_disasm::{Instruction, decode};
use arm64_regalloc::prelude::*;
use arm64_tests::machine::target;

/// A builder of a C function of so many 64-bit integers that returns one.
fn builder(parameters: usize) -> FunctionBuilder {
    let parameters = std::iter::repeat_n(CType::I64, parameters);
    FunctionBuilder::new(target(), Signature::new(parameters, CType::I64))
}

#[track_caller]
fn finish(f: &mut FunctionBuilder) -> Code {
    f.finish().unwrap_or_else(|error| panic!("{error}"))
}

fn instruction_at(code: &Code, offset: usize) -> Instruction {
    let word = code.bytes()[offset..][..4].try_into().unwrap();
    decode(u32::from_le_bytes(word)).unwrap()
}

/// The offset of the first mark with this tag.
fn marked(code: &Code, tag: u64) -> usize {
    let mark = code.marks().iter().find(|mark| mark.tag() == tag);
    mark.unwrap_or_else(|| panic!("mark {tag} is lost"))
        .offset()
}

/// So many registers, with the multiples of `seed` from 1 on.
fn multiples(f: &mut FunctionBuilder, seed: XReg, count: i64) -> Vec<XReg> {
    let multiple = |factor| {
        let register = f.new_x();
        f.mul(register, seed, factor);
        register
    };
    (1..=count).map(multiple).collect()
}

/// Adds all of `values` to `sum`.
fn add_all(f: &mut FunctionBuilder, sum: XReg, values: &[XReg]) {
    values.iter().for_each(|&value| f.add(sum, sum, value));
}
