//! Numbering values so that equal ones get the same number.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::hash::{Hash, Hasher};

/// `alloc` has no hash map and operands have no order, so this orders the values by their hashes.
#[derive(Debug)]
pub(super) struct Interner<T> {
    values: Vec<T>,
    /// The hash and the number of each value that can still be found.
    index: BTreeSet<(u64, u32)>,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            index: BTreeSet::new(),
        }
    }
}

impl<T: Hash + Eq + Clone> Interner<T> {
    /// The number of `value`. Numbers count up from 0.
    pub fn number(&mut self, value: &T) -> u32 {
        let mut hasher = Mixer(0);
        value.hash(&mut hasher);
        let hash = hasher.finish();
        let mut candidates = self.index.range((hash, 0)..=(hash, u32::MAX));
        if let Some(&(_, number)) = candidates.find(|&&(_, number)| self.get(number) == value) {
            return number;
        }
        let number = self.add_unshared(value.clone());
        self.index.insert((hash, number));
        number
    }

    /// A new number for `value`, which no equal value will get.
    pub fn add_unshared(&mut self, value: T) -> u32 {
        self.values.push(value);
        self.values.len() as u32 - 1
    }

    pub fn get(&self, number: u32) -> &T {
        &self.values[number as usize]
    }

    /// Gives new numbers from here on, also for the values that have one.
    pub fn stop_sharing(&mut self) {
        self.index.clear();
    }

    pub fn clear(&mut self) {
        self.values.clear();
        self.index.clear();
    }
}

struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        const ODD_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            let mixed = self.0.rotate_left(29) ^ u64::from_le_bytes(word);
            self.0 = mixed.wrapping_mul(ODD_MULTIPLIER);
        }
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
