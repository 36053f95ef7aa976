//! The instructions that move elements between lanes.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::moves::Scalar;
use super::operands::{member, predicate_of, size_of};
use super::{Context, predicates};
use crate::cpu::VectorFile;
use crate::cpu::scalable::Predicate;
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;

/// For a lane of the result, and the number of lanes: which of two sources it comes from, and from
/// which lane. Where there is none, it is zero.
type Origin = fn(usize, usize) -> Option<(usize, usize)>;

/// Gives the result's element in a lane.
type Elementwise = Box<dyn Fn(&VectorFile, usize) -> u128>;

fn origin(mnemonic: Mnemonic) -> Option<Origin> {
    // Of an odd number of quadwords, the last belongs to no pair.
    fn paired(lane: usize, count: usize, origin: (usize, usize)) -> Option<(usize, usize)> {
        (lane < count & !1).then_some(origin)
    }
    fn unzip(lane: usize, count: usize, part: usize) -> Option<(usize, usize)> {
        let source = usize::from(lane >= count / 2);
        paired(
            lane,
            count,
            (source, 2 * (lane - source * (count / 2)) + part),
        )
    }
    Some(match mnemonic {
        Zip1 | Zipq1 => |lane, count| paired(lane, count, (lane % 2, lane / 2)),
        Zip2 | Zipq2 => |lane, count| paired(lane, count, (lane % 2, count / 2 + lane / 2)),
        Trn1 => |lane, count| paired(lane, count, (lane % 2, lane & !1)),
        Trn2 => |lane, count| paired(lane, count, (lane % 2, lane | 1)),
        Uzp1 | Uzpq1 => |lane, count| unzip(lane, count, 0),
        Uzp2 | Uzpq2 => |lane, count| unzip(lane, count, 1),
        Rev => |lane, count| Some((0, count - 1 - lane)),
        Sunpklo | Uunpklo | Punpklo => |lane, _| Some((0, lane)),
        Sunpkhi | Uunpkhi | Punpkhi => |lane, count| Some((0, count + lane)),
        _ => return None,
    })
}

pub(super) fn compile(context: &Context) -> Option<Operation> {
    match *context.operands.first()? {
        first @ Operand::Z(d) => vectors(context, d.number(), size_of(first)),
        first @ Operand::P(d) => masks(context, d.number(), size_of(first)),
        _ => None,
    }
}

/// An element's bits all move, not only the one that says whether it is active.
fn masks(context: &Context, d: u8, size: usize) -> Option<Operation> {
    let origin = origin(context.mnemonic)?;
    let (n, m) = (*context.operands.get(1)?, *context.operands.last()?);
    let (sources, from_size) = ([predicate_of(n)?, predicate_of(m)?], size_of(n));
    predicates::set(context, d, move |vectors| {
        let sources = sources.map(|number| vectors.predicate(number));
        Predicate::from_fn(vectors.count(1), 1, |bit| {
            let origin = origin(bit / size, vectors.count(size)).filter(|_| bit % size < from_size);
            origin.is_some_and(|(source, lane)| sources[source].get(lane * from_size + bit % size))
        })
    })
}

fn vectors(context: &Context, d: u8, size: usize) -> Option<Operation> {
    use Operand::{Imm, P, Z, ZList};
    let (mnemonic, rest) = (context.mnemonic, &context.operands[1..]);
    let mut sources = Vec::new();
    for operand in rest {
        match *operand {
            Z(register) => sources.push(register.number()),
            ZList(list) => sources.extend((0..list.count() as usize).map(|at| member(list, at))),
            _ => {}
        }
    }
    // SVE2.1's forms do in each segment what the others do in the whole vector.
    let is_segmented = matches!(mnemonic, Zipq1 | Zipq2 | Uzpq1 | Uzpq2 | Tblq | Tbxq | Extq);
    let span = move |vectors: &VectorFile, lane: usize| match is_segmented {
        true => (lane & !(16 / size - 1), 16 / size),
        false => (0, vectors.count(size)),
    };
    if let (Insr, &[value]) = (mnemonic, rest) {
        let value = Scalar::new(value)?;
        return context.compute(move |r| {
            let value = value.value(r).into();
            r.vectors.fill(d, size, &mut |vectors, lane| match lane {
                0 => value,
                _ => vectors.element(d, size, lane - 1),
            });
        });
    }
    let pair @ [n, m] = [*sources.first()?, *sources.last()?];
    let fill = |least_bytes, value: Elementwise| {
        context.compute_if_length_holds(least_bytes, move |r| {
            r.vectors
                .fill(d, size, &mut |vectors, lane| value(vectors, lane));
        })
    };
    match (mnemonic, rest) {
        (Tbl | Tbx | Tblq | Tbxq, _) => {
            let (tables, keeps) = (sources.len() - 1, matches!(mnemonic, Tbx | Tbxq));
            fill(
                0,
                Box::new(move |vectors, lane| {
                    let (first, count) = span(vectors, lane);
                    match vectors.element(m, size, lane) as usize {
                        index if index < count => vectors.element(n, size, first + index),
                        index if index < tables * count => {
                            vectors.element(n + 1, size, index - count)
                        }
                        _ if keeps => vectors.element(d, size, lane),
                        _ => 0,
                    }
                }),
            )
        }
        (Ext | Extq, &[.., Imm(skipped)]) => fill(
            0,
            Box::new(move |vectors, lane| {
                let ((first, count), skipped) = (span(vectors, lane), skipped.value() as usize);
                match lane + if skipped < count { skipped } else { 0 } {
                    index if index < first + count => vectors.element(n, 1, index),
                    index => vectors.element(m, 1, index - count),
                }
            }),
        ),
        (Splice, &[P(g), ..]) => context.compute(move |r| {
            let active = r.vectors.predicate(g.number()).of_size(size);
            let first = active.first().unwrap_or(0) / size;
            let count = active.last().map_or(0, |last| last / size + 1 - first);
            r.vectors.fill(
                d,
                size,
                &mut |vectors, lane| match lane.checked_sub(count) {
                    None => vectors.element(n, size, first + lane),
                    Some(lane) => vectors.element(m, size, lane),
                },
            );
        }),
        (Compact, &[P(g), _]) => context.compute(move |r| {
            let mut active = r.vectors.predicate(g.number()).lanes(size);
            r.vectors.fill(d, size, &mut |vectors, _| {
                (active.next()).map_or(0, |lane| vectors.element(n, size, lane))
            });
        }),
        (Histcnt, &[g, ..]) => {
            let g = predicate_of(g)?;
            fill(
                0,
                Box::new(move |vectors, lane| {
                    let (active, wanted) = (vectors.predicate(g), vectors.element(n, size, lane));
                    let is_counted = |&at: &usize| {
                        active.get(at * size) && vectors.element(m, size, at) == wanted
                    };
                    (0..=lane).filter(is_counted).count() as u128
                        * u128::from(active.get(lane * size))
                }),
            )
        }
        _ => {
            let (origin, from_size) = (origin(mnemonic)?, size_of(rest[0]));
            let is_signed = matches!(mnemonic, Sunpklo | Sunpkhi);
            fill(
                2 * size,
                Box::new(move |vectors, lane| {
                    let (first, count) = span(vectors, lane);
                    let Some((source, from)) = origin(lane - first, count) else {
                        return 0;
                    };
                    match vectors.element(pair[source], from_size, first + from) {
                        narrow if is_signed => {
                            sign_extend(narrow as u64, 8 * from_size as u32) as u128
                        }
                        element => element,
                    }
                }),
            )
        }
    }
}
