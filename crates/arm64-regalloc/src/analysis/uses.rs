//! Finding the globals, and what each block does with them.

use alloc::vec::Vec;

use super::Analysis;
use crate::physical::{Physical, set_bits};
use crate::program::*;

/// A variable that may be global.
#[derive(Clone, Copy, Debug)]
pub(super) struct Global {
    pub variable: u32,
    /// The last block that has a use of it, and that use.
    last_block: u32,
    pub last_use: u32,
    /// The weight of the loads and stores that it takes if its home is its slot.
    pub slot_cost: u64,
    /// The same if its home is a register that calls overwrite, as far as single blocks show it.
    pub call_cost: u64,
    /// A variable that it is copied to or from, and a register in which it arrives or is passed.
    pub partner: u32,
    pub fixed: Physical,
    /// Whether some block needs a value of it from before, so that it is indeed global.
    pub is_exposed: bool,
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

/// Where the mentions of a unit are.
#[derive(Clone, Copy)]
struct Place {
    block: u32,
    weight: u64,
    position: u32,
    /// How many calls come before the unit in the program, and how many before its block.
    calls: u32,
    block_calls: u32,
}

impl Place {
    #[inline(never)]
    fn note_run(
        &self,
        mentions: &[Mention],
        indices: &[u32],
        globals: &mut [Global],
        uses: &mut Vec<Use>,
    ) {
        // Locals and globals come in no order that a processor could predict.
        let is_global = |it: &Mention| u64::from(indices[it.variable as usize] != NONE);
        let mask = (mentions.iter().rev()).fold(0, |mask, it| 2 * mask + is_global(it));
        for mention in set_bits(mask).map(|index| &mentions[index]) {
            let global = &mut globals[indices[mention.variable as usize] as usize];
            self.note(mention.flags & !Mention::PARTIAL, global, uses);
        }
    }

    /// Notes a mention of `global` that has these flags. Those mostly vary at random, so nothing
    /// branches on them.
    #[inline(always)]
    fn note(&self, flags: u8, global: &mut Global, uses: &mut Vec<Use>) {
        if global.last_block == self.block {
            return self.note_again(flags, global, uses);
        }
        let (reads, writes) = (flags & Mention::READ != 0, flags & Mention::WRITE != 0);
        let is_whole = flags & Mention::PARTIAL == 0;
        let previous = core::mem::replace(&mut global.last_use, uses.len() as u32);
        global.last_block = self.block;
        global.is_exposed |= reads;
        global.slot_cost += self.weight * (u64::from(reads) + u64::from(writes));
        if self.calls > self.block_calls {
            global.call_cost += 2 * self.weight * u64::from(reads);
        }
        uses.push(Use {
            block: self.block,
            previous,
            first_write: self.position_if(writes & is_whole),
            first_set: self.position_if(writes),
            first_read: self.position_if(reads & is_whole),
            calls: self.calls,
            is_exposed: reads,
        });
    }

    #[inline(never)]
    fn note_again(&self, flags: u8, global: &mut Global, uses: &mut [Use]) {
        let (reads, writes) = (flags & Mention::READ != 0, flags & Mention::WRITE != 0);
        let is_whole = flags & Mention::PARTIAL == 0;
        let (here, at) = (&mut uses[global.last_use as usize], self.position);
        if reads & (here.first_write >= at) {
            let is_unset = is_whole & (here.first_set >= at);
            here.first_read = here.first_read.min(self.position_if(is_unset));
            global.slot_cost += self.weight * u64::from(!here.is_exposed);
            (here.is_exposed, global.is_exposed) = (true, true);
        }
        if self.calls > core::mem::replace(&mut here.calls, self.calls) && reads {
            global.slot_cost += self.weight * u64::from(here.first_set < at);
            global.call_cost += 2 * self.weight;
        }
        global.slot_cost += self.weight * u64::from(writes & (here.first_set == NONE));
        here.first_set = here.first_set.min(self.position_if(writes));
        here.first_write = here.first_write.min(self.position_if(writes & is_whole));
    }

