//! Finding the symbol that a relocation counts from.
//!
//! A linker may split a section at each symbol, and move or drop the pieces, or *atoms*. So a
//! temporary label is not written, and a reference to it counts from the start of its atom.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::vec;
use alloc::vec::Vec;

use object::macho::*;

use super::flags_of;
use crate::{Binding, Definition, Object, SectionId, Symbol, SymbolId};

pub(super) struct Atoms<'a> {
    pub object: &'a mut Object,
    /// For each section, its symbols in order of their offsets.
    by_offset: Vec<Vec<SymbolId>>,
    /// The symbols that have been added only for relocations.
    added: BTreeMap<(SectionId, u64), SymbolId>,
}

impl<'a> Atoms<'a> {
    pub fn new(object: &'a mut Object) -> Self {
        let mut by_offset = vec![Vec::new(); object.sections.len()];
        for (id, symbol) in object.symbols.iter() {
            match symbol.definition {
                _ if symbol.binding == Binding::Temporary => {}
                Definition::Section(section) => by_offset[section.0 as usize].push(id),
                _ => {}
            }
        }
        for symbols in &mut by_offset {
            symbols.sort_unstable_by_key(|&id| (object.symbols[id].value, id));
        }
        Self {
            object,
            by_offset,
            added: BTreeMap::new(),
        }
    }

    /// A symbol of the file for `id`, and the distance from it, which is at most `reach`.
    pub fn base_of(&mut self, id: SymbolId, reach: u64) -> Result<(SymbolId, u64), &'static str> {
        let symbol = self.object.symbols[id];
        match (symbol.binding, symbol.definition) {
            (Binding::Temporary, Definition::Section(section)) => {
                Ok(self.base_at(section, symbol.value, reach))
            }
            (Binding::Temporary, _) => Err("a temporary symbol must be in a section"),
            _ => Ok((id, 0)),
        }
    }

    /// The same for a place in a section.
    pub fn base_at(&mut self, section: SectionId, offset: u64, reach: u64) -> (SymbolId, u64) {
        let (object, symbols) = (&*self.object, &self.by_offset[section.0 as usize]);
        let before = &symbols[..symbols.partition_point(|&id| object.symbols[id].value <= offset)];
        let atom = before.last().map(|&id| (id, object.symbols[id]));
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
            Some((id, _)) => Some(id),
        };
        match base {
            Some(base) if distance <= reach => (base, distance),
            _ => {
                // Such an entry does not start an atom.
                let flags = if distance == 0 { 0 } else { N_ALT_ENTRY };
                (self.private_symbol(section, offset, flags), 0)
            }
        }
    }

    /// A symbol that the linker leaves out of its output, as it does all that start with `l`.
    fn private_symbol(&mut self, section: SectionId, offset: u64, flags: u16) -> SymbolId {
        let number = self.added.len();
        *self.added.entry((section, offset)).or_insert_with(|| {
            let mut symbol = Symbol::at(section, offset, Binding::Local);
            symbol.flags = flags;
            self.object.symbols.add(&format!("ltmp{number}"), symbol)
        })
    }
}
