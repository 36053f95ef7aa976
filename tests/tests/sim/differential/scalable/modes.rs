//! In each of SME's modes, the simulator refuses the rows that the processor refuses.

use std::cell::Cell;
use std::collections::HashSet;
use std::{env, mem, ptr, thread};

use arm64_disasm::Instruction;
use arm64_disasm::effects::Register;
use arm64_masm::prelude::*;
use arm64_sim::{FaultKind, VectorLength};
use arm64_tests::machine::State;
use arm64_tests::process::this_program;

use super::context::{Context, MOST_BYTES, STREAMING, ZA_ENABLED};
use super::runners::{Runners, request_length};
use super::{WITH_SME, deviations, uses_reserved_register};
use crate::rows::{instructions, rows};

thread_local! {
    static WAS_REFUSED: Cell<bool> = const { Cell::new(false) };
}

extern "C" fn skip_instruction(
    signal: i32,
    _: *mut libc::siginfo_t,
    context: *mut libc::ucontext_t,
) {
    WAS_REFUSED.set(signal == libc::SIGILL);
    // SAFETY: the system passes the interrupted thread's context.
    unsafe { (*context).uc_mcontext.pc += 4 };
}

/// It has a process of its own, for the sake of its signal handlers and of QEMU's options.
#[test]
fn each_mode_refuses_what_the_processor_refuses() {
    const VARIABLE: &str = "ARM64_TEST_MODES";
    let features = Target::host().features();
    if !features.contains(Feature::Sme) {
        return assert!(!features.contains(Feature::SmeFa64));
    }
    if env::var_os(VARIABLE).is_none() {
        let mut command = this_program();
        command.args(["--exact", thread::current().name().unwrap()]);
        if let Ok(model) = env::var("ARM64_TEST_CPU") {
            command.env("QEMU_CPU", format!("{model},sme_fa64=off"));
        }
        let output = command.env(VARIABLE, "1").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        return assert!(
            output.status.success() && text.contains("1 passed"),
            "{text}"
        );
    }
    assert!(env::var("ARM64_TEST_CPU").is_err() || !features.contains(Feature::SmeFa64));
    // SAFETY: the handler has this type, and only this test runs in the process.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (skip_instruction as *const () as usize, libc::SA_SIGINFO);
        for signal in [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS] {
            assert_eq!(libc::sigaction(signal, &action, ptr::null_mut()), 0);
        }
    }

    let (mut words, mut kinds, mut differences) = (Vec::new(), HashSet::new(), Vec::new());
    for row in rows(features.intersection(WITH_SME)) {
        for instruction in instructions(row).take(4).filter(is_of_vectors) {
            // The size of the elements makes no difference, but a lane may.
            let has_lane_0 = instruction.to_string().ends_with("[0]");
            let kind = (
                ptr::from_ref(row.form),
                instruction.requirement().to_string(),
                has_lane_0,
            );
            if !deviations::runs_in_any_mode(&instruction) && kinds.insert(kind) {
                words.push(instruction);
            }
        }
    }
    assert!(words.len() > 1000);
    for svcr in [0, STREAMING, ZA_ENABLED] {
        let mut runners = Runners::new(words.iter(), svcr);
        let length = request_length(VectorLength::DEFAULT_STREAMING, STREAMING);
        runners.set_length(length, STREAMING);
        if features.contains(Feature::Sve) {
            runners.set_length(request_length(length, 0), 0);
        }
        // An access is near address 0, or in the middle of a spare stack.
        let mut context = Context::new(length, svcr, &vec![0; MOST_BYTES]);
        context.set(Register::Sp, State::zero().sp);
        for (index, instruction) in words.iter().enumerate() {
            let kind = runners.simulate(index, &context).err().map(|it| it.kind());
            let is_refused = matches!(
                kind,
                Some(
                    FaultKind::ForbiddenInStreamingMode
                        | FaultKind::NeedsStreamingMode
                        | FaultKind::NeedsZa
                )
            );
            WAS_REFUSED.set(false);
            // SAFETY: the handler skips an instruction that faults.
            unsafe { runners.execute(index, &context) };
            if is_refused != WAS_REFUSED.get() {
                differences.push(format!("{instruction} with SVCR {svcr}: {kind:?}"));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// Whether it has to do with floats or vectors, and can run in a stub.
fn is_of_vectors(instruction: &Instruction) -> bool {
    let (effects, name) = (instruction.effects(), instruction.mnemonic().as_str());
    let is_base = |it| matches!(it, Register::X(_) | Register::Sp | Register::Flags);
    let is_scalable = instruction.word() >> 25 & 0b1111 == 0b0010;
    (is_scalable
        || !(effects.reads() | effects.writes())
            .into_iter()
            .all(is_base))
        && !matches!(name, "mrs" | "msr" | "smstart" | "smstop")
        && !uses_reserved_register(instruction)
        && instruction.target(0).is_none()
}
