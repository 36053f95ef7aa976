//! From stack maps to the addresses of references.

use super::Location;
use crate::operand::{RegList, XReg};
use crate::{RefSize, SavedReg};

/// A stack map lists a register that no frame inside its own has saved, so a collector can neither
/// read nor change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the stack map of the call at {call:#x} lists {register}, which no inner frame has saved")]
#[non_exhaustive]
pub struct UnsavedRegister {
    /// The address of the call.
    pub call: u64,
    /// The register.
    pub register: XReg,
}

/// Finds the references that [stack maps](crate::StackMap) list, frame by frame from the newest.
///
/// A register's value is in the nearest inner frame that has saved it, so this follows the saves on
/// its way out. It touches no memory.
#[derive(Clone, Debug, Default)]
pub struct RootFinder {
    /// Where each of x0 to x28 is, if it is among `saved`.
    addresses: [u64; 29],
    saved: RegList,
    /// Those whose address has been given out. Two frames may list one value.
    visited: RegList,
}

impl RootFinder {
    /// A finder that knows of no saved register.
    pub fn new() -> Self {
        Self::default()
    }

    /// Says that the next frame's value of `register`, one of x0 to x28, is at `address`. Call it
    /// for what the stub has saved through which the code called the collector.
    pub fn note_saved(&mut self, register: XReg, address: u64) {
        if let Some(known) = self.addresses.get_mut(usize::from(register.number())) {
            *known = address;
            self.saved = self.saved.with(register);
            self.visited = self.visited.without(register);
        }
    }

    /// Gives `visit` the address and the size of each reference of the frame at `frame_pointer`,
    /// which waits at `call`. A call without a map has none. Then it moves on to the caller.
    ///
    /// # Errors
    ///
    /// If the map lists a register that is not saved. Nothing of the frame has been visited then.
    pub fn visit_frame(
        &mut self,
        frame_pointer: u64,
        call: &Location,
        mut visit: impl FnMut(u64, RefSize),
    ) -> Result<(), UnsavedRegister> {
        if let Some(map) = call.stack_map() {
            let listed = map.registers(RefSize::Full) | map.registers(RefSize::Compressed);
            if let Some(register) = (listed - self.saved).general().next() {
                let call = call.pc();
                return Err(UnsavedRegister { call, register });
            }
            for size in [RefSize::Full, RefSize::Compressed] {
                for register in (map.registers(size) - self.visited).general() {
                    visit(self.addresses[usize::from(register.number())], size);
                }
            }
            self.visited = self.visited | listed;
            for slot in map.slots() {
                let address = frame_pointer.wrapping_add_signed(slot.offset.into());
                visit(address, slot.size);
            }
        }
        self.skip_frame();
        for (register, offset) in call.frame().into_iter().flat_map(|shape| shape.saved()) {
            if let SavedReg::X(register) = register {
                self.note_saved(register, frame_pointer.wrapping_add_signed(offset));
            }
        }
        Ok(())
    }

    /// Moves on to the caller of a frame that has no map and saves no register.
    pub fn skip_frame(&mut self) {
        // Only x19 to x28 outlast a call.
        self.saved = self.saved & RegList::from_masks(0x3ff << 19, 0);
    }
}
