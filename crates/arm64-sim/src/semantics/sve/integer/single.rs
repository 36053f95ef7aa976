//! Integer instructions that make a lane from one element of each source.
//!
//! Most do to an element what a NEON instruction does, and share its function. None sets FPSR.QC.

use arm64_disasm::Mnemonic::{self, *};

use crate::crypto::polynomial_product;
use crate::semantics::Operation;
use crate::semantics::operands::sign_extend;
use crate::semantics::sve::Context;
use crate::semantics::sve::elements::{Elements, each_lane, tops};
use crate::semantics::sve::operands::{Operands, Source};
use crate::semantics::vector::integer::{self as neon, Function, Lane, round_right};

/// What is done to an element.
#[derive(Clone, Copy)]
pub(in crate::semantics) struct Work {
    function: Function,
    pub is_signed: bool,
    has_signed_result: bool,
}

impl Work {
    pub fn of(mnemonic: Mnemonic) -> Option<Self> {
        let like = neon_equivalent(mnemonic);
        let is_signed = match mnemonic {
            Lsr | Lsrr | Pmul | Pmullb | Pmullt | Bext | Bdep | Bgrp => false,
            _ => neon::is_signed(mnemonic),
        };
        let changes_sign = neon::is_signed(like) != neon::has_signed_result(like);
        Some(Self {
            function: own_function(mnemonic).or_else(|| neon::function(like))?,
            is_signed,
            has_signed_result: is_signed != changes_sign,
        })
    }

    /// The new value of an element of `size` bytes that holds `old`.
    #[inline(always)]
    pub fn apply(self, size: usize, old: i128, n: i128, m: i128) -> u64 {
        let mut lane = Lane {
            bits: 8 * size as u32,
            is_signed: self.has_signed_result,
            old,
            has_saturated: false,
        };
        (self.function)(&mut lane, n, m) as u64
    }
}

pub(super) fn compile(context: &Context, operands: Operands) -> Option<Operation> {
    let (work, [is_top, is_second_top]) = (Work::of(context.mnemonic)?, tops(context.name()));
    let shifts_either_way = matches!(
        neon_equivalent(context.mnemonic),
        Srshl | Urshl | Sqshl | Uqshl | Sqrshl | Uqrshl
    );
    each_lane(context, operands, move |it, lane| {
        let integer = |from: Elements, is_top, is_signed| {
            from.integer(from.index_in(lane, is_top), is_signed)
        };
        let m = match operands.sources[1] {
            // It may be unsigned where the elements are signed.
            Source::Constant(value) => value.into(),
            // NEON takes the amount's low byte, but here all of it counts.
            _ if shifts_either_way => integer(it.m, false, true).clamp(-127, 127),
            _ => integer(it.m, is_second_top, work.is_signed),
        };
        let old = integer(it.d, false, work.has_signed_result);
        let result = work.apply(it.d.size, old, integer(it.n, is_top, work.is_signed), m);
        it.d.lane_with(lane, is_top, result)
    })
}

/// The NEON instruction that does the same to an element, but perhaps for the sources' sign.
fn neon_equivalent(mnemonic: Mnemonic) -> Mnemonic {
    match mnemonic {
        Saddlb | Saddlt | Uaddlb | Uaddlt | Saddwb | Saddwt | Uaddwb | Uaddwt | Saddlbt => Add,
        Ssublb | Ssublt | Usublb | Usublt | Ssubwb | Ssubwt | Usubwb | Usubwt => Sub,
        Ssublbt | Ssubltb => Sub,
        Sabdlb | Sabdlt | Uabdlb | Uabdlt => Sabd,
        Sabalb | Sabalt | Uabalb | Uabalt => Saba,
        Smullb | Smullt | Umullb | Umullt => Mul,
        Smlalb | Smlalt | Umlalb | Umlalt => Mla,
        Smlslb | Smlslt | Umlslb | Umlslt => Mls,
        Sqdmullb | Sqdmullt => Sqdmull,
        Sqdmlalb | Sqdmlalt | Sqdmlalbt => Sqdmlal,
        Sqdmlslb | Sqdmlslt | Sqdmlslbt => Sqdmlsl,
        Shsubr | Uhsubr => Shsub,
        Sqsubr | Uqsubr => Sqsub,
        Srshlr | Urshlr => Srshl,
        Sqshlr | Uqshlr => Sqshl,
        Sqrshlr | Uqrshlr => Sqrshl,
        Sshllb | Sshllt | Ushllb | Ushllt => Shl,
        Addhnb | Addhnt => Addhn,
        Subhnb | Subhnt => Subhn,
        Raddhnb | Raddhnt => Raddhn,
        Rsubhnb | Rsubhnt => Rsubhn,
        Shrnb | Shrnt => Shrn,
        Rshrnb | Rshrnt => Rshrn,
        Sqshrnb | Sqshrnt | Uqshrnb | Uqshrnt => Sqshrn,
        Sqrshrnb | Sqrshrnt | Uqrshrnb | Uqrshrnt | Sqrshr | Uqrshr => Sqrshrn,
        Sqshrunb | Sqshrunt => Sqshrun,
        Sqrshrunb | Sqrshrunt | Sqrshru => Sqrshrun,
        Sqxtnb | Sqxtnt | Uqxtnb | Uqxtnt => Sqxtn,
        Sqcvt | Sqcvtn | Uqcvt | Uqcvtn => Sqxtn,
        Sunpk | Uunpk => Xtn,
        Sqxtunb | Sqxtunt | Sqcvtu | Sqcvtun => Sqxtun,
        same => same,
    }
}

