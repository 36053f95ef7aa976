//! Conversions between formats, and to and from integers.

use arm64_disasm::Mnemonic::*;

use super::format_of;
use crate::fpu::{ALTERNATIVE_HALF, IntegerType, Rounding};
use crate::semantics::Operation;
use crate::semantics::sve::Context;
use crate::semantics::sve::elements::{FloatFunction, each_float, tops};
use crate::semantics::sve::operands::Operands;

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    let (mnemonic, [is_top, _]) = (context.mnemonic, tops(context.name()));
    let [to, from] = [operands.sizes[0], operands.sizes[1]].map(format_of);
    let integer = |bits| IntegerType {
        bits,
        is_signed: matches!(mnemonic, Scvtf | Fcvtzs),
        fraction_bits: 0,
    };
    let (source, result) = (integer(from.bits), integer(to.bits));
    let function: FloatFunction = match mnemonic {
        Fcvt | Fcvtlt | Fcvtnt | Fcvtx | Fcvtxnt => Box::new(move |fpu, it, lane| {
            // SVE's halves are always those of IEEE 754.
            fpu.fpcr &= !ALTERNATIVE_HALF;
            let rounding = match mnemonic {
                Fcvtx | Fcvtxnt => Rounding::ToOdd,
                _ => fpu.rounding(),
            };
            let converted = fpu.convert(it.n.get_in(lane, is_top), to, rounding);
            it.d.lane_with(lane, is_top, converted)
        }),
        Bfcvt | Bfcvtnt => Box::new(move |fpu, it, lane| {
            it.d.lane_with(lane, is_top, fpu.round_to_bfloat(it.n.get(lane)))
        }),
        // A narrow result is extended to its lane.
        Fcvtzs | Fcvtzu => Box::new(move |fpu, it, lane| {
            fpu.float_to_integer(it.n.get_in(lane, false), result, Rounding::TowardZero)
        }),
        Scvtf | Ucvtf => {
            Box::new(move |fpu, it, lane| fpu.integer_to_float(it.n.get_in(lane, false), source))
        }
        _ => return None,
    };
    let format = if matches!(mnemonic, Scvtf | Ucvtf) {
        to
    } else {
        from
    };
    each_float(context, operands, format, function)
}
