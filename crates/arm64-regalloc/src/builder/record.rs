//! Adding operands, edges, items and units to the program.

use alloc::vec::Vec;
use core::panic::Location;

use arm64_asm::internal::{Mention as Named, RegisterBank as Bank, Sink, is_virtual};
use arm64_asm::operand::{Destination, MemMode, Operand};
use arm64_asm::prelude::*;

use super::FunctionBuilder;
use crate::listing::Name;
use crate::physical::{Physical, Set};
use crate::program::*;

/// After an exclusive store, the branch that retries is among so many units.
const RETRY_WITHIN: u8 = 4;

/// The unit that is being recorded.
#[derive(Debug)]
pub(super) struct Open {
    /// The user's call.
    pub location: &'static Location<'static>,
    pub flags: u8,
    pub items: u32,
    pub mentions: u32,
    edges: u32,
    pub groups: u32,
    pub lost: Set,
    /// How many more instructions belong to it, after `movprfx` or the start of a memory copy.
    pub followers: u8,
    /// Where the mentions of those begin.
    pub followers_mentions: usize,
    /// The marks and trap sites that wait for an instruction.
    pub waiting: Vec<Item>,
    /// Whether it needs more than its items, its mentions and its edges.
    pub is_unusual: bool,
    /// Counts the units in the order of recording, from 1.
    pub serial: u32,
    /// The serial number of the first unit since a label, or anything else that begins a block.
    pub block_serial: u32,
    /// How many more units may be part of an exclusive loop.
    retry_units: u8,
    /// What the function may not name, and what it may not write.
    forbidden: [Set; 2],
}

impl Open {
    #[track_caller]
    pub fn new(target: Target) -> Self {
        let mut unwritable = Set::from_iter([Physical::FP, Physical::SP]) | Set::SCRATCH;
        if target.platform().reserves_x18() {
            unwritable |= RegList::from([X18]).into();
        }
        Self {
            location: Location::caller(),
            flags: 0,
            items: 0,
            mentions: 0,
            edges: 0,
            groups: 0,
            lost: Set::EMPTY,
            followers: 0,
            followers_mentions: 0,
            waiting: Vec::new(),
            is_unusual: false,
            serial: 1,
            block_serial: 1,
            retry_units: 0,
            forbidden: [Set::SCRATCH, unwritable],
        }
    }

    pub fn clear(&mut self) {
        (self.items, self.mentions, self.edges, self.groups) = (0, 0, 0, 0);
        (self.flags, self.followers, self.retry_units) = (0, 0, 0);
        (self.serial, self.block_serial) = (1, 1);
        (self.lost, self.is_unusual) = (Set::EMPTY, false);
        self.waiting.clear();
    }

    /// Notes that values may now come from elsewhere than the units just recorded.
    pub fn begin_block(&mut self) {
        self.block_serial = self.serial;
    }

    pub fn is_in_bundle(&self) -> bool {
        self.followers > 0
    }

    /// Whether it has no more than its marks and trap sites that is unusual.
    pub fn has_only_notes(&self, program: &Program) -> bool {
        let has_groups = self.groups as usize != program.groups.len();
        self.followers | self.retry_units | self.flags == 0 && self.lost.is_empty() && !has_groups
    }
}

impl FunctionBuilder {
    /// Adds an operand of the next item, whose registers have the mention flags `access`.
    #[inline(always)]
    pub(crate) fn add_operand(&mut self, operand: Operand, access: u8) {
        match operand {
            Operand::Reg(_) => {
                operand.rename(|named| self.mention(named, access));
            }
            Operand::Imm(_) | Operand::Cond(_) | Operand::Destination(_) => {}
            Operand::Mem(address) => return self.add_address(address),
            _ => self.mention_rarer(operand, access),
        }
        self.program.operands.push(operand);
    }

    #[inline(never)]
    fn mention_rarer(&mut self, operand: Operand, access: u8) {
        let only_reads = matches!(
            operand,
            Operand::VectorMem(_)
                | Operand::TileSlice(_)
                | Operand::ZaVectors(_)
                | Operand::PredicateElement(_)
        );
        let access = if only_reads { Mention::READ } else { access };
        operand.rename(|named| self.mention(named, access));
    }

