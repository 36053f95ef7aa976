//! Giving the globals their homes, the most used first.
//!
//! A walk backwards from a global's reads finds the blocks that need it, and the homes that are taken
//! there. A walk that ends in a home uses up one register in each of its blocks, so all of those
//! together take time in proportion to the links. The others share a budget.

use arm64_asm::internal::RegisterBank as Bank;

use super::blocks::PLAIN_WEIGHT;
use super::uses::Global;
use super::{Analysis, Entry, Life, Pool, Visit};
use crate::physical::{Physical, Set};
use crate::program::{NONE, Span};

/// The steps that walks may waste for each link of the function, and that each walk may take once
/// those are used up.
const WASTE_PER_LINK: usize = 24;
const SHORT_WALK: usize = 32;

/// What a walk has found. The blocks are in the analysis's `work`.
struct Walk {
    /// The registers that are no home in any of its blocks.
    free: u32,
    /// The weight of the spills and reloads that calls would cause.
    call_cost: u64,
    steps: usize,
    /// Whether it has found every block.
    is_complete: bool,
}

impl Analysis {
    pub(super) fn choose_homes(&mut self, pool: &Pool) {
        self.arrivals.clear();
        self.homed.clear();
        // The greatest cost comes first, and then the lowest index. An index has 24 bits.
        let key =
            |(global, index): (&Global, u64)| !global.slot_cost.min(u64::MAX >> 24) << 24 | index;
        let globals = self.globals.iter().zip(0..).filter(|it| it.0.is_exposed);
        let mut order = core::mem::take(&mut self.order);
        order.clear();
        order.extend(globals.map(key));
        order.sort_unstable();
        let banks = [Bank::General, Bank::Vector, Bank::Predicate];
        let spares = banks.map(|bank| spare_registers(pool, bank));

        let mut budget = WASTE_PER_LINK * self.links.len();
        for index in order.iter().map(|key| (key & 0xff_ffff) as usize) {
            let variable = self.globals[index].variable;
            let spare = spares[self.lives[variable as usize].bank as usize];
            if self.is_crowded_out(&self.globals[index], pool, spare) {
                let life = &mut self.lives[variable as usize];
                (life.is_global, life.lives_in_slot) = (true, true);
                continue;
            }
            let walk = self.walk(index, pool, spare, budget.max(SHORT_WALK));
            let home = match walk.is_complete && walk.free.count_ones() > spare {
                true => self.choose_home(&self.globals[index], &walk, pool),
                false => Physical::NONE,
            };
            // What arrives at the entry has no value, or only a part of one.
            self.globals[index].is_proven_set |=
                walk.is_complete && self.blocks[0].arriving != variable;
            let life = &mut self.lives[variable as usize];
            (life.is_global, life.home, life.lives_in_slot) = (true, home, !home.exists());
            if home.exists() {
                life.wishes = [home; 2];
            }
            if home.exists() || life.is_reference {
                self.take_home(variable, home);
            } else {
                budget = budget.saturating_sub(walk.steps);
            }
        }
        self.order = order;
        self.sort_entries();
    }

    /// Whether the last block that uses a global has no home to spare for it, so that a walk would
    /// end at once.
    #[inline(always)]
    fn is_crowded_out(&self, global: &Global, pool: &Pool, spare: u32) -> bool {
        let (life, last) = (
            &self.lives[global.variable as usize],
            &self.uses[global.last_use as usize],
        );
        let free = pool.allocatable - self.blocks[last.block as usize].homes_in;
        last.is_exposed && !life.is_reference && free.mask(life.bank).count_ones() <= spare
    }

