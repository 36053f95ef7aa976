//! The program of docs/tutorial.md, as it is at the console block that `TUTORIAL_STEP` numbers from 0.

// A reader must see no warning at any step.
#![deny(unused)]

include!(concat!(env!("OUT_DIR"), "/steps.rs"));

fn main() {
    let step = std::env::var("TUTORIAL_STEP").ok();
    let step = step.and_then(|step| STEPS.get(step.parse::<usize>().ok()?));
    step.expect("TUTORIAL_STEP must be the number of a step")();
}
