//! The least that `straight` can cost: fields are ORed together and stored, with no check.

use arm64_bits::{LogicalImmediate, Width};

use super::tables::{Blocks, STRAIGHT_BLOCKS};

pub(super) fn straight(blocks: &Blocks<u8, u8>, words: &mut [[u32; 16]]) {
    for (block, words) in (0..STRAIGHT_BLOCKS).zip(words) {
        let r = &blocks[block % 256];
        let at = |field: u8, lsb: u32| u32::from(field) << lsb;
        let dn = |i: usize| at(r[i].d, 0) | at(r[i].n, 5);
        let dnm = |i: usize| dn(i) | at(r[i].m, 16);
        let single = |i: usize| dn(i) | u32::from(r[i].offset) << 7;
        let pair = |i: usize| dn(i) | at(r[i].a, 10) | (r[i].pair_offset as u32 & 0x3f8) << 12;
        let wide = |i: usize| at(r[i].d, 0) | u32::from(r[i].half) << 5 | at(r[i].half_shift, 17);
        let mask =
            LogicalImmediate::encode(r[2].mask, Width::W64).map_or(0, LogicalImmediate::bits);
        *words = [
            0x8b00_0000 | dnm(0),
            0xd100_0000 | dn(1) | u32::from(r[1].imm12) << 10,
            0x9200_0000 | dn(2) | mask << 10,
            0xaa00_0000 | dnm(3) | at(r[3].shift, 10),
            0xf940_0000 | single(4),
            0xf900_0000 | single(5),
            0xa940_0000 | pair(6),
            0xa900_0000 | pair(7),
            0xd280_0000 | wide(8),
            0xf280_0000 | wide(9),
            0xeb00_001f | at(r[10].n, 5) | at(r[10].m, 16),
            0x9a80_b000 | dnm(11),
            0x9b00_0000 | dnm(12) | at(r[12].a, 10),
            0xd340_0000
                | dn(13)
                | at(r[13].shift.wrapping_neg() % 64, 16)
                | at(63 - r[13].shift, 10),
            0x1e60_2800 | at(r[14].fd, 0) | at(r[14].fn_, 5) | at(r[14].fm, 16),
            0x9e67_0000 | at(r[15].fd, 0) | at(r[15].n, 5),
        ];
    }
}
