//! Making and reading objects from Rust. Whoever makes one that is not permanent reserves first.

use super::{Heap, Value};
use crate::layout::*;

/// How many characters of a string an error message shows.
const MOST_QUOTED: usize = 200;

/// The small integer for `number`, if there is one. There is none for -0.
fn exact_smi(number: f64) -> Option<Value> {
    let integer = number as i32;
    (f64::from(integer).to_bits() == number.to_bits()).then(|| Value::smi(integer))
}

impl Heap {
    pub(super) fn create_roots(&mut self) -> Result<(), String> {
        let (falsy, other) = (self.new_map(Type::Falsy)?, self.new_map(Type::Other)?);
        for root in [Root::Undefined, Root::Null, Root::False] {
            self.variable(root).set(self.permanent(falsy, 8)?.0);
        }
        for root in [Root::True, Root::Hole, Root::Failure, Root::Threw] {
            self.variable(root).set(self.permanent(other, 8)?.0);
        }
        for (root, of) in [
            (Root::NumberMap, Type::Number),
            (Root::StringMap, Type::String),
            (Root::FunctionMap, Type::Function),
            (Root::ValuesMap, Type::Values),
            (Root::DoublesMap, Type::Doubles),
            (Root::MementoMap, Type::Other),
            (Root::EmptyObjectMap, Type::Object),
        ] {
            self.variable(root).set(self.new_map(of)?.0);
        }
        for kind in Kind::ALL {
            let array_map = self.new_map(Type::Array)?;
            let list_map = if kind == Kind::Double {
                Root::DoublesMap
            } else {
                Root::ValuesMap
            };
            self.set(array_map, map::KIND, Value::count(kind as u32));
            self.set(array_map, map::LIST_MAP, self.root(list_map));
            self.variable(kind.array_map()).set(array_map.0);
        }
        Ok(())
    }

    /// Nothing asks for the map of a map, a site or a cache, so they have none.
    pub fn record(&mut self, bytes: u32) -> Result<Value, String> {
        self.permanent(Value::smi(0), bytes)
    }

    pub(super) fn new_map(&mut self, of: Type) -> Result<Value, String> {
        let new = self.record(map::SIZE)?;
        self.set(new, map::TYPE, Value::count(of as u32));
        self.set(new, map::PROTOTYPE, self.root(Root::Null));
        self.set(new, map::ENUM_LENGTH, Value::count(NO_ENUM_CACHE));
        Ok(new)
    }

    pub fn type_of(&self, value: Value) -> Type {
        match value.is_smi() {
            true => Type::Number,
            false => Type::ALL[self.get(self.get(value, MAP), map::TYPE).to_count() as usize],
        }
    }

    pub fn kind_in(&self, array_map: Value) -> Kind {
        Kind::ALL[self.get(array_map, map::KIND).to_count() as usize]
    }

    pub fn number(&self, value: Value) -> Option<f64> {
        (self.type_of(value) == Type::Number).then(|| match value.is_smi() {
            true => SMI.decode(value.0) as f64,
            false => f64::from_bits(self.raw(value, number::VALUE).get()),
        })
    }

    pub fn new_number(&mut self, value: f64) -> Value {
        exact_smi(value).unwrap_or_else(|| {
            let new = self.allocate(number::SIZE);
            self.set(new, MAP, self.root(Root::NumberMap));
            self.raw(new, number::VALUE).set(value.to_bits());
            new
        })
    }

    pub fn permanent_number(&mut self, value: f64) -> Result<Value, String> {
        if let Some(smi) = exact_smi(value) {
            return Ok(smi);
        }
        let new = self.permanent(self.root(Root::NumberMap), number::SIZE)?;
        self.raw(new, number::VALUE).set(value.to_bits());
        Ok(new)
    }

    pub fn string_size(length: u32) -> u32 {
        string::SIZE + length.next_multiple_of(8)
    }

