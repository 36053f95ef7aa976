//! Comparisons of vectors, which give a predicate.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::arrays::{Element, by_size, zip};
use super::elements::Elements;
use super::float::format_of;
use super::operands::{Destination, Operands};
use crate::cpu::scalable::Predicate;
use crate::cpu::{Registers, Row, Segment};
use crate::fpu::Unordered::{Quiet, Signals};
use crate::semantics::Operation;
use crate::semantics::vector::with_fpu;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    let [Operand::P(_), Operand::Governing(_), Operand::Z(_), _] = context.operands else {
        return None;
    };
    let operands = Operands::new(context)?;
    match context.mnemonic {
        Match | Nmatch => search(context, operands),
        _ if context.name().starts_with('f') => floats(context, operands),
        _ => integers(context, operands),
    }
}

/// Writes the predicate whose bits `test` gives for each row, from those that are active there.
/// Gives the flags for it.
#[inline(always)]
fn set_by_rows(
    r: &mut Registers,
    d: Destination,
    size: usize,
    mut test: impl FnMut(&Row, u16) -> u16,
) -> u8 {
    let (active, mut result) = (
        r.vectors.predicate(d.predicate).of_size(size),
        Predicate::NONE,
    );
    for (segment, row) in r.vectors.rows().iter().enumerate() {
        result.add_segment(segment, test(row, active.segment(segment)));
    }
    r.vectors.set_predicate(d.register, result & active);
    result.flags(active)
}

/// The bits of a segment's active lanes for which `holds`.
fn each_active(active: u16, size: usize, mut holds: impl FnMut(usize) -> bool) -> u16 {
    let starts = (0..16).step_by(size).enumerate();
    let found = starts.filter(|&(lane, start)| active >> start & 1 == 1 && holds(lane));
    found.map(|(_, start)| 1 << start).sum()
}

fn sources(operands: &Operands, row: &Row) -> [Elements; 2] {
    [0, 1].map(|index| operands.elements(index, row))
}

fn integers(context: &Context, operands: Operands) -> Option<Operation> {
    // Each condition is an order, or all but one.
    let (order, is_inverted) = match context.mnemonic {
        Cmpeq => (Equal, false),
        Cmpne => (Equal, true),
        Cmpgt | Cmphi => (Greater, false),
        Cmple | Cmpls => (Greater, true),
        Cmplt | Cmplo => (Less, false),
        Cmpge | Cmphs => (Less, true),
        _ => return None,
    };
    let is_signed = !matches!(context.mnemonic, Cmphi | Cmpls | Cmplo | Cmphs);
    let size = operands.sizes[0];
    if !operands.is_uniform() {
        return context.compute(move |r| {
            r.flags = set_by_rows(r, operands.destination, size, |row, active| {
                let sources = sources(&operands, row);
                each_active(active, size, |lane| {
                    let [n, m] = sources.map(|it| it.integer(it.index_in(lane, false), is_signed));
                    (n.cmp(&m) == order) != is_inverted
                })
            });
        });
    }
    let operands = match order {
        Less => operands.reversed(),
        _ => operands,
    };
    macro_rules! lanes {
        ($signedness:ident, $holds:expr) => {
            by_size!($signedness, size, T => arrays::<T>(context, operands, is_inverted, $holds))
        };
    }
    match order {
        Equal => lanes!(unsigned, |n, m| n == m),
        _ if is_signed => lanes!(signed, |n, m| n > m),
        _ => lanes!(unsigned, |n, m| n > m),
    }
}

fn arrays<T: Element + From<bool>>(
    context: &Context,
    operands: Operands,
    is_inverted: bool,
    holds: impl Fn(T, T) -> bool + 'static,
) -> Option<Operation> {
    let (d, [n, m, _]) = (operands.destination, operands.sources);
    let inversion = if is_inverted { u16::MAX } else { 0 };
    context.compute(move |r| {
        r.flags = set_by_rows(r, d, T::SIZE, |row, _| {
            let sources = [n.segment(row, T::SIZE), m.segment(row, T::SIZE), [0; 16]];
            pack(zip(sources, |n, m, _| T::from(holds(n, m)))) ^ inversion
        });
    })
}

/// A bit for each byte, which is zero or one.
#[inline(always)]
fn pack(bytes: Segment) -> u16 {
    // The product has each byte's bit once in its top byte, and nothing carries into that.
    let half = |lane| (u64::read(&bytes, lane).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    u16::from_le_bytes([half(0), half(1)])
}

fn floats(context: &Context, operands: Operands) -> Option<Operation> {
    let (holds, unordered): (fn(Option<Ordering>) -> bool, _) = match context.mnemonic {
        Fcmeq => (|order| order == Some(Equal), Quiet),
        Fcmne => (|order| order != Some(Equal), Quiet),
        Fcmuo => (|order| order.is_none(), Quiet),
        Fcmge | Facge => (|order| order.is_some_and(Ordering::is_ge), Signals),
        Fcmgt | Facgt => (|order| order == Some(Greater), Signals),
        Fcmle => (|order| order.is_some_and(Ordering::is_le), Signals),
        Fcmlt => (|order| order == Some(Less), Signals),
        _ => return None,
    };
    let (size, format) = (operands.sizes[0], format_of(operands.sizes[0]));
    let kept = !(u64::from(matches!(context.mnemonic, Facge | Facgt)) * format.sign());
    context.compute(move |r| {
        with_fpu(r, format, |r, fpu| {
            set_by_rows(r, operands.destination, size, |row, active| {
                let [n, m] = sources(&operands, row);
                each_active(active, size, |lane| {
                    holds(fpu.compare(n.get(lane) & kept, m.get(lane) & kept, unordered))
                })
            });
        });
    })
}

/// `match` and `nmatch`, which look for each element in the other source's segment.
fn search(context: &Context, operands: Operands) -> Option<Operation> {
    let (size, is_wanted) = (operands.sizes[0], context.mnemonic == Match);
    context.compute(move |r| {
        r.flags = set_by_rows(r, operands.destination, size, |row, active| {
            let [n, m] = sources(&operands, row);
            each_active(active, size, |lane| {
                (0..16 / size).any(|at| m.get(at) == n.get(lane)) == is_wanted
            })
        });
    })
}
