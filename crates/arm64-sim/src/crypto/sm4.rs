//! SM4, after GB/T 32907.

use super::{Field, affine, from_words, words};

/// An inversion between two uses of one affine map.
static S_BOX: [u8; 256] = {
    let inverses = Field(0xf5).inverses(2);
    let (mut table, mut byte) = ([0; 256], 0);
    while byte < 256 {
        let inverse = inverses[affine(byte as u8, 0xcb, 0xd3) as usize];
        table[byte] = affine(inverse, 0xcb, 0xd3);
        byte += 1;
    }
    table
};

/// `sm4e`
pub(crate) fn encrypt(state: u128, keys: u128) -> u128 {
    four_rounds(state, keys, &[2, 10, 18, 24])
}

/// `sm4ekey`
pub(crate) fn next_keys(keys: u128, constants: u128) -> u128 {
    four_rounds(keys, constants, &[13, 23])
}

#[inline(always)]
fn four_rounds(state: u128, keys: u128, rotations: &[u32]) -> u128 {
    let round = |[a, b, c, d]: [u32; 4], key: u32| {
        let bytes = (b ^ c ^ d ^ key).to_le_bytes();
        let word = u32::from_le_bytes(bytes.map(|byte| S_BOX[usize::from(byte)]));
        let mixed = (rotations.iter()).fold(word, |sum, &amount| sum ^ word.rotate_left(amount));
        [b, c, d, a ^ mixed]
    };
    from_words(words(keys).into_iter().fold(words(state), round))
}