    pub fn string(&self, value: Value) -> Option<String> {
        (self.type_of(value) == Type::String).then(|| {
            let length = self.get(value, string::LENGTH).to_count();
            let offsets = (string::SIZE..Self::string_size(length)).step_by(8);
            let words: Vec<_> = offsets
                .map(|at| self.raw(value, at).get().to_le_bytes())
                .collect();
            let bytes = &words.as_flattened()[..length as usize];
            std::str::from_utf8(bytes).expect("it was a `str`").into()
        })
    }

    /// Makes a string of the fresh bytes at `new`.
    pub fn fill_string(&mut self, new: Value, text: &str) -> Value {
        self.set(new, MAP, self.root(Root::StringMap));
        self.set(new, string::LENGTH, Value::count(text.len() as u32));
        for (chunk, offset) in text.as_bytes().chunks(8).zip((string::SIZE..).step_by(8)) {
            let mut bytes = [0; 8];
            bytes[..chunk.len()].copy_from_slice(chunk);
            self.raw(new, offset).set(u64::from_le_bytes(bytes));
        }
        new
    }

    /// The one permanent string with this text.
    pub fn intern(&mut self, text: &str) -> Result<Value, String> {
        if let Some(&known) = self.names.get(text) {
            return Ok(known);
        }
        let length = i32::try_from(text.len()).map_err(|_| "the string is too long")?;
        let new = self.record(Self::string_size(length as u32))?;
        self.names.insert(text.into(), new);
        Ok(self.fill_string(new, text))
    }

    pub fn permanent_list(&mut self, values: &[Value]) -> Result<Value, String> {
        let capacity = values.len() as u32;
        let new = self.permanent(self.root(Root::ValuesMap), item(capacity))?;
        self.set(new, list::CAPACITY, Value::count(capacity));
        for (index, &value) in (0..).zip(values) {
            self.set(new, item(index), value);
        }
        Ok(new)
    }

    /// Replaces the list at `offset` in `owner` by a longer copy.
    pub fn grow_list(&mut self, owner: Value, offset: u32, capacity: u32) {
        let (old, new) = (self.get(owner, offset), self.allocate(item(capacity)));
        let used = self.get(old, list::CAPACITY).to_count();
        let has_values = self.type_of(old) == Type::Values;
        self.set(new, MAP, self.get(old, MAP));
        self.set(new, list::CAPACITY, Value::count(capacity));
        for at in (0..used).map(item) {
            match has_values {
                true => self.set(new, at, self.get(old, at)),
                false => self.raw(new, at).set(self.raw(old, at).get()),
            }
        }
        (used..capacity).for_each(|index| self.raw(new, item(index)).set(0));
        self.set(owner, offset, new);
    }

    /// What JavaScript's `String` gives, unless `value` is an object of some kind.
    pub fn text(&self, value: Value) -> Option<String> {
        let words = [
            (Root::Undefined, "undefined"),
            (Root::Null, "null"),
            (Root::True, "true"),
            (Root::False, "false"),
        ];
        if let Some((_, word)) = words.iter().find(|(root, _)| self.root(*root) == value) {
            return Some(word.to_string());
        }
        let number = self.number(value);
        (number.map(|number| ryu_js::Buffer::new().format(number).into()))
            .or_else(|| self.string(value))
    }

    /// For an error message.
    pub fn describe(&self, value: Value) -> String {
        match (self.type_of(value), self.text(value)) {
            (Type::String, Some(text)) => match text.char_indices().nth(MOST_QUOTED) {
                Some((end, _)) => format!("{:?}...", &text[..end]),
                None => format!("{text:?}"),
            },
            (_, Some(text)) => text,
            (Type::Array, _) => "an array".into(),
            (Type::Function, _) => "a function".into(),
            _ => "an object".into(),
        }
    }

    pub fn describe_site(&self, site: Value) -> String {
        let kind = match self.kind_in(self.get(site, site::ARRAY_MAP)) {
            Kind::Smi => "small integers",
            Kind::Double => "doubles",
            Kind::Any => "any values",
        };
        let [arrays, lessons] = [site::ARRAYS, site::LESSONS].map(|at| self.raw(site, at).get());
        format!("allocates for {kind}; arrays: {arrays}, changes seen through mementos: {lessons}")
    }
}
