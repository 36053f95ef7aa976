//! Runs one word from several states, and holds what happens against its claims.

use arm64_disasm::effects::{Flow, Register, RegisterSet};
use arm64_disasm::{Instruction, Mnemonic};

use super::ledger::Ledger;
use super::{Bench, Mode, VECTOR_BYTES};
use crate::execution::claims::{Claim, Claims};
use crate::execution::fitting::{Fit, Fitter};
use crate::execution::footprint::footprint;
use crate::execution::machine::Outcome;
use crate::execution::machine::map::WORD;
use crate::execution::state::{State, whole};

/// The pairs of states from which a word is run.
const CASES: usize = 6;

pub struct Trial<'a> {
    bench: &'a mut Bench,
    instruction: &'a Instruction,
    claims: Claims,
    mode: Mode,
    fitter: &'a Fitter,
    unrepeatable: Option<Register>,
    /// Whether QEMU has left bits above a V register that it wrote.
    has_left_upper_bits: bool,
}

/// A run, and another state from which values are taken to see whether they matter.
struct Case {
    before: State,
    after: Outcome,
    other: State,
}

impl<'a> Trial<'a> {
    pub fn new(
        bench: &'a mut Bench,
        instruction: &'a Instruction,
        fitter: &'a Fitter,
        claims: Claims,
        mode: Mode,
    ) -> Self {
        bench.machine.load(fitter.preparation(), instruction.word());
        Self {
            bench,
            instruction,
            claims,
            mode,
            unrepeatable: fitter.unrepeatable_result(),
            fitter,
            has_left_upper_bits: false,
        }
    }

    /// Gives `None` if the word is illegal in this mode, and else whether its operands' registers
    /// were distinct. `serial` chooses the states.
    pub fn run(mut self, ledger: &mut Ledger, serial: usize) -> Result<Option<bool>, String> {
        let operands = self.instruction.operands();
        self.claims.check_roles(operands)?;
        let registers = self.claims.of_registers(operands);
        let is_distinct = registers.is_some();
        let mut registers = registers.unwrap_or_default();
        registers.retain(|&(_, register)| self.bench.machine.has(register));
        let ways = self.claims.ways();

        for index in 0..CASES {
            let fit = Fit {
                variant: 0,
                is_full: index % 3 == 0,
                is_at_edge: index == 3,
            };
            let case = self.case(serial * CASES + index, fit);
            let Some(way) = self.way(&case)? else {
                return match index {
                    0 => Ok(None),
                    _ => Err("it is illegal in some states only".to_owned()),
                };
            };
            if index == 0 {
                let claims = registers.iter().map(|&(claim, _)| claim);
                let claims = claims.chain(ways.iter().map(|&way| Claim::Goes(way)));
                for claim in claims.chain(self.claims.of_memory(self.mode.vector_bytes)) {
                    ledger.add(claim, self.instruction.word());
                }
            }
            if !ways.contains(&way) {
                return Err(format!("its flow is {way:?}"));
            }
            ledger.confirm(Claim::Goes(way));

            self.check_writes(&case.before, &case.after.state)?;
            self.check_reads(&case)?;
            for &(claim, register) in &registers {
                if ledger.is_open(claim) && self.matters(&case, claim, register) {
                    ledger.confirm(claim);
                }
            }
            let of_memory = self.claims.of_memory(self.mode.vector_bytes);
            let is_open = Vec::from_iter(of_memory)
                .iter()
                .any(|&one| ledger.is_open(one));
            let is_wanted = is_open || index == 0 && !self.claims.loads;
            if is_wanted && fit.is_full && !case.before.memory.is_empty() {
                self.check_memory(&case, ledger)?;
            }
        }
        if self.has_left_upper_bits {
            ledger.add(Claim::ClearsUpperBits, self.instruction.word());
        }
        Ok(Some(is_distinct))
    }

    fn case(&mut self, serial: usize, fit: Fit) -> Case {
        let length = VECTOR_BYTES
            .iter()
            .position(|&bytes| bytes == self.mode.vector_bytes);
        let states = &self.bench.states[length.unwrap()];
        // A different pair for each word and case.
        let first = self.instruction.word() as usize + serial;
        let second = first + 1 + first / states.len() % (states.len() - 1);
        let [mut before, mut other] = [first, second].map(|at| states[at % states.len()].clone());
        before.set_svcr(self.mode.svcr);
        other.set_svcr(self.mode.svcr);
        self.fitter.fit_registers(&mut before, fit);
        let other_fit = Fit {
            variant: 1,
            is_full: false,
            is_at_edge: false,
        };
        self.fitter.fit_registers(&mut other, other_fit);
        let contents = &self.bench.memory[first % 4096..];
        self.fitter.add_memory(&mut before, contents, fit);
        Case {
            after: self.execute(before.clone()),
            before,
            other,
        }
    }

