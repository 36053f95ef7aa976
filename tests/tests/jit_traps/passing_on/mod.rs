//! What is no trap goes to the handler that was there before. Each test is a process of its own.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

use std::process::Output;

use arm64_tests::process::rerun_alone;
#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use super::*;

/// Runs this test again in a new process, where this calls `body` and exits.
fn in_child(body: impl FnOnce()) -> Output {
    rerun_alone().unwrap_or_else(|| {
        #[cfg(unix)]
        // SAFETY: the pointer is to a live value, for which zeros are valid.
        unsafe {
            libc::setrlimit(libc::RLIMIT_CORE, &std::mem::zeroed())
        };
        body();
        std::process::exit(SURVIVED)
    })
}

/// Exit codes: the body has returned, or the earlier handler has run.
const SURVIVED: i32 = 40;
const HANDLED: i32 = 41;

#[track_caller]
fn assert_exits(code: i32, body: impl FnOnce()) {
    let output = in_child(body);
    assert_eq!(output.status.code(), Some(code), "{output:?}");
}

/// Installs the handler, and shows that it works.
fn take_traps() {
    let machine = Machine::new();
    let memory = machine.reserve(PAGE).unwrap();
    for instruction in [
        load,
        |asm: &mut Assembler| asm.udf(0),
        |asm: &mut Assembler| asm.brk(0),
    ] {
        run(
            &machine,
            &install_site(&machine, instruction),
            memory.address(),
        )
        .unwrap_err();
    }
}

fn fault_in_rust() {
    let memory = GuardedMemory::reserve(PAGE).unwrap();
    // SAFETY: the process ends here.
    unsafe { memory.as_ptr().write_volatile(1) };
}

fn wild_pointer_at_a_site() {
    let machine = Machine::new();
    run(&machine, &install_site(&machine, load), 0x100).ok();
}

fn guarded_memory_without_a_site() {
    let machine = Machine::new();
    let function = install_site(&machine, |asm| {
        asm.ldr(XZR, SP.at(0));
        load(asm);
    });
    let memory = machine.reserve(PAGE).unwrap();
    run(&machine, &function, memory.address()).ok();
}

#[test]
fn a_fault_in_rust_reaches_the_earlier_handler() {
    system::assert_reaches_the_earlier_handler(fault_in_rust);
}

#[test]
fn a_wild_pointer_at_a_site_is_no_trap() {
    system::assert_reaches_the_earlier_handler(wild_pointer_at_a_site);
}

#[test]
fn guarded_memory_without_a_site_is_no_trap() {
    system::assert_reaches_the_earlier_handler(guarded_memory_without_a_site);
}

#[test]
fn rust_still_reports_its_own_stack_overflow() {
    #[expect(unconditional_recursion)]
    fn recurse(above: &[u8; 200]) {
        recurse(std::hint::black_box(&{ *above }));
        std::hint::black_box(above);
    }
    let output = in_child(|| {
        take_traps();
        recurse(&[0; 200]);
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(errors.contains("has overflowed its stack"), "{output:?}");
}