    #[inline(never)]
    fn add_address(&mut self, mut address: Mem) {
        let mut access = match address.mode() {
            MemMode::Offset(offset) => {
                if self.program.slot_bytes != 0 {
                    address = self.in_slot(address.base(), offset).unwrap_or(address);
                }
                Mention::READ
            }
            MemMode::Indexed(_) | MemMode::VectorLengths(_) => Mention::READ,
            _ => Mention::READ | Mention::WRITE,
        };
        // The base comes first, and an index is only read.
        let operand = Operand::Mem(address);
        operand.rename(|named| self.mention(named, core::mem::replace(&mut access, Mention::READ)));
        self.program.operands.push(operand);
    }

    /// Notes that the unit uses a register or a list, and gives its code back.
    #[inline(always)]
    pub(super) fn mention(&mut self, named: Named, access: u8) -> Option<u32> {
        let index = named.code.wrapping_sub(self.program.first_code);
        match self.program.variables.get(index as usize) {
            Some(variable) if variable.value_bank == Some(named.bank) && named.count == 1 => {
                self.mention_variable(index, named.bytes, access);
            }
            _ if is_virtual(named.code) => self.mention_special(named, access),
            _ => self.mention_physical(named, access),
        }
        Some(named.code)
    }

    #[inline(always)]
    fn mention_variable(&mut self, index: u32, bytes: u32, access: u8) {
        self.end_run();
        let (variable, open) = (&mut self.program.variables[index as usize], &self.open);
        variable.bytes = variable.bytes.max(bytes as u16);
        let is_old = variable.first_write < open.block_serial;
        if access & Mention::READ != 0 {
            variable.may_be_global |= is_old || variable.first_write == open.serial;
        }
        if access & Mention::WRITE != 0 && is_old {
            variable.first_write = open.serial;
        }
        self.program.mentions.push(Mention::new(index, access));
    }

    #[inline(never)]
    fn mention_special(&mut self, named: Named, access: u8) {
        let Some(index) = self.index_of(named) else {
            return;
        };
        let name = Name::of(&self.program, index);
        match self.program.variables[index as usize].kind {
            VariableKind::List { start, count } if i64::from(count) == i64::from(named.count) => {
                for at in start..start + count {
                    let code = self.program.first_code + self.program.members[at as usize];
                    let count = 1;
                    self.mention(
                        Named {
                            code,
                            count,
                            ..named
                        },
                        access,
                    );
                }
            }
            VariableKind::List { count, .. } => self.reject(format_args!(
                "{name} is a list of {count} registers, but is used as {}",
                named.count
            )),
            _ if named.count != 1 => self.reject(format_args!(
                "{name} is used as a list of {}; name the members with `list`",
                named.count
            )),
            VariableKind::Slot { .. } if access & Mention::WRITE != 0 => self.reject(format_args!(
                "{name} is the address of a stack slot, and cannot be written"
            )),
            _ => self.mention_variable(index, named.bytes, access),
        }
    }

    #[inline]
    fn mention_physical(&mut self, named: Named, access: u8) {
        if named.bank == Bank::General && named.code == u32::from(XZR.number()) {
            return;
        }
        let mut registers = Set::EMPTY;
        let count = u32::from(named.bank.count());
        for index in 0..named.count.min(32) {
            let number = (named.code).wrapping_add_signed(index.wrapping_mul(named.stride));
            registers.insert(Physical::new(named.bank, number % count));
        }
        self.name_physical(registers, access & Mention::WRITE != 0);
    }

    /// Keeps `registers` from being allocated, since the function uses them itself.
    #[inline]
    pub(super) fn name_physical(&mut self, registers: Set, is_written: bool) {
        self.program.named |= registers;
        if is_written {
            self.program.written |= registers;
        }
        let forbidden = registers & self.open.forbidden[usize::from(is_written)];
        if !forbidden.is_empty() {
            self.refuse_physical(forbidden);
        }
    }

