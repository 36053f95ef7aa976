//! The integer instructions that loops spend their time on.

use arm64_disasm::Mnemonic::*;

use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::arrays::{by_size, map};
use crate::semantics::sve::operands::{Operands, Source};

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    if !operands.is_uniform() {
        return None;
    }
    macro_rules! lanes {
        ($signedness:ident, $function:expr) => {
            by_size!($signedness, operands.sizes[0], T => map::<T>(context, operands, $function))
        };
    }
    let shift = match operands.sources[1] {
        Source::Constant(amount) if (0..8 * operands.sizes[0] as i64).contains(&amount) => {
            Some(amount as u32)
        }
        _ => None,
    };
    match (context.mnemonic, shift) {
        (Add, _) => lanes!(unsigned, |_, n, m| n.wrapping_add(m)),
        (Sub | Subr, _) => lanes!(unsigned, |_, n, m| n.wrapping_sub(m)),
        (Mul, _) => lanes!(unsigned, |_, n, m| n.wrapping_mul(m)),
        (Mla, _) => lanes!(unsigned, |d, n, m| d.wrapping_add(n.wrapping_mul(m))),
        (Mls, _) => lanes!(unsigned, |d, n, m| d.wrapping_sub(n.wrapping_mul(m))),
        (Mad, _) => lanes!(unsigned, |d, m, a| a.wrapping_add(d.wrapping_mul(m))),
        (Msb, _) => lanes!(unsigned, |d, m, a| a.wrapping_sub(d.wrapping_mul(m))),
        (And, _) => lanes!(unsigned, |_, n, m| n & m),
        (Orr, _) => lanes!(unsigned, |_, n, m| n | m),
        (Eor, _) => lanes!(unsigned, |_, n, m| n ^ m),
        (Bic, _) => lanes!(unsigned, |_, n, m| n & !m),
        (Smax, _) => lanes!(signed, |_, n, m| n.max(m)),
        (Smin, _) => lanes!(signed, |_, n, m| n.min(m)),
        (Umax, _) => lanes!(unsigned, |_, n, m| n.max(m)),
        (Umin, _) => lanes!(unsigned, |_, n, m| n.min(m)),
        (Lsl, Some(amount)) => lanes!(unsigned, move |_, n, _| n << amount),
        (Lsr, Some(amount)) => lanes!(unsigned, move |_, n, _| n >> amount),
        (Asr, Some(amount)) => lanes!(signed, move |_, n, _| n >> amount),
        _ => None,
    }
}
