//! Ordered, exclusive and atomic accesses. All are sequentially consistent.

use arm64_asm::Feature;
use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

use super::address::Address;
use crate::cpu::{General, Registers, Reservation};
use crate::fault_kind::trap;
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::{Check, FaultKind, Options};

/// Makes the new value of the old one and the operand, both extended by their sign.
type Combine = fn(i64, i64) -> i64;

/// One register or a pair, as one value in memory.
#[derive(Clone, Copy)]
struct Value {
    low: General,
    high: General,
    /// Of each register.
    bits: u32,
    /// Of both, in bytes.
    size: usize,
}

impl Value {
    fn new(registers: &[General], bits: u32) -> Self {
        Self {
            low: registers[0],
            high: registers.get(1).copied().unwrap_or(General::ZERO),
            bits,
            size: registers.len() * bits as usize / 8,
        }
    }

    fn get(self, registers: &Registers) -> u128 {
        let low = registers.read(self.low) & u64::MAX >> (64 - self.bits);
        u128::from(registers.read(self.high)) << self.bits | u128::from(low)
    }

    fn set(self, registers: &mut Registers, value: u128) {
        registers.write(self.low, value as u64);
        registers.write(self.high, (value >> self.bits) as u64);
    }
}

/// There are hundreds of these mnemonics, made of an operation, an ordering and a size.
pub(super) fn compile(mnemonic: Mnemonic, data: &[Operand], address: Address) -> Option<Operation> {
    let general = |operand: &Operand| match *operand {
        Operand::Reg(register) => Some(General::from(register)),
        _ => None,
    };
    let registers = data.iter().map(general).collect::<Option<Vec<_>>>()?;
    let name = mnemonic.as_str();
    let bits = match name.as_bytes().last()? {
        b'b' => 8,
        b'h' => 16,
        b'w' => 32,
        _ => registers.last()?.bits(),
    };
    let value = |registers| Value::new(registers, bits);
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let (first, second) = registers.split_at(registers.len() / 2);

    Some(if starts(&["ldx", "ldax"]) {
        load_exclusive(value(&registers), address)
    } else if starts(&["stx", "stlx"]) {
        store_exclusive(registers[0], value(&registers[1..]), address)
    } else if starts(&["ldar", "ldlar", "ldap"]) {
        load_acquire(value(&registers), name.starts_with("ldapurs"), address)
    } else if starts(&["stl"]) {
        store_release(value(&registers), address)
    } else if starts(&["cas"]) {
        compare_and_swap(value(first), value(second), address)
    } else if starts(&["swpp"]) {
        modify_pair(value(&registers), |_, new| new, address)
    } else if starts(&["ldclrp"]) {
        modify_pair(value(&registers), |old, bits| old & !bits, address)
    } else if starts(&["ldsetp"]) {
        modify_pair(value(&registers), |old, bits| old | bits, address)
    } else {
        let operations: [(&str, Combine); 9] = [
            ("swp", |_, new| new),
            ("ldadd", i64::wrapping_add),
            ("ldclr", |old, bits| old & !bits),
            ("ldeor", |old, bits| old ^ bits),
            ("ldset", |old, bits| old | bits),
            ("ldsmax", i64::max),
            ("ldsmin", i64::min),
            // Extending the sign keeps the unsigned order too.
            ("ldumax", |a, b| (a as u64).max(b as u64) as i64),
            ("ldumin", |a, b| (a as u64).min(b as u64) as i64),
        ];
        let (_, combine) = operations.into_iter().find(|(stem, _)| starts(&[stem]))?;
        modify(value(first), value(second), combine, address)
    })
}

fn load_acquire(t: Value, is_signed: bool, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let mut value = cpu.load_atomic(address, t.size)?;
        if is_signed {
            value = sign_extend(value as u64, t.bits) as u128;
        }
        t.set(&mut cpu.registers, value);
        Ok(())
    })
}

fn store_release(t: Value, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let value = t.get(&cpu.registers);
        cpu.update(address, t.size, &|_| Some(value)).map(drop)
    })
}

fn load_exclusive(t: Value, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let size = t.size;
        let value = cpu.load_atomic(address, size)?;
        cpu.has_stored = false;
        cpu.reservation = Some(Reservation {
            address,
            size,
            value,
        });
        t.set(&mut cpu.registers, value);
        Ok(())
    })
}

/// Succeeds if memory still holds what the exclusive load read.
fn store_exclusive(status: General, t: Value, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        cpu.require_atomic(address, t.size)?;
        if cpu.reservation.is_some() && cpu.has_stored && cpu.options.checks(Check::Exclusives) {
            return trap(FaultKind::StoreBetweenExclusives);
        }
        let new = t.get(&cpu.registers);
        let stored = match cpu.reservation.take() {
            Some(marked) if (marked.address, marked.size) == (address, t.size) => {
                let change = |old| (old == marked.value).then_some(new);
                cpu.update(address, t.size, &change)? == marked.value
            }
            _ => false,
        };
        cpu.registers.write(status, (!stored).into());
        Ok(())
    })
}

fn compare_and_swap(s: Value, t: Value, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let (expected, new) = (s.get(&cpu.registers), t.get(&cpu.registers));
        let old = cpu.exchange(address, t.size, &|old| (old == expected).then_some(new))?;
        s.set(&mut cpu.registers, old);
        Ok(())
    })
}

fn modify(s: Value, t: Value, combine: Combine, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let signed = |value: u128| sign_extend(value as u64, t.bits);
        let operand = signed(s.get(&cpu.registers));
        let old = cpu.exchange(address, t.size, &|old| {
            Some(combine(signed(old), operand) as u128)
        })?;
        t.set(&mut cpu.registers, old);
        Ok(())
    })
}

fn modify_pair(t: Value, combine: fn(u128, u128) -> u128, address: Address) -> Operation {
    address.shared(move |cpu, address| {
        let operand = t.get(&cpu.registers);
        let old = cpu.exchange(address, t.size, &|old| Some(combine(old, operand)))?;
        t.set(&mut cpu.registers, old);
        Ok(())
    })
}

/// With LSE2, no other thread sees half of an aligned `ldp` or `stp` of X registers. Those that
/// address the stack through sp are taken to be this thread's own, and stay fast.
pub(in crate::semantics) fn is_indivisible_pair(
    instruction: &Instruction,
    address: Address,
    options: &Options,
) -> bool {
    use Mnemonic::{Ldnp, Ldp, Stnp, Stp};
    options.is_shared
        && options.has(Feature::Lse2)
        && matches!(instruction.mnemonic(), Ldp | Ldnp | Stp | Stnp)
        && matches!(instruction.operands(), [Operand::Reg(t), ..] if t.width().bits() == 64)
        && address.base.register != General::SP
}

pub(super) fn indivisible_pair(
    mnemonic: Mnemonic,
    data: &[Operand],
    address: Address,
) -> Option<Operation> {
    let &[Operand::Reg(t), Operand::Reg(u)] = data else {
        return None;
    };
    let pair = Value::new(&[t.into(), u.into()], 64);
    Some(match mnemonic {
        Mnemonic::Ldp | Mnemonic::Ldnp => address.shared(move |cpu, address| {
            let value = cpu.indivisibly(|cpu| cpu.load::<16>(address))?;
            pair.set(&mut cpu.registers, value);
            Ok(())
        }),
        _ => address.shared(move |cpu, address| {
            cpu.indivisibly(|cpu| cpu.store::<16>(address, pair.get(&cpu.registers)))
        }),
    })
}
