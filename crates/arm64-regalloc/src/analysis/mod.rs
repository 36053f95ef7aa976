//! What must be known of a whole function before its blocks are allocated one by one.
//!
//! - A *block* is a run of units that is entered only at its start. It may branch out anywhere.
//! - A *link* leads from a position in one block to the start of another.
//! - A variable is *global* if some block reads a value of it that comes from before that block.
//!   Any other is *local*.
//! - A global's *home* is where it is at the start of each block that needs it: one register, or
//!   else its spill slot. A block's *entries* list the globals that arrive in registers.
//!
//! So the only code that a link needs is what brings values back to their homes.

mod blocks;
mod exclusive;
mod homes;
mod unset;
mod uses;

use alloc::vec::Vec;

use arm64_asm::internal::{Mention as Named, RegisterBank as Bank};

pub(crate) use exclusive::too_few_registers;

use crate::physical::{Physical, Set};
use crate::program::{NONE, Program, Refusal, Span, UnitKind, Variable, VariableKind};

/// The registers that there are to choose from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pool {
    pub allocatable: Set,
    /// Those that all the function's calls preserve. It is empty if there is no call.
    pub safe: Set,
    /// Those that the frame must save if they are used.
    pub costly: Set,
}

/// How much of a register a variable needs, and so how it is moved and spilled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    General,
    Double,
    Quad,
    Scalable,
    Predicate,
    /// The address of a stack slot, which is computed again in place of a reload.
    Address,
}

impl Class {
    #[inline]
    pub fn of(variable: &Variable) -> Self {
        match (variable.bank, u32::from(variable.bytes)) {
            _ if matches!(variable.kind, VariableKind::Slot { .. }) => Self::Address,
            (Bank::General, _) => Self::General,
            (Bank::Vector, ..=8) => Self::Double,
            (Bank::Vector, Named::SCALABLE) => Self::Scalable,
            (Bank::Vector, _) => Self::Quad,
            (Bank::Predicate, _) => Self::Predicate,
        }
    }
}

/// A variable, as the allocator sees it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(crate) struct Life {
    /// The position of the next read in this block, and the last one that needs its value. Anything
    /// before the current position is left over from an earlier value.
    pub next: u32,
    pub until: u32,
    pub next_write: u32,
    /// The position at which `hint` would save a move.
    pub hint_at: u32,
    pub slot: u32,
    /// Where it is now. If it is in no register, its slot has its value.
    pub register: Physical,
    pub home: Physical,
    /// Where it would best be if no call comes before its last read, and if one does.
    pub wishes: [Physical; 2],
    pub hint: Physical,
    pub bank: Bank,
    pub class: Class,
    pub is_global: bool,
    /// Whether it is global and has no home register.
    pub lives_in_slot: bool,
    pub is_reference: bool,
    /// Whether a callee can preserve it. A reference must be where a collector finds it.
    pub is_preservable: bool,
    /// Whether it is among the allocator's references.
    pub is_listed: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub units: Span,
    /// The position of the way on to the next.
    pub end: u32,
    /// Those that leave it, by rising position.
    pub links: Span,
    /// The first of the links that lead here from reachable blocks.
    first_arrival: u32,
    pub entries: Span,
    /// A guess at how often it runs.
    weight: u32,
    /// How many calls come before it in the program.
    calls: u32,
    /// The exclusive loop that it is part of.
    pub exclusive: u32,
    /// The homes of the globals that arrive, and of those that leave.
    pub homes_in: Set,
    pub homes_out: Set,
    /// The last variables that were found to arrive, to leave, and to be used here.
    arriving: u32,
    leaving: u32,
    used: Visit,
    pub is_reachable: bool,
    pub is_cold: bool,
    /// Whether it may run more than once.
    may_repeat: bool,
    pub falls_through: bool,
    /// False if no global is read here or anywhere after, as in a trap stub.
    pub needs_values: bool,
}

/// A variable, and the parts of its use in a block that a walk needs.
#[derive(Clone, Copy, Debug)]
struct Visit {
    variable: u32,
    first_write: u32,
    calls: u32,
}

#[derive(Clone, Copy, Debug)]
struct Link {
    from: u32,
    to: u32,
    /// It sees the writes before this.
    position: u32,
    /// How many calls come before it in the program.
    calls: u32,
    next_arrival: u32,
}

/// A global that a block needs. A reference has an entry even if it arrives in its slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub variable: u32,
    pub register: Physical,
    /// The register is only set aside for it, and no value arrives.
    pub is_dead: bool,
    /// In an exclusive loop: its slot is out of date.
    pub is_unstored: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Analysis {
    pub blocks: Vec<Block>,
    pub entries: Vec<Entry>,
    pub lives: Vec<Life>,
    pub has_scalables: bool,
    links: Vec<Link>,
    globals: Vec<uses::Global>,
    /// The globals in the order in which they get their homes.
    order: Vec<u64>,
    /// For each variable, its index among the globals.
    global_indices: Vec<u32>,
    uses: Vec<uses::Use>,
    /// The globals that have entries, each with its home and the number of its blocks in `arrivals`.
    homed: Vec<(u32, Physical, u32)>,
    arrivals: Vec<u32>,
    /// Lists of blocks, kept for their memory.
    work: [Vec<u32>; 2],
}

impl Analysis {
    pub fn run(&mut self, program: &mut Program, pool: &Pool) -> Result<(), Refusal> {
        self.lives.clear();
        // Most are of one kind.
        let ordinary = Life::new(Bank::General, Class::General, false);
        self.lives.resize(program.variables.len(), ordinary);
        self.has_scalables = false;
        for (life, variable) in self.lives.iter_mut().zip(&program.variables) {
            if variable.bank != Bank::General || !matches!(variable.kind, VariableKind::Plain) {
                let is_reference = matches!(variable.kind, VariableKind::Reference { .. });
                *life = Life::new(variable.bank, Class::of(variable), is_reference);
                self.has_scalables |= matches!(life.class, Class::Scalable | Class::Predicate);
            }
        }
        self.find_blocks(program)?;
        self.find_uses(program);
        self.choose_homes(pool);
        self.check_all_set(program)?;
        if program.has_exclusive {
            self.pin_exclusive_loops(program, pool)?;
        }
        Ok(())
    }

    /// Whether the block is data, at which no path arrives.
    pub fn is_data(&self, program: &Program, block: u32) -> bool {
        let block = &self.blocks[block as usize];
        !block.is_reachable && program.units[block.units.end as usize - 1].kind == UnitKind::Barrier
    }

    /// The links that lead to a block.
    fn arrivals(&self, block: u32) -> impl Iterator<Item = (usize, &Link)> {
        let mut next = self.blocks[block as usize].first_arrival as usize;
        core::iter::from_fn(move || {
            let link = self.links.get(next)?;
            Some((
                core::mem::replace(&mut next, link.next_arrival as usize),
                link,
            ))
        })
    }
}

impl Life {
    #[inline(always)]
    fn new(bank: Bank, class: Class, is_reference: bool) -> Self {
        let is_preservable = matches!(class, Class::General | Class::Double) && !is_reference;
        let across_calls = if is_preservable {
            Physical::PRESERVED
        } else {
            Physical::NONE
        };
        Self {
            until: 0,
            next: NONE,
            next_write: 0,
            hint_at: NONE,
            slot: NONE,
            register: Physical::NONE,
            home: Physical::NONE,
            wishes: [Physical::NONE, across_calls],
            hint: Physical::NONE,
            bank,
            class,
            is_global: false,
            lives_in_slot: false,
            is_reference,
            is_preservable,
            is_listed: false,
        }
    }
}
