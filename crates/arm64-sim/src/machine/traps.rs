//! Guarded memory, traps, and looking up addresses, natively and simulated.

use std::ptr;

use arm64_asm::{CallFrame, Location, Trap};
use arm64_jit::{GuardedMemory, MemoryError};

use super::{Engine, Machine};
use crate::semantics;

impl Machine {
    /// Reserves `size` bytes of [`GuardedMemory`], none of them accessible yet.
    ///
    /// Every machine of every thread can use it. An access to its guard is a trap at a trap site.
    /// Elsewhere it is a [`Fault`](crate::Fault) when simulated, and natively a crash.
    ///
    /// # Errors
    ///
    /// As for [`GuardedMemory::reserve`].
    pub fn reserve(&self, size: usize) -> Result<GuardedMemory, MemoryError> {
        GuardedMemory::reserve(size)
    }

    /// The last trap that code has taken on this thread, if there was one since this was last called.
    ///
    /// Call it after the code has returned, or from a host function that the site's label leads to.
    pub fn take_trap(&self) -> Option<Trap> {
        match &self.0 {
            Engine::Native(_) => arm64_jit::take_trap(),
            Engine::Simulated(simulated) => simulated.with(|sim| sim.take_trap()),
        }
    }

    /// The installed function that holds `pc`, with its symbol, marks and source position there.
    pub fn locate(&self, pc: u64) -> Option<Location> {
        match &self.0 {
            Engine::Native(_) => arm64_jit::locate(pc),
            Engine::Simulated(simulated) => simulated.with(|sim| sim.locate(pc)),
        }
    }

    /// The call in installed code that returns to `return_address`, which may be signed.
    pub fn locate_call(&self, return_address: u64) -> Option<Location> {
        self.locate(self.strip_signature(return_address).checked_sub(4)?)
    }

    /// `address` as a frame that signs its return address keeps it, if sp was `entry_sp` on entry.
    /// Without pointer authentication, that is `address` itself.
    pub fn sign_return_address(&self, address: u64, entry_sp: u64) -> u64 {
        match &self.0 {
            Engine::Native(_) => arm64_jit::sign_return_address(address, entry_sp),
            Engine::Simulated(_) => {
                semantics::sign_return_address(self.target(), address, entry_sp)
            }
        }
    }

    /// A return address without the signature that pointer authentication may have given it.
    pub fn strip_signature(&self, address: u64) -> u64 {
        match &self.0 {
            Engine::Native(_) => arm64_jit::strip_signature(address),
            Engine::Simulated(_) => semantics::strip_signature(address),
        }
    }

    /// The installed functions that led to the one whose `x29` is `frame_pointer`, its caller first.
    ///
    /// It ends at the host's call, or at a null frame pointer.
    ///
    /// # Safety
    ///
    /// Unless it is null, `frame_pointer` must be the address of a frame record, and so must `x29`
    /// in each of those functions. They must not return while the iterator is in use.
    #[doc(alias = "backtrace")]
    pub unsafe fn call_frames(&self, frame_pointer: u64) -> impl Iterator<Item = CallFrame> {
        let read = |record: u64| {
            let record = ptr::with_exposed_provenance::<[u64; 2]>(record as usize);
            // SAFETY: the caller's promise. A machine's stack is the host's memory.
            let [caller, return_address] = unsafe { record.read_unaligned() };
            [caller, self.strip_signature(return_address)]
        };
        CallFrame::walk(frame_pointer, read, |pc| self.locate(pc))
    }
}
