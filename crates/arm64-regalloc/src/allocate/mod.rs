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
mod output;
mod registers;
mod words;

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use arm64_asm::internal::{RegisterBank as Bank, Sink, encode};
use arm64_asm::operand::Label;
use arm64_asm::{Emitter, ErrorKind, Width};
use arm64_masm::MacroAssembler;
use output::SlotWords;
pub(crate) use output::{Allocation, SlotSize, Step, Stored, Transfer};

use crate::analysis::{Analysis, Block, Class, Entry, Life, Pool, too_few_registers};
use crate::physical::{Physical, Set};
use crate::program::*;

/// The result, and lists that are kept for their memory.
#[derive(Debug, Default)]
pub(crate) struct Allocator {
    pub output: Allocation,
    lists: Lists,
    tables: Box<words::Tables>,
}

#[derive(Debug, Default)]
struct Lists {
    /// For each size, the slots of locals that have died.
    free_slots: [Vec<u32>; 3],
    /// The references that may be live.
    references: Vec<u32>,
    transfers: Vec<Transfer>,
    steps: Vec<Step>,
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
    annotates: bool,
    has_references: bool,
    slot_words: SlotWords,
    block: &'a Block,
    is_entry_block: bool,
    /// The index of the unit, and the position of the instruction.
    unit: u32,
    now: u32,
    owners: [u32; Physical::COUNT],
    tables: &'a mut words::Tables,
    free: Set,
    dirty: Set,
    /// The dirty registers of globals that live in their slots, and that an edge must store.
    unstored: Set,
    /// The first bank that has had too few registers, and where.
    shortage: Option<(Bank, u32)>,
}

impl Allocator {
    pub fn run(
        &mut self,
        program: &mut Program,
        analysis: &mut Analysis,
        pool: &Pool,
        masm: &mut MacroAssembler,
        annotates: bool,
    ) -> Result<(), Refusal> {
        let Self {
            output,
            lists,
            tables,
        } = self;
        // Scalable slots lie below the others, and their number is not known yet. In an exclusive
        // loop, steps show what must be refused.
        let needs_steps = annotates || program.has_exclusive || analysis.has_scalables;
        let slot_words = SlotWords::new(masm.buffer().features(), program.outgoing_bytes);
        let slot_words = slot_words.filter(|_| !needs_steps);
        output.words.clear();
        output.guards.clear();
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
            annotates,
            has_references: program.has_references,
            slot_words: slot_words.unwrap_or(SlotWords::NONE),
            block: &analysis.blocks[0],
            is_entry_block: true,
            unit: 0,
            now: 0,
            owners: [NONE; Physical::COUNT],
            tables,
            free: pool.allocatable,
            dirty: Set::EMPTY,
            unstored: Set::EMPTY,
            shortage: None,
        };
        for index in 0..pass.blocks.len() {
            pass.allocate_block(
                index,
                &mut program.units,
                &program.items,
                &mut program.mentions,
            )?;
        }
        Ok(())
    }
}

