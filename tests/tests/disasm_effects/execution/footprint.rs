//! Finds the memory that an instruction accesses, by running it with bytes inverted.

use std::ops::Range;

use super::machine::Outcome;
use super::state::{GRANULE, State};

/// A range in which something is loaded is split into so many.
const SPLIT: usize = 4;

pub struct Footprint {
    pub loads: bool,
    pub stores: bool,
    /// The bytes that are loaded or stored. A tag stands for those of its granule.
    pub bytes: usize,
}

struct Search<'a> {
    run: &'a mut dyn FnMut(State) -> Outcome,
    before: &'a State,
    after: &'a Outcome,
    stored: Vec<usize>,
    loaded: Vec<usize>,
}

/// The footprint of the run from `before` to `after`. Unless `counts`, the search ends at the
/// first byte that is loaded.
pub fn footprint(
    run: &mut dyn FnMut(State) -> Outcome,
    before: &State,
    after: &Outcome,
    counts: bool,
) -> Footprint {
    // A store may happen to leave a byte as it was, but hardly both the byte and its inverse.
    let all = 0..before.memory.len();
    let inverse = inverted(before, all.clone());
    let mut stored = differences(&before.memory, &after.state.memory);
    stored.extend(differences(
        &inverse.memory,
        &run(inverse.clone()).state.memory,
    ));
    stored.sort_unstable();
    stored.dedup();
    let mut search = Search {
        run,
        before,
        after,
        stored,
        loaded: Vec::new(),
    };
    let loads = search.loads_from(all.clone());
    if loads && counts {
        search.find_loads(all);
    }

    let first_tag = before.memory.len() - before.tags;
    let bytes_of = |&index: &usize| match index.checked_sub(first_tag) {
        Some(granule) => granule * GRANULE..(granule + 1) * GRANULE,
        None => index..index + 1,
    };
    let mut bytes = Vec::from_iter(
        search
            .stored
            .iter()
            .chain(&search.loaded)
            .flat_map(bytes_of),
    );
    bytes.sort_unstable();
    bytes.dedup();
    Footprint {
        loads,
        stores: !search.stored.is_empty(),
        bytes: bytes.len(),
    }
}

impl Search<'_> {
    /// Whether inverting these bytes changes anything but those of them that are not stored.
    fn loads_from(&mut self, range: Range<usize>) -> bool {
        let mut outcome = (self.run)(inverted(self.before, range.clone()));
        let memory = &mut outcome.state.memory;
        invert(&mut memory[range.clone()]);
        for &index in self.stored.iter().filter(|index| range.contains(index)) {
            memory[index] ^= 0xff;
        }
        outcome != *self.after
    }

    /// Some byte of `range` is loaded.
    fn find_loads(&mut self, range: Range<usize>) {
        if range.len() == 1 {
            return self.loaded.push(range.start);
        }
        let step = range.len().div_ceil(SPLIT);
        for start in range.clone().step_by(step) {
            let part = start..range.end.min(start + step);
            if self.loads_from(part.clone()) {
                self.find_loads(part);
            }
        }
    }
}

fn inverted(state: &State, range: Range<usize>) -> State {
    let mut state = state.clone();
    invert(&mut state.memory[range]);
    state
}

/// By words, which is several times as fast under QEMU.
fn invert(bytes: &mut [u8]) {
    let mut words = bytes.chunks_exact_mut(16);
    for word in &mut words {
        let word: &mut [u8; 16] = word.try_into().unwrap();
        *word = (!u128::from_ne_bytes(*word)).to_ne_bytes();
    }
    words
        .into_remainder()
        .iter_mut()
        .for_each(|byte| *byte ^= 0xff);
}

fn differences(one: &[u8], other: &[u8]) -> Vec<usize> {
    const CHUNK: usize = 256;
    let chunks = one.chunks(CHUNK).zip(other.chunks(CHUNK)).enumerate();
    let changed = chunks.filter(|(_, (one, other))| one != other);
    let indices = changed.flat_map(|(chunk, (bytes, _))| (chunk * CHUNK..).take(bytes.len()));
    indices
        .filter(|&index| one[index] != other[index])
        .collect()
}
