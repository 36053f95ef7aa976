//! Gathering words into runs.
//!
//! Whether a register is new to the run is a guess that a processor often gets wrong. So each use only
//! finds its place in a table, without a branch, and the mentions are made when the run ends.

use arm64_asm::internal::{Mention as Named, RegisterBank as Bank, Sink};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use crate::program::*;

/// The last unit, if it is a run that may grow.
#[derive(Debug)]
pub(super) struct OpenRun {
    /// How many more items it may take.
    room: usize,
    /// The index that its first mention will have.
    start: u32,
    count: u32,
    variables: [u32; 64],
    /// A bit for each variable that it writes, and for each that it writes before any read.
    written: u64,
    written_first: u64,
}

impl OpenRun {
    pub const NONE: Self = Self {
        room: 0,
        start: 0,
        count: 0,
        variables: [0; 64],
        written: 0,
        written_first: 0,
    };

    /// Whether another word is sure to fit.
    #[inline(always)]
    fn has_room_for(&self, items: usize) -> bool {
        self.room >= items && self.count as usize + Word::SHIFTS.len() <= Word::UNUSED.into()
    }

    /// Forgets it, without making its mentions.
    #[inline(always)]
    pub fn clear(&mut self) {
        (self.room, self.count, self.written, self.written_first) = (0, 0, 0, 0);
    }
}

impl FunctionBuilder {
    /// Has the last unit be a run with room for a word. Returns false if the instruction needs a unit
    /// of its own.
    #[inline(always)]
    pub(super) fn prepare_run(&mut self) -> bool {
        (self.run.has_room_for(1) && !self.open.is_unusual) || self.begin_run_or_add_notes()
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
        if !self.run.has_room_for(notes + 1) {
            self.add_unit(UnitKind::Run);
            self.run.start = self.open.mentions;
            // A run holds registers for longer, and an exclusive loop may have none to spare.
            self.run.room = match self.program.has_exclusive {
                true => notes + 1,
                false => Word::MOST_ITEMS,
            };
        }
        if self.open.is_unusual {
            self.program.items.append(&mut self.open.waiting);
            (self.run.room, self.open.is_unusual) = (self.run.room - notes, false);
        }
        true
    }

    fn is_dead_end(&self, label: Label) -> bool {
        let index = self.masm.buffer().find_index(label);
        let known = index.and_then(|index| self.program.labels.get(index as usize));
        known.is_some_and(|known| known.is_dead_end)
    }

    /// The index that a register's mention will have in the run.
    #[inline(always)]
    pub(super) fn mention_in_run(&mut self, register: Option<Named>, is_written: bool) -> u8 {
        let Some(named) = register else {
            return Word::UNUSED;
        };
        let mut index = named.code.wrapping_sub(self.program.first_code);
        let is_ordinary = |it: &&mut Variable| {
            it.bank == named.bank
                && matches!(
                    it.kind,
                    VariableKind::Plain | VariableKind::Reference { .. }
                )
        };
        let variable = match self
            .program
            .variables
            .get_mut(index as usize)
            .filter(is_ordinary)
        {
            Some(variable) => variable,
            None => {
                index = self.rarer_variable(named.code, named.bank, is_written);
                match self.program.variables.get_mut(index as usize) {
                    Some(variable) => variable,
                    None => return Word::UNUSED,
                }
            }
        };
        let run = &mut self.run;
        let place = variable.mention.wrapping_sub(run.start).min(run.count);
        let is_new = place == run.count;
        variable.bytes = variable.bytes.max(named.bytes as u16);
        variable.mention = run.start + place;
        run.variables[place as usize % 64] = index;
        run.count += u32::from(is_new);
        if is_written {
            run.written |= 1 << place;
            run.written_first |= u64::from(is_new) << place;
        }
        place as u8
    }

    /// The variable of a stack slot or of a list of one, or else an error and `NONE`.
    #[cold]
    fn rarer_variable(&mut self, code: u32, bank: Bank, is_written: bool) -> u32 {
        let named = Named {
            bank,
            code,
            bytes: 0,
            count: 1,
            stride: 1,
        };
        let access = if is_written {
            Mention::WRITE
        } else {
            Mention::READ
        };
        // The general path tells them apart, and must not end the run.
        let (count, room) = (self.run.count, self.run.room);
        let (written, written_first) = (self.run.written, self.run.written_first);
        self.run.clear();
        let before = self.program.mentions.len();
        self.mention(named, access);
        (self.run.count, self.run.room) = (count, room);
        (self.run.written, self.run.written_first) = (written, written_first);
        let mention = self.program.mentions.drain(before..).next();
        mention.map_or(NONE, |mention| mention.variable)
    }

    /// Adds a word, whose operands are those from `start` on.
    #[inline(always)]
    pub(super) fn add_to_run(&mut self, word: Word, start: usize) {
        self.add_item(Op::Word(word), start);
        self.run.room -= 1;
        self.open.items = self.program.items.len() as u32;
        if let Some(run) = self.program.units.last_mut() {
            run.items.end = self.open.items;
        }
    }

    /// Ends the run, if one is open. It must be before any other mention or unit is added.
    #[inline(always)]
    pub(super) fn end_run(&mut self) {
        self.run.room = 0;
        if self.run.count > 0 {
            self.add_mentions_of_run();
        }
    }

    #[inline(never)]
    fn add_mentions_of_run(&mut self) {
        let (run, open, program) = (&self.run, &self.open, &mut self.program);
        let (mut written, mut read, variables) =
            (run.written, !run.written_first, &mut program.variables[..]);
        // The run has the serial number before that of the next unit.
        let (serial, block_serial) = (open.serial.wrapping_sub(1), open.block_serial);
        let mentions = run.variables[..run.count as usize].iter().map(|&index| {
            let (reads, writes) = (read & 1 != 0, written & 1 != 0);
            (read, written) = (read >> 1, written >> 1);
            let variable = &mut variables[index as usize];
            variable.may_be_global |= reads & (variable.first_write < block_serial);
            // Any write in this block will do, as no later read is by the same unit.
            variable.first_write = variable.first_write.max(serial * u32::from(writes));
            Mention::new(
                index,
                (Mention::READ * u8::from(reads)) | (Mention::WRITE * u8::from(writes)),
            )
        });
        program.mentions.extend(mentions);
        self.open.mentions = program.mentions.len() as u32;
        if let Some(run) = program.units.last_mut() {
            run.mentions.end = self.open.mentions;
        }
        self.run.clear();
    }
}