    /// The walk of a reference is always complete, since stack maps need it.
    #[inline(never)]
    fn walk(&mut self, global: usize, pool: &Pool, spare: u32, most_steps: usize) -> Walk {
        let global = &self.globals[global];
        let life = &self.lives[global.variable as usize];
        let (variable, bank, safe) = (global.variable, life.bank, safe_for(life, pool));
        let (blocks, links) = (&mut self.blocks[..], &self.links[..]);
        let [arrives, leaves] = &mut self.work;
        arrives.clear();
        leaves.clear();
        let (mut free, mut call_cost, mut steps) =
            (pool.allocatable.mask(bank), global.call_cost, 0);
        for (_, here) in Self::uses_of(&self.uses, global) {
            let block = &mut blocks[here.block as usize];
            block.used = Visit {
                variable,
                first_write: here.first_write,
                calls: here.calls,
            };
            if here.is_exposed {
                block.arriving = variable;
                free &= !block.homes_in.mask(bank);
                arrives.push(here.block);
            }
        }
        let mut done = 0;
        while let Some(&block) = arrives.get(done) {
            let is_hopeless = (free & safe == 0 && call_cost >= global.slot_cost)
                || steps > most_steps
                || (done % 8 == 0 && free.count_ones() <= spare);
            if is_hopeless && !life.is_reference {
                break;
            }
            done += 1;
            let mut next = blocks[block as usize].first_arrival;
            while let Some(link) = links.get(next as usize) {
                (next, steps) = (link.next_arrival, steps + 1);
                let from = &mut blocks[link.from as usize];
                let is_used = from.used.variable == variable;
                if from.leaving != variable {
                    from.leaving = variable;
                    leaves.push(link.from);
                    free &= !from.homes_out.mask(bank);
                    let calls = if is_used { from.used.calls } else { from.calls };
                    call_cost += 2 * u64::from(from.weight) * u64::from(link.calls > calls);
                }
                if from.arriving != variable && !(is_used && from.used.first_write < link.position)
                {
                    from.arriving = variable;
                    free &= !from.homes_in.mask(bank);
                    arrives.push(link.from);
                }
            }
        }
        Walk {
            free,
            call_cost,
            steps,
            is_complete: done == arrives.len(),
        }
    }

    fn choose_home(&self, global: &Global, walk: &Walk, pool: &Pool) -> Physical {
        let life = &self.lives[global.variable as usize];
        let (bank, free) = (life.bank, walk.free);
        let safe = free & safe_for(life, pool);
        let cheap = free & !(pool.safe | pool.costly).mask(bank);
        let is_across_calls = walk.call_cost >= u64::from(PLAIN_WEIGHT);
        let choice = match is_across_calls {
            true if safe != 0 => safe,
            _ if walk.call_cost >= global.slot_cost && safe == 0 => return Physical::NONE,
            _ if cheap != 0 => cheap,
            _ if safe != 0 => safe,
            _ => free,
        };
        let partner =
            (self.lives.get(global.partner as usize)).map_or(Physical::NONE, |it| it.home);
        let is_possible = |register: &Physical| {
            register.exists() && register.bank() == bank && choice >> register.number() & 1 != 0
        };
        // Arguments take the lowest eight, and locals begin with the highest.
        let above_arguments = choice & !0xff;
        let number = match bank {
            Bank::Predicate => choice.trailing_zeros(),
            _ if above_arguments != 0 => above_arguments.trailing_zeros(),
            _ => choice.ilog2(),
        };
        let wishes = [partner, global.fixed];
        (wishes.into_iter().find(is_possible)).unwrap_or(Physical::new(bank, number))
    }

    /// Enters a global in the blocks that its walk has found.
    #[inline(never)]
    fn take_home(&mut self, variable: u32, home: Physical) {
        let ([arrives, leaves], blocks) = (&self.work, &mut self.blocks[..]);
        for &index in arrives {
            let block = &mut blocks[index as usize];
            block.homes_in.insert(home);
            block.entries.end += 1;
        }
        for &index in leaves {
            blocks[index as usize].homes_out.insert(home);
        }
        self.arrivals.extend_from_slice(arrives);
        self.homed.push((variable, home, arrives.len() as u32));
    }

    /// Gives each block its entries, which so far it has only counted.
    fn sort_entries(&mut self) {
        let (blocks, mut start) = (&mut self.blocks[..], 0);
        for block in &mut *blocks {
            let count = block.entries.end;
            block.entries = Span { start, end: start };
            start += count;
        }
        let entry = |variable, register| Entry {
            variable,
            register,
            is_dead: false,
            is_unstored: false,
        };
        // Each is overwritten, so the old ones may stay.
        (self.entries).resize(start as usize, entry(NONE, Physical::NONE));
        let (entries, mut arrivals) = (&mut self.entries[..], &self.arrivals[..]);
        for &(variable, home, count) in &self.homed {
            let (own, rest) = arrivals.split_at(count as usize);
            for &block in own {
                let span = &mut blocks[block as usize].entries;
                entries[span.end as usize] = entry(variable, home);
                span.end += 1;
            }
            arrivals = rest;
        }
        // What arrives at the entry has no value.
        (blocks[0].entries, blocks[0].homes_in) = (Span::default(), Set::EMPTY);
    }
}

/// How many registers of a bank are kept from being homes, for locals and for the other globals.
fn spare_registers(pool: &Pool, bank: Bank) -> u32 {
    (pool.allocatable.mask(bank).count_ones() / 4).max(2)
}

fn safe_for(life: &Life, pool: &Pool) -> u32 {
    if life.is_preservable {
        pool.safe.mask(life.bank)
    } else {
        0
    }
}
