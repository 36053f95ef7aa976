//! What is simulated, and what is checked.

use arm64_asm::{Code, Feature, Platform, Target};

use crate::Error;
#[cfg(feature = "sve")]
use crate::VectorLength;

/// A rule that the simulator enforces, though an emulator, and often a processor, does not.
///
/// All but [`InnerCalls`](Self::InnerCalls) are on by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Check {
    /// `sp` is a multiple of 16 when it is the base of an access, and at a call of a host function.
    StackAlignment,
    /// Code that the host calls keeps `x19` to `x29`, `sp` and `d8` to `d15`.
    CalleeSaved,
    /// So does code that generated code calls. Many compilers have a convention of their own there.
    InnerCalls,
    /// Nothing uses a register or the flags that a host function was free to change. To save or
    /// move such a register is no use, but to use the copy is.
    CallerSaved,
    /// Code agrees with the types of the host's call and of host functions. Nothing uses one of
    /// `x0` to `x8` and `v0` to `v7` that was neither passed, set by hand nor written, not even as
    /// the result. The bits that the convention leaves undefined in a narrow value hold poison.
    Signature,
    /// Nothing reads the stack below `sp`, where a signal handler may write. Apple's platforms
    /// have a red zone of 128 bytes.
    BelowStackPointer,
    /// Nothing writes `x18`, if the simulator's or the code's platform reserves it.
    PlatformRegister,
    /// Code is installed only if it was made for the simulator's platform, as natively. Without
    /// this, arguments and the red zone still follow the simulator's platform.
    SamePlatform,
    /// An instruction that was overwritten is flushed before it runs.
    Flush,
    /// An indirect branch lands on a landing pad, if the target has [`Feature::Bti`].
    LandingPads,
    /// A failed authentication stops at once. Otherwise it gives a pointer that faults when used.
    Authentication,
    /// Nothing is stored between an exclusive load and its exclusive store. On some processors
    /// that makes the exclusive store fail every time.
    Exclusives,
    /// A `movprfx` is followed by an instruction that it may prefix.
    Prefix,
    /// Nothing uses a predicate, FFR or a Z register above its lowest 128 bits, if it has not been
    /// written since an `svc`.
    SystemCall,
    /// A function that calls other generated code restores `x30` before it returns. Otherwise it
    /// would return to itself for ever.
    ReturnAddress,
    /// Code returns to the host with streaming mode and ZA as it found them. It calls a host
    /// function with streaming mode off, and with ZA off unless `TPIDR2_EL0` is set.
    StreamingMode,
}

/// How to set up a [`Simulator`](crate::Simulator). A bare [`Target`] stands for its defaults.
///
/// ```
/// # use arm64_asm::Target;
/// # use arm64_sim::{Check, Options, Simulator};
/// let sim = Simulator::new(Options::new(Target::apple()).with(Check::InnerCalls));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub(crate) target: Target,
    pub(crate) stack_size: usize,
    pub(crate) host_stack_size: usize,
    #[cfg(feature = "sve")]
    pub(crate) vector_length: VectorLength,
    /// Whether the memory is the process's, and so other threads' too. The simulator sets it.
    pub(crate) is_shared: bool,
    #[cfg(feature = "sme")]
    pub(crate) streaming_vector_length: VectorLength,
    checks: u32,
}

impl Options {
    /// A processor with the features of `target` under its platform's conventions, a stack of
    /// 8 MiB, and the default checks.
    pub const fn new(target: Target) -> Self {
        Self {
            target,
            stack_size: 8 << 20,
            host_stack_size: 1 << 20,
            #[cfg(feature = "sve")]
            vector_length: VectorLength::DEFAULT,
            is_shared: false,
            #[cfg(feature = "sme")]
            streaming_vector_length: VectorLength::DEFAULT_STREAMING,
            checks: !(1 << Check::InnerCalls as u32),
        }
    }

    /// Sets the stack's size in bytes, which is rounded up to a multiple of 16.
    #[must_use]
    pub const fn stack_size(mut self, bytes: usize) -> Self {
        self.stack_size = bytes;
        self
    }

    /// Sets how many bytes of the host's stack nested calls may take, from the outermost host
    /// function on. A call beyond that is a [`HostStackOverflow`](crate::FaultKind).
    ///
    /// The default is 1 MiB, half of what Rust gives a thread. Host functions that switch to
    /// another stack need `usize::MAX`.
    #[must_use]
    pub const fn host_stack_size(mut self, bytes: usize) -> Self {
        self.host_stack_size = bytes;
        self
    }

    /// Sets the length of SVE's vectors. The default is 256 bits.
    #[cfg(feature = "sve")]
    #[must_use]
    pub const fn vector_length(mut self, length: VectorLength) -> Self {
        self.vector_length = length;
        self
    }

    /// Sets the length of the vectors in streaming mode, and of ZA's. The default is 512 bits.
    ///
    /// # Panics
    ///
    /// If it is no power of two.
    #[cfg(feature = "sme")]
    #[must_use]
    #[track_caller]
    pub const fn streaming_vector_length(mut self, length: VectorLength) -> Self {
        self.streaming_vector_length = length.for_streaming();
        self
    }

    /// Switches `check` on.
    #[must_use]
    pub const fn with(mut self, check: Check) -> Self {
        self.checks |= 1 << check as u32;
        self
    }

    /// Switches `check` off.
    #[must_use]
    pub const fn without(mut self, check: Check) -> Self {
        self.checks &= !(1 << check as u32);
        self
    }

    pub(crate) const fn checks(&self, check: Check) -> bool {
        self.checks >> check as u32 & 1 == 1
    }

    /// Fails if `code` must not be installed.
    pub(crate) fn admit(&self, code: &Code) -> Result<(), Error> {
        let (code, runner) = (code.platform(), self.target.platform());
        if code != runner && self.checks(Check::SamePlatform) {
            return Err(Error::Platform { code, runner });
        }
        Ok(())
    }

    pub(crate) const fn has(&self, feature: Feature) -> bool {
        self.target.features().contains(feature)
    }

    pub(crate) const fn guards_branches(&self) -> bool {
        self.has(Feature::Bti) && self.checks(Check::LandingPads)
    }

    /// How many bytes below sp the system leaves alone.
    pub(crate) const fn red_zone(&self) -> u64 {
        match self.target.platform() {
            Platform::Apple => 128,
            _ => 0,
        }
    }
}

impl From<Target> for Options {
    fn from(target: Target) -> Self {
        Self::new(target)
    }
}
