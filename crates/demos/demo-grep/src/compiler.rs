//! From an automaton to code.
//!
//! Each state becomes a label, and each transition a branch, so the current state is simply where
//! the processor is. A large automaton gives megabytes of code, far beyond the reach of a
//! conditional branch. Nothing here has to care: the macro assembler adds veneers where needed.

use std::collections::HashMap;

use anyhow::Result;
use arm64_masm::prelude::*;
use regex_automata::dfa::Automaton;
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;

use crate::automaton::Dfa;

// The first two are the arguments, and a function may overwrite all three.
const NEXT: XReg = X0;
const END: XReg = X1;
const BYTE: WReg = W2;

/// Makes `extern "C" fn(start: *const u8, end: *const u8) -> u64`, which gives 1 for a match.
pub fn compile(dfa: &Dfa) -> Result<Code> {
    let mut masm = MacroAssembler::new(Target::host());
    let (matched, failed) = (masm.named_label("matched"), masm.named_label("failed"));
    let mut compiler = Compiler {
        masm,
        dfa,
        matched,
        failed,
        labels: HashMap::new(),
        to_do: Vec::new(),
    };

    // Where the system checks indirect calls, they must arrive at this. Elsewhere it is a `nop`.
    compiler.masm.bti(Bti::C);
    let start = compiler.label_of(dfa.start_state(&start::Config::new())?);
    compiler.masm.b(start);
    while let Some((state, label)) = compiler.to_do.pop() {
        compiler.masm.bind(label);
        compiler.state(state);
    }
    for (label, result) in [(matched, 1), (failed, 0)] {
        compiler.masm.bind(label);
        compiler.masm.mov(X0, result);
        compiler.masm.ret();
    }
    // No instruction returns an error. The first one, if there was any, comes out here.
    Ok(compiler.masm.finish()?)
}

struct Compiler<'a> {
    masm: MacroAssembler,
    dfa: &'a Dfa,
    matched: Label,
    failed: Label,
    labels: HashMap<StateID, Label>,
    /// The states that have a label but no code yet.
    to_do: Vec<(StateID, Label)>,
}

/// The bytes up to `last`, from after the run before, lead to `target`.
struct Run {
    last: u8,
    target: Label,
}

impl Compiler<'_> {
    /// A label can be used long before it is bound, so a state's code can wait.
    fn label_of(&mut self, state: StateID) -> Label {
        if self.dfa.is_match_state(state) {
            return self.matched;
        }
        if self.dfa.is_dead_state(state) {
            return self.failed;
        }
        *self.labels.entry(state).or_insert_with(|| {
            let label = self.masm.label();
            self.to_do.push((state, label));
            label
        })
    }

    fn state(&mut self, state: StateID) {
        let matches_at_end = self.dfa.is_match_state(self.dfa.next_eoi_state(state));
        self.masm.cmp(NEXT, END);
        self.masm.b_cond(
            Cond::Eq,
            if matches_at_end {
                self.matched
            } else {
                self.failed
            },
        );
        self.masm.ldrb(BYTE, NEXT.post_index(1));

        let dfa = self.dfa;
        let next = |byte| dfa.next_state(state, byte);
        let ends = (0..=u8::MAX).filter(|&byte| byte == u8::MAX || next(byte) != next(byte + 1));
        let runs: Vec<Run> = ends
            .map(|last| Run {
                last,
                target: self.label_of(next(last)),
            })
            .collect();
        self.dispatch(&runs);
    }

    /// Finds the byte's run by halving.
    fn dispatch(&mut self, runs: &[Run]) {
        let (low, high) = runs.split_at(runs.len() / 2);
        let Some(middle) = low.last() else {
            return self.masm.b(high[0].target);
        };
        // A constant is an `i64`; `imm` takes any other integer type.
        self.masm.cmp(BYTE, imm(middle.last));
        if low.len() == 1 {
            self.masm.b_cond(Cond::Ls, middle.target);
        } else {
            let above = self.masm.label();
            self.masm.b_cond(Cond::Hi, above);
            self.dispatch(low);
            self.masm.bind(above);
        }
        self.dispatch(high);
    }
}