    #[cold]
    fn refuse_physical(&mut self, forbidden: Set) {
        for register in forbidden.iter() {
            let cause = match register {
                _ if Set::SCRATCH.contains(register) => {
                    "is a scratch register of macros and spill code; use it only inside `pinned`"
                }
                Physical::FP | Physical::SP => "belongs to the frame, and cannot be written",
                _ => "belongs to the system, and cannot be written",
            };
            let name = arm64_asm::effects::Register::from(register);
            self.reject(format_args!("{name} {cause}"));
        }
    }

    /// Notes that the unit may go to `destination`.
    pub(crate) fn add_edge(&mut self, destination: Destination, timing: Timing) {
        let Destination::Label(label) = destination else {
            return self.reject(format_args!(
                "a branch to {destination} would leave the function with its frame open; use a \
                 label, `tail_call` or `trap_stub`"
            ));
        };
        if label == self.entry {
            return self.reject(format_args!(
                "a branch to `entry()` would run the prologue again; use a label or `tail_call`"
            ));
        }
        if let Some(target) = self.label_index(label) {
            self.program.label_mut(target).is_target = true;
            self.program.edges.push(Edge {
                label,
                emitted: label,
                target,
                timing,
            });
        }
    }

    /// The index of a label. A foreign one is an error.
    pub(super) fn label_index(&mut self, label: Label) -> Option<u32> {
        let buffer = self.masm.buffer_mut();
        let had_error = buffer.error().is_some();
        let index = buffer.index_of(label);
        if index.is_none() && !had_error {
            buffer.blame(self.open.location);
        }
        index
    }

    /// Adds an item, whose operands are those from `start` on.
    #[inline(always)]
    pub(super) fn add_item(&mut self, op: Op, start: usize) {
        self.end_run();
        self.program.items.push(Item {
            op,
            operands: Span::rest(start as u32, &self.program.operands),
            location: self.open.location,
        });
    }

    /// Adds an instruction or a macro, whose operands are those from `start` on. It takes the marks
    /// that wait, and ends the unit unless more belongs to that.
    #[inline(always)]
    pub(super) fn add_instruction(&mut self, op: Op, start: usize, kind: UnitKind) {
        if self.open.is_unusual {
            return self.add_unusual_instruction(op, start, kind);
        }
        self.add_item(op, start);
        self.add_unit(kind);
    }

    #[inline(never)]
    fn add_unusual_instruction(&mut self, op: Op, start: usize, kind: UnitKind) {
        self.end_run();
        for index in 0..self.open.waiting.len() {
            let item = self.open.waiting[index];
            if let Op::TrapSite(resume) = item.op {
                self.add_edge(resume.into(), Timing::Trap);
            }
            self.program.items.push(item);
        }
        self.open.waiting.clear();
        self.add_item(op, start);
        match self.open.followers {
            0 | 1 => self.end_unusual_unit(kind),
            _ => self.open.followers -= 1,
        }
    }

    /// Ends a bundle that still waits for instructions, because something else has come.
    #[inline]
    pub(super) fn close_bundle(&mut self) {
        if self.open.is_in_bundle() {
            self.end_unusual_unit(UnitKind::Plain);
        }
    }

    fn end_unusual_unit(&mut self, mut kind: UnitKind) {
        if core::mem::take(&mut self.open.followers) > 0 {
            self.join_bundle();
            kind = if let UnitKind::Copy(_) = kind {
                UnitKind::Plain
            } else {
                kind
            };
        }
        let groups = Span::rest(self.open.groups, &self.program.groups);
        let lost = core::mem::take(&mut self.open.lost);
        if !groups.is_empty() || !lost.is_empty() {
            if !matches!(kind, UnitKind::Constrained(_) | UnitKind::Fixed(_)) {
                kind = UnitKind::Constrained(self.add_constraints(Constraints::default()));
            }
            let constraints = self.program.constraints.last_mut().expect("it has some");
            (constraints.groups, constraints.lost) = (groups, constraints.lost | lost);
            self.open.groups = groups.end;
        }
        let (flags, edges) = (
            self.open.flags,
            &self.program.edges[self.open.edges as usize..],
        );
        let branches = edges.iter().any(|edge| edge.timing != Timing::Trap);
        self.add_unit(kind);

        // An exclusive loop is whole blocks, so one ends after the branch that retries.
        if flags & Unit::EXCLUSIVE_STORE != 0 {
            self.open.retry_units = RETRY_WITHIN;
        } else if self.open.retry_units == 1 || (self.open.retry_units > 0 && branches) {
            self.end_exclusive_loop();
        } else {
            self.open.retry_units = self.open.retry_units.saturating_sub(1);
        }
        self.open.is_unusual = self.open.retry_units > 0 || !self.open.waiting.is_empty();
    }

