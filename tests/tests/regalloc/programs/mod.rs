//! Random functions, which must do what a model of them does.

mod calls;
mod control;
mod graph;
mod integers;
mod memory;
mod model;
mod plan;
mod vectors;
mod writer;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use arm64_disasm::Listing;
use arm64_sim::GuardedMemory;
use arm64_tests::machine::{State, install, machine};
use arm64_tests::property::{check, constant};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::conventions::SHAPES;
use model::Model;
use plan::{Plan, STEPS, plan};
use writer::{AREA, Addresses, MEMORY_BYTES, SLOT_BYTES, write};

/// The registers, the arguments and the memory that one call starts from.
#[derive(Clone)]
struct Input(State, Vec<u128>, Vec<i64>);

/// The seed gives it again, and it would bury the plan.
impl std::fmt::Debug for Input {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Input")
    }
}

fn inputs() -> impl Strategy<Value = Vec<Input>> {
    let word = prop_oneof![3 => any::<i64>(), 1 => constant()];
    let parts = (State::any(), vec(any::<u128>(), 24), vec(word, AREA / 8));
    let input = parts.prop_map(|(state, arguments, words)| Input(state, arguments, words));
    vec(input.no_shrink(), 3)
}

fn compare(
    plan: &Plan,
    inputs: &[Input],
    memory: &GuardedMemory,
    reached: &mut BTreeSet<&'static str>,
) {
    let (address, shape) = (memory.address(), &SHAPES[plan.shape]);
    let addresses = Addresses {
        memory: address,
        guard: address + GuardedMemory::PAGE_SIZE as u64,
    };
    let (mut f, script) = write(plan, addresses);
    let code = f.finish().unwrap_or_else(|error| panic!("{error}"));
    let function = install(&code);
    for (index, Input(state, arguments, words)) in inputs.iter().enumerate() {
        let mut bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        bytes.resize(MEMORY_BYTES, 0);
        memory.write(0, &bytes).unwrap();
        let with_slots = [&bytes[..], &[0; SLOT_BYTES]].concat();
        let mut model = Model::new(address, with_slots, arguments.clone());
        let expected = script.run(&mut model, reached);

        let mut state = state.clone();
        state.x[28] = if plan.reserves_context {
            address
        } else {
            state.x[28]
        };
        // SAFETY: the model has returned, and has accessed only the memory.
        let results = unsafe { shape.call(function.address(), &state, arguments, index == 0) };
        memory.read(0, &mut bytes).unwrap();
        let difference = bytes.iter().zip(&model.memory).position(|(a, b)| a != b);
        assert_eq!(difference, None, "the memory differs from the model's");
        assert_eq!(results, expected, "the results");
    }
}

#[test]
fn random_functions_equal_their_models() {
    let memory = machine().reserve(2 * GuardedMemory::PAGE_SIZE).unwrap();
    (memory.make_accessible(0..GuardedMemory::PAGE_SIZE)).unwrap();
    let (reached, failed) = (RefCell::new(BTreeSet::new()), RefCell::new(None));
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        check(300, (plan(), inputs()), |(plan, inputs)| {
            let earlier = failed.replace(Some(plan.clone()));
            compare(&plan, &inputs, &memory, &mut reached.borrow_mut());
            failed.replace(earlier);
        });
    }));
    if let (Err(failure), Some(plan)) = (outcome, failed.take()) {
        let (mut f, _) = write(
            &plan,
            Addresses {
                memory: 0x1000_0000,
                guard: 0x2000_0000,
            },
        );
        println!("The smallest function that fails:\n{f}");
        f.set_annotations(true);
        if let Ok(code) = f.finish() {
            println!("{}", Listing::new(&code));
        }
        resume_unwind(failure);
    }
    let kinds = STEPS
        .iter()
        .flat_map(|(_, kinds)| *kinds)
        .chain(control::ENDS);
    let missed = Vec::from_iter(kinds.filter(|kind| !reached.borrow().contains(kind.0)));
    assert!(missed.is_empty(), "these never ran: {missed:?}");
}
