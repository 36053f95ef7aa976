//! Integer instructions that work within segments.

mod common;
mod groups;
pub(in crate::semantics) mod single;

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::*;

use super::Context;
use super::elements::each_segment;
use super::operands::Operands;
use crate::crypto::{aes, polynomial_product, sm4};
use crate::semantics::Operation;

pub(super) fn compile(context: &Context) -> Option<Operation> {
    if !matches!(context.operands, [Operand::Z(_), ..]) {
        return None;
    }
    let operands = match context.mnemonic {
        Subr | Sdivr | Udivr | Asrr | Lsrr | Lslr | Shsubr | Uhsubr | Sqsubr | Uqsubr | Srshlr
        | Urshlr | Sqshlr | Uqshlr | Sqrshlr | Uqrshlr => Operands::new(context)?.reversed(),
        // Their first source is the destination, and what is added to it comes second.
        Suqadd | Usqadd => Operands::new(context)?.reversed(),
        _ => Operands::new(context)?,
    };
    common::compile(context, operands)
        .or_else(|| whole_segments(context, operands))
        .or_else(|| groups::compile(context, operands))
        .or_else(|| single::compile(context, operands))
}

fn whole_segments(context: &Context, operands: Operands) -> Option<Operation> {
    let is_quadword = operands.sizes[0] == 16;
    let function: fn(u128, u128, u128) -> u128 = match context.mnemonic {
        Eor3 => |n, m, k| n ^ m ^ k,
        Bcax => |n, m, k| n ^ m & !k,
        Bsl => |n, m, k| n & k | m & !k,
        Bsl1n => |n, m, k| !n & k | m & !k,
        Bsl2n => |n, m, k| n & k | !m & !k,
        Nbsl => |n, m, k| !(n & k | m & !k),
        Revd => |n, _, _| n.rotate_left(64),
        Aese => |n, m, _| aes::encrypt(n, m),
        Aesd => |n, m, _| aes::decrypt(n, m),
        Aesmc => |n, _, _| aes::mix_columns(n),
        Aesimc => |n, _, _| aes::unmix_columns(n),
        Sm4e => |n, m, _| sm4::encrypt(n, m),
        Sm4ekey => |n, m, _| sm4::next_keys(n, m),
        Pmullb if is_quadword => |n, m, _| polynomial_product(n as u64, m as u64),
        Pmullt if is_quadword => |n, m, _| polynomial_product((n >> 64) as u64, (m >> 64) as u64),
        _ => return None,
    };
    each_segment(context, operands, function)
}
