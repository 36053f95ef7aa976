//! Bringing values to where a block expects them.
//!
//! Before a branch that is done in line, as far as it leaves the branch its operands. What remains,
//! and all for a rare edge, goes into a *stub* after the function, to which the unit branches instead.

use alloc::vec::Vec;

use arm64_asm::internal::RegisterBank as Bank;

use super::{Pass, Step, Transfer};
use crate::analysis::Entry;
use crate::physical::{Physical, Set};
use crate::program::{Mention, NONE, Timing, Unit};

impl<'a> Pass<'a> {
    fn entries_of(&self, block: u32) -> &'a [Entry] {
        &self.entries[self.blocks[block as usize].entries.range()]
    }

    /// Whether a link from this block to `target` carries any value.
    #[inline(always)]
    pub(super) fn needs_values(&self, target: u32) -> bool {
        self.blocks[target as usize].needs_values && self.block.is_reachable
    }

    #[inline(always)]
    pub(super) fn has_needy_edge(&self, unit: &Unit) -> bool {
        (self.edges[unit.edges.range()].iter()).any(|edge| self.needs_values(edge.target))
    }

    /// Forgets the last block's registers, and takes the entries of this one.
    pub(super) fn enter_block(&mut self) {
        let lives = &mut *self.lives;
        (self.pool.allocatable - self.free)
            .iter()
            .for_each(|register| {
                lives[self.owners[register.index()] as usize].register = Physical::NONE;
            });
        let entries = &self.entries[self.block.entries.range()];
        for entry in entries {
            lives[entry.variable as usize].register = entry.register;
            self.owners[entry.register.index()] = entry.variable;
        }
        // A home's slot may be out of date. `NONE` is among the homes if a reference has none.
        (self.dirty, self.unstored) = (self.block.homes_in & Set::ALL, Set::EMPTY);
        let mut owned = self.dirty;
        if self.block.exclusive != NONE {
            let arriving = entries.iter().filter(|entry| entry.register.exists());
            let is_stale =
                |it: &&Entry| !lives[it.variable as usize].lives_in_slot || it.is_unstored;
            let registers = |entry: &Entry| entry.register;
            owned = arriving.clone().map(registers).collect();
            self.dirty = arriving.clone().filter(is_stale).map(registers).collect();
            self.unstored = arriving
                .filter(|it| it.is_unstored)
                .map(registers)
                .collect();
        }
        self.free = self.pool.allocatable - owned;
        self.output.used |= owned;
        if self.has_references {
            entries
                .iter()
                .for_each(|entry| self.note_if_reference(entry.variable));
        }
    }

    /// Ends the block with what a jump to `target`, or the way on to it, needs.
    pub(super) fn go_to(&mut self, target: u32) {
        if !self.needs_values(target) {
            return;
        }
        let is_home =
            |entry: &Entry| self.lives[entry.variable as usize].register == entry.register;
        if self.unstored.is_empty() && self.entries_of(target).iter().all(is_home) {
            return;
        }
        self.add_steps(|pass, steps| pass.add_link_steps(target, Set::EMPTY, pass.unstored, steps));
    }

    /// Brings values home before a unit that may branch. Returns true only if its edges then need
    /// nothing more.
    pub(super) fn prepare_edges(&mut self, unit: &Unit) -> bool {
        if unit.has(Unit::CALL) || self.block.exclusive != NONE {
            return false;
        }
        // One edge may undo the work for another, and a reference may have to go to its slot.
        let mut is_done = unit.edges.range().len() == 1 && !self.has_references;
        for edge in unit.edges.range() {
            let edge = self.edges[edge];
            let target = &self.blocks[edge.target as usize];
            let is_rare = edge.timing == Timing::Trap || (target.is_cold && !self.block.is_cold);
            is_done &= !is_rare && target.exclusive == NONE;
            if is_rare || !self.needs_values(edge.target) {
                continue;
            }
            let entries = self.entries_of(edge.target);
            for entry in entries {
                let life = &self.lives[entry.variable as usize];
                // The unit itself may be what gives it a value.
                let has_value = life.until >= self.now && !entry.is_dead;
                if life.register != entry.register && entry.register.exists() && has_value {
                    if !self.free.contains(entry.register) {
                        self.vacate(
                            entry.register,
                            &entries.iter().map(|it| it.register).collect(),
                        );
                    }
                    self.bring(entry.variable, entry.register);
                }
            }
        }
        is_done
    }

    /// Gives a stub to each edge that needs one. The registers of `fresh` are those of results,
    /// and have nothing before the unit writes them.
    pub(super) fn add_stubs(&mut self, unit: &Unit, mentions: &[Mention], fresh: Set) {
        let is_unstored = |mention: &&Mention| {
            mention.has(Mention::WRITE) && self.lives[mention.variable as usize].lives_in_slot
        };
        let written = Set::from_iter(mentions.iter().filter(is_unstored).map(|it| it.register));
        let mut stubs = core::mem::take(&mut self.output.stubs);
        for index in unit.edges.range() {
            let edge = self.edges[index];
            if !self.needs_values(edge.target) {
                continue;
            }
            let (empty, unstored) = match edge.timing {
                Timing::AfterWrites => (Set::EMPTY, self.unstored | written),
                // A trap may come after a base has been updated.
                _ => (fresh, self.unstored | (written - fresh)),
            };
            let start = stubs.len();
            self.add_link_steps(edge.target, empty, unstored, &mut stubs);
            if stubs.len() > start {
                let label = self.new_label();
                // A unit that ends its block and has a stub is a jump through a table.
                let pad = unit.has(Unit::ENDS).then_some(Step::LandingPad);
                stubs.splice(start..start, [Step::Bind(label)].into_iter().chain(pad));
                stubs.push(Step::Jump(edge.label));
                self.edges[index].emitted = label;
            }
        }
        self.output.stubs = stubs;
    }

    /// Frees the registers of the values that only the unit's edges have needed.
    pub(super) fn release_after_edges(&mut self, unit: &Unit) {
        for edge in unit.edges.range() {
            for entry in self.entries_of(self.edges[edge].target) {
                if self.lives[entry.variable as usize].until <= self.now + 1 {
                    self.release(entry.variable);
                }
            }
        }
    }

    /// Adds the steps that lead from the current state to the entries of `target`. The state stays
    /// as it is. The registers of `empty` lack their owners' values.
    fn add_link_steps(&mut self, target: u32, empty: Set, unstored: Set, steps: &mut Vec<Step>) {
        let exclusive = self.block.exclusive;
        let stays_in_loop =
            exclusive != NONE && exclusive == self.blocks[target as usize].exclusive;
        let start = steps.len();
        if !stays_in_loop && !unstored.is_empty() {
            for register in unstored.iter() {
                steps.push(Step::Spill(
                    register,
                    self.stored(self.owners[register.index()]),
                ));
            }
        }
        for entry in self.entries_of(target) {
            let life = &self.lives[entry.variable as usize];
            if (life.register == entry.register && empty.is_empty()) || entry.is_dead {
                continue;
            }
            let from = if empty.contains(life.register) {
                Physical::NONE
            } else {
                life.register
            };
            let (to, variable) = (entry.register, entry.variable);
            if to.exists() && to != from {
                self.lists.transfers.push(Transfer { to, from, variable });
            } else if to != from && !life.lives_in_slot && self.dirty.contains(from) {
                steps.push(Step::Spill(from, self.stored(variable)));
            }
        }
        if !self.lists.transfers.is_empty() {
            self.add_transfers(steps);
        }
        if stays_in_loop && steps.len() > start {
            self.note_shortage(Bank::General);
        }
    }

    /// Adds steps that make the listed transfers as if at once, and empties the list. No step changes
    /// the flags.
    pub(super) fn add_transfers(&mut self, steps: &mut Vec<Step>) {
        let mut transfers = core::mem::take(&mut self.lists.transfers);
        loop {
            let moves = transfers.iter().filter(|it| it.from.exists());
            let sources = Set::from_iter(moves.map(|it| it.from));
            if sources.is_empty() {
                break;
            }
            let count = transfers.len();
            transfers.retain(|&transfer| {
                let is_ready = transfer.from.exists() && !sources.contains(transfer.to);
                if is_ready {
                    steps.push(Step::Move(transfer));
                }
                !is_ready
            });
            if transfers.len() == count {
                self.break_cycle(&mut transfers, steps);
            }
        }
        for Transfer { to, variable, .. } in transfers.drain(..) {
            steps.extend(self.reload_step(variable, to));
        }
        self.lists.transfers = transfers;
    }

    /// Sets one value of a cycle aside: in a scratch register, or for a predicate in its slot.
    fn break_cycle(&mut self, transfers: &mut [Transfer], steps: &mut Vec<Step>) {
        let first = transfers.iter().find(|it| it.from.exists());
        let Transfer { from, variable, .. } = *first.expect("a cycle has moves");
        let to = match from.bank() {
            Bank::General => Physical::X16,
            Bank::Vector => Physical::V31,
            Bank::Predicate => Physical::NONE,
        };
        steps.push(match to.exists() {
            true => Step::Move(Transfer { to, from, variable }),
            false => Step::Spill(from, self.stored(variable)),
        });
        (transfers.iter_mut().filter(|it| it.from == from)).for_each(|it| it.from = to);
    }
}
