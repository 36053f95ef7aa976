//! Gathering words into runs.
//!
//! Whether a register is new to the run is a guess that a processor often gets wrong. So each use only
//! finds its place in a table, without a branch, and the mentions are made when the run ends.

use arm64_asm::internal::{Mention as Named, Sink, is_virtual};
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

/// For each field of a word, its register if it has one.
pub(super) type Fields = [Option<Named>; 4];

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

/// What the registers of one word need. The copies stay in the host's registers.
struct Placing<'a> {
    variables: &'a mut [Variable],
    run: &'a mut OpenRun,
    first_code: u32,
    start: u32,
    count: u32,
}

impl Placing<'_> {
    #[inline(always)]
    fn place(&mut self, register: Option<Named>, is_written: bool) -> u8 {
        let Some(named) = register else {
            return Word::UNUSED;
        };
        let index = named.code.wrapping_sub(self.first_code);
        let Some(variable) = self.variables.get_mut(index as usize) else {
            return Word::UNUSED;
        };
        let place = variable.mention.wrapping_sub(self.start).min(self.count);
        let is_new = place == self.count;
        variable.mention = self.start + place;
        self.run.variables[usize::from(place as u8)] = index;
        self.count += u32::from(is_new);
        if is_written {
            variable.bytes = variable.bytes.max(named.bytes as u16);
        }
        self.run.accesses[usize::from(place as u8)] |= match is_written {
            true => Mention::WRITE,
            false => Mention::READ * u8::from(is_new),
        };
        place as u8
    }
}

impl FunctionBuilder {
    /// Has the last unit be a run with room for the word of `bits`. Returns false if the instruction
    /// needs a unit of its own.
    #[inline(always)]
    pub(super) fn prepare_run(&mut self, bits: u32) -> bool {
        self.is_run_ready() || self.begin_run_or_add_notes(bits)
    }

    /// Whether the next word needs no preparation.
    #[inline(always)]
    pub(super) fn is_run_ready(&self) -> bool {
        self.has_room_in_run(1) && !self.open.is_unusual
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

    /// Whether a run can have these registers. Stack slots, lists, foreign registers, and a read of
    /// more than any use before it, take the general path.
    #[inline(always)]
    pub(super) fn are_ordinary(&self, [rd, rn, rm, ra]: Fields, has_result: bool) -> bool {
        self.is_ordinary(rn, false)
            && self.is_ordinary(rm, false)
            && self.is_ordinary(ra, false)
            && self.is_ordinary(rd, has_result)
    }

    #[inline(always)]
    fn is_ordinary(&self, register: Option<Named>, is_written: bool) -> bool {
        let Some(named) = register else { return true };
        let index = named.code.wrapping_sub(self.program.first_code);
        match self.program.variables.get(index as usize) {
            Some(variable) => {
                variable.value_bank == Some(named.bank)
                    && (is_written || variable.bytes >= named.bytes as u16)
            }
            None => !is_virtual(named.code),
        }
    }

    /// The indices that the mentions of a word's registers, which are ordinary, will have in the run.
    #[inline(always)]
    pub(super) fn mention_in_run(&mut self, [rd, rn, rm, ra]: Fields, has_result: bool) -> [u8; 4] {
        let mut placing = Placing {
            first_code: self.program.first_code,
            start: self.run.start,
            count: self.run.count,
            variables: &mut self.program.variables,
            run: &mut self.run,
        };
        // The sources come first, since a word reads before it writes.
        let rn = placing.place(rn, false);
        let rm = placing.place(rm, false);
        let ra = placing.place(ra, false);
        let rd = placing.place(rd, has_result);
        self.run.count = placing.count;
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
