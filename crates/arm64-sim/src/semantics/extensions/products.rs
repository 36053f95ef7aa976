//! Products that are added to the destination: widening ones, dot products and those of matrices.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::{Part, each_lane, lane};
use crate::fpu::{Format, Fpu};
use crate::semantics::operands::sign_extend;
use crate::semantics::{Operation, compute};

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let parts @ [d, ..] = Part::three(operands)?;
    Some(match mnemonic {
        Sqrdmlah => doubling(parts, 2),
        Sqrdmlsh => doubling(parts, -2),
        Fmlal | Fmlal2 | Fmlsl | Fmlsl2 => {
            let first = d.lanes * u32::from(matches!(mnemonic, Fmlal2 | Fmlsl2));
            let subtracts = matches!(mnemonic, Fmlsl | Fmlsl2);
            widening(parts, first, 1, move |fpu, addend, a, b| {
                let half = Fpu {
                    format: Format::HALF,
                    ..*fpu
                };
                fpu.multiply_add_halves(addend, if subtracts { half.negate(a) } else { a }, b)
            })
        }
        Bfmlalb => widening(parts, 0, 2, Fpu::multiply_add_bfloats),
        Bfmlalt => widening(parts, 1, 2, Fpu::multiply_add_bfloats),
        Usdot => dot(parts, bytes::<false, true>),
        Sudot => dot(parts, bytes::<true, false>),
        Bfdot => dot(parts, bfloats),
        Smmla => matrix(parts, bytes::<true, true>),
        Ummla => matrix(parts, bytes::<false, false>),
        Usmmla => matrix(parts, bytes::<false, true>),
        Bfmmla => matrix(parts, bfloats),
        _ => return None,
    })
}

/// Adds the rounded high half of `factor` times each product, and saturates only then.
fn doubling(parts @ [d, _, m]: [Part; 3], factor: i128) -> Operation {
    const SATURATED: u32 = 1 << 27;
    let (bits, greatest) = (d.bits, (1 << (d.bits - 1)) - 1);
    compute(move |r| {
        let (vectors, mut result) = (parts.map(|part| r.v(part.register)), 0);
        let signed = |part: usize, at| i128::from(sign_extend(lane(vectors[part], bits, at), bits));
        for at in 0..d.lanes {
            let product = factor * signed(1, at) * signed(2, m.index.unwrap_or(at));
            let sum = signed(0, at) + ((product + greatest + 1) >> bits);
            let clamped = sum.clamp(!greatest, greatest);
            if clamped != sum {
                r.fpsr |= SATURATED;
            }
            result |= u128::from(lane(clamped as u128, bits, 0)) << (bits * at);
        }
        r.set_v(d.register, result);
    })
}

/// Takes the 16-bit lanes from `first` on, `step` apart.
fn widening(
    parts @ [_, _, Part { index, .. }]: [Part; 3],
    first: u32,
    step: u32,
    multiply_add: impl Fn(&mut Fpu, u64, u64, u64) -> u64 + 'static,
) -> Operation {
    each_lane(parts, Format::SINGLE, move |fpu, [d, n, m], at| {
        let source = first + step * at;
        let (a, b) = (lane(n, 16, source), lane(m, 16, index.unwrap_or(source)));
        multiply_add(fpu, lane(d, 32, at), a, b)
    })
}

/// Adds the dot product of the elements of two 32-bit words to a third.
trait DotAdd: Fn(&Fpu, u64, u64, u64) -> u64 + 'static {}

impl<T: Fn(&Fpu, u64, u64, u64) -> u64 + 'static> DotAdd for T {}

/// The parameters say which of the sources are signed.
fn bytes<const A: bool, const B: bool>(_: &Fpu, addend: u64, a: u64, b: u64) -> u64 {
    let byte = |word: u64, at: u32, is_signed| match is_signed {
        true => sign_extend(word >> (8 * at), 8),
        false => (word >> (8 * at) & 0xff) as i64,
    };
    let products = (0..4).map(|at| byte(a, at, A) * byte(b, at, B));
    addend.wrapping_add_signed(products.sum())
}

fn bfloats(fpu: &Fpu, addend: u64, a: u64, b: u64) -> u64 {
    fpu.bfloat_dot_add(addend, [a & 0xffff, a >> 16], [b & 0xffff, b >> 16])
}

fn dot(parts @ [_, _, Part { index, .. }]: [Part; 3], dot_add: impl DotAdd) -> Operation {
    each_lane(parts, Format::SINGLE, move |fpu, [d, n, m], at| {
        let b = lane(m, 32, index.unwrap_or(at));
        dot_add(fpu, lane(d, 32, at), lane(n, 32, at), b)
    })
}

/// Each half of the first source is a row, and each half of the second a column.
fn matrix(parts: [Part; 3], dot_add: impl DotAdd) -> Operation {
    each_lane(parts, Format::SINGLE, move |fpu, [d, n, m], at| {
        let (row, column) = (at / 2, at % 2);
        (0..2).fold(lane(d, 32, at), |sum, word| {
            let (a, b) = (lane(n, 32, 2 * row + word), lane(m, 32, 2 * column + word));
            dot_add(fpu, sum, a, b)
        })
    })
}
