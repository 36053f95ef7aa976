//! Draws values from proptest's strategies, the same on every 64-bit host.
//!
//! Some results of LLVM and QEMU are recorded as digests, which hold only while the inputs stay the
//! same. So the workspace pins proptest's version, and this crate names the algorithm, where
//! proptest's default would follow the environment.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

/// How many times the usual number of cases a test runs: `ARM64_TEST_EFFORT`, or 1.
pub fn effort() -> u32 {
    setting("ARM64_TEST_EFFORT", 1)
}

/// The seed of tests whose inputs are not tied to a record: `ARM64_TEST_SEED`, or 64.
pub fn test_seed() -> u64 {
    setting("ARM64_TEST_SEED", 64).into()
}

fn setting(name: &str, default: u32) -> u32 {
    let Ok(text) = std::env::var(name) else {
        return default;
    };
    let number = text.parse().ok().filter(|&number| number > 0);
    number.unwrap_or_else(|| panic!("{name} is {text:?}, but must be a positive number"))
}

/// A runner whose values depend only on `seed`.
pub fn runner(seed: u64) -> TestRunner {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    let config = ProptestConfig {
        failure_persistence: None,
        max_shrink_iters: 4096,
        // A runner counts what its filters reject over its whole life, which here has no limit.
        max_local_rejects: u32::MAX,
        ..ProptestConfig::default()
    };
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, &key))
}

/// Endless values of `strategy`, for a tool or a table that has no failure to shrink.
pub fn values<S: Strategy>(seed: u64, strategy: S) -> impl Iterator<Item = S::Value> {
    let mut runner = runner(seed);
    std::iter::repeat_with(move || {
        let tree = strategy.new_tree(&mut runner);
        tree.expect("the strategy has values").current()
    })
}

/// Endless bits for the operand fields of an instruction: all zeros, all ones, and then random.
///
/// Of each four random words, the third has few bits set and the fourth many, to come near the
/// fields' limits.
pub fn operand_bits(seed: u64) -> impl Iterator<Item = u32> {
    let triples = values(seed, any::<(u32, u32, u32)>()).enumerate();
    let words = triples.map(|(index, (a, b, c))| match index % 4 {
        2 => a & b & c,
        3 => a | b | c,
        _ => a,
    });
    [0, !0].into_iter().chain(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// If this fails after an update of proptest or rand, the records must be made again.
    #[test]
    fn the_sequence_is_that_of_chacha20() {
        // The key stream for a key and a nonce of zeros begins 76 b8 e0 ad a0 f1 3d 90 40 5d 6a e5,
        // by the first test vector of RFC 8439, appendix A.1.
        let words = Vec::from_iter(values(0, any::<u32>()).take(3));
        assert_eq!(words, [0xade0_b876, 0x903d_f1a0, 0xe56a_5d40]);
    }

    #[test]
    fn each_seed_has_its_own_values() {
        let first = |seed| Vec::from_iter(values(seed, any::<u64>()).take(4));
        assert_eq!(first(1), first(1));
        assert_ne!(first(1), first(2));
        assert_ne!(first(1), first(1 << 32 | 1));
    }
}
