//! Finding the globals, and what each block does with them.

use super::Analysis;
use crate::physical::Physical;
use crate::program::*;

/// A variable that may be global.
#[derive(Clone, Copy, Debug)]
pub(super) struct Global {
    pub variable: u32,
    /// Its use in the last block that has one.
    pub last_use: u32,
    /// The weight of the loads and stores that it takes if its home is its slot.
    pub slot_cost: u64,
    /// The same if its home is a register that calls overwrite, as far as single blocks show it.
    pub call_cost: u64,
    /// A variable that it is copied to or from, and a register in which it arrives or is passed.
    pub partner: u32,
    pub fixed: Physical,
    /// Whether every read has been shown to follow a write.
    pub is_proven_set: bool,
}

/// What one block does with a global. The positions are `NONE` where it does no such thing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Use {
    pub block: u32,
    pub previous: u32,
    /// The first write of all of it, and the first of all or a part.
    pub first_write: u32,
    pub first_set: u32,
    /// The first read that needs it to be set before the block.
    pub first_read: u32,
    /// How many calls come before its last mention in the program.
    pub calls: u32,
    /// Whether the value from before the block is needed.
    pub is_exposed: bool,
}

impl Analysis {
    pub(super) fn find_uses(&mut self, program: &mut Program) {
        self.globals.clear();
        self.uses.clear();
        self.global_indices.clear();
        for (variable, index) in program.variables.iter().zip(0..) {
            let is_slot = matches!(variable.kind, VariableKind::Slot { .. });
            if !variable.may_be_global || is_slot {
                self.global_indices.push(NONE);
                continue;
            }
            self.global_indices.push(self.globals.len() as u32);
            self.globals.push(Global {
                variable: index,
                last_use: NONE,
                slot_cost: 0,
                call_cost: 0,
                partner: NONE,
                fixed: Physical::NONE,
                is_proven_set: false,
            });
        }
        if self.globals.is_empty() {
            return;
        }
        for block in 0..self.blocks.len() {
            if self.blocks[block].is_reachable {
                self.find_uses_in(block as u32, program);
            }
        }
        for index in (0..self.blocks.len()).rev() {
            let links = &self.links[self.blocks[index].links.range()];
            let needs = |to: usize| to <= index || self.blocks[to].needs_values;
            self.blocks[index].needs_values |= links.iter().any(|link| needs(link.to as usize));
        }
    }

    fn find_uses_in(&mut self, index: u32, program: &mut Program) {
        let block = &mut self.blocks[index as usize];
        let (mut calls, weight) = (block.calls, u64::from(block.weight));
        for (unit, at) in program.units[block.units.range()]
            .iter()
            .zip(block.units.start..)
        {
            let (mentions, at) = (&mut program.mentions[unit.mentions.range()], position(at));
            let is_call = unit.has(Unit::CALL);
            for mention in &mut *mentions {
                let global = self.global_indices[mention.variable as usize];
                let Some(global) = self.globals.get_mut(global as usize) else {
                    continue;
                };
                let is_first = global.last_use == NONE;
                if is_first || self.uses[global.last_use as usize].block != index {
                    self.uses.push(Use {
                        block: index,
                        previous: core::mem::replace(&mut global.last_use, self.uses.len() as u32),
                        first_write: NONE,
                        first_set: NONE,
                        first_read: NONE,
                        calls: block.calls,
                        is_exposed: false,
                    });
                }
                let here = &mut self.uses[global.last_use as usize];
                if mention.has(Mention::PARTIAL) {
                    if self.lives[mention.variable as usize].is_reference {
                        // A collector would see the part that has no value.
                        mention.flags &= !Mention::PARTIAL;
                    } else if is_first && !block.may_repeat {
                        // There is nothing to keep.
                        mention.flags = Mention::WRITE;
                    }
                }
                if mention.has(Mention::READ) {
                    if here.first_write >= at {
                        if !mention.has(Mention::PARTIAL) && here.first_set >= at {
                            here.first_read = here.first_read.min(at);
                        }
                        if !here.is_exposed {
                            here.is_exposed = true;
                            block.needs_values = true;
                            global.slot_cost += weight;
                        }
                    }
                    if calls > here.calls {
                        global.slot_cost += weight * u64::from(here.first_set < at);
                        global.call_cost += 2 * weight;
                    }
                }
                if mention.has(Mention::WRITE) {
                    global.slot_cost += weight * u64::from(here.first_set == NONE);
                    here.first_set = here.first_set.min(at);
                    if !mention.has(Mention::PARTIAL) {
                        here.first_write = here.first_write.min(at);
                    }
                }
                here.calls = calls + u32::from(is_call && mention.has(Mention::WRITE));
                if mention.register != Physical::NONE && global.fixed == Physical::NONE {
                    global.fixed = mention.register;
                }
            }
            if let (UnitKind::Copy(_), [to, from]) = (unit.kind, mentions) {
                for (one, other) in [(to.variable, from.variable), (from.variable, to.variable)] {
                    let [one, other] = [one, other].map(|it| self.global_indices[it as usize]);
                    if one != NONE && other != NONE {
                        self.globals[one as usize].partner = self.globals[other as usize].variable;
                    }
                }
            }
            calls += u32::from(is_call);
        }
    }

    /// The uses of a global, each with its index.
    pub(super) fn uses_of(uses: &[Use], global: &Global) -> impl Iterator<Item = (u32, Use)> {
        let mut next = global.last_use;
        core::iter::from_fn(move || {
            let found = *uses.get(next as usize)?;
            Some((core::mem::replace(&mut next, found.previous), found))
        })
    }
}
