//! The registers of code that waits in the safepoint stub, as Rust sees them.

use core::fmt;

use arm64_asm::prelude::*;

/// How many of the general registers are saved below an exit frame's head: x0 to x28.
pub(super) const GENERAL: usize = 29;

// The indices of the words. The last four are the head of the exit frame.
pub(super) const STACK_POINTER: usize = 64;
/// Its low half has the flags, and its high half the instruction at the return address.
pub(super) const STATUS: usize = 65;
pub(super) const TAG: usize = 66;
const X0_AT: usize = 67;
pub(super) const RECORD_AT: usize = X0_AT + GENERAL + 2;
pub(super) const WORDS: usize = RECORD_AT + 2;

/// Where the word of this index is, while x29 points to the record.
pub(super) fn word_at(index: usize) -> Mem {
    FP.at(8 * (index as i64 - RECORD_AT as i64))
}

/// Every register of the code that has called the
/// [safepoint stub](crate::MacroAssembler::safepoint_stub). It is part of the stub's frame, so the
/// code goes on with what you set here.
#[doc(
    alias = "CPUState",
    alias = "RegisterValues",
    alias = "FrameDescription"
)]
#[derive(Clone, PartialEq, Eq)]
#[repr(transparent)]
pub struct SavedRegisters(pub(super) [u64; WORDS]);

impl SavedRegisters {
    /// The value of `register`. x30 has the return address, and sp stands for the VM's stack
    /// pointer, whichever register that is. An x18 that the system reserves is 0.
    pub fn get(&self, register: XReg) -> u64 {
        match register {
            SP => self.0[STACK_POINTER],
            XZR => 0,
            _ => self.0[Self::index_of(register)],
        }
    }

    /// Changes one of x0 to x28, unless it is the VM's stack pointer or a reserved x18. Any other
    /// register keeps its value: to go on elsewhere, use a [`Continuation`](super::Continuation).
    pub fn set(&mut self, register: XReg, value: u64) {
        if usize::from(register.number()) < GENERAL {
            self.0[Self::index_of(register)] = value;
        }
    }

    /// All 128 bits of `register`.
    pub fn vector(&self, register: VReg) -> u128 {
        let index = 2 * usize::from(register.number());
        u128::from(self.0[index + 1]) << 64 | u128::from(self.0[index])
    }

    /// Changes all 128 bits of `register`.
    pub fn set_vector(&mut self, register: VReg, value: u128) {
        let index = 2 * usize::from(register.number());
        (self.0[index], self.0[index + 1]) = (value as u64, (value >> 64) as u64);
    }

    /// The double in `register`.
    pub fn double(&self, register: DReg) -> f64 {
        f64::from_bits(self.vector(register.v()) as u64)
    }

    /// Puts a double in `register`, with zeros above it.
    pub fn set_double(&mut self, register: DReg, value: f64) {
        self.set_vector(register.v(), value.to_bits().into());
    }

    /// The flags.
    pub fn flags(&self) -> Nzcv {
        Nzcv::from_bits((self.0[STATUS] >> 28) as u8 & 0xf).expect("any four bits are flags")
    }

    /// Changes the flags.
    pub fn set_flags(&mut self, flags: Nzcv) {
        self.0[STATUS] = self.0[STATUS] & !(0xf << 28) | u64::from(flags.bits()) << 28;
    }

    /// The tag of the [eager](crate::MacroAssembler::deopt_exit) or
    /// [lazy](crate::MacroAssembler::lazy_exit) exit that has called the stub. A poll has none, nor
    /// has any other call.
    pub fn tag(&self) -> Option<u64> {
        // An exit's call is followed by `udf`, whose upper half is zero.
        (self.0[STATUS] >> 48 == 0).then_some(self.0[TAG])
    }

    /// The address after the call of the stub.
    pub fn return_address(&self) -> u64 {
        self.get(LR)
    }

    pub(super) fn index_of(register: XReg) -> usize {
        match usize::from(register.number()) {
            number @ ..GENERAL => X0_AT + number,
            number => RECORD_AT + number - GENERAL,
        }
    }
}

impl fmt::Debug for SavedRegisters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut map, all) = (f.debug_map(), RegList::from_masks(!0, !0));
        for x in all.general().chain([SP]) {
            map.entry(&format_args!("{x}"), &format_args!("{:#x}", self.get(x)));
        }
        for v in all.vector() {
            map.entry(&format_args!("{v}"), &format_args!("{:#x}", self.vector(v)));
        }
        map.entry(&format_args!("nzcv"), &self.flags());
        map.entry(&format_args!("tag"), &self.tag()).finish()
    }
}
