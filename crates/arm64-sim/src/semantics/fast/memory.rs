//! Loads and stores of whole registers, with a handler for each size and addressing mode.

use std::array;

use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic::*};

use crate::cpu::{Cpu, General, Registers, Slot};
use crate::memory::Hint;
use crate::semantics::memory::{Address, Mode, Single, is_indivisible_pair};
use crate::semantics::operands::{Source, sign_extend, truncate};
use crate::semantics::{Operation, Site};

/// A register that is loaded or stored.
trait Data: Copy + 'static {
    fn get<const SIZE: usize>(self, registers: &Registers) -> [u8; SIZE];
    fn set<const SIZE: usize>(self, registers: &mut Registers, bytes: [u8; SIZE]);
}

/// The same bytes, cut short or followed by zeros.
#[inline(always)]
fn resize<const FROM: usize, const TO: usize>(bytes: &[u8; FROM]) -> [u8; TO] {
    let (mut resized, count) = ([0; TO], FROM.min(TO));
    resized[..count].copy_from_slice(&bytes[..count]);
    resized
}

impl Data for Slot {
    #[inline(always)]
    fn get<const SIZE: usize>(self, registers: &Registers) -> [u8; SIZE] {
        resize(&registers.slot(self).to_le_bytes())
    }

    #[inline(always)]
    fn set<const SIZE: usize>(self, registers: &mut Registers, bytes: [u8; SIZE]) {
        registers.set_slot(self, u64::from_le_bytes(resize(&bytes)));
    }
}

/// A general register of `BITS` that takes the sign of what is loaded.
#[derive(Clone, Copy)]
struct Signed<const BITS: u32>(Slot);

impl<const BITS: u32> Data for Signed<BITS> {
    fn get<const SIZE: usize>(self, registers: &Registers) -> [u8; SIZE] {
        self.0.get(registers)
    }

    #[inline(always)]
    fn set<const SIZE: usize>(self, registers: &mut Registers, bytes: [u8; SIZE]) {
        let value = sign_extend(u64::from_le_bytes(resize(&bytes)), 8 * SIZE as u32);
        registers.set_slot(self.0, truncate::<BITS>(value as u64));
    }
}

#[derive(Clone, Copy)]
struct Vector(u8);

impl Data for Vector {
    #[inline(always)]
    fn get<const SIZE: usize>(self, registers: &Registers) -> [u8; SIZE] {
        resize(registers.vectors.at(self.0))
    }

    #[inline(always)]
    fn set<const SIZE: usize>(self, registers: &mut Registers, bytes: [u8; SIZE]) {
        registers.vectors.set(self.0, resize(&bytes));
    }
}

/// What an instruction does once it has its address.
trait Transfer: Copy + 'static {
    /// Whether any such instruction takes an index register.
    const HAS_INDEX: bool;
    fn run(self, cpu: &mut Cpu, hint: &Hint, address: u64) -> Option<()>;
}

#[derive(Clone, Copy)]
struct Load<D, const SIZE: usize, const COUNT: usize>([D; COUNT]);

impl<D: Data, const SIZE: usize, const COUNT: usize> Transfer for Load<D, SIZE, COUNT> {
    const HAS_INDEX: bool = COUNT == 1;

    #[inline(always)]
    fn run(self, cpu: &mut Cpu, hint: &Hint, address: u64) -> Option<()> {
        let parts = (cpu.memory).read_fast::<SIZE, COUNT>(hint, address, cpu.registers.sp())?;
        for (register, bytes) in self.0.iter().zip(&parts) {
            register.set(&mut cpu.registers, *bytes);
        }
        Some(())
    }
}

#[derive(Clone, Copy)]
struct Store<D, const SIZE: usize, const COUNT: usize>([D; COUNT]);

impl<D: Data, const SIZE: usize, const COUNT: usize> Transfer for Store<D, SIZE, COUNT> {
    const HAS_INDEX: bool = COUNT == 1;

    #[inline(always)]
    fn run(self, cpu: &mut Cpu, hint: &Hint, address: u64) -> Option<()> {
        cpu.note_store();
        let part = |index: usize| self.0[index].get::<SIZE>(&cpu.registers);
        (cpu.memory).write_fast::<SIZE, COUNT>(hint, address, part)
    }
}

