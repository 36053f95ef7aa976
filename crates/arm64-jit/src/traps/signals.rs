//! The signal handler of Linux and macOS.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{io, mem, ptr};

use arm64_asm::TrapKind;
use libc::{SIG_DFL, SIG_IGN, sigaction, siginfo_t};

use super::context::{Context, was_sent};
use super::{Cause, catch, untagged};
use crate::Error;

/// A signal that we handle, and what became of it before.
struct Signal {
    number: c_int,
    earlier: OnceLock<sigaction>,
    /// The earlier handler has given way to the default action.
    is_reset: AtomicBool,
}

static SIGNALS: [Signal; 4] = [
    Signal::new(libc::SIGSEGV),
    Signal::new(libc::SIGBUS),
    Signal::new(libc::SIGILL),
    Signal::new(libc::SIGTRAP),
];

pub(super) fn install_handler() -> Result<(), Error> {
    // Only macOS raises SIGBUS for a protected page.
    let is_needed = |signal: &&Signal| signal.number != libc::SIGBUS || cfg!(target_os = "macos");
    (SIGNALS.iter().filter(is_needed))
        .try_for_each(Signal::take_over)
        .map_err(Error::system("install a signal handler"))
}

unsafe extern "C" fn handle(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    // SAFETY: the system passes both, for this handler alone.
    if !unsafe { resume_trap(number, &*info, Context(&mut *context.cast())) } {
        if let Some(signal) = SIGNALS.iter().find(|signal| signal.number == number) {
            // SAFETY: these are the handler's arguments.
            unsafe { signal.pass_on(info, context) };
        }
    }
}

/// Says whether the signal was a trap.
fn resume_trap(number: c_int, info: &siginfo_t, mut context: Context) -> bool {
    let cause = match number {
        _ if was_sent(info) == Some(true) => return false,
        libc::SIGILL | libc::SIGTRAP => Cause::Instruction,
        _ if context.is_page_fault(info) => {
            // SAFETY: the signal of a page fault has an address.
            let address = untagged(unsafe { info.si_addr() }.addr());
            Cause::Access {
                address,
                is_overflow: TrapKind::of_stack_access(address, context.sp()).is_some(),
            }
        }
        _ => return false,
    };
    let resume = catch(context.pc(), cause);
    resume.map(|resume| context.jump(resume)).is_some()
}

impl Signal {
    const fn new(number: c_int) -> Self {
        Self {
            number,
            earlier: OnceLock::new(),
            is_reset: AtomicBool::new(false),
        }
    }

    /// Sets the signal's action if one is given, and returns the one that it had.
    fn swap_action(&self, new: Option<&sigaction>) -> io::Result<sigaction> {
        let mut old = default_action();
        // SAFETY: the pointers are null or to live values, and our handler is sound for any signal.
        match unsafe { libc::sigaction(self.number, new.map_or(ptr::null(), |it| it), &mut old) } {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }

    fn take_over(&self) -> io::Result<()> {
        // The handler may run on another thread at once, so the earlier action is stored first.
        let current = self.swap_action(None)?;
        let earlier = self.earlier.get_or_init(|| current);
        // With the earlier handler's mask and flags, it finds the same signals blocked as before.
        let mut ours = *earlier;
        ours.sa_sigaction = handle as unsafe extern "C" fn(_, _, _) as usize;
        ours.sa_flags &= libc::SA_NODEFER | libc::SA_RESTART;
        ours.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
        if earlier.sa_sigaction == SIG_IGN {
            // An ignored signal interrupts no system call.
            ours.sa_flags |= libc::SA_RESTART;
        }
        self.swap_action(Some(&ours)).map(drop)
    }

    /// Does what would have happened without our handler.
    ///
    /// # Safety
    ///
    /// The arguments must be those of a handler for this signal.
    unsafe fn pass_on(&self, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the caller's promise.
        let was_sent = was_sent(unsafe { &*info });
        let earlier = (self.earlier.get()).filter(|_| !self.is_reset.load(Ordering::Relaxed));
        let Some(earlier) = earlier.filter(|earlier| earlier.sa_sigaction != SIG_DFL) else {
            return self.end_process();
        };
        if earlier.sa_sigaction == SIG_IGN {
            // Linux lets no fault be ignored.
            if was_sent == Some(false) {
                self.end_process();
            }
            return;
        }
        if earlier.sa_flags & libc::SA_RESETHAND != 0 {
            self.is_reset.store(true, Ordering::Relaxed);
        }
        let handler = ptr::with_exposed_provenance::<()>(earlier.sa_sigaction);
        // SAFETY: the flag says which type the handler has, and the system would have called it.
        unsafe {
            if earlier.sa_flags & libc::SA_SIGINFO != 0 {
                type Handler = unsafe extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
                mem::transmute::<*const (), Handler>(handler)(self.number, info, context);
            } else {
                mem::transmute::<*const (), unsafe extern "C" fn(c_int)>(handler)(self.number);
            }
        }
        // Rust's handler sets the default action and returns, expecting the fault to come again.
        // A signal that was sent does not, and the process lives on and still needs our handler.
        let is_default = |action: sigaction| action.sa_sigaction == SIG_DFL;
        if was_sent != Some(false) && self.swap_action(None).is_ok_and(is_default) {
            self.is_reset.store(true, Ordering::Relaxed);
            self.take_over().ok();
        }
    }

    /// The default action. The signal is blocked until the handler returns, so a core dump has the
    /// registers of the fault.
    fn end_process(&self) {
        self.swap_action(Some(&default_action())).ok();
        // SAFETY: it takes any signal.
        unsafe { libc::raise(self.number) };
    }
}

fn default_action() -> sigaction {
    // SAFETY: zeros are `SIG_DFL`, an empty mask and no flags.
    unsafe { mem::zeroed() }
}