/// For what NEON lacks, or has only for narrower elements.
fn own_function(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Not => |_, n, _| !n,
        Cnot => |_, n, _| (n == 0).into(),
        Cnt => |d, n, _| (n & d.ones()).count_ones().into(),
        Rbit => |d, n, _| ((n as u64).reverse_bits() >> (64 - d.bits)).into(),
        Revb => |d, n, _| reverse(n, d.bits, 8),
        Revh => |d, n, _| reverse(n, d.bits, 16),
        Revw => |d, n, _| reverse(n, d.bits, 32),
        Sxtb => |_, n, _| sign_extend(n as u64, 8).into(),
        Sxth => |_, n, _| sign_extend(n as u64, 16).into(),
        Sxtw => |_, n, _| sign_extend(n as u64, 32).into(),
        Uxtb => |_, n, _| n & 0xff,
        Uxth => |_, n, _| n & 0xffff,
        Uxtw => |_, n, _| n & 0xffff_ffff,
        Asr | Asrr | Lsr | Lsrr => |_, n, m| n >> (m as u64).min(64),
        Lsl | Lslr => |_, n, m| n << (m as u64).min(64),
        Asrd => |_, n, m| n / (1 << m),
        Sdiv | Udiv | Sdivr | Udivr => |_, n, m| n.checked_div(m).unwrap_or(0),
        Smulh | Umulh => |d, n, m| n.wrapping_mul(m) >> d.bits,
        // Doubling a product of doublewords could overflow, so these shift by one less.
        Sqdmulh => |d, n, m| d.saturate((n * m) >> (d.bits - 1)),
        Sqrdmulh => |d, n, m| d.saturate(doubled_high_half(n * m, d)),
        Sqrdmlah => |d, n, m| d.saturate(d.old + doubled_high_half(n * m, d)),
        Sqrdmlsh => |d, n, m| d.saturate(d.old + doubled_high_half(-n * m, d)),
        Sclamp | Uclamp => |d, n, m| d.old.max(n).min(m),
        Pmul | Pmullb | Pmullt => |_, n, m| polynomial_product(n as u64, m as u64) as i128,
        Rax1 => |_, n, m| n ^ i128::from((m as u64).rotate_left(1)),
        Bext => |_, n, m| extract_bits(n, m),
        Bgrp => |d, n, m| extract_bits(n, m) | extract_bits(n, m ^ d.ones()) << m.count_ones(),
        Bdep => |_, n, m| set_bits(m).fold(0, |all, (index, bit)| all | (n >> index & 1) << bit),
        _ => return None,
    })
}

fn doubled_high_half(product: i128, lane: &Lane) -> i128 {
    round_right(product, (lane.bits - 1).into())
}

/// Reverses the order of the parts of `part` bits in a value of `bits`.
fn reverse(value: i128, bits: u32, part: u32) -> i128 {
    (0..bits / part).fold(0, |all, index| {
        all << part | value >> (index * part) & ((1 << part) - 1)
    })
}

/// The positions of the ones in `mask`, each after its index among them.
fn set_bits(mask: i128) -> impl Iterator<Item = (usize, u32)> {
    (0..64).filter(move |bit| mask >> bit & 1 == 1).enumerate()
}

fn extract_bits(value: i128, mask: i128) -> i128 {
    set_bits(mask).fold(0, |all, (index, bit)| all | (value >> bit & 1) << index)
}
