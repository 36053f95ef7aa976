//! What calls clobber of the scalable registers.

use arm64_asm::Feature;
use arm64_asm::effects::{self, RegisterSet};
use arm64_asm::operand::{PReg, ZReg};

use super::{FFR, Predicate};
use crate::cpu::vectors::VectorFile;
use crate::cpu::{Cpu, POISON};
use crate::{Check, FaultKind, Register};

/// Sets of scalable registers as bits: z0 to z31, p0 to p15, and FFR.
///
/// The bit of a Z register stands for the part that a [`Loss`] does not keep.
pub(crate) struct ScalableMask;

impl ScalableMask {
    pub const ALL: u64 = (Self::predicate(FFR) << 1) - 1;

    pub const fn z(number: u8) -> u64 {
        1 << (number % 32)
    }

    pub const fn predicate(number: u8) -> u64 {
        1 << (32 + number)
    }

    /// A V register counts as its Z register.
    pub fn of(registers: RegisterSet) -> u64 {
        let has_ffr = registers.contains(effects::Register::Ffr);
        u64::from(registers.vector_mask())
            | u64::from(registers.predicate_mask()) << 32
            | (u64::from(has_ffr) * Self::predicate(FFR))
    }
}

/// What clobbered the scalable registers last.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loss {
    HostFunction,
    SystemCall,
}

impl Cpu {
    /// Poisons all but the V registers, as a function may that takes no scalable argument.
    pub fn clobber_scalable_state(&mut self) {
        if !self.has_scalable_state() {
            return;
        }
        let poison = (u128::from(POISON) << 64 | u128::from(POISON)).to_le_bytes();
        let vectors = &mut self.registers.vectors;
        vectors.rows_mut()[1..].fill([poison; 32]);
        for number in 0..=FFR {
            vectors.set_predicate(number, Predicate([POISON; 4]));
        }
        vectors.scalable.narrowed = [false; 32];
        vectors.mark_lost(Loss::HostFunction);
    }

    /// Zeroes all but the V registers, as Linux does in a system call. That also ends streaming mode.
    pub fn discard_scalable_state(&mut self) {
        if !self.has_scalable_state() {
            return;
        }
        #[cfg(feature = "sme")]
        self.registers.set_streaming(false);
        let vectors = &mut self.registers.vectors;
        vectors.set_length(vectors.length());
        if self.options.checks(Check::SystemCall) {
            vectors.mark_lost(Loss::SystemCall);
        }
    }

    fn has_scalable_state(&self) -> bool {
        self.options.has(Feature::Sve) || self.options.has(Feature::Sme)
    }
}

impl VectorFile {
    /// From now on, using what any scalable register holds is a fault.
    fn mark_lost(&mut self, loss: Loss) {
        self.settle();
        (self.scalable.lost, self.scalable.loss) = (ScalableMask::ALL, loss);
    }

    /// The registers in the [`ScalableMask`] may be used again.
    pub fn mark_intact(&mut self, mask: u64) {
        self.scalable.lost &= !mask;
    }

    /// Follows a move: the register in `to` is clobbered if the one in `from` is.
    pub fn pass_on_loss(&mut self, to: u64, from: u64) {
        match self.scalable.lost & from {
            0 => self.mark_intact(to),
            _ => self.scalable.lost |= to,
        }
    }

    /// The fault, if the registers in `mask` are used, and of a Z register the lowest `bytes`.
    pub fn misuse(&self, mask: u64, bytes: usize) -> Option<FaultKind> {
        let loss = self.scalable.loss;
        let kept = match (bytes, loss) {
            (17.., _) | (9.., Loss::HostFunction) => 0,
            _ => u32::MAX.into(),
        };
        let register = match (self.scalable.lost & mask & !kept).trailing_zeros() as u8 {
            number @ ..32 => Register::Scalable(ZReg::new(number).ok()?),
            number @ ..48 => Register::Predicate(PReg::new(number - 32).ok()?),
            48 => Register::Ffr,
            _ => return None,
        };
        Some(match loss {
            Loss::HostFunction => FaultKind::CallerSaved { register },
            Loss::SystemCall => FaultKind::LostInSystemCall { register },
        })
    }
}
