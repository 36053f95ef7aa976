//! Addition, logic, multiplication, division, minimum and maximum.

use arm64_disasm::Mnemonic::{self, *};

use super::combine;
use super::flags::{self, add_with_carry, logical};
use crate::cpu::General;
use crate::semantics::operands::{AnySource, Source, by_width, sign_extend, specialize, truncate};
use crate::semantics::{Operation, compute, inline};

pub(super) fn binary(
    mnemonic: Mnemonic,
    d: General,
    n: General,
    m: AnySource,
) -> Option<Operation> {
    let (mask, bits) = (d.mask, d.bits());
    let signed = move |value| sign_extend(value, bits);
    Some(match mnemonic {
        Orr if n.is_zero() => {
            let to = d.destination();
            match m {
                AnySource::Plain(m) => by_width!(d, |BITS| inline(move |r| {
                    r.set_slot(to, truncate::<BITS>(r.slot(m)));
                })),
                _ => combine(d, n, m, |_, b| b),
            }
        }
        Add => specialize!(m, |m| combine(d, n, m, u64::wrapping_add)),
        Sub => specialize!(m, |m| combine(d, n, m, u64::wrapping_sub)),
        And => specialize!(m, |m| combine(d, n, m, |a, b| a & b)),
        Orr => specialize!(m, |m| combine(d, n, m, |a, b| a | b)),
        Eor => specialize!(m, |m| combine(d, n, m, |a, b| a ^ b)),
        Bic => combine(d, n, m, |a, b| a & !b),
        Orn => combine(d, n, m, |a, b| a | !b),
        Eon => combine(d, n, m, |a, b| a ^ !b),

        Adds | Subs | Ands => flags::setter(mnemonic, d, n, m, flags::Alone)?,
        Bics => with_flags(d, n, m, |a, b, _, mask| logical(a & !b, mask)),
        Adcs => with_flags(d, n, m, add_with_carry),
        Sbcs => with_flags(d, n, m, |a, b, carry, mask| {
            add_with_carry(a, !b, carry, mask)
        }),
        Adc | Sbc => {
            let flipped = if mnemonic == Sbc { !0 } else { 0 };
            compute(move |r| {
                let sum = r.whole(n).wrapping_add(m.value(r) ^ flipped);
                r.write(d, sum.wrapping_add((r.flags >> 1 & 1).into()));
            })
        }

        Umulh => combine(d, n, m, |a, b| {
            ((u128::from(a) * u128::from(b)) >> 64) as u64
        }),
        Smulh => combine(d, n, m, |a, b| {
            ((i128::from(a as i64) * i128::from(b as i64)) >> 64) as u64
        }),
        Udiv => combine(d, n, m, move |a, b| {
            (a & mask).checked_div(b & mask).unwrap_or(0)
        }),
        Sdiv => combine(d, n, m, move |a, b| match signed(b) {
            0 => 0,
            divisor => signed(a).wrapping_div(divisor) as u64,
        }),

        Umax => combine(d, n, m, move |a, b| (a & mask).max(b & mask)),
        Umin => combine(d, n, m, move |a, b| (a & mask).min(b & mask)),
        Smax => combine(d, n, m, move |a, b| signed(a).max(signed(b)) as u64),
        Smin => combine(d, n, m, move |a, b| signed(a).min(signed(b)) as u64),
        _ => return None,
    })
}

/// `function` takes both operands, the carry and the width's mask, and gives result and flags.
fn with_flags(
    d: General,
    n: General,
    m: impl Source,
    function: impl Fn(u64, u64, bool, u64) -> (u64, u8) + 'static,
) -> Operation {
    compute(move |r| {
        let (result, flags) = function(r.whole(n), m.value(r), r.flags & 0b0010 != 0, d.mask);
        r.write(d, result);
        r.flags = flags;
    })
}

pub(super) fn multiply_add(mnemonic: Mnemonic, registers: [General; 4]) -> Option<Operation> {
    let signed = |value| sign_extend(value, 32) as u64;
    Some(match mnemonic {
        Madd => accumulate(registers, |value| value, u64::wrapping_add),
        Msub => accumulate(registers, |value| value, u64::wrapping_sub),
        Umaddl => accumulate(registers, truncate::<32>, u64::wrapping_add),
        Umsubl => accumulate(registers, truncate::<32>, u64::wrapping_sub),
        Smaddl => accumulate(registers, signed, u64::wrapping_add),
        Smsubl => accumulate(registers, signed, u64::wrapping_sub),
        _ => return None,
    })
}

fn accumulate(
    [d, n, m, a]: [General; 4],
    extend: impl Fn(u64) -> u64 + 'static,
    add: impl Fn(u64, u64) -> u64 + 'static,
) -> Operation {
    let (to, [n, m, a]) = (d.destination(), [n, m, a].map(General::source));
    by_width!(d, |BITS| inline(move |r| {
        let product = extend(r.slot(n)).wrapping_mul(extend(r.slot(m)));
        r.set_slot(to, truncate::<BITS>(add(r.slot(a), product)));
    }))
}
