//! The code between Rust and WebAssembly: the way in, the way out after a trap, and builtins.
//!
//! A trap drops all the frames of WebAssembly at once, by going back to the sp of the way in.
//! No frame of Rust is ever among them, since builtins never call back.

use std::mem::offset_of;

use anyhow::Result;
use arm64_regalloc::masm::CALLEE_SAVED;
use arm64_regalloc::prelude::*;
use arm64_sim::{Linker, Machine};
use wasmparser::FuncType;

use super::instance::Instance;
use crate::Trap;
use crate::abi::{self, BUILTIN, Builtin, CONTEXT, FunctionRef, Layout, MEMORY, UNWIND};

/// `fn(function: *const FunctionRef, values: *mut u128, adapter) -> i64`, which gives the code of
/// a [`Trap`], or else a negative number.
pub const ENTER: &str = "$enter";
const EXECUTE: &str = "$execute";
const SAVED_SP: &str = "$saved_sp";

/// How much stack a builtin may take. Rust's own code cannot survive an overflow.
const BUILTIN_STACK: usize = 32 << 10;

/// A linker that has [`ENTER`], [`UNWIND`] and [`BUILTIN`]. They keep an sp at `saved_sp`.
pub fn link(machine: &Machine, saved_sp: u64) -> Result<Linker> {
    let linker = machine.linker();
    let execute = execute as extern "C" fn(_, _, _, _, _, _, _) -> _;
    linker.define(EXECUTE, machine.host_function(execute))?;
    linker.define(SAVED_SP, saved_sp)?;
    linker.link(&[entry(machine.target())?, builtin(machine.target())?])?;
    Ok(linker)
}

fn entry(target: Target) -> Result<Code> {
    let mut masm = MacroAssembler::new(target);
    let (enter, unwind, done) = (masm.label(), masm.label(), masm.label());
    masm.export(ENTER, enter);
    masm.bind(enter);
    // After a trap, nobody else restores these.
    let frame = masm.enter_frame(FrameLayout::new().uses(CALLEE_SAVED.without(FP)));
    masm.adr(X3, SymbolRef::new(SAVED_SP));
    masm.mov(X4, SP);
    masm.str(X4, X3.at(0));
    masm.ldp(CONTEXT, X0, X0.at(offset_of!(FunctionRef, context)));
    masm.ldr(MEMORY, Layout::address(Layout::MEMORY));
    masm.call(X2);
    masm.mov(X0, -1);
    masm.bind(done);
    masm.return_from(&frame);

    masm.export(UNWIND, unwind);
    masm.bind(unwind);
    masm.adr(X3, SymbolRef::new(SAVED_SP));
    masm.ldr(X4, X3.at(0));
    masm.mov(SP, X4);
    // The frame has no locals, so its record is at sp.
    masm.mov(FP, SP);
    masm.b(done);
    masm.end_frame(frame);
    Ok(masm.finish()?)
}

fn builtin(target: Target) -> Result<Code> {
    let mut masm = MacroAssembler::new(target);
    let (builtin, trapped, overflow) = (masm.label(), masm.label(), masm.label());
    masm.export(BUILTIN, builtin);
    masm.bind(builtin);
    masm.trap_site(overflow);
    let frame = masm.enter_frame(FrameLayout::new());
    masm.trap_site(overflow);
    masm.claim(imm(BUILTIN_STACK));
    masm.drop(imm(BUILTIN_STACK));
    masm.ldr(X6, Layout::address(Layout::INSTANCE));
    masm.call(SymbolRef::new(EXECUTE));
    masm.tbnz(X0, 63, trapped);
    masm.return_from(&frame);
    masm.bind(trapped);
    masm.mvn(X0, X0);
    masm.jump(SymbolRef::new(UNWIND));
    masm.bind(overflow);
    masm.mov(X0, Trap::StackOverflow as i64);
    masm.jump(SymbolRef::new(UNWIND));
    masm.end_frame(frame);
    Ok(masm.finish()?)
}

/// Gives the result, or the complement of a trap's code.
extern "C" fn execute(
    builtin: u32,
    first: u32,
    second: u32,
    a: u64,
    b: u64,
    c: u64,
    instance: *const Instance,
) -> i64 {
    // SAFETY: the compiler passes a `Builtin`, and the stub the instance of the running code.
    let (builtin, instance) = unsafe { (std::mem::transmute::<u32, Builtin>(builtin), &*instance) };
    match instance.execute(builtin, [first, second], [a, b, c]) {
        Ok(result) => result.into(),
        Err(trap) => !(trap as i64),
    }
}

/// `fn(code, values: *mut u128)`, which calls a function of type `ty` with the arguments in
/// `values`, and leaves its results there.
pub fn adapter(target: Target, ty: &FuncType) -> Result<Code> {
    let mut f = abi::builder(target);
    f.reset(Signature::new([CType::I64, CType::I64], CType::Void));
    let (code, values) = (f.argument(0), f.argument(1));
    let [arguments, results] = [ty.params(), ty.results()]
        .map(|types| Vec::from_iter(types.iter().map(|ty| f.new_register(abi::c_type(ty)))));
    for (index, &argument) in arguments.iter().enumerate() {
        f.ldr(argument, values.at(16 * index));
    }
    f.call(code, abi::prototype(ty), &arguments[..], &results[..]);
    for (index, &result) in results.iter().enumerate() {
        f.str(result, values.at(16 * index));
    }
    f.return_value(());
    Ok(f.finish()?)
}
