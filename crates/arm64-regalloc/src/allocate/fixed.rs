//! Calls, returns and the entry, whose variables are in registers that a convention has fixed.

use super::{Pass, Step, Transfer};
use crate::analysis::Class;
use crate::physical::{Physical, Set};
use crate::program::{Mention, Span, Unit};

impl Pass<'_> {
    pub(super) fn allocate_fixed(
        &mut self,
        unit: &Unit,
        constraints: u32,
        mentions: &mut [Mention],
    ) {
        let fixed = Set::from_iter(mentions.iter().map(|mention| mention.register));
        for mention in mentions.iter_mut().filter(|it| it.has(Mention::READ)) {
            let life = &mut self.lives[mention.variable as usize];
            (life.until, life.next) = (mention.until, mention.next);
            let (from, variable) = (life.register, mention.variable);
            if mention.has(Mention::CALLEE) && from.exists() && !fixed.contains(from) {
                mention.register = from;
            }
            if from != mention.register {
                self.lists.transfers.push(Transfer {
                    to: mention.register,
                    from,
                    variable,
                });
            }
        }
        // What a result replaces need not be kept, even if it is also an argument.
        for mention in mentions.iter().filter(|it| it.has(Mention::WRITE)) {
            self.lives[mention.variable as usize].until = 0;
        }
        if unit.has(Unit::CALL) {
            let lost = self.constraints[constraints as usize].lost;
            self.keep_across(lost, Set::EMPTY, true);
            if self.has_references {
                self.list_references(constraints, Set::EMPTY);
            }
        }
        self.add_listed_transfers();
        self.add_unit_step();
        for mention in &*mentions {
            if self.lives[mention.variable as usize].until <= self.now {
                self.release(mention.variable);
            }
        }
        if mentions.iter().any(|it| it.has(Mention::WRITE)) {
            self.take_results(mentions);
        }
    }

    /// Frees the registers whose values the unit destroys, other than those of `results`. Each value
    /// that is needed later goes to its slot, or if `may_move` to a safe register, by a transfer that
    /// is only listed.
    pub(super) fn keep_across(&mut self, lost: Set, results: Set, may_move: bool) {
        // Only the low 64 bits of a vector register are ever preserved.
        let doubtful = (self.owned() & (lost | Set::VECTORS)) - results;
        let mut safe = self.free & self.pool.safe & (self.output.used - self.block.homes_out);
        for register in doubtful.iter() {
            let variable = self.owners[register.index()];
            let life = self.lives[variable as usize];
            if life.class == Class::Double && !lost.contains(register) {
                continue;
            }
            if life.until <= self.now {
                self.disown(register);
                continue;
            }
            let choice = safe.mask(life.bank);
            if may_move && choice != 0 && life.is_preservable && self.dirty.contains(register) {
                let to = Physical::new(life.bank, choice.trailing_zeros());
                safe.remove(to);
                self.lists.transfers.push(Transfer {
                    to,
                    from: register,
                    variable,
                });
                self.change_register(register, to);
            } else {
                self.evict(register);
            }
        }
    }

    /// Puts the references that are live across a call in their slots, and lists those. The
    /// registers of `results` are not in use before it.
    pub(super) fn list_references(&mut self, constraints: u32, results: Set) {
        let start = self.output.references.len() as u32;
        let mut references = core::mem::take(&mut self.lists.references);
        references.retain(|&variable| {
            let life = &mut self.lives[variable as usize];
            life.is_listed = life.until > self.now && !results.contains(life.register);
            let (is_listed, register) = (life.is_listed, life.register);
            if is_listed {
                if register.exists() {
                    self.evict(register);
                }
                let stored = self.stored(variable);
                self.output.references.push(stored);
            }
            is_listed
        });
        self.lists.references = references;
        self.constraints[constraints as usize].references =
            Span::rest(start, &self.output.references);
    }

    /// Takes the values that have arrived in fixed registers to where they are wanted.
    fn take_results(&mut self, mentions: &[Mention]) {
        let results = || mentions.iter().filter(|it| it.has(Mention::WRITE));
        let mut waiting = Set::EMPTY;
        for mention in results() {
            let life = &mut self.lives[mention.variable as usize];
            (life.until, life.next) = (mention.until, mention.next);
            let is_needed = mention.until > self.now || mention.has(Mention::STORE);
            let is_wide = self.variables[mention.variable as usize].bytes > 4;
            if is_needed && is_wide && mention.has(Mention::NARROW) {
                self.add_step(Step::ZeroExtend(mention.register));
            }
            if mention.has(Mention::STORE) {
                let stored = self.stored(mention.variable);
                self.add_step(Step::Spill(mention.register, stored));
            }
            if mention.until > self.now {
                self.note_if_reference(mention.variable);
                match self.free.contains(mention.hint) {
                    true => self.take_result(mention, mention.hint),
                    false => waiting.insert(mention.register),
                }
            }
        }
        for mention in results().filter(|it| waiting.contains(it.register)) {
            let bank = mention.register.bank();
            let can_move = !(self.free & self.pool.safe).is_empty();
            let hint = match mention.hint {
                Physical::PRESERVED if can_move => Physical::PRESERVED,
                _ => mention.register,
            };
            let mut others = waiting;
            others.remove(mention.register);
            let register = (self.free_register(bank, hint, others.mask(bank)))
                .or_else(|| self.free_register(bank, hint, 0));
            match register {
                Some(register) => self.take_result(mention, register),
                None if mention.has(Mention::STORE) => {}
                None => {
                    let stored = self.stored(mention.variable);
                    self.add_step(Step::Spill(mention.register, stored));
                }
            }
        }
        self.add_listed_transfers();
    }

    #[inline]
    fn add_listed_transfers(&mut self) {
        match self.lists.transfers[..] {
            [] => {}
            // One alone needs no order.
            [transfer] => {
                self.lists.transfers.clear();
                match transfer.from.exists() {
                    true => self.add_step(Step::Move(transfer)),
                    false => self.reload(transfer.variable, transfer.to),
                }
            }
            _ => self.add_steps(Self::add_transfers),
        }
    }

    fn take_result(&mut self, mention: &Mention, to: Physical) {
        let (from, variable) = (mention.register, mention.variable);
        self.own(variable, to);
        if !mention.has(Mention::STORE) {
            self.dirty.insert(to);
        }
        if to != from {
            self.lists.transfers.push(Transfer { to, from, variable });
        }
    }
}
