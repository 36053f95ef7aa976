//! What a call must keep, and what it may clobber.

use std::array;

use arm64_asm::Platform;
use arm64_asm::operand::{VReg, XReg};
use arm64_asm::registers::SP;

use super::{General, Mask, Registers};
use crate::fault_kind::{Trap, trap};
use crate::{FaultKind, Register};

/// What stands for an undefined value: no address, small number or ordinary float.
pub(crate) const POISON: u64 = 0x7ff4_dead_7fa0_dead;

/// The callee-saved registers at one moment.
#[derive(Clone, Copy)]
pub(crate) struct Preserved {
    /// x19 to x29.
    x: [u64; 11],
    /// d8 to d15.
    d: [u64; 8],
    sp: u64,
}

impl Preserved {
    pub fn of(registers: &Registers) -> Self {
        Self {
            x: array::from_fn(|index| registers.read(General::x(19 + index as u8))),
            d: array::from_fn(|index| registers.v(8 + index as u8) as u64),
            sp: registers.sp(),
        }
    }

    pub fn restore(&self, registers: &mut Registers) {
        for (number, value) in (19..).zip(self.x) {
            registers.write(General::x(number), value);
        }
        for (number, value) in (8..).zip(self.d) {
            // A needless write would clear the rest of the Z register.
            if registers.v(number) as u64 != value {
                registers.set_v(number, registers.v(number) >> 64 << 64 | u128::from(value));
            }
        }
        registers.write(General::SP, self.sp);
    }

    /// Fails if any of the registers has another value now.
    pub fn verify(&self, registers: &Registers) -> Result<(), Trap> {
        let now = Self::of(registers);
        if (self.x, self.d, self.sp) == (now.x, now.d, now.sp) {
            return Ok(());
        }
        let ((register, before), (_, after)) = (self.named().zip(now.named()))
            .find(|(before, after)| before != after)
            .expect("one of them differs");
        trap(FaultKind::CalleeSaved {
            register,
            before,
            after,
        })
    }

    fn named(&self) -> impl Iterator<Item = (Register, u64)> {
        let x = (19..30).flat_map(XReg::new).map(Register::General);
        let d = (8..16).flat_map(VReg::new).map(Register::Vector);
        [(Register::General(SP), self.sp)]
            .into_iter()
            .chain(x.zip(self.x))
            .chain(d.zip(self.d))
    }
}

/// The calls that generated code has made and that have not returned, with their return addresses.
#[derive(Default)]
pub(crate) struct InnerCalls(Vec<(u64, Preserved)>);

impl InnerCalls {
    /// At this depth the outer calls are forgotten, or code that never returns would fill the host.
    const MOST: usize = 1 << 18;

    pub fn depth(&self) -> usize {
        self.0.len()
    }

    pub fn unwind_to(&mut self, depth: usize) {
        self.0.truncate(depth);
    }

    pub fn enter(&mut self, returns_to: u64, registers: &Registers) {
        // A call never returns if its frame is gone, as after an exception, or if it is made again
        // at the same depth.
        let sp = registers.sp();
        let alive = self.0.iter().rposition(|(_, call)| call.sp >= sp);
        self.0.truncate(alive.map_or(0, |index| index + 1));
        let mut siblings = self.0.iter().rev().take_while(|(_, call)| call.sp == sp);
        if let Some(above) = siblings.position(|&(address, _)| address == returns_to) {
            self.0.truncate(self.0.len() - 1 - above);
        }
        if self.0.len() == Self::MOST {
            self.0.clear();
        }
        self.0.push((returns_to, Preserved::of(registers)));
    }

    pub fn leave(&mut self, returns_to: u64, registers: &Registers) -> Result<(), Trap> {
        let Some(index) = self.0.iter().rposition(|call| call.0 == returns_to) else {
            return Ok(());
        };
        let (_, preserved) = self.0[index];
        self.0.truncate(index);
        preserved.verify(registers)
    }
}

impl Registers {
    /// Does the worst that a function may do, and remembers which registers now hold poison.
    pub(crate) fn clobber_caller_saved(&mut self, platform: Platform) {
        let count = if platform.reserves_x18() { 18 } else { 19 };
        for number in 0..count {
            self.write(General::x(number), POISON);
        }
        for number in 0..32 {
            let low = match number {
                8..16 => self.v(number) as u64,
                _ => POISON,
            };
            self.set_v(number, u128::from(POISON) << 64 | u128::from(low));
        }
        self.flags ^= 0b1111;
        // x30 keeps its value, which is where the host function returns to.
        self.alerts |= ((1 << count) - 1) | Mask::general(30) | Mask::FLAGS | Mask::VECTORS;
        self.set_by_hand &= !self.alerts;
        self.clobbered_on_entry = 0;
    }

    /// Clobbers x0 to x8 and v0 to v7, but for the user's, before a call's arguments are written.
    pub(crate) fn clobber_argument_registers(&mut self) {
        let clobbered = Mask::ARGUMENTS & !self.set_by_hand;
        for number in 0..=8 {
            if clobbered & Mask::general(number) != 0 {
                self.write(General::x(number), POISON);
            }
            if clobbered & Mask::vector(number) != 0 {
                self.set_v(number, u128::from(POISON) << 64 | u128::from(POISON));
            }
        }
        self.alerts |= clobbered;
        self.clobbered_on_entry = clobbered;
    }

    /// Fails if any register in `mask` is clobbered.
    #[inline]
    pub(crate) fn require_intact(&self, mask: u64) -> Result<(), Trap> {
        match self.alerts & mask {
            0 => Ok(()),
            clobbered if clobbered & self.clobbered_on_entry != 0 => trap(FaultKind::NoValue {
                register: Mask::first(clobbered & self.clobbered_on_entry),
            }),
            clobbered => trap(FaultKind::CallerSaved {
                register: Mask::first(clobbered),
            }),
        }
    }
}
