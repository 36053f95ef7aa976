//! Integer arithmetic, comparisons and shifts, lane by lane.
//!
//! Lanes are extended to `i128`, where nothing overflows. The result then wraps to the size of the
//! destination's lanes, unless it is saturated first.

use arm64_asm::operand::Operand;
use arm64_disasm::Mnemonic::{self, *};

use super::lanes::{Lanes, ones};
use crate::cpu::Registers;
use crate::fpu::{unsigned_reciprocal, unsigned_reciprocal_root};
use crate::semantics::{Operation, compute};

/// FPSR's QC.
const SATURATED: u32 = 1 << 27;

/// One lane of the destination.
pub(in crate::semantics) struct Lane {
    pub bits: u32,
    pub is_signed: bool,
    /// What it held.
    pub old: i128,
    pub has_saturated: bool,
}

impl Lane {
    pub fn saturate(&mut self, value: i128) -> i128 {
        let least = -i128::from(self.is_signed) << (self.bits - 1);
        let clamped = value.clamp(least, least + self.ones());
        self.has_saturated |= clamped != value;
        clamped
    }

    pub fn ones(&self) -> i128 {
        ones(self.bits).into()
    }

    /// `new` under `mask`, and the old bits elsewhere.
    fn merge(&self, new: i128, mask: i128) -> i128 {
        new & mask | self.old & !mask
    }

    fn leading_zeros(&self, value: i128) -> i128 {
        ((value & self.ones()).leading_zeros() - (128 - self.bits)).into()
    }
}

/// Whether the sources are signed. Where the name does not say, it mostly makes no difference.
pub(in crate::semantics) fn is_signed(mnemonic: Mnemonic) -> bool {
    match mnemonic {
        Cmhi | Cmhs | Suqadd => false,
        Usqadd => true,
        _ => !mnemonic.as_str().starts_with('u'),
    }
}

pub(in crate::semantics) fn has_signed_result(mnemonic: Mnemonic) -> bool {
    let changes_sign = matches!(
        mnemonic,
        Suqadd | Usqadd | Sqshlu | Sqxtun | Sqxtun2 | Sqshrun | Sqshrun2 | Sqrshrun | Sqrshrun2
    );
    is_signed(mnemonic) != changes_sign
}

pub(in crate::semantics) fn function(mnemonic: Mnemonic) -> Option<Function> {
    arithmetic(mnemonic)
        .or_else(|| multiplication(mnemonic))
        .or_else(|| comparison(mnemonic))
        .or_else(|| shift(mnemonic))
        .or_else(|| bits(mnemonic))
}

pub(super) fn compile(mnemonic: Mnemonic, operands: &[Operand]) -> Option<Operation> {
    let function = function(mnemonic)?;
    let [d, n, m, _] = Lanes::lined_up(operands)?;
    let work = Work {
        function,
        is_signed: is_signed(mnemonic),
        has_signed_result: has_signed_result(mnemonic),
    };
    let is_uniform = [d, n, m].iter().all(|it| *it == it.whole(d.bits));
    Some(match d.bits {
        8 if is_uniform => work.on_whole_vectors::<8>(d, n, m),
        16 if is_uniform => work.on_whole_vectors::<16>(d, n, m),
        32 if is_uniform => work.on_whole_vectors::<32>(d, n, m),
        64 if is_uniform => work.on_whole_vectors::<64>(d, n, m),
        _ => compute(move |r| work.run(r, d, n, m)),
    })
}

/// What is done to each lane.
#[derive(Clone, Copy)]
struct Work {
    function: Function,
    is_signed: bool,
    has_signed_result: bool,
}

impl Work {
    /// The commonest shapes get code that knows where the lanes are.
    fn on_whole_vectors<const BITS: u32>(self, d: Lanes, n: Lanes, m: Lanes) -> Operation {
        compute(move |r| self.run(r, d.whole(BITS), n.whole(BITS), m.whole(BITS)))
    }

    #[inline(always)]
    fn run(self, registers: &mut Registers, d: Lanes, n: Lanes, m: Lanes) {
        let mut lane = Lane {
            bits: d.bits,
            is_signed: self.has_signed_result,
            old: 0,
            has_saturated: false,
        };
        d.fill(
            registers,
            #[inline(always)]
            |r, at| {
                lane.old = d.integer(r, at, self.has_signed_result);
                let (n, m) = (
                    n.integer(r, at, self.is_signed),
                    m.integer(r, at, self.is_signed),
                );
                (self.function)(&mut lane, n, m) as u64
            },
        );
        if lane.has_saturated {
            registers.fpsr |= SATURATED;
        }
    }
}

/// The destination's lane, from those of the two sources. A missing source is zero.
pub(in crate::semantics) type Function = fn(&mut Lane, i128, i128) -> i128;

