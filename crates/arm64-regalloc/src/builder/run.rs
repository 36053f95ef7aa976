//! Gathering words into runs.
//!
//! Whether a register is new to the run is a guess that a processor often gets wrong. So each use only
//! finds its place in a table, without a branch, and the mentions are made when the run ends.

use arm64_asm::internal::{Mention as Named, RegisterBank as Bank, Sink, is_virtual};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use crate::program::*;

/// The last unit, if it is a run that may grow.
#[derive(Debug)]
pub(super) struct OpenRun {
    /// How long the program's items may become, or 0 if no run is open.
    limit: usize,
    /// The index that its first mention will have.
    start: u32,
    count: u32,
    variables: [u32; 256],
    /// The flags of their mentions.
    accesses: [u8; 256],
}

impl OpenRun {
    pub const NONE: Self = Self {
        limit: 0,
        start: 0,
        count: 0,
        variables: [0; 256],
        accesses: [0; 256],
    };

    /// Forgets it, without making its mentions.
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.limit, self.count) = (0, 0);
        self.accesses[..=Word::UNUSED.into()].fill(0);
    }
}

impl FunctionBuilder {
    /// Has the last unit be a run with room for a word. Returns false if the instruction needs a unit
    /// of its own.
    #[inline(always)]
    pub(super) fn prepare_run(&mut self) -> bool {
        (self.has_room_in_run(1) && !self.open.is_unusual) || self.begin_run_or_add_notes()
    }

    /// Whether so many items are sure to fit, of which one is a word.
    #[inline(always)]
    fn has_room_in_run(&self, items: usize) -> bool {
        self.program.items.len() + items <= self.run.limit
            && self.run.count <= u32::from(Word::UNUSED) - Word::SHIFTS.len() as u32
    }

    #[inline(never)]
    fn begin_run_or_add_notes(&mut self) -> bool {
        let notes = self.open.waiting.len();
        if self.open.is_unusual {
            // A run has no edges, and the way to a dead end needs none.
            let needs_edge = |item: &Item| match item.op {
                Op::TrapSite(resume) => !self.is_dead_end(resume),
                _ => false,
            };
            let is_plain = self.open.has_only_notes(&self.program) && notes < Word::MOST_ITEMS;
            if !is_plain || self.open.waiting.iter().any(needs_edge) {
                return false;
            }
        }
        if !self.has_room_in_run(notes + 1) {
            self.add_unit(UnitKind::Run);
            self.run.start = self.open.mentions;
            // A run holds registers for longer, and an exclusive loop may have none to spare.
            self.run.limit = self.program.items.len()
                + match self.program.has_exclusive {
                    true => notes + 1,
                    false => Word::MOST_ITEMS,
                };
        }
        if self.open.is_unusual {
            // There is mostly one, which is less work to push than to copy.
            (self.open.waiting.iter()).for_each(|&note| self.program.items.push(note));
            self.open.waiting.clear();
            self.open.is_unusual = false;
        }
        true
    }

    fn is_dead_end(&self, label: Label) -> bool {
        let index = self.masm.buffer().find_index(label);
        let known = index.and_then(|index| self.program.labels.get(index as usize));
        known.is_some_and(|known| known.is_dead_end)
    }

    /// The indices that the mentions of a word's registers will have in the run.
    #[inline(always)]
    pub(super) fn mention_in_run(
        &mut self,
        registers: [Option<Named>; 4],
        has_result: bool,
    ) -> [u8; 4] {
        // The sources come first, since a word reads before it writes.
        let [rd, rn, rm, ra] = registers;
        let mut count = self.run.count;
        let rn = self.place_in_run(rn, false, &mut count);
        let rm = self.place_in_run(rm, false, &mut count);
        let ra = self.place_in_run(ra, false, &mut count);
        let rd = self.place_in_run(rd, has_result, &mut count);
        self.run.count = count;
        [rd, rn, rm, ra]
    }

