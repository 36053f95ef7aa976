//! Arithmetic into groups of ZA's vectors.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::*;

use super::lists::Vectors;
use super::products::{Product, za_unit};
use super::za::{self, Part};
use crate::cpu::{Registers, VectorFile};
use crate::fpu::{Format, Fpu};
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::float::format_of;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let &[first @ Operand::ZaVectors(_), n, ref rest @ ..] = context.operands else {
        return None;
    };
    let (part, n) = (Part::new(first)?, Vectors::new(n)?);
    let m = rest.first().and_then(|&m| Vectors::new(m));
    let function: fn(&mut Fpu, u64, u64) -> u64 = match context.mnemonic {
        Add => |_, a, b| a.wrapping_add(b),
        Sub => |_, a, b| a.wrapping_sub(b),
        Fadd | Bfadd => |fpu, a, b| fpu.add(a, b),
        Fsub | Bfsub => |fpu, a, b| fpu.subtract(a, b),
        _ => return products(context, part, n, *rest.first()?),
    };
    let format = match context.mnemonic {
        Bfadd | Bfsub => Format::BFLOAT,
        _ => format_of(part.size),
    };
    // With one source these accumulate. With two they replace what ZA held.
    context.compute(move |r| {
        let mut fpu = za_unit(r, format);
        update(r, part, |vectors, index, lane, old| {
            let n = n.element(vectors, index, lane);
            match m {
                None => function(&mut fpu, old, n),
                Some(m) => function(&mut fpu, n, m.element(vectors, index, lane)),
            }
        });
    })
}

/// Replaces each element by a function of its vector's index, its lane, and its old value.
fn update(
    r: &mut Registers,
    part: Part,
    mut new: impl FnMut(&VectorFile, usize, usize, u64) -> u64,
) {
    let (location, size) = (part.locate(r), part.size);
    for index in 0..part.count() {
        for lane in 0..r.vectors.count(size) {
            let (za, start) = (&mut r.matrix.za, location.of(index, lane));
            let value = new(&r.vectors, index, lane, za::read(za, start, size));
            za::write(za, start, size, value);
        }
    }
}

/// Where factors are narrower than the sums, a lane spans several. A dot product adds the products
/// of them all. The others give one to each of a group's vectors.
fn products(context: &Context, part: Part, n: Vectors, m: Operand) -> Option<Operation> {
    let (product, span) = (
        Product::new(context.name(), part.size, n.size)?,
        part.size / n.size,
    );
    let (terms, is_vertical) = (span / part.neighbours, context.name().ends_with("vdot"));
    let (m, chosen) = match m {
        Operand::ZLane(lane) => (Operand::Z(lane.register()), Some(lane.index() as usize)),
        _ => (m, None),
    };
    let (m, per_segment) = (Vectors::new(m)?, 16 / n.size);
    context.compute(move |r| {
        let mut fpu = product.fpu(r);
        update(r, part, |vectors, index, lane, old| {
            let (group, first) = (
                index / part.neighbours,
                lane * span + index % part.neighbours,
            );
            let second = chosen.map_or(first, |chosen| {
                (first & !(per_segment - 1)) + chosen * terms
            });
            let (mut a, mut b) = ([0; 4], [0; 4]);
            for term in 0..terms {
                let factor = match is_vertical {
                    true => n.element(vectors, term, first + group),
                    false => n.element(vectors, group, first + term),
                };
                a[term] = product.factor(&fpu, 0, factor);
                b[term] = product.factor(&fpu, 1, m.element(vectors, group, second + term));
            }
            product.add(&mut fpu, old, &a[..terms], &b[..terms])
        });
    })
}
