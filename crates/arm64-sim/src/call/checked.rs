//! The simulated processor's side of a call, with the checks of [`Check::Signature`].

use arm64_asm::Platform;
use arm64_asm::abi::Storage;
use arm64_asm::operand::Extend;

use super::transfer::{Medium, extended};
use crate::cpu::{Cpu, General, Mask, POISON, Part};
use crate::fault_kind::{Trap, trap};
use crate::{Check, FaultKind, Register};

fn mask(storage: Storage) -> u64 {
    match storage {
        Storage::General(register) => Mask::general(register.number()),
        Storage::Vector(register) => Mask::vector(register.number()),
        Storage::Stack(_) => 0,
    }
}

/// The parts of its register that a value of `size` bytes takes.
fn parts(storage: Storage, size: usize) -> u128 {
    match storage {
        Storage::General(register) => Part(register.number()).bit(),
        Storage::Vector(register) if size <= 8 => Part::half(register.number(), false).bit(),
        Storage::Vector(register) => Part::whole(register.number()),
        Storage::Stack(_) => 0,
    }
}

/// The low `size` bytes of `bits`, with poison above them.
fn with_poison(bits: u128, size: usize) -> u128 {
    let undefined = u128::MAX.checked_shl(8 * size as u32).unwrap_or(0);
    bits & !undefined | (u128::from(POISON) << 64 | u128::from(POISON)) & undefined
}

impl Cpu {
    fn stack_argument(&self, offset: usize) -> u64 {
        self.registers.sp().wrapping_add(offset as u64)
    }
}

impl Medium for Cpu {
    fn platform(&self) -> Platform {
        self.options.target.platform()
    }

    fn stack_top(&self) -> u64 {
        self.registers.sp()
    }

    fn begin_call(&mut self, sp: u64) -> Result<(), Trap> {
        let bytes = self.stack_top().wrapping_sub(sp) as usize;
        self.registers.write(General::SP, sp);
        if self.options.checks(Check::Signature) {
            self.registers.clobber_argument_registers();
            // Fewer bytes only align sp.
            if bytes >= 16 {
                let poison = POISON.to_le_bytes().into_iter().cycle();
                self.write(sp, &Vec::from_iter(poison.take(bytes)))?;
            }
        }
        Ok(())
    }

    fn set(&mut self, storage: Storage, size: usize, mut bits: u128) -> Result<(), Trap> {
        if self.options.checks(Check::Signature) {
            bits = with_poison(bits, size);
        }
        let registers = &mut self.registers;
        registers.alerts &= !mask(storage);
        registers.set_by_hand &= !mask(storage);
        registers.copies.forget(parts(storage, size));
        match storage {
            Storage::General(register) => registers.write(register.into(), bits as u64),
            Storage::Vector(register) => registers.set_v(register.number(), bits),
            Storage::Stack(offset) => {
                self.write(self.stack_argument(offset), &bits.to_le_bytes()[..size])?;
            }
        }
        Ok(())
    }

    fn get(&mut self, storage: Storage, size: usize, extend: Option<Extend>) -> Result<u128, Trap> {
        self.registers.require_intact(mask(storage))?;
        self.refuse(self.copy_in(parts(storage, size)))?;
        match storage {
            Storage::General(register) => {
                let bits = self.registers.read(register.into()).into();
                if extend.is_some_and(|extend| extended(bits, extend) != bits as u32)
                    && self.options.checks(Check::Signature)
                {
                    let register = Register::General(register);
                    return trap(FaultKind::NotExtended { register });
                }
                Ok(bits)
            }
            Storage::Vector(register) => Ok(self.registers.v(register.number())),
            Storage::Stack(offset) => {
                let mut bytes = [0; 16];
                self.read_memory(self.stack_argument(offset), &mut bytes[..size])?;
                Ok(u128::from_le_bytes(bytes))
            }
        }
    }

    fn write_memory(&mut self, address: u64, bytes: &[u8]) -> Result<(), Trap> {
        self.write(address, bytes)
    }

    fn read_memory(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Trap> {
        self.read(address, bytes)?;
        self.refuse(self.copy_on_stack(address..address.saturating_add(bytes.len() as u64)))
    }
}
