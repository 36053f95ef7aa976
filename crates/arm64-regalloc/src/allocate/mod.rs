//! Choosing the register of every mention, block by block.
//!
//! A backward pass over a block finds how long each value is needed. A forward pass then keeps track
//! of which variable *owns* which register, and adds the spills, reloads and moves. A register is
//! *dirty* while its owner's slot lacks the value.
//!
//! A global that lives in its slot is stored after each write that an edge needs, so it costs the
//! edges nothing.

mod constrained;
mod edges;
mod fixed;
mod lifetimes;
mod registers;

use alloc::format;
use alloc::vec::Vec;

use arm64_asm::internal::RegisterBank as Bank;
use arm64_asm::operand::Label;
use arm64_asm::{Emitter, ErrorKind};
use arm64_masm::MacroAssembler;

use crate::analysis::{Analysis, Block, Class, Entry, Life, Pool, too_few_registers};
use crate::physical::{Physical, Set};
use crate::program::*;

/// One thing to emit.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Step {
    /// The units of these indices.
    Units(Span),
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
    pub steps: Vec<Step>,
    /// The moves of edges, which follow the function.
    pub stubs: Vec<Step>,
    /// The stack maps of all calls.
    pub references: Vec<Stored>,
    /// How many slots there are of each size.
    pub slots: [u32; 3],
    pub used: Set,
}

/// The result, and lists that are kept for their memory.
#[derive(Debug, Default)]
pub(crate) struct Allocator {
    pub output: Allocation,
    lists: Lists,
}

#[derive(Debug, Default)]
struct Lists {
    /// For each size, the slots of locals that have died.
    free_slots: [Vec<u32>; 3],
    /// The references that may be live.
    references: Vec<u32>,
    transfers: Vec<Transfer>,
}

/// The state of one function's allocation.
struct Pass<'a> {
    lives: &'a mut [Life],
    blocks: &'a [Block],
    entries: &'a [Entry],
    variables: &'a [Variable],
    edges: &'a mut [Edge],
    constraints: &'a mut [Constraints],
    groups: &'a [Group],
    output: &'a mut Allocation,
    lists: &'a mut Lists,
    /// It makes the labels of stubs.
    masm: &'a mut MacroAssembler,
    pool: Pool,
    block: &'a Block,
    is_entry_block: bool,
    /// The position of the unit.
    now: u32,
    owners: [u32; Physical::COUNT],
    free: Set,
    dirty: Set,
    /// The dirty registers of globals that live in their slots, and that an edge must store.
    unstored: Set,
    /// The bank that has had too few registers for the unit.
    shortage: Option<Bank>,
}

impl Allocator {
    pub fn run(
        &mut self,
        program: &mut Program,
        analysis: &mut Analysis,
        pool: &Pool,
        masm: &mut MacroAssembler,
    ) -> Result<(), Refusal> {
        let Self { output, lists } = self;
        output.steps.clear();
        output.stubs.clear();
        output.references.clear();
        (output.slots, output.used) = ([0; 3], Set::EMPTY);
        lists.free_slots.iter_mut().for_each(Vec::clear);
        lists.references.clear();
        let mut pass = Pass {
            lives: &mut analysis.lives,
            blocks: &analysis.blocks,
            entries: &analysis.entries,
            variables: &program.variables,
            edges: &mut program.edges,
            constraints: &mut program.constraints,
            groups: &program.groups,
            output,
            lists,
            masm,
            pool: *pool,
            block: &analysis.blocks[0],
            is_entry_block: true,
            now: 0,
            owners: [NONE; Physical::COUNT],
            free: pool.allocatable,
            dirty: Set::EMPTY,
            unstored: Set::EMPTY,
            shortage: None,
        };
        for index in 0..pass.blocks.len() {
            pass.allocate_block(index, &mut program.units, &mut program.mentions)?;
        }
        Ok(())
    }
}

