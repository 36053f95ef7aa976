//! Symbols.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use super::SectionId;

/// An index into an object's [`Symbols`], which count from 0 as they are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub u32);

/// All about a symbol but its name. The default is an undefined global.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Symbol {
    /// Where it is.
    pub definition: Definition,
    /// Its offset in its section, its value if it is a constant, or its alignment if it is common.
    pub value: u64,
    /// In bytes.
    pub size: u64,
    /// Who sees it.
    pub binding: Binding,
    /// What it names.
    pub kind: SymbolKind,
    /// Who sees it outside the program or library that it is linked into.
    pub visibility: Visibility,
    /// The format's own bits: those of ELF's `st_other` above the visibility, such as 0x80 for
    /// `.variant_pcs`, or Mach-O's `n_desc`, such as 0x200 for `.alt_entry`.
    pub flags: u16,
}

/// Where a symbol is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Definition {
    /// In another object.
    #[default]
    Undefined,
    /// In a section of this one.
    Section(SectionId),
    /// It is a plain number.
    Constant,
    /// In zeros that the linker allocates.
    Common,
}

/// Which objects see a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Binding {
    /// A label such as `.L1` or `1:`, which is written only if a relocation cannot do without it.
    /// Its name may be empty.
    Temporary,
    /// Only this object.
    Local,
    /// All of them.
    #[default]
    Global,
    /// All of them, but another definition wins, and none is needed.
    Weak,
    /// ELF's `STB_GNU_UNIQUE`.
    Unique,
}

/// What a symbol names. Mach-O does not record it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SymbolKind {
    /// It is not said.
    #[default]
    Unknown,
    /// Code.
    Function,
    /// Data.
    Data,
    /// A thread-local variable. A symbol in a thread-local section, or with a thread-local
    /// relocation, is one without saying so.
    ThreadLocal,
    /// A function that returns the address of the real one: ELF's `STT_GNU_IFUNC`.
    IndirectFunction,
}

/// Who sees a global symbol outside the program or library that it is linked into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Visibility {
    /// Everyone.
    #[default]
    Default,
    /// Nobody, not even through a pointer.
    Internal,
    /// Nobody. It is Mach-O's `.private_extern`.
    Hidden,
    /// Everyone, but nobody can replace it.
    Protected,
}

/// A list of symbols. Their names share one allocation, since a source may have millions.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    symbols: Vec<Symbol>,
    names: String,
    name_ends: Vec<usize>,
}

impl Symbols {
    /// Adds a symbol, whether or not another has that name. The name is written as it is, so one
    /// for Mach-O has its underscore.
    pub fn add(&mut self, name: &str, symbol: Symbol) -> SymbolId {
        self.names.push_str(name);
        self.name_ends.push(self.names.len());
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() as u32 - 1)
    }

    /// The name of a symbol.
    ///
    /// # Panics
    ///
    /// If there is no such symbol.
    pub fn name(&self, id: SymbolId) -> &str {
        let index = id.0 as usize;
        let start = index.checked_sub(1).map_or(0, |last| self.name_ends[last]);
        &self.names[start..self.name_ends[index]]
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.symbols.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.symbols.is_empty()
    }

    /// All of them, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (SymbolId, &Symbol)> + Clone {
        let symbols = self.symbols.iter().enumerate();
        symbols.map(|(index, symbol)| (SymbolId(index as u32), symbol))
    }
}

impl Symbol {
    /// A symbol at `offset` in `section`.
    pub fn at(section: SectionId, offset: u64, binding: Binding) -> Self {
        Self {
            definition: Definition::Section(section),
            value: offset,
            binding,
            ..Self::default()
        }
    }
}

impl Index<SymbolId> for Symbols {
    type Output = Symbol;

    fn index(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.0 as usize]
    }
}

impl IndexMut<SymbolId> for Symbols {
    fn index_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id.0 as usize]
    }
}
