//! A stack for the signal handler, which cannot run on one that has overflowed.
//!
//! Rust gives its threads one only if it has installed its own handler: not in a library that
//! another language has loaded. Threads that C has started have none.

use std::cell::{Cell, OnceCell};
use std::{io, mem, ptr};

use crate::Error;
use crate::guarded::{GuardedMemory, Reservation};

/// Room for the largest signal frame, which has SME's 64 KiB of tiles, and for other handlers.
const SIZE: usize = 256 << 10;
const GUARD: usize = GuardedMemory::PAGE_SIZE;

thread_local! {
    static IS_PREPARED: Cell<bool> = const { Cell::new(false) };
    static STACK: OnceCell<SignalStack> = const { OnceCell::new() };
}

struct SignalStack(Reservation);

#[inline]
pub(super) fn prepare_thread() -> Result<(), Error> {
    if !IS_PREPARED.get() {
        provide().map_err(Error::system("give the thread a signal stack"))?;
        IS_PREPARED.set(true);
    }
    Ok(())
}

#[cold]
fn provide() -> io::Result<()> {
    if swap_stack(None)?.ss_flags & libc::SS_DISABLE == 0 {
        return Ok(());
    }
    let stack = SignalStack(Reservation::new(GUARD + SIZE)?);
    stack.0.make_accessible(GUARD..GUARD + SIZE)?;
    let description = stack.describe(0);
    // It is the thread's to free before the system learns of it.
    (STACK.try_with(|slot| slot.set(stack).ok()).ok().flatten())
        .ok_or_else(|| io::Error::other("the thread is ending"))?;
    swap_stack(Some(&description)).map(drop)
}

impl SignalStack {
    fn describe(&self, ss_flags: i32) -> libc::stack_t {
        libc::stack_t {
            ss_sp: self.0.at(GUARD).cast(),
            ss_flags,
            // macOS checks the size even of a stack that is being disabled.
            ss_size: SIZE,
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let disabled = self.describe(libc::SS_DISABLE);
        // Someone else may have given the thread another since.
        if swap_stack(None).is_ok_and(|current| current.ss_sp == disabled.ss_sp) {
            swap_stack(Some(&disabled)).ok();
        }
    }
}

/// Sets the thread's signal stack if one is given, and returns the one that it had.
fn swap_stack(new: Option<&libc::stack_t>) -> io::Result<libc::stack_t> {
    // SAFETY: zeros are a valid description, the pointers are null or to live values, and a
    // `SignalStack` is disabled before it is freed.
    unsafe {
        let mut old = mem::zeroed();
        match libc::sigaltstack(new.map_or(ptr::null(), |it| it), &mut old) {
            0 => Ok(old),
            _ => Err(io::Error::last_os_error()),
        }
    }
}
