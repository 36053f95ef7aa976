//! SHA-1, after FIPS 180-4.

use super::{choose, from_words, majority, parity, words};

/// `sha1c`
pub(crate) fn choice_rounds(abcd: u128, e: u128, schedule: u128) -> u128 {
    four_rounds(abcd, e, schedule, choose)
}

/// `sha1p`
pub(crate) fn parity_rounds(abcd: u128, e: u128, schedule: u128) -> u128 {
    four_rounds(abcd, e, schedule, parity)
}

/// `sha1m`
pub(crate) fn majority_rounds(abcd: u128, e: u128, schedule: u128) -> u128 {
    four_rounds(abcd, e, schedule, majority)
}

#[inline(always)]
fn four_rounds(abcd: u128, e: u128, schedule: u128, mix: fn(u32, u32, u32) -> u32) -> u128 {
    let ([mut a, mut b, mut c, mut d], mut e) = (words(abcd), e as u32);
    for word in words(schedule) {
        let terms = [a.rotate_left(5), mix(b, c, d), e];
        let new = terms.into_iter().fold(word, u32::wrapping_add);
        (a, b, c, d, e) = (new, a, b.rotate_left(30), c, d);
    }
    from_words([a, b, c, d])
}

/// `sha1su0`, of the words from 16, 12 and 8 back.
pub(crate) fn start_schedule(oldest: u128, older: u128, old: u128) -> u128 {
    oldest ^ (oldest >> 64 | older << 64) ^ old
}

/// `sha1su1`. The last word depends on the first.
pub(crate) fn finish_schedule(started: u128, latest: u128) -> u128 {
    let [a, b, c, d] = words(started ^ latest >> 32).map(|word| word.rotate_left(1));
    from_words([a, b, c, d ^ a.rotate_left(1)])
}