pub(super) fn accelerate(general: Operation, instruction: &Instruction, site: Site) -> Operation {
    use Operand::{FpReg, Reg, VectorList};
    let mnemonic = instruction.mnemonic();
    let Some((data, address)) = Address::of(instruction, site) else {
        return general;
    };
    let is_store = mnemonic.as_str().starts_with("st");
    if !is_store && address.is_below_sp() || is_indivisible_pair(instruction, address, site.options)
    {
        return general;
    }
    // Chooses among `$sizes`, and between loading and storing.
    macro_rules! transfer {
        ($size:expr, [$($sizes:literal)*], $count:literal, $loaded:expr, $stored:expr) => {
            match ($size, is_store) {
                $(($sizes, false) => at(general, address, Load::<_, $sizes, $count>($loaded)),
                ($sizes, true) => at(general, address, Store::<_, $sizes, $count>($stored)),)*
                _ => general,
            }
        };
    }
    match (mnemonic, data) {
        (_, &[Reg(t)]) => {
            let t = General::from(t);
            let Some(Single { size, is_signed }) = Single::of(mnemonic, t) else {
                return general;
            };
            let to = t.destination();
            match (is_signed, size, t.bits()) {
                (false, ..) => transfer!(size, [1 2 4 8], 1, [to], [t.source()]),
                (_, 1, 32) => at(general, address, Load::<_, 1, 1>([Signed::<32>(to)])),
                (_, 2, 32) => at(general, address, Load::<_, 2, 1>([Signed::<32>(to)])),
                (_, 1, _) => at(general, address, Load::<_, 1, 1>([Signed::<64>(to)])),
                (_, 2, _) => at(general, address, Load::<_, 2, 1>([Signed::<64>(to)])),
                _ => at(general, address, Load::<_, 4, 1>([Signed::<64>(to)])),
            }
        }
        (Ldp | Stp, &[Reg(t), Reg(u)]) => {
            let pair = [t, u].map(General::from);
            let (to, from) = (pair.map(General::destination), pair.map(General::source));
            transfer!(pair[0].bits() / 8, [4 8], 2, to, from)
        }
        (Ldr | Ldur | Str | Stur, &[FpReg(t)]) => {
            let only = [Vector(t.number())];
            transfer!(t.element().bytes(), [4 8 16], 1, only, only)
        }
        (Ldp | Stp, &[FpReg(t), FpReg(u)]) => {
            let pair = [t, u].map(|it| Vector(it.number()));
            transfer!(t.element().bytes(), [8 16], 2, pair, pair)
        }
        (Ld1 | St1, &[VectorList(list)]) => {
            let (first, size) = (list.first().register(), list.first().arrangement().bytes());
            let nth = |index: usize| Vector(first.number() + index as u8);
            match list.count() {
                1 => transfer!(size, [8 16], 1, [nth(0)], [nth(0)]),
                2 => transfer!(size, [8 16], 2, array::from_fn(nth), array::from_fn(nth)),
                4 => transfer!(size, [16], 4, array::from_fn(nth), array::from_fn(nth)),
                _ => general,
            }
        }
        _ => general,
    }
}

fn at<T: Transfer>(general: Operation, address: Address, transfer: T) -> Operation {
    let (base, hint) = (address.base.register.source(), Hint::default());
    let misalignment = address.base.misalignment as u8;
    match address.mode {
        Mode::Offset(offset) if misalignment == 0 => plus(general, base, offset, transfer),
        Mode::Offset(offset) => general.with_fast_path(move |cpu| {
            let sp = Some(cpu.registers.sp()).filter(|sp| sp % 16 == 0)?;
            transfer.run(cpu, &hint, sp.wrapping_add(offset))
        }),
        Mode::Indexed(index) if misalignment == 0 => {
            // A constant condition, so that pairs get no handlers for these.
            if T::HAS_INDEX {
                match index.as_shift() {
                    Some(index) => plus(general, base, index, transfer),
                    None => plus(general, base, index, transfer),
                }
            } else {
                general
            }
        }
        Mode::Moving {
            offset,
            step,
            register,
        } if register.is_zero() => {
            let (offset, step) = (offset as i32, step as i32);
            general.with_fast_path(move |cpu| {
                let start = cpu.registers.slot(base);
                if start as u8 & misalignment != 0 {
                    return None;
                }
                transfer.run(cpu, &hint, start.wrapping_add(offset as u64))?;
                (cpu.registers).set_slot(base, start.wrapping_add(step as u64));
                Some(())
            })
        }
        _ => general,
    }
}

fn plus(general: Operation, base: Slot, offset: impl Source, transfer: impl Transfer) -> Operation {
    let hint = Hint::default();
    general.with_fast_path(move |cpu| {
        let address = (cpu.registers.slot(base)).wrapping_add(offset.value(&cpu.registers));
        transfer.run(cpu, &hint, address)
    })
}
