//! The symbol table: labels, names for values, and names for registers.
//!
//! An expression may use a name that is defined later. Its value then holds that [`Symbol`], and
//! what a value cannot hold becomes a nameless symbol of its own. [`Symbols::resolve`] works those
//! out in the end.

mod resolve;
mod value;

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
pub use resolve::Unresolved;
pub use value::{Locate, Location, Operator, Symbol, Value};

/// An offset in a piece: a section, or one of its subsections.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub piece: u32,
    pub offset: u32,
}

#[derive(Debug)]
pub enum Definition {
    Undefined,
    Label {
        place: Place,
        atom: u32,
    },
    Alias(Value),
    Operation(Box<(Value, Operator, Value)>),
    /// The linker allocates it.
    Common,
}

/// How far [`Symbols::resolve`] has come with an alias or an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Progress {
    Untouched,
    Started,
    /// It is an alias, and its value has no other.
    Settled,
}

/// There may be millions, so it has only 32 bytes.
struct Entry {
    definition: Definition,
    name_start: u32,
    name_length: u16,
    progress: Progress,
    /// Whether some value holds the symbol, so that a new definition needs a new entry.
    is_held: bool,
}

/// A register's name, padded with zeros.
pub type RegisterName = [u8; 8];

/// The labels that have one number.
#[derive(Default)]
struct Numbered {
    last: Option<Symbol>,
    next: Option<Symbol>,
}

#[derive(Default)]
pub struct Symbols {
    entries: Vec<Entry>,
    names: Vec<u8>,
    by_name: HashTable<Symbol>,
    hasher: RandomState,
    numbered: HashMap<u64, Numbered>,
    /// By their names in lower case.
    registers: HashMap<Box<[u8]>, RegisterName>,
    /// The region and the address of each piece, once the whole source has been read.
    layout: Vec<(u32, u64)>,
}

impl Entry {
    #[inline]
    fn name<'a>(&self, names: &'a [u8]) -> &'a [u8] {
        &names[self.name_start as usize..][..self.name_length.into()]
    }
}

impl Symbols {
    /// The most bytes that a name may have.
    pub const LONGEST_NAME: usize = u16::MAX as usize;

    pub fn all(&self) -> impl ExactSizeIterator<Item = Symbol> + use<> {
        (0..self.entries.len()).map(Symbol::at)
    }

    /// It is empty for `.`, a numbered label, and a value that has since lost its name.
    #[inline]
    pub fn name(&self, symbol: Symbol) -> &[u8] {
        self.entries[symbol.index()].name(&self.names)
    }

    /// A name has been checked to be UTF-8.
    pub fn text(&self, symbol: Symbol) -> &str {
        std::str::from_utf8(self.name(symbol)).unwrap_or_default()
    }

    #[inline]
    pub fn definition(&self, symbol: Symbol) -> &Definition {
        &self.entries[symbol.index()].definition
    }

    #[inline]
    pub fn is_defined(&self, symbol: Symbol) -> bool {
        !matches!(self.definition(symbol), Definition::Undefined)
    }

    #[inline]
    pub fn define(&mut self, symbol: Symbol, definition: Definition) {
        let entry = &mut self.entries[symbol.index()];
        (entry.definition, entry.progress) = (definition, Progress::Untouched);
    }

    /// A new symbol without a name.
    #[inline]
    pub fn add(&mut self, definition: Definition) -> Symbol {
        self.entries.push(Entry {
            definition,
            name_start: 0,
            name_length: 0,
            progress: Progress::Untouched,
            is_held: false,
        });
        Symbol::at(self.entries.len() - 1)
    }

