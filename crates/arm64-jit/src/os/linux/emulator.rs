//! Telling emulators that keep stale translations from processors.
//!
//! QEMU 7.2 notices a change to code only if it is written at the address where it runs, or if the
//! page is mapped again. Users test on it, so the first arena tries whether a flush is enough.

use std::sync::OnceLock;

use arm64_asm::prelude::*;

use super::{EXECUTABLE, Pages, page_size};
use crate::{Entry, Error};

pub(super) fn ignores_flushes() -> Result<bool, Error> {
    static ANSWER: OnceLock<bool> = OnceLock::new();

    if let Some(&answer) = ANSWER.get() {
        return Ok(answer);
    }
    let mut pages = Pages::new(page_size(), EXECUTABLE, false)?;
    write_and_run(&mut pages, 1)?;
    let is_stale = write_and_run(&mut pages, 2)? != 2;
    Ok(*ANSWER.get_or_init(|| is_stale))
}

/// Writes a function that returns `value`, and gives what calling it returns.
fn write_and_run(pages: &mut Pages, value: u32) -> Result<u32, Error> {
    let mut asm = Assembler::new(Target::linux());
    asm.movz(W0, imm(value));
    asm.ret();
    let code = asm.finish().expect("the value fits in `movz`");
    let code = code.bytes();
    // SAFETY: the page is writable, larger than the code, and ours alone.
    pages.with_writable(|start| unsafe {
        start.copy_from_nonoverlapping(code.as_ptr(), code.len())
    });
    // On another architecture this fails, before anything runs.
    pages.flush(0..code.len())?;
    // SAFETY: these two instructions, or those written before, only return a number.
    Ok(unsafe { Entry::new(pages.start()).call(()) })
}
