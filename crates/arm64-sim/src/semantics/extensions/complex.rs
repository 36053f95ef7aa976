//! Complex numbers, each a pair of lanes with the real part first.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::{Part, each_lane, lane};
use crate::fpu::Format;
use crate::semantics::Operation;

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let (Fcadd | Fcmla, &[.., Operand::Imm(degrees)]) = (mnemonic, operands) else {
        return None;
    };
    let parts @ [Part { bits, .. }, _, Part { index, .. }] = Part::three(operands)?;
    let quarters = degrees.value() as u32 / 90;
    let format = Format::of_size(bits);
    Some(each_lane(parts, format, move |fpu, [d, n, m], at| {
        // This part of the second source, once that is rotated.
        let (pair, part) = (index.unwrap_or(at / 2), at % 2);
        let rotated = match lane(m, bits, 2 * pair + (part + quarters) % 2) {
            value if matches!((quarters + 4 - part) % 4, 1 | 2) => fpu.negate(value),
            value => value,
        };
        if mnemonic == Fcadd {
            return fpu.add(lane(n, bits, at), rotated);
        }
        let factor = lane(n, bits, at - part + quarters % 2);
        fpu.multiply_add(lane(d, bits, at), factor, rotated)
    }))
}
