//! Cutting the program into blocks, and finding how they are linked and how often they run.

use arm64_asm::ErrorKind;

use super::{Analysis, Block, Link, Visit};
use crate::physical::Set;
use crate::program::*;

/// The weight of a block outside every loop. Cold code has 1.
pub(super) const PLAIN_WEIGHT: u32 = 16;
/// Each loop multiplies the weight by 8, up to this depth.
const DEEPEST_LOOP: u32 = 6;

impl Block {
    fn new(first_unit: u32, first_link: usize, calls: u32, is_cold: bool) -> Self {
        let at = |start| Span { start, end: start };
        Self {
            units: at(first_unit),
            end: 0,
            links: at(first_link as u32),
            first_arrival: NONE,
            entries: at(0),
            weight: 0,
            calls,
            exclusive: NONE,
            homes_in: Set::EMPTY,
            homes_out: Set::EMPTY,
            arriving: NONE,
            leaving: NONE,
            used: Visit {
                variable: NONE,
                first_write: NONE,
                calls,
            },
            is_reachable: false,
            is_cold,
            may_repeat: false,
            falls_through: false,
            needs_values: false,
        }
    }
}

impl Analysis {
    pub(super) fn find_blocks(&mut self, program: &mut Program) -> Result<(), Refusal> {
        self.cut(program);
        self.resolve_labels(program)?;
        self.find_reachable(program)?;
        self.weigh();
        Ok(())
    }

    /// Makes the blocks, and the links. Those of edges lead to a label's index for now.
    fn cut(&mut self, program: &mut Program) {
        self.blocks.clear();
        self.links.clear();
        let mut block = Block::new(0, 0, 0, false);
        let (mut calls, mut has_code, mut has_ended) = (0, false, false);
        let mut last = 0;
        for (index, unit) in (0..).zip(&mut program.units) {
            let is_entered = match unit.kind {
                UnitKind::Bind(label) => program.labels[label as usize].is_target,
                kind => kind == UnitKind::Split,
            };
            if has_ended || (is_entered && has_code) {
                block.falls_through = !has_ended;
                self.end_block(block, index, last, calls);
                block = Block::new(index, self.links.len(), calls, index >= program.first_cold);
                (has_code, has_ended) = (false, false);
            }
            unit.position = last + STRIDE;
            last = unit.last_position();
            match unit.kind {
                UnitKind::Bind(label) => {
                    program.labels[label as usize].block = self.blocks.len() as u32;
                }
                UnitKind::Split | UnitKind::Note => {}
                _ => {
                    (has_code, has_ended) = (true, unit.has(Unit::ENDS));
                    calls += u32::from(unit.has(Unit::CALL));
                    if !unit.edges.is_empty() {
                        self.link_edges(&program.edges[unit.edges.range()], unit.position, calls);
                    }
                }
            }
        }
        self.end_block(block, program.units.len() as u32, last, calls);
    }

    fn link_edges(&mut self, edges: &[Edge], position: u32, calls: u32) {
        let (from, first) = (self.blocks.len() as u32, self.links.len());
        self.links.extend(edges.iter().map(|edge| Link {
            from,
            to: edge.target,
            position: position + u32::from(edge.timing == Timing::AfterWrites),
            calls,
            next_arrival: NONE,
        }));
        if edges.len() > 1 {
            self.links[first..].sort_unstable_by_key(|link| link.position);
        }
    }

    /// `last` is the position of its last item.
    fn end_block(&mut self, mut block: Block, end: u32, last: u32, calls: u32) {
        block.end = last + 2;
        if block.falls_through {
            let from = self.blocks.len() as u32;
            self.links.push(Link {
                from,
                to: NONE,
                position: block.end,
                calls,
                next_arrival: NONE,
            });
        }
        (block.units.end, block.links.end) = (end, self.links.len() as u32);
        self.blocks.push(block);
    }

    fn resolve_labels(&mut self, program: &mut Program) -> Result<(), Refusal> {
        for link in &mut self.links {
            link.to = match program.labels.get(link.to as usize) {
                Some(label) => label.block,
                None => link.from + 1,
            };
            if link.to == NONE {
                return Err(Refusal {
                    kind: ErrorKind::UnboundLabel,
                    position: link.position,
                    message: "the label that this goes to is never bound".into(),
                });
            }
        }
        for edge in &mut program.edges {
            edge.target = program.labels[edge.target as usize].block;
        }
        Ok(())
    }

    /// Marks the blocks that a path arrives at, and chains their links by where they lead.
    fn find_reachable(&mut self, program: &Program) -> Result<(), Refusal> {
        let [work, _] = &mut self.work;
        work.clear();
        work.push(0);
        self.blocks[0].is_reachable = true;
        while let Some(from) = work.pop() {
            let Block { units, links, .. } = self.blocks[from as usize];
            let last = units.end as usize - 1;
            if program.units[last].kind == UnitKind::Barrier {
                return Err(runs_into(program, last));
            }
            for index in links.range() {
                let link = &mut self.links[index];
                let to = &mut self.blocks[link.to as usize];
                link.next_arrival = core::mem::replace(&mut to.first_arrival, index as u32);
                if !core::mem::replace(&mut to.is_reachable, true) {
                    work.push(link.to);
                }
            }
        }
        Ok(())
    }

    /// Takes a backward link for a loop over the blocks between its ends. Cold code that goes back
    /// makes no loop, though the blocks between may then run again.
    fn weigh(&mut self) {
        let [loop_ends, _] = &mut self.work;
        loop_ends.clear();
        let (mut repeats_until, mut depth) = (0, 0);
        // For each block, how many loops end just before it.
        loop_ends.resize(self.blocks.len() + 1, 0);
        for index in 0..self.blocks.len() as u32 {
            let (mut next, mut loop_end) = (self.blocks[index as usize].first_arrival, 0);
            while let Some(link) = self.links.get(next as usize) {
                if link.from >= index {
                    repeats_until = repeats_until.max(link.from + 1);
                    if !self.blocks[link.from as usize].is_cold {
                        loop_end = loop_end.max(link.from + 1);
                    }
                }
                next = link.next_arrival;
            }
            if loop_end != 0 {
                depth += 1;
                loop_ends[loop_end as usize] += 1;
            }
            depth -= loop_ends[index as usize];
            let block = &mut self.blocks[index as usize];
            block.may_repeat = index < repeats_until;
            block.weight = match block.is_cold {
                true => 1,
                false => PLAIN_WEIGHT << (3 * depth.min(DEEPEST_LOOP)),
            };
        }
    }
}

#[cold]
fn runs_into(program: &Program, unit: usize) -> Refusal {
    let cause = match program.items[program.units[unit].items.end as usize - 1].op {
        Op::Nothing(_) if unit < program.first_cold as usize => "the function runs off its end",
        Op::Nothing(_) => "this cold code runs off its end",
        _ => "the code runs on into this data",
    };
    Refusal {
        kind: ErrorKind::UnbalancedScope,
        position: program.units[unit].position,
        message: alloc::format!("{cause}: end it with `return_value`, a jump or `unreachable`"),
    }
}
