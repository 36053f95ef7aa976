//! The run loop.
//!
//! There are two ways to run an instruction. [`Simulator::fast_steps`] runs whole blocks, for as
//! long as there is fuel for all of the next one and it uses no clobbered register. Everything else
//! goes through [`Simulator::slow_step`]: breakpoints, tracing, single steps, the last of the fuel,
//! and what cannot be decoded. An instruction that changes code or makes a watched access raises
//! [`Mask::ATTENTION`], and so ends the run before the next.

use super::Simulator;
use super::calls::RETURN_ADDRESS;
use super::hooks::Due;
use super::sharing::Sharing;
use crate::cpu::{Cpu, Holder, Mask, Origin};
use crate::fault_kind::Trap;
use crate::memory::HOST_FUNCTIONS;
use crate::threaded::{Block, Cache, End, Extent, Outcome, Start};
use crate::{Event, Fault, FaultKind, Registers, semantics};

/// How far the code has come.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// The instruction that ran last, or the entry if none has in this call.
    pub previous_pc: u64,
    /// The hooks that are still to be called at this pc. At any other, all are.
    due: (u64, Due),
}

impl Position {
    /// Where control has just come from `previous_pc` as by a branch.
    pub fn after(previous_pc: u64) -> Self {
        let due = (previous_pc, Due::All);
        Self { previous_pc, due }
    }

    pub fn due_at(&self, pc: u64) -> Due {
        if self.due.0 == pc {
            self.due.1
        } else {
            Due::All
        }
    }

    pub fn set_due(&mut self, pc: u64, due: Due) {
        self.due = (pc, due);
    }

    /// Follows a run, and gives the fuel that it has taken.
    #[inline(always)]
    fn advance(&mut self, outcome: &Outcome, cpu: &Cpu) -> u64 {
        let next = outcome.block.start() + 4 * outcome.completed;
        if outcome.completed != 0 {
            self.previous_pc = next - 4;
        }
        let due = match outcome.end {
            End::Block(_) if outcome.block.ends_with_branch() => Due::All,
            // An instruction that a hook skips takes fuel, or hooks could loop without any.
            End::Hook { .. } if cpu.registers.pc != next => {
                *self = Self::after(next);
                return outcome.executed + 1;
            }
            End::Block(_) | End::Attention | End::Hook { is_prologue: true } => Due::Instruction,
            End::Hook { .. } | End::Fault(_) => Due::None,
        };
        self.due = (next, due);
        outcome.executed
    }
}

/// Why the decoded blocks cannot go on.
enum Halt {
    /// There is none at pc.
    Missing,
    /// So many instructions need slow steps.
    Slow(u64),
    /// There is something to settle or report first.
    Attention,
}

impl Simulator {
    /// Runs from pc until the call returns or pauses, or for one instruction.
    pub(super) fn run(&mut self, is_single_step: bool) -> Result<Event, Fault> {
        self.cpu.memory.watchpoints.hit = None;
        (self.debugging.paused_at).take_if(|pc| *pc != self.cpu.registers.pc);
        let (mut has_run, mut slow_steps) = (false, 0_u64);
        loop {
            if !is_single_step && slow_steps == 0 {
                match self.fast_steps() {
                    Ok(count) => slow_steps = count,
                    Err(kind) => self.catch(*kind)?,
                }
            }
            let pc = self.cpu.registers.pc;
            if let Some(hit) = self.cpu.memory.watchpoints.hit.take() {
                return Ok(hit);
            } else if std::mem::take(&mut self.cpu.must_pause) {
                return Ok(self.debugging.ending.take().unwrap_or(Event::Requested));
            } else if pc == RETURN_ADDRESS {
                return Ok(Event::Returned);
            } else if is_single_step && has_run {
                self.debugging.paused_at = Some(pc);
                return Ok(Event::Stepped);
            } else if !is_single_step && self.debugging.pauses_at(pc) {
                return Ok(Event::Breakpoint);
            } else if self.executed >= self.limit {
                return Err(self.fault(FaultKind::OutOfFuel));
            }
            self.debugging.paused_at = None;
            self.settle();
            match self.host_function_at(pc) {
                Some(function) => self.call_host(&function)?,
                None => self
                    .slow_step()
                    .or_else(|kind| self.serve_or_catch(*kind))?,
            }
            (has_run, slow_steps) = (true, slow_steps.saturating_sub(1));
        }
    }

    /// Drops the instructions that were overwritten, and lowers the alert.
    #[inline]
    fn settle(&mut self) {
        self.cpu.memory.notice_new_guards();
        self.catch_up();
        if self.cpu.memory.has_changed_code() {
            self.drop_changed_code();
        }
        // These are the host's own, or those of an instruction that faulted.
        self.cpu.memory.watchpoints.hooked_accesses.clear();
        self.cpu.registers.alerts &= !Mask::ATTENTION;
    }

    pub(super) fn drop_changed_code(&mut self) {
        (self.cpu.memory.take_changed_code()).for_each(|pc| self.cache.invalidate(pc..pc + 4));
    }

