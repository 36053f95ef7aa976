//! Trap sites, guarded memory and looking up addresses, natively and simulated.

mod kinds;
mod lookup;
mod macros;
mod memory;
#[cfg(target_arch = "aarch64")]
mod passing_on;
mod simulated;
mod stack;
mod threads;

use arm64_masm::prelude::*;
use arm64_sim::{Check, Function, GuardedMemory, Machine, Options, TrapKind};

const PAGE: usize = GuardedMemory::PAGE_SIZE;

/// What a function from [`with_site`] returns if it has trapped.
const TRAPPED: u64 = 0xdead;

/// The simulator, and on AArch64 the processor too.
fn machines() -> Vec<Machine> {
    let native = Machine::new().is_native().then(Machine::new);
    assert_eq!(native.is_some(), cfg!(target_arch = "aarch64"));
    native.into_iter().chain([simulated()]).collect()
}

fn simulated() -> Machine {
    let target = Target::new(Target::host().platform(), arm64_sim::Simulator::FEATURES);
    let options = Options::new(target).without(Check::LandingPads);
    Machine::simulated(options.stack_size(256 << 10))
}

fn assemble(target: Target, emit: impl FnOnce(&mut Assembler)) -> Code {
    let mut asm = Assembler::new(target);
    emit(&mut asm);
    asm.finish().unwrap()
}

/// `fn(x0) -> x0`, whose first instruction is a trap site.
fn with_site(target: Target, instruction: impl FnOnce(&mut Assembler)) -> Code {
    assemble(target, |asm| {
        let trapped = asm.label();
        asm.trap_site(trapped);
        instruction(asm);
        asm.ret();
        asm.bind(trapped);
        asm.movz(X0, imm(TRAPPED));
        asm.ret();
    })
}

fn install_site(machine: &Machine, instruction: impl FnOnce(&mut Assembler)) -> Function {
    (machine.install(&with_site(machine.target(), instruction))).unwrap()
}

fn load(asm: &mut Assembler) {
    asm.ldr(X0, X0.at(0));
}

/// Calls a function from [`with_site`].
#[track_caller]
fn run(machine: &Machine, function: &Function, argument: u64) -> Result<u64, TrapKind> {
    // SAFETY: it has this type, and the tests pass addresses in guarded memory.
    let result = unsafe { function.call::<u64>((argument,)) }.unwrap();
    let Some(trap) = machine.take_trap() else {
        return Ok(result);
    };
    assert_eq!((result, trap.pc()), (TRAPPED, function.address()));
    Err(trap.kind())
}

fn out_of_bounds(address: u64) -> Result<u64, TrapKind> {
    Err(TrapKind::OutOfBounds { address })
}

/// Four pages, of which the first is accessible.
fn one_page(machine: &Machine) -> GuardedMemory {
    let memory = machine.reserve(4 * PAGE).unwrap();
    memory.make_accessible(0..PAGE).unwrap();
    memory
}
