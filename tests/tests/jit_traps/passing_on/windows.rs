//! A vectored handler that was there before.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use windows_sys::Win32::Foundation::STATUS_ACCESS_VIOLATION;
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_POINTERS,
};

use super::*;

#[track_caller]
pub fn assert_reaches_the_earlier_handler(fault: fn()) {
    static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

    unsafe extern "system" fn earlier(exception: *mut EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes the record.
        let code = unsafe { (*(*exception).ExceptionRecord).ExceptionCode };
        let is_right = code == STATUS_ACCESS_VIOLATION && IS_EXPECTED.load(SeqCst);
        std::process::exit(if is_right { HANDLED } else { 1 })
    }
    assert_exits(HANDLED, || {
        // SAFETY: the handler ends the process.
        unsafe { AddVectoredExceptionHandler(1, Some(earlier)) };
        take_traps();
        IS_EXPECTED.store(true, SeqCst);
        fault();
    });
}
