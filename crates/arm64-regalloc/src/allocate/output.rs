//! What allocation gives: finished words, and between them the steps that the macro assembler takes.

use alloc::vec::Vec;

use arm64_asm::internal::{Features, Sink, encode};
use arm64_asm::prelude::*;

use super::Pass;
use crate::analysis::Class;
use crate::physical::{Physical, Set};

/// One thing to emit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// The unit of this index.
    Unit(u32),
    /// The item of this index in a run: a mark, a trap site, or a word to annotate.
    Item(u32),
    Move(Transfer),
    Spill(Physical, Stored),
    Reload(Physical, Stored),
    /// Clears the upper half of a general register.
    ZeroExtend(Physical),
    /// A label at which some path arrives.
    Bind(Label),
    Jump(Label),
    /// `bti j`
    LandingPad,
}

/// A variable, and its slot among those of its size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stored {
    pub variable: u32,
    pub slot: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub to: Physical,
    /// `NONE` stands for the variable's slot.
    pub from: Physical,
    pub variable: u32,
}

/// The sizes of spill slots.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SlotSize {
    Word,
    Quad,
    Scalable,
}

impl SlotSize {
    pub fn of(class: Class) -> Self {
        match class {
            Class::General | Class::Double | Class::Address => Self::Word,
            Class::Quad => Self::Quad,
            Class::Scalable | Class::Predicate => Self::Scalable,
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Allocation {
    pub words: Vec<u32>,
    /// Each with the number of words before it.
    pub steps: Vec<(u32, Step)>,
    /// The words that are trap sites, each by its index and with its label.
    pub guards: Vec<(u32, Label)>,
    /// The moves of edges, which follow the function.
    pub stubs: Vec<Step>,
    /// The stack maps of all calls.
    pub references: Vec<Stored>,
    /// How many slots there are of each size.
    pub slots: [u32; 3],
    pub used: Set,
}

impl Allocation {
    /// How many words and steps it has.
    pub(super) fn len(&self) -> usize {
        self.words.len() + self.steps.len()
    }
}

/// What makes words of the spills, reloads and moves of general registers.
#[derive(Clone, Copy, Debug)]
pub(super) struct SlotWords {
    /// The store and the load of x0 in the first slot.
    store: u32,
    load: u32,
    /// How many slots one instruction reaches. The macro assembler expands an access to any other.
    count: u32,
}

impl SlotWords {
    /// The lowest bit of the offset, which counts slots, and how many values it has.
    const OFFSET_SHIFT: u32 = 10;
    const OFFSETS: u32 = 4096;

    /// Everything stays a step.
    pub const NONE: Self = Self {
        store: 0,
        load: 0,
        count: 0,
    };

    /// The first slot is at `offset` from sp.
    pub fn new(features: &Features, offset: u32) -> Option<Self> {
        let (register, address) = (X0.untyped(), SP.at(offset));
        Some(Self {
            store: encode::str_reg_mem(features, register, address)?,
            load: encode::ldr_reg_mem(features, register, address)?,
            count: Self::OFFSETS - offset / 8,
        })
    }

    /// The address of a stack slot has no slot of its own, and `NONE` is out of reach.
    #[inline(always)]
    fn access(&self, first: u32, register: Physical, Stored { slot, .. }: Stored) -> Option<u32> {
        (register.is_general() && slot < self.count)
            .then(|| first + (slot << Self::OFFSET_SHIFT) + register.number())
    }
}

impl Pass<'_> {
    /// Adds `step`, as a word if it is one that is known already.
    #[inline(always)]
    pub(super) fn add_step(&mut self, step: Step) {
        match self.word_of(step) {
            Some(word) => self.output.words.push(word),
            None => (self.output.steps).push((self.output.words.len() as u32, step)),
        }
    }

    #[inline(always)]
    fn word_of(&self, step: Step) -> Option<u32> {
        let slots = &self.slot_words;
        let general = |register: Physical| register.is_general().then(|| register.x().untyped());
        match step {
            Step::Move(Transfer { to, from, .. }) if slots.count != 0 => {
                encode::mov_reg_reg(self.masm.buffer().features(), general(to)?, general(from)?)
            }
            Step::Spill(from, to) => slots.access(slots.store, from, to),
            Step::Reload(to, from) => slots.access(slots.load, to, from),
            _ => None,
        }
    }

    /// Adds the steps that `add` lists.
    #[inline(always)]
    pub(super) fn add_steps(&mut self, add: impl FnOnce(&mut Self, &mut Vec<Step>)) {
        let mut steps = core::mem::take(&mut self.lists.steps);
        add(self, &mut steps);
        for &step in &steps {
            self.add_step(step);
        }
        steps.clear();
        self.lists.steps = steps;
    }
}
