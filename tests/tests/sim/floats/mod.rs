//! Floating point in depth, and on every host.
//!
//! The simulator borrows the host's arithmetic, so that it agrees with an AArch64 processor while
//! running on one proves too little. Here each operation runs on many hard operands, and the digest
//! of its results and flags must be the one recorded from the processor. On AArch64 each result is
//! compared too.
//!
//! There, `ARM64_SIM_RECORD=1` writes the record, and `ARM64_SIM_EFFORT=100` multiplies the number
//! of results compared.

mod inputs;
mod operations;

use std::fmt::Write;
use std::mem::offset_of;

use arm64_masm::prelude::*;
use arm64_sim::{Function, Machine};
use arm64_tests::machine::install;
use arm64_tests::random::Random;

use crate::{assemble, options};
use operations::Operation;

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/float-digests.txt");
const CASES: usize = 400;

/// The registers that an operation may use.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Case {
    /// v0 to v3.
    v: [u128; 4],
    x2: u64,
    fpcr: u64,
    fpsr: u64,
    nzcv: u64,
}

/// Runs `operation` on x1 cases at x0, and leaves the results in their place.
fn each_case(operation: &Operation) -> Code {
    assemble(|asm| {
        let again = asm.label();
        asm.bti(Bti::C);
        asm.msr(SysReg::NZCV, XZR);
        asm.bind(again);
        asm.ldp(Q0, Q1, X0.at(0));
        asm.ldp(Q2, Q3, X0.at(32));
        asm.ldp(X2, X3, X0.at(offset_of!(Case, x2)));
        asm.msr(SysReg::FPCR, X3);
        asm.ldr(X3, X0.at(offset_of!(Case, fpsr)));
        asm.msr(SysReg::FPSR, X3);
        (operation.emit)(asm);
        asm.mrs(X3, SysReg::FPSR);
        asm.mrs(X4, SysReg::NZCV);
        asm.stp(X3, X4, X0.at(offset_of!(Case, fpsr)));
        asm.str(X2, X0.at(offset_of!(Case, x2)));
        asm.str(Q0, X0.post_index(size_of::<Case>()));
        asm.subs(X1, X1, 1);
        asm.b_cond(Cond::Ne, again);
        asm.msr(SysReg::FPCR, XZR);
    })
}

fn results(function: &Function, cases: &[Case]) -> Vec<Case> {
    let mut cases = cases.to_vec();
    let arguments = (cases.as_mut_ptr(), cases.len() as u64);
    // SAFETY: the code keeps to the cases and the calling convention, and restores FPCR.
    unsafe { function.call::<()>(arguments) }.unwrap();
    cases
}

fn digest(results: &[Case]) -> u64 {
    let words = results.iter().flat_map(|case| {
        let [low, high] = [case.v[0] as u64, (case.v[0] >> 64) as u64];
        [low, high, case.x2, case.fpsr, case.nzcv]
    });
    words.fold(0, |digest, word| Random::new(digest ^ word).bits())
}

#[test]
fn results_and_flags_are_the_processors() {
    let effort = std::env::var("ARM64_SIM_EFFORT").map_or(1, |text| text.parse().unwrap());
    let records = std::env::var_os("ARM64_SIM_RECORD").is_some();
    let (simulator, processor) = (Machine::simulated(options()), Machine::new());
    let mut text = String::from("# Digests of an AArch64 processor's results: see sim/floats.\n");
    let mut differences = Vec::new();

    for operation in operations::all() {
        let (name, code) = (operation.text(), each_case(&operation));
        let mut random = Random::new(3);
        let cases = (0..CASES * effort).map(|_| inputs::case(operation.bits, &mut random));
        let cases = Vec::from_iter(cases);
        let simulated = results(&simulator.install(&code).unwrap(), &cases);
        writeln!(text, "{:016x} {name}", digest(&simulated[..CASES])).unwrap();

        if processor.is_native() && operation.runs_on(processor.target()) {
            let native = results(&install(&code), &cases);
            if let Some(at) = (0..cases.len()).find(|&at| native[at] != simulated[at]) {
                let (case, native, simulated) = (cases[at], native[at], simulated[at]);
                differences.push(format!(
                    "{name}: {case:x?}\n  {native:x?}\n  not {simulated:x?}"
                ));
            }
        } else {
            assert!(!records, "recording needs a processor that has `{name}`");
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    if records {
        std::fs::write(RECORD, &text).unwrap();
    }
    let recorded = std::fs::read_to_string(RECORD).unwrap();
    let is_new = |line: &&str| !recorded.lines().any(|it| it == *line);
    let wrong = Vec::from_iter(text.lines().filter(is_new));
    assert!(wrong.is_empty(), "not as recorded: {wrong:#?}");
    assert_eq!(text.lines().count(), recorded.lines().count());
}
