//! Breakpoints, watchpoints, traces and counts.

use std::collections::{BTreeSet, HashMap};
use std::fmt::{self, Display};
use std::ops::Range;
use std::rc::Rc;

use arm64_asm::operand::Nzcv;
use arm64_disasm::{Instruction, Mnemonic, decode};

use super::Simulator;
use super::calls::CallbackKind;
use crate::{Access, Fault, FaultKind, Register, Registers};

/// Why a call has paused or ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// The call has returned. Its result is in the registers.
    Returned,
    /// One instruction has run.
    Stepped,
    /// The next instruction has a breakpoint.
    Breakpoint,
    /// The last instruction made an access that is watched.
    #[non_exhaustive]
    Watchpoint {
        /// Where the access starts.
        address: u64,
        /// Its kind.
        access: Access,
    },
    /// A hook or a host function has asked for a [pause](Simulator::pause).
    Requested,
    /// The program has exited with this status.
    Exited(u8),
    /// The signal with this number of Linux's has ended the program, as `abort` does with 6.
    Killed(u8),
}

impl Event {
    pub(crate) fn ends_program(self) -> bool {
        matches!(self, Self::Exited(_) | Self::Killed(_))
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned => f.write_str("returned"),
            Self::Stepped => f.write_str("stepped"),
            Self::Breakpoint => f.write_str("breakpoint"),
            Self::Requested => f.write_str("pause on request"),
            Self::Exited(status) => write!(f, "exit with status {status}"),
            Self::Killed(signal) => write!(f, "killed by signal {signal}"),
            Self::Watchpoint { address, access } => {
                write!(f, "watchpoint: {access} of {address:#x}")
            }
        }
    }
}

/// An instruction that has just run. It prints as a line of a trace.
#[derive(Clone, Copy, Debug)]
pub struct Step<'a> {
    instruction: Instruction,
    before: &'a Registers,
    after: &'a Registers,
}

impl<'a> Step<'a> {
    /// The instruction's address.
    pub fn pc(&self) -> u64 {
        self.before.pc
    }

    /// The instruction.
    pub fn instruction(&self) -> Instruction {
        self.instruction
    }

    /// The registers after it.
    pub fn registers(&self) -> &'a Registers {
        self.after
    }

    /// The registers that it changed, with their new values. Of SVE's registers these are only the
    /// lowest 128 bits of the vectors; the printed line has them all.
    pub fn changes(&self) -> impl Iterator<Item = (Register, u128)> + 'a {
        let pairs = self.before.values().zip(self.after.values());
        pairs.filter_map(|(before, after)| (before != after).then_some(after))
    }

    /// The scalable registers that it changed, with their new bytes.
    fn scalable_changes(&self) -> Vec<(Register, Vec<u8>)> {
        #[cfg(feature = "sve")]
        return (self.instruction.effects().writes().into_iter())
            .filter_map(|register| {
                let after = self.after.scalable(register)?;
                (self.before.scalable(register)? != after).then_some(after)
            })
            .collect();
        #[cfg(not(feature = "sve"))]
        Vec::new()
    }
}

impl Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.instruction.to_string();
        write!(f, "{:#x}  {text}", self.pc())?;
        let mut padding = 36_usize.saturating_sub(text.len());
        let scalable = self.scalable_changes();
        let is_whole = |register: &Register| {
            !(scalable.iter()).any(|(wide, _)| matches!(wide, Register::Scalable(z) if *register == Register::Vector(z.v())))
        };
        for (register, bytes) in &scalable {
            write!(f, "{:padding$} {register}=0x", "")?;
            padding = 0;
            (bytes.iter().rev()).try_for_each(|byte| write!(f, "{byte:02x}"))?;
        }
        for (register, value) in self.changes().filter(|(register, _)| is_whole(register)) {
            write!(f, "{:padding$} {register}=", "")?;
            padding = 0;
            if register != Register::Nzcv {
                write!(f, "{value:#x}")?;
                continue;
            }
            for (flag, letter) in [
                (Nzcv::N, 'N'),
                (Nzcv::Z, 'Z'),
                (Nzcv::C, 'C'),
                (Nzcv::V, 'V'),
            ] {
                write!(
                    f,
                    "{}",
                    if self.after.nzcv().contains(flag) {
                        letter
                    } else {
                        '-'
                    }
                )?;
            }
        }
        Ok(())
    }
}

