//! Random programs of every general macro, executed and compared with a model.
//!
//! A program is a few functions, each a tree of [steps](step::Step). All are valid, so being
//! refused is a failure too. To add a macro, add a row to one of the `kinds!` tables: its operands'
//! strategies, the call, and what it does to the [model](model::Model).

mod barriers;
mod branches;
mod calls;
mod context;
mod layout;
mod memory;
mod model;
mod numbers;
mod operands;
mod run;
mod stack;
mod step;
mod values;

use std::cell::RefCell;
use std::collections::BTreeSet;

use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::strategy::Union;
use run::{Covered, Runner};
use step::{Kind, Step, one_of};

/// How deep steps nest inside those of a function.
const DEPTH: u32 = 3;

/// What the steps that hold others are made of.
struct Parts {
    body: BoxedStrategy<Vec<Step>>,
    block_body: BoxedStrategy<Vec<Step>>,
    /// Steps that never run.
    gap: BoxedStrategy<Vec<Step>>,
    alignment: BoxedStrategy<usize>,
}

/// How large the parts of a program are.
#[derive(Clone)]
struct Scale {
    /// The length of a gap or a run, in instructions.
    words: BoxedStrategy<usize>,
    alignment: BoxedStrategy<usize>,
    /// A block has neither islands nor the errata's padding, so it is short and has no hazards.
    is_in_block: bool,
}

impl Scale {
    fn in_block() -> Self {
        Self {
            words: (0..8_usize).boxed(),
            alignment: (2..6_u32).prop_map(|bits| 1 << bits).boxed(),
            is_in_block: true,
        }
    }

    /// With some lengths about the `reach` of a branch, in instructions.
    fn around(reach: usize) -> Self {
        let words = prop_oneof![
            12 => 0..40_usize,
            2 => 0..10_000_usize,
            1 => 0..reach * 5 / 4,
            2 => reach - 200..reach + 8,
        ];
        let bits = prop_oneof![30 => 2..8_u32, 1 => 8..=16_u32];
        Self {
            words: words.boxed(),
            alignment: bits.prop_map(|bits| 1 << bits).boxed(),
            is_in_block: false,
        }
    }

    fn gap(&self) -> BoxedStrategy<Vec<Step>> {
        vec(one_of(layout::gaps(&self.words)), 0..3).boxed()
    }

    /// The kinds of steps that nest up to `depth` deep, in groups with their weights.
    fn kinds(&self, depth: u32) -> Vec<(u32, Vec<Kind>)> {
        let mut groups = vec![
            (10, layout::padding(&self.alignment)),
            (10, numbers::integers()),
            (4, numbers::products()),
            (6, numbers::floats()),
            (7, memory::accesses()),
            (4, memory::copies()),
            (3, memory::atomics()),
            (6, values::conversions()),
            (4, barriers::barriers()),
            (1, stack::leaves()),
            (6, calls::calls()),
            (3, layout::runs(&self.words)),
        ];
        if !self.is_in_block {
            groups.push((2, layout::hazards()));
        }
        if depth < DEPTH {
            groups.push((1, calls::exits()));
        }
        if let Some(inner) = depth.checked_sub(1) {
            let parts = Parts {
                body: self.steps(inner, 4),
                block_body: Self::in_block().steps(inner.min(1), 4),
                gap: self.gap(),
                alignment: self.alignment.clone(),
            };
            groups.push((12, branches::paths(&parts)));
            groups.push((8, stack::scopes(&parts)));
            groups.push((4, layout::containers(&parts)));
        }
        groups
    }

    fn steps(&self, depth: u32, most: usize) -> BoxedStrategy<Vec<Step>> {
        let groups = self.kinds(depth).into_iter();
        let step = Union::new_weighted(groups.map(|(weight, it)| (weight, one_of(it))).collect());
        let logged = (step, any::<bool>()).prop_map(|(step, is_logged)| Step { is_logged, ..step });
        vec(logged, 0..=most).boxed()
    }

    /// Checks `cases` programs whose first function has `body`, and gives what each has covered.
    fn check(&self, cases: u32, body: BoxedStrategy<Vec<Step>>) -> Vec<Covered> {
        let others = vec(calls::function(self.steps(DEPTH, 20), self.gap()), 0..=2);
        let functions = (calls::function(body, self.gap()), others)
            .prop_map(|(first, others)| [vec![first], others].concat());
        let (runner, covered) = (Runner::new(), RefCell::new(Vec::new()));
        check(
            cases,
            (functions, run::options(), run::start()),
            |(functions, options, start)| {
                let passed = runner.check(&functions, &options, start);
                covered.borrow_mut().push(passed);
            },
        );
        covered.into_inner()
    }
}

#[test]
fn programs_beyond_the_reach_of_tbz_do_what_the_model_does() {
    let scale = Scale::around(8 << 10);
    let run: BTreeSet<_> = scale
        .check(160, scale.steps(DEPTH, 30))
        .into_iter()
        .flat_map(|it| it.kinds)
        .collect();
    let groups = scale.kinds(1).into_iter().map(|(_, kinds)| kinds);
    let all = groups.chain([branches::conditional(), branches::unconditional()]);
    let missed = Vec::from_iter(
        all.flatten()
            .map(|(name, _)| name)
            .filter(|name| !run.contains(name)),
    );
    assert!(missed.is_empty(), "no program ran {missed:?}");
}

#[test]
fn programs_over_a_mebibyte_do_what_the_model_does() {
    const REACH: usize = 256 << 10;
    let scale = Scale::around(REACH);
    // Nearly all execute that much in one go, with whatever is pending from the steps before.
    let long_run = one_of(layout::runs(&(REACH - 200..REACH * 5 / 4).boxed()));
    let (steps, long_run) = (
        scale.steps(DEPTH, 10),
        prop::option::weighted(0.95, long_run),
    );
    let body = (steps.clone(), long_run, steps)
        .prop_map(|(before, run, after)| [before, Vec::from_iter(run), after].concat());
    let covered = scale.check(8, body.boxed());
    assert!(covered.iter().any(|program| program.bytes > 1 << 20));
}
