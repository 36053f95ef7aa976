//! Conversions between formats, and to and from integers.

use arm64_disasm::Mnemonic::{self, *};

use super::format_of;
use crate::fpu::{ALTERNATIVE_HALF, Fpu, IntegerType, Rounding};
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::elements::{each_float, tops};
use crate::semantics::sve::operands::Operands;

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    let (mnemonic, [is_top, _]) = (context.mnemonic, tops(context.name()));
    let [to, from, ..] = operands.sizes;
    let convert = function(mnemonic, to, from)?;
    let format = format_of(if matches!(mnemonic, Scvtf | Ucvtf) {
        to
    } else {
        from
    });
    each_float(
        context,
        operands,
        format,
        Box::new(move |fpu, it, lane| {
            match convert(fpu, it.n.get_in(lane, is_top)) {
                // A narrow integer is extended to its lane.
                integer if mnemonic == Fcvtzs => integer,
                other => it.d.lane_with(lane, is_top, other),
            }
        }),
    )
}

/// The conversion of an element of `from` bytes to one of `to`. The unit's format must be that of
/// the source, unless that is an integer.
pub(in crate::semantics) fn function(
    mnemonic: Mnemonic,
    to: usize,
    from: usize,
) -> Option<impl Fn(&mut Fpu, u64) -> u64> {
    let integer = move |size: usize| IntegerType {
        bits: 8 * size as u32,
        is_signed: matches!(mnemonic, Scvtf | Fcvtzs),
        fraction_bits: 0,
    };
    let convert = move |fpu: &mut Fpu, value| match mnemonic {
        Bfcvt | Bfcvtn | Bfcvtnt => fpu.round_to_bfloat(value),
        Fcvtzs | Fcvtzu => fpu.float_to_integer(value, integer(to), Rounding::TowardZero),
        Scvtf | Ucvtf => fpu.integer_to_float(value, integer(from)),
        Fcvtx | Fcvtxnt => fpu.convert(value, format_of(to), Rounding::ToOdd),
        _ => {
            // SVE's halves are always those of IEEE 754.
            fpu.fpcr &= !ALTERNATIVE_HALF;
            fpu.convert(value, format_of(to), fpu.rounding())
        }
    };
    let name = mnemonic.as_str();
    (name.contains("fcvt") || name.ends_with("cvtf")).then_some(convert)
}
