//! A set of names, each with an index, that allocates nothing once it has been used.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

#[derive(Clone)]
pub(super) struct Names {
    /// All of them, one after another.
    text: String,
    /// Where each ends in `text`.
    ends: Vec<usize>,
    /// A hash table of indices plus one, with linear probing. It is at most half full.
    table: Vec<u32>,
}

impl Names {
    pub const fn new() -> Self {
        Self {
            text: String::new(),
            ends: Vec::new(),
            table: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        self.ends.clear();
        self.table.clear();
    }

    pub fn get(&self, index: u32) -> &str {
        let index = index as usize;
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        if self.is_empty() {
            return None;
        }
        self.table[self.slot_for(name)].checked_sub(1)
    }

    /// The index of `name`. A new one gets the next index.
    pub fn insert(&mut self, name: &str) -> u32 {
        if self.ends.len() * 2 >= self.table.len() {
            self.grow();
        }
        let slot = self.slot_for(name);
        if self.table[slot] == 0 {
            self.text.push_str(name);
            self.ends.push(self.text.len());
            self.table[slot] = self.ends.len() as u32;
        }
        self.table[slot] - 1
    }

    /// The slot that has `name`, or else the empty one where it belongs.
    fn slot_for(&self, name: &str) -> usize {
        let mask = self.table.len() - 1;
        let mut slot = hash(name) as usize & mask;
        while (self.table[slot].checked_sub(1)).is_some_and(|index| self.get(index) != name) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[cold]
    fn grow(&mut self) {
        let len = (self.table.len() * 4).max(16);
        self.table.clear();
        self.table.resize(len, 0);
        for index in 0..self.ends.len() as u32 {
            let slot = self.slot_for(self.get(index));
            self.table[slot] = index + 1;
        }
    }
}

impl fmt::Debug for Names {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = (0..self.ends.len() as u32).map(|index| self.get(index));
        f.debug_list().entries(names).finish()
    }
}

/// Names may come from the program that is being compiled. The seed is an address, so where the
/// system randomises those, the program's author cannot choose names that collide.
fn hash(name: &str) -> u64 {
    static GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let mix = |value: u64| {
        let product = u128::from(value) * u128::from(GOLDEN);
        product as u64 ^ (product >> 64) as u64
    };
    let seed = mix(mix((&raw const GOLDEN).addr() as u64) ^ name.len() as u64);
    mix(name.as_bytes().chunks(8).fold(seed, |hash, chunk| {
        let bytes = (chunk.iter()).fold(0, |bytes, &byte| bytes << 8 | u64::from(byte));
        mix(hash ^ bytes)
    }))
}