impl Pass<'_> {
    fn allocate_block(
        &mut self,
        block: usize,
        units: &mut [Unit],
        mentions: &mut [Mention],
    ) -> Result<(), Refusal> {
        (self.block, self.is_entry_block) = (&self.blocks[block], block == 0);
        self.find_lifetimes(block, units, mentions);
        self.enter_block();
        let is_exclusive = self.block.exclusive != NONE;
        for index in self.block.units.start..self.block.units.end {
            let unit = &mut units[index as usize];
            let mentions = &mut mentions[unit.mentions.range()];
            self.now = position(index);
            let first_step = self.output.steps.len();
            match unit.kind {
                UnitKind::Plain if unit.edges.is_empty() => {
                    self.assign(mentions, unit.has(Unit::EARLY), Set::EMPTY);
                    self.add_unit_step();
                    self.complete(mentions);
                }
                UnitKind::Bind(_) | UnitKind::Note | UnitKind::Split | UnitKind::Barrier => {
                    self.add_unit_step();
                }
                _ => self.allocate_unit(block, unit, mentions)?,
            }
            let is_disturbed = is_exclusive && !unit.has(Unit::JUMP) && self.has_moved(first_step);
            if self.shortage.is_some() || is_disturbed {
                return Err(self.refusal(index as usize));
            }
        }
        if self.block.falls_through {
            self.go_to(block as u32 + 1);
        }
        match self.shortage {
            Some(_) => Err(self.refusal(self.block.units.end as usize - 1)),
            None => Ok(()),
        }
    }

    fn allocate_unit(
        &mut self,
        block: usize,
        unit: &mut Unit,
        mentions: &mut [Mention],
    ) -> Result<(), Refusal> {
        let has_edges = self.has_needy_edge(unit);
        match unit.kind {
            UnitKind::Plain if unit.has(Unit::JUMP) => {
                let target = self.edges[unit.edges.start as usize].target;
                self.go_to(target);
                if target as usize == block + 1 && unit.items.range().len() == 1 {
                    unit.flags |= Unit::ELIDED;
                }
                self.add_unit_step();
                return Ok(());
            }
            UnitKind::Copy(bytes) if !has_edges => {
                self.copy(unit, bytes, mentions);
                return Ok(());
            }
            UnitKind::Undefined => return self.leave_undefined(mentions),
            UnitKind::Fixed(constraints) => {
                self.allocate_fixed(unit, constraints, mentions);
                return Ok(());
            }
            _ => {}
        }
        if has_edges {
            self.prepare_edges(unit);
        }
        let fresh = match unit.kind {
            UnitKind::Constrained(constraints) => {
                self.assign_constrained(unit, constraints, mentions)
            }
            _ => self.assign(mentions, unit.has(Unit::EARLY), Set::EMPTY),
        };
        if has_edges {
            self.add_stubs(unit, mentions, fresh);
        }
        self.add_unit_step();
        self.complete(mentions);
        if has_edges {
            self.release_after_edges(unit);
        }
        Ok(())
    }

    /// Gives every mention a register other than those of `taken`, and brings the values that are
    /// read there. Returns the registers of results that had none.
    #[inline(always)]
    fn assign(&mut self, mentions: &mut [Mention], is_early: bool, taken: Set) -> Set {
        let (mut operands, mut results, mut is_any_missing) = (taken, taken, false);
        for mention in &mut *mentions {
            let life = &mut self.lives[mention.variable as usize];
            (life.until, life.next) = (mention.until, mention.next);
            mention.register = life.register;
            operands.insert(life.register);
            if mention.has(Mention::WRITE) {
                results.insert(life.register);
            }
            is_any_missing |= mention.has(Mention::READ) && !life.register.exists();
        }
        if is_any_missing {
            self.reload_operands(mentions, &mut operands, &mut results);
        }
        if is_early {
            results = operands;
        } else {
            for mention in &*mentions {
                // A variable that is also written keeps its register.
                if mention.until <= self.now && !results.contains(mention.register) {
                    self.release(mention.variable);
                }
            }
        }
        let mut fresh = Set::EMPTY;
        for mention in mentions.iter_mut().filter(|it| it.has(Mention::WRITE)) {
            if !mention.register.exists() {
                mention.register = self.lives[mention.variable as usize].register;
                if !mention.register.exists() {
                    mention.register = self.take_register(mention.variable, mention.hint, &results);
                    results.insert(mention.register);
                    fresh.insert(mention.register);
                }
            }
            self.dirty.insert(mention.register);
        }
        fresh
    }

    #[inline(never)]
    fn reload_operands(&mut self, mentions: &mut [Mention], operands: &mut Set, results: &mut Set) {
        for mention in mentions.iter().filter(|it| it.has(Mention::READ)) {
            let life = &self.lives[mention.variable as usize];
            if !life.register.exists() {
                let hint = if mention.hint.exists() {
                    mention.hint
                } else {
                    life.home
                };
                let register = self.take_register(mention.variable, hint, operands);
                self.reload(mention.variable, register);
                operands.insert(register);
            }
        }
        for mention in mentions {
            mention.register = self.lives[mention.variable as usize].register;
            if mention.has(Mention::WRITE) {
                results.insert(mention.register);
            }
        }
    }

    /// Stores the results that edges need, and frees the registers of the values that have died.
    #[inline(always)]
    fn complete(&mut self, mentions: &[Mention]) {
        for mention in mentions {
            if mention.has(Mention::STORE) {
                self.spill(mention.register);
            }
        }
        for mention in mentions {
            if mention.until <= self.now + 1 {
                self.release(mention.variable);
            } else if mention.has(Mention::WRITE) {
                self.note_if_reference(mention.variable);
            }
        }
    }

    /// A copy costs nothing if the source dies and the destination can take its register.
    fn copy(&mut self, unit: &mut Unit, bytes: u16, mentions: &mut [Mention]) {
        let [to, from] = mentions else {
            unreachable!("a copy has two mentions")
        };
        let is_whole = self.variables[to.variable as usize].bytes <= bytes;
        let is_last_read = from.until <= self.now;
        let source = self.lives[from.variable as usize].register;
        if is_whole && to.until <= self.now && to.variable != from.variable {
            // Nothing in this block reads the destination, so at most its slot needs the value.
            let (to, is_stored) = (to.variable, to.has(Mention::STORE));
            let class = |variable: u32| self.lives[variable as usize].class;
            if source.exists() && class(to) == class(from.variable) {
                unit.flags |= Unit::ELIDED;
                self.assign(&mut mentions[1..], true, Set::EMPTY);
                self.add_unit_step();
                if is_stored {
                    let stored = self.stored(to);
                    self.output.steps.push(Step::Spill(source, stored));
                }
                return self.complete(&mentions[1..]);
            }
        }
        let [to, from] = mentions else { return };
        if is_last_read {
            from.hint = to.hint;
            let is_wish_possible = match to.hint {
                Physical::PRESERVED => {
                    !self.pool.safe.contains(source) && !(self.free & self.pool.safe).is_empty()
                }
                hint => self.free.contains(hint),
            };
            if !is_wish_possible {
                to.hint = source;
            }
        }
        if !to.hint.exists() && !source.exists() && is_last_read {
            // The reload chooses for both.
            let register = self.take_register(from.variable, to.hint, &Set::EMPTY);
            self.reload(from.variable, register);
            to.hint = register;
        }
        self.assign(mentions, false, Set::EMPTY);
        if is_whole && mentions[0].register == mentions[1].register {
            unit.flags |= Unit::ELIDED;
        }
        self.add_unit_step();
        self.complete(mentions);
    }

    fn leave_undefined(&mut self, mentions: &mut [Mention]) -> Result<(), Refusal> {
        if (mentions.iter()).any(|it| self.lives[it.variable as usize].is_reference) {
            return Err(Refusal {
                kind: ErrorKind::InvalidOperand,
                unit: unit_at(self.now),
                message: "a reference cannot be `undefined`, since a collector would read it"
                    .into(),
            });
        }
        mentions.iter_mut().for_each(|it| it.flags = Mention::WRITE);
        let fresh = self.assign(mentions, false, Set::EMPTY);
        self.dirty = self.dirty - fresh;
        self.add_unit_step();
        self.complete(mentions);
        Ok(())
    }

    #[inline(always)]
    fn add_unit_step(&mut self) {
        let index = unit_at(self.now) as u32;
        match self.output.steps.last_mut() {
            Some(Step::Units(units)) => units.end = index + 1,
            _ => self.output.steps.push(Step::Units(Span {
                start: index,
                end: index + 1,
            })),
        }
    }

    /// Whether there is a spill, a reload or a move among the steps from `first` on.
    fn has_moved(&self, first: usize) -> bool {
        self.output.steps[first..].iter().any(|step| match *step {
            Step::Reload(_, stored) => self.lives[stored.variable as usize].class != Class::Address,
            Step::Units(_) => false,
            _ => true,
        })
    }

    fn new_label(&mut self) -> Label {
        self.masm.label()
    }

    #[cold]
    fn refusal(&self, unit: usize) -> Refusal {
        let Some(bank) = self.shortage.filter(|_| self.block.exclusive == NONE) else {
            return too_few_registers(unit);
        };
        let name = match bank {
            Bank::General => "general",
            Bank::Vector => "vector",
            Bank::Predicate => "predicate",
        };
        Refusal {
            kind: ErrorKind::TooFewRegisters,
            unit,
            message: format!(
                "the {} {name} registers that may be allocated are too few for this instruction, or \
                 not those that it takes",
                self.pool.allocatable.mask(bank).count_ones()
            ),
        }
    }
}
