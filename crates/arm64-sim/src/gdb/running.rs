//! Stepping and continuing, and telling GDB why the code has stopped.

use std::convert::Infallible;
use std::io;

use arm64_asm::registers::X0;
use gdbstub::common::Signal;
use gdbstub::conn::ConnectionExt;
use gdbstub::stub::SingleThreadStopReason;
use gdbstub::stub::run_blocking::{self, BlockingEventLoop, WaitForStopReasonError};
use gdbstub::target::ext::base::singlethread::{
    SingleThreadResume, SingleThreadSingleStep, SingleThreadSingleStepOps,
};

use super::Connection;
use super::target::{Session, accesses};
use crate::{Access, Event, Fault, FaultKind};

/// So many instructions run between two looks for an interruption.
const SLICE: u64 = 1 << 18;

type Stop = SingleThreadStopReason<u64>;

#[derive(Default)]
pub(super) struct Progress {
    is_stepping: bool,
    /// The one that GDB passes on to the code.
    signal: Option<Signal>,
    /// The one at which the code stands.
    fault: Option<Fault>,
    /// A processor stops before a watched access, and GDB then steps over it. The simulator stops
    /// after it, so that step has already been made.
    is_step_ahead: bool,
    pub ending: Option<Result<Event, Fault>>,
}

impl Session<'_> {
    /// Runs a step or a slice. It gives `None` if the code has not stopped.
    fn advance(&mut self, connection: &mut Connection) -> io::Result<Option<Stop>> {
        let progress = &mut self.progress;
        if std::mem::take(&mut progress.is_step_ahead) && progress.is_stepping {
            return Ok(Some(Stop::DoneStep));
        }
        // The code has no handlers, so the signal of a fault ends it.
        if let (Some(fault), Some(signal)) = (progress.fault.take(), progress.signal.take()) {
            progress.ending = Some(Err(fault));
            return Ok(Some(Stop::Terminated(signal)));
        }
        let outcome = match progress.is_stepping {
            true => self.sim.step().map(Some),
            false => self.sim.resume_for(SLICE),
        };
        match outcome {
            Ok(event) => Ok(event.map(|event| self.stop_for(event))),
            Err(fault) => {
                connection.print(&fault.to_string())?;
                let signal = signal_of(fault.kind());
                self.progress.fault = Some(fault);
                Ok(Some(Stop::Signal(signal)))
            }
        }
    }

    fn stop_for(&mut self, event: Event) -> Stop {
        if event == Event::Returned || event.ends_program() {
            self.progress.ending = Some(Ok(event));
        }
        let registers = self.sim.registers();
        let trap = Stop::Signal(Signal::SIGTRAP);
        match event {
            Event::Stepped => Stop::DoneStep,
            Event::Breakpoint if self.breakpoints.contains(&registers.pc()) => Stop::SwBreak(()),
            Event::Breakpoint | Event::Requested => trap,
            Event::Watchpoint { address, access } => {
                self.watch_stop(address, access).unwrap_or(trap)
            }
            Event::Returned => Stop::Exited(registers.get(X0) as u8),
            Event::Exited(status) => Stop::Exited(status),
            Event::Killed(signal) => Stop::Terminated(from_linux(signal)),
        }
    }

    /// The access may start below the watched bytes, but GDB wants an address among them.
    fn watch_stop(&mut self, address: u64, access: Access) -> Option<Stop> {
        let (range, kind) = (self.watchpoints.iter())
            .filter(|(range, kind)| range.end > address && accesses(*kind).contains(&access))
            .min_by_key(|(range, _)| range.start)?;
        self.progress.is_step_ahead = true;
        Some(Stop::Watch {
            tid: (),
            kind: *kind,
            addr: address.max(range.start),
        })
    }
}

/// The signal that Linux sends for such a fault. A check that a processor lacks aborts.
fn signal_of(fault: FaultKind) -> Signal {
    use FaultKind::*;
    match fault {
        Undefined | MissingFeature(_) | Unpredictable | NotSimulated => Signal::SIGILL,
        NoLandingPad { .. } | Authentication { .. } => Signal::SIGILL,
        Trap(_) => Signal::SIGTRAP,
        Unmapped { .. } | Protected { .. } | StackOverflow { .. } => Signal::SIGSEGV,
        Misaligned { .. } | MisalignedStack { .. } => Signal::SIGBUS,
        OutOfFuel => Signal::SIGXCPU,
        _ => Signal::SIGABRT,
    }
}

/// GDB has numbers of its own for some signals.
fn from_linux(signal: u8) -> Signal {
    match signal {
        7 => Signal::SIGBUS,
        10 => Signal::SIGUSR1,
        12 => Signal::SIGUSR2,
        1..=15 | 24..=27 => Signal(signal),
        _ => Signal::UNKNOWN,
    }
}

impl SingleThreadResume for Session<'_> {
    fn resume(&mut self, signal: Option<Signal>) -> Result<(), Infallible> {
        (self.progress.is_stepping, self.progress.signal) = (false, signal);
        Ok(())
    }

    fn support_single_step(&mut self) -> Option<SingleThreadSingleStepOps<'_, Self>> {
        Some(self)
    }
}

impl SingleThreadSingleStep for Session<'_> {
    fn step(&mut self, signal: Option<Signal>) -> Result<(), Infallible> {
        (self.progress.is_stepping, self.progress.signal) = (true, signal);
        Ok(())
    }
}

impl BlockingEventLoop for Session<'_> {
    type Target = Self;
    type Connection = Connection;
    type StopReason = Stop;

    fn wait_for_stop_reason(
        session: &mut Self,
        connection: &mut Connection,
    ) -> Result<run_blocking::Event<Stop>, WaitForStopReasonError<Infallible, io::Error>> {
        let mut wait = || loop {
            if connection.peek()?.is_some() {
                return connection.read().map(run_blocking::Event::IncomingData);
            } else if let Some(stop) = session.advance(connection)? {
                return Ok(run_blocking::Event::TargetStopped(stop));
            }
        };
        wait().map_err(WaitForStopReasonError::Connection)
    }

    fn on_interrupt(_: &mut Self) -> Result<Option<Stop>, Infallible> {
        Ok(Some(Stop::Signal(Signal::SIGINT)))
    }
}
