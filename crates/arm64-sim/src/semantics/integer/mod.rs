//! Data processing in the general registers.

mod arithmetic;
mod bits;
mod flags;

use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

pub(crate) use flags::fuse;

use super::operands::{AnySource, Condition, Source, by_width, truncate};
use super::{Operation, Site, inline};
use crate::cpu::General;

pub(super) fn compile(instruction: &Instruction, site: Site) -> Option<Operation> {
    use Mnemonic::*;
    use Operand::{Cond, Imm, Nzcv, Reg};
    let mnemonic = instruction.mnemonic();
    match (mnemonic, instruction.operands()) {
        (Adr | Adrp, &[Reg(d), _]) => Some(constant(d.into(), instruction.target(site.pc)?)),
        (Movz | Movn | Movk, &[Reg(d), value]) => move_wide(mnemonic, d.into(), value),
        (Ccmp | Ccmn, &[Reg(n), m, Nzcv(otherwise), Cond(cond)]) => Some(flags::compare_if(
            mnemonic == Ccmp,
            n.into(),
            AnySource::new(m)?,
            otherwise.bits(),
            cond.into(),
        )),
        (Rmif, &[Reg(n), Imm(amount), Nzcv(mask)]) => {
            Some(flags::insert(n.into(), amount.value() as u32, mask.bits()))
        }
        (Setf8, &[Reg(n)]) => Some(flags::of_narrow(n.into(), 8)),
        (Setf16, &[Reg(n)]) => Some(flags::of_narrow(n.into(), 16)),
        (_, &[Reg(d), Reg(n), Reg(m), Cond(cond)]) => {
            select(mnemonic, [d, n, m].map(General::from), cond.into())
        }
        (_, &[Reg(d), Reg(n), Reg(m), Reg(a)]) => {
            arithmetic::multiply_add(mnemonic, [d, n, m, a].map(General::from))
        }
        (Extr, &[Reg(d), Reg(n), Reg(m), Imm(lsb)]) => Some(bits::extract(
            [d, n, m].map(General::from),
            lsb.value() as u32,
        )),
        (_, &[Reg(d), Reg(n), Imm(immr), Imm(imms)]) => {
            let [immr, imms] = [immr, imms].map(|field| field.value() as u32);
            bits::bitfield(mnemonic, d.into(), n.into(), immr, imms)
        }
        (_, &[Reg(d), Reg(n), m]) => {
            let (d, n, m) = (d.into(), n.into(), AnySource::new(m)?);
            arithmetic::binary(mnemonic, d, n, m).or_else(|| bits::binary(mnemonic, d, n, m))
        }
        (_, &[Reg(d), Reg(n)]) => bits::unary(mnemonic, d.into(), n.into()),
        _ => None,
    }
}

/// `d = function(n, m)`, which calls nothing. Both arguments may have any bits above the width.
fn combine(
    d: General,
    n: General,
    m: impl Source,
    function: impl Fn(u64, u64) -> u64 + 'static,
) -> Operation {
    let (to, n) = (d.destination(), n.source());
    by_width!(d, |BITS| inline(move |r| {
        r.set_slot(to, truncate::<BITS>(function(r.slot(n), m.value(r))));
    }))
}

fn constant(d: General, value: u64) -> Operation {
    let (to, value) = (d.destination(), value & d.mask);
    match i32::try_from(value) {
        Ok(small) => inline(move |r| r.set_slot(to, small as u64)),
        Err(_) => inline(move |r| r.set_slot(to, value)),
    }
}

fn move_wide(mnemonic: Mnemonic, d: General, operand: Operand) -> Option<Operation> {
    let (halfword, amount) = match operand {
        Operand::Imm(halfword) => (halfword.value(), 0),
        Operand::ShiftedImm(shifted) => (shifted.value(), shifted.amount()),
        _ => return None,
    };
    let (value, kept) = ((halfword as u64) << amount, !(0xffff << amount));
    Some(match mnemonic {
        Mnemonic::Movz => constant(d, value),
        Mnemonic::Movn => constant(d, !value),
        _ => {
            let (to, from, kept) = (d.destination(), d.source(), kept & d.mask);
            inline(move |r| r.set_slot(to, r.slot(from) & kept | value))
        }
    })
}

fn select(mnemonic: Mnemonic, [d, n, m]: [General; 3], condition: Condition) -> Option<Operation> {
    let (flipped, added) = match mnemonic {
        Mnemonic::Csel => (0_i8, 0_u8),
        Mnemonic::Csinc => (0, 1),
        Mnemonic::Csinv => (!0, 0),
        Mnemonic::Csneg => (!0, 1),
        _ => return None,
    };
    let (to, n, m) = (d.destination(), n.source(), m.source());
    Some(by_width!(d, |BITS| inline(move |r| {
        let second = (r.slot(m) ^ flipped as u64).wrapping_add(added.into());
        // Code selects where it cannot predict, so the host should not branch either.
        let first_mask = u64::from(condition.holds(r)).wrapping_neg();
        let chosen = r.slot(n) & first_mask | second & !first_mask;
        r.set_slot(to, truncate::<BITS>(chosen));
    })))
}
