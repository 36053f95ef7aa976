//! Allocating a run of words.
//!
//! A run mentions each of its variables once, so the other passes take it as one instruction. Here
//! the variables get registers ahead of their words, for as long as that costs nothing, and keep them
//! until the run ends or the registers are needed. Most words then only look theirs up.

use super::{Pass, Step};
use crate::physical::{Physical, set_bits};
use crate::program::{Item, Mention, Op, STRIDE, Unit, Word};

/// In the table of a run's register numbers: the variable has none.
const MISSING: u64 = 1 << 32;

/// The masks have a bit for each mention.
struct Run<'a> {
    items: &'a [Item],
    mentions: &'a [Mention],
    /// Those that have had no register yet.
    waiting: u64,
    /// Those that must be stored after their last word, and those that then die.
    unstored: u64,
    dying: u64,
    /// Whether the pass's `needed` is this run's.
    has_needed: bool,
}

/// What is kept of the current run, by the index of a mention or an item.
#[derive(Debug)]
pub(super) struct Tables {
    /// The number of each mention's register. That of [`Word::UNUSED`] stays 0.
    numbers: [u64; 256],
    /// The mentions that each item, or a later one, uses.
    needed: [u64; Word::MOST_ITEMS + 1],
    /// Finished words, which are less work to gather here than to push one by one.
    ready: [u32; Word::MOST_ITEMS],
}

impl Default for Tables {
    fn default() -> Self {
        Self {
            numbers: [0; 256],
            needed: [0; Word::MOST_ITEMS + 1],
            ready: [0; Word::MOST_ITEMS],
        }
    }
}

impl Tables {
    #[inline(always)]
    fn number(&self, mention: u8) -> u64 {
        self.numbers[usize::from(mention)]
    }

    /// The instruction, unless a register is missing.
    #[inline(always)]
    fn complete(&self, word: &Word) -> Option<u32> {
        let field = |index: usize| self.number(word.mentions[index]) << Word::SHIFTS[index];
        let fields = u32::try_from(field(0) | field(1) | field(2) | field(3));
        Some(word.bits | fields.ok()?)
    }

    fn find_needed(&mut self, items: &[Item], first: usize) {
        let mut mask = 0;
        self.needed[items.len()] = 0;
        for (item, needed) in items[first..].iter().zip(&mut self.needed[first..]).rev() {
            if let Op::Word(word) = &item.op {
                mask |= word.mask();
            }
            *needed = mask;
        }
    }
}

