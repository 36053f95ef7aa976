//! A generational copying collector. Both generations use Cheney's algorithm.

use std::cell::Cell;
use std::ops::Range;
use std::{fmt, mem};

use super::{Heap, Value};
use crate::layout::*;

/// Under stress, one collection in so many is of the old space too.
const STRESS_PERIOD: u64 = 32;

#[derive(Default)]
pub struct Statistics {
    young_collections: u64,
    old_collections: u64,
    remembered_slots: u64,
    pub buffer_overflows: u64,
    pub kind_changes: u64,
    pub enum_caches: u64,
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "young collections: {}", self.young_collections)?;
        writeln!(f, "old collections: {}", self.old_collections)?;
        writeln!(f, "remembered slots: {}", self.remembered_slots)?;
        writeln!(f, "store buffer overflows: {}", self.buffer_overflows)?;
        writeln!(f, "enum caches filled: {}", self.enum_caches)?;
        writeln!(f, "arrays that changed kind: {}", self.kind_changes)
    }
}

impl Heap {
    /// Empties the nursery, and makes sure that `needed` more bytes fit.
    pub fn collect(&mut self, stack: &[&Cell<Value>], needed: u64) -> Result<(), String> {
        self.drain_store_buffer();
        let slots = mem::take(&mut self.remembered);
        self.statistics.young_collections += 1;
        self.statistics.remembered_slots += slots.len() as u64;
        let top = self.variable(Root::Top).replace(self.nursery.start);
        self.evacuate(self.nursery.start..top, stack, slots);

        let is_due = self.is_stressed && self.statistics.young_collections % STRESS_PERIOD == 0;
        if is_due || self.old.used() + needed > self.threshold {
            self.statistics.old_collections += 1;
            mem::swap(&mut self.old, &mut self.spare);
            self.old.top = self.old.range.start;
            let globals = self.value_slots(self.root(Root::Globals));
            self.evacuate(self.spare.range.start..self.spare.top, stack, globals);
            self.threshold = (2 * self.old.used() + NURSERY_BYTES).min(self.most_bytes);
        }
        if self.old.used() + needed > self.most_bytes {
            return Err(format!(
                "out of memory: the heap has {} MiB",
                self.most_bytes >> 20
            ));
        }
        Ok(())
    }

    /// Moves what the code's write barrier has recorded into a set, which drops repetitions.
    pub fn drain_store_buffer(&mut self) {
        let top = self
            .variable(Root::BufferTop)
            .replace(self.store_buffer.start);
        for entry in (self.store_buffer.start..top).step_by(8) {
            self.remembered.insert(self.word(entry).get());
        }
    }

    /// Moves all in `from` that the stack and `slots` lead to, to the end of the old space.
    fn evacuate(
        &mut self,
        from: Range<u64>,
        stack: &[&Cell<Value>],
        slots: impl IntoIterator<Item = u64>,
    ) {
        let mut scanned = self.old.top;
        for root in stack {
            root.set(self.forward(&from, root.get()));
        }
        self.forward_slots(&from, slots);
        // The copies are the queue of objects whose fields are still to do.
        while scanned < self.old.top {
            let object = Value::pointing_to(scanned);
            self.forward_slots(&from, self.value_slots(object));
            scanned += u64::from(self.size_of(object));
        }
        if self.is_stressed {
            // So that a pointer which was missed fails at once.
            from.step_by(8)
                .for_each(|address| self.word(address).set(u64::MAX));
        }
    }

    fn forward_slots(&mut self, from: &Range<u64>, slots: impl IntoIterator<Item = u64>) {
        for slot in slots {
            let slot = self.word(slot);
            slot.set(self.forward(from, Value(slot.get())).0);
        }
    }

    /// Where `value` is after this collection. A memento stays behind, as nothing points to it.
    fn forward(&mut self, from: &Range<u64>, value: Value) -> Value {
        if !value.is_in(from) {
            return value;
        }
        // An object that has moved has its new address in place of its map, without the tag.
        if self.get(value, MAP).is_smi() {
            return Value::pointing_to(self.raw(value, MAP).get());
        }
        let size = self.size_of(value);
        let copy = self.old.take(size.into()).expect("there is room for all");
        for offset in (0..size).step_by(8) {
            self.raw(copy, offset).set(self.raw(value, offset).get());
        }
        self.raw(value, MAP).set(copy.slot(0));
        copy
    }

    fn size_of(&self, value: Value) -> u32 {
        match self.type_of(value) {
            Type::Number => number::SIZE,
            Type::String => Self::string_size(self.get(value, string::LENGTH).to_count()),
            Type::Array => array::SIZE,
            Type::Object => object::SIZE,
            Type::Values | Type::Doubles => item(self.get(value, list::CAPACITY).to_count()),
            Type::Falsy | Type::Function | Type::Other => unreachable!("these never move"),
        }
    }

    /// The addresses of the fields that may point to an object that moves.
    fn value_slots(&self, object: Value) -> impl Iterator<Item = u64> + use<> {
        let end = match self.type_of(object) {
            Type::Array | Type::Object | Type::Values => self.size_of(object),
            _ => 0,
        };
        (object.slot(MAP + 8)..object.slot(end)).step_by(8)
    }
}
