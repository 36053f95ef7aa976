//! Mach-O's symbols.
//!
//! A linker may split a section at each symbol, and move or drop the pieces, or *atoms*. So a
//! temporary label is not written, and a reference to it counts from the start of its atom.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec;
use alloc::vec::Vec;

use object::macho::*;
use object::write::{self, SymbolSection};
use object::{SymbolFlags, SymbolScope};

use super::{File, flags_of};
use crate::{Binding, Definition, Error, Object, SectionId, Symbol, SymbolId, Visibility};

pub(super) struct Symbols {
    /// What each of the object's symbols has been written as.
    written: Vec<Option<write::SymbolId>>,
    /// For each section, its symbols in order of their offsets.
    by_offset: Vec<Vec<SymbolId>>,
    /// Those that are written only for relocations.
    added: BTreeMap<(SectionId, u64), write::SymbolId>,
}

impl Symbols {
    pub fn new(object: &Object) -> Self {
        let mut by_offset = vec![Vec::new(); object.sections.len()];
        for (id, symbol) in object.symbols.iter() {
            match symbol.definition {
                _ if symbol.binding == Binding::Temporary => {}
                Definition::Section(section) => by_offset[section.0 as usize].push(id),
                _ => {}
            }
        }
        for symbols in &mut by_offset {
            symbols.sort_by_key(|&id| object.symbols[id].value);
        }
        Self {
            written: vec![None; object.symbols.len()],
            by_offset,
            added: BTreeMap::new(),
        }
    }
}

impl File<'_> {
    pub(super) fn add_symbols(&mut self) -> Result<(), Error> {
        let symbols = &self.object.symbols;
        for (id, symbol) in symbols.iter() {
            if symbol.definition == Definition::Common && symbol.value > super::MAX_ALIGNMENT {
                let reason = "Mach-O aligns a common symbol to at most 32,768 bytes";
                return Err(Error::InvalidObject(reason));
            }
            if symbol.binding != Binding::Temporary {
                self.symbols.written[id.0 as usize] = Some(self.add(symbols.name(id), symbol));
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &str, symbol: &Symbol) -> write::SymbolId {
        let is_weak = matches!(symbol.binding, Binding::Weak | Binding::Unique);
        let weak = |flag| if is_weak { flag } else { 0 };
        let (section, value, flags) = match symbol.definition {
            Definition::Section(id) => {
                let section = SymbolSection::Section(self.sections[id.0 as usize]);
                (section, symbol.value, weak(N_WEAK_DEF))
            }
            Definition::Constant => (SymbolSection::Absolute, symbol.value, 0),
            Definition::Undefined => (SymbolSection::Undefined, 0, weak(N_WEAK_REF)),
            // It is an undefined symbol that has a size.
            Definition::Common => {
                let alignment = (symbol.value.ilog2() as u16) << 8;
                (SymbolSection::Undefined, symbol.size, alignment)
            }
        };
        let scope = match (symbol.binding, symbol.visibility) {
            (Binding::Temporary | Binding::Local, _) => SymbolScope::Compilation,
            (_, Visibility::Hidden | Visibility::Internal) => SymbolScope::Linkage,
            _ => SymbolScope::Dynamic,
        };
        self.output.add_symbol(write::Symbol {
            name: name.into(),
            value,
            size: 0,
            kind: object::SymbolKind::Unknown,
            scope,
            weak: false,
            section,
            flags: SymbolFlags::MachO {
                n_desc: symbol.flags | flags,
            },
        })
    }

    /// A symbol of the file for `id`, and the distance from it, which is less than `reach`.
    pub(super) fn base_of(
        &mut self,
        id: SymbolId,
        reach: u64,
    ) -> Result<(write::SymbolId, u64), &'static str> {
        let symbol = &self.object.symbols[id];
        match (self.symbols.written[id.0 as usize], symbol.definition) {
            (Some(written), _) => Ok((written, 0)),
            (None, Definition::Section(section)) => Ok(self.base_at(section, symbol.value, reach)),
            (None, _) => Err("a temporary symbol must be in a section"),
        }
    }

    /// The same for a place in a section.
    pub(super) fn base_at(
        &mut self,
        section: SectionId,
        offset: u64,
        reach: u64,
    ) -> (write::SymbolId, u64) {
        let (object, symbols) = (self.object, &self.symbols.by_offset[section.0 as usize]);
        let before = &symbols[..symbols.partition_point(|&id| object.symbols[id].value <= offset)];
        let atom = before.last().map(|&id| (id, &object.symbols[id]));
        let distance = offset - atom.map_or(0, |(_, symbol)| symbol.value);
        // These are split by their contents, so a distance from another constant means nothing.
        let has_literals = matches!(
            flags_of(&object[section]) & SECTION_TYPE,
            S_CSTRING_LITERALS
                | S_4BYTE_LITERALS
                | S_8BYTE_LITERALS
                | S_16BYTE_LITERALS
                | S_LITERAL_POINTERS
        );
        if has_literals && distance != 0 {
            return (self.private_symbol(section, offset, 0), 0);
        }
        let base = match atom {
            None => Some(self.private_symbol(section, 0, 0)),
            // Another object's definition would take the place of the symbol, but not of the bytes.
            Some((_, symbol))
                if symbol.binding == Binding::Weak && !object.subsections_via_symbols =>
            {
                None
            }
            Some((id, _)) => self.symbols.written[id.0 as usize],
        };
        match base {
            Some(base) if distance < reach => (base, distance),
            _ => {
                // Such an entry does not start an atom.
                let flags = if distance == 0 { 0 } else { N_ALT_ENTRY };
                (self.private_symbol(section, offset, flags), 0)
            }
        }
    }

    /// A symbol that the linker leaves out of its output, as it does all that start with `l`.
    fn private_symbol(&mut self, section: SectionId, offset: u64, flags: u16) -> write::SymbolId {
        if let Some(&added) = self.symbols.added.get(&(section, offset)) {
            return added;
        }
        let mut symbol = Symbol::at(section, offset, Binding::Local);
        symbol.flags = flags;
        let added = self.add(&format!("ltmp{}", self.symbols.added.len()), &symbol);
        self.symbols.added.insert((section, offset), added);
        added
    }
}
