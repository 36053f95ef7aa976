//! Keeping spills, reloads and moves out of exclusive loops.
//!
//! A memory access between an exclusive load and its store may make the store fail every time. So
//! every global that such a loop mentions gets one register in all its blocks, whatever its home is.
//! The builder has begun a block at each exclusive load, and after the branch that retries.

use alloc::vec;
use alloc::vec::Vec;

use arm64_asm::ErrorKind;
use arm64_asm::internal::RegisterBank as Bank;

use super::{Analysis, Block, Entry, Pool};
use crate::physical::{Physical, Set, members};
use crate::program::{Mention, NONE, Program, Refusal, Span, Unit};

/// The most blocks on the way from a failed store back to the load.
const LONGEST_RETRY: usize = 8;

/// The variables that some blocks mention, each once and in order, and whether it is written.
type Mentioned = Vec<(u32, bool)>;

impl Analysis {
    pub(super) fn pin_exclusive_loops(
        &mut self,
        program: &Program,
        pool: &Pool,
    ) -> Result<(), Refusal> {
        let mut loops = self.find_exclusive_loops(program);
        for (blocks, index) in loops.iter_mut().zip(0..).filter(|(it, _)| !it.is_empty()) {
            let retry = self.retry_path(program, blocks, index);
            let whole = Vec::from_iter(blocks.iter().chain(&retry).copied());
            // What seems to retry may be an outer loop, which need not fit.
            if self.fits(&self.mentioned(program, &whole), pool) {
                *blocks = whole;
            }
            self.pin(program, blocks, index, pool)?;
        }
        Ok(())
    }

    fn has_unit(&self, program: &Program, block: u32, flag: u8) -> bool {
        let units = &program.units[self.blocks[block as usize].units.range()];
        units.iter().any(|unit| unit.has(flag))
    }

    /// For each loop, the blocks on the paths from its loads to its stores.
    fn find_exclusive_loops(&mut self, program: &Program) -> Vec<Vec<u32>> {
        let mut loops: Vec<Vec<u32>> = Vec::new();
        let mut lacks_load = vec![false; self.blocks.len()];
        for store in 0..self.blocks.len() as u32 {
            let block = &self.blocks[store as usize];
            let is_new = block.is_reachable && block.exclusive == NONE;
            if !is_new || !self.has_unit(program, store, Unit::EXCLUSIVE_STORE) {
                continue;
            }
            let (index, mut blocks, mut done) = (loops.len() as u32, vec![store], 0);
            let (mut joined, mut is_loop) = (Vec::new(), true);
            self.blocks[store as usize].exclusive = index;
            while let Some(&block) = blocks.get(done) {
                done += 1;
                if self.has_unit(program, block, Unit::EXCLUSIVE_LOAD) {
                    continue;
                }
                is_loop &= block != 0 && !lacks_load[block as usize];
                if lacks_load[block as usize] {
                    continue;
                }
                for from in Vec::from_iter(self.arrivals(block).map(|(_, link)| link.from)) {
                    match self.blocks[from as usize].exclusive {
                        NONE => blocks.push(from),
                        other if other != index => joined.push(other),
                        _ => {}
                    }
                    if self.blocks[from as usize].exclusive == NONE {
                        self.blocks[from as usize].exclusive = index;
                    }
                }
            }
            if !is_loop {
                for block in blocks {
                    (
                        self.blocks[block as usize].exclusive,
                        lacks_load[block as usize],
                    ) = (NONE, true);
                }
                continue;
            }
            // Stores that share a load are in one loop.
            for other in joined {
                blocks.append(&mut loops[other as usize]);
            }
            (blocks.iter()).for_each(|&block| self.blocks[block as usize].exclusive = index);
            loops.push(blocks);
        }
        loops
    }

    /// The blocks by which a store that has failed goes back to its load, if there are any.
    fn retry_path(&self, program: &Program, blocks: &[u32], index: u32) -> Vec<u32> {
        let links_of = |block: u32| &self.links[self.blocks[block as usize].links.range()];
        let follow = |mut block: u32| {
            let mut path = Vec::new();
            while self.blocks[block as usize].exclusive == NONE {
                let is_lost = path.len() == LONGEST_RETRY || path.contains(&block);
                if is_lost || self.has_unit(program, block, Unit::CALL) {
                    return None;
                }
                path.push(block);
                block = links_of(block).last()?.to;
            }
            (self.blocks[block as usize].exclusive == index).then_some(path)
        };
        let length_of = |&block: &u32| {
            let Block { units, end, .. } = self.blocks[block as usize];
            end - program.units[units.start as usize].position
        };
        let length = |path: &Vec<u32>| path.iter().map(length_of).sum::<u32>();
        let mut retry = Vec::new();
        for &block in blocks {
            if self.has_unit(program, block, Unit::EXCLUSIVE_STORE) {
                let paths = links_of(block).iter().filter_map(|link| follow(link.to));
                retry.extend(paths.min_by_key(length).into_iter().flatten());
            }
        }
        retry.sort_unstable();
        retry.dedup();
        retry
    }

