//! What a constant costs, for a compiler that chooses between loading it again and keeping it.

use arm64_bits::Width;

use super::MovPlan;

/// The number of instructions, 1 to 4, in which [`mov`](crate::MacroAssembler::mov) puts the low
/// bits of `value` into a register of `width`.
pub fn mov_length(value: u64, width: Width) -> usize {
    MovPlan::new(value & width.mask(), width).steps().len()
}

/// The number of 16-bit parts of a register of `width` that `value` leaves zero.
#[doc(alias = "CountClearHalfWords")]
pub fn clear_halfwords(value: u64, width: Width) -> u32 {
    let is_clear = |index: &u32| value >> (16 * index) & 0xffff == 0;
    (0..width.bits() / 16).filter(is_clear).count() as u32
}

/// Whether one `movz` puts the low bits of `value` into a register of `width`.
#[doc(alias = "IsImmMovz")]
pub fn fits_movz(value: u64, width: Width) -> bool {
    clear_halfwords(value, width) + 1 >= width.bits() / 16
}

/// Whether one `movn` puts the low bits of `value` into a register of `width`.
#[doc(alias = "IsImmMovn")]
pub fn fits_movn(value: u64, width: Width) -> bool {
    fits_movz(!value, width)
}