impl Pass<'_> {
    #[inline(never)]
    pub(super) fn allocate_words(&mut self, unit: &Unit, items: &[Item], mentions: &[Mention]) {
        let mut run = self.begin_run(&items[unit.items.range()], mentions);
        let mut done = 0;
        while done < run.items.len() {
            if run.waiting != 0 {
                self.assign_ahead(&mut run);
            }
            if !self.annotates {
                done += self.add_ready_words(&run.items[done..]);
            }
            if done < run.items.len() {
                done = self.add_next_word(&mut run, done, unit.items.start);
            }
        }
        self.finish_unless(&mut run, 0);
    }

    /// Leaves in each life what will hold after the run. A register counts as dirty at once if the
    /// run writes its variable anywhere.
    #[inline(always)]
    fn begin_run<'r>(&mut self, items: &'r [Item], mentions: &'r [Mention]) -> Run<'r> {
        let (mut waiting, mut unstored, mut dying, mut written) = (0, 0, 0, 0_u64);
        let (lives, now) = (&mut *self.lives, self.now);
        for (mention, number) in mentions.iter().zip(&mut self.tables.numbers).rev() {
            let life = &mut lives[mention.variable as usize];
            (life.next, life.until) = (mention.next, mention.until);
            // A word has only general and vector registers, so only `NONE` has an index above 63.
            let (index, missing) = (
                life.register.index() % 64,
                life.register.index() as u64 / 64,
            );
            *number = u64::from(life.register.number()) | (MISSING * missing);
            waiting = 2 * waiting + missing;
            unstored = 2 * unstored + u64::from(mention.has(Mention::STORE));
            dying = 2 * dying + u64::from(mention.until <= now);
            written |= (u64::from(mention.has(Mention::WRITE)) & !missing) << index;
        }
        *self.dirty.low_mut() |= written;
        if self.has_references {
            (mentions.iter()).for_each(|mention| self.note_if_reference(mention.variable));
        }
        Run {
            items,
            mentions,
            waiting,
            unstored,
            dying,
            has_needed: false,
        }
    }

    /// Adds items until a word lacks a register or has a note other than a guard, and gives their
    /// number.
    #[inline(always)]
    fn add_ready_words(&mut self, items: &[Item]) -> usize {
        let (tables, output) = (&mut *self.tables, &mut *self.output);
        let (mut rest, mut count) = (items, 0);
        while let [item, later @ ..] = rest {
            if let Op::Word(word) = &item.op {
                let Some(bits) = tables.complete(word) else {
                    break;
                };
                tables.ready[count % Word::MOST_ITEMS] = bits;
                count += 1;
            } else if let Op::Guard(resume) = item.op {
                (output.guards).push(((output.words.len() + count) as u32, resume));
            } else {
                break;
            }
            rest = later;
        }
        output.words.extend_from_slice(&tables.ready[..count]);
        items.len() - rest.len()
    }

    /// Adds the first word from the item `first` on, with its notes. Gives the item after it.
    #[inline(never)]
    fn add_next_word(&mut self, run: &mut Run<'_>, first: usize, run_start: u32) -> usize {
        for (index, item) in run.items.iter().enumerate().skip(first) {
            if let Op::Word(word) = &item.op {
                let ready = self.tables.complete(word);
                let bits = ready.unwrap_or_else(|| self.assign_word(run, index, word));
                // No spill or reload comes between a mark and its instruction.
                for note in first..index + usize::from(self.annotates) {
                    self.add_step(Step::Item(run_start + note as u32));
                }
                let is_guarded = index > 0 && matches!(run.items[index - 1].op, Op::Guard(_));
                if let (true, Some(guard)) =
                    (is_guarded && index == first, self.output.guards.last_mut())
                {
                    guard.0 = self.output.words.len() as u32;
                }
                self.output.words.push(bits);
                return index + 1;
            }
        }
        unreachable!("a run ends with a word")
    }

    /// Gives registers to those that wait, in the order of their first words, until one cannot have
    /// what suits it best.
    #[inline(always)]
    fn assign_ahead(&mut self, run: &mut Run<'_>) {
        let (safe, costly) = (self.pool.safe.low(), self.pool.costly.low());
        let (spare, paid) = (
            !self.block.homes_out.low(),
            self.output.used.low() | !costly,
        );
        let (cheap, preserved) = (spare & !safe & !costly, spare & safe);
        let (mut free, mut written, mut read) = (self.free.low(), 0, 0);
        let (lives, mut waiting) = (&mut *self.lives, run.waiting);
        while waiting != 0 {
            let index = waiting.trailing_zeros();
            let mention = &run.mentions[index as usize];
            let life = &mut lives[mention.variable as usize];
            let in_bank = free & u64::from(u32::MAX) << (life.bank as u32 % 2 * 32);
            // Whether there is a hint is hard to predict, so masks choose.
            let unhinted = 0_u64.wrapping_sub((!mention.hint.exists()).into());
            let mut choice = in_bank & (mention.hint.low_bit() | cheap & unhinted);
            if (mention.hint == Physical::PRESERVED) & (in_bank & preserved != 0) {
                let all = in_bank & preserved;
                let best = if all & paid != 0 { all & paid } else { all };
                choice = best & best.wrapping_neg();
            }
            let Some(register) = Physical::highest(choice) else {
                break;
            };
            let bit = 1 << register.index();
            (life.register, self.owners[register.index()]) = (register, mention.variable);
            self.tables.numbers[index as usize] = register.number().into();
            written |= u64::from(mention.has(Mention::WRITE)) << register.index();
            read |= u64::from(mention.has(Mention::READ)) << index;
            (free, waiting) = (free ^ bit, waiting & (waiting - 1));
        }
        *self.output.used.low_mut() |= self.free.low() ^ free;
        *self.dirty.low_mut() |= written;
        (*self.free.low_mut(), run.waiting) = (free, waiting);
        for variable in set_bits(read).map(|index| run.mentions[index].variable) {
            self.reload(variable, self.lives[variable as usize].register);
        }
    }

    #[inline(always)]
    fn give(&mut self, run: &mut Run<'_>, index: usize, register: Physical) {
        let mention = &run.mentions[index];
        self.own(mention.variable, register);
        self.dirty.insert_if(register, mention.has(Mention::WRITE));
        self.tables.numbers[index] = register.number().into();
        run.waiting &= !(1 << index);
    }

    /// Stores and releases those that must be, other than those of `needed`.
    #[inline(always)]
    fn finish_unless(&mut self, run: &mut Run<'_>, needed: u64) {
        for index in set_bits(run.unstored & !needed) {
            self.spill(self.lives[run.mentions[index].variable as usize].register);
        }
        let mut freed = 0;
        for index in set_bits(run.dying & !needed) {
            freed |= self.forget(run.mentions[index].variable).low_bit();
        }
        *self.free.low_mut() |= freed;
        *self.dirty.low_mut() &= !freed;
        *self.unstored.low_mut() &= !freed;
        (run.unstored, run.dying) = (run.unstored & needed, run.dying & needed);
    }

    /// Finds the registers that the word of this item lacks, and gives its instruction.
    #[inline(never)]
    fn assign_word(&mut self, run: &mut Run<'_>, item: usize, word: &Word) -> u32 {
        if !core::mem::replace(&mut run.has_needed, true) {
            self.tables.find_needed(run.items, item);
        }
        let (mut bits, had_shortage) = (word.bits, self.shortage.is_some());
        self.finish_unless(run, self.tables.needed[item]);
        for field in word.results.into()..Word::SHIFTS.len() {
            let source = word.mentions[field];
            if self.tables.number(source) & MISSING != 0 {
                let register = self.free_one(run, item, source, word.mask());
                self.give(run, source.into(), register);
                self.reload(run.mentions[usize::from(source)].variable, register);
            }
            bits |= (self.tables.number(source) as u32) << Word::SHIFTS[field];
        }
        if word.results == 1 {
            let result = word.mentions[0];
            if self.tables.number(result) & MISSING != 0 {
                // It may take the register of a source.
                self.finish_unless(run, self.tables.needed[item + 1] | 1 << result);
                let register = self.free_one(run, item + 1, result, 0);
                self.give(run, result.into(), register);
            }
            bits |= (self.tables.number(result) as u32) << Word::SHIFTS[0];
        }
        if let (Some((_, position)), false) = (&mut self.shortage, had_shortage) {
            *position += STRIDE * item as u32;
        }
        bits
    }

    /// A free register for a mention. If there is none, this evicts what is needed last from the
    /// item `next` on, but none of the mentions of `kept`.
    fn free_one(&mut self, run: &Run<'_>, next: usize, mention: u8, kept: u64) -> Physical {
        let Mention { variable, hint, .. } = run.mentions[usize::from(mention)];
        let bank = self.lives[variable as usize].bank;
        if let Some(register) = self.free_register(bank, hint, 0) {
            return register;
        }
        let bit_of = |index: usize| {
            let life = (run.mentions.get(index)).map(|it| &self.lives[it.variable as usize]);
            life.map_or(0, |life| life.register.bit_in(bank))
        };
        let mut spared = set_bits(kept).fold(0, |mask, index| mask | bit_of(index));
        let words = run.items[next..].iter().filter_map(|item| match item.op {
            Op::Word(word) => Some(word.mentions),
            _ => None,
        });
        for bit in words.flatten().map(|index| bit_of(index.into())) {
            if self.pool.allocatable.mask(bank) & !(spared | bit) == 0 {
                break;
            }
            spared |= bit;
        }
        let register = self.evict_one(bank, spared);
        let evicted = self.owners[register.index()];
        if let Some(index) = run.mentions.iter().position(|it| it.variable == evicted) {
            self.tables.numbers[index] = MISSING;
        }
        register
    }
}
