//! Atomic updates: one instruction with LSE, and an exclusive loop without.
//!
//! Both take the same operands and have the same effect, so that code which is tested on one
//! target also assembles for the other. An exclusive load keeps islands out of the loop.

mod variants;

use core::sync::atomic::Ordering;

use arm64_asm::Platform;
use arm64_asm::internal::put_form;
use arm64_asm::internal::sizes::SameSize;
use arm64_asm::operand::size::GeneralSize;
use arm64_asm::operand::{Gpr, Operand};
use arm64_asm::prelude::*;
use variants::Variants;

use super::IntType;
use super::Signedness::{Signed, Unsigned};
use crate::{MacroAssembler, Source};

/// What [`MacroAssembler::atomic_update`] makes of the old value and its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AtomicOp {
    /// The operand.
    Swap,
    /// `old + operand`, wrapping around.
    Add,
    /// `old - operand`, wrapping around.
    Sub,
    /// `old & operand`
    And,
    /// `old | operand`
    Or,
    /// `old ^ operand`
    Xor,
    /// The smaller, as the integer's type compares.
    Min,
    /// The larger, as the integer's type compares.
    Max,
}

/// The integer that is updated, and how.
#[derive(Clone, Copy)]
struct Access {
    user: &'static str,
    int: IntType,
    address: XReg,
    ordering: Ordering,
    /// The macro's registers.
    live: RegList,
}

impl Access {
    fn sized(self, register: XReg) -> Reg {
        register.with_width(self.int.width())
    }
}

/// The low bits of `register` that an `int` has, to be compared at that type's width.
fn low_part(register: Reg, int: IntType) -> Source {
    match int.bytes() {
        1 | 2 => register.extended(int.extend()).into(),
        _ => register.into(),
    }
}

impl MacroAssembler {
    /// Atomically combines the aligned integer at `address` with `operand`.
    ///
    /// `old` gets the value from before, extended as its type says; the zero register discards it.
    /// It must differ from the other registers. This takes up to two scratch registers, and the
    /// flags are undefined afterwards. A mark goes to every access.
    #[doc(alias = "fetch_add", alias = "atomicrmw")]
    #[track_caller]
    pub fn atomic_update<D, S>(
        &mut self,
        op: AtomicOp,
        int: IntType,
        old: Gpr<D>,
        operand: Gpr<S>,
        address: XReg,
        ordering: Ordering,
    ) where
        D: GeneralSize + SameSize<S>,
        S: GeneralSize,
    {
        let registers = [old.untyped(), operand.untyped()];
        let Some(access) = self.atomic("atomic_update", int, &registers, address, ordering) else {
            return;
        };
        let marks = self.waiting_marks();
        let [narrow_old, operand] = registers.map(|register| access.sized(register.x()));
        match self.has_feature(Feature::Lse) {
            true => self.update_at_once(op, access, narrow_old, operand),
            false => self.update_in_loop(op, access, narrow_old, operand),
        }
        self.extend_loaded(int, old.untyped());
        self.mark_accesses(marks);
    }

    /// Atomically stores `new` in the aligned integer at `address`, if that equals `expected`, and
    /// sets the flags to `Eq` if it did, else to `Ne`. It never fails spuriously.
    ///
    /// Only as many bits of `expected` count as the type has. All else is as for
    /// [`atomic_update`](Self::atomic_update). A failure has the acquiring part of `ordering`.
    #[doc(alias = "compare_exchange", alias = "cmpxchg")]
    #[track_caller]
    pub fn compare_and_swap<D, S>(
        &mut self,
        int: IntType,
        old: Gpr<D>,
        expected: Gpr<S>,
        new: Gpr<S>,
        address: XReg,
        ordering: Ordering,
    ) where
        D: GeneralSize + SameSize<S>,
        S: GeneralSize,
    {
        let registers = [old.untyped(), expected.untyped(), new.untyped()];
        let Some(mut access) = self.atomic("compare_and_swap", int, &registers, address, ordering)
        else {
            return;
        };
        let marks = self.waiting_marks();
        let [mut seen, expected, new] = registers.map(|register| access.sized(register.x()));
        if seen.is_zero() {
            seen = self.atomic_temporary(&mut access);
        }
        if self.has_feature(Feature::Lse) {
            self.raw.mov(seen, expected);
            self.put_variant(&variants::CAS, access, &[seen, new]);
            self.cmp(seen, low_part(expected, int.unsigned()));
        } else {
            let status = self.atomic_temporary(&mut access);
            let (again, done) = (self.label(), self.label());
            self.bind(again);
            self.put_variant(&variants::LOAD_EXCLUSIVE, access, &[seen]);
            self.compare_and_branch(seen, low_part(expected, int.unsigned()), Cond::Ne, done);
            self.store_or_retry(access, status.w(), new, again);
            self.bind(done);
        }
        self.extend_loaded(int, old.untyped());
        self.mark_accesses(marks);
    }