    #[inline(always)]
    fn place_in_run(&mut self, register: Option<Named>, is_written: bool, count: &mut u32) -> u8 {
        let Some(named) = register else {
            return Word::UNUSED;
        };
        let (mut index, bytes) = (
            named.code.wrapping_sub(self.program.first_code),
            named.bytes as u16,
        );
        // A source has mostly been written at its size.
        let is_ordinary = |it: &&mut Variable| {
            it.value_bank == Some(named.bank) && (is_written || it.bytes >= bytes)
        };
        let variable = match self
            .program
            .variables
            .get_mut(index as usize)
            .filter(is_ordinary)
        {
            Some(variable) => variable,
            None if !is_virtual(named.code) => return Word::UNUSED,
            None => {
                index = self.rarer_variable(named.code, named.bank, bytes, is_written);
                match self.program.variables.get_mut(index as usize) {
                    Some(variable) => variable,
                    None => return Word::UNUSED,
                }
            }
        };
        let run = &mut self.run;
        let place = variable.mention.wrapping_sub(run.start).min(*count);
        let is_new = place == *count;
        variable.mention = run.start + place;
        run.variables[usize::from(place as u8)] = index;
        *count += u32::from(is_new);
        if is_written {
            variable.bytes = variable.bytes.max(bytes);
        }
        run.accesses[usize::from(place as u8)] |= match is_written {
            true => Mention::WRITE,
            false => Mention::READ * u8::from(is_new),
        };
        place as u8
    }

    /// The variable of a wider use, a stack slot or a list of one, or else an error and `NONE`.
    #[cold]
    fn rarer_variable(&mut self, code: u32, bank: Bank, bytes: u16, is_written: bool) -> u32 {
        let named = Named {
            bank,
            code,
            bytes: bytes.into(),
            count: 1,
            stride: 1,
        };
        let access = if is_written {
            Mention::WRITE
        } else {
            Mention::READ
        };
        // The general path tells them apart, and must not end the run.
        let (before, limit) = (
            self.program.mentions.len(),
            core::mem::take(&mut self.run.limit),
        );
        self.mention(named, access);
        self.run.limit = limit;
        let mention = self.program.mentions.drain(before..).next();
        let Some(Mention { variable, .. }) = mention else {
            return NONE;
        };
        // The run may have read it before this write, which now seems the earlier.
        self.program.variables[variable as usize].may_be_global |= is_written;
        variable
    }

    /// Adds a word, whose operands are those from `start` on.
    #[inline(always)]
    pub(super) fn add_to_run(&mut self, word: Word, start: usize) {
        self.program.items.push(Item {
            op: Op::Word(word),
            operands: Span::rest(start as u32, &self.program.operands),
            location: self.open.location,
        });
    }

    /// The items of a run that is still open. Its unit has none yet.
    pub(crate) fn items_of_open_run(&self) -> Span {
        match self.run.limit {
            0 => Span::default(),
            _ => Span::rest(self.open.items, &self.program.items),
        }
    }

    /// Ends the run, if one is open. It must be before any other item or mention is added.
    #[inline(always)]
    pub(super) fn end_run(&mut self) {
        if self.run.limit != 0 {
            self.complete_run();
        }
    }

    #[inline(never)]
    fn complete_run(&mut self) {
        let (run, open, program) = (&mut self.run, &mut self.open, &mut self.program);
        let (count, variables) = (run.count as usize, &mut program.variables[..]);
        // The run has the serial number before that of the next unit.
        let (serial, block_serial) = (open.serial.wrapping_sub(1), open.block_serial);
        let accesses = run.variables[..count].iter().zip(&run.accesses[..count]);
        program
            .mentions
            .extend(accesses.map(move |(&index, &access)| {
                let variable = &mut variables[index as usize];
                let is_old = variable.first_write < block_serial;
                variable.may_be_global |= is_old & (access & Mention::READ != 0);
                // After a read it is global, or has been written in this block already.
                variable.first_write = serial;
                Mention::new(index, access)
            }));
        open.items = program.items.len() as u32;
        open.mentions = program.mentions.len() as u32;
        if let Some(unit) = program.units.last_mut() {
            (unit.items.end, unit.mentions.end) = (open.items, open.mentions);
        }
        run.clear();
    }
}
