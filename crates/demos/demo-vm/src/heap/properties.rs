//! Maps as shapes: objects that got the same properties in the same order share one.

use std::iter;

use super::{Heap, Value};
use crate::layout::*;

/// A search goes through an object's names one by one.
const MOST_PROPERTIES: u32 = 10_000;
/// What every object inherits in JavaScript, so that `undefined` would be the wrong answer.
const INHERITED: &str = "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable \
    toLocaleString toString valueOf __proto__ __defineGetter__ __defineSetter__ \
    __lookupGetter__ __lookupSetter__";

impl Heap {
    /// The names in `shape` with their indices, from the last to the first.
    pub fn names_in(&self, shape: Value) -> impl Iterator<Item = (Value, u32)> {
        let shapes = iter::successors(Some(shape), |&it| Some(self.get(it, map::PARENT)));
        let names = shapes.map(|shape| self.get(shape, map::NAME));
        let indices = (0..self.get(shape, map::COUNT).to_count()).rev();
        indices.zip(names).map(|(index, name)| (name, index))
    }

    /// Where the properties of `object` have the one whose interned name is `name`.
    pub fn index_of(&self, object: Value, name: Value) -> Option<u32> {
        let mut names = self.names_in(self.get(object, MAP));
        names.find(|&(own, _)| own == name).map(|(_, index)| index)
    }

    pub fn property(&self, object: Value, name: &str) -> Result<Value, String> {
        match self
            .names
            .get(name)
            .and_then(|&name| self.index_of(object, name))
        {
            Some(index) => Ok(self.get(self.get(object, object::PROPERTIES), item(index))),
            None if INHERITED.split(' ').any(|inherited| inherited == name) => {
                Err(format!("the inherited property `{name}` is not supported"))
            }
            None => Ok(self.root(Root::Undefined)),
        }
    }

    /// The map that follows `shape` when the property `text` is added.
    pub fn transition(&mut self, shape: Value, text: &str) -> Result<Value, String> {
        let name = self.intern(text)?;
        if let Some(&known) = self.transitions.get(&(shape, name)) {
            return Ok(known);
        }
        // JavaScript enumerates integers before other names, and `__proto__` is no property.
        if text.parse::<u32>().is_ok() || text == "__proto__" {
            return Err(format!(
                "{text:?} is not supported as the name of a property"
            ));
        }
        if self.names_in(shape).any(|(own, _)| own == name) {
            return Err(format!("the property {text:?} is given twice"));
        }
        let count = self.get(shape, map::COUNT).to_count();
        if count == MOST_PROPERTIES {
            return Err(format!(
                "an object cannot have more than {MOST_PROPERTIES} properties"
            ));
        }
        let new = self.new_map(Type::Object)?;
        self.set(new, map::PARENT, shape);
        self.set(new, map::NAME, name);
        self.set(new, map::COUNT, Value::count(count + 1));
        self.transitions.insert((shape, name), new);
        Ok(new)
    }

    /// After this, `check_enum_cache` passes for every object with this map.
    pub fn fill_enum_cache(&mut self, shape: Value) -> Result<(), String> {
        let mut names: Vec<_> = self.names_in(shape).map(|(name, _)| name).collect();
        names.reverse();
        let names = self.permanent_list(&names)?;
        self.set(shape, map::ENUM_CACHE, names);
        self.set(shape, map::ENUM_LENGTH, self.get(shape, map::COUNT));
        self.statistics.enum_caches += 1;
        Ok(())
    }
}
