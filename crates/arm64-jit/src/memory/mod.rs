//! Executable memory that many functions share.

mod arena;
mod blocks;
mod holes;
mod shared;

use std::fmt;
use std::sync::Arc;

use arm64_asm::Code;
use arm64_cpu::{Feature, Host};
use arm64_link::Batch;

pub(crate) use arena::{Allocation, Arena};
pub(crate) use shared::in_shared_memory;
pub use shared::install;

use crate::os::Lock;
use crate::{Error, Function};

/// One range of addresses for code, in which every function is within `b` and `bl` of every other.
///
/// Functions are packed into shared pages and freed one at a time, from any thread. Clones share
/// the range, which is unmapped when they and all its functions are gone. [`install`] uses ranges
/// of this kind that belong to the whole process.
#[derive(Clone)]
pub struct CodeMemory {
    arena: Arc<Lock<Arena>>,
    unwinds: bool,
}

static_assertions::assert_impl_all!(CodeMemory: Send, Sync);

/// How a [`CodeMemory`] is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    capacity: usize,
    guarded: bool,
    unwinds: bool,
}

/// How much of a [`CodeMemory`] is taken, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The live functions, each with the trap that follows it, and rounded up to 16 bytes.
    pub used: usize,
    /// The pages that may have memory behind them.
    pub committed: usize,
    /// The whole range.
    pub capacity: usize,
}

impl Options {
    /// The largest capacity, no guard, and unwinding.
    pub const fn new() -> Self {
        Self {
            capacity: CodeMemory::MAX_CAPACITY,
            guarded: false,
            unwinds: true,
        }
    }

    /// Reserves so many bytes of addresses, rounded up to a multiple of 64 KiB and of the page
    /// size. Memory is only taken as code fills them.
    #[must_use]
    pub const fn capacity(mut self, bytes: usize) -> Self {
        self.capacity = bytes;
        self
    }

    /// Guards the pages with branch target identification, if the processor and the system have
    /// it. Every place that is called or jumped to through a register must then be a landing pad,
    /// such as `bti c`. That includes what [`Function::call`] calls.
    #[doc(alias = "BTI", alias = "PROT_BTI")]
    #[must_use]
    pub const fn guarded(mut self, guarded: bool) -> Self {
        self.guarded = guarded;
        self
    }

    /// Whether the code's unwind steps are registered, with the cargo feature `unwind`. Without
    /// them installing is quicker, and a panic that reaches generated code ends the process.
    #[must_use]
    pub const fn unwinding(mut self, unwinds: bool) -> Self {
        self.unwinds = unwinds;
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl CodeMemory {
    /// The largest capacity, 128 MiB: as far as `b` reaches.
    pub const MAX_CAPACITY: usize = Code::MAX_SIZE;

    /// Reserves a range of addresses.
    ///
    /// # Errors
    ///
    /// [`Error::Host`] unless this is AArch64, [`Error::Capacity`], or [`Error::System`] if the
    /// system denies executable memory.
    pub fn new(options: Options) -> Result<Self, Error> {
        if !(1..=Self::MAX_CAPACITY).contains(&options.capacity) {
            return Err(Error::Capacity(options.capacity));
        }
        Self::of_any_size(options)
    }

    fn of_any_size(options: Options) -> Result<Self, Error> {
        let has_bti = Host::get()?.features().contains(Feature::Bti);
        let arena = Arena::new(options.guarded(options.guarded && has_bti))?;
        Ok(Self {
            arena: Arc::new(Lock::new(arena)),
            unwinds: options.unwinds,
        })
    }

    /// Makes `code` executable here, for every thread.
    ///
    /// # Errors
    ///
    /// [`Error::Full`] if there is no room, and otherwise as for [`install`].
    pub fn install(&self, code: &Code) -> Result<Function, Error> {
        Function::install(code, &self.arena, self.unwinds)
    }

    pub(crate) fn install_all(&self, batch: &Batch<'_>) -> Result<Vec<Function>, Error> {
        Function::install_all(batch, &self.arena, self.unwinds)
    }

    /// How much is taken.
    pub fn usage(&self) -> Usage {
        self.arena.lock().usage()
    }

    /// Whether [`Options::guarded`] was asked for and took effect.
    pub fn is_guarded(&self) -> bool {
        self.arena.lock().is_guarded()
    }
}

impl fmt::Debug for CodeMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CodeMemory").field(&self.usage()).finish()
    }
}
