//! GDB's requests while the code stands still: registers, memory, breakpoints and watchpoints.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::ops::Range;

use gdbstub::target::ext::auxv::{Auxv, AuxvOps};
use gdbstub::target::ext::base::BaseOps;
use gdbstub::target::ext::base::single_register_access::{
    SingleRegisterAccess, SingleRegisterAccessOps,
};
use gdbstub::target::ext::base::singlethread::{SingleThreadBase, SingleThreadResumeOps};
use gdbstub::target::ext::breakpoints::{
    Breakpoints, BreakpointsOps, HwWatchpoint, HwWatchpointOps, SwBreakpoint, SwBreakpointOps,
    WatchKind,
};
use gdbstub::target::ext::target_description_xml_override::{
    TargetDescriptionXmlOverride, TargetDescriptionXmlOverrideOps,
};
use gdbstub::target::{Target, TargetError, TargetResult};

use super::description::describe;
use super::registers::{Aarch64, AllRegisters, Entry, Number, entries};
use super::running::Progress;
use crate::{Access, Event, Fault, Simulator};

pub(super) struct Session<'a> {
    pub sim: &'a mut Simulator,
    pub progress: Progress,
    pub breakpoints: BTreeSet<u64>,
    pub watchpoints: Vec<(Range<u64>, WatchKind)>,
    entries: Vec<Entry>,
}

impl<'a> Session<'a> {
    pub fn new(sim: &'a mut Simulator) -> Self {
        Self {
            entries: entries(sim),
            sim,
            progress: Progress::default(),
            breakpoints: BTreeSet::new(),
            watchpoints: Vec::new(),
        }
    }

    /// Takes away what GDB has left behind, and gives how the code has ended, if it has.
    pub fn finish(mut self) -> Option<Result<Event, Fault>> {
        (self.breakpoints.iter()).for_each(|&address| self.sim.remove_breakpoint(address));
        while let Some((range, kind)) = self.watchpoints.pop() {
            self.unwatch(range, kind);
        }
        self.progress.ending
    }

    /// Another watchpoint of GDB's may need the same one of the simulator's.
    fn unwatch(&mut self, range: Range<u64>, kind: WatchKind) {
        for &access in accesses(kind) {
            let needs_it = |it: &(Range<u64>, _)| it.0 == range && accesses(it.1).contains(&access);
            if !self.watchpoints.iter().any(needs_it) {
                self.sim.remove_watchpoint(range.clone(), access);
            }
        }
    }
}

pub(super) fn accesses(kind: WatchKind) -> &'static [Access] {
    match kind {
        WatchKind::Read => &[Access::Read],
        WatchKind::Write => &[Access::Write],
        WatchKind::ReadWrite => &[Access::Read, Access::Write],
    }
}

/// Copies what GDB asks for of a document, and gives its length.
fn excerpt(whole: &[u8], offset: u64, length: usize, to: &mut [u8]) -> usize {
    let rest = whole.get(offset as usize..).unwrap_or_default();
    let length = length.min(rest.len()).min(to.len());
    to[..length].copy_from_slice(&rest[..length]);
    length
}

impl Target for Session<'_> {
    type Arch = Aarch64;
    type Error = Infallible;

    fn base_ops(&mut self) -> BaseOps<'_, Aarch64, Infallible> {
        BaseOps::SingleThread(self)
    }

    fn support_breakpoints(&mut self) -> Option<BreakpointsOps<'_, Self>> {
        Some(self)
    }

    fn support_target_description_xml_override(
        &mut self,
    ) -> Option<TargetDescriptionXmlOverrideOps<'_, Self>> {
        Some(self)
    }

    fn support_auxv(&mut self) -> Option<AuxvOps<'_, Self>> {
        (!self.sim.auxiliary_vector().is_empty()).then_some(self)
    }
}