    fn add_named(&mut self, name: &[u8]) -> Symbol {
        let symbol = self.add(Definition::Undefined);
        let entry = &mut self.entries[symbol.index()];
        (entry.name_start, entry.name_length) = (self.names.len() as u32, name.len() as u16);
        self.names.extend_from_slice(name);
        symbol
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<Symbol> {
        self.find_hashed(self.hasher.hash_one(name), name)
    }

    #[inline]
    fn find_hashed(&self, hash: u64, name: &[u8]) -> Option<Symbol> {
        let found = self.by_name.find(hash, |&one| self.name(one) == name);
        found.copied()
    }

    /// The symbol that has this name now. It is made if there is none.
    #[inline]
    pub fn named(&mut self, name: &[u8]) -> Symbol {
        let hash = self.hasher.hash_one(name);
        self.find_hashed(hash, name).unwrap_or_else(|| {
            let symbol = self.add_named(name);
            let rehash = |one: &Symbol| {
                let name = self.entries[one.index()].name(&self.names);
                self.hasher.hash_one(name)
            };
            self.by_name.insert_unique(hash, symbol, rehash);
            symbol
        })
    }

    /// What `symbol` stands for in an expression.
    #[inline]
    pub fn value(&mut self, symbol: Symbol) -> Value {
        match self.definition(symbol) {
            Definition::Alias(value) if value.constant().is_some() => *value,
            _ => self.hold(symbol).into(),
        }
    }

    /// Keeps the present or else the first definition of `symbol`, whatever its name comes to mean.
    #[inline]
    pub fn hold(&mut self, symbol: Symbol) -> Symbol {
        self.entries[symbol.index()].is_held = true;
        symbol
    }

    /// The symbol that takes a new definition of the name of `old`.
    pub fn successor(&mut self, old: Symbol) -> Symbol {
        if !self.entries[old.index()].is_held {
            return old;
        }
        let (hash, new) = (
            self.hasher.hash_one(self.name(old)),
            self.add(Definition::Undefined),
        );
        let entry = &mut self.entries[old.index()];
        let name = (entry.name_start, std::mem::take(&mut entry.name_length));
        let entry = &mut self.entries[new.index()];
        (entry.name_start, entry.name_length) = name;
        if let Some(slot) = self.by_name.find_mut(hash, |&one| one == old) {
            *slot = new;
        }
        new
    }

    /// What `1b` means.
    pub fn last_numbered(&self, number: u64) -> Option<Symbol> {
        self.numbered.get(&number)?.last
    }

    /// What `1f` means. It is named so until it is defined, for the error if it never is.
    pub fn next_numbered(&mut self, number: u64, spelling: &[u8]) -> Symbol {
        if let Some(next) = self.numbered.get(&number).and_then(|labels| labels.next) {
            return next;
        }
        let next = self.add_named(spelling);
        self.numbered.entry(number).or_default().next = Some(next);
        next
    }

    pub fn define_numbered(&mut self, number: u64, definition: Definition) {
        let next = self.next_numbered(number, b"");
        self.define(next, definition);
        self.entries[next.index()].name_length = 0;
        let (last, next) = (Some(next), None);
        self.numbered.insert(number, Numbered { last, next });
    }

    #[inline]
    pub fn register(&self, alias: &[u8]) -> Option<RegisterName> {
        if self.registers.is_empty() {
            None
        } else if alias.iter().any(u8::is_ascii_uppercase) {
            self.registers.get(&*alias.to_ascii_lowercase()).copied()
        } else {
            self.registers.get(alias).copied()
        }
    }

    pub fn set_register(&mut self, alias: &[u8], register: Option<RegisterName>) {
        let alias = alias.to_ascii_lowercase().into();
        match register {
            Some(register) => self.registers.insert(alias, register),
            None => self.registers.remove(&alias),
        };
    }

    /// Notes that the whole source has been read, and the region and the address of each piece.
    pub fn complete(&mut self, layout: Vec<(u32, u64)>) {
        self.layout = layout;
        self.by_name = HashTable::new();
    }

    pub fn is_complete(&self) -> bool {
        !self.layout.is_empty()
    }

    #[inline]
    pub fn location_of(&self, place: Place) -> Location {
        let start = self.layout.get(place.piece as usize);
        let &(region, start) = start.unwrap_or(&(place.piece, 0));
        Location {
            region,
            address: start.wrapping_add(place.offset.into()),
            atom: 0,
        }
    }
}

impl Locate for Symbols {
    #[inline]
    fn locate(&self, symbol: Symbol) -> Option<Location> {
        let entry = &self.entries[symbol.index()];
        match entry.definition {
            Definition::Label { place, atom } => Some(Location {
                atom,
                ..self.location_of(place)
            }),
            Definition::Alias(value) if entry.progress == Progress::Settled => value.location(self),
            _ => None,
        }
    }
}
