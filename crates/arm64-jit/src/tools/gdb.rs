//! The "JIT Compilation Interface" of GDB's manual, which LLDB has too.
//!
//! The debugger keeps a breakpoint in one function, and there reads a list of object files from
//! the process. It finds both by their names.

use std::cell::UnsafeCell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};

use arm64_asm::Code;
use arm64_object::code::for_debugger;

use crate::os::Lock;

static IS_STARTED: AtomicBool = AtomicBool::new(false);
/// Held while the descriptor or an entry in its list is used.
static LIST: Lock<()> = Lock::new(());

/// Shows GDB and LLDB the names, source lines and frames of code that is installed from now on.
///
/// A debugger that attaches later finds that code too. Each function costs about a kilobyte, and a
/// stop in the debugger while one is attached.
///
/// On macOS, LLDB looks for such code only after `settings set plugin.jit-loader.gdb.enable on`.
/// Give that command before the program starts, or put it in `~/.lldbinit`.
// `JITLoaderGDB::CreateInstance`, in LLDB's source, turns the loader off by default for Apple's
// targets. The program that is being debugged has no say in that.
pub fn start_gdb() {
    IS_STARTED.store(true, Ordering::Relaxed);
}

#[repr(u32)]
enum Action {
    None,
    Register,
    Unregister,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: Action,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    object_size: u64,
}

#[repr(transparent)]
struct Shared(UnsafeCell<Descriptor>);

// SAFETY: it is only used under `LIST`.
unsafe impl Sync for Shared {}

#[unsafe(export_name = "__jit_debug_descriptor")]
static DESCRIPTOR: Shared = Shared(UnsafeCell::new(Descriptor {
    version: 1,
    action: Action::None,
    relevant: ptr::null_mut(),
    first: ptr::null_mut(),
}));

#[unsafe(export_name = "__jit_debug_register_code")]
#[inline(never)]
extern "C" fn stop_for_debugger() {
    // Without this the compiler could drop the calls, and the stores that only a debugger reads.
    std::hint::black_box(DESCRIPTOR.0.get());
}

/// An object file that is in the list until this is dropped.
#[derive(Debug)]
pub(super) struct Registration {
    entry: NonNull<Entry>,
    _object: Vec<u8>,
}

// SAFETY: the entry is only used under `LIST`.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

pub(super) fn register(code: &Code, address: u64) -> Option<Registration> {
    if !IS_STARTED.load(Ordering::Relaxed) {
        return None;
    }
    let object = for_debugger(code, address);
    let entry = NonNull::from(Box::leak(Box::new(Entry {
        next: ptr::null_mut(),
        previous: ptr::null_mut(),
        object: object.as_ptr(),
        object_size: object.len() as u64,
    })));
    change_list(Action::Register, entry, |first| {
        let (entry, next) = (entry.as_ptr(), *first);
        // SAFETY: the new entry and those in the list are live, and the lock is held.
        unsafe {
            (*entry).next = next;
            if let Some(next) = next.as_mut() {
                next.previous = entry;
            }
        }
        *first = entry;
    });
    Some(Registration {
        entry,
        _object: object,
    })
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the entry and its neighbours are live, and the lock is held.
        change_list(Action::Unregister, self.entry, |first| unsafe {
            let Entry { next, previous, .. } = self.entry.read();
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => *first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
        });
        // SAFETY: it came from a `Box`, and is no longer in the list.
        drop(unsafe { Box::from_raw(self.entry.as_ptr()) });
    }
}

/// Has `relink` change the list, given its head, and tells the debugger.
fn change_list(action: Action, entry: NonNull<Entry>, relink: impl FnOnce(&mut *mut Entry)) {
    let (_held, descriptor) = (LIST.lock(), DESCRIPTOR.0.get());
    // SAFETY: the lock is held.
    unsafe {
        relink(&mut (*descriptor).first);
        ((*descriptor).action, (*descriptor).relevant) = (action, entry.as_ptr());
        stop_for_debugger();
        ((*descriptor).action, (*descriptor).relevant) = (Action::None, ptr::null_mut());
    }
}