    /// Ends the block of an exclusive store, if that is still open.
    #[inline]
    pub(super) fn end_exclusive_loop(&mut self) {
        if core::mem::take(&mut self.open.retry_units) > 0 {
            self.split();
        }
    }

    /// What a bundle reads after it has written it does not come from outside.
    fn join_bundle(&mut self) {
        let (earlier, later) = self
            .program
            .mentions
            .split_at_mut(self.open.followers_mentions);
        if let Some(first) = earlier.get(self.open.mentions as usize) {
            // `movprfx` sets its destination, unless it merges.
            let is_same = |mention: &&mut Mention| mention.variable == first.variable;
            if first.flags == Mention::WRITE {
                (later.iter_mut().filter(is_same)).for_each(|later| later.flags = Mention::WRITE);
            }
        }
        self.open.flags |= Unit::EARLY;
    }

    pub(super) fn add_constraints(&mut self, constraints: Constraints) -> u32 {
        self.program.written |= constraints.clobbered | constraints.lost;
        self.program.constraints.push(constraints);
        self.program.constraints.len() as u32 - 1
    }

    /// Ends the unit, which has all that was added since the last one.
    #[inline(always)]
    pub(super) fn add_unit(&mut self, kind: UnitKind) {
        self.end_run();
        let (open, program) = (&mut self.open, &mut self.program);
        if program.edges.len() > open.edges as usize + 1 {
            sort_edges(&mut program.edges, open.edges as usize);
        }
        let unit = Unit {
            items: Span::rest(open.items, &program.items),
            mentions: Span::rest(open.mentions, &program.mentions),
            edges: Span::rest(open.edges, &program.edges),
            kind,
            position: 0,
            flags: core::mem::take(&mut open.flags),
        };
        (open.items, open.mentions) = (unit.items.end, unit.mentions.end);
        (open.edges, open.serial) = (unit.edges.end, open.serial.wrapping_add(1));
        if unit.has(Unit::ENDS) {
            open.begin_block();
        }
        program.units.push(unit);
    }

    /// Adds an item that has no operands and is no instruction.
    pub(super) fn add_note(&mut self, op: Op) {
        self.add_item(op, self.program.operands.len());
        if !self.open.is_in_bundle() {
            self.add_unit(UnitKind::Note);
        }
    }

    /// Begins a block.
    pub(super) fn split(&mut self) {
        self.close_bundle();
        self.add_item(Op::Nothing(""), self.program.operands.len());
        self.add_unit(UnitKind::Split);
        self.open.begin_block();
    }

    /// Adds a unit at which no path may arrive.
    pub(super) fn end_with_barrier(&mut self, name: &'static str) {
        self.close_bundle();
        if let Some(&Item { location, .. }) = self.open.waiting.first() {
            self.open.location = location;
            self.reject(format_args!(
                "no instruction follows this mark or trap site"
            ));
        }
        self.add_item(Op::Nothing(name), self.program.operands.len());
        self.open.flags |= Unit::ENDS;
        self.add_unit(UnitKind::Barrier);
    }
}

/// Sorts the edges from `start` on, and drops the repeated ones.
#[inline(never)]
fn sort_edges(edges: &mut Vec<Edge>, start: usize) {
    let mut own = edges.split_off(start);
    own.sort_unstable_by_key(|edge| (edge.label, edge.timing));
    own.dedup_by_key(|edge| (edge.label, edge.timing));
    edges.append(&mut own);
}
