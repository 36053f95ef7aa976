//! The assembler as users call it. Every expected word is llvm-mc's.

#[cfg(feature = "serde")]
mod cache;
mod data;
mod encodings;
mod errors;
mod features;
mod labels;
#[cfg(feature = "sme")]
mod matrix;
#[cfg(feature = "sme")]
mod multi_vector;
mod properties;
mod registers;
mod relocations;
mod symbols;

use arm64_asm::prelude::*;
use arm64_asm::{Error, ErrorKind};

fn assemble(emit: impl FnOnce(&mut Assembler)) -> Result<Code, Error> {
    let mut asm = Assembler::new(Target::linux());
    emit(&mut asm);
    asm.finish()
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    let word = |bytes: &[u8]| u32::from_le_bytes(bytes.try_into().unwrap());
    bytes.chunks(4).map(word).collect()
}

#[track_caller]
fn words(emit: impl FnOnce(&mut Assembler)) -> Vec<u32> {
    words_of(assemble(emit).unwrap().bytes())
}

#[track_caller]
fn refusal(emit: impl FnOnce(&mut Assembler)) -> ErrorKind {
    assemble(emit).unwrap_err().kind()
}

fn nops(asm: &mut Assembler, bytes: usize) {
    (0..bytes / 4).for_each(|_| asm.nop());
}
