//! Operations that call a function for each element.

use super::Context;
use super::operands::{Operands, ones};
use crate::cpu::Row;
use crate::fpu::{Format, Fpu};
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::semantics::vector::with_fpu;

/// The elements of one segment.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Elements {
    pub segment: u128,
    pub size: usize,
    /// The size of the lanes that the instruction works in.
    lane_size: usize,
}

impl Elements {
    #[inline(always)]
    pub fn get(self, index: usize) -> u64 {
        (self.segment >> (8 * self.size * index)) as u64 & ones(self.size)
    }

    /// An element as a number, with room for any result.
    #[inline(always)]
    pub fn integer(self, index: usize, is_signed: bool) -> i128 {
        match self.get(index) {
            bits if is_signed => sign_extend(bits, 8 * self.size as u32).into(),
            bits => bits.into(),
        }
    }

    /// The index of the element in which `lane` begins, or the next if elements are narrower than
    /// lanes and `is_top`.
    #[inline(always)]
    pub fn index_in(self, lane: usize, is_top: bool) -> usize {
        let first = (lane * self.lane_size) >> self.size.trailing_zeros();
        first + usize::from(is_top && self.size < self.lane_size)
    }

    /// The element that [`index_in`](Self::index_in) names.
    #[inline(always)]
    pub fn get_in(self, lane: usize, is_top: bool) -> u64 {
        self.get(self.index_in(lane, is_top))
    }

    /// The lane of a destination that gets `element`. A narrow element goes to the bottom and
    /// clears the top, or goes to the top and keeps the bottom.
    #[inline(always)]
    pub fn lane_with(self, lane: usize, is_top: bool, element: u64) -> u64 {
        match is_top && self.size < self.lane_size {
            true => self.get_in(lane, false) | element << (8 * self.size),
            false => element & ones(self.size),
        }
    }
}

impl Operands {
    /// The segment of the source with this index.
    #[inline(always)]
    pub fn elements(&self, index: usize, row: &Row) -> Elements {
        let size = self.sizes[index + 1];
        Elements {
            segment: u128::from_le_bytes(self.sources[index].segment(row, size)),
            size,
            lane_size: self.lane_size(),
        }
    }
}

/// The segments of an instruction's operands.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Segments {
    pub d: Elements,
    pub n: Elements,
    pub m: Elements,
    pub a: Elements,
}

impl Segments {
    /// The neighbours that a pairwise instruction combines, and the index of the first.
    pub fn pair(&self, lane: usize) -> (Elements, usize) {
        (if lane % 2 == 0 { self.n } else { self.m }, lane & !1)
    }
}

/// Whether the first source or the destination, and whether the second source, is the top one of
/// two narrow elements. The name says so, as in `saddlt`, `ssublbt` and `shrnt`.
pub(super) fn tops(name: &str) -> [bool; 2] {
    match name.as_bytes() {
        [.., b'c', b'v', b't'] => [false, false],
        [.., b'b', b't'] => [false, true],
        [.., b't', b'b'] => [true, false],
        [.., b't'] => [true, true],
        _ => [false, false],
    }
}

/// Sets each active lane to `function` of the segments and the lane's index in them.
pub(in crate::semantics) fn each_lane(
    context: &Context,
    operands: Operands,
    function: impl Fn(&Segments, usize) -> u64 + 'static,
) -> Option<Operation> {
    let function = move |_: &mut Fpu, segments: &Segments, lane| function(segments, lane);
    each_float(context, operands, Format::DOUBLE, Box::new(function))
}

/// It is boxed, so that all such operations share one loop.
pub(in crate::semantics) type FloatFunction = Box<dyn Fn(&mut Fpu, &Segments, usize) -> u64>;

/// As [`each_lane`], with the floating-point unit set to `format`.
pub(in crate::semantics) fn each_float(
    context: &Context,
    operands: Operands,
    format: Format,
    function: FloatFunction,
) -> Option<Operation> {
    let (d, lane_size) = (operands.destination, operands.lane_size());
    let operands = Box::new(operands);
    context.compute(move |r| {
        with_fpu(r, format, |r, fpu| {
            let (rows, predicate) = r.vectors.rows_under(d.predicate);
            for (segment, row) in rows.iter_mut().enumerate() {
                let segments = Segments {
                    d: Elements {
                        segment: u128::from_le_bytes(row[usize::from(d.register)]),
                        size: operands.sizes[0],
                        lane_size,
                    },
                    n: operands.elements(0, row),
                    m: operands.elements(1, row),
                    a: operands.elements(2, row),
                };
                let (active, mut result) = (predicate.segment(segment), 0);
                for lane in 0..16 >> lane_size.trailing_zeros() {
                    if active >> (lane * lane_size) & 1 == 1 {
                        let value = function(fpu, &segments, lane) & ones(lane_size);
                        result |= u128::from(value) << (8 * lane * lane_size);
                    }
                }
                d.write(row, lane_size, active, result.to_le_bytes());
            }
        });
    })
}

/// Sets each active segment to `function` of those of the sources.
pub(super) fn each_segment(
    context: &Context,
    operands: Operands,
    function: fn(u128, u128, u128) -> u128,
) -> Option<Operation> {
    let (d, [n, m, a]) = (operands.destination, operands.sources);
    context.compute(move |r| {
        let (rows, predicate) = r.vectors.rows_under(d.predicate);
        for (segment, row) in rows.iter_mut().enumerate() {
            let [n, m, a] = [n, m, a].map(|it| u128::from_le_bytes(it.segment(row, 8)));
            let result = function(n, m, a).to_le_bytes();
            d.write(row, 16, predicate.segment(segment), result);
        }
    })
}

/// Where one part of a rotated complex number comes from. Real parts have even indices.
#[derive(Clone, Copy)]
pub(super) struct Rotation {
    /// The index of the part in the number before its rotation.
    pub part: usize,
    pub negates: bool,
    /// The index of the part of the other number that a multiply-add multiplies it by.
    pub factor: usize,
}

impl Rotation {
    pub fn of(quarter_turns: usize, lane: usize) -> Self {
        let is_real = lane % 2 == 0;
        Self {
            part: lane ^ (quarter_turns % 2),
            negates: quarter_turns == 2 || quarter_turns == if is_real { 1 } else { 3 },
            factor: lane & !1 | (quarter_turns % 2),
        }
    }
}
