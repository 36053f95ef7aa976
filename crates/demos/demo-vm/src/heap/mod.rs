//! The memory that scripts see: one array of words, so that Rust's every access is checked.
//!
//! ```text
//! | roots | store buffer | permanent | nursery | old | spare |
//! ```
//!
//! Objects are born in the nursery, and those that survive a collection move to the old space.
//! Maps, names, functions and constants are permanent, so code can contain their addresses. Only
//! one permanent object points to others that move: the list of global variables.

mod collector;
mod objects;
mod properties;

use std::cell::Cell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

pub use collector::Statistics;

use crate::layout::*;

const STORE_BUFFER_BYTES: u64 = 8 << 10;
const PERMANENT_BYTES: u64 = 64 << 20;

/// A small integer, or a tagged pointer to an object.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub u64);

impl Value {
    pub fn smi(value: i32) -> Self {
        Self(SMI.encode(value.into()).expect("32 bits fit"))
    }

    /// For a length or an index, which the size of the heap keeps below 2^31.
    pub fn count(count: u32) -> Self {
        Self::smi(count as i32)
    }

    fn pointing_to(address: u64) -> Self {
        Self(address + u64::from(TAGGING.heap_tag))
    }

    pub fn is_smi(self) -> bool {
        self.0 & 1 == 0
    }

    pub fn to_count(self) -> u32 {
        SMI.decode(self.0) as u32
    }

    /// The address of the field at `offset`.
    fn slot(self, offset: u32) -> u64 {
        self.0 - u64::from(TAGGING.heap_tag) + u64::from(offset)
    }

    fn is_in(self, range: &Range<u64>) -> bool {
        !self.is_smi() && range.contains(&self.0)
    }
}

/// Addresses that are given out in order.
struct Space {
    range: Range<u64>,
    top: u64,
}

impl Space {
    fn take(&mut self, bytes: u64) -> Option<Value> {
        let start = self.top;
        self.top = Some(start + bytes).filter(|&top| top <= self.range.end)?;
        Some(Value::pointing_to(start))
    }

    fn used(&self) -> u64 {
        self.top - self.range.start
    }
}

pub struct Heap {
    words: &'static [Cell<u64>],
    store_buffer: Range<u64>,
    permanent: Space,
    /// Its top is a root, since the code allocates there too.
    nursery: Range<u64>,
    old: Space,
    spare: Space,
    /// The slots outside the nursery that may point into it, beside those in the store buffer.
    remembered: BTreeSet<u64>,
    most_bytes: u64,
    /// How much the old space may hold before it is collected.
    threshold: u64,
    /// The permanent strings, so that names are equal only if their addresses are.
    names: HashMap<String, Value>,
    /// For a map and a name, the map that has that property too.
    transitions: HashMap<(Value, Value), Value>,
    pub is_stressed: bool,
    pub statistics: Statistics,
}

impl Heap {
    /// The memory is never freed. The system provides its pages only when they are first used.
    pub fn new(most_bytes: u64, is_stressed: bool) -> Option<Self> {
        // A full old space must still have room for all of the nursery.
        let half = most_bytes + NURSERY_BYTES;
        let sizes = [
            8 * Root::COUNT,
            STORE_BUFFER_BYTES,
            PERMANENT_BYTES,
            NURSERY_BYTES,
            half,
            half,
        ];
        let words = bytemuck::try_zeroed_vec::<u64>(sizes.iter().sum::<u64>() as usize / 8);
        let words = Cell::from_mut(words.ok()?.leak()).as_slice_of_cells();
        let mut end = words.as_ptr() as u64;
        let [_roots, store_buffer, permanent, nursery, old, spare] = sizes.map(|bytes| {
            end += bytes;
            Space {
                range: end - bytes..end,
                top: end - bytes,
            }
        });
        let mut heap = Self {
            words,
            store_buffer: store_buffer.range,
            permanent,
            nursery: nursery.range,
            old,
            spare,
            remembered: BTreeSet::new(),
            most_bytes,
            threshold: NURSERY_BYTES,
            names: HashMap::new(),
            transitions: HashMap::new(),
            is_stressed,
            statistics: Statistics::default(),
        };
        // With the limit below the top, every allocation in the code takes its slow path.
        let limit = if is_stressed { 0 } else { heap.nursery.end };
        heap.variable(Root::Limit).set(limit);
        heap.variable(Root::Top).set(heap.nursery.start);
        heap.variable(Root::NurseryStart).set(heap.nursery.start);
        heap.variable(Root::BufferTop).set(heap.store_buffer.start);
        heap.variable(Root::BufferLimit).set(heap.store_buffer.end);
        heap.create_roots().expect("the permanent space is empty");
        Some(heap)
    }

    /// What x26 must be.
    pub fn roots_address(&self) -> u64 {
        self.words.as_ptr() as u64
    }

    fn word(&self, address: u64) -> &'static Cell<u64> {
        &self.words[(address - self.roots_address()) as usize / 8]
    }

    pub fn variable(&self, root: Root) -> &'static Cell<u64> {
        &self.words[root as usize]
    }

    pub fn root(&self, root: Root) -> Value {
        Value(self.variable(root).get())
    }

    /// A field that is not a value.
    pub fn raw(&self, object: Value, offset: u32) -> &'static Cell<u64> {
        self.word(object.slot(offset))
    }

    pub fn get(&self, object: Value, offset: u32) -> Value {
        Value(self.raw(object, offset).get())
    }

    /// Stores with the write barrier, as `record_write_field` is for the code.
    pub fn set(&mut self, object: Value, offset: u32, value: Value) {
        self.raw(object, offset).set(value.0);
        if value.is_in(&self.nursery) && !object.is_in(&self.nursery) {
            self.remembered.insert(object.slot(offset));
        }
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        !self.is_stressed && self.variable(Root::Top).get() + bytes <= self.nursery.end
    }

    /// Takes bytes that have been reserved. It never collects, so no value goes stale. They are in
    /// the nursery if that is large enough.
    pub fn allocate(&mut self, bytes: u32) -> Value {
        let top = self.variable(Root::Top);
        let mut nursery = Space {
            range: self.nursery.clone(),
            top: top.get(),
        };
        let object = nursery.take(bytes.into());
        top.set(nursery.top);
        object
            .or_else(|| self.old.take(bytes.into()))
            .expect("room was reserved")
    }

    /// A permanent object, with 0 in its fields.
    pub fn permanent(&mut self, map: Value, bytes: u32) -> Result<Value, String> {
        let object = (self.permanent.take(bytes.into()))
            .ok_or("out of memory: there are too many names, shapes and constants")?;
        self.set(object, MAP, map);
        Ok(object)
    }
}