fn arithmetic(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Add | Saddl | Saddl2 | Uaddl | Uaddl2 | Saddw | Saddw2 | Uaddw | Uaddw2 => |_, n, m| n + m,
        Sub | Ssubl | Ssubl2 | Usubl | Usubl2 | Ssubw | Ssubw2 | Usubw | Usubw2 => |_, n, m| n - m,
        Abs | Sabd | Uabd | Sabdl | Sabdl2 | Uabdl | Uabdl2 => |_, n, m| (n - m).abs(),
        Saba | Uaba | Sabal | Sabal2 | Uabal | Uabal2 => |d, n, m| d.old + (n - m).abs(),
        Neg => |_, n, _| -n,
        Smax | Umax => |_, n, m| n.max(m),
        Smin | Umin => |_, n, m| n.min(m),
        Shadd | Uhadd => |_, n, m| (n + m) >> 1,
        Srhadd | Urhadd => |_, n, m| (n + m + 1) >> 1,
        Shsub | Uhsub => |_, n, m| (n - m) >> 1,
        Addhn | Addhn2 => |d, n, m| (n + m) >> d.bits,
        Subhn | Subhn2 => |d, n, m| (n - m) >> d.bits,
        Raddhn | Raddhn2 => |d, n, m| round_right(n + m, d.bits.into()),
        Rsubhn | Rsubhn2 => |d, n, m| round_right(n - m, d.bits.into()),
        Xtn | Xtn2 => |_, n, _| n,
        Sqxtn | Sqxtn2 | Uqxtn | Uqxtn2 | Sqxtun | Sqxtun2 => |d, n, _| d.saturate(n),
        Sqadd | Uqadd => |d, n, m| d.saturate(n + m),
        Sqsub | Uqsub => |d, n, m| d.saturate(n - m),
        Suqadd | Usqadd => |d, n, _| d.saturate(d.old + n),
        Sqabs => |d, n, _| d.saturate(n.abs()),
        Sqneg => |d, n, _| d.saturate(-n),
        Urecpe => |_, n, _| unsigned_reciprocal(n as u32).into(),
        Ursqrte => |_, n, _| unsigned_reciprocal_root(n as u32).into(),
        _ => return None,
    })
}

fn multiplication(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Mul | Smull | Smull2 | Umull | Umull2 => |_, n, m| n * m,
        Mla | Smlal | Smlal2 | Umlal | Umlal2 => |d, n, m| d.old + n * m,
        Mls | Smlsl | Smlsl2 | Umlsl | Umlsl2 => |d, n, m| d.old - n * m,
        Sqdmulh => |d, n, m| d.saturate((2 * n * m) >> d.bits),
        Sqrdmulh => |d, n, m| d.saturate(round_right(2 * n * m, d.bits.into())),
        Sqdmull | Sqdmull2 => |d, n, m| d.saturate(2 * n * m),
        Sqdmlal | Sqdmlal2 => |d, n, m| {
            let product = d.saturate(2 * n * m);
            d.saturate(d.old + product)
        },
        Sqdmlsl | Sqdmlsl2 => |d, n, m| {
            let product = d.saturate(2 * n * m);
            d.saturate(d.old - product)
        },
        // Only those of bytes: the others belong to the cryptographic extension.
        Pmul | Pmull | Pmull2 => {
            |_, n, m| (0..8).fold(0, |sum, bit| sum ^ ((n & 0xff) * (m & 1 << bit)))
        }
        _ => return None,
    })
}

fn comparison(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Cmeq => |_, n, m| -i128::from(n == m),
        Cmgt | Cmhi => |_, n, m| -i128::from(n > m),
        Cmge | Cmhs => |_, n, m| -i128::from(n >= m),
        Cmlt => |_, n, m| -i128::from(n < m),
        Cmle => |_, n, m| -i128::from(n <= m),
        Cmtst => |_, n, m| -i128::from(n & m != 0),
        _ => return None,
    })
}

fn shift(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Shl | Shll | Shll2 | Sshll | Sshll2 | Ushll | Ushll2 => |_, n, m| n << m,
        Sshr | Ushr | Shrn | Shrn2 => |_, n, m| n >> m,
        Srshr | Urshr | Rshrn | Rshrn2 => |_, n, m| round_right(n, m),
        Ssra | Usra => |d, n, m| d.old + (n >> m),
        Srsra | Ursra => |d, n, m| d.old + round_right(n, m),
        Sqshrn | Sqshrn2 | Uqshrn | Uqshrn2 | Sqshrun | Sqshrun2 => |d, n, m| d.saturate(n >> m),
        Sqrshrn | Sqrshrn2 | Uqrshrn | Uqrshrn2 | Sqrshrun | Sqrshrun2 => {
            |d, n, m| d.saturate(round_right(n, m))
        }
        Sli => |d, n, m| d.merge(n << m, d.ones() << m),
        Sri => |d, n, m| d.merge(n >> m, d.ones() >> m),
        Sshl | Ushl => |_, n, m| either_way(n, m, |n, m| n >> m),
        Srshl | Urshl => |_, n, m| either_way(n, m, round_right),
        Sqshl | Uqshl | Sqshlu => |d, n, m| d.saturate(either_way(n, m, |n, m| n >> m)),
        Sqrshl | Uqrshl => |d, n, m| d.saturate(either_way(n, m, round_right)),
        _ => return None,
    })
}

fn bits(mnemonic: Mnemonic) -> Option<Function> {
    Some(match mnemonic {
        Clz => |d, n, _| d.leading_zeros(n),
        Cls => |d, n, _| d.leading_zeros(if n < 0 { !n } else { n }) - 1,
        Cnt => |_, n, _| (n as u8).count_ones().into(),
        Rbit => |_, n, _| (n as u8).reverse_bits().into(),
        _ => return None,
    })
}

/// Shifts right by at least one, with halves rounded up.
pub(in crate::semantics) fn round_right(value: i128, amount: i128) -> i128 {
    ((value >> (amount - 1)) + 1) >> 1
}

/// Shifts left by the signed low byte of `amount`, and so right if that is negative.
fn either_way(value: i128, amount: i128, right: fn(i128, i128) -> i128) -> i128 {
    match i128::from(amount as i8) {
        // It wraps and saturates as the true result would.
        64.. => value.signum() << 64,
        amount @ 0.. => value << amount,
        amount => right(value, (-amount).min(127)),
    }
}