    #[inline(always)]
    fn position_if(&self, condition: bool) -> u32 {
        self.position | u32::from(condition).wrapping_sub(1)
    }
}

impl Analysis {
    pub(super) fn find_uses(&mut self, program: &mut Program) {
        self.globals.clear();
        self.uses.clear();
        self.global_indices.clear();
        self.global_indices.resize(program.variables.len(), NONE);
        for (variable, index) in program.variables.iter().zip(0..) {
            if !variable.may_be_global || matches!(variable.kind, VariableKind::Slot { .. }) {
                continue;
            }
            self.global_indices[index as usize] = self.globals.len() as u32;
            self.globals.push(Global {
                variable: index,
                last_block: NONE,
                last_use: NONE,
                slot_cost: 0,
                call_cost: 0,
                partner: NONE,
                fixed: Physical::NONE,
                is_exposed: false,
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
            if block == 0 {
                self.prove_set_at_once();
            }
        }
        for index in (0..self.blocks.len()).rev() {
            let links = &self.links[self.blocks[index].links.range()];
            let needs = |to: usize| to <= index || self.blocks[to].needs_values;
            self.blocks[index].needs_values |= links.iter().any(|link| needs(link.to as usize));
        }
    }

    #[inline(never)]
    fn find_uses_in(&mut self, index: u32, program: &mut Program) {
        let block = &mut self.blocks[index as usize];
        let first_use = self.uses.len();
        let mut place = Place {
            block: index,
            weight: block.weight.into(),
            position: 0,
            calls: block.calls,
            block_calls: block.calls,
        };
        let (indices, globals) = (&self.global_indices[..], &mut self.globals[..]);
        for unit in &program.units[block.units.range()] {
            if unit.mentions.is_empty() {
                place.calls += u32::from(unit.has(Unit::CALL));
                continue;
            }
            let mentions = &mut program.mentions[unit.mentions.range()];
            place.position = unit.position;
            if unit.kind == UnitKind::Run {
                place.note_run(mentions, indices, globals, &mut self.uses);
                continue;
            }
            let is_call = unit.has(Unit::CALL);
            for mention in &mut *mentions {
                let global = indices[mention.variable as usize];
                let Some(global) = globals.get_mut(global as usize) else {
                    continue;
                };
                if mention.has(Mention::PARTIAL) {
                    if self.lives[mention.variable as usize].is_reference {
                        // A collector would see the part that has no value.
                        mention.flags &= !Mention::PARTIAL;
                    } else if global.last_use == NONE && !block.may_repeat {
                        // There is nothing to keep.
                        mention.flags = Mention::WRITE;
                    }
                }
                place.note(mention.flags, global, &mut self.uses);
                if is_call && mention.has(Mention::WRITE) {
                    self.uses[global.last_use as usize].calls += 1;
                }
                if mention.register != Physical::NONE && global.fixed == Physical::NONE {
                    global.fixed = mention.register;
                }
            }
            if let (UnitKind::Copy(_), [to, from]) = (unit.kind, mentions) {
                let [to, from] = [to, from].map(|it| indices[it.variable as usize]);
                if to != NONE && from != NONE {
                    globals[to as usize].partner = globals[from as usize].variable;
                    globals[from as usize].partner = globals[to as usize].variable;
                }
            }
            place.calls += u32::from(is_call);
        }
        block.needs_values = (self.uses[first_use..].iter()).any(|it| it.is_exposed);
    }

    /// Proves the globals that the first block sets before it reads them, and before it branches.
    fn prove_set_at_once(&mut self) {
        let first_link = self.links[self.blocks[0].links.range()].first();
        let first_branch = first_link.map_or(NONE, |link| link.position);
        for global in &mut self.globals {
            let here = self.uses.get(global.last_use as usize);
            global.is_proven_set =
                here.is_some_and(|it| it.first_read == NONE && it.first_set < first_branch);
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
