//! How results set the flags, and the instructions that only set flags.

use arm64_asm::operand::Operand;
use arm64_disasm::{Instruction, Mnemonic};

use crate::cpu::{General, Registers};
use crate::semantics::operands::{AnySource, Condition, Source, by_width};
use crate::semantics::{Operation, compute, inline};

#[inline(always)]
fn pack(n: bool, z: bool, c: bool, v: bool) -> u8 {
    u8::from(n) << 3 | u8::from(z) << 2 | u8::from(c) << 1 | u8::from(v)
}

/// `a + b + carry` in the bits of `mask`, and its flags. Subtraction adds `!b` and a carry.
#[inline(always)]
pub(super) fn add_with_carry(a: u64, b: u64, carry: bool, mask: u64) -> (u64, u8) {
    let sum = a.wrapping_add(b).wrapping_add(carry.into()) & mask;
    let sign = mask ^ mask >> 1;
    let carries = a & b | (a | b) & !sum;
    let overflows = (a ^ sum) & (b ^ sum);
    let [n, c, v] = [sum & sign != 0, carries & sign != 0, overflows & sign != 0];
    (sum, pack(n, sum == 0, c, v))
}

/// A logical result in the bits of `mask`, and its flags.
#[inline(always)]
pub(super) fn logical(result: u64, mask: u64) -> (u64, u8) {
    let result = result & mask;
    (result, pack(result > mask >> 1, result == 0, false, false))
}

/// What makes an operation of a closure that sets the flags.
pub(super) trait Finish: Copy {
    fn finish(self, set_flags: impl Fn(&mut Registers) + 'static) -> Operation;
}

#[derive(Clone, Copy)]
pub(super) struct Alone;

impl Finish for Alone {
    fn finish(self, set_flags: impl Fn(&mut Registers) + 'static) -> Operation {
        inline(set_flags)
    }
}

#[derive(Clone, Copy)]
struct ThenBranch {
    condition: Condition,
    target: u64,
    next: u64,
}

impl Finish for ThenBranch {
    fn finish(self, set_flags: impl Fn(&mut Registers) + 'static) -> Operation {
        let condition = self.condition;
        Operation::fork(self.target, self.next, move |r| {
            set_flags(r);
            condition.holds(r)
        })
    }
}

/// One operation for a comparison and the conditional branch after it, which is at `pc`.
pub(crate) fn fuse(first: &Instruction, second: &Instruction, pc: u64) -> Option<Operation> {
    use Operand::{Cond, Reg};
    let (Mnemonic::BCond, &[Reg(d), Reg(n), m], &[Cond(cond), _]) =
        (second.mnemonic(), first.operands(), second.operands())
    else {
        return None;
    };
    let branch = ThenBranch {
        condition: cond.into(),
        target: second.branch_target(pc)?,
        next: pc + 4,
    };
    let m = AnySource::new(m)?;
    setter(first.mnemonic(), d.into(), n.into(), m, branch)
}

/// `adds`, `subs` or `ands`.
pub(super) fn setter(
    mnemonic: Mnemonic,
    d: General,
    n: General,
    m: AnySource,
    then: impl Finish,
) -> Option<Operation> {
    // Each takes operands whose sign is bit 63, and gives the result, C and V.
    let add = |a: u64, b: u64| {
        let (sum, carry) = a.overflowing_add(b);
        (sum, carry, (a as i64).overflowing_add(b as i64).1)
    };
    let subtract = |a: u64, b: u64| {
        let (difference, overflow) = (a as i64).overflowing_sub(b as i64);
        (difference as u64, a >= b, overflow)
    };
    let and = |a: u64, b: u64| (a & b, false, false);
    Some(match (mnemonic, m) {
        (Mnemonic::Subs, AnySource::Small(m)) => set(d, n, m, subtract, then),
        (Mnemonic::Subs, AnySource::Plain(m)) => set(d, n, m, subtract, then),
        (Mnemonic::Subs, _) => set(d, n, m, subtract, then),
        (Mnemonic::Adds, AnySource::Small(m)) => set(d, n, m, add, then),
        (Mnemonic::Adds, _) => set(d, n, m, add, then),
        (Mnemonic::Ands, AnySource::Small(m)) => set(d, n, m, and, then),
        (Mnemonic::Ands, _) => set(d, n, m, and, then),
        _ => return None,
    })
}

fn set(
    d: General,
    n: General,
    m: impl Source,
    function: impl Fn(u64, u64) -> (u64, bool, bool) + 'static,
    then: impl Finish,
) -> Operation {
    let (to, n) = (d.destination(), n.source());
    by_width!(d, |BITS| then.finish(move |r| {
        const UNUSED: u32 = 64 - BITS;
        let (result, c, v) = function(r.slot(n) << UNUSED, m.value(r) << UNUSED);
        r.set_slot(to, result >> UNUSED);
        r.flags = pack((result as i64) < 0, result == 0, c, v);
    }))
}

pub(super) fn compare_if(
    subtracts: bool,
    n: General,
    m: AnySource,
    otherwise: u8,
    condition: Condition,
) -> Operation {
    let flipped = if subtracts { !0 } else { 0 };
    inline(move |r| {
        let (_, flags) = add_with_carry(r.whole(n), m.value(r) ^ flipped, subtracts, n.mask);
        r.flags = if condition.holds(r) { flags } else { otherwise };
    })
}

/// `rmif`
pub(super) fn insert(n: General, amount: u32, mask: u8) -> Operation {
    compute(move |r| r.flags = r.flags & !mask | r.read(n).rotate_right(amount) as u8 & mask)
}

/// `setf8` and `setf16`
pub(super) fn of_narrow(n: General, bits: u32) -> Operation {
    compute(move |r| {
        let value = r.read(n);
        let [sign, above] = [bits - 1, bits].map(|bit| value >> bit & 1 == 1);
        let is_zero = value << (64 - bits) == 0;
        r.flags = pack(sign, is_zero, r.flags & 0b0010 != 0, sign != above);
    })
}
