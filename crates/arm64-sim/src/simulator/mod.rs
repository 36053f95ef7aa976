//! The simulator as its user sees it.

mod calls;
mod debug;
mod decoding;
mod hooks;
mod images;
mod linking;
#[cfg(feature = "linux")]
mod program;
#[cfg(feature = "gdb")]
mod remote;
mod run;
mod sharing;
mod svc;
mod traps;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arm64_asm::{Code, FeatureSet, Target};
use arm64_link::SymbolTable;

pub(crate) use calls::shared_function_address;
use debug::Debugging;
pub use debug::{Event, Step};
use hooks::Hooks;
pub use hooks::{HookContext, HookId, MemoryAccess};
use run::Position;
pub(crate) use sharing::HostFunctions;
use sharing::Sharing;

use crate::call::Callback;
use crate::cpu::Cpu;
use crate::fault_kind::Trap;
use crate::image::Image;
use crate::memory::{Memory, process};
use crate::threaded::Cache;
use crate::{Error, FaultKind, Options, Protection, Registers, semantics};

/// A simulated AArch64 processor with a stack, running one thread in user mode.
///
/// The code sees only the memory that it is given, so everything here is safe, unless the
/// simulator was made with [`sharing_memory`](Self::sharing_memory). It stays on the thread that
/// made it, so its closures need not be `Send`.
pub struct Simulator {
    cpu: Cpu,
    cache: Cache,
    /// The installed code, by its address.
    images: BTreeMap<u64, Arc<Image>>,
    symbols: SymbolTable<()>,
    /// Only a machine's simulator has this. Its code is the process's, unless the user placed it.
    sharing: Option<Sharing>,
    host_functions: Vec<Rc<Callback>>,
    svc_hook: Option<svc::SvcHook>,
    #[cfg(feature = "linux")]
    program: crate::linux::Loaded,
    debugging: Debugging,
    hooks: Hooks,
    position: Position,
    executed: u64,
    /// The value of `executed` at which the fuel runs out.
    limit: u64,
    last_trap: Option<crate::Trap>,
    /// The call that `start` began.
    started: Option<Box<calls::Call>>,
    /// Set while a host function or the debugger has the simulator, and in the calls that it makes.
    callback: Option<calls::ActiveCallback>,
}

impl Simulator {
    /// The features whose instructions are all simulated.
    pub const FEATURES: FeatureSet = semantics::FEATURES;

    /// SVE, SVE2 and those of their extensions whose instructions are all simulated. They are not
    /// among [`FEATURES`](Self::FEATURES), which no cargo feature changes.
    #[cfg(feature = "sve")]
    pub const SVE_FEATURES: FeatureSet = semantics::sve::FEATURES;

    /// The same for SME and SME2. [`SmeFa64`](arm64_asm::Feature::SmeFa64) is simulated too, but is
    /// left out so that streaming mode forbids what it does on most processors.
    #[cfg(feature = "sme")]
    pub const SME_FEATURES: FeatureSet = semantics::sme::FEATURES;

    /// A simulator with no memory but its stack, for a [`Target`] or [`Options`].
    ///
    /// # Panics
    ///
    /// If the host has no memory for the stack.
    pub fn new(options: impl Into<Options>) -> Self {
        // SAFETY: the memory is not shared.
        unsafe { Self::create(options.into(), false) }
    }

