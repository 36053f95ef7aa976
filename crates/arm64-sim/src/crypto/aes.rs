//! AES, after FIPS 197. Byte `4 × column + row` of a vector is that cell of the state.

use std::array::from_fn;

use super::{Field, affine, from_words, words};

/// The S-box and its inverse.
static BOXES: [[u8; 256]; 2] = {
    let inverses = Field(0x1b).inverses(3);
    let (mut boxes, mut byte) = ([[0; 256]; 2], 0);
    while byte < 256 {
        let image = affine(inverses[byte], 0x1f, 0x63);
        boxes[0][byte] = image;
        boxes[1][image as usize] = byte as u8;
        byte += 1;
    }
    boxes
};

/// `aese`
pub(crate) fn encrypt(state: u128, key: u128) -> u128 {
    shift_and_substitute(state ^ key, 5, &BOXES[0])
}

/// `aesd`
pub(crate) fn decrypt(state: u128, key: u128) -> u128 {
    shift_and_substitute(state ^ key, 13, &BOXES[1])
}

/// Shifting each row by its number comes to taking every fifth byte, or every thirteenth to undo it.
#[inline(always)]
fn shift_and_substitute(state: u128, stride: usize, table: &[u8; 256]) -> u128 {
    let bytes = state.to_le_bytes();
    u128::from_le_bytes(from_fn(|at| table[usize::from(bytes[at * stride % 16])]))
}

/// `aesmc`
pub(crate) fn mix_columns(state: u128) -> u128 {
    from_words(words(state).map(mix))
}

/// `aesimc`. The inverse matrix is the forward one times that with the row (5, 0, 4, 0).
pub(crate) fn unmix_columns(state: u128) -> u128 {
    let unmix = |column: u32| mix(column ^ double(double(column ^ column.rotate_right(16))));
    from_words(words(state).map(unmix))
}

/// Multiplies by the circulant matrix with the row (2, 3, 1, 1).
fn mix(column: u32) -> u32 {
    let next = column.rotate_right(8);
    double(column ^ next) ^ next ^ (column ^ next).rotate_right(16)
}

/// Doubles each byte in the field.
fn double(bytes: u32) -> u32 {
    (bytes & 0x7f7f_7f7f) << 1 ^ ((bytes >> 7 & 0x0101_0101) * 0x1b)
}
