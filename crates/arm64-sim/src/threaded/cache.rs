//! The decoded blocks, and the way into them.

use std::collections::BTreeMap;
use std::ops::Range;

use super::block::{Block, Draft, Extent, Header, Owned};
use super::jumps::{JumpTable, Link};
use super::node::{Exit, Fuel};
use super::operation::Operation;
use crate::cpu::Cpu;
use crate::fault_kind::Trap;

/// The most instructions in a run. It bounds the host's stack where a handler's call is no jump.
const LONGEST_RUN: u64 = 1024;
/// So many dead blocks are kept beyond one for each live one.
const SPARE_DEAD: usize = 256;

pub(crate) struct Cache {
    live: BTreeMap<(u64, Extent), Owned>,
    /// Those that are out of date. They are closed, but links may still lead to them.
    dead: Vec<Owned>,
    /// For each extent. Branches look in the first.
    tables: [Box<JumpTable>; 2],
    longest_run: u64,
}

/// How a run begins.
pub(crate) struct Start<'a> {
    pub block: Block<'a>,
    pub skips_prologue: bool,
    /// The most instructions to run, at least the block's. The run may end sooner.
    pub fuel: u64,
    /// If the code is the process's: the count of its changes that the cache is up to date with.
    /// Once there are more, an indirect branch ends the run.
    pub changes: Option<u64>,
}

/// How a run has ended. pc is at the first instruction that it did not complete.
pub(crate) struct Outcome<'a> {
    pub executed: u64,
    /// The block that was entered last.
    pub block: Block<'a>,
    /// How many of its instructions were completed.
    pub completed: u64,
    pub end: End<'a>,
}

pub(crate) enum End<'a> {
    /// The next block could not be entered. A direct branch gives its link.
    Block(Option<&'a Link>),
    /// The last instruction has raised [`ATTENTION`](crate::cpu::Mask::ATTENTION).
    Attention,
    /// A hook has stopped the run, and may have moved pc.
    Hook {
        is_prologue: bool,
    },
    Fault(Trap),
}

impl Cache {
    pub fn new(cpu: &mut Cpu) -> Self {
        Self {
            live: BTreeMap::new(),
            dead: Vec::new(),
            tables: [(); 2].map(|()| JumpTable::new()),
            longest_run: match Operation::handlers_jump(cpu) {
                true => LONGEST_RUN,
                false => Draft::LONGEST,
            },
        }
    }

    #[inline]
    pub fn get(&self, pc: u64, extent: Extent) -> Option<Block<'_>> {
        let entry = self.tables[extent as usize].entry(pc);
        // SAFETY: the table holds our live blocks, and the closed one.
        if entry.get() == Header::closed() || unsafe { (*entry.get()).start } != pc {
            entry.set(self.live.get(&(pc, extent))?.get().pointer());
        }
        // SAFETY: it is one of our live blocks.
        Some(unsafe { Block::new(entry.get()) })
    }

    pub fn insert(&mut self, draft: Draft, extent: Extent) {
        let block = draft.finish();
        let key = (block.get().start(), extent);
        self.kill(key);
        self.live.insert(key, block);
    }

    /// Has the instructions that overlap `range` decoded anew.
    pub fn invalidate(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        let key = |pc| (pc, Extent::Whole);
        let nearby = key(range.start.saturating_sub(4 * Draft::LONGEST + 4))..key(range.end);
        // What a `movprfx` does depends on the word after it.
        let overlaps = |block: Block| block.start() + 4 * block.length() + 4 > range.start;
        let stale = (self.live.range(nearby)).filter(|(_, block)| overlaps(block.get()));
        for key in Vec::from_iter(stale.map(|(&key, _)| key)) {
            self.kill(key);
        }
        // Any link may lead to a dead block, so those can only be freed with all the others.
        if self.dead.len() > self.live.len() + SPARE_DEAD {
            while let Some((&key, _)) = self.live.first_key_value() {
                self.kill(key);
            }
            self.dead.clear();
        }
    }

    fn kill(&mut self, key @ (pc, extent): (u64, Extent)) {
        if let Some(block) = self.live.remove(&key) {
            block.get().close();
            self.tables[extent as usize].entry(pc).set(Header::closed());
            self.dead.push(block);
        }
    }

    /// Lets the branch that has `link` go straight to `block`.
    ///
    /// # Safety
    ///
    /// Both must be of the same cache.
    pub unsafe fn connect(link: &Link, block: Block) {
        link.block.set(block.pointer());
    }

    /// Runs a block whatever the alerts, and goes on through the blocks that can be entered.
    #[inline]
    pub fn run<'a>(&'a self, start: Start<'a>, cpu: &mut Cpu) -> Outcome<'a> {
        let first = match start.skips_prologue {
            true => start.block.body(),
            false => Header::nodes(start.block.pointer()),
        };
        cpu.context.block = start.block.pointer();
        cpu.context.table = &raw const *self.tables[Extent::Whole as usize];
        cpu.context.changes = start.changes;
        let fuel = start.fuel.min(self.longest_run) as Fuel;
        // SAFETY: the context is set up, and the block ends with a branch. The blocks that a run can
        // reach are of this cache or of the first one's, and both are borrowed.
        let (left, block) = unsafe {
            let left = first.run(cpu, fuel - start.block.length() as Fuel);
            (left, Block::new(cpu.context.block))
        };

        let address = |count: u64| block.start() + 4 * count;
        let (completed, end) = match cpu.context.exit {
            // SAFETY: the link is in the block.
            Exit::Branch(link) => (block.length(), End::Block(unsafe { link.as_ref() })),
            Exit::After(node) => {
                let completed = block.instructions_before(node) + 1;
                cpu.registers.pc = address(completed);
                (completed, End::Attention)
            }
            Exit::Before(node) => {
                let (completed, is_prologue) =
                    (block.instructions_before(node), node.0 < block.body().0);
                let trap = cpu.context.trap.take();
                if trap.is_some() {
                    cpu.registers.pc = address(completed);
                }
                (
                    completed,
                    trap.map_or(End::Hook { is_prologue }, End::Fault),
                )
            }
        };
        Outcome {
            executed: (fuel - left) as u64 - (block.length() - completed),
            block,
            completed,
            end,
        }
    }
}
