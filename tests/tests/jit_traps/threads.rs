//! Traps while other threads install and free.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{env, thread};

use arm64_tests::property::effort;

use super::*;

const THREADS: u64 = 4;
const BATCH: u64 = 500;

/// `fn(address)`, which takes [`BATCH`] traps and counts them. `padding` moves its sites, so that
/// those of a function that had its address before would lead astray.
fn trapping_loop(target: Target, padding: u64) -> Code {
    let instructions: [fn(&mut Assembler); 4] = [
        |asm| asm.ldr(X2, X1.at(0)),
        |asm| asm.udf(1),
        |asm| asm.str(XZR, X1.at(8)),
        |asm| asm.brk(2),
    ];
    assemble(target, |asm| {
        let again = asm.label();
        asm.mov(X1, X0);
        asm.movz(X0, 0);
        asm.bind(again);
        for instruction in instructions {
            let trapped = asm.label();
            asm.trap_site(trapped);
            instruction(asm);
            (0..=padding).for_each(|_| asm.ret());
            asm.bind(trapped);
            asm.add(X0, X0, 1);
        }
        asm.cmp(X0, imm(BATCH));
        asm.b_cond(Cond::Lo, again);
        asm.ret();
    })
}

/// Simulated and under cross-test it takes a twentieth of them, times the effort.
#[test]
fn a_million_traps_on_four_threads_while_code_is_installed_and_freed() {
    let total = match Machine::new().is_native() && env::var_os("ARM64_TEST_RUNNER").is_none() {
        true => 1_000_000,
        false => 50_000 * u64::from(effort()),
    };
    let taken = AtomicU64::new(0);
    let trap = || {
        let machine = Machine::new();
        for round in 0..total / THREADS / BATCH {
            let memory = machine.reserve(PAGE).unwrap();
            let function = machine
                .install(&trapping_loop(machine.target(), round % 7))
                .unwrap();
            // SAFETY: it has this type.
            let count = unsafe { function.call::<u64>((memory.address(),)) }.unwrap();
            let last = machine.take_trap().unwrap();
            assert_eq!((count, last.kind()), (BATCH, TrapKind::Breakpoint(2)));
            assert_eq!(
                machine.locate(last.pc()).unwrap().function().start,
                function.address()
            );
            taken.fetch_add(count, SeqCst);
        }
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|_| scope.spawn(trap)));
        let (machine, mut live) = (Machine::new(), Vec::new());
        let code = trapping_loop(machine.target(), 3);
        while !threads.iter().all(|thread| thread.is_finished()) {
            live.push(machine.install(&code).unwrap());
            if live.len() == 100 {
                live.clear();
            }
            thread::yield_now();
        }
    });
    assert_eq!(taken.into_inner(), total);
}
