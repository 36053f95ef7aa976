//! Statistics that generated code keeps in memory.

use arm64_asm::operand::Integer;
use arm64_asm::prelude::*;

use crate::MacroAssembler;

/// An integer at a fixed address, which generated code updates.
///
/// Updates are not atomic, so threads that share a counter may lose some.
#[doc(alias = "StatsCounter")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Counter(Option<(u64, Width)>);

impl Counter {
    /// A counter that is switched off: updating it emits nothing.
    pub const OFF: Self = Self(None);

    /// The `u32` or `u64` at `address`.
    pub const fn new(address: u64, width: Width) -> Self {
        Self(Some((address, width)))
    }
}

impl MacroAssembler {
    /// Chooses whether updating a [`Counter`] emits anything, as it does at first, and returns the
    /// previous choice. It outlasts `finish` and `reset`.
    pub fn set_counters_enabled(&mut self, is_on: bool) -> bool {
        core::mem::replace(&mut self.debug.has_counters, is_on)
    }

    /// Stores `value` in `counter`. It takes two scratch registers and keeps the flags.
    #[doc(alias = "SetCounter")]
    #[track_caller]
    pub fn set_counter(&mut self, counter: Counter, value: impl Integer) {
        let Some((address, width)) = counter.0.filter(|_| self.debug.has_counters) else {
            return;
        };
        let (pointer, count) = self.counter_registers(width);
        let marks = self.waiting_marks();
        self.mov(count, imm(value));
        self.mov(pointer, imm(address));
        self.str(count, pointer.at(0));
        self.mark_accesses(marks);
    }

    /// Adds `step`, which may be negative, to `counter`, wrapping around. It takes two scratch
    /// registers and keeps the flags.
    #[doc(alias = "IncrementCounter", alias = "DecrementCounter")]
    #[track_caller]
    pub fn add_to_counter(&mut self, counter: Counter, step: impl Integer) {
        let Some((address, width)) = counter.0.filter(|_| self.debug.has_counters) else {
            return;
        };
        let (pointer, count) = self.counter_registers(width);
        let marks = self.waiting_marks();
        self.mov(pointer, imm(address));
        self.ldr(count, pointer.at(0));
        self.add(count, count, imm(step));
        // A large step may have gone through the address's register.
        if imm(step).value().unsigned_abs() >= 1 << 12 {
            self.mov(pointer, imm(address));
        }
        self.str(count, pointer.at(0));
        self.mark_accesses(marks);
    }

    #[track_caller]
    fn counter_registers(&mut self, width: Width) -> (XReg, Reg) {
        let pointer = self.temporary(RegList::EMPTY, None, &"a counter");
        let count = self.temporary(RegList::from([pointer]), None, &"a counter");
        (pointer, count.with_width(width))
    }
}
