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

impl Pass<'_> {
    /// Adds `step`, as a word if it is one that is known already.
    #[inline(always)]
    pub(super) fn add_step(&mut self, step: Step) {
        match self.word_of(step) {
            Some(word) => self.output.words.push(word),
            None if matches!(step, Step::Spill(..) | Step::Reload(..)) => self.add_access(step),
            None => self.add_as_step(step),
        }
    }

    #[inline(always)]
    fn add_as_step(&mut self, step: Step) {
        (self.output.steps).push((self.output.words.len() as u32, step));
    }

    /// Adds a spill or a reload that is not one word.
    #[inline(never)]
    fn add_access(&mut self, step: Step) {
        match self.words_of_far_access(step) {
            Some(words) => self.output.words.extend(words),
            None => self.add_as_step(step),
        }
    }

    /// Beyond 32 KiB, a general register's slot takes a sum first.
    fn words_of_far_access(&self, step: Step) -> Option<[u32; 2]> {
        type Access = fn(&Features, Reg, Mem) -> Option<u32>;
        // x16 holds a value only between the moves of a cycle, where nothing is spilled.
        let (access, register, base, stored): (Access, _, _, _) = match step {
            Step::Spill(from, to) => (encode::str_reg_mem, from, Physical::X16, to),
            Step::Reload(to, from) => (encode::ldr_reg_mem, to, to, from),
            _ => return None,
        };
        let first_slot = self.first_slot.filter(|_| register.is_general())?;
        let offset = i64::from(first_slot) + 8 * i64::from(stored.slot);
        let (features, base) = (self.masm.buffer().features(), base.x());
        let pages = imm(offset & !0xfff);
        Some([
            encode::add_reg_reg_imm(features, base.untyped(), SP.untyped(), pages)?,
            access(features, register.x().untyped(), base.at(offset & 0xfff))?,
        ])
    }

    #[inline(always)]
    fn word_of(&self, step: Step) -> Option<u32> {
        let (features, first_slot) = (self.masm.buffer().features(), self.first_slot?);
        let general = |register: Physical| register.is_general().then(|| register.x().untyped());
        // The address of a stack slot has no slot of its own, and `NONE` is out of reach.
        let address = |stored: Stored| SP.at(i64::from(first_slot) + 8 * i64::from(stored.slot));
        match step {
            Step::Move(Transfer { to, from, .. }) => {
                encode::mov_reg_reg(features, general(to)?, general(from)?)
            }
            Step::Spill(from, to) => encode::str_reg_mem(features, general(from)?, address(to)),
            Step::Reload(to, from) => encode::ldr_reg_mem(features, general(to)?, address(from)),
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
