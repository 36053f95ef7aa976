//! The vectored exception handler of Windows.

use std::cell::Cell;
use std::ffi::c_int;
use std::io;

use windows_sys::Win32::Foundation::{
    STATUS_ACCESS_VIOLATION, STATUS_ASSERTION_FAILURE, STATUS_BREAKPOINT,
    STATUS_ILLEGAL_INSTRUCTION, STATUS_INTEGER_DIVIDE_BY_ZERO, STATUS_STACK_OVERFLOW,
};
use windows_sys::Win32::System::Diagnostics::Debug::{
    AddVectoredExceptionHandler, EXCEPTION_CONTINUE_EXECUTION, EXCEPTION_CONTINUE_SEARCH,
    EXCEPTION_POINTERS,
};
use windows_sys::Win32::System::Threading::SetThreadStackGuarantee;

use super::{BRANCH_TYPE, Cause, catch, untagged};
use crate::Error;

unsafe extern "C" {
    /// From the C runtime. It returns zero if it fails.
    fn _resetstkoflw() -> c_int;
}

/// What is kept below the guard page for the handlers. The default is too little for an
/// unoptimised one.
const HANDLER_STACK: u32 = 32 << 10;

thread_local! {
    /// An overflow clears this: the system reports only one, as it uses up the guard page.
    static IS_PREPARED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn install_handler() -> Result<(), Error> {
    // It goes first, or Rust's handler would report each overflow that we catch.
    // SAFETY: the handler is sound for any exception.
    match unsafe { AddVectoredExceptionHandler(1, Some(handle)) }.is_null() {
        true => Err(Error::last_system("install an exception handler")),
        false => Ok(()),
    }
}

#[inline]
pub(super) fn prepare_thread() -> Result<(), Error> {
    match IS_PREPARED.get() {
        true => Ok(()),
        false => place_guard_page(),
    }
}

#[cold]
fn place_guard_page() -> Result<(), Error> {
    let mut bytes = HANDLER_STACK;
    // SAFETY: the pointer is to a live value. A larger guarantee stays as it is.
    if unsafe { SetThreadStackGuarantee(&mut bytes) } == 0 {
        return Err(Error::last_system("keep stack for the exception handler"));
    }
    // This is also for the first time, as Wine honours the guarantee only once the guard has moved.
    // SAFETY: it puts a guard page below sp, and no handler is running.
    if unsafe { _resetstkoflw() } == 0 {
        let cause = io::Error::other("too little of the stack is free");
        return Err(Error::system("restore the stack's guard page")(cause));
    }
    IS_PREPARED.set(true);
    Ok(())
}

unsafe extern "system" fn handle(exception: *mut EXCEPTION_POINTERS) -> i32 {
    // SAFETY: the system passes both records, to one handler at a time.
    let (record, context) = unsafe {
        (
            &*(*exception).ExceptionRecord,
            &mut *(*exception).ContextRecord,
        )
    };
    // The stack grows through its guard page, so an access violation near sp is no overflow: the
    // code has stepped over that page.
    let is_overflow = record.ExceptionCode == STATUS_STACK_OVERFLOW;
    let cause = match record.ExceptionCode {
        STATUS_ACCESS_VIOLATION | STATUS_STACK_OVERFLOW => Cause::Access {
            address: match record.NumberParameters {
                2.. => untagged(record.ExceptionInformation[1]),
                _ => context.Sp,
            },
            is_overflow,
        },
        // These are `brk` with 0xf000, 0xf001 and 0xf004, and `udf` or any other `brk`.
        STATUS_BREAKPOINT
        | STATUS_ASSERTION_FAILURE
        | STATUS_INTEGER_DIVIDE_BY_ZERO
        | STATUS_ILLEGAL_INSTRUCTION => Cause::Instruction,
        _ => return EXCEPTION_CONTINUE_SEARCH,
    };
    let Some(resume) = catch(record.ExceptionAddress.addr() as u64, cause) else {
        return EXCEPTION_CONTINUE_SEARCH;
    };
    if is_overflow {
        IS_PREPARED.set(false);
    }
    context.Pc = resume;
    context.Cpsr &= !BRANCH_TYPE;
    EXCEPTION_CONTINUE_EXECUTION
}
