//! Taking trap sites as the native handler does, and looking up addresses in installed code.

use std::cell::Cell;

use arm64_asm::{Location, Trap, TrapKind};

use super::Simulator;
use super::run::Position;
use crate::{Fault, FaultKind};

thread_local! {
    /// As natively, this is the thread's, whichever machine has run the code.
    static LAST_TRAP_OF_MACHINES: Cell<Option<Trap>> = const { Cell::new(None) };
}

impl Simulator {
    /// The last trap that code has taken, if it has taken one since this was last called.
    ///
    /// A region with [`Protection::None`](crate::Protection::None) counts as guarded memory.
    pub fn take_trap(&mut self) -> Option<Trap> {
        match self.sharing {
            Some(_) => LAST_TRAP_OF_MACHINES.take(),
            None => self.last_trap.take(),
        }
    }

    /// The installed code that holds `pc`, with its symbol, marks and source position there.
    pub fn locate(&self, pc: u64) -> Option<Location> {
        let (image, offset) = self.image_at(pc)?;
        image.map.locate(pc - offset as u64, pc)
    }

    /// Follows a failed instruction: it moves pc to the label if that is a trap.
    #[cold]
    pub(super) fn catch(&mut self, fault: FaultKind) -> Result<(), Fault> {
        let pc = self.cpu.registers.pc;
        let Some((resume, kind)) = self.resume_address(pc).zip(self.trap_kind(pc, fault)) else {
            return Err(self.fault(fault));
        };
        let trap = Some(Trap::new(pc, kind));
        match self.sharing {
            Some(_) => LAST_TRAP_OF_MACHINES.set(trap),
            None => self.last_trap = trap,
        }
        // The return from an exception clears the exclusive monitor.
        self.cpu.reservation = None;
        (self.cpu.registers.pc, self.position) = (resume, Position::after(pc));
        // It takes fuel, or a site that is its own label would never run out.
        self.executed += 1;
        Ok(())
    }

    fn resume_address(&self, pc: u64) -> Option<u64> {
        let (image, offset) = self.image_at(pc)?;
        Some(pc - offset as u64 + image.map.resume_offset(offset)? as u64)
    }

    fn trap_kind(&self, pc: u64, fault: FaultKind) -> Option<TrapKind> {
        match fault {
            FaultKind::Undefined | FaultKind::Trap(_) => {
                TrapKind::of_instruction(self.cpu.memory.fetch(pc).ok()?)
                    .filter(|kind| kind.is_catchable_on(self.target().platform()))
            }
            FaultKind::Protected { address, .. } if self.cpu.memory.is_guard(address) => {
                Some(TrapKind::OutOfBounds { address })
            }
            FaultKind::StackOverflow { address } => {
                TrapKind::of_stack_access(address, self.cpu.registers.sp())
            }
            _ => None,
        }
    }
}
