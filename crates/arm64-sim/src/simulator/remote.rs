//! What a remote debugger needs of the simulator.

use super::Simulator;
use crate::{Event, Fault, FaultKind};

impl Simulator {
    /// As [`resume`](Self::resume), but gives `None` after so many instructions. As on a processor,
    /// a breakpoint at pc stops it at once: a debugger steps over its own.
    pub(crate) fn resume_for(&mut self, instructions: u64) -> Result<Option<Event>, Fault> {
        self.debugging.paused_at = None;
        let limit = self.limit;
        self.limit = limit.min(self.executed.saturating_add(instructions));
        let outcome = self.resume();
        self.limit = limit;
        match outcome {
            Err(fault) if fault.kind() == FaultKind::OutOfFuel && self.executed < limit => Ok(None),
            _ => outcome.map(Some),
        }
    }

    /// How many of the `size` bytes at `address` come before the first that is the host's own.
    /// Nobody has promised that an address which a debugger asks for is valid there.
    pub(crate) fn own_bytes(&self, address: u64, size: usize) -> usize {
        let is_own = |at: &usize| !self.cpu.memory.is_foreign(address.wrapping_add(*at as u64));
        (0..size).take_while(is_own).count()
    }

    /// Ends the call that was started.
    pub(crate) fn kill(&mut self) {
        self.abandon();
    }

    /// Empty unless a Linux program was started.
    pub(crate) fn auxiliary_vector(&self) -> &[u8] {
        #[cfg(feature = "linux")]
        return &self.program.auxiliary_vector;
        #[cfg(not(feature = "linux"))]
        &[]
    }
}
