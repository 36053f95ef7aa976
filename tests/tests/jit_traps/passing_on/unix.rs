//! Each disposition that a signal may have had.

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::{mem, ptr};

use libc::{SIG_DFL, SIG_IGN, SIGBUS, SIGILL, SIGSEGV, SIGTRAP, SIGUSR1};

use super::*;

/// What a guard page raises.
const GUARD_SIGNAL: c_int = if cfg!(target_os = "macos") {
    SIGBUS
} else {
    SIGSEGV
};

/// Sets an action that blocks SIGUSR1, and gives the earlier handler.
fn set_action(signal: c_int, handler: usize, flags: c_int) -> usize {
    // SAFETY: the pointers are to live values, and the flags fit the tests' handlers.
    unsafe {
        let [mut action, mut earlier]: [libc::sigaction; 2] = mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        libc::sigaddset(&mut action.sa_mask, SIGUSR1);
        assert_eq!(libc::sigaction(signal, &action, &mut earlier), 0);
        earlier.sa_sigaction
    }
}

/// To this thread of the test's own process.
fn send(signal: c_int) {
    // SAFETY: it takes any signal.
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

static CALLS: AtomicU32 = AtomicU32::new(0);

fn counting_handler() -> usize {
    extern "C" fn count(_: c_int) {
        CALLS.fetch_add(1, SeqCst);
    }
    count as extern "C" fn(_) as usize
}

#[track_caller]
fn assert_killed(signal: c_int, body: impl FnOnce()) {
    let output = in_child(body);
    assert_eq!(output.status.signal(), Some(signal), "{output:?}");
}

#[track_caller]
pub fn assert_reaches_the_earlier_handler(fault: fn()) {
    static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

    extern "C" fn earlier(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
        // SAFETY: the system passes the information, and the mask is a live value.
        unsafe {
            let mut mask = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask);
            let is_right = (*info).si_signo == signal
                && !context.is_null()
                && libc::sigismember(&mask, SIGUSR1) == 1;
            libc::_exit(if is_right && IS_EXPECTED.load(SeqCst) {
                HANDLED
            } else {
                1
            })
        }
    }
    assert_exits(HANDLED, || {
        for signal in [SIGSEGV, SIGBUS, SIGILL, SIGTRAP] {
            set_action(
                signal,
                earlier as extern "C" fn(_, _, _) as usize,
                libc::SA_SIGINFO,
            );
        }
        take_traps();
        IS_EXPECTED.store(true, SeqCst);
        fault();
    });
}

#[test]
fn a_misaligned_access_to_guarded_memory_is_no_trap() {
    assert_reaches_the_earlier_handler(|| {
        let machine = Machine::new();
        let function = install_site(&machine, |asm| asm.ldxr(X0, X0.at(0)));
        let memory = one_page(&machine);
        run(&machine, &function, memory.address() + 15).ok();
    });
}

#[test]
fn a_fault_in_rust_ends_the_process_through_rusts_handler() {
    assert_killed(GUARD_SIGNAL, || {
        take_traps();
        fault_in_rust();
    });
}

#[test]
fn the_default_action_ends_the_process_at_a_fault() {
    assert_killed(SIGILL, || {
        take_traps();
        // SAFETY: the process ends here.
        unsafe { std::arch::asm!("udf #0") };
    });
}

#[test]
fn the_default_action_ends_the_process_at_a_sent_signal() {
    assert_killed(SIGTRAP, || {
        take_traps();
        send(SIGTRAP);
    });
}

#[cfg(not(target_os = "macos"))]
#[test]
fn a_fault_cannot_be_ignored() {
    assert_killed(SIGSEGV, || {
        set_action(SIGSEGV, SIG_IGN, 0);
        take_traps();
        fault_in_rust();
    });
}

/// SIGSEGV has Rust's handler, which sets the default action and returns.
#[test]
fn traps_still_work_after_sent_signals_that_the_process_survives() {
    assert_exits(SURVIVED, || {
        set_action(SIGILL, SIG_IGN, 0);
        set_action(SIGTRAP, counting_handler(), 0);
        take_traps();
        [SIGILL, SIGTRAP, SIGTRAP, SIGSEGV]
            .into_iter()
            .for_each(send);
        take_traps();
        assert_eq!(CALLS.load(SeqCst), 2);
    });
}

#[test]
fn a_handler_for_one_signal_gets_only_one() {
    assert_killed(SIGTRAP, || {
        set_action(SIGTRAP, counting_handler(), libc::SA_RESETHAND);
        take_traps();
        send(SIGTRAP);
        assert_eq!(CALLS.load(SeqCst), 1);
        take_traps();
        send(SIGTRAP);
    });
}

#[test]
fn code_without_trap_sites_installs_no_handler() {
    assert_exits(SURVIVED, || {
        let machine = Machine::new();
        let function = machine
            .install(&assemble(machine.target(), |asm| asm.ret()))
            .unwrap();
        assert_eq!(run(&machine, &function, 1), Ok(1));
        assert_eq!(set_action(SIGILL, SIG_DFL, 0), SIG_DFL);
    });
}

/// The other thread is in the table of functions for most of its time, and the child lacks it.
#[cfg(target_os = "linux")]
#[test]
fn the_child_of_a_fork_installs_and_traps() {
    assert_exits(SURVIVED, || {
        take_traps();
        std::thread::spawn(|| {
            loop {
                std::hint::black_box(arm64_jit::locate(u64::MAX));
            }
        });
        for _ in 0..8 {
            // SAFETY: the other thread holds no lock, and the child never returns.
            unsafe {
                let (child, mut status) = (libc::fork(), -1);
                if child == 0 {
                    libc::alarm(60);
                    libc::_exit(std::panic::catch_unwind(take_traps).is_err().into());
                }
                assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
            }
        }
    });
}
