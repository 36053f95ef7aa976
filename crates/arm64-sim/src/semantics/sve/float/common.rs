//! The floating-point instructions that loops spend their time on, for singles and doubles.

use arm64_disasm::Mnemonic::*;

use super::format_of;
use crate::fpu::Fpu;
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::arrays::{Element, by_size};
use crate::semantics::sve::operands::Operands;
use crate::semantics::vector::with_fpu;

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    macro_rules! lanes {
        ($function:expr) => {
            by_size!([u32 u64], operands.sizes[0], T => {
                map::<T>(context, operands, #[inline(always)] $function)
            })
        };
    }
    match context.mnemonic {
        Fadd => lanes!(|fpu, _, n, m| fpu.add(n, m)),
        Fsub | Fsubr => lanes!(|fpu, _, n, m| fpu.subtract(n, m)),
        Fmul => lanes!(|fpu, _, n, m| fpu.multiply(n, m)),
        Fmla => lanes!(|fpu, d, n, m| fpu.multiply_add(d, n, m)),
        Fmad => lanes!(|fpu, d, m, a| fpu.multiply_add(a, d, m)),
        _ => None,
    }
}

/// Inactive elements raise no exception, so they are left out.
fn map<T: Element + Into<u64>>(
    context: &Context,
    operands: Operands,
    function: impl Fn(&mut Fpu, u64, u64, u64) -> u64 + 'static,
) -> Option<Operation> {
    let (d, [n, m, _]) = (operands.destination, operands.sources);
    context.compute(move |r| {
        with_fpu(r, format_of(T::SIZE), |r, fpu| {
            let (rows, predicate) = r.vectors.rows_under(d.predicate);
            for (segment, row) in rows.iter_mut().enumerate() {
                let (n, m) = (n.segment(row, T::SIZE), m.segment(row, T::SIZE));
                let (result, active) = (
                    &mut row[usize::from(d.register % 32)],
                    predicate.segment(segment),
                );
                for lane in (0..T::COUNT).filter(|lane| active >> (lane * T::SIZE) & 1 == 1) {
                    let [d, n, m] = [&*result, &n, &m].map(|from| T::read(from, lane).into());
                    let bytes = function(fpu, d, n, m).to_le_bytes();
                    result[lane * T::SIZE..][..T::SIZE].copy_from_slice(&bytes[..T::SIZE]);
                }
            }
        });
    })
}