impl SingleThreadBase for Session<'_> {
    fn read_registers(&mut self, all: &mut AllRegisters) -> TargetResult<(), Self> {
        let values = self.entries.iter().map(|it| it.read(self.sim.registers()));
        all.0 = values.flatten().collect();
        Ok(())
    }

    fn write_registers(&mut self, all: &AllRegisters) -> TargetResult<(), Self> {
        let mut rest = all.0.as_slice();
        for entry in &self.entries {
            let value;
            (value, rest) = (rest.split_at_checked(entry.bytes)).ok_or(TargetError::NonFatal)?;
            (entry.write(self.sim.registers_mut(), value)).ok_or(TargetError::NonFatal)?;
        }
        Ok(())
    }

    fn read_addrs(&mut self, address: u64, bytes: &mut [u8]) -> TargetResult<usize, Self> {
        let own = self.sim.own_bytes(address, bytes.len());
        // Regions are exact to the byte, and GDB takes as many as there are.
        let is_read = |&at: &usize| {
            (self
                .sim
                .read(address.wrapping_add(at as u64), &mut bytes[at..=at]))
            .is_ok()
        };
        match (0..own).take_while(is_read).count() {
            0 => Err(TargetError::NonFatal),
            count => Ok(count),
        }
    }

    fn write_addrs(&mut self, address: u64, bytes: &[u8]) -> TargetResult<(), Self> {
        let is_own = self.sim.own_bytes(address, bytes.len()) == bytes.len();
        if !is_own || self.sim.write(address, bytes).is_err() {
            return Err(TargetError::NonFatal);
        }
        (self.sim).flush(address..address.saturating_add(bytes.len() as u64));
        Ok(())
    }

    fn support_single_register_access(&mut self) -> Option<SingleRegisterAccessOps<'_, (), Self>> {
        Some(self)
    }

    fn support_resume(&mut self) -> Option<SingleThreadResumeOps<'_, Self>> {
        Some(self)
    }
}

impl SingleRegisterAccess<()> for Session<'_> {
    fn read_register(
        &mut self,
        (): (),
        number: Number,
        to: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let entry = self.entries.get(number.0).ok_or(TargetError::NonFatal)?;
        Ok(excerpt(
            &entry.read(self.sim.registers()),
            0,
            entry.bytes,
            to,
        ))
    }

    fn write_register(&mut self, (): (), number: Number, value: &[u8]) -> TargetResult<(), Self> {
        let entry = self.entries.get(number.0);
        (entry.and_then(|it| it.write(self.sim.registers_mut(), value)))
            .ok_or(TargetError::NonFatal)
    }
}

impl Breakpoints for Session<'_> {
    fn support_sw_breakpoint(&mut self) -> Option<SwBreakpointOps<'_, Self>> {
        Some(self)
    }

    fn support_hw_watchpoint(&mut self) -> Option<HwWatchpointOps<'_, Self>> {
        Some(self)
    }
}

impl SwBreakpoint for Session<'_> {
    fn add_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.sim.add_breakpoint(address);
        self.breakpoints.insert(address);
        Ok(true)
    }

    fn remove_sw_breakpoint(&mut self, address: u64, _: usize) -> TargetResult<bool, Self> {
        self.sim.remove_breakpoint(address);
        Ok(self.breakpoints.remove(&address))
    }
}

impl HwWatchpoint for Session<'_> {
    fn add_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let range = address..address.saturating_add(length);
        (accesses(kind).iter()).for_each(|&access| self.sim.add_watchpoint(range.clone(), access));
        self.watchpoints.push((range, kind));
        Ok(true)
    }

    fn remove_hw_watchpoint(
        &mut self,
        address: u64,
        length: u64,
        kind: WatchKind,
    ) -> TargetResult<bool, Self> {
        let removed = (address..address.saturating_add(length), kind);
        let Some(index) = self.watchpoints.iter().position(|it| *it == removed) else {
            return Ok(false);
        };
        self.watchpoints.swap_remove(index);
        self.unwatch(removed.0, kind);
        Ok(true)
    }
}

impl TargetDescriptionXmlOverride for Session<'_> {
    fn target_description_xml(
        &self,
        _name: &[u8],
        offset: u64,
        length: usize,
        to: &mut [u8],
    ) -> TargetResult<usize, Self> {
        let xml = describe(&self.entries);
        Ok(excerpt(xml.as_bytes(), offset, length, to))
    }
}

impl Auxv for Session<'_> {
    fn get_auxv(&self, offset: u64, length: usize, to: &mut [u8]) -> TargetResult<usize, Self> {
        Ok(excerpt(self.sim.auxiliary_vector(), offset, length, to))
    }
}
