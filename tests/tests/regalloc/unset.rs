//! Reading a register that may be unset is an error, and reading one that is always set is none.

use arm64_regalloc::prelude::*;
use arm64_tests::property::check;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::builder;
use crate::pools::{POOLS, Pool};

#[derive(Clone, Copy, Debug)]
enum Step {
    Write(usize),
    Insert(usize),
    Undefined(usize),
    Read(usize),
    Copy(usize, usize),
    Branch(usize),
    /// A load into a register, which is not written if it traps.
    Load(usize, usize),
    Jump(usize),
    Return,
    Call,
}

/// Blocks, each with whether it is cold.
type Blocks = Vec<(Vec<Step>, bool)>;

const VALUES: usize = 8;

fn blocks() -> impl Strategy<Value = Blocks> {
    let (value, block) = (|| 0..VALUES, || 0..8_usize);
    let step = prop_oneof![
        8 => value().prop_map(Step::Write),
        1 => value().prop_map(Step::Insert),
        1 => value().prop_map(Step::Undefined),
        3 => value().prop_map(Step::Read),
        1 => (value(), value()).prop_map(|(to, from)| Step::Copy(to, from)),
        4 => block().prop_map(Step::Branch),
        1 => (value(), block()).prop_map(|(to, resume)| Step::Load(to, resume)),
        1 => block().prop_map(Step::Jump),
        1 => select(&[Step::Return, Step::Call]),
    ];
    vec((vec(step, 0..8), prop::bool::weighted(0.2)), 1..9)
}

/// Follows every path from the entry, and gives the reads that find their register unset, as a
/// block and an index.
fn unset_reads(blocks: &Blocks) -> Vec<(usize, usize)> {
    let mut found = Vec::new();
    for value in 0..VALUES {
        let (mut open, mut seen) = (vec![0], vec![false; blocks.len()]);
        'paths: while let Some(block) = open.pop() {
            if block == blocks.len() || std::mem::replace(&mut seen[block], true) {
                continue;
            }
            for (index, &step) in blocks[block].0.iter().enumerate() {
                if matches!(step, Step::Read(it) | Step::Copy(_, it) if it == value) {
                    found.push((block, index));
                }
                if let Step::Branch(to) | Step::Jump(to) | Step::Load(_, to) = step {
                    open.push(to % blocks.len());
                }
                match step {
                    Step::Jump(_) | Step::Return => continue 'paths,
                    Step::Write(it)
                    | Step::Insert(it)
                    | Step::Undefined(it)
                    | Step::Copy(it, _)
                    | Step::Load(it, _)
                        if it == value =>
                    {
                        continue 'paths;
                    }
                    _ => {}
                }
            }
            open.push(block + 1);
        }
    }
    found
}

fn allocate(blocks: &Blocks, pool: Pool, crowd: i64) -> Result<(), arm64_regalloc::Error> {
    let mut f = builder(1);
    pool.apply(&mut f);
    let pointer = f.argument(0);
    // These are used so much that the others live in spill slots.
    let others = crate::multiples(&mut f, pointer, crowd);
    let values = [(); VALUES].map(|()| f.new_x());
    let labels = Vec::from_iter((0..=blocks.len()).map(|_| f.label()));
    let label = |block: usize| labels[block % blocks.len()];
    f.b(labels[0]);
    for (index, (steps, is_cold)) in blocks.iter().enumerate() {
        let cold = is_cold.then(|| f.begin_cold());
        f.bind(labels[index]);
        (others.iter()).for_each(|&other| f.stp(other, other, pointer.at(0)));
        for &step in steps {
            match step {
                Step::Write(it) => f.ldr(values[it], pointer.at(0)),
                Step::Insert(it) => f.movk(values[it], 1),
                Step::Undefined(it) => f.undefined(values[it]),
                Step::Read(it) => f.str(values[it], pointer.at(0)),
                Step::Copy(to, from) => f.mov(values[to], values[from]),
                Step::Branch(to) => f.cbz(pointer, label(to)),
                Step::Load(it, resume) => {
                    f.trap_site(label(resume));
                    f.ldr(values[it], pointer.at(0));
                }
                Step::Jump(to) => f.b(label(to)),
                Step::Return => f.return_value(0),
                Step::Call => f.call(pointer, Signature::new([], CType::Void), (), ()),
            }
        }
        f.b(labels[index + 1]);
        if let Some(cold) = cold {
            f.end_cold(cold);
        }
    }
    f.bind(labels[blocks.len()]);
    f.return_value(0);
    f.finish().map(drop)
}

#[test]
fn the_error_comes_exactly_if_a_path_reads_before_it_writes() {
    check(
        300,
        (blocks(), select(&POOLS), select(&[0, 5])),
        |(mut blocks, pool, crowd)| {
            // Without the wrong reads it is right, and with any one of them it is wrong.
            let wrong = unset_reads(&blocks);
            let original = blocks.clone();
            for &(block, index) in &wrong {
                let step = &mut blocks[block].0[index];
                *step = match *step {
                    Step::Copy(to, _) => Step::Write(to),
                    _ => Step::Call,
                };
            }
            assert_eq!(allocate(&blocks, pool, crowd), Ok(()));
            for &(block, index) in wrong.iter().take(3) {
                let mut blocks = blocks.clone();
                blocks[block].0[index] = original[block].0[index];
                let error =
                    allocate(&blocks, pool, crowd).expect_err("a read may find its register unset");
                let line = include_str!("unset.rs")
                    .lines()
                    .nth(error.location().line() as usize - 1);
                let is_read =
                    |line: &str| line.contains("Step::Read") || line.contains("Step::Copy");
                assert!(
                    error.location().file() == file!() && line.is_some_and(is_read),
                    "{error}"
                );
            }
        },
    );
}
