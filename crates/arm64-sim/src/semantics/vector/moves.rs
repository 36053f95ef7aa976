//! Copies of registers, elements and constants, which know nothing of what the bits mean.

use arm64_asm::operand::{ImmShift, Operand};
use arm64_disasm::Mnemonic::{self, *};

use super::lanes::{Lanes, ones};
use crate::cpu::General;
use crate::fpu::Format;
use crate::semantics::operands::Condition;
use crate::semantics::{Operation, compute};

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    use Operand::{Cond, Float, FpReg, Imm, Lane, Reg, ShiftedImm};
    Some(match (mnemonic, operands) {
        (Fmov | Umov | Smov, &[Reg(d), n]) => {
            let (d, n, is_signed) = (General::from(d), Lanes::new(n)?, mnemonic == Smov);
            compute(move |r| r.write(d, n.integer(r, 0, is_signed) as u64))
        }
        (Fmov | Ins, &[d @ Lane(_), Reg(n)]) => {
            let (d, n) = (Lanes::new(d)?, General::from(n));
            compute(move |r| d.insert(r, r.whole(n)))
        }
        (Ins, &[d, n]) => {
            let (d, n) = (Lanes::new(d)?, Lanes::new(n)?);
            compute(move |r| d.insert(r, n.get(r, 0)))
        }
        (Fmov | Dup, &[d, Reg(n)]) => {
            let (d, n) = (Lanes::new(d)?, General::from(n));
            let (mask, spread) = (ones(d.bits), d.spread());
            compute(move |r| r.set_v(d.register, u128::from(r.whole(n) & mask) * spread))
        }
        (Fmov, &[d @ FpReg(_), FpReg(n)]) => {
            let (d, n) = (Lanes::new(d)?, n.number());
            let extent = d.extent();
            compute(move |r| r.set_v(d.register, r.v(n) & extent))
        }
        (Dup, &[d, n]) => {
            let (d, n) = (Lanes::new(d)?, Lanes::new(n)?);
            let spread = d.spread();
            compute(move |r| r.set_v(d.register, u128::from(n.get(r, 0)) * spread))
        }
        (Fcsel, &[d, FpReg(n), FpReg(m), Cond(cond)]) => {
            let (d, n, m) = (Lanes::new(d)?, n.number(), m.number());
            let (extent, condition) = (d.extent(), Condition::from(cond));
            compute(move |r| {
                let chosen = if condition.holds(r) { n } else { m };
                r.set_v(d.register, r.v(chosen) & extent);
            })
        }
        (Fmov, &[d, Float(value)]) => {
            let d = Lanes::new(d)?;
            constant(Movi, d, Format::of_size(d.bits).exactly(value))
        }
        (Movi | Mvni | Orr | Bic, &[d, Imm(value)]) => {
            constant(mnemonic, Lanes::new(d)?, value.value() as u64)
        }
        (Movi | Mvni | Orr | Bic, &[d, ShiftedImm(it)]) => {
            let shifted_in = match it.shift() {
                ImmShift::Msl => ones(it.amount() as u32),
                _ => 0,
            };
            let bits = (it.value() as u64) << it.amount() | shifted_in;
            constant(mnemonic, Lanes::new(d)?, bits)
        }
        _ => return None,
    })
}

fn constant(mnemonic: Mnemonic, d: Lanes, lane: u64) -> Operation {
    let pattern = u128::from(lane) * d.spread();
    let others = d.extent() & !pattern;
    let (kept, set) = match mnemonic {
        Mvni => (0, others),
        Orr => (others, pattern),
        Bic => (others, 0),
        _ => (0, pattern),
    };
    compute(move |r| r.set_v(d.register, r.v(d.register) & kept | set))
}
