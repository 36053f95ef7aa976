//! Loads and stores of one register or a pair, without ordering.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::address::{Address, Mode};
use crate::cpu::{General, Registers};
use crate::semantics::authentication::{Key, authenticate};
use crate::semantics::operands::sign_extend;
use crate::semantics::{Operation, access};

/// A register that is loaded or stored.
trait Data: Copy + 'static {
    fn get(self, registers: &Registers) -> u128;
    /// Takes a value of `size` bytes.
    fn set(self, registers: &mut Registers, value: u128, size: usize);
}

impl Data for General {
    #[inline(always)]
    fn get(self, registers: &Registers) -> u128 {
        registers.whole(self).into()
    }

    #[inline(always)]
    fn set(self, registers: &mut Registers, value: u128, _: usize) {
        registers.write(self, value as u64);
    }
}

/// A general register that takes the sign of what is loaded.
#[derive(Clone, Copy)]
struct Signed(General);

impl Data for Signed {
    fn get(self, registers: &Registers) -> u128 {
        self.0.get(registers)
    }

    #[inline(always)]
    fn set(self, registers: &mut Registers, value: u128, size: usize) {
        registers.write(self.0, sign_extend(value as u64, 8 * size as u32) as u64);
    }
}

#[derive(Clone, Copy)]
struct Vector(u8);

impl Data for Vector {
    #[inline(always)]
    fn get(self, registers: &Registers) -> u128 {
        registers.v(self.0)
    }

    #[inline(always)]
    fn set(self, registers: &mut Registers, value: u128, _: usize) {
        registers.set_v(self.0, value);
    }
}

/// Calls `$function::<N>` for the `N` among `$sizes` that equals `$size`.
macro_rules! sized {
    ($size:expr, [$($sizes:literal)*], $function:ident $arguments:tt) => {
        match $size {
            $($sizes => Some($function::<$sizes> $arguments),)*
            _ => None,
        }
    };
}

pub(super) fn compile(mnemonic: Mnemonic, data: &[Operand], address: Address) -> Option<Operation> {
    use Operand::{FpReg, Reg};
    match *data {
        [Reg(t)] => single(mnemonic, t.into(), address),
        [FpReg(t)] => {
            let (size, t) = (t.element().bytes(), Vector(t.number()));
            match mnemonic {
                Ldr | Ldur => sized!(size, [1 2 4 8 16], load(t, address)),
                Str | Stur => sized!(size, [1 2 4 8 16], store(t, address)),
                _ => None,
            }
        }
        [Reg(t), Reg(u)] => {
            let pair = [t, u].map(General::from);
            match mnemonic {
                Ldp | Ldnp => sized!(pair[0].bits() / 8, [4 8], load_pair(pair, address)),
                Stp | Stnp => sized!(pair[0].bits() / 8, [4 8], store_pair(pair, address)),
                Ldpsw => Some(load_pair::<4>(pair.map(Signed), address)),
                _ => None,
            }
        }
        [FpReg(t), FpReg(u)] => {
            let (size, pair) = (t.element().bytes(), [t, u].map(|it| Vector(it.number())));
            match mnemonic {
                Ldp | Ldnp => sized!(size, [4 8 16], load_pair(pair, address)),
                Stp | Stnp => sized!(size, [4 8 16], store_pair(pair, address)),
                _ => None,
            }
        }
        _ => None,
    }
}

/// A plain load or store of one general register.
pub(in crate::semantics) struct Single {
    pub size: usize,
    pub is_signed: bool,
}

impl Single {
    pub fn of(mnemonic: Mnemonic, t: General) -> Option<Self> {
        let size = match mnemonic {
            Ldr | Ldur | Ldtr | Str | Stur | Sttr => t.bits() as usize / 8,
            Ldrb | Ldurb | Ldtrb | Ldrsb | Ldursb | Ldtrsb | Strb | Sturb | Sttrb => 1,
            Ldrh | Ldurh | Ldtrh | Ldrsh | Ldursh | Ldtrsh | Strh | Sturh | Sttrh => 2,
            Ldrsw | Ldursw | Ldtrsw => 4,
            _ => return None,
        };
        let is_signed = mnemonic.as_str().contains("rs");
        Some(Self { size, is_signed })
    }
}

fn single(mnemonic: Mnemonic, t: General, address: Address) -> Option<Operation> {
    let Single { size, is_signed } = match mnemonic {
        Ldraa => return load_authenticated(t, address, Key::DataA),
        Ldrab => return load_authenticated(t, address, Key::DataB),
        _ => Single::of(mnemonic, t)?,
    };
    if mnemonic.as_str().starts_with("st") {
        sized!(size, [1 2 4 8], store(t, address))
    } else if t.is_zero() {
        // A stack probe, which relies on nothing that it reads.
        Some(address.shared(move |cpu, address| cpu.probe(address, &mut [0; 8][..size])))
    } else if is_signed {
        sized!(size, [1 2 4], load(Signed(t), address))
    } else {
        sized!(size, [1 2 4 8], load(t, address))
    }
}

fn load<const N: usize>(t: impl Data, address: Address) -> Operation {
    let operation = address.shared(move |cpu, address| {
        let value = cpu.load::<N>(address)?;
        t.set(&mut cpu.registers, value, N);
        Ok(())
    });
    check_below_sp(operation, address)
}

fn store<const N: usize>(t: impl Data, address: Address) -> Operation {
    address.shared(move |cpu, address| cpu.store::<N>(address, t.get(&cpu.registers)))
}

fn load_pair<const N: usize>([t, u]: [impl Data; 2], address: Address) -> Operation {
    let operation = address.shared(move |cpu, address| {
        let first = cpu.load::<N>(address)?;
        let second = cpu.load::<N>(address.wrapping_add(N as u64))?;
        t.set(&mut cpu.registers, first, N);
        u.set(&mut cpu.registers, second, N);
        Ok(())
    });
    check_below_sp(operation, address)
}

fn store_pair<const N: usize>([t, u]: [impl Data; 2], address: Address) -> Operation {
    address.shared(move |cpu, address| {
        cpu.store::<N>(address, t.get(&cpu.registers))?;
        cpu.store::<N>(address.wrapping_add(N as u64), u.get(&cpu.registers))
    })
}

/// Every load checks the simulator's own stack. This extends the check to any other.
fn check_below_sp(load: Operation, address: Address) -> Operation {
    match address.mode {
        Mode::Offset(offset) | Mode::Moving { offset, .. } if address.is_below_sp() => {
            access(move |cpu| {
                cpu.require_above_sp(cpu.registers.sp().wrapping_add(offset))?;
                load.run(cpu)
            })
        }
        _ => load,
    }
}

fn load_authenticated(t: General, Address { base, mode }: Address, key: Key) -> Option<Operation> {
    let (offset, updated) = match mode {
        Mode::Offset(offset) => (offset, General::ZERO),
        Mode::Moving { offset, .. } => (offset, base.register),
        Mode::Indexed(_) => return None,
    };
    Some(access(move |cpu| {
        let address = authenticate(cpu, base.value(&cpu.registers)?, 0, key)?.wrapping_add(offset);
        let value = cpu.load::<8>(address)?;
        cpu.registers.write(t, value as u64);
        cpu.registers.write(updated, address);
        Ok(())
    }))
}
