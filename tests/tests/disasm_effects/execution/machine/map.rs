//! The addresses of the machine. They are below 4 GiB, for gathers with 32-bit bases.

use std::ops::Range;

pub const PAGE: u64 = 4096;

/// Inaccessible but for what follows, and so large that no direct branch leaves it.
pub const REGION: Range<u64> = 0x1000_0000..0x3000_0000;

/// The code that loads a state.
pub const ENTRY: u64 = 0x2000_0000;
/// The code that stores it.
pub const EXIT: u64 = ENTRY + PAGE / 2;
/// The instruction under test, between one that prepares it and a jump to the exit. They have a
/// page of their own, as writing to a page makes QEMU translate all of it again.
pub const WORD: u64 = ENTRY + PAGE + PAGE / 2;
/// The caller's registers.
pub const SAVED: u64 = ENTRY + 0x1_0000;
/// Where indirect branches go. Nothing is there.
pub const LANDING: u64 = ENTRY + 0x2_0000;

/// The memory that instructions may access, within the reach of a literal load. Most get one page.
pub const SMALL_ARENA: Range<u64> = ENTRY + 0x3_0000..ENTRY + 0x3_1000;
pub const LARGE_ARENA: Range<u64> = ENTRY + 0x4_0000..ENTRY + 0x4_4000;

pub fn length(range: &Range<u64>) -> usize {
    (range.end - range.start) as usize
}

/// Whether a jump to `address` would run code, where any other ends in a signal.
pub fn has_code(address: u64) -> bool {
    (ENTRY..ENTRY + PAGE).contains(&address) || (WORD - 4..=WORD + 4).contains(&address)
}
