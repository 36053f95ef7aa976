//! Linking through a `Machine`. On AArch64 each test runs both natively and simulated.

mod cache;
mod errors;
mod memory;
mod random;
mod sets;
mod threads;
mod vm_symbols;

use arm64_masm::prelude::*;
use arm64_sim::{Check, Error, LinkError, Linked, Machine, Options};

/// The ways to make a machine on this host.
fn kinds() -> Vec<fn() -> Machine> {
    let simulated = || Machine::simulated(Options::new(Target::host()).without(Check::LandingPads));
    match cfg!(target_arch = "aarch64") {
        true => vec![simulated, Machine::new],
        false => vec![Machine::new],
    }
}

fn machines() -> impl Iterator<Item = Machine> {
    kinds().into_iter().map(|new| new())
}

/// Code that exports its start as `name`.
fn function(name: &str, body: impl FnOnce(&mut MacroAssembler)) -> Code {
    let mut masm = MacroAssembler::new(Target::host());
    let start = masm.label();
    masm.export(name, start);
    masm.bind(start);
    body(&mut masm);
    masm.finish().unwrap()
}

fn returning(name: &str, value: u64) -> Code {
    function(name, |masm| {
        masm.mov(X0, imm(value));
        masm.ret();
    })
}

/// `name(x)` is `callee(x) + addend`.
fn calling(name: &str, callee: &str, addend: u64) -> Code {
    function(name, |masm| {
        let (frame, callee) = (masm.enter_frame(FrameLayout::new()), masm.symbol(callee));
        masm.bl(callee);
        masm.add(X0, X0, imm(addend));
        masm.leave_frame(frame);
        masm.ret();
    })
}

fn run(set: &Linked, name: &str, argument: u64) -> u64 {
    // SAFETY: the tests' functions take a number and return one.
    unsafe { set.entry(name).unwrap().call((argument,)) }.unwrap()
}

#[track_caller]
fn link_error<T: std::fmt::Debug>(result: Result<T, Error>) -> LinkError {
    match result {
        Err(Error::Link(error)) => error,
        other => panic!("{other:?}"),
    }
}

extern "C" fn triple(x: u64) -> u64 {
    3 * x
}

fn address_of_triple(machine: &Machine) -> u64 {
    machine.host_function(triple as extern "C" fn(_) -> _)
}