    /// Leaves pc at the first instruction that it did not complete, and says how many instructions
    /// from there on are known to need slow steps.
    fn fast_steps(&mut self) -> Result<u64, Trap> {
        while self.cpu.memory.watchpoints.hit.is_none()
            && !self.cpu.must_pause
            && !self.debugging.observes_each_step()
        {
            self.settle();
            match self.run_blocks()? {
                Halt::Attention => self.report_accesses(),
                Halt::Slow(count) => return Ok(count),
                Halt::Missing => {
                    let pc = self.cpu.registers.pc;
                    let is_of_host = pc >> 32 == HOST_FUNCTIONS >> 32;
                    // The slow step meets the same fault, after breakpoints, fuel and hooks.
                    if is_of_host || self.decode_block(pc).is_err() {
                        break;
                    }
                }
            }
        }
        Ok(0)
    }

    fn run_blocks(&mut self) -> Result<Halt, Trap> {
        let (cpu, sharing) = (&mut self.cpu, self.sharing.as_ref());
        let mut arrival = None;
        loop {
            if sharing.is_some_and(Sharing::is_behind) {
                return Ok(Halt::Attention);
            }
            let Some(block) = self.cache.get(cpu.registers.pc, Extent::Whole) else {
                return Ok(Halt::Missing);
            };
            let due = self.position.due_at(block.start());
            if let Some((link, region)) = arrival.take() {
                // Other threads may free or change a machine's code, so a branch into another
                // function comes back here to look. So does one that must skip a prologue.
                let must_look = sharing.is_some() && region != block.region();
                if !must_look && (due == Due::All || !block.has_prologue()) {
                    // SAFETY: both are of our cache.
                    unsafe { Cache::connect(link, block) };
                }
            }

            let (alerts, fuel) = (cpu.registers.alerts, self.limit - self.executed);
            if needs_checks(block, &cpu.registers) || fuel < block.length() {
                return Ok(Halt::Slow(block.length()));
            } else if due == Due::None {
                return Ok(Halt::Slow(1));
            }
            // A block that overwrites clobbered registers runs alone, to see how far it gets.
            let ends_alerts = alerts & block.watches() != 0;
            // So does any while there are copies of such registers, which no branch looks for.
            let runs_alone = ends_alerts || cpu.registers.copies.watches != 0;
            let start = Start {
                block,
                skips_prologue: due != Due::All,
                fuel: if runs_alone { block.length() } else { fuel },
                changes: sharing.map(Sharing::seen),
            };
            let outcome = self.cache.run(start, cpu);
            self.executed += self.position.advance(&outcome, cpu);
            if ends_alerts {
                cpu.registers.alerts &= !block.overwritten_by(outcome.completed);
            }
            match outcome.end {
                End::Block(link) => arrival = link.map(|link| (link, outcome.block.region())),
                End::Attention | End::Hook { .. } => return Ok(Halt::Attention),
                End::Fault(kind) => return Err(kind),
            }
        }
    }

    fn slow_step(&mut self) -> Result<(), Trap> {
        let pc = self.cpu.registers.pc;
        if self.hooks.any_on_code() {
            self.cpu.memory.executable_range(pc)?;
            if !self.call_due_hooks(pc) {
                return Ok(());
            }
            self.settle();
        }
        if self.cache.get(pc, Extent::Single).is_none() {
            self.decode_single(pc)?;
        }
        let block = self.cache.get(pc, Extent::Single).expect("it is decoded");
        let copies = match needs_checks(block, &self.cpu.registers) {
            true => Some(self.check_use_of_clobbered_registers(pc)?),
            false => None,
        };

        let before = self.observe_before(pc);
        let start = Start {
            block,
            skips_prologue: true,
            fuel: 1,
            changes: self.sharing.as_ref().map(Sharing::seen),
        };
        let outcome = self.cache.run(start, &mut self.cpu);
        self.executed += self.position.advance(&outcome, &self.cpu);
        if let End::Fault(kind) = outcome.end {
            return Err(kind);
        }
        self.cpu.registers.alerts &= !block.overwritten_by(1);
        if let Some(copies) = copies {
            self.cpu.note_copies(&copies);
        }
        if let Some(before) = before {
            self.observe_after(before);
        }
        self.report_accesses();
        Ok(())
    }

    /// Gives the copies of clobbered registers that the instruction will make.
    fn check_use_of_clobbered_registers(&self, pc: u64) -> Result<Vec<(Holder, Origin)>, Trap> {
        let instruction = self.instruction_at(pc)?;
        #[cfg(feature = "sme")]
        semantics::sme::require_allowed_mode(&instruction, &self.cpu)?;
        semantics::check_use(&instruction, pc, &self.cpu)
    }
}

/// Whether the block may meet a clobbered register or a copy of one, or be in the wrong mode.
fn needs_checks(block: Block, registers: &Registers) -> bool {
    block.needs() & registers.alerts | block.touches() & registers.copies.watches != 0
}
