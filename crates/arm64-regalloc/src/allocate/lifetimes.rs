//! The backward pass over a block: how long each value is needed, and where it would best go.

use super::Pass;
use crate::physical::Physical;
use crate::program::{Mention, NONE, Timing, Unit, UnitKind, position};

impl Pass<'_> {
    /// Leaves in each mention what holds for its variable after its unit, and in each life what
    /// holds at the start of the block.
    pub(super) fn find_lifetimes(
        &mut self,
        block: usize,
        units: &[Unit],
        mentions: &mut [Mention],
    ) {
        let span = self.block.units;
        let end = position(span.end - 1) + 2;
        let (mut next_edge, mut next_call) = (NONE, NONE);
        if self.block.falls_through && self.need_entries(block as u32 + 1, end) {
            next_edge = end;
        }
        for (unit, index) in units[span.range()].iter().zip(span.start..span.end).rev() {
            let (now, mentions) = (position(index), &mut mentions[unit.mentions.range()]);
            let mut has_edge = false;
            for edge in unit.edges.range() {
                has_edge |= self.need_entries(self.edges[edge].target, now + 1);
            }
            for mention in &mut *mentions {
                let life = &self.lives[mention.variable as usize];
                (mention.until, mention.next) = (life.until, life.next);
            }
            for mention in &mut *mentions {
                let life = &mut self.lives[mention.variable as usize];
                if mention.has(Mention::WRITE) {
                    let next_write = if life.next_write > now {
                        life.next_write
                    } else {
                        NONE
                    };
                    if life.lives_in_slot && next_edge < next_write {
                        mention.flags |= Mention::STORE;
                    }
                    let is_across_call = next_call < mention.until && life.is_preservable;
                    let is_hinted = life.hint_at == mention.until
                        && (!is_across_call || self.pool.safe.contains(life.hint));
                    mention.hint = match life.home {
                        _ if is_hinted => life.hint,
                        Physical::NONE if is_across_call => Physical::PRESERVED,
                        home => home,
                    };
                    life.next_write = now;
                    if life.next != now {
                        life.until = 0;
                    }
                }
                if mention.has(Mention::READ) {
                    (life.next, life.until) = (now, life.until.max(now));
                }
            }
            match (unit.kind, &*mentions) {
                (UnitKind::Copy(_), [to, from]) if to.hint != Physical::NONE => {
                    self.hint(from.variable, to.hint, now);
                }
                (UnitKind::Fixed(_), _) => {
                    let arguments = mentions.iter().filter(|it| it.flags == Mention::READ);
                    arguments.for_each(|it| self.hint(it.variable, it.register, now));
                }
                _ => {}
            }
            if has_edge {
                // An edge that follows the writes gets them from its stub.
                next_edge = now + 1;
                for edge in unit.edges.range() {
                    let edge = self.edges[edge];
                    if edge.timing != Timing::AfterWrites && self.need_entries(edge.target, now + 1)
                    {
                        next_edge = now - 1;
                    }
                }
            }
            if unit.has(Unit::CALL) {
                next_call = now;
            }
        }
        if self.block.exclusive != NONE {
            self.keep_globals_to(end, units, mentions);
        }
    }

    /// Notes that a value whose last read is at `now` is wanted in `register` there.
    #[inline]
    fn hint(&mut self, variable: u32, register: Physical, now: u32) {
        let life = &mut self.lives[variable as usize];
        if life.until == now {
            (life.hint, life.hint_at) = (register, now);
        }
    }

    /// Notes that a link at `position` needs the entries of `target`. Returns whether it may need
    /// any global.
    #[inline]
    fn need_entries(&mut self, target: u32, position: u32) -> bool {
        if !self.needs_values(target) {
            return false;
        }
        let entries = &self.entries[self.blocks[target as usize].entries.range()];
        for entry in entries.iter().filter(|entry| !entry.is_dead) {
            let life = &mut self.lives[entry.variable as usize];
            if life.until < position - 1 {
                life.next = NONE;
            }
            life.until = life.until.max(position);
        }
        true
    }

    /// In an exclusive loop a global keeps its register throughout, and is stored only on the way out.
    fn keep_globals_to(&mut self, end: u32, units: &[Unit], mentions: &mut [Mention]) {
        for unit in &units[self.block.units.range()] {
            for mention in &mut mentions[unit.mentions.range()] {
                let life = &mut self.lives[mention.variable as usize];
                if life.is_global {
                    mention.until = end;
                    mention.flags &= !Mention::STORE;
                }
            }
        }
        for entry in &self.entries[self.block.entries.range()] {
            self.lives[entry.variable as usize].until = end;
        }
    }
}
