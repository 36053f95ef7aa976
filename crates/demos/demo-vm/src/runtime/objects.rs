//! Services for properties: what the code's caches miss.

use super::{Arguments, Outcome, Vm};
use crate::heap::Value;
use crate::layout::*;

impl Vm {
    pub(super) fn get_property(&mut self, arguments: Arguments) -> Outcome {
        let [holder, cache] = arguments.get();
        let name = self.name_in(cache);
        if self.heap.type_of(holder) == Type::Object {
            self.fill_cache(cache, holder);
            return self.heap.property(holder, &name);
        }
        match self.heap.string(holder) {
            Some(text) if name == "length" => Ok(Value::count(text.encode_utf16().count() as u32)),
            _ => Err(self.type_error(&format!("reading `.{name}` needs an object"), holder)),
        }
    }

    pub(super) fn set_property(&mut self, arguments: Arguments) -> Outcome {
        let [holder, cache] = arguments.get();
        let name = self.name_in(cache);
        if self.heap.type_of(holder) != Type::Object {
            return Err(self.type_error(&format!("setting `.{name}` needs an object"), holder));
        }
        self.fill_cache(cache, holder);
        self.define(arguments, &name)
    }

    /// The slow path of `for`-`in`. Returns the object's map, now with its enum cache.
    pub(super) fn enumerate(&mut self, arguments: Arguments) -> Outcome {
        let [object] = arguments.get();
        if self.heap.type_of(object) != Type::Object {
            return Err(self.type_error("`for`-`in` needs an object", object));
        }
        let shape = self.heap.get(object, MAP);
        self.heap.fill_enum_cache(shape).map(|()| shape)
    }

    /// Sets the property `name` of the first argument, an object, to the third.
    pub(super) fn define(&mut self, arguments: Arguments, name: &str) -> Outcome {
        let ([holder], interned) = (arguments.get(), self.heap.intern(name)?);
        let index = match self.heap.index_of(holder, interned) {
            Some(index) => index,
            None => {
                let shape = self.heap.get(holder, MAP);
                let index = self.heap.get(shape, map::COUNT).to_count();
                let next = self.heap.transition(shape, name)?;
                self.make_room(arguments, object::PROPERTIES, index)?;
                let [holder] = arguments.get();
                self.heap.set(holder, MAP, next);
                index
            }
        };
        let [holder, _, value] = arguments.get();
        self.heap.set(
            self.heap.get(holder, object::PROPERTIES),
            item(index),
            value,
        );
        Ok(value)
    }

    /// Makes sure that the list at `offset` in the first argument has a word `index`.
    pub(super) fn make_room(
        &mut self,
        arguments: Arguments,
        offset: u32,
        index: u32,
    ) -> Result<(), String> {
        let [owner] = arguments.get();
        if index
            >= self
                .heap
                .get(self.heap.get(owner, offset), list::CAPACITY)
                .to_count()
        {
            let capacity = index + index / 2 + 4;
            self.reserve(item(capacity).into())?;
            let [owner] = arguments.get();
            self.heap.grow_list(owner, offset, capacity);
        }
        Ok(())
    }

    fn name_in(&self, cache: Value) -> String {
        let name = self.heap.string(self.heap.get(cache, cache::NAME));
        name.expect("the compiler put a string there")
    }

    fn fill_cache(&mut self, cache: Value, holder: Value) {
        if let Some(index) = self
            .heap
            .index_of(holder, self.heap.get(cache, cache::NAME))
        {
            self.heap
                .set(cache, cache::SEEN_MAP, self.heap.get(holder, MAP));
            self.heap.set(cache, cache::INDEX, Value::count(index));
        }
    }
}
