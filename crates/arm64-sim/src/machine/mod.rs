//! One way to run code on every host: natively where that is possible, and otherwise simulated.

cfg_if::cfg_if! {
    if #[cfg(all(feature = "native", target_arch = "aarch64"))] {
        mod image;
        mod native;
    } else {
        #[path = "no_native.rs"]
        mod native;
    }
}
mod function;
mod host_functions;
mod link;
mod simulated;
#[cfg(feature = "traps")]
mod traps;
mod turn;

use std::fmt;

use arm64_asm::abi::Signature;
use arm64_asm::{Code, Feature, Platform, Target};

use function::Home;
pub use function::{Entry, Function};
pub use link::{Linked, Linker, Loader};
use native::Native;
use simulated::Simulated;

use crate::call::Request;
use crate::fault::CodeLocation;
use crate::fault_kind::Trap;
use crate::memory::process;
use crate::{Arguments, Check, Error, ExternFunction, Fault, Options, Simulator, Value};

/// Runs code in this process's memory: on the processor if that is an AArch64 one and the cargo
/// feature `native` is on, and otherwise on a [`Simulator`].
///
/// Either way pointers are the host's, so Rust and the code can read and write each other's data
/// and stack frames. A clone is a handle to the same machine.
///
/// Threads may share a machine, or each have their own. Code and host functions belong to the whole
/// process: what one machine has installed, any other of the same kind, native or simulated, can
/// run. A simulated machine has one simulator for each thread that uses it, with its own stack,
/// registers, fuel and debugging tools.
#[derive(Clone)]
pub struct Machine(Engine);

static_assertions::assert_impl_all!(Machine: Send, Sync);

#[derive(Clone)]
enum Engine {
    Native(Native),
    Simulated(Simulated),
}

impl Machine {
    /// The processor if possible, and otherwise a simulator with every feature that it has but
    /// LSE2, without which misaligned atomics are caught and pairs are faster.
    ///
    /// Landing pads are not enforced in either case.
    pub fn new() -> Self {
        let target = Target::new(Platform::HOST, Simulator::FEATURES).without(Feature::Lse2);
        match Native::new() {
            Some(native) => Self(Engine::Native(native)),
            None => Self::simulated(Options::new(target).without(Check::LandingPads)),
        }
    }

    /// A simulator for this [`Target`] or these [`Options`], on any host.
    ///
    /// # Panics
    ///
    /// As for [`Simulator::sharing_memory`].
    pub fn simulated(options: impl Into<Options>) -> Self {
        Self(Engine::Simulated(Simulated::new(options.into())))
    }

    /// Whether code runs on the processor.
    pub fn is_native(&self) -> bool {
        matches!(self.0, Engine::Native(_))
    }

    /// What to assemble code for.
    pub fn target(&self) -> Target {
        match &self.0 {
            Engine::Native(_) => Target::host(),
            Engine::Simulated(simulated) => simulated.options().target,
        }
    }

    /// Makes `code` executable.
    ///
    /// # Errors
    ///
    /// As for [`Simulator::install`], or [`Error::Native`].
    pub fn install(&self, code: &Code) -> Result<Function, Error> {
        let home = match &self.0 {
            Engine::Native(native) => Home::Native(native.install(code)?),
            Engine::Simulated(simulated) => {
                simulated.options().admit(code)?;
                Home::Simulated(process::install(code)?, simulated.clone())
            }
        };
        Ok(Function::new(code, home))
    }

    /// The address at which code calls `function`. The same function gets the same address again.
    ///
    /// The function may use this machine, to compile more code or to call back in. A panic in an
    /// `extern "C-unwind"` function passes through the code to its caller, natively only if the
    /// code's frames have unwind steps.
    ///
    /// It does not compile, on any host, if [rustc passes one of the function's
    /// types](crate::CType::rustc_agrees_on) otherwise than C does:
    ///
    /// ```compile_fail,E0080
    /// # use arm64_sim::{Machine, Vector128, c_struct};
    /// c_struct! { struct Matrix { rows: [Vector128; 4] } }
    /// extern "C" fn show(_: Matrix) {}
    /// Machine::new().host_function(show as extern "C" fn(_));
    /// ```
    pub fn host_function(&self, function: impl ExternFunction + 'static) -> u64 {
        match &self.0 {
            Engine::Native(_) => function.address(),
            Engine::Simulated(_) => host_functions::address_of(function),
        }
    }

