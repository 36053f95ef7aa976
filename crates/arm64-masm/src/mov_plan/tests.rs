//! Runs plans on a model of their instructions, and compares their lengths with those of llc.

extern crate std;

use std::collections::BTreeSet;
use std::sync::LazyLock;
use std::vec::Vec;

use arm64_bits::Width::{self, W32, W64};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Union;
use proptest::test_runner::RngSeed;

use super::{MovPlan, Step, up_to_three_steps};

/// Every bitmask immediate of 64 bits, from the definition.
static BITMASKS: LazyLock<BTreeSet<u64>> = LazyLock::new(|| {
    let mut all = BTreeSet::new();
    for size in [2, 4, 8, 16, 32, 64] {
        for ones in 1..size {
            let set = (0..64).filter(|bit| bit % size < ones);
            let pattern: u64 = set.map(|bit| 1 << bit).sum();
            all.extend((0..size).map(|amount| pattern.rotate_left(amount)));
        }
    }
    all
});

/// What the plan leaves in the X register. Panics at an operand that has no encoding.
fn execute(plan: &MovPlan) -> u64 {
    let width = plan.width();
    let positioned = |half: u16, shift: u8| {
        assert!(shift % 16 == 0 && u32::from(shift) < width.bits());
        u64::from(half) << shift
    };
    let bitmask = |value: u64| {
        assert_eq!(value, value & width.mask());
        let copy = if width == W32 { value << 32 } else { 0 };
        assert!(BITMASKS.contains(&(value | copy)), "{plan:x?}");
        value
    };
    let shifted = |value: u64, amount: u8| {
        assert!(u32::from(amount) < width.bits());
        value << amount
    };
    let run = |rd: Option<u64>, step: Step| {
        let rd = || rd.expect("the first step must not read the register");
        let result = match step {
            Step::Movz { half, shift } => positioned(half, shift),
            Step::Movn { half, shift } => !positioned(half, shift),
            Step::Movk { half, shift } => {
                rd() & !positioned(0xffff, shift) | positioned(half, shift)
            }
            Step::Bitmask(value) => bitmask(value),
            Step::Orr(value) => rd() | bitmask(value),
            Step::And(value) => rd() & bitmask(value),
            Step::Eor(value) => rd() ^ bitmask(value),
            Step::OrrShifted(amount) => rd() | shifted(rd(), amount),
            Step::EorShifted(amount) => rd() ^ shifted(rd(), amount),
            Step::EonShifted(amount) => rd() ^ !shifted(rd(), amount),
        };
        Some(result & width.mask())
    };
    plan.steps().fold(None, run).expect("an empty plan")
}

#[track_caller]
fn assert_loads(value: u64, width: Width, max_len: usize) {
    let plan = MovPlan::new(value, width);
    assert_eq!(execute(&plan), value & width.mask(), "{plan:x?}");
    assert!(plan.width().bits() <= width.bits(), "{plan:x?}");
    assert!(plan.len() <= max_len, "{value:#x}: {plan:x?}");
}

