//! Runs words of one encoding until all its claims are confirmed, or one is contradicted.

mod ledger;
mod trial;

use std::collections::BTreeSet;

use arm64_disasm::internal::Candidate;
use arm64_disasm::{Instruction, decode};
use arm64_tests::property::effort;

use super::claims::Claims;
use super::fitting::{Fitter, with_literal_in_arena};
use super::machine::map::{self, LARGE_ARENA};
use super::machine::{Machine, is_system_call};
use super::state::{STREAMING, State, ZA_ON};
use super::values;
use super::words::Sampler;
use ledger::Ledger;
use trial::Trial;

/// Above 128 bits, so that zeroing shows, and two, so that a fixed size differs from a scalable.
const VECTOR_BYTES: [usize; 2] = [32, 64];
/// For each word in turn. After a change of length QEMU is slow for a while, so those are few.
const MODES: [Mode; 6] = [
    Mode::new(VECTOR_BYTES[0], ZA_ON),
    Mode::new(VECTOR_BYTES[0], STREAMING),
    Mode::new(VECTOR_BYTES[1], 0),
    WIDEST,
    Mode::new(VECTOR_BYTES[0], 0),
    Mode::new(VECTOR_BYTES[0], ZA_ON),
];

/// The words of an encoding that are run in any case, at effort 1.
const WORDS: usize = 6;
/// So many are run before a claim counts as one that never matters.
const MOST_WORDS: usize = 400;
/// An encoding is illegal if so many of its words are, and no other has run.
const ILLEGAL_WORDS: usize = 3;

pub enum Verdict {
    Proven,
    /// Nothing was contradicted, but for these reasons some claim could not be confirmed.
    Excused(BTreeSet<&'static str>),
    /// No word of it can be executed.
    Illegal,
}

#[derive(Clone, Copy)]
struct Mode {
    vector_bytes: usize,
    svcr: u64,
}

impl Mode {
    const fn new(vector_bytes: usize, svcr: u64) -> Self {
        Self { vector_bytes, svcr }
    }
}

/// The mode in which any word runs that can run at all.
const WIDEST: Mode = Mode::new(VECTOR_BYTES[1], STREAMING | ZA_ON);

/// What the trials of all encodings share.
struct Bench {
    machine: Machine,
    /// For each of [`VECTOR_BYTES`].
    states: [Vec<State>; 2],
    memory: Vec<u8>,
}

pub struct Prover {
    sampler: Sampler,
    bench: Bench,
}

impl Prover {
    pub fn new() -> Self {
        Self {
            sampler: Sampler::new(),
            bench: Bench {
                machine: Machine::new(),
                states: VECTOR_BYTES.map(values::states),
                memory: values::memory(2 * map::length(&LARGE_ARENA)),
            },
        }
    }

    /// `claims_of` takes an instruction and the bytes of a vector.
    pub fn prove(
        &mut self,
        row: Candidate,
        claims_of: &dyn Fn(&Instruction, usize) -> Claims,
    ) -> Result<Verdict, String> {
        let named = self.sampler.named(row);
        // Random bits would not find these rows' words, so their named ones are repeated.
        let random = named.is_empty().then(|| self.sampler.random(row));
        let words = named
            .iter()
            .copied()
            .cycle()
            .chain(random.into_iter().flatten());
        let words = words
            .map(with_literal_in_arena)
            .map(|one| (one, Fitter::new(one.word())));
        let mut words = words.filter(|(_, fitter)| fitter.can_fit());
        let least = named.len().max(WORDS * effort() as usize);

        let mut ledger = Ledger::default();
        let (mut run, mut illegal, mut has_distinct, mut needs_sme) = (0, 0, false, false);
        for index in 0..least + MOST_WORDS {
            if run == 0 && illegal >= ILLEGAL_WORDS.max(named.len()) {
                break;
            }
            let next = match (index >= least).then(|| ledger.excuses()) {
                Some(Ok(_)) if has_distinct => break,
                // Few of the named words may make the claim that is still open.
                Some(Err((_, word))) if !named.is_empty() => {
                    words.find(|(one, _)| one.word() == word)
                }
                _ => words.next(),
            };
            let Some((instruction, fitter)) = next else {
                break;
            };
            // The order shifts in each round, so that a word that is repeated meets every mode.
            let mut mode = MODES[(index + index / MODES.len()) % MODES.len()];
            if needs_sme {
                mode.svcr = WIDEST.svcr;
            }
            // The system, not the instruction, leaves streaming mode.
            if is_system_call(instruction.word()) {
                mode.svcr &= !STREAMING;
            }
            let mut attempt = |mode: Mode| {
                let claims = claims_of(&instruction, mode.vector_bytes);
                let trial = Trial::new(&mut self.bench, &instruction, &fitter, claims, mode);
                let outcome = trial.run(&mut ledger, index);
                outcome.map_err(|problem| format!("{instruction}: {problem}"))
            };
            let mut outcome = attempt(mode)?;
            if outcome.is_none() {
                outcome = attempt(WIDEST)?;
                needs_sme |= outcome.is_some();
            }
            match outcome {
                Some(is_distinct) => (run, has_distinct) = (run + 1, has_distinct || is_distinct),
                None => illegal += 1,
            }
        }

        if run == 0 && illegal > 0 {
            return Ok(Verdict::Illegal);
        }
        if !has_distinct {
            let (mnemonic, bits) = (row.form.mnemonic, row.bits);
            return Err(format!(
                "{mnemonic} {bits:#010x}: no word with distinct registers ran"
            ));
        }
        let reasons = ledger.excuses().map_err(|(claim, word)| {
            format!("{}: never mattered: {claim:?}", decode(word).unwrap())
        })?;
        Ok(match reasons.is_empty() {
            true => Verdict::Proven,
            false => Verdict::Excused(reasons),
        })
    }
}