    /// Checks the operands. The first of `registers` gets the old value.
    #[track_caller]
    fn atomic(
        &mut self,
        user: &'static str,
        int: IntType,
        registers: &[Reg],
        address: XReg,
        ordering: Ordering,
    ) -> Option<Access> {
        let old = registers[0];
        let is_valid = self.admit_operands(user, registers)
            && self.admit_int(user, int, old)
            && (old.is_zero()
                || self.admit_destination(user, old, &registers[1..])
                    && self.admit_destination(user, old, &[address.untyped()]));
        is_valid.then(|| Access {
            user,
            int,
            address,
            ordering,
            live: registers.iter().copied().collect::<RegList>().with(address),
        })
    }

    #[track_caller]
    fn atomic_temporary(&mut self, access: &mut Access) -> Reg {
        let register = self.temporary(access.live, None, &format_args!("`{}`", access.user));
        access.live = access.live.with(register);
        access.sized(register)
    }

    #[track_caller]
    fn update_at_once(&mut self, op: AtomicOp, mut access: Access, mut old: Reg, mut operand: Reg) {
        // A load into the zero register neither acquires nor is ordered by a later `dmb ishld`.
        if old.is_zero() {
            old = self.atomic_temporary(&mut access);
        }
        if matches!(op, AtomicOp::Sub | AtomicOp::And) {
            match op {
                AtomicOp::Sub => self.raw.neg(old, operand),
                _ => self.raw.mvn(old, operand),
            }
            operand = old;
        }
        let variants = match (op, access.int.signedness()) {
            (AtomicOp::Swap, _) => &variants::SWP,
            (AtomicOp::Add | AtomicOp::Sub, _) => &variants::LDADD,
            (AtomicOp::And, _) => &variants::LDCLR,
            (AtomicOp::Or, _) => &variants::LDSET,
            (AtomicOp::Xor, _) => &variants::LDEOR,
            (AtomicOp::Min, Signed) => &variants::LDSMIN,
            (AtomicOp::Max, Signed) => &variants::LDSMAX,
            (AtomicOp::Min, Unsigned) => &variants::LDUMIN,
            (AtomicOp::Max, Unsigned) => &variants::LDUMAX,
        };
        self.put_variant(variants, access, &[operand, old]);
    }

    #[track_caller]
    fn update_in_loop(&mut self, op: AtomicOp, mut access: Access, old: Reg, operand: Reg) {
        let (int, status) = (access.int, self.atomic_temporary(&mut access));
        let new = match op {
            AtomicOp::Swap => operand,
            _ => self.atomic_temporary(&mut access),
        };
        // The status is written only after the last use of the old value.
        let old = if old.is_zero() { status } else { old };
        let again = self.label();
        self.bind(again);
        self.put_variant(&variants::LOAD_EXCLUSIVE, access, &[old]);
        match op {
            AtomicOp::Swap => {}
            AtomicOp::Add => self.raw.add(new, old, operand),
            AtomicOp::Sub => self.raw.sub(new, old, operand),
            AtomicOp::And => self.raw.and(new, old, operand),
            AtomicOp::Or => self.raw.orr(new, old, operand),
            AtomicOp::Xor => self.raw.eor(new, old, operand),
            AtomicOp::Min | AtomicOp::Max => {
                let mut left = old;
                if int.signedness() == Signed && int.bytes() < 4 {
                    self.mov(new, low_part(old, int));
                    left = new;
                }
                self.cmp(left, low_part(operand, int));
                let is_less = if int.signedness() == Signed {
                    Cond::Lt
                } else {
                    Cond::Lo
                };
                match op {
                    AtomicOp::Min => self.raw.csel(new, old, operand, is_less),
                    _ => self.raw.csel(new, operand, old, is_less),
                }
            }
        }
        self.store_or_retry(access, status.w(), new, again);
    }

    #[track_caller]
    fn store_or_retry(&mut self, access: Access, status: WReg, new: Reg, again: Label) {
        self.put_variant(&variants::STORE_EXCLUSIVE, access, &[status.untyped(), new]);
        self.cbnz(status, again);
        // Microsoft's library makes a SeqCst load from a plain load and a barrier after it. Without
        // a barrier here, that load could pass this store.
        if access.ordering == Ordering::SeqCst && self.target().platform() == Platform::Windows {
            self.raw.dmb(Barrier::Ish);
        }
    }

    /// Emits an instruction with one or two registers before its address.
    #[track_caller]
    fn put_variant(&mut self, variants: &Variants, access: Access, registers: &[Reg]) {
        let mut operands = [Operand::from(access.address.at(0)); 3];
        for (operand, &register) in operands.iter_mut().zip(registers) {
            *operand = register.into();
        }
        let form = variants.choose(access.int, access.ordering);
        put_form(&mut self.raw, form, &operands[..=registers.len()]);
    }

    /// Atomic loads extend by zeros.
    #[track_caller]
    fn extend_loaded(&mut self, int: IntType, old: Reg) {
        if int.signedness() == Signed && int.bytes() * 8 < old.width().bits() {
            self.mov(old, old.w().extended(int.extend()));
        }
    }
}