/// Constants, each with the number of instructions that llc takes.
fn recorded() -> Vec<(u64, usize)> {
    let text = include_str!("../../tests/data/llc-mov-lengths.txt");
    let parse = |line: &str| {
        let (value, len) = line.split_once(' ').unwrap();
        (
            u64::from_str_radix(value, 16).unwrap(),
            len.parse().unwrap(),
        )
    };
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let rows: Vec<_> = lines.map(parse).collect();
    assert!(rows.len() >= 5000);
    rows
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(64),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// A bitmask. Each element size is as likely as another, though most bitmasks have the largest.
fn bitmask() -> impl Strategy<Value = u64> {
    Union::new([2, 4, 8, 16, 32, 64].map(|size| {
        let repeats = |mask: &u64| *mask == mask.rotate_left(size);
        select(Vec::from_iter(BITMASKS.iter().copied().filter(repeats)))
    }))
}

/// The bits that one `movk` changes.
fn change_of_a_halfword() -> impl Strategy<Value = u64> {
    (any::<u16>(), 0..4).prop_map(|(half, index)| u64::from(half) << (16 * index))
}

#[test]
fn no_plan_is_longer_than_that_of_llc() {
    for (value, len) in recorded() {
        assert_loads(value, W64, len);
    }
}

#[test]
fn a_w_register_takes_the_low_half_in_at_most_two_steps() {
    for (value, len) in recorded() {
        assert_loads(value, W32, if value >> 32 == 0 { len } else { 2 });
    }
}

#[test]
fn single_steps_are_those_of_llvm_mc() {
    let movz = |half, shift| Step::Movz { half, shift };
    let movn = |half, shift| Step::Movn { half, shift };
    for (value, width, step) in [
        (0, W64, movz(0, 0)),
        (0, W32, movz(0, 0)),
        (u64::MAX, W64, movn(0, 0)),
        (0xffff_ffff, W32, movn(0, 0)),
        (0xffff, W32, movz(0xffff, 0)),
        (0xffff_0000, W32, movz(0xffff, 16)),
        (0xff << 48, W64, movz(0xff, 48)),
        (!0xffff, W64, movn(0xffff, 0)),
        (u64::MAX >> 1, W64, movn(0x8000, 48)),
        (0xffff_fff0, W32, movn(0xf, 0)),
        (0xffff_fff0, W64, Step::Bitmask(0xffff_fff0)),
        (0xffff_ffff, W64, Step::Bitmask(0xffff_ffff)),
        (0x1_ffff, W32, movn(0xfffe, 16)),
        (0x1_8000, W32, Step::Bitmask(0x1_8000)),
    ] {
        let plan = MovPlan::new(value, width);
        assert_eq!(
            (Vec::from_iter(plan.steps()), plan.width()),
            ([step].into(), width)
        );
    }
}

#[test]
fn every_bitmask_takes_one_step() {
    for &bitmask in BITMASKS.iter() {
        assert_loads(bitmask, W64, 1);
        if bitmask == bitmask.rotate_left(32) {
            assert_loads(bitmask, W32, 1);
            assert_loads(bitmask >> 32, W64, 1);
        }
    }
}

fn assert_is_as_short_as_the_search(value: u64) {
    for value in [value, !value] {
        // The searches are for values that are not all zeros or all ones.
        if value.wrapping_add(1) > 1 {
            let searched = up_to_three_steps(value);
            assert_loads(value, W64, searched.map_or(4, |plan| plan.len()));
        }
    }
}

#[test]
fn the_quick_tests_skip_no_search_that_would_load_a_recorded_constant() {
    for (value, _) in recorded() {
        assert_is_as_short_as_the_search(value);
    }
}

proptest! {
    #![proptest_config(seeded(20_000))]

    #[test]
    fn each_movk_after_a_bitmask_adds_at_most_one_step(
        bitmask in select(Vec::from_iter(BITMASKS.iter().copied())),
        first in change_of_a_halfword(),
        second in change_of_a_halfword(),
    ) {
        assert_loads(bitmask ^ first, W64, 2);
        assert_loads(bitmask ^ first ^ second, W64, 3);
    }

    #[test]
    fn two_bitmasks_take_two_steps(a in bitmask(), b in bitmask()) {
        for value in [a | b, a & b, a ^ b] {
            assert_loads(value, W64, 2);
        }
    }

    #[test]
    fn the_quick_tests_skip_no_search_that_would_succeed(bits: u64, unused in 0..64_u32) {
        assert_is_as_short_as_the_search(bits >> unused);
    }
}

proptest! {
    #![proptest_config(seeded(6000))]

    #[test]
    fn a_shifted_copy_adds_one_step(low in 0..1_u64 << 32, shift in 17..=47_u32) {
        assert_loads(low | low << 32, W64, 3);
        for (seed, len) in [(!(low & 0xffff), 2), (!(low & !0xffff), 2), (!low, 3)] {
            assert_loads(seed ^ seed << shift, W64, len);
            assert_loads(seed ^ !(seed << shift), W64, len);
        }
    }
}

#[test]
fn halves_agree_as_they_would_one_shift_at_a_time() {
    let mixed = |index: u64| (index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 29) as u32;
    for index in 0..100_000 {
        let (mut low, high) = (mixed(index), mixed(index + 100_000));
        let at = |low: u32, excess: u64| (high >> excess ^ low << excess) & 0xffff;
        // Some agree at each shift, also at those just outside the range.
        if index % 32 <= 16 {
            low = low & 0xffff | at(low, index % 32) << 16;
        }
        let expected = (1..16).any(|excess| at(low, excess) == low >> 16);
        assert_eq!(
            super::shifted::halves_agree(low, high),
            expected,
            "{low:#x} {high:#x}"
        );
    }
}
