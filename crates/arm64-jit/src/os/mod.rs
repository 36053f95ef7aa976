//! What differs between operating systems. Each has a module with the same items:
//!
//! - `page_size()`;
//! - `synchronize_threads()`, which has every thread of the process discard the instructions that
//!   it has fetched, and says whether the system could;
//! - `Pages`, a reserved range of addresses that is always executable where it is committed. Its
//!   methods take offsets: `commit` and `release` whole pages, `make_private` before writing,
//!   `with_writable` to write, and `flush` afterwards.

mod lock;
#[cfg(any(target_os = "macos", test))]
mod write_switch;

use std::sync::atomic::{AtomicBool, Ordering};

cfg_if::cfg_if! {
    if #[cfg(any(target_os = "linux", target_os = "android"))] {
        mod linux;
        use linux as system;
    } else if #[cfg(target_os = "macos")] {
        mod macos;
        use macos as system;
    } else if #[cfg(windows)] {
        mod windows;
        use windows as system;
    } else {
        mod other;
        use other as system;
    }
}
#[cfg(any(target_os = "linux", target_os = "android", target_os = "macos"))]
pub(crate) mod posix;

#[cfg(all(feature = "perf", target_os = "linux"))]
pub(crate) use linux::segment::use_segments;
pub(crate) use lock::{Guard, Lock};
pub(crate) use system::{Pages, page_size};

/// Set once the system has turned out to be unable to synchronize other threads.
static THREADS_SYNCHRONIZE_THEMSELVES: AtomicBool = AtomicBool::new(false);

/// Follows the flush of new or changed instructions.
pub(crate) fn publish() {
    if !THREADS_SYNCHRONIZE_THEMSELVES.load(Ordering::Relaxed) && !system::synchronize_threads() {
        THREADS_SYNCHRONIZE_THEMSELVES.store(true, Ordering::Relaxed);
    }
}

/// Makes this thread see the code that other threads have installed or patched.
///
/// A processor may have fetched instructions before they were written, and a lock does not make it
/// fetch them again. On Linux and Windows the writer has the system interrupt the other threads,
/// and this is only a test of a flag. On macOS, on Android before 10, and where Linux lacks
/// `membarrier`, it is an `isb`.
///
/// [`Function::call`](crate::Function::call) does this itself. Call it before you enter another
/// thread's code through a raw address. Once code with trap sites has been installed, it also does
/// what `prepare_thread` does.
#[doc(alias = "isb")]
#[inline]
pub fn synchronize() {
    crate::traps::before_call();
    if THREADS_SYNCHRONIZE_THEMSELVES.load(Ordering::Relaxed) {
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a barrier changes no register and no memory.
        unsafe {
            std::arch::asm!("isb", options(nostack, preserves_flags))
        };
    }
}
