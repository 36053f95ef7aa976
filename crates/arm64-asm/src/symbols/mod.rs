//! The names that a piece of code imports and exports.
//!
//! An *entry* is a name that the assembler has been told. It becomes an *import* when something
//! first refers to it, so a compiler may declare every function of a module and use only a few.

mod names;

use alloc::vec::Vec;
use core::panic::Location;

use names::Names;

use crate::buffer::Buffer;
use crate::operand::symbol::Identity;
use crate::operand::{Label, SymbolRef};
use crate::{Code, ErrorKind, RelocationKind, RelocationTarget, Symbol};

#[derive(Clone, Debug)]
pub(crate) struct SymbolTable {
    names: Names,
    /// In the order of `names`.
    entries: Vec<Entry>,
    /// The entry of each import.
    imports: Vec<u32>,
    exports: Vec<Export>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Entry {
    /// Its index among the imports.
    import: Option<u32>,
    /// The index of the label that is exported under this name.
    label: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
struct Export {
    entry: u32,
    label: u32,
    at: u32,
    location: &'static Location<'static>,
}

impl SymbolTable {
    pub const fn new() -> Self {
        Self {
            names: Names::new(),
            entries: Vec::new(),
            imports: Vec::new(),
            exports: Vec::new(),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.names.is_empty() {
            self.names.clear();
            self.entries.clear();
            self.imports.clear();
            self.exports.clear();
        }
    }

    #[inline]
    pub fn has_exports(&self) -> bool {
        !self.exports.is_empty()
    }

    /// The index of the entry for `name`.
    pub fn enter(&mut self, name: &str) -> u32 {
        let entry = self.names.insert(name);
        if entry as usize == self.entries.len() {
            self.entries.push(Entry::default());
        }
        entry
    }

    /// Makes `entry` an import, and gives its index among those.
    pub fn import(&mut self, entry: u32) -> u32 {
        *self.entries[entry as usize].import.get_or_insert_with(|| {
            self.imports.push(entry);
            self.imports.len() as u32 - 1
        })
    }

    /// Exports the label of this index at the offset `at`, and says whether `name` was still free.
    #[track_caller]
    pub fn export(&mut self, name: &str, label: u32, at: u32) -> bool {
        let entry = self.enter(name);
        let is_free = self.entries[entry as usize].label.is_none();
        if is_free {
            self.entries[entry as usize].label = Some(label);
            self.exports.push(Export {
                entry,
                label,
                at,
                location: Location::caller(),
            });
        }
        is_free
    }
}

impl Buffer {
    /// The symbol `name`, for this piece of code.
    pub fn symbol(&mut self, name: &str) -> SymbolRef {
        SymbolRef(Identity::Entry {
            owner: self.identity(),
            index: self.notes.symbols.enter(name),
            addend: 0,
        })
    }

    /// Imports `symbol`, and gives it as a relocation's target. It is an error if it is foreign, or
    /// if its addend has overflowed or is no multiple of `unit`.
    #[track_caller]
    pub fn import(&mut self, symbol: SymbolRef, unit: u32) -> Option<RelocationTarget> {
        let entry = match symbol.0 {
            Identity::Static { name, .. } => self.notes.symbols.enter(name),
            Identity::Entry { owner, index, .. } if owner == self.identity() => index,
            Identity::Entry { .. } => {
                let message =
                    "the symbol is from another assembler, or from before a finish or reset";
                self.fail(ErrorKind::ForeignSymbol, format_args!("{message}"));
                return None;
            }
        };
        match symbol.addend() {
            Some(addend) if addend % i64::from(unit) == 0 => {
                let import = self.notes.symbols.import(entry);
                Some(RelocationTarget::Symbol { import, addend })
            }
            addend => {
                self.refuse_addend(entry, addend, unit);
                None
            }
        }
    }

    #[cold]
    #[track_caller]
    fn refuse_addend(&mut self, entry: u32, addend: Option<i64>, unit: u32) {
        let name = alloc::format!("{:?}", self.notes.symbols.names.get(entry));
        match addend {
            Some(addend) => self.fail(
                ErrorKind::Misaligned,
                format_args!("{addend} is added to {name}, but must be a multiple of {unit} here"),
            ),
            None => self.fail(
                ErrorKind::InvalidOperand,
                format_args!("what is added to {name} must be less than 2 GiB either way"),
            ),
        }
    }

    /// Appends the 8-byte address of `symbol`.
    #[track_caller]
    pub fn put_symbol(&mut self, symbol: SymbolRef) {
        let at = self.cursor();
        if let (Some(target), Some(_)) = (self.import(symbol, 1), self.put_zeros(8)) {
            self.add_relocation(at, RelocationKind::Address64, target);
        }
    }

    /// Offers `label` to other code under `name`.
    #[track_caller]
    pub fn export(&mut self, name: &str, label: Label) {
        let (Some(label), at) = (self.index_of(label), self.cursor()) else {
            return;
        };
        if !self.notes.symbols.export(name, label, at) {
            self.fail(
                ErrorKind::ExportedTwice,
                format_args!("{name:?} is already exported"),
            );
        }
    }

    /// An exported label that is still unbound is an error.
    #[inline(never)]
    pub(crate) fn check_exports(&mut self) {
        let symbols = &self.notes.symbols;
        let is_unbound = |export: &&Export| self.bound_offset(export.label).is_none();
        if let Some(&export) = symbols.exports.iter().find(is_unbound) {
            let name = alloc::format!("{:?}", symbols.names.get(export.entry));
            self.fail_at(
                ErrorKind::UnboundLabel,
                export.at,
                export.location,
                format_args!("the label that is exported here as {name} is never bound"),
            );
        }
    }
}

impl Code {
    /// The names of the [symbols](SymbolRef) that the code refers to, each once, in the order of
    /// their first use. A name that the code also exports is among them.
    pub fn imports(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        let symbols = &self.notes.symbols;
        (symbols.imports.iter()).map(|&entry| symbols.names.get(entry))
    }

    /// The one of the [`imports`](Self::imports) that has this index, as in a
    /// [`RelocationTarget::Symbol`].
    pub fn import(&self, index: u32) -> Option<&str> {
        let symbols = &self.notes.symbols;
        Some(symbols.names.get(*symbols.imports.get(index as usize)?))
    }

    /// What was [exported](crate::Emitter::export), in that order. No two have the same name.
    pub fn exports(&self) -> impl ExactSizeIterator<Item = Symbol<'_>> + Clone {
        let symbols = &self.notes.symbols;
        symbols.exports.iter().map(|export| Symbol {
            name: symbols.names.get(export.entry),
            offset: self.labels[export.label as usize].offset,
        })
    }

    /// The offset of what is exported as `name`.
    pub fn export(&self, name: &str) -> Option<usize> {
        let symbols = &self.notes.symbols;
        let label = symbols.entries[symbols.names.find(name)? as usize].label?;
        Some(self.labels[label as usize].offset as usize)
    }
}
