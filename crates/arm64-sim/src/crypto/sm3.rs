//! SM3, after GB/T 32905. A half of the state has its first word in the highest lane.

use super::{choose, from_words, majority, parity, words};

/// `sm3ss1`
pub(crate) fn ss1(abcd: u128, efgh: u128, constant: u128) -> u128 {
    let [a, e, constant] = [abcd, efgh, constant].map(|vector| words(vector)[3]);
    let sum = a.rotate_left(12).wrapping_add(e).wrapping_add(constant);
    from_words([0, 0, 0, sum.rotate_left(7)])
}

/// `sm3tt1a`, or `sm3tt1b` if the round is late.
pub(crate) fn first_half(state: u128, ss1: u128, word: u32, is_late: bool) -> u128 {
    let [d, c, b, a] = words(state);
    let mix = if is_late { majority } else { parity };
    let terms = [mix(a, b, c), d, words(ss1)[3] ^ a.rotate_left(12)];
    let sum = terms.into_iter().fold(word, u32::wrapping_add);
    from_words([c, b.rotate_left(9), a, sum])
}

/// `sm3tt2a`, or `sm3tt2b` if the round is late.
pub(crate) fn second_half(state: u128, ss1: u128, word: u32, is_late: bool) -> u128 {
    let [h, g, f, e] = words(state);
    let mix = if is_late { choose } else { parity };
    let terms = [mix(e, f, g), h, words(ss1)[3]];
    let sum = terms.into_iter().fold(word, u32::wrapping_add);
    from_words([g, f.rotate_left(19), e, permute(sum, 9, 17)])
}

/// `sm3partw1`. The last word depends on the first.
pub(crate) fn start_expansion(sixteen_back: u128, nine_back: u128, latest: u128) -> u128 {
    let sums = words(sixteen_back ^ nine_back);
    let start = |at: usize, three_back: u32| permute(sums[at] ^ three_back.rotate_left(15), 15, 23);
    let [_, x, y, z] = words(latest);
    let first = start(0, x);
    from_words([first, start(1, y), start(2, z), start(3, first)])
}

/// `sm3partw2`. What the first word gains, the last must take into account.
pub(crate) fn finish_expansion(started: u128, six_back: u128, thirteen_back: u128) -> u128 {
    let gains = six_back ^ from_words(words(thirteen_back).map(|word| word.rotate_left(7)));
    let correction = permute((gains as u32).rotate_left(15), 15, 23);
    started ^ gains ^ from_words([0, 0, 0, correction])
}

/// The standard's P0 and P1.
fn permute(word: u32, first: u32, second: u32) -> u32 {
    word ^ word.rotate_left(first) ^ word.rotate_left(second)
}
