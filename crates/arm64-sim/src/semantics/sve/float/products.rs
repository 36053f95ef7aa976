//! Widening products, dot products and products of matrices.

use arm64_disasm::Mnemonic::*;

use super::format_of;
use crate::fpu::{Format, Fpu};
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::elements::{Elements, FloatFunction, Segments, each_float, tops};
use crate::semantics::sve::operands::{Operands, Source};
use crate::semantics::vector::with_fpu;

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    let (mnemonic, [is_top, _]) = (context.mnemonic, tops(context.name()));
    let subtracts = matches!(mnemonic, Fmlslb | Fmlslt | Bfmlslb | Bfmlslt);
    let factors = move |fpu: &Fpu, format, it: &Segments, lane| {
        let (n, m) = (it.n.get_in(lane, is_top), it.m.get_in(lane, is_top));
        let narrow = Fpu { format, ..*fpu };
        (if subtracts { narrow.negate(n) } else { n }, m)
    };
    let pair = |from: Elements, index: usize| [from.get(2 * index), from.get(2 * index + 1)];
    let function: FloatFunction = match mnemonic {
        Fmlalb | Fmlalt | Fmlslb | Fmlslt => Box::new(move |fpu, it, lane| {
            let (n, m) = factors(fpu, Format::HALF, it, lane);
            fpu.multiply_add_halves(it.d.get(lane), n, m)
        }),
        Bfmlalb | Bfmlalt | Bfmlslb | Bfmlslt => Box::new(move |fpu, it, lane| {
            let (n, m) = factors(fpu, Format::BFLOAT, it, lane);
            fpu.multiply_add_bfloats(it.d.get(lane), n, m)
        }),
        Fdot => Box::new(move |fpu, it, lane| {
            fpu.half_dot_add(it.d.get(lane), pair(it.n, lane), pair(it.m, lane))
        }),
        Bfdot => Box::new(move |fpu, it, lane| {
            fpu.bfloat_dot_add(it.d.get(lane), pair(it.n, lane), pair(it.m, lane))
        }),
        Bfmmla => Box::new(move |fpu, it, lane| {
            let (row, column) = (lane / 2, lane % 2);
            (0..2).fold(it.d.get(lane), |sum, at| {
                fpu.bfloat_dot_add(sum, pair(it.n, 2 * row + at), pair(it.m, 2 * column + at))
            })
        }),
        Fmmla => return matrices(context, operands),
        _ => return None,
    };
    each_float(context, operands, Format::SINGLE, function)
}

/// Each four elements are a matrix of two by two. Those of doubles span two segments, and a segment
/// that is left over becomes zero.
fn matrices(context: &Context, operands: Operands) -> Option<Operation> {
    let [Source::Register(n), Source::Register(m), _] = operands.sources else {
        return None;
    };
    let (d, size) = (operands.destination.register, operands.sizes[0]);
    context.compute_if_length_holds(4 * size, move |r| {
        with_fpu(r, format_of(size), |r, fpu| {
            let count = r.vectors.count(size) / 4 * 4;
            r.vectors.fill(d, size, &mut |vectors, lane| {
                if lane >= count {
                    return 0;
                }
                let get = |number, at| vectors.element(number, size, at) as u64;
                let (row, column) = (lane & !1, lane & !3 | (lane % 2 * 2));
                let [a, b] = [0, 1].map(|at| fpu.multiply(get(n, row + at), get(m, column + at)));
                let products = fpu.add(a, b);
                fpu.add(get(d, lane), products).into()
            });
        });
    })
}
