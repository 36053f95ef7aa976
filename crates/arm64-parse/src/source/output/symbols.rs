//! The symbol table of an object.

use arm64_object::{self as object, Binding, SectionId, SymbolId, SymbolKind, Symbols};
use foldhash::HashMap;

use crate::source::Placement;
use crate::source::assembly::{Assembly, Product};
use crate::source::attributes::Attributes;
use crate::symbols::{Definition, Locate, Symbol};
use crate::syntax::numbered_reference;

/// The object's symbols. A temporary label, and a name that is only undefined, are added when
/// something needs them.
pub struct Table {
    pub symbols: Symbols,
    /// For each of the source's symbols.
    ids: Vec<Option<SymbolId>>,
    /// The section for each region.
    pub sections: Vec<SectionId>,
    /// The names with a version that undefined symbols get.
    renamed: HashMap<Symbol, String>,
}

impl Table {
    pub fn lacks(&self, symbol: Symbol) -> bool {
        self.ids[symbol.index()].is_none()
    }
}

impl Assembly<'_> {
    /// Whether `symbol` is defined, or may be left to a linker.
    pub(super) fn may_be_used(&self, symbol: Symbol) -> bool {
        let symbols = self.symbols.borrow();
        if symbols.is_defined(symbol) {
            return true;
        }
        let name = symbols.name(symbol);
        let is_local = match self.linkage.binding(symbol) {
            Some(binding) => binding == Binding::Local,
            None => {
                self.is_temporary(name)
                    || name.starts_with(b".L")
                    || numbered_reference(name).is_some()
            }
        };
        let has_linker = matches!(
            self.job.product,
            Product::Object(_) | Product::Code(Placement::Relocatable)
        );
        has_linker && !is_local
    }

    pub(super) fn binding_of(&self, symbol: Symbol) -> Binding {
        let symbols = self.symbols.borrow();
        match self.linkage.attributes.get(symbol) {
            Some(&Attributes {
                binding: Some(binding),
                ..
            }) => binding,
            Some(it) if it.is_weakly_referenced && !symbols.is_defined(symbol) => Binding::Weak,
            _ if !symbols.is_defined(symbol) => Binding::Global,
            _ if self.is_temporary(symbols.name(symbol)) => Binding::Temporary,
            _ => Binding::Local,
        }
    }

    /// The table with every symbol that is there whether or not something needs it.
    pub(super) fn symbol_table(&mut self, sections: Vec<SectionId>) -> Table {
        let all = self.symbols.get_mut().all();
        let mut table = Table {
            symbols: Symbols::default(),
            ids: vec![None; all.len()],
            sections,
            renamed: HashMap::default(),
        };
        let mut versions = std::mem::take(&mut self.linkage.versions);
        versions.retain(|(symbol, name)| {
            let is_defined = self.symbols.borrow().is_defined(*symbol);
            if !is_defined {
                table.renamed.insert(*symbol, name.replace("@@@", "@"));
            }
            is_defined
        });
        for symbol in all {
            let symbols = self.symbols.borrow();
            let is_wanted = match symbols.is_defined(symbol) {
                true => self.binding_of(symbol) != Binding::Temporary,
                false => self.linkage.binding(symbol).is_some() && self.may_be_used(symbol),
            };
            drop(symbols);
            if is_wanted && !self.report.is_full() {
                self.symbol_id(symbol, &mut table);
            }
        }
        for (symbol, name) in versions {
            if let Some(described) = self.describe(symbol, &table) {
                table.symbols.add(&name.replace("@@@", "@@"), described);
            }
        }
        table
    }

    /// `None` for another name of what is not in the object.
    pub(super) fn symbol_id(&mut self, symbol: Symbol, table: &mut Table) -> Option<SymbolId> {
        if table.ids[symbol.index()].is_none() {
            let described = self.describe(symbol, table)?;
            let name = table.renamed.get(&symbol).map(String::as_str);
            let name = name.unwrap_or(self.symbols.get_mut().text(symbol));
            table.ids[symbol.index()] = Some(table.symbols.add(name, described));
        }
        table.ids[symbol.index()]
    }

    fn describe(&mut self, symbol: Symbol, table: &Table) -> Option<object::Symbol> {
        let own = self
            .linkage
            .attributes
            .get(symbol)
            .copied()
            .unwrap_or_default();
        let mut described = object::Symbol::default();
        (described.binding, described.kind) = (self.binding_of(symbol), own.kind);
        (described.visibility, described.flags) = (own.visibility, own.flags);
        let (symbols, mut size) = (self.symbols.get_mut(), own.size);
        match symbols.definition(symbol) {
            Definition::Undefined | Definition::Label { .. } => {}
            Definition::Common => {
                (described.definition, described.value) =
                    (object::Definition::Common, own.alignment);
            }
            Definition::Alias(_) | Definition::Operation(_) => {
                let base = symbols.base(symbol).ok()?;
                if let Some(number) = base.constant() {
                    (described.definition, described.value) =
                        (object::Definition::Constant, number as u64);
                } else {
                    base.location(symbols)?;
                }
                // Another name for a symbol has that one's type and size, unless it is given its
                // own.
                let inherited = base
                    .symbol()
                    .and_then(|base| self.linkage.attributes.get(base));
                if let Some(inherited) = inherited.filter(|_| base.number == 0) {
                    size = size.or(inherited.size);
                    if own.kind == SymbolKind::Unknown {
                        described.kind = inherited.kind;
                    }
                }
            }
        }
        if let Some(location) = symbols.locate(symbol) {
            described.definition =
                object::Definition::Section(table.sections[location.region as usize]);
            described.value = location.address;
        }
        if let Some((size, site)) = size {
            match self.resolve_number(size, site) {
                Ok(size) => described.size = size as u64,
                Err(error) => self.report.add_late(site, error),
            }
        }
        Some(described)
    }
}
