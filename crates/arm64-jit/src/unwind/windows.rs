//! Registering function tables with Windows.

use std::ffi::c_void;
use std::{io, ptr};

use arm64_asm::Code;
use windows_sys::Win32::System::Diagnostics::Debug::{
    RtlAddGrowableFunctionTable, RtlDeleteGrowableFunctionTable,
};

use super::xdata::{self, Entry, FunctionTable};
use crate::Error;
use crate::layout::trailer_start;

#[derive(Default)]
pub(crate) struct Tables {
    table: FunctionTable,
    /// From the start of the code to the end of its records.
    size: usize,
}

impl Tables {
    pub fn new(code: &Code) -> Result<Self, Error> {
        let table = xdata::function_table(code)?;
        let size = trailer_start(code) + table.records.len();
        Ok(Self { table, size })
    }

    /// Entries refer to their records by a 32-bit distance from the code, so those follow it.
    pub fn trailer(&self) -> &[u8] {
        &self.table.records
    }

    pub fn register(self, code: *const u8) -> Result<Registration, Error> {
        let (entries, mut handle) = (self.table.entries, ptr::null_mut());
        if entries.is_empty() {
            return Ok(Registration::default());
        }
        let (count, start) = (entries.len() as u32, code.expose_provenance());
        let (table, end) = (entries.as_ptr().cast(), start + self.size);
        // SAFETY: the entries are sorted, have the system's layout, and stay until they are deleted.
        // Unlike `RtlAddFunctionTable`'s, this kind is also found by profilers.
        let status =
            unsafe { RtlAddGrowableFunctionTable(&mut handle, table, count, count, start, end) };
        if status != 0 {
            let cause = io::Error::other(format!("NTSTATUS {status:#010x}"));
            return Err(Error::system("register a function table")(cause));
        }
        Ok(Registration {
            handle: Some(handle),
            _entries: entries,
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Registration {
    handle: Option<*mut c_void>,
    _entries: Vec<Entry>,
}

// SAFETY: the handle belongs to the process, and is only used to delete the table.
unsafe impl Send for Registration {}
// SAFETY: as above.
unsafe impl Sync for Registration {}

impl Drop for Registration {
    fn drop(&mut self) {
        if let Some(handle) = self.handle {
            // SAFETY: it was added once.
            unsafe { RtlDeleteGrowableFunctionTable(handle) };
        }
    }
}
