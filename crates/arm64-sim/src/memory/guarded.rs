//! The guards of the process's guarded memory, which shared memory must not touch.

use std::ops::Range;

use super::{Memory, Protection};

cfg_if::cfg_if! {
    if #[cfg(feature = "traps")] {
        use arm64_jit::GuardedMemory as Guards;
    } else {
        /// Without the feature there is no guarded memory.
        enum Guards {}

        impl Guards {
            fn any_holds(_: u64) -> bool {
                false
            }

            fn unguarded_around(_: u64) -> Option<Range<u64>> {
                Some(0..u64::MAX)
            }

            fn generation() -> u64 {
                0
            }
        }
    }
}

/// The part of `host_memory` around `address` that is no guard, or `None` if the address is one.
pub(super) fn unguarded(host_memory: Range<u64>, address: u64) -> Option<Range<u64>> {
    let free = Guards::unguarded_around(address)?;
    Some(free.start.max(host_memory.start)..free.end.min(host_memory.end))
}

impl Memory {
    /// Flushes the TLB if guarded memory has been reserved, which may lie in one of its spans.
    ///
    /// This comes wherever code can learn a new address: at a call, after a host function, and at
    /// each instruction that synchronizes with other threads.
    #[inline]
    pub fn notice_new_guards(&mut self) {
        let generation = Guards::generation();
        if self.guard_generation != generation {
            self.guard_generation = generation;
            self.tlb.flush();
        }
    }

    /// Whether `address` is in guarded memory, or in a region with [`Protection::None`].
    pub fn is_guard(&self, address: u64) -> bool {
        match self.region_at(address) {
            Some((_, region)) => region.protection == Protection::None,
            None => Guards::any_holds(address),
        }
    }
}
