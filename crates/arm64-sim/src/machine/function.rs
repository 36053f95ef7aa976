//! Code that a machine has installed. Its methods are those of arm64-jit's type of the same name.

use std::{fmt, ptr};

use arm64_asm::LabelOffsets;
use arm64_asm::operand::Label;
use arm64_asm::{Code, Patch};

use super::{Simulated, native};
use crate::memory::process::{self, Installed};
use crate::{Arguments, Error, Fault, Value};

/// Installed code. It never moves, and dropping this frees it.
pub struct Function {
    address: u64,
    size: usize,
    labels: LabelOffsets,
    pub(super) home: Home,
}

static_assertions::assert_impl_all!(Function: Send, Sync);

pub(super) enum Home {
    Native(native::Function),
    Simulated(Installed, Simulated),
}

/// A place in installed code, which stays installed while this exists.
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    function: &'a Function,
    offset: usize,
}

impl Function {
    pub(super) fn new(code: &Code, home: Home) -> Self {
        let address = match &home {
            Home::Native(function) => function.address(),
            Home::Simulated(installed, _) => installed.address(),
        };
        Self {
            address,
            size: code.bytes().len(),
            labels: LabelOffsets::of(code),
            home,
        }
    }

    /// Calls the start of the code.
    ///
    /// # Errors
    ///
    /// As for [`Machine::call`](super::Machine::call).
    ///
    /// # Safety
    ///
    /// As for [`Machine::call`](super::Machine::call).
    #[inline]
    pub unsafe fn call<R: Value>(&self, arguments: impl Arguments) -> Result<R, Fault> {
        // SAFETY: the caller's promise.
        unsafe { self.start().call(arguments) }
    }

    /// The address of the first byte as a number, for other generated code to call or jump to.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The address of the first byte, to read through. It is valid until this is dropped.
    pub fn as_ptr(&self) -> *const u8 {
        self.start().as_ptr()
    }

    /// The code's size in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The address of `label` as a number, for other generated code to call or jump to.
    ///
    /// # Errors
    ///
    /// As for [`at`](Self::at).
    pub fn address_of(&self, label: Label) -> Result<u64, Error> {
        self.at(label).map(Entry::address)
    }

    /// Where `label` is, to call it.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownLabel`] unless the label was bound in this code.
    pub fn at(&self, label: Label) -> Result<Entry<'_>, Error> {
        self.at_offset(self.labels.get(label).ok_or(Error::UnknownLabel)?)
    }

    /// The place so many bytes into the code, such as that of a mark or a symbol.
    ///
    /// # Errors
    ///
    /// [`Error::OutsideCode`] if that is past the end.
    pub fn at_offset(&self, offset: usize) -> Result<Entry<'_>, Error> {
        let (function, size) = (self, self.size);
        if offset > size {
            return Err(Error::OutsideCode { offset, size });
        }
        Ok(Entry { function, offset })
    }

    /// Changes the patch points that were recorded under `tag`, also while the code is running.
    ///
    /// # Errors
    ///
    /// [`Error::Patch`], after which nothing has changed, or [`Error::Native`].
    ///
    /// # Safety
    ///
    /// What the callers of this code promised about it must stay true.
    pub unsafe fn patch(&self, tag: u64, patch: Patch) -> Result<(), Error> {
        match &self.home {
            // SAFETY: the caller's promise.
            Home::Native(function) => unsafe { function.patch(tag, patch) },
            Home::Simulated(..) => process::patch(self.address, tag, patch),
        }
    }

    #[inline]
    fn start(&self) -> Entry<'_> {
        Entry {
            function: self,
            offset: 0,
        }
    }
}

impl Entry<'_> {
    /// The address as a number, for other generated code to call or jump to.
    #[inline]
    pub fn address(self) -> u64 {
        self.function.address + self.offset as u64
    }

    /// The address, to read through. Only a machine may call it.
    pub fn as_ptr(self) -> *const u8 {
        ptr::with_exposed_provenance(self.address() as usize)
    }

    /// Calls the code here.
    ///
    /// # Errors
    ///
    /// As for [`Machine::call`](super::Machine::call).
    ///
    /// # Safety
    ///
    /// As for [`Machine::call`](super::Machine::call).
    #[inline]
    pub unsafe fn call<R: Value>(self, arguments: impl Arguments) -> Result<R, Fault> {
        let address = self.address();
        match &self.function.home {
            // SAFETY: the caller's promise.
            Home::Native(function) => unsafe { function.call(address, arguments) },
            Home::Simulated(_, simulated) => simulated.with(|sim| sim.call(address, arguments)),
        }
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function")
            .field("address", &format_args!("{:#x}", self.address))
            .field("size", &self.size)
            .finish()
    }
}
