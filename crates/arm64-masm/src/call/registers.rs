//! Which registers a call keeps, and which belong to the system.

use arm64_asm::abi::CALLEE_SAVED;
use arm64_asm::prelude::*;

use crate::{AnyReg, MacroAssembler};

const ALL: RegList = RegList::from_masks(!0, !0);

impl MacroAssembler {
    /// The registers that a call may overwrite, x30 among them, when vector registers hold values
    /// of `size`. For [`Element::Q`] those include v8 to v15. Never x18 where it is the system's.
    pub fn caller_saved(&self, size: Element) -> RegList {
        let kept = match size {
            Element::Q => RegList::from_masks(CALLEE_SAVED.general_mask(), 0),
            _ => CALLEE_SAVED,
        };
        ALL - kept - self.reserved()
    }

    /// What a register allocator may hand out: all but x29, x30, the scratch registers, any that are
    /// acquired, a second stack pointer that is selected, and x18 where it is the system's.
    pub fn allocatable_registers(&self) -> RegList {
        let special = RegList::from([FP, LR, self.stack_pointer()]);
        ALL - special - self.scratch_registers() - self.held_registers() - self.reserved()
    }

    /// The registers that generated code must never write.
    pub(crate) fn reserved(&self) -> RegList {
        match self.target().platform().reserves_x18() {
            true => RegList::from([X18]),
            false => RegList::EMPTY,
        }
    }

    pub(crate) fn is_reserved(&self, register: AnyReg) -> bool {
        !(self.reserved() & register.alone()).is_empty()
    }
}
