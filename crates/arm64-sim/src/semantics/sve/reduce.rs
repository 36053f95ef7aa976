//! The instructions that make one element, or one segment, of a whole vector.

use std::ops::Range;

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::Context;
use super::float::{self, format_of};
use super::moves::Scalar;
use super::operands::{broadcast, ones, size_of};
use crate::cpu::{Registers, VectorFile};
use crate::fpu::Fpu;
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::semantics::vector::{Function, with_fpu};

/// The active elements of a vector.
#[derive(Clone, Copy)]
struct Active {
    register: u8,
    predicate: u8,
    size: usize,
}

impl Active {
    fn get(self, vectors: &VectorFile, lane: usize) -> Option<u64> {
        let is_active = lane < vectors.count(self.size)
            && vectors.predicate(self.predicate).get(lane * self.size);
        is_active.then(|| vectors.element(self.register, self.size, lane) as u64)
    }
}

pub(super) fn compile(context: &Context) -> Option<Operation> {
    use Operand::{FpReg, P, Vector, Z};
    let &[first, P(g), .., last @ Z(n)] = context.operands else {
        return None;
    };
    let (mnemonic, size) = (context.mnemonic, size_of(last));
    let active = Active {
        register: n.number(),
        predicate: g.number(),
        size,
    };
    // The forms with a `q` reduce each lane of a segment apart from the others.
    let (d, results) = match (mnemonic, first) {
        (Lasta | Lastb | Clasta | Clastb, _) => return pick(context, first, active),
        (_, FpReg(d)) => (d.number(), 1),
        (_, Vector(d)) => (d.register().number(), 16 / size),
        _ => return None,
    };
    if mnemonic == Fadda {
        return context.compute(move |r| {
            with_fpu(r, format_of(size), |r, fpu| {
                let terms = (0..r.vectors.count(size)).filter_map(|at| active.get(&r.vectors, at));
                let sum = terms.fold(r.v(d) as u64 & ones(size), |sum, term| fpu.add(sum, term));
                r.vectors.set_scalar(d, sum.into());
            });
        });
    }
    if context.name().starts_with('f') {
        let function = float::function(mnemonic)?;
        return context.compute(move |r| {
            with_fpu(r, format_of(size), |r, fpu| {
                let identity = float_identity(mnemonic, fpu);
                let count = (r.vectors.count(size) / results).next_power_of_two();
                set_each(r, d, results, size, |vectors, lane| {
                    let leaf = |at| active.get(vectors, at * results + lane).unwrap_or(identity);
                    tree(fpu, function, 0..count, &leaf)
                });
            });
        });
    }
    let (is_signed, bits) = (context.name().starts_with('s'), 8 * size as u32);
    let least = -i128::from(is_signed) << (bits - 1);
    let (identity, function): (i128, fn(i128, i128) -> i128) = match mnemonic {
        Saddv | Uaddv | Addqv => (0, |a, b| a + b),
        Smaxv | Umaxv | Smaxqv | Umaxqv => (least, i128::max),
        Sminv | Uminv | Sminqv | Uminqv => (least + i128::from(ones(size)), i128::min),
        Andv | Andqv => (-1, |a, b| a & b),
        Orv | Orqv => (0, |a, b| a | b),
        Eorv | Eorqv => (0, |a, b| a ^ b),
        _ => return None,
    };
    let result_size = if results == 1 { size_of(first) } else { size };
    context.compute(move |r| {
        set_each(r, d, results, result_size, |vectors, lane| {
            let lanes = (lane..vectors.count(size)).step_by(results);
            let values = lanes.filter_map(|at| active.get(vectors, at));
            let integers = values.map(|value| match is_signed {
                true => sign_extend(value, bits).into(),
                false => value.into(),
            });
            integers.fold(identity, function) as u64
        });
    })
}

/// Sets `count` lanes of a V register, and clears the rest.
fn set_each(
    r: &mut Registers,
    d: u8,
    count: usize,
    size: usize,
    mut value: impl FnMut(&VectorFile, usize) -> u64,
) {
    let whole = (0..count).fold(0, |whole, lane| {
        whole | u128::from(value(&r.vectors, lane) & ones(size)) << (8 * size * lane)
    });
    r.vectors.set_scalar(d, whole);
}

/// What stands for an inactive element.
fn float_identity(mnemonic: Mnemonic, fpu: &Fpu) -> u64 {
    match mnemonic {
        Faddv | Faddqv => 0,
        Fminv | Fminqv => fpu.format.infinity(),
        Fmaxv | Fmaxqv => fpu.format.infinity() | fpu.format.sign(),
        _ => fpu.default_nan(),
    }
}

/// Floats are reduced by halves, which decides how they round and which NaN prevails.
fn tree(
    fpu: &mut Fpu,
    function: Function,
    leaves: Range<usize>,
    leaf: &dyn Fn(usize) -> u64,
) -> u64 {
    if leaves.len() == 1 {
        return leaf(leaves.start);
    }
    let middle = leaves.start + leaves.len() / 2;
    let low = tree(fpu, function, leaves.start..middle, leaf);
    let high = tree(fpu, function, middle..leaves.end, leaf);
    function(fpu, low, high, 0)
}

/// The last active element, or the one after it. If none is active, the conditional forms keep
/// the destination's value, and the others count from before the first element.
fn pick(context: &Context, d: Operand, from: Active) -> Option<Operation> {
    let step = usize::from(matches!(context.mnemonic, Lasta | Clasta));
    let (is_conditional, size) = (matches!(context.mnemonic, Clasta | Clastb), from.size);
    let picked = move |vectors: &VectorFile| {
        let count = vectors.count(size);
        let last = match vectors.predicate(from.predicate).of_size(size).last() {
            None if is_conditional => return None,
            last => last.map_or(count - 1, |start| start / size),
        };
        Some(vectors.element(from.register, size, (last + step) % count) as u64)
    };
    if let Operand::Z(d) = d {
        return context.compute(move |r| {
            if let Some(value) = picked(&r.vectors) {
                r.vectors.set_z(d.number(), |_| broadcast(value, size));
            }
        });
    }
    let d = Scalar::new(d)?;
    context.compute(move |r| {
        let value = picked(&r.vectors).unwrap_or(d.value(r) & ones(size));
        match d {
            Scalar::General(register) => r.write(register, value),
            Scalar::Vector(number) => r.vectors.set_scalar(number, value.into()),
            Scalar::Constant(_) => unreachable!("a destination is a register"),
        }
    })
}
