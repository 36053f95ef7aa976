//! The addresses of contiguous accesses.

use arm64_asm::operand::{Mem, MemMode};

use crate::Options;
use crate::cpu::{General, Registers};
use crate::fault_kind::Trap;
use crate::semantics::memory::Base;

/// A base, and one of: a scaled index, so many bytes, or so many times the bytes of a register.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Address {
    base: Base,
    index: General,
    shift: u8,
    bytes: i16,
    registers: i16,
}

impl Address {
    pub fn new(address: Mem, options: &Options) -> Option<Self> {
        let mut new = Self {
            base: Base::new(address.base(), options),
            index: General::ZERO,
            shift: 0,
            bytes: 0,
            registers: 0,
        };
        match address.mode() {
            MemMode::Offset(bytes) => new.bytes = bytes.try_into().ok()?,
            MemMode::VectorLengths(count) => new.registers = count.try_into().ok()?,
            MemMode::Indexed(index) => {
                new.index = index.register().into();
                new.shift = index.amount().unwrap_or(0) as u8;
            }
            _ => return None,
        }
        Some(new)
    }

    /// `register_bytes` is what one register takes in memory.
    #[inline(always)]
    pub fn value(self, r: &Registers, register_bytes: usize) -> Result<u64, Trap> {
        let offset = i64::from(self.bytes) + i64::from(self.registers) * register_bytes as i64;
        let indexed = (self.base.value(r)?).wrapping_add(r.whole(self.index) << self.shift);
        Ok(indexed.wrapping_add_signed(offset))
    }
}
