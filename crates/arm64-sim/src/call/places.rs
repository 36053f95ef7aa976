//! Where arguments and results are.

use arm64_asm::Platform;

use super::value::{Class, Kind};
use crate::cpu::{Cpu, General, Mask, RUBBISH, Registers, Trap, trap};
use crate::{Check, FaultKind, Options};

#[derive(Clone, Copy)]
enum Place {
    General(u8),
    /// This register and the next.
    Pair(u8),
    Vector(u8),
    /// At this offset from sp.
    Stack(u64),
    Nowhere,
}

/// Hands out the places of a function's arguments, in order.
#[derive(Debug)]
pub struct Places {
    is_apple: bool,
    general: u8,
    vector: u8,
    stack: u64,
}

impl Places {
    pub(crate) fn new(platform: Platform) -> Self {
        Self {
            is_apple: platform == Platform::Apple,
            general: 0,
            vector: 0,
            stack: 0,
        }
    }

    fn next(&mut self, Kind { class, size }: Kind) -> Place {
        if size == 0 {
            return Place::Nowhere;
        }
        // Apple packs what the standard pads: pairs of registers, and slots on the stack.
        if size == 16 && !self.is_apple {
            self.general = self.general.next_multiple_of(2);
        }
        let (counter, count, place): (_, _, fn(u8) -> Place) = match (class, size) {
            (Class::Float, _) => (&mut self.vector, 1, Place::Vector),
            (_, 16) => (&mut self.general, 2, Place::Pair),
            _ => (&mut self.general, 1, Place::General),
        };
        let first = *counter;
        *counter = (first + count).min(8);
        if first + count <= 8 {
            return place(first);
        }
        let slot = if self.is_apple { size } else { size.max(8) } as u64;
        let offset = self.stack.next_multiple_of(slot);
        self.stack = offset + slot;
        Place::Stack(offset)
    }

    /// The next argument of a host function.
    pub(crate) fn read(&mut self, cpu: &mut Cpu, kind: Kind) -> Result<u128, Trap> {
        match self.next(kind) {
            Place::Stack(offset) => {
                cpu.load_sized(cpu.registers.sp().wrapping_add(offset), kind.size)
            }
            place => place.read(cpu, kind),
        }
    }
}

impl Place {
    fn of_result(kind: Kind) -> Self {
        Places::new(Platform::Linux).next(kind)
    }

    fn mask(self) -> u64 {
        match self {
            Self::General(number) => Mask::general(number),
            Self::Pair(number) => Mask::general(number) | Mask::general(number + 1),
            Self::Vector(number) => Mask::vector(number),
            Self::Stack(_) | Self::Nowhere => 0,
        }
    }

    fn read(self, cpu: &Cpu, kind: Kind) -> Result<u128, Trap> {
        let (registers, options) = (&cpu.registers, &cpu.options);
        registers.require_intact(self.mask())?;
        let general = |number| u128::from(registers.read(General::x(number)));
        Ok(match self {
            Self::General(number) => {
                if extends_to_32_bits(options)
                    && options.checks(Check::Signature)
                    && !kind.is_extended(general(number) as u32)
                {
                    let register = Mask::first(self.mask());
                    return trap(FaultKind::NotExtended { register });
                }
                general(number)
            }
            Self::Pair(number) => general(number + 1) << 64 | general(number),
            Self::Vector(number) => registers.v(number),
            Self::Stack(_) | Self::Nowhere => 0,
        })
    }

    fn write(self, registers: &mut Registers, bits: u128) {
        registers.alerts &= !self.mask();
        registers.set_by_hand &= !self.mask();
        match self {
            Self::General(number) => registers.write(General::x(number), bits as u64),
            Self::Pair(number) => {
                registers.write(General::x(number), bits as u64);
                registers.write(General::x(number + 1), (bits >> 64) as u64);
            }
            Self::Vector(number) => registers.set_v(number, bits),
            Self::Stack(_) | Self::Nowhere => {}
        }
    }
}

/// Whether narrow integers in registers are extended by whoever passes or returns them.
fn extends_to_32_bits(options: &Options) -> bool {
    options.target.platform() == Platform::Apple
}

/// The value for a register, with rubbish in the bits that the convention leaves undefined.
fn with_rubbish(options: &Options, kind: Kind, bits: u128) -> u128 {
    if !options.checks(Check::Signature) {
        return bits;
    }
    let least = if extends_to_32_bits(options) { 4 } else { 1 };
    let undefined = u128::MAX
        .checked_shl(8 * kind.size.max(least) as u32)
        .unwrap_or(0);
    bits & !undefined | (u128::from(RUBBISH) << 64 | u128::from(RUBBISH)) & undefined
}

/// Puts the arguments in place for a call, lowering sp for those that go on the stack.
pub(crate) fn write_arguments(cpu: &mut Cpu, arguments: &[(Kind, u128)]) -> Result<(), Trap> {
    let platform = cpu.options.target.platform();
    let is_checked = cpu.options.checks(Check::Signature);
    if is_checked {
        cpu.registers.spoil_argument_registers();
    }
    let mut places = Places::new(platform);
    for &(kind, bits) in arguments {
        let bits = with_rubbish(&cpu.options, kind, bits);
        places.next(kind).write(&mut cpu.registers, bits);
    }
    let top = cpu.registers.sp();
    let sp = top.wrapping_sub(places.stack) & !15;
    cpu.registers.write(General::SP, sp);
    if places.stack > 0 {
        if is_checked {
            let rubbish = RUBBISH.to_le_bytes().into_iter().cycle();
            cpu.write(
                sp,
                &Vec::from_iter(rubbish.take(top.wrapping_sub(sp) as usize)),
            )?;
        }
        let mut places = Places::new(platform);
        for &(kind, bits) in arguments {
            if let Place::Stack(offset) = places.next(kind) {
                cpu.write(sp.wrapping_add(offset), &bits.to_le_bytes()[..kind.size])?;
            }
        }
    }
    Ok(())
}

pub(crate) fn read_result(cpu: &Cpu, kind: Kind) -> Result<u128, Trap> {
    Place::of_result(kind).read(cpu, kind)
}

pub(crate) fn write_result(cpu: &mut Cpu, (kind, bits): (Kind, u128)) {
    let bits = with_rubbish(&cpu.options, kind, bits);
    Place::of_result(kind).write(&mut cpu.registers, bits);
}
