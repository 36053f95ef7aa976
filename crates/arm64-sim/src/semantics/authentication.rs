//! Pointer authentication, with 48-bit addresses and a top byte that is ignored, as on Linux.
//!
//! The signature is made to catch mistakes, not attackers. It is never zero, so an unsigned pointer
//! always fails. It is linear modulo a prime, so the wrong key always fails, and so does a pointer
//! or a modifier that is off by anything but a multiple of 127.

use arm64_asm::Feature;
use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

use super::{Operation, Site, access, compute, nothing};
use crate::cpu::{Cpu, General};
use crate::fault_kind::{Trap, trap};
use crate::{Check, FaultKind};

const SIGNATURE: u64 = 0x7f << 48;

#[derive(Clone, Copy)]
pub(super) enum Key {
    InstructionA,
    InstructionB,
    DataA,
    DataB,
}

/// Bit 55 says which half of the address space the pointer is in. The upper half has no tags.
pub(crate) fn strip(pointer: u64) -> u64 {
    match pointer >> 55 & 1 {
        0 => pointer & !SIGNATURE,
        _ => pointer | 0xffff << 48,
    }
}

fn sign(pointer: u64, modifier: u64, key: Key) -> u64 {
    let plain = strip(pointer);
    let signature = 1 + (plain % 127 + 5 * (modifier % 127) + 29 * key as u64) % 127;
    // As on a processor, a pointer that is signed twice does not authenticate.
    pointer ^ signature << 48
}

/// What a prologue for `target` makes of a return address.
#[cfg(feature = "traps")]
pub(crate) fn sign_return_address(target: arm64_asm::Target, address: u64, entry_sp: u64) -> u64 {
    match target.platform() {
        _ if !target.features().contains(Feature::PAuth) => address,
        arm64_asm::Platform::Windows => sign(address, entry_sp, Key::InstructionB),
        _ => sign(address, entry_sp, Key::InstructionA),
    }
}

pub(super) fn authenticate(cpu: &Cpu, pointer: u64, modifier: u64, key: Key) -> Result<u64, Trap> {
    let plain = strip(pointer);
    if sign(plain, modifier, key) == pointer {
        Ok(plain)
    } else if cpu.options.checks(Check::Authentication) {
        trap(FaultKind::Authentication { pointer, modifier })
    } else {
        Ok(plain ^ 1 << 53)
    }
}

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    use Mnemonic::*;
    let (mnemonic, name) = (instruction.mnemonic(), instruction.mnemonic().as_str());
    let key = match mnemonic {
        Pacia | Paciza | Paciasp | Paciaz | Pacia1716 => Key::InstructionA,
        Autia | Autiza | Autiasp | Autiaz | Autia1716 => Key::InstructionA,
        Pacib | Pacizb | Pacibsp | Pacibz | Pacib1716 => Key::InstructionB,
        Autib | Autizb | Autibsp | Autibz | Autib1716 => Key::InstructionB,
        Pacda | Pacdza | Autda | Autdza | Xpaci | Xpacd | Xpaclri | Pacga => Key::DataA,
        Pacdb | Pacdzb | Autdb | Autdzb => Key::DataB,
        _ => return None,
    };
    if !site.options.has(Feature::PAuth) {
        // Only the hints get here.
        return Some(nothing());
    }
    let (pointer, modifier) = match *instruction.operands() {
        [Operand::Reg(d), Operand::Reg(n), Operand::Reg(m)] => {
            return Some(generic_signature([d, n, m].map(General::from)));
        }
        [Operand::Reg(d), Operand::Reg(n)] => (d.into(), n.into()),
        [Operand::Reg(d)] => (d.into(), General::ZERO),
        _ if name.ends_with("1716") => (General::x(17), General::x(16)),
        _ if name.ends_with("sp") => (General::LR, General::SP),
        _ => (General::LR, General::ZERO),
    };
    Some(match &name[..3] {
        "pac" => compute(move |r| r.write(pointer, sign(r.read(pointer), r.read(modifier), key))),
        "aut" => access(move |cpu| {
            let [signed, modifier] = [pointer, modifier].map(|it| cpu.registers.read(it));
            let plain = authenticate(cpu, signed, modifier, key)?;
            cpu.registers.write(pointer, plain);
            Ok(())
        }),
        _ => compute(move |r| r.write(pointer, strip(r.read(pointer)))),
    })
}

/// `pacga`
fn generic_signature([d, n, m]: [General; 3]) -> Operation {
    let mix = |value: u64| (value ^ value >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    compute(move |r| r.write(d, mix(mix(!r.read(n)) ^ r.read(m)) >> 32 << 32))
}