    /// A simulator in the host's address space: a Rust pointer is an address for the code, and
    /// Rust can read and write the stack and what [`install`](Self::install) and
    /// [`allocate`](Self::allocate) place. Instructions that it writes need a
    /// [`flush`](Self::flush), which no check can demand. A region at an address of your choice is
    /// for the code alone, and hides what the host has there.
    ///
    /// Only installed and mapped code can run. Addresses below 4 KiB and above 48 bits are faults.
    ///
    /// # Safety
    ///
    /// Every access by the code that it will run, and by [`read`](Self::read) and
    /// [`write`](Self::write), must be one that Rust could make through a raw pointer.
    ///
    /// # Panics
    ///
    /// If the host has no memory for the stack, or no addresses for 128 MiB of code.
    pub unsafe fn sharing_memory(options: impl Into<Options>) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::create(options.into(), true) }
    }

    /// # Safety
    ///
    /// With `is_shared`, as for [`sharing_memory`](Self::sharing_memory).
    unsafe fn create(mut options: Options, is_shared: bool) -> Self {
        options.is_shared = is_shared;
        // SAFETY: the caller's promise.
        let memory = unsafe { Memory::new(options.stack_size, is_shared) };
        let memory = memory.unwrap_or_else(|error| panic!("{error}"));
        let mut cpu = Cpu::new(options, memory);
        Self {
            cache: Cache::new(&mut cpu),
            cpu,
            images: BTreeMap::new(),
            symbols: SymbolTable::default(),
            sharing: None,
            host_functions: Vec::new(),
            svc_hook: None,
            #[cfg(feature = "linux")]
            program: Default::default(),
            debugging: Debugging::default(),
            hooks: Hooks::default(),
            position: Position::after(0),
            executed: 0,
            limit: u64::MAX,
            last_trap: None,
            started: None,
            callback: None,
        }
    }

    /// The simulated processor's features and platform.
    pub fn target(&self) -> Target {
        self.cpu.options.target
    }

    /// The registers.
    pub fn registers(&self) -> &Registers {
        &self.cpu.registers
    }

    /// The registers, to change them.
    ///
    /// One that is set here keeps its value from one call to the next, until the code, an argument
    /// or a host function overwrites it. [`Check::Signature`](crate::Check::Signature) lets the code
    /// read it.
    pub fn registers_mut(&mut self) -> &mut Registers {
        &mut self.cpu.registers
    }

    /// The addresses of the stack.
    pub fn stack(&self) -> Range<u64> {
        self.cpu.memory.stack()
    }

    /// Places `code`, to be read and executed, and gives its address.
    ///
    /// The first 128 MiB of code lie within a direct branch's reach of each other.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`], [`Error::Platform`], or [`Error::Relocation`] if it refers to an address
    /// that is out of reach, or has an import and so needs [`link`](Self::link).
    pub fn install(&mut self, code: &Code) -> Result<u64, Error> {
        if let Some(sharing) = &mut self.sharing {
            self.cpu.options.admit(code)?;
            return Ok(sharing.keep(process::install(code)?));
        }
        let address = (self.cpu.memory).allocate_code(code.bytes().len(), code.alignment())?;
        self.load(code, address)?;
        Ok(address)
    }

    /// Places `code` at `address`, in a new region with this protection.
    ///
    /// # Errors
    ///
    /// As for [`install`](Self::install) and [`map`](Self::map).
    pub fn install_at(
        &mut self,
        code: &Code,
        address: u64,
        protection: Protection,
    ) -> Result<(), Error> {
        (self.cpu.memory).map(address, code.bytes().len(), protection)?;
        self.load(code, address)
    }

    fn load(&mut self, code: &Code, address: u64) -> Result<(), Error> {
        let loaded = self.cpu.options.admit(code).and_then(|()| {
            Ok((self.cpu.memory).initialize(address, |bytes| code.relocate(bytes, address))?)
        });
        if let Err(error) = loaded {
            self.cpu.memory.unmap(address)?;
            return Err(error);
        }
        self.remember(code, address);
        Ok(())
    }

    /// Makes a region of `size` zeros at `address`, a multiple of 16.
    ///
    /// The simulator places nothing below 64 GiB itself, unless memory is shared. A region with
    /// [`Protection::None`] may have any size: only the pages that the host writes take memory.
    ///
    /// # Errors
    ///
    /// [`Error::BadRegion`], [`Error::Overlap`], [`Error::Empty`] or [`Error::OutOfMemory`].
    pub fn map(&mut self, address: u64, size: usize, protection: Protection) -> Result<(), Error> {
        match protection {
            Protection::None => self.cpu.memory.map_guard(address, size),
            _ => self.cpu.memory.map(address, size, protection),
        }
    }

    /// Makes a region that holds a copy of `bytes`, at a page boundary, and gives its address.
    ///
    /// Unless memory is shared, the bytes on both sides of it stay unmapped. Freed addresses are
    /// used again only after all others, and about 67 million regions can be live at once.
    ///
    /// # Errors
    ///
    /// [`Error::Empty`] or [`Error::OutOfMemory`].
    pub fn allocate(&mut self, bytes: &[u8], protection: Protection) -> Result<u64, Error> {
        let address = self.cpu.memory.allocate(bytes.len(), 4096, protection)?;
        (self.cpu.memory).initialize(address, |region| region.copy_from_slice(bytes));
        Ok(address)
    }

    /// Removes the region or the code that starts at `address`.
    ///
    /// # Errors
    ///
    /// [`Error::NoRegion`].
    pub fn unmap(&mut self, address: u64) -> Result<(), Error> {
        if let Some(sharing) = &mut self.sharing {
            if sharing.installed.remove(&address).is_some() || process::withdraw(address) {
                return Ok(());
            }
        }
        let range = self.cpu.memory.unmap(address)?;
        self.cache.invalidate(range);
        self.images.remove(&address);
        Ok(())
    }

    /// Fills `bytes` from the memory at `address`, whatever its protection.
    ///
    /// # Errors
    ///
    /// [`Error::Unmapped`].
    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<(), Error> {
        self.cpu.memory.copy_out(address, bytes).map_err(unmapped)
    }

    /// Writes `bytes` at `address`, whatever the protection. Instructions then need a
    /// [`flush`](Self::flush), as on a processor.
    ///
    /// # Errors
    ///
    /// [`Error::Unmapped`]. Nothing is written then.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Error> {
        self.cpu.memory.copy_in(address, bytes).map_err(unmapped)?;
        self.drop_changed_code();
        Ok(())
    }

    /// Makes the instructions that were written in `range` safe to run.
    pub fn flush(&mut self, range: Range<u64>) {
        // In shared memory they may have been written unnoticed.
        self.cache.invalidate(range.clone());
        self.cpu.memory.flush(range);
    }

    /// Lets so many more instructions run, in all calls together, before
    /// [`FaultKind::OutOfFuel`]. There is no limit at first, or with `None`.
    pub fn set_fuel(&mut self, instructions: Option<u64>) {
        self.limit = self
            .executed
            .saturating_add(instructions.unwrap_or(u64::MAX));
    }

    /// How many instructions have run. A host function counts as one.
    pub fn executed(&self) -> u64 {
        self.executed
    }
}

#[expect(clippy::boxed_local, reason = "it maps the error of a `Result`")]
fn unmapped(trap: Trap) -> Error {
    match *trap {
        FaultKind::Unmapped { address, .. } | FaultKind::Protected { address, .. } => {
            Error::Unmapped(address)
        }
        other => unreachable!("the host's accesses are not checked for {other}"),
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Simulator")
            .field("options", &self.cpu.options)
            .field("registers", &self.cpu.registers)
            .field("executed", &self.executed)
            .finish_non_exhaustive()
    }
}
