//! The tests that execute code.

mod caches;
#[cfg(target_os = "linux")]
mod fork;
#[cfg(all(feature = "elf", target_os = "linux"))]
mod linking;
#[cfg(target_os = "linux")]
mod mappings;
mod memory;
mod patching;
#[cfg(all(feature = "perf", target_os = "linux"))]
mod perf;
mod process;
mod sets;
#[cfg(target_os = "linux")]
mod system;
mod threads;
#[cfg(feature = "unwind")]
mod unwinding;
#[cfg(windows)]
mod views;

use arm64_asm::prelude::*;
use arm64_asm::{PatchKind, PatchPoint, UnwindStep};
use arm64_jit::{CodeMemory, Function, Options, Patch};

/// The tags of [`patchable`]'s points.
const CONSTANT: u64 = 1;
const JUMP: u64 = 2;

fn assemble(emit: impl FnOnce(&mut Assembler)) -> Code {
    let mut asm = Assembler::new(Target::host());
    emit(&mut asm);
    asm.finish().unwrap()
}

/// Code that exports its start as `name`.
fn exporting(name: &str, emit: impl FnOnce(&mut Assembler)) -> Code {
    assemble(|asm| {
        let start = asm.label();
        asm.export(name, start);
        asm.bind(start);
        emit(asm);
    })
}

/// A function of `size` bytes, whose last two instructions return `value`.
fn returning(value: u16, size: usize) -> Code {
    assemble(|asm| {
        (8..size).step_by(4).for_each(|_| asm.nop());
        asm.movz(X0, imm(value));
        asm.ret();
    })
}

/// A function that returns its [`CONSTANT`], unless its [`JUMP`] leads elsewhere.
fn patchable(value: u64) -> Code {
    let mut parts = assemble(|asm| {
        let (constant, target) = (asm.label(), asm.label());
        asm.ldr(X0, constant);
        asm.nop();
        asm.ret();
        asm.align(8);
        asm.ldr(X16, target);
        asm.br(X16);
        asm.bind(target);
        asm.data_u64(0);
        asm.bind(constant);
        asm.data_u64(value);
    })
    .into_parts();
    parts.patch_points = vec![
        PatchPoint::new(4, PatchKind::Jump, 24, JUMP),
        PatchPoint::new(0, PatchKind::Constant, 32, CONSTANT),
    ];
    Code::from_parts(parts).unwrap()
}

/// Binds a label called `name`, and pushes a frame record.
fn enter(asm: &mut Assembler, name: &str) {
    let label = asm.named_label(name);
    asm.bind(label);
    asm.unwind(UnwindStep::Begin);
    asm.stp(X29, X30, SP.pre_index(-16));
    let (base, offset) = (SP, 16);
    asm.unwind(UnwindStep::Cfa { base, offset });
    for (register, offset) in [(X29.into(), -16), (X30.into(), -8)] {
        asm.unwind(UnwindStep::Saved { register, offset });
    }
    asm.mov(X29, SP);
}

fn leave(asm: &mut Assembler) {
    asm.ldp(X29, X30, SP.post_index(16));
    asm.unwind(UnwindStep::End);
    asm.ret();
}

fn new_memory(capacity: usize) -> CodeMemory {
    CodeMemory::new(Options::new().capacity(capacity)).unwrap()
}

fn run(function: &Function) -> u64 {
    // SAFETY: the tests call this only on functions that take nothing and return a number.
    unsafe { function.call(()) }
}

fn patch(function: &Function, tag: u64, patch: Patch) -> Result<(), arm64_jit::Error> {
    // SAFETY: the tests jump only to functions that return a number, and keep them installed.
    unsafe { function.patch(tag, patch) }
}
