//! The choices that make a random function.

use std::fmt::{self, Debug};

use arm64_tests::property::constant;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::writer::Writer;
use super::{calls, control, integers, memory, vectors};
use crate::conventions::SHAPES;
use crate::pools::{POOLS, Pool};

/// A kind of step: its name, and what writes its instructions and their effect.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static str, pub fn(&mut Writer));

impl Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// Lists kinds of steps, each as its name and the body of a function of `$writer`.
macro_rules! kinds {
    (|$writer:ident| $($name:literal $body:block)*) => {
        &[$($crate::programs::plan::Kind($name, |$writer| $body)),*]
    };
}
pub(super) use kinds;

/// The kinds that a block may have, with their weights.
pub const STEPS: [(u32, &[Kind]); 7] = [
    (6, integers::STEPS),
    (4, vectors::STEPS),
    (4, memory::STEPS),
    (3, integers::COPIES),
    (2, memory::OBSERVERS),
    (4, control::STEPS),
    (2, calls::STEPS),
];

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: Kind,
    /// They select its operands, in turn.
    pub choices: [u8; 13],
    pub constant: i64,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub steps: Vec<Step>,
    pub end: Step,
    pub is_cold: bool,
    /// Whether the flags are live at its start.
    pub takes_flags: bool,
    /// Most of its operands are values near this one.
    pub focus: usize,
}

#[derive(Clone, Debug)]
pub struct Plan {
    pub blocks: Vec<Block>,
    /// How many values there are, beyond the few that some steps need.
    pub values: usize,
    /// The percentage of them that the function stores before it returns.
    pub kept: usize,
    pub pool: Pool,
    /// The index of its own prototype.
    pub shape: usize,
    pub names_registers: bool,
    pub reserves_context: bool,
    pub is_armv8_0: bool,
    pub has_slots: bool,
    /// Spill slots and stack slots lie beyond the reach of an offset.
    pub has_large_frame: bool,
    pub protects_branches: bool,
}

fn step(kind: impl Strategy<Value = Kind>) -> impl Strategy<Value = Step> {
    // Thousands of choices would use up the attempts to shrink, which are better spent on steps.
    let operands = (any::<[u8; 13]>(), constant()).no_shrink();
    (kind.no_shrink(), operands).prop_map(|(kind, (choices, constant))| Step {
        kind,
        choices,
        constant,
    })
}

fn block(most_steps: usize) -> impl Strategy<Value = Block> {
    let kinds = STEPS.map(|(weight, kinds)| (weight, select(kinds)));
    let kind = prop::strategy::Union::new_weighted(kinds.into());
    let parts = (
        vec(step(kind), 0..=most_steps),
        step(select(control::ENDS)),
        prop::bool::weighted(0.2),
        prop::bool::weighted(0.3),
        (0..200_usize).no_shrink(),
    );
    parts.prop_map(|(steps, end, is_cold, takes_flags, focus)| Block {
        steps,
        end,
        is_cold,
        takes_flags,
        focus,
    })
}

pub fn plan() -> impl Strategy<Value = Plan> {
    let parts = (
        prop_oneof![
            vec(block(3), 1..24),
            vec(block(12), 1..12),
            vec(block(40), 1..4)
        ],
        prop_oneof![0..8_usize, 0..60_usize, Just(200)],
        select(&[0, 10, 50, 100, 100]),
        select(&POOLS),
        0..SHAPES.len(),
        prop::array::uniform6(prop::bool::weighted(0.35)),
    );
    parts.prop_map(|(blocks, values, kept, pool, shape, options)| Plan {
        blocks,
        values,
        kept,
        pool,
        shape,
        names_registers: options[0],
        reserves_context: options[1],
        is_armv8_0: options[2],
        has_slots: !options[3],
        has_large_frame: options[4],
        protects_branches: options[5],
    })
}
