//! Sends a signal that the instruction raises to the exit, with all registers as they were.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use super::map::{ENTRY, EXIT, PAGE};

/// Enough for a signal frame with ZA.
const STACK_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signal {
    pub number: c_int,
    pub pc: u64,
    /// PSTATE.BTYPE, which tells how control came to `pc`.
    pub branch_type: u64,
}

static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static CAUGHT: Mutex<Option<Signal>> = Mutex::new(None);

/// Handles the signals from here on, on a stack of this thread's own, as sp has any value.
pub fn install() {
    let stack = libc::stack_t {
        ss_sp: vec![0_u8; STACK_BYTES].leak().as_mut_ptr().cast(),
        ss_flags: 0,
        ss_size: STACK_BYTES,
    };
    // SAFETY: the stack is never freed, zeros are a valid action, and the handler has the
    // signature that `SA_SIGINFO` asks for.
    unsafe {
        assert_eq!(libc::sigaltstack(&stack, ptr::null_mut()), 0);
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for number in [libc::SIGILL, libc::SIGSEGV, libc::SIGBUS, libc::SIGTRAP] {
            assert_eq!(libc::sigaction(number, &action, ptr::null_mut()), 0);
        }
    }
}

/// The signal that ended the trampoline which `run` calls, if one did.
pub fn catch(run: impl FnOnce()) -> Option<Signal> {
    IS_RUNNING.store(true, Ordering::SeqCst);
    run();
    IS_RUNNING.store(false, Ordering::SeqCst);
    CAUGHT.lock().unwrap().take()
}

extern "C" fn handle(number: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: with `SA_SIGINFO` the third argument is the interrupted context.
    let context = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext };
    if !IS_RUNNING.load(Ordering::SeqCst) || (ENTRY..ENTRY + PAGE).contains(&context.pc) {
        // The test itself has crashed. The instruction runs again, and ends the process.
        // SAFETY: the default action is always valid.
        unsafe { libc::signal(number, libc::SIG_DFL) };
        return;
    }
    // Nothing holds the lock while the trampoline runs.
    *CAUGHT.lock().unwrap() = Some(Signal {
        number,
        pc: mem::replace(&mut context.pc, EXIT),
        branch_type: context.pstate >> 10 & 3,
    });
}
