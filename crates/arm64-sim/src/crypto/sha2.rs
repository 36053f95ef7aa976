//! SHA-256 and SHA-512, after FIPS 180-4.

use super::{choose, from_words, majority, words};

/// The standard's Σ: three rotations.
macro_rules! big_sigma {
    ($word:expr, $a:literal, $b:literal, $c:literal) => {
        $word.rotate_right($a) ^ $word.rotate_right($b) ^ $word.rotate_right($c)
    };
}

/// The standard's σ: two rotations and a shift.
macro_rules! small_sigma {
    ($word:expr, $a:literal, $b:literal, $shift:literal) => {
        $word.rotate_right($a) ^ $word.rotate_right($b) ^ $word >> $shift
    };
}

/// Both halves of the state after four rounds: what `sha256h` and `sha256h2` give.
pub(crate) fn rounds_256(abcd: u128, efgh: u128, schedule: u128) -> [u128; 2] {
    let round = |[[a, b, c, d], [e, f, g, h]]: [[u32; 4]; 2], word| {
        let terms = [h, big_sigma!(e, 6, 11, 25), choose(e, f, g)];
        let first = terms.into_iter().fold(word, u32::wrapping_add);
        let second = big_sigma!(a, 2, 13, 22).wrapping_add(majority(a, b, c));
        [
            [first.wrapping_add(second), a, b, c],
            [first.wrapping_add(d), e, f, g],
        ]
    };
    let state = [abcd, efgh].map(words);
    (words(schedule).into_iter().fold(state, round)).map(from_words)
}

/// `sha256su0`
pub(crate) fn start_schedule_256(oldest: u128, older: u128) -> u128 {
    let (oldest, next) = (words(oldest), words(oldest >> 32 | older << 96));
    from_words([0, 1, 2, 3].map(|at| oldest[at].wrapping_add(small_sigma!(next[at], 7, 18, 3))))
}

/// `sha256su1`. The last two words depend on the first two.
pub(crate) fn finish_schedule_256(started: u128, old: u128, latest: u128) -> u128 {
    let (started, seven_back) = (words(started), words(old >> 32 | latest << 96));
    let finish = |at: usize, two_back: u32| {
        (started[at].wrapping_add(seven_back[at])).wrapping_add(small_sigma!(two_back, 17, 19, 10))
    };
    let [_, _, y, z] = words(latest);
    let (a, b) = (finish(0, y), finish(1, z));
    from_words([a, b, finish(2, a), finish(3, b)])
}

fn halves(vector: u128) -> [u64; 2] {
    [vector as u64, (vector >> 64) as u64]
}

fn from_halves(low: u64, high: u64) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// `sha512h`: the standard's T1 of two rounds, the first in the upper half.
pub(crate) fn first_terms_512(sums: u128, fg: u128, de: u128) -> u128 {
    let ([low, high], [f, g], [d, e]) = (halves(sums), halves(fg), halves(de));
    let term = |e: u64, f, g| big_sigma!(e, 14, 18, 41).wrapping_add(choose(e, f, g));
    let high = high.wrapping_add(term(e, f, g));
    from_halves(low.wrapping_add(term(high.wrapping_add(d), e, f)), high)
}

/// `sha512h2`: adds T2 of the two rounds.
pub(crate) fn second_terms_512(firsts: u128, c: u128, ab: u128) -> u128 {
    let ([low, high], [a, b]) = (halves(firsts), halves(ab));
    let term = |a: u64, b, c| big_sigma!(a, 28, 34, 39).wrapping_add(majority(a, b, c));
    let high = high.wrapping_add(term(a, b, c as u64));
    from_halves(low.wrapping_add(term(high, a, b)), high)
}

/// `sha512su0`
pub(crate) fn start_schedule_512(oldest: u128, older: u128) -> u128 {
    let [low, high] = halves(oldest);
    let start = |word: u64, next: u64| word.wrapping_add(small_sigma!(next, 1, 8, 7));
    from_halves(start(low, high), start(high, older as u64))
}

/// `sha512su1`
pub(crate) fn finish_schedule_512(started: u128, two_back: u128, seven_back: u128) -> u128 {
    let [started, two_back, seven_back] = [started, two_back, seven_back].map(halves);
    let finish = |at: usize| {
        let sum = started[at].wrapping_add(seven_back[at]);
        sum.wrapping_add(small_sigma!(two_back[at], 19, 61, 6))
    };
    from_halves(finish(0), finish(1))
}
