//! Roundings into an integer's range, and conversions to BFloat16.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::{Part, each_lane, lane};
use crate::fpu::{Format, Rounding};
use crate::semantics::Operation;

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let parts @ [_, Part { bits, .. }, _] = Part::three(operands)?;
    let format = Format::of_size(bits);
    let to_range = |range, rounding: Option<Rounding>| {
        each_lane(parts, format, move |fpu, [_, n, _], at| {
            fpu.round_to_integer_range(lane(n, bits, at), range, rounding.unwrap_or(fpu.rounding()))
        })
    };
    Some(match mnemonic {
        Frint32x => to_range(32, None),
        Frint64x => to_range(64, None),
        Frint32z => to_range(32, Some(Rounding::TowardZero)),
        Frint64z => to_range(64, Some(Rounding::TowardZero)),
        Bfcvt | Bfcvtn | Bfcvtn2 => {
            let kept = if mnemonic == Bfcvtn2 { 4 } else { 0 };
            each_lane(parts, format, move |fpu, [d, n, _], at| {
                match at.checked_sub(kept) {
                    Some(at) => fpu.round_to_bfloat(lane(n, 32, at)),
                    None => lane(d, 16, at),
                }
            })
        }
        _ => return None,
    })
}
