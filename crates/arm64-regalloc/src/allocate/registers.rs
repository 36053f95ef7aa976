//! Taking, freeing, spilling and reloading single registers.

use arm64_asm::internal::RegisterBank as Bank;

use super::{Pass, SlotSize, Step, Stored, Transfer};
use crate::analysis::Class;
use crate::physical::{Physical, Set, members};
use crate::program::NONE;

impl Pass<'_> {
    /// Makes `variable` the owner of a register that is not among `taken`. If none is free, another
    /// value is evicted.
    #[inline(always)]
    pub(super) fn take_register(&mut self, variable: u32, hint: Physical, taken: &Set) -> Physical {
        let bank = self.lives[variable as usize].bank;
        let register = match self.free_register(bank, hint, taken.mask(bank)) {
            Some(register) => register,
            None => self.evict_one(bank, taken.mask(bank)),
        };
        self.own(variable, register);
        register
    }

    /// The best of the free registers whose numbers are not set in `taken`.
    #[inline(always)]
    pub(super) fn free_register(&self, bank: Bank, hint: Physical, taken: u32) -> Option<Physical> {
        let free = self.free.mask(bank) & !taken;
        if hint.exists() && free >> hint.number() & 1 != 0 {
            return Some(hint);
        }
        let spare = free & !self.block.homes_out.mask(bank);
        let (safe, costly) = (self.pool.safe.mask(bank), self.pool.costly.mask(bank));
        let cheap = spare & !safe & !costly;
        if cheap != 0 && hint != Physical::PRESERVED && bank != Bank::Predicate {
            // The lowest are for arguments.
            return Some(Physical::new(bank, cheap.ilog2()));
        }
        let paid = self.output.used.mask(bank) | !costly;
        let wanted = if hint == Physical::PRESERVED {
            spare & safe
        } else {
            0
        };
        let choices = [
            wanted & paid,
            wanted,
            cheap,
            spare & paid,
            free & paid,
            free,
        ];
        let choice = choices.into_iter().find(|&choice| choice != 0)?;
        Some(Physical::new(bank, choice.trailing_zeros()))
    }

    /// Frees the register whose value is needed last, for what its eviction costs.
    #[inline(never)]
    pub(super) fn evict_one(&mut self, bank: Bank, taken: u32) -> Physical {
        let owned = (self.pool.allocatable - self.free).mask(bank) & !taken;
        let merit = |&register: &Physical| {
            let life = &self.lives[self.owners[register.index()] as usize];
            let distance = life.next.min(life.until).saturating_sub(self.now);
            distance >> u32::from(self.dirty.contains(register))
        };
        let Some(register) = members(bank, owned).max_by_key(merit) else {
            // The unit is refused, so any register will do until then.
            self.note_shortage(bank);
            return Physical::new(bank, 31);
        };
        self.evict(register);
        register
    }

    /// Leaves the value of `register` only in its slot.
    pub(super) fn evict(&mut self, register: Physical) {
        self.spill(register);
        self.disown(register);
    }

    /// Takes the value out of `register`: into a free one that is not among `taken`, or else into
    /// its slot.
    pub(super) fn vacate(&mut self, register: Physical, taken: &Set) {
        let (variable, bank) = (self.owners[register.index()], register.bank());
        let life = &self.lives[variable as usize];
        match self.free_register(bank, life.home, taken.mask(bank)) {
            Some(to) if life.class != Class::Address => self.bring(variable, to),
            _ => self.evict(register),
        }
    }

    /// Moves or reloads `variable` into the free register `to`.
    pub(super) fn bring(&mut self, variable: u32, to: Physical) {
        let from = self.lives[variable as usize].register;
        if !from.exists() {
            self.own(variable, to);
            return self.reload(variable, to);
        }
        self.add_step(Step::Move(Transfer { to, from, variable }));
        self.change_register(from, to);
    }

    /// Notes that the value of `from` is in the free register `to` instead.
    pub(super) fn change_register(&mut self, from: Physical, to: Physical) {
        let variable = self.owners[from.index()];
        for set in [&mut self.dirty, &mut self.unstored] {
            if set.contains(from) {
                set.insert(to);
            }
        }
        self.disown(from);
        self.own(variable, to);
    }

    #[inline(always)]
    pub(super) fn own(&mut self, variable: u32, register: Physical) {
        self.owners[register.index()] = variable;
        self.lives[variable as usize].register = register;
        self.free.remove(register);
        self.output.used.insert(register);
    }

    #[inline(always)]
    pub(super) fn disown(&mut self, register: Physical) {
        self.lives[self.owners[register.index()] as usize].register = Physical::NONE;
        self.set_free(register);
    }

    /// Frees a register that its variable no longer names.
    #[inline(always)]
    fn set_free(&mut self, register: Physical) {
        self.free.insert(register);
        self.dirty.remove(register);
        self.unstored.remove(register);
    }

    /// Frees the register of a value that has died, and its slot if it is local.
    #[inline(always)]
    pub(super) fn release(&mut self, variable: u32) {
        let register = self.forget(variable);
        if register.exists() {
            self.set_free(register);
        }
    }

    /// As [`release`](Self::release), but gives the register for the caller to free.
    #[inline(always)]
    pub(super) fn forget(&mut self, variable: u32) -> Physical {
        let life = &mut self.lives[variable as usize];
        // Whether it is global is hard to predict, and a local seldom has a slot.
        if life.slot | 0_u32.wrapping_sub(life.is_global.into()) != NONE {
            let slot = core::mem::replace(&mut life.slot, NONE);
            self.lists.free_slots[SlotSize::of(life.class) as usize].push(slot);
        }
        core::mem::replace(&mut life.register, Physical::NONE)
    }

    /// Makes sure that the slot of the owner of `register` has its value.
    #[inline(always)]
    pub(super) fn spill(&mut self, register: Physical) {
        if self.dirty.contains(register) {
            let stored = self.stored(self.owners[register.index()]);
            self.add_step(Step::Spill(register, stored));
            self.dirty.remove(register);
            self.unstored.remove(register);
        }
    }

    #[inline(always)]
    pub(super) fn reload(&mut self, variable: u32, register: Physical) {
        if let Some(step) = self.reload_step(variable, register) {
            self.add_step(step);
        }
    }

    /// There is none for a variable that is known to have no value yet.
    #[inline(always)]
    pub(super) fn reload_step(&mut self, variable: u32, register: Physical) -> Option<Step> {
        let life = &self.lives[variable as usize];
        if life.class == Class::Address {
            return Some(Step::Reload(
                register,
                Stored {
                    variable,
                    slot: NONE,
                },
            ));
        }
        let is_unset = life.slot == NONE && self.is_entry_block;
        (!is_unset).then(|| Step::Reload(register, self.stored(variable)))
    }

    /// The slot of `variable`, which gets one if it has none.
    #[inline(always)]
    pub(super) fn stored(&mut self, variable: u32) -> Stored {
        let life = &mut self.lives[variable as usize];
        if life.slot == NONE {
            let size = SlotSize::of(life.class) as usize;
            // A global may have a value in blocks where the slot's last owner had one too.
            let reused = (!life.is_global).then(|| self.lists.free_slots[size].pop());
            life.slot = reused.flatten().unwrap_or_else(|| {
                self.output.slots[size] += 1;
                self.output.slots[size] - 1
            });
        }
        let slot = life.slot;
        Stored { variable, slot }
    }

    #[inline(always)]
    pub(super) fn note_if_reference(&mut self, variable: u32) {
        let life = &mut self.lives[variable as usize];
        if life.is_reference && !core::mem::replace(&mut life.is_listed, true) {
            self.lists.references.push(variable);
        }
    }

    /// The registers that have an owner.
    #[inline(always)]
    pub(super) fn owned(&self) -> Set {
        self.pool.allocatable - self.free
    }
}
