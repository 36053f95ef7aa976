//! A seeded sample of words that reaches every encoding.

use std::collections::BTreeMap;
use std::ptr;

use arm64_disasm::internal::{self, Candidate};
use arm64_disasm::{Instruction, Undefined, decode, decode_without_aliases};
use proptest::prelude::any;

use crate::compare::Comparison;
use crate::pattern::Pattern;
use crate::report::Fault;

/// The words of each encoding, with random operands.
const WORDS_OF_AN_ENCODING: usize = 24;
/// How long to look for a word that decodes as the encoding.
const SEARCH: usize = 1 << 17;

/// Checks `random_words` words of `scope`, and for each encoding in it some words and each
/// neighbour that differs in one fixed bit.
pub fn run(scope: Pattern, random_words: u64, comparison: &mut Comparison) {
    for (_, word) in (0..random_words).zip(seeded::values(0, any::<u32>())) {
        comparison.check(scope.fill(word));
    }

    // For each encoding: one of its candidates, and whether any word has reached it.
    let mut reached: BTreeMap<_, (Candidate, bool)> = BTreeMap::new();
    for candidate in internal::candidates() {
        let Candidate { mask, bits, .. } = candidate;
        let whole = Pattern { mask, bits };
        let Some(pattern) = whole.and(scope) else {
            continue;
        };
        let seed = u64::from(mask) << 32 | u64::from(bits);
        let words = || seeded::operand_bits(seed).map(|bits| pattern.fill(bits));
        for word in words().take(WORDS_OF_AN_ENCODING) {
            comparison.check(word);
        }
        let fixed_bits = (0..32).filter(|bit| (mask & !scope.mask) >> bit & 1 == 1);
        for (bit, free) in fixed_bits.zip(seeded::values(!seed, any::<u32>())) {
            comparison.check(pattern.fill(free) ^ 1 << bit);
        }

        // Chance could miss the one value of a field that a row stands for.
        let is_reached = |&word: &u32| reaches(word, candidate);
        let found = match pattern.mask.count_zeros() <= SEARCH.ilog2() {
            true => pattern.words().find(is_reached),
            false => words().take(SEARCH).find(is_reached),
        };
        found.inspect(|&word| comparison.check(word));
        if pattern == whole {
            let entry = reached.entry(ptr::from_ref(candidate.encoding));
            entry.or_insert((candidate, false)).1 |= found.is_some();
        }
    }
    for (candidate, _) in reached.into_values().filter(|(_, is_reached)| !is_reached) {
        let mnemonic = candidate.form.mnemonic;
        comparison
            .report
            .add(Fault::Unreached, candidate.bits, mnemonic, || {
                "an earlier row takes all its words, so it should be a `sibling`".to_owned()
            });
    }
}

fn reaches(word: u32, candidate: Candidate) -> bool {
    let is_it = |decoded: Result<Instruction, Undefined>| {
        decoded.is_ok_and(|found| ptr::eq(internal::encoding(&found), candidate.encoding))
    };
    is_it(decode(word)) || is_it(decode_without_aliases(word))
}
