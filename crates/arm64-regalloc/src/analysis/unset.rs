//! Proving that no variable is read where it may not have been set.
//!
//! A local is set by definition, and most globals are proven by their walks. The others are followed
//! backwards from their reads here, 64 at a time.

use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use alloc::{format, vec};

use arm64_asm::ErrorKind;

use super::Analysis;
use super::uses::Global;
use crate::listing::Name;
use crate::program::{NONE, Program, Refusal};

impl Analysis {
    pub(super) fn check_all_set(&self, program: &Program) -> Result<(), Refusal> {
        let doubtful = |global: &&Global| global.is_exposed && !global.is_proven_set;
        let doubtful = Vec::from_iter(self.globals.iter().filter(doubtful));
        if doubtful.is_empty() {
            return Ok(());
        }
        let mut search = Search {
            wanted: vec![0; self.blocks.len()],
            set: vec![0; self.links.len()],
        };
        for batch in sorted_by_place(doubtful).chunks(64) {
            let unset = search.unset_among(self, batch);
            if unset != 0 {
                return Err(self.first_unset_read(program, batch[unset.trailing_zeros() as usize]));
            }
        }
        Ok(())
    }

    /// Follows the paths on which `global` is not set to one that reads it.
    #[cold]
    fn first_unset_read(&self, program: &Program, global: &Global) -> Refusal {
        let mut uses = vec![None; self.blocks.len()];
        for (_, here) in Self::uses_of(&self.uses, global) {
            uses[here.block as usize] = Some(here);
        }
        let (mut is_seen, mut work, mut first) = (vec![false; self.blocks.len()], vec![0], NONE);
        while let Some(block) = work.pop() {
            let (read, set) = uses[block].map_or((NONE, NONE), |it| (it.first_read, it.first_set));
            first = first.min(read);
            let links = &self.links[self.blocks[block].links.range()];
            for link in links.iter().take_while(|link| link.position <= set) {
                if !core::mem::replace(&mut is_seen[link.to as usize], true) {
                    work.push(link.to as usize);
                }
            }
        }
        Refusal {
            kind: ErrorKind::UnsetRegister,
            position: program.first_use(global.variable, first),
            message: format!(
                "{} is read here, but some path has not set it; set it there, or declare it \
                 `undefined`",
                Name::of(program, global.variable)
            ),
        }
    }
}

/// Globals that are used near one another have searches that cover the same blocks.
fn sorted_by_place(mut globals: Vec<&Global>) -> Vec<&Global> {
    globals.sort_unstable_by_key(|global| global.last_use);
    globals
}

/// Bits for the globals of one batch. They are all clear between batches.
struct Search {
    /// For each block, those that must be set when it begins.
    wanted: Vec<u64>,
    /// For each link, those that its block has set before it.
    set: Vec<u64>,
}

impl Search {
    /// A bit for each of `globals` that is wanted at the function's entry.
    fn unset_among(&mut self, analysis: &Analysis, globals: &[&Global]) -> u64 {
        // The last block goes first, so that most have all their bits when their turn comes.
        let (mut work, mut setters, mut seen) = (BinaryHeap::new(), Vec::new(), Vec::new());
        for (bit, global) in globals.iter().enumerate() {
            for (_, here) in Analysis::uses_of(&analysis.uses, global) {
                if here.first_read != NONE {
                    self.wanted[here.block as usize] |= 1 << bit;
                    work.push(here.block);
                }
                let links = analysis.blocks[here.block as usize].links.range();
                let before = |link: &super::Link| link.position <= here.first_set;
                let first = links.start + analysis.links[links.clone()].partition_point(before);
                if first < links.end {
                    self.set[first] |= 1 << bit;
                    setters.push(here.block);
                }
            }
        }
        setters.sort_unstable();
        setters.dedup();
        let links_of = |block: &u32| analysis.blocks[*block as usize].links.range();
        for links in setters.iter().map(links_of) {
            for index in links.start + 1..links.end {
                self.set[index] |= self.set[index - 1];
            }
        }

        while let Some(block) = work.pop() {
            while work.peek() == Some(&block) {
                work.pop();
            }
            seen.push(block);
            for (index, link) in analysis.arrivals(block) {
                let unset = self.wanted[block as usize] & !self.set[index];
                if unset & !self.wanted[link.from as usize] != 0 {
                    self.wanted[link.from as usize] |= unset;
                    work.push(link.from);
                }
            }
        }
        let at_entry = self.wanted[0];
        seen.iter()
            .for_each(|&block| self.wanted[block as usize] = 0);
        setters
            .iter()
            .map(links_of)
            .for_each(|links| self.set[links].fill(0));
        at_entry
    }
}
