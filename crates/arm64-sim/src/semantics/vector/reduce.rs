//! Instructions that combine several lanes of a vector: pairs, groups, or all of them.

use std::cmp::Ordering::{Greater, Less};

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::float::with_fpu;
use super::integer::is_signed;
use super::lanes::Lanes;
use crate::fpu::{Format, Fpu};
use crate::semantics::operands::sign_extend;
use crate::semantics::{Operation, compute};

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let [d, n, m, _] = Lanes::all(operands)?;
    // Each lane of the result stands for this many adjacent lanes of the sources, laid end to end.
    let group = || n.count * (operands.len() as u32 - 1) / d.count;
    let is_signed = is_signed(mnemonic);

    let floats = |combine: fn(&mut Fpu, u64, u64) -> u64| {
        let (format, group) = (Format::of_size(n.bits), group());
        compute(move |r| {
            with_fpu(r, format, |r, fpu| {
                d.fill(r, |r, lane| {
                    // The order shows in the result: pairs, and then pairs of those.
                    let (mut values, mut count) = ([0; 8], group as usize);
                    for at in 0..group {
                        values[at as usize] = n.get_joined(m, r, group * lane + at);
                    }
                    while count > 1 {
                        count /= 2;
                        for at in 0..count {
                            values[at] = combine(fpu, values[2 * at], values[2 * at + 1]);
                        }
                    }
                    values[0]
                });
            });
        })
    };
    let integers = |combine: fn(i64, i64) -> i64| {
        let (group, accumulates) = (group(), matches!(mnemonic, Sadalp | Uadalp));
        compute(move |r| {
            d.fill(r, |r, lane| {
                let member = |at| extend(n.get_joined(m, r, group * lane + at), n.bits, is_signed);
                let result = (1..group).map(member).fold(member(0), combine) as u64;
                result.wrapping_add(if accumulates { d.get(r, lane) } else { 0 })
            });
        })
    };

    Some(match mnemonic {
        Faddp => floats(Fpu::add),
        Fmaxp | Fmaxv => floats(|fpu, a, b| fpu.extreme(a, b, Greater)),
        Fminp | Fminv => floats(|fpu, a, b| fpu.extreme(a, b, Less)),
        Fmaxnmp | Fmaxnmv => floats(|fpu, a, b| fpu.extreme_number(a, b, Greater)),
        Fminnmp | Fminnmv => floats(|fpu, a, b| fpu.extreme_number(a, b, Less)),
        Addp | Addv | Saddlp | Uaddlp | Sadalp | Uadalp | Saddlv | Uaddlv => {
            integers(i64::wrapping_add)
        }
        Smaxp | Umaxp | Smaxv | Umaxv => integers(i64::max),
        Sminp | Uminp | Sminv | Uminv => integers(i64::min),
        Sdot | Udot => dot_product(d, n, m, is_signed),
        _ => return None,
    })
}

#[inline(always)]
fn extend(value: u64, bits: u32, is_signed: bool) -> i64 {
    match is_signed {
        true => sign_extend(value, bits),
        false => value as i64,
    }
}

fn dot_product(d: Lanes, n: Lanes, m: Lanes, is_signed: bool) -> Operation {
    // An element holds the four bytes for every lane.
    let is_element = m.bits != n.bits;
    compute(move |r| {
        d.fill(r, |r, lane| {
            let product = |byte| {
                let factor = match is_element {
                    true => m.get(r, 0) >> (8 * byte) & 0xff,
                    false => m.get(r, 4 * lane + byte),
                };
                extend(n.get(r, 4 * lane + byte), 8, is_signed) * extend(factor, 8, is_signed)
            };
            (d.get(r, lane) as i64 + (0..4).map(product).sum::<i64>()) as u64
        });
    })
}