impl Pass<'_> {
    fn allocate_block(
        &mut self,
        block: usize,
        units: &mut [Unit],
        items: &[Item],
        mentions: &mut [Mention],
    ) -> Result<(), Refusal> {
        (self.block, self.is_entry_block) = (&self.blocks[block], block == 0);
        self.find_lifetimes(block, units, mentions);
        self.enter_block();
        if !self.block.is_reachable {
            for unit in &mut units[self.block.units.range()] {
                unit.flags |= Unit::DEAD;
            }
        }
        let is_exclusive = self.block.exclusive != NONE;
        for index in self.block.units.start..self.block.units.end {
            let unit = &mut units[index as usize];
            let mentions = &mut mentions[unit.mentions.range()];
            (self.unit, self.now) = (index, unit.position);
            let first_step = self.output.steps.len();
            match unit.kind {
                UnitKind::Run => self.allocate_words(unit, items, mentions),
                UnitKind::Plain if unit.edges.is_empty() => {
                    self.assign(mentions, unit.has(Unit::EARLY), Set::EMPTY);
                    self.add_unit_step();
                    self.complete(mentions);
                }
                UnitKind::Bind(_) | UnitKind::Note | UnitKind::Split | UnitKind::Barrier => {
                    match items[unit.items.start as usize].op {
                        _ if unit.items.range().len() > 1 => self.add_unit_step(),
                        Op::Bind(label) if self.block.is_reachable => {
                            self.add_step(Step::Bind(label));
                        }
                        Op::Nothing(_) => {}
                        _ => self.add_unit_step(),
                    }
                }
                _ => self.allocate_unit(block, unit, mentions)?,
            }
            let is_disturbed = is_exclusive && !unit.has(Unit::JUMP) && self.has_moved(first_step);
            if self.shortage.is_some() || is_disturbed {
                return Err(self.refusal());
            }
        }
        if self.block.falls_through {
            self.go_to(block as u32 + 1);
        }
        match self.shortage {
            Some(_) => Err(self.refusal()),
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
                } else if unit.items.range().len() == 1 && !self.annotates {
                    self.add_step(Step::Jump(self.edges[unit.edges.start as usize].label));
                    return Ok(());
                }
                self.add_step_unless_empty(unit);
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
        let is_prepared = has_edges && self.prepare_edges(unit);
        let emitted = self.output.len();
        let fresh = match unit.kind {
            UnitKind::Constrained(constraints) => {
                self.assign_constrained(unit, constraints, mentions)
            }
            _ => self.assign(mentions, unit.has(Unit::EARLY), Set::EMPTY),
        };
        // The values are still at home unless the unit has moved or written one.
        let is_settled = is_prepared
            && unit.kind == UnitKind::Plain
            && self.output.len() == emitted
            && mentions.iter().all(|it| it.flags == Mention::READ);
        if has_edges && !is_settled {
            self.add_stubs(unit, mentions, fresh);
        }
        self.add_unit_step();
        self.complete(mentions);
        // The next block begins afresh.
        if has_edges && self.unit + 1 < self.block.units.end {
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
                let hint = Some(mention.hint)
                    .filter(|it| it.exists())
                    .unwrap_or(life.home);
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
                self.add_step_unless_empty(unit);
                if is_stored {
                    let stored = self.stored(to);
                    self.add_step(Step::Spill(source, stored));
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
        match self.word_of_copy(unit, bytes, mentions[0].register, mentions[1].register) {
            Some(word) => self.output.words.push(word),
            None => self.add_step_unless_empty(unit),
        }
        self.complete(mentions);
    }

    /// The word of a copy that is alone in its unit, between two general registers.
    fn word_of_copy(&self, unit: &Unit, bytes: u16, to: Physical, from: Physical) -> Option<u32> {
        let is_plain = unit.items.range().len() == 1 && !self.annotates;
        if !is_plain || !to.is_general() || to == from {
            return None;
        }
        let width = if bytes == 4 { Width::W32 } else { Width::W64 };
        let [to, from] = [to, from].map(|register| register.x().with_width(width));
        encode::mov_reg_reg(self.masm.buffer().features(), to, from)
    }

    fn leave_undefined(&mut self, mentions: &mut [Mention]) -> Result<(), Refusal> {
        if (mentions.iter()).any(|it| self.lives[it.variable as usize].is_reference) {
            return Err(Refusal {
                kind: ErrorKind::InvalidOperand,
                position: self.now,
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
        self.add_step(Step::Unit(self.unit));
    }

    #[inline(always)]
    fn add_step_unless_empty(&mut self, unit: &Unit) {
        if !unit.has(Unit::ELIDED) || unit.items.range().len() > 1 || self.annotates {
            self.add_unit_step();
        }
    }

    /// Whether there is a spill, a reload or a move among the steps from `first` on.
    fn has_moved(&self, first: usize) -> bool {
        self.output.steps[first..]
            .iter()
            .any(|&(_, step)| match step {
                Step::Reload(_, stored) => {
                    self.lives[stored.variable as usize].class != Class::Address
                }
                Step::Unit(_) | Step::Item(_) | Step::Bind(_) => false,
                _ => true,
            })
    }

    fn new_label(&mut self) -> Label {
        self.masm.label()
    }

    #[cold]
    fn note_shortage(&mut self, bank: Bank) {
        self.shortage.get_or_insert((bank, self.now));
    }

    #[cold]
    fn refusal(&self) -> Refusal {
        let Some((bank, position)) = self.shortage.filter(|_| self.block.exclusive == NONE) else {
            return too_few_registers(self.now);
        };
        let name = match bank {
            Bank::General => "general",
            Bank::Vector => "vector",
            Bank::Predicate => "predicate",
        };
        Refusal {
            kind: ErrorKind::TooFewRegisters,
            position,
            message: format!(
                "the {} {name} registers that may be allocated are too few for this instruction, or \
                 not those that it takes",
                self.pool.allocatable.mask(bank).count_ones()
            ),
        }
    }
}
