//! Gathering words into runs.
//!
//! Whether a register is new to the run is a guess that a processor often gets wrong. So each use only
//! finds its place in a table, without a branch, and the mentions are made when the run ends.

use arm64_asm::internal::Sink;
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

/// The variables of a word that is being recorded.
#[derive(Clone, Copy)]
pub(super) struct Fields {
    /// For each field, its variable if it has one.
    pub variables: [u32; 4],
    /// How many bytes of the first it writes, if it has a result.
    pub written: u16,
}

impl Fields {
    pub const NONE: Self = Self {
        variables: [NONE; 4],
        written: 0,
    };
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
    /// Has the last unit be a run with room for the word of `bits`. Returns false if the instruction
    /// needs a unit of its own.
    #[inline(always)]
    pub(super) fn prepare_run(&mut self, bits: u32) -> bool {
        (self.has_room_in_run(1) && !self.open.is_unusual) || self.begin_run_or_add_notes(bits)
    }

    /// Whether so many items are sure to fit, of which one is a word.
    #[inline(always)]
    fn has_room_in_run(&self, items: usize) -> bool {
        self.program.items.len() + items <= self.run.limit
            && self.run.count <= u32::from(Word::UNUSED) - Word::SHIFTS.len() as u32
    }

    #[inline(never)]
    fn begin_run_or_add_notes(&mut self, bits: u32) -> bool {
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
            match self.open.waiting[..] {
                [
                    note @ Item {
                        op: Op::TrapSite(resume),
                        ..
                    },
                ] if Word::is_access(bits) => {
                    let op = Op::Guard(resume);
                    self.program.items.push(Item { op, ..note });
                }
                ref notes => self.program.items.extend_from_slice(notes),
            }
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
    pub(super) fn mention_in_run(&mut self, fields: Fields, has_result: bool) -> [u8; 4] {
        let (variables, run) = (&mut self.program.variables[..], &mut self.run);
        let (start, mut count) = (run.start, run.count);
        let mut place = core::convert::identity(
            #[inline(always)]
            |index: u32, is_written: bool| {
                let variable = variables.get_mut(index as usize).filter(|_| index != NONE);
                let Some(variable) = variable else {
                    return Word::UNUSED;
                };
                let place = variable.mention.wrapping_sub(start).min(count);
                let is_new = place == count;
                variable.mention = start + place;
                run.variables[usize::from(place as u8)] = index;
                count += u32::from(is_new);
                if is_written {
                    variable.bytes = variable.bytes.max(fields.written);
                }
                run.accesses[usize::from(place as u8)] |= match is_written {
                    true => Mention::WRITE,
                    false => Mention::READ * u8::from(is_new),
                };
                place as u8
            },
        );
        // The sources come first, since a word reads before it writes.
        let [rd, rn, rm, ra] = fields.variables;
        let (rn, rm, ra) = (place(rn, false), place(rm, false), place(ra, false));
        let rd = place(rd, has_result);
        run.count = count;
        [rd, rn, rm, ra]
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
