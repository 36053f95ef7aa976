//! How the generated table writes an encoding: as one number, which is unpacked at compile time.
//! The compiler takes far longer to check thousands of struct expressions than to run this.

use super::{Encoding, Requirement, Rule, Slot};

/// What the encodings of one cargo feature share, and name by its index.
pub struct Shared {
    pub slots: &'static [&'static [Slot]],
    pub needs: &'static [Requirement],
    pub rules: &'static [&'static [Rule]],
}

/// The hexadecimal digits of each number are its bits (8), mask (8), slots (4), needs (4), usage
/// (4), rules (2) and roles (2).
pub const fn unpack<const N: usize>(shared: &Shared, packed: [u128; N]) -> [Encoding; N] {
    const BLANK: Encoding = Encoding {
        bits: 0,
        mask: 0,
        slots: &[],
        rules: &[],
        needs: Requirement(&[]),
        usage: 0,
        roles: 0,
    };
    let (mut encodings, mut index) = ([BLANK; N], 0);
    while index < N {
        let number = packed[index];
        encodings[index] = Encoding {
            bits: (number >> 96) as u32,
            mask: (number >> 64) as u32,
            slots: shared.slots[(number >> 48) as u16 as usize],
            needs: shared.needs[(number >> 32) as u16 as usize],
            usage: (number >> 16) as u16,
            rules: shared.rules[(number >> 8) as u8 as usize],
            roles: number as u8 as u16,
        };
        index += 1;
    }
    encodings
}
