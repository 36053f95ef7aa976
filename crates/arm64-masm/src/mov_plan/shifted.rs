//! The forms that end by joining the register with a shifted copy of itself.
//!
//! For `eor` and `eon` the register first holds a *seed*: a 32-bit value below 32 ones, which is a
//! `movn` and perhaps a `movk`. The two results are complements, so the tests here complement the
//! value as needed and then think of `seed ^ seed << shift` alone.

use core::ops::RangeInclusive;

use arm64_bits::Width;

use super::{MovPlan, Plain, Step};

/// Any other shift leaves a halfword of zeros or ones in the result, and so gains nothing.
const SHIFTS: RangeInclusive<u8> = 17..=47;
const UPPER_HALF: u64 = !Width::W32.mask();

#[inline]
pub(super) fn has_equal_halves(value: u64) -> bool {
    value == value.rotate_left(32)
}

/// The low half, then a copy of it in the upper half.
pub(super) fn equal_halves(value: u64) -> Option<MovPlan> {
    has_equal_halves(value).then(|| {
        let low_half = Plain::new(value & !UPPER_HALF, Width::W64);
        low_half.plan().then(Step::OrrShifted(32))
    })
}

/// A seed, then `eor` or `eon`, in at most `max_len` steps.
pub(super) fn eor_with_itself(value: u64, max_len: u8) -> Option<MovPlan> {
    if !may_take_three_steps(value) {
        return None;
    }
    let undo = |result: u64, shift: u8, last: Step| {
        // Twice the shift is past the low half, so there the operation is its own inverse.
        let seed = UPPER_HALF | result ^ result << shift;
        if seed ^ seed << shift != result {
            return None;
        }
        let seed = Plain::new(seed, Width::W64);
        (seed.len() < max_len).then(|| seed.plan().then(last))
    };
    SHIFTS.into_iter().find_map(|shift| {
        undo(value, shift, Step::EorShifted(shift))
            .or_else(|| undo(!value, shift, Step::EonShifted(shift)))
    })
}

/// True of every result whose seed is a single `movn`.
#[inline]
pub(super) fn may_take_two_steps(value: u64) -> bool {
    // A `movn` of the second halfword leaves ones in the first, and they last to the end.
    let starts_uniform = (value as u16).wrapping_add(1) <= 1;

    // A seed from the first halfword has 17 bits that may differ from the bit below. The result has
    // them twice over, without overlap, and a zero on top.
    let result = complement_if_set(value, 63);
    let changes = result ^ result << 1;
    let (original, copy) = (changes & 0x1_ffff, changes >> 17);
    let is_copied = original.wrapping_shr(original.trailing_zeros())
        == copy.wrapping_shr(copy.trailing_zeros());
    starts_uniform | is_copied
}

/// True of every result, whatever its seed.
#[inline]
pub(super) fn may_take_three_steps(value: u64) -> bool {
    may_have_long_shift(value) | may_have_short_shift(value)
}

/// With a shift of 32 or more, the upper half is the complement of the low half shifted left.
#[inline]
fn may_have_long_shift(value: u64) -> bool {
    // Past 32, the shift leaves bit 32 set. At 32, the complement of a result is a result.
    let result = !complement_if_set(value, 32);
    let (low, copy) = (result as u32, !(result >> 32) as u32);
    let excess = copy.trailing_zeros().wrapping_sub(low.trailing_zeros());
    (low.wrapping_shl(excess) == copy) | (copy == 0)
}

/// With a shift below 32, each half of the result gives the seed's second halfword, and the two
/// must agree.
#[inline]
fn may_have_short_shift(value: u64) -> bool {
    // Such a shift leaves the top bit clear.
    let result = complement_if_set(value, 63);
    halves_agree(result as u32, !(result >> 32) as u32)
}

/// Whether some `excess` from 1 to 15 makes the low halfword of `high >> excess ^ low << excess` the
/// upper halfword of `low`.
///
/// Three are tried at once, in lanes of 21 bits that start five shifts apart.
#[inline]
pub(super) fn halves_agree(low: u32, high: u32) -> bool {
    const EACH: u64 = 1 | 1 << 21 | 1 << 42;
    const HALFWORDS: u64 = 0xffff * EACH;
    let (low, wanted, high) = (u64::from(low), u64::from(low >> 16) * EACH, u64::from(high));
    let lows = low & 0xffff | (low & 0x7ff) << (21 + 5) | (low & 0x3f) << (42 + 10);
    let highs = high & 0x1f_ffff | (high >> 5 & 0x1f_ffff) << 21 | high >> 10 << 42;
    let mut carries = EACH << 16;
    for shift in 1..6 {
        // A lane carries into its bit 16 unless it is zero.
        carries &= ((highs >> shift ^ lows << shift ^ wanted) & HALFWORDS) + HALFWORDS;
    }
    carries != EACH << 16
}

/// `value` or its complement, whichever has `bit` clear.
#[inline]
fn complement_if_set(value: u64, bit: u32) -> u64 {
    value ^ (value >> bit & 1).wrapping_neg()
}
