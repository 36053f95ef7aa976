//! Runs a piece of generated code from one state of all registers, and gives the state after it.

mod execute;
mod state;
mod vector_length;

use std::cell::UnsafeCell;
use std::mem::offset_of;

use arm64_masm::Error;
use arm64_masm::asm::Platform;
use arm64_masm::prelude::*;
pub use execute::{Check, HostFunction, host_function, install, machine, target, without_check};
pub use state::State;
pub use vector_length::{for_each_vector_length, request_vector_length};

/// What the code around the body reads and writes.
#[repr(C)]
struct Context {
    state: State,
    /// The caller's registers.
    saved: State,
}

/// A body of generated code, between code that loads every register and code that stores them.
pub struct Program {
    code: Code,
    runner: execute::Runner,
    context: Box<UnsafeCell<Context>>,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.code.fmt(f)
    }
}

impl Program {
    /// Assembles `body` for [`target`]. It ends by falling through, with any value in any register.
    #[track_caller]
    pub fn new(body: impl FnOnce(&mut MacroAssembler)) -> Self {
        Self::try_new(MacroAssembler::new(target()), body).unwrap_or_else(|error| panic!("{error}"))
    }

    /// As [`new`](Self::new), with an assembler of the test's own and its error.
    pub fn try_new(
        masm: MacroAssembler,
        body: impl FnOnce(&mut MacroAssembler),
    ) -> Result<Self, Error> {
        Self::try_linked(masm, &[], body)
    }

    /// As [`try_new`](Self::try_new), with the addresses of the symbols that `body` may use.
    pub fn try_linked(
        mut masm: MacroAssembler,
        symbols: &[(&str, u64)],
        body: impl FnOnce(&mut MacroAssembler),
    ) -> Result<Self, Error> {
        let blank = State::zero();
        let context = Box::new(UnsafeCell::new(Context {
            state: blank.clone(),
            saved: blank,
        }));
        let state = context.get().expose_provenance() as u64;
        let saved = state + offset_of!(Context, saved) as u64;

        masm.bti(Bti::C);
        store_state(&mut masm, saved);
        load_state(&mut masm, state);
        body(&mut masm);
        let end_of_body = masm.label();
        masm.bind(end_of_body);
        store_state(&mut masm, state);
        load_state(&mut masm, saved);
        masm.ret();
        let code = masm.finish()?;
        Ok(Self {
            runner: execute::Runner::new(&code, symbols, end_of_body),
            code,
            context,
        })
    }

    /// The code, with the body in the middle.
    pub fn code(&self) -> &Code {
        &self.code
    }

    /// Where the code runs.
    pub fn address(&self) -> u64 {
        self.runner.address()
    }

    /// Runs the body from `before`.
    ///
    /// # Safety
    ///
    /// The body must reach its end, and touch only memory that the test may touch.
    #[track_caller]
    pub unsafe fn run(&self, before: &State) -> State {
        // SAFETY: only this thread has the context, and holds no reference to it during the call.
        // The code around the body keeps the calling convention; the caller answers for the body.
        let mut after = unsafe {
            (*self.context.get()).state = before.clone();
            self.runner.call();
            (*self.context.get()).state.clone()
        };
        after.v[30] = after.v[30] & u128::from(u64::MAX) | before.v[30] >> 64 << 64;
        if leaves_x18(self.code.platform()) {
            after.x[18] = before.x[18];
        }
        after
    }
}

/// Whether x18 is the system's, here or where the code is meant to run.
fn leaves_x18(platform: Platform) -> bool {
    Platform::HOST.reserves_x18() || platform.reserves_x18()
}

/// x1 to x30, perhaps without x18.
fn other_registers(platform: Platform) -> impl Iterator<Item = XReg> {
    let all = RegList::from_masks(!1, 0);
    if leaves_x18(platform) {
        all.without(X18)
    } else {
        all
    }
    .general()
}

fn vector_pairs() -> impl Iterator<Item = (QReg, QReg, Mem)> {
    (0..32).step_by(2).map(|number| {
        let [first, second] = [number, number + 1].map(|number| QReg::new(number).unwrap());
        (
            first,
            second,
            X0.at(offset_of!(State, v) + 16 * usize::from(number)),
        )
    })
}

/// Needs no stack, so x0 waits in the upper half of v30.
fn store_state(masm: &mut MacroAssembler, address: u64) {
    masm.fmov(D30.lane(1), X0);
    masm.mov(X0, imm(address));
    for register in other_registers(masm.target().platform()) {
        masm.raw()
            .str(register, X0.at(8 * u32::from(register.number())));
    }
    for (first, second, place) in vector_pairs() {
        masm.raw().stp(first, second, place);
    }
    masm.fmov(X1, D30.lane(1));
    masm.raw().str(X1, X0.at(0));
    masm.raw().mov(X1, SP);
    masm.raw().str(X1, X0.at(offset_of!(State, sp)));
    masm.mrs(X1, SysReg::NZCV);
    masm.raw().str(X1, X0.at(offset_of!(State, nzcv)));
}

fn load_state(masm: &mut MacroAssembler, address: u64) {
    masm.mov(X0, imm(address));
    masm.raw().ldr(X1, X0.at(offset_of!(State, nzcv)));
    masm.msr(SysReg::NZCV, X1);
    masm.raw().ldr(X1, X0.at(offset_of!(State, sp)));
    masm.raw().mov(SP, X1);
    for (first, second, place) in vector_pairs() {
        masm.raw().ldp(first, second, place);
    }
    for register in other_registers(masm.target().platform()).chain([X0]) {
        masm.raw()
            .ldr(register, X0.at(8 * u32::from(register.number())));
    }
}