type Tracer = Box<dyn FnMut(Step<'_>)>;
type Debugger = Rc<dyn Fn(&mut Simulator, Event)>;

#[derive(Default)]
pub(super) struct Debugging {
    pub breakpoints: BTreeSet<u64>,
    /// Where the call has paused, so that a breakpoint there does not stop it again.
    pub paused_at: Option<u64>,
    /// How the program has ended, until that is reported.
    pub ending: Option<Event>,
    debugger: Option<Debugger>,
    tracer: Option<Tracer>,
    counts: Option<HashMap<Mnemonic, u64>>,
}

impl Debugging {
    pub fn observes_each_step(&self) -> bool {
        self.tracer.is_some() || self.counts.is_some()
    }

    pub fn pauses_at(&mut self, pc: u64) -> bool {
        self.breakpoints.contains(&pc) && self.paused_at.replace(pc) != Some(pc)
    }
}

/// What must be noted before an instruction runs, since it may overwrite itself.
pub(super) struct Observation {
    instruction: Instruction,
    /// Only for a trace.
    registers: Option<Box<Registers>>,
}

impl Simulator {
    /// Pauses before the instruction or the host function at `address` runs.
    pub fn add_breakpoint(&mut self, address: u64) {
        self.debugging.breakpoints.insert(address);
        self.cache.invalidate(address..address.saturating_add(1));
    }

    /// Removes the breakpoint at `address`, if there is one.
    pub fn remove_breakpoint(&mut self, address: u64) {
        self.debugging.breakpoints.remove(&address);
        self.cache.invalidate(address..address.saturating_add(1));
    }

    /// Pauses after an instruction reads, or writes, any byte of `range`.
    ///
    /// # Panics
    ///
    /// For [`Access::Execute`]: that is a [breakpoint](Self::add_breakpoint).
    #[track_caller]
    pub fn add_watchpoint(&mut self, range: Range<u64>, access: Access) {
        assert!(
            access != Access::Execute,
            "use a breakpoint to watch execution"
        );
        self.cpu.memory.watch(range, access);
    }

    /// Removes the watchpoint that was added with these arguments, if there is one.
    pub fn remove_watchpoint(&mut self, range: Range<u64>, access: Access) {
        self.cpu.memory.watchpoints.remove(range, access);
    }

    /// From a host function or the hook for `svc`: makes the call pause with [`Event::Requested`]
    /// before its next instruction.
    pub fn pause(&mut self) {
        self.cpu.must_pause = true;
    }

    /// Has `debugger` handle the breakpoints and watchpoints inside a [`call`](Self::call), which
    /// goes on when it returns. Without one they end the call as [`FaultKind::Paused`].
    ///
    /// A `call` that the debugger makes leaves all registers as they were.
    pub fn set_debugger(&mut self, debugger: impl Fn(&mut Simulator, Event) + 'static) {
        self.debugging.debugger = Some(Rc::new(debugger));
    }

    /// Calls `tracer` after each instruction: `sim.start_trace(|step| eprintln!("{step}"))`.
    pub fn start_trace(&mut self, tracer: impl FnMut(Step<'_>) + 'static) {
        self.debugging.tracer = Some(Box::new(tracer));
    }

    /// Ends the trace, and drops the tracer.
    pub fn stop_trace(&mut self) {
        self.debugging.tracer = None;
    }

    /// Counts the instructions that run by their mnemonics, starting from zero.
    pub fn start_counting(&mut self) {
        self.debugging.counts = Some(HashMap::new());
    }

    /// Ends the counting, and gives the counts, largest first. Aliases count as they are printed.
    pub fn stop_counting(&mut self) -> Vec<(Mnemonic, u64)> {
        let mut counts: Vec<_> = self.debugging.counts.take().into_iter().flatten().collect();
        counts.sort_by_key(|&(mnemonic, count)| (!count, mnemonic.as_str()));
        counts
    }

    pub(super) fn run_to_return(&mut self) -> Result<(), Fault> {
        loop {
            let event = self.run(false)?;
            if event == Event::Returned {
                return Ok(());
            }
            let debugger = self.debugging.debugger.clone();
            let Some(debugger) = debugger.filter(|_| !event.ends_program()) else {
                return Err(self.pause_fault(event));
            };
            // The debugger may make calls of its own.
            let paused_at = self.debugging.paused_at;
            self.run_callback(CallbackKind::Interruption, |sim| debugger(sim, event));
            self.debugging.paused_at = paused_at;
        }
    }

    fn pause_fault(&self, event: Event) -> Fault {
        let pc = match event {
            Event::Watchpoint { .. } => self.position.previous_pc,
            _ => self.cpu.registers.pc,
        };
        Fault::new(
            FaultKind::Paused(event),
            self.location(pc),
            &self.cpu.registers,
        )
    }

    pub(super) fn observe_before(&self, pc: u64) -> Option<Observation> {
        if !self.debugging.observes_each_step() {
            return None;
        }
        let is_traced = self.debugging.tracer.is_some();
        Some(Observation {
            instruction: decode(self.cpu.memory.fetch(pc).ok()?).ok()?,
            registers: is_traced.then(|| self.cpu.registers.save()),
        })
    }

    pub(super) fn observe_after(
        &mut self,
        Observation {
            instruction,
            registers,
        }: Observation,
    ) {
        if let Some(counts) = &mut self.debugging.counts {
            *counts.entry(instruction.mnemonic()).or_default() += 1;
        }
        if let (Some(tracer), Some(before)) = (&mut self.debugging.tracer, &registers) {
            let after = &self.cpu.registers;
            tracer(Step {
                instruction,
                before,
                after,
            });
        }
    }
}