    /// Calls the code at `address` as an `extern "C-unwind" fn(arguments...) -> R`.
    ///
    /// # Errors
    ///
    /// A [`Fault`] of the code, only when simulated. Natively the same code crashes or misbehaves.
    ///
    /// # Safety
    ///
    /// The address must be in live code of a machine of this kind, native or simulated. The code
    /// there must follow the C convention for exactly these types, and do nothing that a Rust
    /// function must not.
    #[inline]
    pub unsafe fn call<R: Value>(
        &self,
        address: u64,
        arguments: impl Arguments,
    ) -> Result<R, Fault> {
        match &self.0 {
            // SAFETY: the caller's promise.
            Engine::Native(native) => unsafe { native.call(address, arguments) },
            Engine::Simulated(simulated) => simulated.with(|sim| sim.call(address, arguments)),
        }
    }

    /// As [`call`](Self::call), for a variadic function; see [`Simulator::call_variadic`].
    ///
    /// # Errors
    ///
    /// A [`Fault`]. Natively the only one is [`NoCodeMemory`](crate::FaultKind::NoCodeMemory).
    ///
    /// # Safety
    ///
    /// As for [`call`](Self::call).
    pub unsafe fn call_variadic<R: Value>(
        &self,
        address: u64,
        named: impl Arguments,
        variadic: impl Arguments,
    ) -> Result<R, Fault> {
        let request = Request::variadic(named, variadic, R::TYPE);
        // SAFETY: the caller's promise.
        Ok(R::from_bytes(&unsafe {
            self.call_with(address, &request)
        }?))
    }

    /// As [`call`](Self::call), for a signature that is known only at run time; see
    /// [`Simulator::call_dynamic`].
    ///
    /// # Errors
    ///
    /// As for [`call_variadic`](Self::call_variadic), or the arguments do not fit the signature.
    ///
    /// # Safety
    ///
    /// As for [`call`](Self::call).
    pub unsafe fn call_dynamic(
        &self,
        address: u64,
        signature: &Signature,
        arguments: &[&[u8]],
    ) -> Result<Vec<u8>, Fault> {
        let request = Request::dynamic(signature, arguments).map_err(before_call(address))?;
        // SAFETY: the caller's promise.
        unsafe { self.call_with(address, &request) }
    }

    /// # Safety
    ///
    /// As for [`call`](Self::call).
    unsafe fn call_with(&self, address: u64, request: &Request) -> Result<Vec<u8>, Fault> {
        match &self.0 {
            // SAFETY: the caller's promise.
            Engine::Native(native) => unsafe { native.call_with(address, request) },
            Engine::Simulated(simulated) => simulated.with(|sim| sim.call_with(address, request)),
        }
    }

    /// Runs `action` on this thread's simulator, if there is one: to set fuel, breakpoints or a
    /// trace.
    ///
    /// # Safety
    ///
    /// As for [`Simulator::sharing_memory`]: the simulator's safe methods can reach any memory.
    ///
    /// # Panics
    ///
    /// If `action`, a tracer or a debugger uses the machine. Only its host functions may.
    pub unsafe fn with_simulator<T>(&self, action: impl FnOnce(&mut Simulator) -> T) -> Option<T> {
        match &self.0 {
            Engine::Native(_) => None,
            Engine::Simulated(simulated) => Some(simulated.with(action)),
        }
    }
}

/// Makes the fault of a call to `pc` that could not begin, and so has no registers to show.
fn before_call(pc: u64) -> impl Fn(Trap) -> Fault {
    move |kind| {
        let (word, symbol, source) = (None, None, None);
        let location = CodeLocation {
            pc,
            word,
            symbol,
            source,
        };
        Fault::without_registers(*kind, location)
    }
}

impl Default for Machine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine")
            .field("is_native", &self.is_native())
            .field("target", &self.target())
            .finish()
    }
}
