//! Floating point in depth, and on every host.
//!
//! The simulator borrows the host's arithmetic, so that it agrees with an AArch64 processor while
//! running on one proves too little. Here each operation runs on many hard operands, and the digest
//! of its results and flags must be the one recorded from the processor. On AArch64 each result is
//! compared too.
//!
//! There, `ARM64_SIM_RECORD=1` writes the record.

mod inputs;
mod operations;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::mem::offset_of;

use arm64_masm::prelude::*;
use arm64_sim::{Function, Machine};
use arm64_tests::machine::install;

use crate::{assemble, options};
use operations::Operation;

const RECORD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/float-digests.txt");
const CASES: usize = 400;
/// The record holds for these cases alone, so `ARM64_TEST_SEED` does not change them.
const RECORDED_SEED: u64 = 3;
const FORMATS: [u32; 3] = [16, 32, 64];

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
        if !operation.has_later_controls {
            asm.and(X3, X3, imm(inputs::CONTROLS));
        }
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

/// 64-bit FNV-1a.
fn digest(cases: &[Case]) -> u64 {
    let words = cases.iter().flat_map(|case| {
        let scalars = [case.x2, case.fpcr, case.fpsr, case.nzcv];
        case.v.into_iter().chain(scalars.map(u128::from))
    });
    let bytes = words.flat_map(u128::to_le_bytes);
    bytes.fold(0xcbf2_9ce4_8422_2325, |digest, byte| {
        (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[test]
fn results_and_flags_are_as_recorded() {
    let records = std::env::var_os("ARM64_SIM_RECORD").is_some();
    let (simulator, processor) = (Machine::simulated(options()), Machine::new());
    let inputs = BTreeMap::from(FORMATS.map(|bits| {
        let cases = seeded::values(RECORDED_SEED, inputs::case(bits));
        (bits, Vec::from_iter(cases.take(CASES)))
    }));
    let mut header = String::from("# Digests of an AArch64 processor's results: see sim/floats.\n");
    for (bits, cases) in &inputs {
        writeln!(header, "{:016x} the inputs of {bits} bits", digest(cases)).unwrap();
    }
    let (mut text, mut differences) = (header.clone(), Vec::new());

    for operation in operations::all() {
        let (name, code) = (operation.text(), each_case(&operation));
        let cases = &inputs[&operation.bits];
        let simulated = results(&simulator.install(&code).unwrap(), cases);
        writeln!(text, "{:016x} {name}", digest(&simulated)).unwrap();

        if processor.is_native() && operation.runs_on(crate::processor::target()) {
            let native = results(&install(&code), cases);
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

    // Every result has just been found equal to the processor's.
    if records {
        std::fs::write(RECORD, &text).unwrap();
    }
    let recorded = std::fs::read_to_string(RECORD).unwrap();
    let is_new = |line: &&str| !recorded.lines().any(|it| it == *line);
    assert!(
        !header.lines().any(|line| is_new(&line)),
        "the inputs have changed, with a strategy or with proptest: record again, as \
         docs/testing.md says"
    );
    let wrong = Vec::from_iter(text.lines().filter(is_new));
    assert!(wrong.is_empty(), "not as recorded: {wrong:#?}");
    assert_eq!(text.lines().count(), recorded.lines().count());
}

#[cfg(target_arch = "aarch64")]
#[test]
fn any_operands_give_the_processors_results_and_flags() {
    let simulator = Machine::simulated(options());
    for bits in FORMATS {
        let operations = operations::all()
            .filter(|it| it.bits == bits && it.runs_on(crate::processor::target()));
        let functions = Vec::from_iter(operations.map(|operation| {
            let code = each_case(&operation);
            (
                operation.text(),
                simulator.install(&code).unwrap(),
                install(&code),
            )
        }));
        arm64_tests::property::check(200, inputs::case(bits), |case| {
            for (name, simulated, native) in &functions {
                let [simulated, native] = [simulated, native].map(|it| results(it, &[case])[0]);
                assert!(
                    simulated == native,
                    "{name}: {case:x?}\n  {native:x?}\n  not {simulated:x?}"
                );
            }
        });
    }
}
