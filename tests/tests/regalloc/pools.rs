//! The sets of registers that the tests let the allocator use.

use arm64_regalloc::prelude::*;

/// A mask of general registers and one of vector registers, or else all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pool(pub Option<(u32, u32)>);

pub const POOLS: [Pool; 6] = [
    Pool::ALL,
    Pool::ALL,
    Pool::ARGUMENTS,
    Pool::CALLEE_SAVED,
    // No argument is in these, and only two of the vectors can be a by-element operand.
    Pool(Some((0xf << 9, 0xf << 14))),
    Pool(Some((0b11 | 0b11 << 20, 0xf << 6))),
];

impl Pool {
    pub const ALL: Self = Self(None);
    pub const ARGUMENTS: Self = Self(Some((0xf, 0xf)));
    pub const CALLEE_SAVED: Self = Self(Some((0xf << 19, 0xf << 8)));

    pub fn apply(self, f: &mut FunctionBuilder) {
        if let Some((general, vectors)) = self.0 {
            f.set_allocatable(RegList::from_masks(general, vectors));
        }
    }
}
