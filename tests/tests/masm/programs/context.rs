//! What emitting a step needs beside the assembler, and what it expects of the finished code.

use std::collections::HashMap;

use arm64_masm::Callee;
use arm64_masm::asm::operand::Destination;
use arm64_masm::prelude::*;

use super::operands::{LOG, LOGGED, SPARE, VECTORS};
use super::step::{Flags, Step, StepId};

/// What is known once the program has run.
pub struct Outcome<'a> {
    pub code: &'a Code,
    pub counts: &'a [u64],
    /// How often the model ran each step.
    pub runs: &'a HashMap<StepId, u64>,
}

impl Outcome<'_> {
    pub fn word_at(&self, offset: usize) -> u32 {
        u32::from_le_bytes(*self.code.bytes()[offset..].first_chunk().unwrap())
    }
}

/// The addresses outside the code.
#[derive(Clone, Copy)]
pub struct Outside {
    /// That of the model's memory.
    pub memory: u64,
    /// A function that adds 1 to x0, and changes nothing else.
    pub increment: u64,
    /// That of [`digest`](super::calls::digest).
    pub digest: u64,
    /// That of [`shuffle`](super::calls::shuffle).
    pub shuffle: u64,
    /// The middle of guarded memory that has nothing accessible.
    pub guard: u64,
    /// Whether the code refers to them by symbols.
    pub are_named: bool,
}

