//! Units that have lists, pairs or limited fields, or that overwrite other registers.

use super::Pass;
use crate::physical::{Physical, Set, members};
use crate::program::{Group, Mention, Unit};

impl Pass<'_> {
    /// As [`assign`](Self::assign), within the constraints of this index.
    pub(super) fn assign_constrained(
        &mut self,
        unit: &Unit,
        index: u32,
        mentions: &mut [Mention],
    ) -> Set {
        let constraints = self.constraints[index as usize];
        let mut taken = constraints.clobbered;
        for register in (self.owned() & taken).iter() {
            self.vacate(register, &taken);
        }
        let mut fresh = Set::EMPTY;
        for group in &self.groups[constraints.groups.range()] {
            self.place_group(group, mentions, &mut taken, &mut fresh);
        }
        // The values that a call destroys must be in their slots before a result takes a register.
        let is_early = unit.has(Unit::EARLY) || !constraints.lost.is_empty();
        fresh |= self.assign(mentions, is_early, constraints.clobbered);
        self.constraints[index as usize].live = self.owned();

        if !constraints.lost.is_empty() {
            let results = mentions.iter().filter(|it| it.has(Mention::WRITE));
            let results = Set::from_iter(results.map(|it| it.register));
            self.keep_across(constraints.lost, results, false);
            if unit.has(Unit::CALL) {
                self.list_references(index, results);
            }
        }
        fresh
    }

    /// Brings a group to the registers where that disturbs least, and adds those to `taken`.
    fn place_group(
        &mut self,
        group: &Group,
        mentions: &[Mention],
        taken: &mut Set,
        fresh: &mut Set,
    ) {
        let (bank, variables) = (group.bank, group.members());
        let registers = |first: Physical| {
            let number = move |index| first.number() + index * u32::from(group.stride);
            (0..group.count.into())
                .map(move |it| Physical::new(bank, number(it) % u32::from(bank.count())))
        };
        // An earlier instruction of the unit may have placed the same variable.
        let is_open = |(register, &variable): (Physical, &u32)| {
            let now = self.lives[variable as usize].register;
            let is_placed = now.exists() && taken.contains(now);
            self.pool.allocatable.contains(register)
                && if is_placed {
                    now == register
                } else {
                    !taken.contains(register)
                }
        };
        let cost = |(register, &variable): (Physical, &u32)| {
            let life = &self.lives[variable as usize];
            if life.register == register {
                return 0;
            }
            let is_idle =
                self.pool.costly.contains(register) && !self.output.used.contains(register);
            let is_home = self.block.homes_out.contains(register) && life.home != register;
            4 + 4 * u32::from(!self.free.contains(register))
                + u32::from(is_idle)
                + u32::from(is_home)
                - u32::from(life.home == register)
        };
        let starts = members(bank, group.starts & self.pool.allocatable.mask(bank));
        let best = (starts.filter(|&first| registers(first).zip(variables).all(is_open)))
            .min_by_key(|&first| registers(first).zip(variables).map(cost).sum::<u32>());
        let Some(first) = best else {
            self.note_shortage(bank);
            return;
        };

        *taken |= registers(first).collect();
        for (register, &variable) in registers(first).zip(variables) {
            let life = self.lives[variable as usize];
            if life.register == register {
                continue;
            }
            if !self.free.contains(register) {
                self.vacate(register, taken);
            }
            let is_read = |it: &Mention| it.variable == variable && it.has(Mention::READ);
            if life.register.exists() || mentions.iter().any(is_read) {
                self.bring(variable, register);
            } else {
                self.own(variable, register);
                fresh.insert(register);
            }
        }
    }
}
