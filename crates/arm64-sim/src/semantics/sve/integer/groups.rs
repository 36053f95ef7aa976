//! Integer instructions that make a lane from several elements of a segment: pairs, complex
//! numbers, dot products and matrices.

use arm64_disasm::Mnemonic::*;

use super::single::Work;
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::elements::{Rotation, Segments, each_lane};
use crate::semantics::sve::operands::{Operands, ones};

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    let (mnemonic, turns) = (context.mnemonic, operands.quarter_turns());
    let is_signed = match mnemonic {
        Usdot | Usmmla => [false, true],
        Sudot => [true, false],
        _ => [!context.name().starts_with('u'); 2],
    };
    // The sum of `count` products, of elements from two indices on.
    let dot = move |it: &Segments, [n, m]: [usize; 2], count: usize| {
        let product = |at| it.n.integer(n + at, is_signed[0]) * it.m.integer(m + at, is_signed[1]);
        (0..count).map(product).sum::<i128>() as u64
    };
    let ways = operands.sizes[0] / operands.sizes[1];
    match mnemonic {
        Addp | Smaxp | Umaxp | Sminp | Uminp => {
            let work = Work::of(match mnemonic {
                Addp => Add,
                Smaxp | Umaxp => Smax,
                _ => Smin,
            })?;
            each_lane(context, operands, move |it, lane| {
                let (pair, first) = it.pair(lane);
                let [a, b] = [first, first + 1].map(|at| pair.integer(at, is_signed[0]));
                work.apply(it.d.size, 0, a, b)
            })
        }
        Sadalp | Uadalp => each_lane(context, operands, move |it, lane| {
            let [a, b] = [0, 1].map(|at| it.n.integer(2 * lane + at, is_signed[0]));
            it.d.get(lane).wrapping_add((a + b) as u64)
        }),
        Sdot | Udot | Usdot | Sudot => each_lane(context, operands, move |it, lane| {
            it.d.get(lane).wrapping_add(dot(it, [ways * lane; 2], ways))
        }),
        Smmla | Ummla | Usmmla => each_lane(context, operands, move |it, lane| {
            let (row, column) = (lane / 2, lane % 2);
            it.d.get(lane)
                .wrapping_add(dot(it, [8 * row, 8 * column], 8))
        }),
        Cadd | Sqcadd => {
            let work = Work::of(if mnemonic == Cadd { Add } else { Sqadd })?;
            each_lane(context, operands, move |it, lane| {
                let rotated = rotated(it, Rotation::of(turns, lane));
                work.apply(it.d.size, 0, it.n.integer(lane, true), rotated)
            })
        }
        Cmla | Sqrdcmlah => {
            let work = Work::of(if mnemonic == Cmla { Mla } else { Sqrdmlah })?;
            each_lane(context, operands, move |it, lane| {
                let rotation = Rotation::of(turns, lane);
                let (old, n) = (
                    it.d.integer(lane, true),
                    it.n.integer(rotation.factor, true),
                );
                work.apply(it.d.size, old, n, rotated(it, rotation))
            })
        }
        // The real part of the products if the rotation is 0, and the imaginary part if it is 90.
        Cdot => each_lane(context, operands, move |it, lane| {
            let term = |at| {
                let product = it.n.integer(at, true) * it.m.integer(at ^ (turns % 2), true);
                if at % 2 == 1 && matches!(turns, 0 | 3) {
                    -product
                } else {
                    product
                }
            };
            (it.d.get(lane)).wrapping_add((4 * lane..4 * lane + 4).map(term).sum::<i128>() as u64)
        }),
        Adclb | Adclt | Sbclb | Sbclt => each_lane(context, operands, move |it, lane| {
            let (even, size) = (lane & !1, it.d.size);
            let n =
                it.n.get(even + usize::from(matches!(mnemonic, Adclt | Sbclt)));
            let n = n ^ (u64::from(matches!(mnemonic, Sbclb | Sbclt)) * ones(size));
            let terms = [it.d.get(even), n, it.m.get(even + 1) & 1];
            (terms.map(u128::from).iter().sum::<u128>() >> (lane % 2 * 8 * size)) as u64
        }),
        Eorbt | Eortb => each_lane(context, operands, move |it, lane| {
            match (lane % 2 == 1) == (mnemonic == Eortb) {
                true => it.n.get(lane) ^ it.m.get(lane ^ 1),
                false => it.d.get(lane),
            }
        }),
        Xar => each_lane(context, operands, |it, lane| {
            let value = u128::from(it.n.get(lane) ^ it.m.get(lane));
            ((value << (8 * it.d.size) | value) >> it.a.get(0)) as u64
        }),
        Histseg => each_lane(context, operands, |it, lane| {
            (0..16).filter(|&at| it.m.get(at) == it.n.get(lane)).count() as u64
        }),
        // Two vectors are narrowed into the bottoms and the tops of one.
        Sqcvtn | Uqcvtn | Sqcvtun | Sqrshrn | Uqrshrn | Sqrshrun => {
            let work = Work::of(mnemonic)?;
            each_lane(context, operands, move |it, lane| {
                let [bottom, top] = [it.n, it.m].map(|from| {
                    let (n, amount) = (from.integer(lane, work.is_signed), it.a.get(0));
                    work.apply(it.d.size, 0, n, amount.into()) & ones(it.d.size)
                });
                top << (8 * it.d.size) | bottom
            })
        }
        _ => None,
    }
}

/// A part of the second source's complex number, after its rotation.
fn rotated(it: &Segments, rotation: Rotation) -> i128 {
    let part = it.m.integer(rotation.part, true);
    if rotation.negates { -part } else { part }
}
