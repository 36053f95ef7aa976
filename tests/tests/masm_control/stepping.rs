//! Running a function on the simulator, and unwinding it from every instruction that runs.

use arm64_masm::asm::SavedReg;
use arm64_masm::prelude::*;
use arm64_sim::{Event, Registers, Simulator};
use arm64_tests::unwinding::{Rules, rules_at};

/// x19 to x28, and v8 to v15.
pub const KEPT: RegList = RegList::from_masks(0x3ff << 19, 0xff << 8);

fn value(registers: &Registers, register: SavedReg) -> u64 {
    match register {
        SavedReg::X(register) => registers.get(register),
        SavedReg::D(register) => registers.vector(VReg::new(register.number()).unwrap()) as u64,
        _ => unreachable!(),
    }
}

/// Runs the call that was started, of `code` at `start`. Before each instruction, the unwind steps
/// must lead to the caller's registers. Gives x0, and how many instructions have run.
#[track_caller]
pub fn run_unwinding(sim: &mut Simulator, code: &Code, start: u64) -> (u64, u64) {
    let (on_entry, executed) = (sim.registers().clone(), sim.executed());
    let general = KEPT.with(FP).with(LR).general().map(SavedReg::from);
    let kept = Vec::from_iter(general.chain(KEPT.vector().map(|it| it.d().into())));
    // Until a call returns here, its trampoline or its callee runs.
    let mut return_address = None;
    loop {
        let now = sim.registers().clone();
        let offset = now.pc().wrapping_sub(start) as usize;
        return_address.take_if(|address| *address == now.pc());
        if offset < code.bytes().len() && return_address.is_none() {
            let is_bl = code.bytes()[offset + 3] >> 2 == 0b100101;
            return_address = is_bl.then_some(now.pc() + 4);
            let rules = rules_at(code, offset).unwrap_or_else(Rules::at_entry);
            let cfa = now.get(rules.cfa.0).wrapping_add_signed(rules.cfa.1.into());
            assert_eq!(cfa, on_entry.get(SP), "the CFA at {offset:#x}");
            for &register in &kept {
                let mut bytes = value(&now, register).to_le_bytes();
                if let Some(&slot) = rules.saved.get(&register) {
                    let address = cfa.wrapping_add_signed(slot.into());
                    assert!(address >= now.get(SP), "{register:?} at {offset:#x}");
                    sim.read(address, &mut bytes).unwrap();
                }
                let is_signed = register == LR.into() && rules.is_signed;
                let found = u64::from_le_bytes(bytes) & !0 >> if is_signed { 16 } else { 0 };
                assert_eq!(
                    found,
                    value(&on_entry, register),
                    "{register:?} at {offset:#x}"
                );
            }
        }
        if sim.step().unwrap_or_else(|fault| panic!("{fault}")) == Event::Returned {
            return (sim.registers().get(X0), sim.executed() - executed);
        }
    }
}

/// What the function that `code` begins with gives for `argument`, unwound as above.
#[track_caller]
pub fn result_of(code: &Code, argument: u64) -> u64 {
    let mut sim = Simulator::new(Target::linux());
    let start = sim.install(code).unwrap();
    sim.start(start, (argument,)).unwrap();
    run_unwinding(&mut sim, code, start).0
}

#[track_caller]
pub fn assemble(emit: impl FnOnce(&mut MacroAssembler)) -> Code {
    let mut masm = MacroAssembler::new(Target::linux());
    emit(&mut masm);
    masm.finish().unwrap_or_else(|error| panic!("{error}"))
}

/// Expects an error that names `cause`, at the line of the caller's file that `emit` returns.
#[track_caller]
pub fn assert_refused_at(cause: &str, emit: impl FnOnce(&mut MacroAssembler) -> u32) {
    let mut masm = MacroAssembler::new(Target::linux());
    let expected = (std::panic::Location::caller().file(), emit(&mut masm));
    let error = masm.finish().unwrap_err();
    assert!(error.message().contains(cause), "{error}");
    assert_eq!(
        (error.location().file(), error.location().line()),
        expected,
        "{error}"
    );
}

/// Evaluates an expression, and gives its line.
macro_rules! line_of {
    ($expression:expr) => {{
        _ = $expression;
        line!()
    }};
}

pub(crate) use line_of;
