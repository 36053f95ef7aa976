//! The instructions that count elements, and step a register by that count.

use arm64_asm::operand::{Operand, Pattern};
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::operands::size_of;
use crate::cpu::{General, VectorFile};
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;

/// How many of `count` elements a pattern stands for.
#[inline(always)]
pub(super) fn by_pattern(pattern: Pattern, count: usize) -> usize {
    let exactly = |wanted| if wanted <= count { wanted } else { 0 };
    let elements = match pattern.number() as usize {
        31 => count,
        0 => 1 << count.ilog2(),
        number @ 1..=8 => exactly(number),
        number @ 9..=13 => exactly(16 << (number - 9)),
        29 => count - count % 4,
        30 => count - count % 3,
        _ => 0,
    };
    elements * pattern.multiplier() as usize
}

/// `vlx2` or `vlx4`.
pub(super) fn vectors_spanned(operand: Operand) -> Option<usize> {
    let Operand::Name(name) = operand else {
        return None;
    };
    name.as_str().strip_prefix("vlx")?.parse().ok()
}

/// What is counted.
#[derive(Clone, Copy)]
enum Count {
    Pattern(Pattern, u8),
    /// The elements of this size that are active in a predicate.
    Active(u8, u8),
}

impl Count {
    /// `letter` ends the instruction's name.
    fn new(letter: &str, operands: &[Operand]) -> Option<Self> {
        let size = 1 << "bhwdp".find(letter).filter(|_| letter.len() == 1)?;
        operands.iter().find_map(|&operand| match operand {
            Operand::Pattern(pattern) => Some(Self::Pattern(pattern, size)),
            Operand::P(it) => Some(Self::Active(it.number(), size_of(operand) as u8)),
            _ => None,
        })
    }

    #[inline(always)]
    fn value(self, vectors: &VectorFile) -> u64 {
        let count = match self {
            Self::Pattern(pattern, size) => by_pattern(pattern, vectors.count(size.into())),
            Self::Active(number, size) => vectors.predicate(number).of_size(size.into()).count(),
        };
        count as u64
    }
}

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{Imm, P, Pn, Reg};
    let scaled = |d: General, n: General, factor: i64, size: usize| {
        context.compute(move |r| {
            let bytes = factor * r.vectors.count(size) as i64;
            r.write(d, r.read(n).wrapping_add_signed(bytes));
        })
    };
    match (context.mnemonic, context.operands) {
        (Addvl, &[Reg(d), Reg(n), Imm(by)]) => scaled(d.into(), n.into(), by.value(), 1),
        (Addpl, &[Reg(d), Reg(n), Imm(by)]) => scaled(d.into(), n.into(), by.value(), 8),
        (Rdvl, &[Reg(d), Imm(by)]) => scaled(d.into(), General::ZERO, by.value(), 1),
        (Cntp, &[Reg(d), P(g), P(n)]) => {
            let (d, size) = (General::from(d), size_of(P(n)));
            context.compute(move |r| {
                let both = r.vectors.predicate(g.number()) & r.vectors.predicate(n.number());
                r.write(d, both.of_size(size).count() as u64);
            })
        }
        (Cntp, &[Reg(d), Pn(n), span]) => {
            let (d, size, vectors) = (General::from(d), size_of(Pn(n)), vectors_spanned(span)?);
            context.compute(move |r| {
                let (counter, length) = (r.vectors.predicate(n.number()), r.vectors.length());
                let count = |vector| counter.counted(vector, length).of_size(size).count() as u64;
                r.write(d, (0..vectors).map(count).sum());
            })
        }
        (Cntb | Cnth | Cntw | Cntd, &[Reg(d), _]) => {
            let (d, count) = (
                General::from(d),
                Count::new(&context.name()[3..], context.operands)?,
            );
            context.compute(move |r| r.write(d, count.value(&r.vectors)))
        }
        _ => step(context),
    }
}

/// The names are `inc` or `dec`, after `sq` or `uq` if they saturate, and before what they count.
fn step(context: &Context) -> Option<Operation> {
    let (name, operands) = (context.name(), context.operands);
    let (saturation, letter) = name.split_once("inc").or_else(|| name.split_once("dec"))?;
    let (count, sign) = (
        Count::new(letter, operands)?,
        if name.contains("inc") { 1 } else { -1 },
    );
    let (saturates, is_signed) = (!saturation.is_empty(), saturation == "sq");
    let stepped = move |value: u64, bits: u32, count: u64| {
        let (value, least) = match is_signed {
            true => (i128::from(sign_extend(value, bits)), -1 << (bits - 1)),
            false => (i128::from(value & u64::MAX >> (64 - bits)), 0),
        };
        match value + i128::from(sign * count as i64) {
            sum if saturates => sum.clamp(least, least + (1 << bits) - 1) as u64,
            sum => sum as u64,
        }
    };
    match *operands.first()? {
        Operand::Reg(d) if !saturates => {
            let d = General::from(d);
            context.compute(move |r| {
                let step = sign * count.value(&r.vectors) as i64;
                r.write(d, r.read(d).wrapping_add_signed(step));
            })
        }
        Operand::Reg(d) => {
            // A signed word is read as a W register, and extended into the X register.
            let bits = |operand: &Operand| match *operand {
                Operand::Reg(register) => Some(General::from(register).bits()),
                _ => None,
            };
            let (d, bits) = (General::from(d), operands.iter().filter_map(bits).min()?);
            context.compute(move |r| r.write(d, stepped(r.read(d), bits, count.value(&r.vectors))))
        }
        first @ Operand::Z(d) => {
            let (d, size) = (d.number(), size_of(first));
            context.compute(move |r| {
                let count = count.value(&r.vectors);
                r.vectors.fill(d, size, &mut |vectors, lane| {
                    stepped(
                        vectors.element(d, size, lane) as u64,
                        8 * size as u32,
                        count,
                    )
                    .into()
                });
            })
        }
        _ => None,
    }
}
