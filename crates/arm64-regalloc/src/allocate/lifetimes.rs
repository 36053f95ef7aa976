//! The backward pass over a block: how long each value is needed, and where it would best go.

use super::Pass;
use crate::analysis::Life;
use crate::physical::{Physical, Set};
use crate::program::{Mention, NONE, Timing, Unit, UnitKind};

/// The positions of the block's next edge that carries values, and of its next call.
#[derive(Clone, Copy)]
struct Ahead<'a> {
    edge: u32,
    call: u32,
    /// The registers that calls preserve.
    safe: &'a Set,
}

impl Ahead<'_> {
    /// Takes `life` back to before a mention at `now`. Decides whether a write is stored, and where it
    /// would best go. `is_read` says whether the unit has read it in another mention.
    ///
    /// Reads and writes come in no order that a processor could predict, so masks choose between them.
    #[inline(always)]
    fn note_mention(self, life: &mut Life, mention: &mut Mention, now: u32, is_read: bool) {
        let mask = |flag| 0_u32.wrapping_sub(u32::from(mention.has(flag)));
        let (reads, writes) = (mask(Mention::READ), mask(Mention::WRITE));
        if self.edge != NONE {
            // One that is left over from an earlier block comes out as far away.
            let is_next = life.next_write.wrapping_sub(now + 1) >= self.edge.saturating_sub(now);
            mention.flags |=
                (Mention::STORE * u8::from(is_next & life.lives_in_slot)) & writes as u8;
        }
        let is_across_call = self.call < mention.until & writes;
        mention.hint = life.wishes[usize::from(is_across_call)];
        if (life.hint_at ^ mention.until) | !writes == 0 {
            let is_lost = is_across_call && life.is_preservable && !self.safe.contains(life.hint);
            mention.hint = if is_lost { mention.hint } else { life.hint };
        }
        life.next_write = now & writes | life.next_write & !writes;
        life.until = (life.until & if is_read { !0 } else { !writes }).max(now & reads);
    }

    /// As for any unit, but no variable is mentioned twice, so one loop does.
    #[inline(never)]
    fn note_run(self, lives: &mut [Life], mentions: &mut [Mention], now: u32) {
        for mention in mentions {
            let life = &mut lives[mention.variable as usize];
            (mention.next, mention.until) = (life.next, life.until);
            self.note_mention(life, mention, now, false);
            life.next = now;
        }
    }
}

impl Pass<'_> {
    /// Leaves in each mention what holds for its variable after its unit, and in each life what
    /// holds at the start of the block.
    pub(super) fn find_lifetimes(
        &mut self,
        block: usize,
        units: &[Unit],
        mentions: &mut [Mention],
    ) {
        let (end, safe) = (self.block.end, self.pool.safe);
        let mut ahead = Ahead {
            edge: NONE,
            call: NONE,
            safe: &safe,
        };
        if self.block.falls_through && self.need_entries(block as u32 + 1, end) {
            ahead.edge = end;
        }
        for unit in units[self.block.units.range()].iter().rev() {
            if unit.mentions.is_empty() && unit.edges.is_empty() && !unit.has(Unit::CALL) {
                continue;
            }
            let (now, mentions) = (unit.position, &mut mentions[unit.mentions.range()]);
            if unit.kind == UnitKind::Run {
                ahead.note_run(self.lives, mentions, now);
                continue;
            }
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
                ahead.note_mention(life, mention, now, life.next == now);
                if mention.has(Mention::READ) {
                    life.next = now;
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
                ahead.edge = now + 1;
                for edge in unit.edges.range() {
                    let edge = self.edges[edge];
                    if edge.timing != Timing::AfterWrites && self.need_entries(edge.target, now + 1)
                    {
                        ahead.edge = now - 1;
                    }
                }
            }
            if unit.has(Unit::CALL) {
                ahead.call = now;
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
        let lives = &mut *self.lives;
        for entry in entries.iter().filter(|entry| !entry.is_dead) {
            let life = &mut lives[entry.variable as usize];
            life.next |= 0_u32.wrapping_sub(u32::from(life.until < position - 1));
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