    fn execute(&mut self, state: State) -> Outcome {
        // SAFETY: the registers of its addresses are all from fitted states, in which they lead to
        // the machine's own region.
        let mut outcome = unsafe { self.bench.machine.run(state) };
        if let Some(register) = self.unrepeatable {
            outcome.state.set(register, 0);
        }
        // Such bits fail the encoding in the end, unless it has an excuse.
        for register in self.claims.writes.iter().filter(|&one| whole(one) != one) {
            let upper = &mut outcome.state.bytes_mut(whole(register))[16..];
            if *upper != [0; 256][..upper.len()] {
                self.has_left_upper_bits = true;
                upper.fill(0);
            }
        }
        outcome
    }

    /// How control left, or `None` if the word was illegal.
    fn way(&self, case: &Case) -> Result<Option<Flow>, String> {
        let Some(signal) = case.after.signal else {
            let has_called = case.after.has_called_system;
            return Ok(Some(if has_called {
                Flow::SystemCall
            } else {
                Flow::Next
            }));
        };
        if signal.pc == WORD {
            return match signal.number {
                libc::SIGILL if self.instruction.mnemonic() != Mnemonic::Udf => Ok(None),
                libc::SIGILL | libc::SIGTRAP => Ok(Some(Flow::Trap)),
                libc::SIGSEGV if self.fitter.needs_control_stack() => Ok(None),
                number => Err(format!("it raises signal {number}")),
            };
        }
        let links = case.after.state.get(Register::X(30)) == WORD + 4;
        let is_direct = self.instruction.branch_target(WORD) == Some(signal.pc);
        Ok(Some(match (is_direct, signal.branch_type, links) {
            (true, 0, false) => Flow::Jump,
            (true, 0, true) => Flow::Call,
            (false, 0, false) => Flow::Return,
            (false, 1, false) => Flow::IndirectJump,
            (false, 2, true) => Flow::IndirectCall,
            _ => return Err(format!("it ends with {signal:x?}")),
        }))
    }

    /// Nothing outside `writes` changes.
    fn check_writes(&self, before: &State, after: &State) -> Result<(), String> {
        if let Some(register) = before.difference(after, self.claims.writes) {
            return Err(format!("it writes {register}"));
        }
        match self.claims.stores || before.memory == after.memory {
            true => Ok(()),
            false => Err("it stores".to_owned()),
        }
    }

    /// With other values in everything outside `reads`, the results are the same.
    fn check_reads(&mut self, case: &Case) -> Result<(), String> {
        let mut mixed = case.other.clone();
        mixed.copy(self.claims.reads, &case.before);
        (mixed.memory, mixed.tags) = (case.before.memory.clone(), case.before.tags);
        let after = self.execute(mixed.clone());
        if self.has_same_results(&after, &case.after) {
            return self.check_writes(&mixed, &after.state);
        }
        let unread = RegisterSet::from_iter(State::all_registers()).without(self.claims.reads);
        let culprit = unread.iter().find(|&one| self.is_read(case, one));
        Err(match culprit {
            Some(register) => format!("it reads {register}"),
            None => "it reads something that it does not claim".to_owned(),
        })
    }

    fn has_same_results(&self, one: &Outcome, other: &Outcome) -> bool {
        let is_same = |register| one.state.bytes(register) == other.state.bytes(register);
        (one.signal, one.state.svcr()) == (other.signal, other.state.svcr())
            && one.state.memory == other.state.memory
            && self.claims.writes.iter().map(whole).all(is_same)
    }

    fn is_read(&mut self, case: &Case, register: Register) -> bool {
        let mut changed = case.before.clone();
        changed.copy([register], &case.other);
        let after = self.execute(changed);
        !self.has_same_results(&after, &case.after)
    }

    fn matters(&mut self, case: &Case, claim: Claim, register: Register) -> bool {
        match claim {
            Claim::Reads(_) => self.is_read(case, register),
            _ => case.before.bytes(register) != case.after.state.bytes(register),
        }
    }

    /// It loads only if it says so, and accesses no more than it says.
    fn check_memory(&mut self, case: &Case, ledger: &mut Ledger) -> Result<(), String> {
        let limit = self.claims.bytes;
        let mut run = |state| self.execute(state);
        let found = footprint(&mut run, &case.before, &case.after, limit.is_some());
        for (is_found, is_claimed, claim, problem) in [
            (found.loads, self.claims.loads, Claim::Loads, "it loads"),
            (found.stores, self.claims.stores, Claim::Stores, "it stores"),
        ] {
            match (is_found, is_claimed) {
                (true, true) => ledger.confirm(claim),
                (true, false) => return Err(problem.to_owned()),
                (false, _) => {}
            }
        }
        if limit.is_some_and(|limit| found.bytes > limit) {
            return Err(format!("it accesses {} bytes", found.bytes));
        }
        ledger.confirm(Claim::Accesses {
            bytes: found.bytes,
            vector_bytes: self.mode.vector_bytes,
        });
        Ok(())
    }
}
