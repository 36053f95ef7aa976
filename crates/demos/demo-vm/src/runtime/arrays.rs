//! Services for elements: growing an array, changing its kind, and teaching its allocation site.

use super::{Arguments, Outcome, Vm};
use crate::heap::Value;
use crate::layout::*;

impl Vm {
    pub(super) fn get_element(&mut self, arguments: Arguments) -> Outcome {
        let [holder, key] = arguments.get();
        if self.heap.type_of(holder) == Type::Object {
            return self.heap.property(holder, &self.name_for(key)?);
        }
        let index = self.index(holder, key, 0)?;
        self.element(holder, index)
    }

    /// The last argument is the site that the array's memento names, or 0 if it has none.
    pub(super) fn set_element(&mut self, arguments: Arguments) -> Outcome {
        let [holder, key, value, site] = arguments.get();
        if self.heap.type_of(holder) == Type::Object {
            return self.define(arguments, &self.name_for(key)?);
        }
        let index = self.index(holder, key, 1)?;
        let needed = match self.heap.type_of(value) {
            Type::Number if value.is_smi() => Kind::Smi,
            Type::Number => Kind::Double,
            _ => Kind::Any,
        };
        if needed > self.kind_of(holder) {
            self.teach(site, needed);
            self.change_kind(arguments, needed)?;
        }
        self.make_room(arguments, array::ELEMENTS, index)?;

        let [holder, _, value] = arguments.get();
        self.store(holder, index, value);
        let length = self.length_of(holder).max(index + 1);
        self.heap.set(holder, array::LENGTH, Value::count(length));
        Ok(value)
    }

    pub(super) fn cannot_push(&mut self, arguments: Arguments) -> Outcome {
        let [holder] = arguments.get();
        Err(self.type_error("`push` needs an array", holder))
    }

    pub(super) fn pop(&mut self, arguments: Arguments) -> Outcome {
        let [holder] = arguments.get();
        if self.heap.type_of(holder) != Type::Array {
            return Err(self.type_error("`pop` needs an array", holder));
        }
        let Some(last) = self.length_of(holder).checked_sub(1) else {
            return Ok(self.heap.root(Root::Undefined));
        };
        let value = self.element(holder, last)?;
        let [holder] = arguments.get();
        self.store(holder, last, Value::smi(0));
        self.heap.set(holder, array::LENGTH, Value::count(last));
        Ok(value)
    }

    /// From now on, the site's arrays start with this kind, and need not change to it.
    fn teach(&mut self, site: Value, kind: Kind) {
        if site.is_smi() {
            return;
        }
        let kind = kind.max(self.heap.kind_in(self.heap.get(site, site::ARRAY_MAP)));
        self.heap
            .set(site, site::ARRAY_MAP, self.heap.root(kind.array_map()));
        let lessons = self.heap.raw(site, site::LESSONS);
        lessons.set(lessons.get() + 1);
    }

    /// Converts the elements of the first argument where they are, as each kind takes a word.
    fn change_kind(&mut self, arguments: Arguments, kind: Kind) -> Result<(), String> {
        let [holder] = arguments.get();
        let (length, had_doubles) = (self.length_of(holder), self.kind_of(holder) == Kind::Double);
        if had_doubles {
            self.reserve(u64::from(length) * u64::from(number::SIZE))?;
        }
        let ([holder], new_map) = (arguments.get(), self.heap.root(kind.array_map()));
        let elements = self.heap.get(holder, array::ELEMENTS);
        self.heap.set(holder, MAP, new_map);
        self.heap
            .set(elements, MAP, self.heap.get(new_map, map::LIST_MAP));
        for index in 0..length {
            let word = self.heap.raw(elements, item(index)).get();
            let value = match had_doubles {
                true => self.heap.new_number(f64::from_bits(word)),
                false => Value(word),
            };
            self.store(holder, index, value);
        }
        self.heap.statistics.kind_changes += 1;
        Ok(())
    }

    fn element(&mut self, holder: Value, index: u32) -> Outcome {
        let word = self
            .heap
            .raw(self.heap.get(holder, array::ELEMENTS), item(index))
            .get();
        match self.kind_of(holder) {
            Kind::Double => self.new_number(f64::from_bits(word)),
            _ => Ok(Value(word)),
        }
    }

    /// The array's kind must admit `value`.
    fn store(&mut self, holder: Value, index: u32, value: Value) {
        let elements = self.heap.get(holder, array::ELEMENTS);
        match (self.kind_of(holder), self.heap.number(value)) {
            (Kind::Double, Some(it)) => self.heap.raw(elements, item(index)).set(it.to_bits()),
            _ => self.heap.set(elements, item(index), value),
        }
    }

    /// Checks `key` against an array, with `extra` places past its end. Arrays have no holes.
    fn index(&self, holder: Value, key: Value, extra: u32) -> Result<u32, String> {
        if self.heap.type_of(holder) != Type::Array {
            return Err(self.type_error("indexing needs an array or an object", holder));
        }
        let length = self.length_of(holder);
        match self.heap.number(key) {
            Some(index) if index == f64::from(index as u32) && (index as u32) < length + extra => {
                Ok(index as u32)
            }
            _ => Err(format!(
                "bad index {} for an array of length {length}",
                self.heap.describe(key)
            )),
        }
    }

    fn name_for(&self, key: Value) -> Result<String, String> {
        (self.heap.string(key))
            .ok_or_else(|| self.type_error("an object's key must be a string", key))
    }

    fn kind_of(&self, holder: Value) -> Kind {
        self.heap.kind_in(self.heap.get(holder, MAP))
    }

    fn length_of(&self, holder: Value) -> u32 {
        self.heap.get(holder, array::LENGTH).to_count()
    }
}
