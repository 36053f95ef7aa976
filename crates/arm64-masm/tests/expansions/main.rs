//! The words that macros choose, and their refusals. Every expected word is llvm-mc's.
//!
//! What the words do is tested by running them, in the package `arm64-tests`.

mod blocks;
mod branches;
mod calls;
mod coverage;
mod errata;
mod extremes;
mod forwarding;
mod frames;
mod generic;
mod marks;
mod operands;
mod own_macros;
mod reuse;
mod scratch;
mod sequences;
mod stack;
mod stack_maps;
mod symbols;
mod trap_sites;

use arm64_masm::prelude::*;
use arm64_masm::{Error, ErrorKind};

fn assemble(emit: impl FnOnce(&mut MacroAssembler)) -> Result<Code, Error> {
    let mut masm = MacroAssembler::new(Target::linux());
    emit(&mut masm);
    masm.finish()
}

fn word_at(code: &Code, offset: usize) -> u32 {
    u32::from_le_bytes(code.bytes()[offset..][..4].try_into().unwrap())
}

#[track_caller]
fn words(emit: impl FnOnce(&mut MacroAssembler)) -> Vec<u32> {
    let code = assemble(emit).unwrap();
    let offsets = (0..code.bytes().len()).step_by(4);
    offsets.map(|offset| word_at(&code, offset)).collect()
}

#[track_caller]
fn refusal(emit: impl FnOnce(&mut MacroAssembler)) -> ErrorKind {
    assemble(emit).unwrap_err().kind()
}

#[track_caller]
fn assert_refused(cause: &str, emit: impl FnOnce(&mut MacroAssembler)) {
    let message = assemble(emit).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
    assert!(
        message.contains("expansions"),
        "the caller is not named: {message}"
    );
}

fn nops(masm: &mut MacroAssembler, bytes: usize) {
    (0..bytes / 4).for_each(|_| masm.nop());
}
