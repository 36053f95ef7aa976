//! Segments as arrays of one type of element, which the host's vector unit takes.

use super::Context;
use super::operands::Operands;
use crate::cpu::Segment;
use crate::semantics::Operation;
pub(super) use crate::semantics::fast::Lane as Element;

/// Evaluates `$body` with `$type` as the signed or unsigned integer of `$size` bytes.
macro_rules! by_size {
    (signed, $size:expr, $type:ident => $body:expr) => {
        by_size!([i8 i16 i32 i64], $size, $type => $body)
    };
    (unsigned, $size:expr, $type:ident => $body:expr) => {
        by_size!([u8 u16 u32 u64], $size, $type => $body)
    };
    ([$($each:ty)*], $size:expr, $type:ident => $body:expr) => {
        match $size {
            $(size if size == std::mem::size_of::<$each>() => {
                type $type = $each;
                $body
            })*
            _ => None,
        }
    };
}

pub(super) use by_size;

/// The segment whose elements are `function` of those of three others.
#[inline(always)]
pub(super) fn zip<T: Element>([a, b, c]: [Segment; 3], function: impl Fn(T, T, T) -> T) -> Segment {
    let mut result = [0; 16];
    for lane in 0..T::COUNT {
        let element = function(T::read(&a, lane), T::read(&b, lane), T::read(&c, lane));
        element.write(&mut result, lane);
    }
    result
}

/// Sets each active element to `function` of its old value and of the first two sources.
pub(super) fn map<T: Element>(
    context: &Context,
    operands: Operands,
    function: impl Fn(T, T, T) -> T + 'static,
) -> Option<Operation> {
    let (d, [n, m, _]) = (operands.destination, operands.sources);
    context.compute(move |r| {
        let (rows, predicate) = r.vectors.rows_under(d.predicate);
        for (segment, row) in rows.iter_mut().enumerate() {
            let old = row[usize::from(d.register % 32)];
            let sources = [old, n.segment(row, T::SIZE), m.segment(row, T::SIZE)];
            let result = zip(sources, &function);
            d.write(row, T::SIZE, predicate.segment(segment), result);
        }
    })
}
