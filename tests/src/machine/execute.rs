//! What runs a program's code: the processor on AArch64, and elsewhere the simulator.

use std::cell::RefCell;

use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
pub use arm64_sim::{Check, ExternFunction as HostFunction};
use arm64_sim::{Function, Linked, Machine, Options, Simulator};

/// Room for the frames of generated code, and of Rust functions that it calls.
const STACK_BYTES: usize = 16 << 20;
/// More than any test needs, so that an endless loop fails and does not hang.
const FUEL: u64 = 1 << 30;

thread_local! {
    static MACHINE: RefCell<Machine> = RefCell::new(new_machine(options()));
}

/// Natively the pages are not guarded either, and [`install`] takes code for any platform.
fn options() -> Options {
    let features = (Simulator::FEATURES.union(Simulator::SVE_FEATURES))
        .union(Simulator::SME_FEATURES)
        .with(Feature::SmeFa64);
    Options::new(Target::new(Platform::HOST, features))
        .stack_size(STACK_BYTES)
        .without(Check::LandingPads)
        .without(Check::SamePlatform)
}

fn new_machine(options: Options) -> Machine {
    if cfg!(target_arch = "aarch64") {
        return Machine::new();
    }
    let machine = Machine::simulated(options);
    // SAFETY: this runs no code and reads no memory.
    unsafe { machine.with_simulator(|sim| sim.set_debugger(|sim, _| accept_registers(sim))) };
    machine
}

/// Before and after the body every register is stored, also those that are clobbered.
fn accept_registers(sim: &mut Simulator) {
    let (registers, all) = (sim.registers_mut(), RegList::from_masks(!0, !0));
    all.general()
        .for_each(|x| registers.set(x, registers.get(x)));
    all.vector()
        .for_each(|v| registers.set_vector(v, registers.vector(v)));
}

/// This thread's machine, for code that is a whole function and needs no [`Program`](super::Program).
pub fn machine() -> Machine {
    MACHINE.with_borrow(Machine::clone)
}

/// Installs code for any platform on [`machine`]. Its labels must be looked up in `code`.
#[track_caller]
pub fn install(code: &Code) -> Function {
    let machine = machine();
    // The simulator gets the code as it is, so that it guards x18 where the platform reserves it.
    let installed = if machine.is_native() {
        let mut parts = code.clone().into_parts();
        parts.platform = Platform::HOST;
        machine.install(&Code::from_parts(parts).unwrap())
    } else {
        machine.install(code)
    };
    installed.unwrap_or_else(|error| panic!("{error}"))
}

/// Runs a whole `test` that breaks one of the simulator's rules on purpose.
pub fn without_check(check: Check, test: impl FnOnce()) {
    let usual = MACHINE.replace(new_machine(options().without(check)));
    test();
    MACHINE.set(usual);
}

/// What programs are assembled for: the processor that runs them.
pub fn target() -> Target {
    machine().target()
}

/// The address at which generated code calls `function`, an `extern "C-unwind" fn`.
pub fn host_function(function: impl HostFunction + 'static) -> u64 {
    machine().host_function(function)
}

/// The middle of a stack of this thread's own. The simulator's checks apply to it.
pub(super) fn stack_pointer() -> u64 {
    thread_local! {
        static NATIVE: Vec<u128> = vec![0; STACK_BYTES / 16];
    }
    // SAFETY: this runs no code and reads no memory.
    let simulated = unsafe { machine().with_simulator(|sim| sim.stack().start) };
    let native = || NATIVE.with(|stack| stack.as_ptr().expose_provenance() as u64);
    simulated.unwrap_or_else(native) + STACK_BYTES as u64 / 2
}

/// Code is linked only if it imports something.
enum Installed {
    Alone(Function),
    Linked(Linked),
}

impl Installed {
    fn new(code: &Code, symbols: &[(&str, u64)]) -> Self {
        if code.imports().len() == 0 {
            return Self::Alone(install(code));
        }
        let linker = machine().linker();
        for &(name, address) in symbols {
            linker.define(name, address).unwrap();
        }
        Self::Linked(
            linker
                .link([code])
                .unwrap_or_else(|error| panic!("{error}")),
        )
    }

    fn function(&self) -> &Function {
        match self {
            Self::Alone(function) => function,
            Self::Linked(set) => &set.functions()[0],
        }
    }
}

pub(super) struct Runner {
    installed: Installed,
    end_of_body: u64,
}

impl Runner {
    pub fn new(code: &Code, symbols: &[(&str, u64)], end_of_body: Label) -> Self {
        let installed = Installed::new(code, symbols);
        Self {
            end_of_body: installed.function().address()
                + code.offset_of(end_of_body).unwrap() as u64,
            installed,
        }
    }

    pub fn address(&self) -> u64 {
        self.installed.function().address()
    }

    /// # Safety
    ///
    /// The code must be a sound function without arguments.
    #[track_caller]
    pub unsafe fn call(&self) {
        let machine = machine();
        // SAFETY: the caller's promise.
        let result = unsafe {
            machine.with_simulator(|sim| {
                accept_registers(sim);
                sim.add_breakpoint(self.end_of_body);
                sim.set_fuel(Some(FUEL));
            });
            let result = self.installed.function().call::<()>(());
            machine.with_simulator(|sim| sim.remove_breakpoint(self.end_of_body));
            result
        };
        if let Err(fault) = result {
            panic!("{fault}");
        }
    }
}