impl Outside {
    pub fn symbols(self) -> [(&'static str, u64); 5] {
        [
            ("memory", self.memory),
            ("increment", self.increment),
            ("digest", self.digest),
            ("shuffle", self.shuffle),
            ("guard", self.guard),
        ]
    }

    /// So many bytes from the one of the [`symbols`](Self::symbols) that is called `name`.
    pub fn at(self, name: &'static str, bytes: usize) -> Destination {
        let (_, address) = self.symbols().into_iter().find(|it| it.0 == name).unwrap();
        match self.are_named {
            true => SymbolRef::new(name).plus(bytes as i64).into(),
            false => Absolute(address + bytes as u64).into(),
        }
    }

    pub fn callee(self, name: &'static str) -> Callee {
        as_callee(self.at(name, 0))
    }
}

pub fn as_callee(destination: Destination) -> Callee {
    match destination {
        Destination::Label(label) => label.into(),
        Destination::Absolute(address) => Absolute(address).into(),
        Destination::Symbol(symbol) => symbol.into(),
        _ => unreachable!("no step calls by a distance"),
    }
}

type Expectation = Box<dyn Fn(&Outcome<'_>)>;

pub struct Context {
    pub outside: Outside,
    pub is_counting: bool,
    pub avoids_page_ends: bool,
    pub are_flags_lost: bool,
    /// Where a branch goes.
    pub target: Label,
    pub frame: Option<Frame>,
    /// The size of its locals.
    pub locals: usize,
    /// The functions that the current one may call.
    pub callees: Vec<Label>,
    /// How many steps are around the current one.
    pub depth: usize,
    pub open_blocks: u32,
    pub step: StepId,
    pub expectations: Vec<Expectation>,
}

impl Context {
    pub fn define_flags(&mut self, masm: &mut MacroAssembler) {
        if std::mem::take(&mut self.are_flags_lost) {
            masm.cmp(X0, X1);
        }
    }

    pub fn step(&mut self, masm: &mut MacroAssembler, step: &Step) {
        if step.flags == Flags::Used {
            self.define_flags(masm);
        }
        self.step = step.id();
        (step.emit)(masm, self);
        self.are_flags_lost |= step.flags == Flags::Lost;
        if step.is_logged {
            self.log(masm);
        }
    }

    pub fn steps(&mut self, masm: &mut MacroAssembler, steps: &[Step]) {
        self.depth += 1;
        steps.iter().for_each(|step| self.step(masm, step));
        self.depth -= 1;
    }

    /// As [`steps`](Self::steps), on a path that then joins another.
    pub fn path(&mut self, masm: &mut MacroAssembler, steps: &[Step]) {
        self.steps(masm, steps);
        self.define_flags(masm);
    }

    fn log(&self, masm: &mut MacroAssembler) {
        for pair in LOGGED.chunks(2) {
            masm.raw().stp(pair[0], pair[1], LOG.post_index(16));
        }
        for pair in VECTORS.chunks(2) {
            masm.raw().stp(pair[0].q(), pair[1].q(), LOG.post_index(32));
        }
        match self.are_flags_lost {
            true => masm.mov(SPARE, 0),
            false => masm.mrs(SPARE, SysReg::NZCV),
        }
        masm.raw().str(SPARE, LOG.post_index(8));
    }

    pub fn expect(&mut self, expectation: impl Fn(&Outcome<'_>) + 'static) {
        self.expectations.push(Box::new(expectation));
    }

    /// A tag that nothing else in the program has, once an expectation follows.
    pub fn tag(&self) -> u64 {
        self.expectations.len() as u64
    }

    /// Sets a mark, which must end up only on words, at their offsets, that are `right`.
    pub fn mark(
        &mut self,
        masm: &mut MacroAssembler,
        right: impl Fn(u32, usize) -> bool + 'static,
    ) {
        let tag = self.tag();
        masm.mark(tag);
        self.expect(move |outcome| {
            let marks = outcome.code.marks().iter().filter(|mark| mark.tag() == tag);
            assert!(marks.clone().count() > 0, "mark {tag} is missing");
            for at in marks.map(|mark| mark.offset()) {
                let word = outcome.word_at(at);
                assert!(right(word, at), "mark {tag} is on {word:08x}, at {at:#x}");
            }
        });
    }

    /// Marks what follows, which must access memory that is neither a literal nor through sp.
    pub fn mark_access(&mut self, masm: &mut MacroAssembler) {
        self.mark(masm, |word, _| {
            let is_literal = word & 0x3b00_0000 == 0x1800_0000;
            word & 0x0a00_0000 == 0x0800_0000 && !is_literal && word >> 5 & 31 != 31
        });
    }

    /// Marks what follows, which must call. In a frame it also gets a stack map, which must stay with
    /// a mark.
    pub fn mark_call(&mut self, masm: &mut MacroAssembler) {
        if masm.has_frame() {
            let tag = self.tag();
            let offset = -8 * (tag as i32 + 1);
            masm.stack_map([FP.at(offset).into()]);
            masm.mark(tag);
            self.expect(move |outcome| {
                let maps = outcome.code.stack_maps().iter();
                let maps = maps.filter(|map| map.slots()[0].offset == offset);
                let marks = outcome.code.marks().iter().filter(|mark| mark.tag() == tag);
                assert!(maps.map(|it| it.offset()).eq(marks.map(|it| it.offset())));
            });
        }
        self.mark_call_without_map(masm);
    }

    /// Marks what follows, which must call, but is no safepoint.
    pub fn mark_call_without_map(&mut self, masm: &mut MacroAssembler) {
        self.mark(masm, |word, _| {
            word >> 26 == 0x25 || word & !0x3e0 == 0xd63f_0000
        });
    }

    /// Expects the patch point that gets the returned tag.
    pub fn patch_point(&mut self) -> u64 {
        let tag = self.tag();
        self.expect(move |outcome| {
            let points = outcome.code.patch_points().iter();
            assert_eq!(points.filter(|point| point.tag() == tag).count(), 1);
        });
        tag
    }

    /// Begins a path with the macro that `emit` makes. With coverage, that must have a counter
    /// which says how often the step ran.
    pub fn counted(
        &mut self,
        masm: &mut MacroAssembler,
        emit: impl FnOnce(&mut MacroAssembler, &mut Self),
    ) {
        let (path, before, step) = (masm.label(), masm.coverage_sites().len(), self.step);
        masm.bind(path);
        emit(masm, self);
        let after = masm.coverage_sites().len();
        if self.is_counting && self.open_blocks == 0 {
            self.expect(move |outcome| {
                assert!(after > before, "a path has no counter");
                let runs = outcome.runs.get(&step).copied().unwrap_or(0);
                assert_eq!(outcome.counts[after - 1], runs, "the count of a path");
            });
        }
    }
}
