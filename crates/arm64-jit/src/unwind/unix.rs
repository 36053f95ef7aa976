//! Registering `.eh_frame` with libgcc or LLVM's libunwind.
//!
//! Their `__register_frame` differ: libgcc's reads entries up to a terminator, and LLVM's reads one
//! FDE. One FDE with a terminator after it means the same to both.

use arm64_asm::{Code, UnwindStep};
use arm64_object::code::{CodeFrame, frames};

use super::description::{__deregister_frame, __register_frame, Description};
use super::{new_libgcc, old_libgcc};
use crate::Error;
use crate::os::Lock;

/// Keeps a `fork` from leaving its child one of the unwinder's own locks held.
static REGISTERING: Lock<()> = Lock::new(());

#[derive(Default)]
pub(crate) struct Tables(pub(super) Vec<CodeFrame>);

impl Tables {
    pub fn new(code: &Code) -> Result<Self, Error> {
        let mut frames = frames(code);
        let is_signing = |&(_, step): &(usize, UnwindStep)| step == UnwindStep::Signed;
        // Apple's unwinder stops at a frame that is said to be signed, and macOS leaves signing
        // switched off for ordinary programs.
        for CodeFrame { steps, .. } in &mut frames {
            if steps.iter().any(is_signing) && !signs_return_addresses() {
                steps.retain(|step| !is_signing(step));
            }
        }
        Ok(Self(frames))
    }

    pub fn trailer(&self) -> &[u8] {
        &[]
    }

    pub fn register(self, code: *const u8) -> Result<Registration, Error> {
        if self.0.is_empty() {
            return Ok(Registration(Box::default()));
        }
        let describe = |frame| Description::new(frame, code.addr());
        let descriptions: Vec<_> = self.0.iter().map(describe).collect();
        if old_libgcc::add(&descriptions) {
            return Ok(Registration(descriptions.into()));
        }
        let _registering = REGISTERING.lock();
        for description in &descriptions {
            // SAFETY: the entry is well formed, and stays where it is until it is deregistered.
            unsafe { __register_frame(description.entry()) };
        }
        let descriptions = new_libgcc::mend(self.0, descriptions, code.addr());
        Ok(Registration(descriptions.into()))
    }
}

/// Whether `paciasp` does anything in this process.
fn signs_return_addresses() -> bool {
    const ADDRESS: u64 = 0x1000;
    // A signature may have so few bits that one of them is zero by chance.
    (0..16).any(|modifier| sign(ADDRESS, modifier) != ADDRESS)
}

#[cfg(target_arch = "aarch64")]
fn sign(mut address: u64, modifier: u64) -> u64 {
    // SAFETY: this is `pacia1716`, which changes only x17, and is a `nop` on older processors.
    unsafe {
        std::arch::asm!("hint #8", inout("x17") address, in("x16") modifier,
            options(nomem, nostack, preserves_flags));
    }
    address
}

#[cfg(not(target_arch = "aarch64"))]
fn sign(address: u64, _modifier: u64) -> u64 {
    address
}

#[derive(Debug)]
pub(crate) struct Registration(Box<[Description]>);

impl Drop for Registration {
    fn drop(&mut self) {
        if self.0.is_empty() {
            return;
        }
        if old_libgcc::remove(&self.0) {
            return;
        }
        let _registering = REGISTERING.lock();
        for description in &self.0 {
            // SAFETY: it was registered once.
            unsafe { __deregister_frame(description.entry()) };
        }
    }
}

#[cfg(all(test, target_arch = "aarch64", target_os = "linux"))]
mod tests {
    use arm64_asm::prelude::*;

    use super::*;

    #[test]
    fn a_frame_is_said_to_be_signed_only_where_signing_works() {
        let mut asm = Assembler::new(Target::linux());
        asm.unwind(UnwindStep::Begin);
        asm.unwind(UnwindStep::Signed);
        asm.nop();
        let tables = Tables::new(&asm.finish().unwrap()).unwrap();
        let signs = Target::host().features().contains(Feature::PAuth);
        assert_eq!(tables.0[0].steps.len(), usize::from(signs));
    }
}