    fn mentioned(&self, program: &Program, blocks: &[u32]) -> Mentioned {
        let units = blocks
            .iter()
            .flat_map(|&it| &program.units[self.blocks[it as usize].units.range()]);
        let mentions = units.flat_map(|unit| &program.mentions[unit.mentions.range()]);
        let mut all = Vec::from_iter(mentions.map(|it| (it.variable, it.has(Mention::WRITE))));
        all.sort_unstable_by_key(|&(variable, is_written)| (variable, !is_written));
        all.dedup_by_key(|&mut (variable, _)| variable);
        all
    }

    /// How many of `mentioned` are globals of `bank`, and how many are its locals.
    fn count(&self, mentioned: &Mentioned, bank: Bank) -> (u32, u32) {
        let lives = mentioned
            .iter()
            .map(|&(variable, _)| &self.lives[variable as usize]);
        lives
            .filter(|life| life.bank == bank)
            .fold((0, 0), |(globals, locals), life| {
                (
                    globals + u32::from(life.is_global),
                    locals + u32::from(!life.is_global),
                )
            })
    }

    fn fits(&self, mentioned: &Mentioned, pool: &Pool) -> bool {
        [Bank::General, Bank::Vector, Bank::Predicate]
            .into_iter()
            .all(|bank| {
                let (globals, locals) = self.count(mentioned, bank);
                globals + locals.min(2) <= pool.allocatable.mask(bank).count_ones()
            })
    }

    /// Replaces the entries of a loop's blocks.
    fn pin(
        &mut self,
        program: &Program,
        blocks: &[u32],
        index: u32,
        pool: &Pool,
    ) -> Result<(), Refusal> {
        let mentioned = self.mentioned(program, blocks);
        let homes = blocks.iter().fold(Set::EMPTY, |all, &it| {
            all | self.blocks[it as usize].homes_in
        });
        let mut pinned = Vec::from_iter(mentioned.iter().filter_map(|&(variable, is_written)| {
            let life = &self.lives[variable as usize];
            life.is_global.then_some(Entry {
                variable,
                register: life.home,
                is_dead: false,
                is_unstored: is_written && life.lives_in_slot,
            })
        }));
        let mut left = pool.allocatable;
        for entry in &mut pinned {
            if !left.contains(entry.register) {
                entry.register = Physical::NONE;
            }
            left.remove(entry.register);
        }
        for entry in pinned.iter_mut().filter(|entry| !entry.register.exists()) {
            let bank = self.lives[entry.variable as usize].bank;
            let choices = [left - homes - pool.costly, left - homes, left];
            let mut choices = choices.iter().flat_map(|set| members(bank, set.mask(bank)));
            let first =
                program.units[self.blocks[blocks[0] as usize].units.start as usize].position;
            entry.register = choices.next().ok_or_else(|| too_few_registers(first))?;
            left.remove(entry.register);
        }

        // Other values stay in their homes, as far as that leaves a register for each local.
        let mut kept = left & homes;
        for bank in [Bank::General, Bank::Vector, Bank::Predicate] {
            let (_, locals) = self.count(&mentioned, bank);
            let lacking = locals.saturating_sub((left - kept).mask(bank).count_ones());
            members(bank, kept.mask(bank))
                .take(lacking as usize)
                .for_each(|it| kept.remove(it));
        }
        for &block in blocks {
            let old = self.entries[self.blocks[block as usize].entries.range()].to_vec();
            let start = self.entries.len() as u32;
            self.entries.extend(pinned.iter().map(|&entry| {
                let life = &self.lives[entry.variable as usize];
                let is_known = life.home.exists() || life.is_reference;
                let is_dead = is_known && old.iter().all(|it| it.variable != entry.variable);
                Entry { is_dead, ..entry }
            }));
            let others = old
                .iter()
                .filter(|it| pinned.iter().all(|one| one.variable != it.variable));
            self.entries
                .extend(others.map(|&entry| match kept.contains(entry.register) {
                    true => entry,
                    false => Entry {
                        register: Physical::NONE,
                        ..entry
                    },
                }));
            let block = &mut self.blocks[block as usize];
            (block.entries, block.exclusive) = (Span::rest(start, &self.entries), index);
            block.needs_values = true;
        }
        Ok(())
    }
}

/// The error for an exclusive loop that has this position.
#[cold]
pub(crate) fn too_few_registers(position: u32) -> Refusal {
    Refusal {
        kind: ErrorKind::TooFewRegisters,
        position,
        message:
            "this exclusive loop needs a spill, a reload or a move, which may make it fail for \
                  ever: it has a call, or more values than there are registers"
                .into(),
    }
}
