//! What Linux and macOS tell a signal handler about the thread that it has interrupted.

use libc::{siginfo_t, ucontext_t};

use super::BRANCH_TYPE;

/// The registers that the thread gets back when the handler returns.
pub(super) struct Context<'a>(pub &'a mut ucontext_t);

#[cfg(not(target_os = "macos"))]
impl Context<'_> {
    pub fn pc(&mut self) -> u64 {
        self.0.uc_mcontext.pc
    }

    pub fn sp(&mut self) -> u64 {
        self.0.uc_mcontext.sp
    }

    pub fn jump(&mut self, pc: u64) {
        self.0.uc_mcontext.pc = pc;
        self.0.uc_mcontext.pstate &= !u64::from(BRANCH_TYPE);
    }

    /// Whether a SIGSEGV or SIGBUS is for a page that is missing or protected. The others are for
    /// alignment, memory tags, truncated files and damaged memory.
    pub fn is_page_fault(&mut self, info: &siginfo_t) -> bool {
        const SEGV_MAPERR: i32 = 1;
        const SEGV_ACCERR: i32 = 2;
        info.si_signo == libc::SIGSEGV && matches!(info.si_code, SEGV_MAPERR | SEGV_ACCERR)
    }
}

/// After `<mach/arm/_structs.h>`. The pc is signed only in an arm64e process. There it matches no
/// trap site, and so is never set.
#[cfg(target_os = "macos")]
impl Context<'_> {
    fn state(&mut self) -> &mut libc::__darwin_mcontext64 {
        // SAFETY: the system points this at the rest of the signal's frame.
        unsafe { &mut *self.0.uc_mcontext }
    }

    pub fn pc(&mut self) -> u64 {
        self.state().__ss.__pc
    }

    pub fn sp(&mut self) -> u64 {
        self.state().__ss.__sp
    }

    pub fn jump(&mut self, pc: u64) {
        self.state().__ss.__pc = pc;
        self.state().__ss.__cpsr &= !BRANCH_TYPE;
    }

    /// Whether a SIGSEGV or SIGBUS is for a page that is missing or protected. A protected page and
    /// a misaligned access give the same signal and code, so this reads the exception's syndrome.
    pub fn is_page_fault(&mut self, _: &siginfo_t) -> bool {
        const DATA_ABORT: u32 = 0x24;
        let syndrome = self.state().__es.__esr;
        // The status codes below 16 are those of the page tables.
        syndrome >> 26 == DATA_ABORT && syndrome & 0x3f < 16
    }
}

/// Whether the signal came from `kill` or its kin, and not from an instruction.
///
/// It is `None` on macOS, which gives these signals a fault's code wherever they came from.
pub(super) fn was_sent(info: &siginfo_t) -> Option<bool> {
    cfg!(not(target_os = "macos")).then_some(info.si_code <= 0)
}
