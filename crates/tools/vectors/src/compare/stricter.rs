//! All that llvm-mc assembles and we refuse on purpose. Keep each entry as narrow as its reason.

use arm64_asm::internal::Form;
use arm64_asm::operand::Operand::{self, Extended, Imm, Reg, Shifted, ShiftedImm};
use arm64_asm::operand::{MemMode, Shift};
use arm64_asm::prelude::XZR;
use arm64_asm::{ErrorKind, Width};

/// How the mnemonics of LRCPC3, LSCP, LSE128, THE and LSUI start that have rules for overlaps.
const UNCHECKED_OVERLAPS: &[&str] = &[
    "ldap", "ldiapp", "stilp", "stlr", "ldclrp", "ldsetp", "swpp", "rcw", "ldtp", "ldtnp", "sttp",
    "sttxr", "stltxr",
];

/// Whether there is a reason to refuse `operands` although LLVM takes them.
pub fn applies(form: &Form, operands: &[Operand]) -> bool {
    match (form.mnemonic, operands) {
        // The architecture leaves these overlaps unpredictable, like those that LLVM refuses.
        ("ldp" | "ldpsw" | "ldnp" | "ldxp" | "ldaxp", _) => {
            form.diagnose(operands).0 == ErrorKind::Unpredictable
        }

        // So it does these, of which LLVM checks none.
        (mnemonic, _)
            if UNCHECKED_OVERLAPS
                .iter()
                .any(|stem| mnemonic.starts_with(stem)) =>
        {
            form.diagnose(operands).0 == ErrorKind::Unpredictable
        }

        // LLVM drops the bits that do not fit in the register.
        ("mov", [Reg(register), Imm(value)]) => {
            register.width() == Width::W32 && !fits(value.value(), 32)
        }
        ("dup" | "cpy" | "mov", [Operand::Z(vector), .., Imm(value)]) => {
            !fits_element(value.value(), *vector)
        }

        // As above. LLVM also drops `lsl #0` from a `mov`, to take the rest for a bitmask.
        ("dup" | "cpy" | "mov", [Operand::Z(vector), .., ShiftedImm(shifted)]) => {
            let is_bitmask = (form.mnemonic, operands.len()) == ("mov", 2)
                && i8::try_from(shifted.value()).is_err();
            match shifted.amount() {
                0 => !fits_element(shifted.value(), *vector) || is_bitmask,
                8 => !fits_element(shifted.value() << 8, *vector),
                _ => false,
            }
        }

        // LLVM replaces the shift that was written by `lsl #12`.
        ("add" | "adds" | "sub" | "subs" | "cmp" | "cmn", [.., Reg(_), ShiftedImm(shifted)]) => {
            shifted.amount() == 0 && shifted.value().unsigned_abs() > 4095
        }

        // In 64 bits LLVM takes `w0, lsl` for `w0, uxtw`, and `w0, sxtx` for `x0, sxtx`. It refuses
        // both where no flags are set.
        ("adds" | "subs" | "cmp" | "cmn", [.., Reg(first), Shifted(second)]) => {
            is_wider(*first, second.register()) && second.shift() == Shift::Lsl
        }
        ("adds" | "subs" | "cmp" | "cmn", [.., Reg(first), Extended(second)]) => {
            is_wider(*first, second.register()) && second.extend().bits() == 64
        }

        // LLVM lets the number of fraction bits wrap around.
        ("scvtf" | "ucvtf", [_, Reg(source), Imm(bits)]) => {
            !(1..=source.width().bits().into()).contains(&bits.value())
        }

        // LLVM drops the bits of the index that do not fit.
        ("ext", [Operand::Vector(vector), .., Imm(index)]) => {
            !(0..vector.arrangement().bytes().into()).contains(&index.value())
        }

        // LLVM takes a step of `xzr` for the size of the transfer, which has that encoding.
        (
            _,
            [
                Operand::VectorList(_) | Operand::LaneList(_),
                Operand::Mem(memory),
            ],
        ) => memory.mode() == MemMode::PostIndexRegister(XZR),

        // LLVM drops the high bits of the first index register, and so names another.
        ("luti6", [_, Operand::LookupTable(_), Operand::ZList(indices)]) => {
            indices.first().number() > 7
        }

        _ => false,
    }
}

/// Whether `value` is a signed or an unsigned number of so many bits.
fn fits(value: i64, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&i128::from(value))
}

fn fits_element(value: i64, vector: arm64_asm::operand::ZReg) -> bool {
    vector
        .element()
        .is_none_or(|element| fits(value, (element.bytes() * 8).min(64)))
}

fn is_wider(a: arm64_asm::operand::Reg, b: arm64_asm::operand::Reg) -> bool {
    (a.width(), b.width()) == (Width::W64, Width::W32)
}
