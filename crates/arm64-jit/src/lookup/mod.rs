//! From any address to the installed function that holds it.

mod table;

use std::ptr;
use std::sync::Arc;

use arm64_asm::{CallFrame, Code, CodeMap, Location};

pub(crate) use table::Table;

use crate::{Error, traps};

static FUNCTIONS: Table<Arc<CodeMap>> = Table::new();

/// Keeps a function in the table. It must be dropped before the addresses are used again.
#[derive(Debug)]
pub(crate) struct Registration {
    start: u64,
}

impl Registration {
    /// It takes a [`Lock`](crate::os::Lock), so the caller must hold none.
    pub fn new(code: &Code, start: u64) -> Result<Self, Error> {
        traps::admit(code)?;
        watch_forks();
        FUNCTIONS.set(start, Some(CodeMap::of(code)));
        Ok(Self { start })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        FUNCTIONS.set(self.start, None);
    }
}

/// Comes before the first change of a table. In the child of a `fork`, a writer would otherwise
/// wait for ever for readers whose threads are gone.
pub(crate) fn watch_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            // SAFETY: this is the only thread, and it is in `fork`.
            unsafe {
                FUNCTIONS.forget_readers();
                crate::guarded::MEMORIES.forget_readers();
            }
        }
        static WATCHING: std::sync::Once = std::sync::Once::new();
        WATCHING.call_once(|| {
            // SAFETY: the handler only stores to atomics.
            let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            assert_eq!(status, 0, "out of memory");
        });
    }
}

/// Asks `question` of the last function that starts at or before `pc`, with its start.
fn ask<T>(pc: u64, question: impl FnOnce(u64, &Arc<CodeMap>) -> Option<T>) -> Option<T> {
    FUNCTIONS.read(|functions| {
        let (&start, map) = functions.range(..=pc).next_back()?;
        question(start, map)
    })
}

/// Where the code goes on, if `pc` is a trap site. A signal handler may call this.
pub(crate) fn resume_address(pc: u64) -> Option<u64> {
    ask(pc, |start, map| {
        Some(start + map.resume_offset(usize::try_from(pc - start).ok()?)? as u64)
    })
}

/// The installed function that holds `pc`, with its symbol, marks and source position there.
///
/// It takes no lock, and a time that is logarithmic in the number of functions.
pub fn locate(pc: u64) -> Option<Location> {
    ask(pc, |start, map| map.locate(start, pc))
}

/// The call in installed code that returns to `return_address`, which may be signed.
pub fn locate_call(return_address: u64) -> Option<Location> {
    locate(strip_signature(return_address).checked_sub(4)?)
}

/// The installed functions that led to the one whose `x29` is `frame_pointer`, its caller first.
///
/// It ends at the first return address that is not in installed code, or at a null frame pointer.
///
/// # Safety
///
/// Unless it is null, `frame_pointer` must be the address of a frame record, and so must `x29` in
/// each of those functions. They must not return while the iterator is in use.
#[doc(alias = "backtrace")]
pub unsafe fn call_frames(frame_pointer: u64) -> impl Iterator<Item = CallFrame> {
    let read = |record: u64| {
        let record = ptr::with_exposed_provenance::<[u64; 2]>(record as usize);
        // SAFETY: the caller's promise.
        let [caller, return_address] = unsafe { record.read_unaligned() };
        [caller, strip_signature(return_address)]
    };
    CallFrame::walk(frame_pointer, read, locate)
}

/// A return address without the signature that pointer authentication may have given it.
#[doc(alias = "xpaclri")]
pub fn strip_signature(address: u64) -> u64 {
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "aarch64")] {
            let stripped;
            // SAFETY: this is `xpaclri`, which changes only x30, and is a `nop` before ARMv8.3.
            unsafe {
                std::arch::asm!(
                    "hint #7",
                    inout("x30") address => stripped,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            stripped
        } else {
            address
        }
    }
}

/// `address` as a frame that signs its return address keeps it, if sp was `entry_sp` on entry. The
/// key is B on Windows, and otherwise A. Without pointer authentication, that is `address` itself.
#[doc(alias = "pacia1716", alias = "paciasp")]
pub fn sign_return_address(address: u64, entry_sp: u64) -> u64 {
    cfg_if::cfg_if! {
        if #[cfg(target_arch = "aarch64")] {
            let signed;
            // SAFETY: this is `pacib1716` or `pacia1716`, which changes only x17, and is a `nop`
            // before ARMv8.3.
            unsafe {
                std::arch::asm!(
                    "hint #{number}",
                    number = const if cfg!(windows) { 10 } else { 8 },
                    inout("x17") address => signed,
                    in("x16") entry_sp,
                    options(nomem, nostack, preserves_flags),
                );
            }
            signed
        } else {
            let _ = entry_sp;
            address
        }
    }
}
