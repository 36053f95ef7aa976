//! Turning a fault at a trap site into a jump to the site's label.
//!
//! Each system has a module with `install_handler`, whose handler asks [`catch`] and sets the pc,
//! and `prepare_thread`. The handler takes no lock and allocates nothing. It stays for the rest of
//! the process, since a later handler may pass faults on to it.

// Where no code can run, nothing calls `catch`.
#![cfg_attr(
    not(all(
        target_arch = "aarch64",
        any(
            target_os = "linux",
            target_os = "android",
            target_os = "macos",
            windows
        )
    )),
    allow(dead_code)
)]

cfg_if::cfg_if! {
    if #[cfg(all(
        target_arch = "aarch64",
        any(target_os = "linux", target_os = "android", target_os = "macos")
    ))] {
        mod context;
        mod signal_stack;
        mod signals;
        use signal_stack::prepare_thread as prepare_stack;
        use signals::install_handler;
    } else if #[cfg(all(target_arch = "aarch64", windows))] {
        mod windows;
        use windows::{install_handler, prepare_thread as prepare_stack};
    } else {
        fn install_handler() -> Result<(), Error> {
            Ok(())
        }
        use install_handler as prepare_stack;
    }
}

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use arm64_asm::{Code, Trap, TrapKind};

use crate::os::Lock;
use crate::{Error, GuardedMemory, lookup};

static HAS_HANDLER: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// It is constant and has no destructor, so that the handler can use it.
    static LAST_TRAP: Cell<Option<Trap>> = const { Cell::new(None) };
}

/// Makes ready for the trap sites of `code`, if it has any.
pub(crate) fn admit(code: &Code) -> Result<(), Error> {
    static INSTALLING: Lock<()> = Lock::new(());

    if code.trap_sites().is_empty() {
        return Ok(());
    }
    for offset in code.trap_sites().iter().map(|site| site.offset()) {
        let word = (code.bytes()[offset..].first_chunk()).map(|&word| u32::from_le_bytes(word));
        let kind = word.and_then(TrapKind::of_instruction);
        if let Some(kind) = kind.filter(|kind| !kind.is_catchable_on(code.platform())) {
            return Err(Error::UncatchableTrap { offset, kind });
        }
    }
    if !HAS_HANDLER.load(Ordering::Acquire) {
        let _installing = INSTALLING.lock();
        if !HAS_HANDLER.load(Ordering::Acquire) {
            install_handler()?;
            HAS_HANDLER.store(true, Ordering::Release);
        }
    }
    prepare_thread()
}

/// Makes this thread able to catch the overflow of its stack.
///
/// On Linux and macOS it gives the thread an alternate signal stack, unless it has one. On Windows
/// it keeps 32 KiB of the stack for handlers, and puts back the guard page that an earlier overflow
/// has used up.
///
/// [`Function::call`](crate::Function::call) and [`synchronize`](crate::synchronize) do this
/// themselves once code with trap sites has been installed. Call it if another thread may install
/// the first such code during the call, or to see the error.
///
/// # Errors
///
/// [`Error::System`].
#[doc(alias = "sigaltstack", alias = "_resetstkoflw")]
pub fn prepare_thread() -> Result<(), Error> {
    // Some systems allocate a thread's variables at their first use, which must not be the handler's.
    LAST_TRAP.set(LAST_TRAP.get());
    prepare_stack()
}

/// [`prepare_thread`], if there is any code with trap sites.
#[inline]
pub(crate) fn before_call() {
    if HAS_HANDLER.load(Ordering::Relaxed) {
        // A call cannot fail. Unprepared, the thread still catches every trap but an overflow,
        // which ends the process as in Rust code.
        prepare_thread().ok();
    }
}

/// The last trap that this thread has taken, if it has taken one since this was last called.
///
/// Call it after the code has returned, or from a host function that the site's label leads to.
pub fn take_trap() -> Option<Trap> {
    LAST_TRAP.take()
}

/// What the system says about a fault.
#[derive(Clone, Copy)]
enum Cause {
    /// The instruction cannot be executed, or is a breakpoint.
    Instruction,
    /// There is no accessible memory at the address, which has no tag.
    Access { address: u64, is_overflow: bool },
}

/// If the fault at `pc` is a trap, records it and gives the address to go on at.
fn catch(pc: u64, cause: Cause) -> Option<u64> {
    let resume = lookup::resume_address(pc)?;
    let kind = match cause {
        // The word tells more than the systems do: Windows takes most `brk`s for illegal.
        Cause::Instruction => {
            // SAFETY: a trap site is an instruction of installed code, which this thread is in.
            let word = unsafe { ptr::with_exposed_provenance::<u32>(pc as usize).read() };
            TrapKind::of_instruction(word)?
        }
        Cause::Access {
            address,
            is_overflow,
        } => {
            if GuardedMemory::any_holds(address) {
                TrapKind::OutOfBounds { address }
            } else if is_overflow {
                TrapKind::StackOverflow { address }
            } else {
                return None;
            }
        }
    };
    LAST_TRAP.set(Some(Trap::new(pc, kind)));
    Some(resume)
}

/// Loads and stores ignore an address's top byte, and only some systems clear it for the handler.
fn untagged(address: usize) -> u64 {
    (address as u64) << 8 >> 8
}

/// PSTATE.BTYPE. If a fault came just after an indirect branch, the saved state still demands a
/// landing pad, which the site's label is not.
const BRANCH_TYPE: u32 = 0b11 << 10;
