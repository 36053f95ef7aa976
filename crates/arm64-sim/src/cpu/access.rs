//! Memory as instructions see it: with permissions, watchpoints and the check of the stack.

use std::sync::atomic::{Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use arm64_asm::Feature;

use super::{Cpu, Mask};
use crate::fault_kind::{Trap, require_aligned, trap};
use crate::{Access, Check, FaultKind};

impl Cpu {
    /// Reads `N` bytes, at most 16, as a little-endian number.
    #[inline(always)]
    pub fn load<const N: usize>(&mut self, address: u64) -> Result<u128, Trap> {
        let mut bytes = [0; 16];
        if !self.is_in_dead_stack(address) && self.memory.try_read(address, &mut bytes[..N]) {
            return Ok(u128::from_le_bytes(bytes));
        }
        self.load_slowly(address, N)
    }

    /// Writes the low `N` bytes of `value`.
    #[inline(always)]
    pub fn store<const N: usize>(&mut self, address: u64, value: u128) -> Result<(), Trap> {
        self.note_store();
        if self.memory.try_write(address, &value.to_le_bytes()[..N]) {
            return Ok(());
        }
        self.store_slowly(address, N, value)
    }

    #[cold]
    #[inline(never)]
    fn load_slowly(&mut self, address: u64, size: usize) -> Result<u128, Trap> {
        self.load_sized(address, size)
    }

    #[cold]
    #[inline(never)]
    fn store_slowly(&mut self, address: u64, size: usize, value: u128) -> Result<(), Trap> {
        self.write(address, &value.to_le_bytes()[..size])
    }

    /// As [`load`](Self::load), with a size that is chosen at run time.
    pub fn load_sized(&mut self, address: u64, size: usize) -> Result<u128, Trap> {
        let mut bytes = [0; 16];
        self.read(address, &mut bytes[..size])?;
        Ok(u128::from_le_bytes(bytes))
    }

    pub fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        self.require_live(address)?;
        self.probe(address, bytes)
    }

    /// Reads for the sake of the access alone, which may be below sp.
    pub fn probe(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        if !self.memory.try_read(address, bytes) {
            self.admit(address, bytes.len(), Access::Read)?;
            self.memory.copy_out(address, bytes)?;
        }
        Ok(())
    }

    /// Writes all of `bytes`, or faults and writes none.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        self.note_store();
        if !self.memory.try_write(address, bytes) {
            self.admit(address, bytes.len(), Access::Write)?;
            self.memory.copy_in(address, bytes)?;
            self.notice_changed_code();
        }
        Ok(())
    }

    /// Every store calls this, for [`Check::Exclusives`].
    #[inline(always)]
    pub fn note_store(&mut self) {
        self.has_stored = true;
    }

    /// Has the run loop drop what it decoded of overwritten instructions, before it runs the next.
    pub fn notice_changed_code(&mut self) {
        if self.memory.has_changed_code() {
            self.registers.alerts |= Mask::ATTENTION;
        }
    }

    /// A barrier, after which the code may know addresses that other threads have reserved.
    pub fn synchronize(&mut self) {
        fence(Ordering::SeqCst);
        self.memory.notice_new_guards();
    }

    /// Fails unless an atomic access is aligned or, with LSE2, lies within 16 aligned bytes.
    pub fn require_atomic(&self, address: u64, size: usize) -> Result<(), Trap> {
        match self.options.has(Feature::Lse2) && address % 16 + size as u64 <= 16 {
            true => Ok(()),
            false => require_aligned(address, size),
        }
    }

    /// Reads a value in one piece, before any later access.
    pub fn load_atomic(&mut self, address: u64, size: usize) -> Result<u128, Trap> {
        self.require_atomic(address, size)?;
        self.require_live(address)?;
        let mut value = self.memory.try_load_atomic(address, size);
        if value.is_none() {
            self.admit(address, size, Access::Read)?;
            value = self.memory.try_load_atomic(address, size);
        }
        let value = value.map_or_else(|| self.read_under(&lock(), address, size), Ok);
        self.synchronize();
        value
    }

    /// As [`update`](Self::update), for an instruction that delivers the old value, and so reads.
    pub fn exchange(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u128) -> Option<u128>,
    ) -> Result<u128, Trap> {
        self.require_live(address)?;
        let old = self.update(address, size, change)?;
        self.memory.notice_new_guards();
        self.notice_watchpoints(address, size, Access::Read);
        Ok(old)
    }

    /// Atomically replaces a value by what `change` makes of it, and gives the old one.
    pub fn update(
        &mut self,
        address: u64,
        size: usize,
        change: &dyn Fn(u128) -> Option<u128>,
    ) -> Result<u128, Trap> {
        self.require_atomic(address, size)?;
        self.note_store();
        if let Some(old) = self.memory.try_update(address, size, change) {
            return Ok(old);
        }
        self.admit(address, size, Access::Write)?;
        if let Some(old) = self.memory.try_update(address, size, change) {
            return Ok(old);
        }
        let guard = lock();
        let old = self.read_under(&guard, address, size)?;
        if let Some(new) = change(old) {
            self.write(address, &new.to_le_bytes()[..size])?;
        }
        Ok(old)
    }

    /// Runs `access` while no other simulator makes an atomic access of 16 bytes.
    pub fn indivisibly<T>(&mut self, access: impl FnOnce(&mut Self) -> T) -> T {
        let _guard = lock();
        access(self)
    }

    fn read_under(&self, _: &MutexGuard<()>, address: u64, size: usize) -> Result<u128, Trap> {
        let mut bytes = [0; 16];
        self.memory.copy_out(address, &mut bytes[..size])?;
        Ok(u128::from_le_bytes(bytes))
    }

    fn admit(&mut self, address: u64, size: usize, access: Access) -> Result<(), Trap> {
        self.memory.admit(address, size, access)?;
        self.notice_watchpoints(address, size, access);
        Ok(())
    }

    fn notice_watchpoints(&mut self, address: u64, size: usize, access: Access) {
        if self.memory.watchpoints.note(address, size, access) {
            self.registers.alerts |= Mask::ATTENTION;
        }
    }

    /// Of a stack of the code's own, only what is just above sp is known.
    pub fn is_on_a_stack(&self, address: u64) -> bool {
        self.memory.is_on_stack(address) || address.wrapping_sub(self.registers.sp()) <= 1024
    }

    /// Fails for a read of the simulator's stack below sp.
    fn require_live(&self, address: u64) -> Result<(), Trap> {
        if self.is_in_dead_stack(address) && self.memory.is_on_stack(self.registers.sp()) {
            self.require_above_sp(address)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn is_in_dead_stack(&self, address: u64) -> bool {
        self.memory.is_on_stack(address) && address < self.registers.sp()
    }

    /// For a read that is known to be of the stack that sp points into.
    pub fn require_above_sp(&self, address: u64) -> Result<(), Trap> {
        let sp = self.registers.sp();
        if self.options.checks(Check::BelowStackPointer)
            && address < sp.saturating_sub(self.options.red_zone())
        {
            return trap(FaultKind::BelowStackPointer { address, sp });
        }
        Ok(())
    }
}

/// What the host cannot access atomically is at least atomic among simulators.
fn lock() -> MutexGuard<'static, ()> {
    static LOCK: Mutex<()> = Mutex::new(());
    LOCK.lock().unwrap_or_else(PoisonError::into_inner)
}
