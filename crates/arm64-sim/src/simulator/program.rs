//! What an operating system needs of the simulator.

use std::ops::Range;

use arm64_asm::operand::Nzcv;

use super::Simulator;
use crate::cpu::{General, Mask};
use crate::linux::Loaded;
use crate::memory::Memory;
use crate::{Access, Event, FaultKind};

impl Simulator {
    /// Starts a program as [`start`](Self::start) does a call. All other registers are zero.
    pub(crate) fn start_program(&mut self, entry: u64, sp: u64, program: Loaded) {
        self.abandon();
        self.started = Some(Box::new(self.begin(entry)));
        self.program = program;
        self.cpu.thread_pointer = 0;
        let registers = &mut self.cpu.registers;
        (0..=30).for_each(|number| registers.write(General::x(number), 0));
        (0..32).for_each(|number| registers.set_v(number, 0));
        registers.write(General::SP, sp);
        registers.set_nzcv(Nzcv::from_bits(0).expect("it has four bits"));
        registers.set_fpcr(0);
        registers.set_fpsr(0);
    }

    /// From the hook for `svc`: the program runs no further instruction.
    pub(crate) fn end_program(&mut self, ending: Event) {
        self.debugging.ending = Some(ending);
        self.pause();
    }

    pub(crate) fn shares_memory(&self) -> bool {
        self.cpu.options.is_shared
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.cpu.memory
    }

    /// The memory, to change the pages of `range`. The code there will be decoded anew.
    pub(crate) fn pages(&mut self, range: &Range<u64>) -> &mut Memory {
        self.cache.invalidate(range.clone());
        &mut self.cpu.memory
    }

    /// How many of the `size` bytes at `address` the code could access, before the first fault.
    pub(crate) fn accessible(&mut self, address: u64, size: usize, access: Access) -> usize {
        match self
            .cpu
            .memory
            .admit(address, size, access)
            .map_err(|it| *it)
        {
            Ok(()) => size,
            Err(
                FaultKind::Unmapped { address: end, .. }
                | FaultKind::Protected { address: end, .. },
            ) => {
                // The fault's address has no tag in its top byte.
                (end.wrapping_sub(address) << 8 >> 8) as usize
            }
            Err(_) => 0,
        }
    }

    /// Gives the code the result of its system call, which unlike a register that the user sets
    /// does not count as passed in later calls.
    pub(crate) fn set_result(&mut self, value: u64) {
        let registers = &mut self.cpu.registers;
        registers.write(General::x(0), value);
        registers.alerts &= !Mask::general(0);
    }
}
