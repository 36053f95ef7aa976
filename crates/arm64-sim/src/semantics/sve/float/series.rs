//! The steps towards sines, cosines and exponentials.

use crate::fpu::{Format, Fpu};

/// The architecture's coefficients of the series for the sine and for the cosine. The rest of each
/// eight are zero.
fn coefficients(format: Format) -> [&'static [u64]; 2] {
    match format.bits {
        16 => [&[0x3c00, 0xb155, 0x2030], &[0x3c00, 0xb800, 0x293a]],
        32 => [
            &[
                0x3f80_0000,
                0xbe2a_aaab,
                0x3c08_8886,
                0xb950_08b9,
                0x3636_9d6d,
            ],
            &[
                0x3f80_0000,
                0xbf00_0000,
                0x3d2a_aaa6,
                0xbab6_0705,
                0x37cd_37cc,
            ],
        ],
        _ => [
            &[
                0x3ff0_0000_0000_0000,
                0xbfc5_5555_5555_5543,
                0x3f81_1111_1110_f30c,
                0xbf2a_01a0_19b9_2fc6,
                0x3ec7_1de3_51f3_d22b,
                0xbe5a_e5e2_b60f_7b91,
                0x3de5_d840_8868_552f,
            ],
            &[
                0x3ff0_0000_0000_0000,
                0xbfe0_0000_0000_0000,
                0x3fa5_5555_5555_5536,
                0xbf56_c16c_16c1_3a0b,
                0x3efa_01a0_19b1_e8d8,
                0xbe92_7e4f_7282_f468,
                0x3e21_ee96_d264_1b13,
                0xbda8_f763_80fb_b401,
            ],
        ],
    }
}

/// `ftmad`. The sign of `square` chooses the series.
pub(super) fn trigonometric_step(fpu: &mut Fpu, sum: u64, square: u64, term: usize) -> u64 {
    let series = coefficients(fpu.format)[usize::from(square & fpu.format.sign() != 0)];
    let coefficient = series.get(term).copied().unwrap_or(0);
    fpu.multiply_add(coefficient, sum, fpu.absolute(square))
}

/// `ftsmul`: the square of `angle`, which is negative in the odd quadrants.
pub(super) fn starting_value(fpu: &mut Fpu, angle: u64, quadrant: u64) -> u64 {
    let (format, square) = (fpu.format, fpu.multiply(angle, angle));
    match format.is_nan(square) {
        true => square,
        false => format.magnitude(square) | (quadrant % 2 * format.sign()),
    }
}

/// `ftssel`: what the sum of the series is multiplied by.
pub(super) fn first_factor(fpu: &Fpu, angle: u64, quadrant: u64) -> u64 {
    let one = coefficients(fpu.format)[0][0];
    let factor = if quadrant & 1 == 0 { angle } else { one };
    match quadrant & 2 {
        0 => factor,
        _ => fpu.negate(factor),
    }
}

/// `2^(index / 64)`, with 62 bits after the point.
const POWERS_OF_TWO: [u64; 64] = {
    let (mut powers, mut index) = ([0; 64], 0);
    while index < 64 {
        // For each bit of the exponent, from its lowest: double if it is set, and take the root.
        let (mut power, mut bit) = (1_u128 << 62, 0);
        while bit < 6 {
            power = (power << (62 + (index >> bit & 1))).isqrt();
            bit += 1;
        }
        powers[index] = power as u64;
        index += 1;
    }
    powers
};

/// `fexpa`: two to the power of a fixed-point number, which has the exponent's bias.
pub(super) fn exponential(format: Format, bits: u64) -> u64 {
    let index_bits = if format == Format::HALF { 5 } else { 6 };
    let power = POWERS_OF_TWO[(bits << (6 - index_bits)) as usize % 64];
    let fraction = ((power - (1 << 62)) >> (61 - format.fraction_bits)).div_ceil(2);
    format.magnitude(bits >> index_bits << format.fraction_bits) | fraction
}
