//! Mach-O's table of symbols.

use alloc::vec;
use alloc::vec::Vec;

use object::macho::*;
use object::{LittleEndian, U16, U32, U64Bytes, bytes_of};

use crate::{Binding, Definition, Error, Format, Object, Symbol, SymbolId, Symbols, Visibility};

/// The table has one run of each, in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Local,
    Exported,
    Undefined,
}

/// `None` for a symbol that is not written.
fn class_of(symbol: &Symbol) -> Option<Class> {
    match (symbol.binding, symbol.definition) {
        (Binding::Temporary, _) => None,
        (_, Definition::Undefined | Definition::Common) => Some(Class::Undefined),
        (Binding::Local, _) => Some(Class::Local),
        _ => Some(Class::Exported),
    }
}

pub(super) struct SymbolTable<'a> {
    symbols: &'a Symbols,
    entries: Vec<SymbolId>,
    /// How many there are of each [`Class`].
    pub counts: [usize; 3],
}

impl<'a> SymbolTable<'a> {
    pub fn new(object: &'a Object) -> Result<Self, Error> {
        let symbols = &object.symbols;
        if symbols.iter().any(|(_, symbol)| {
            symbol.definition == Definition::Common && symbol.value > Format::MachO.max_alignment()
        }) {
            let reason = "Mach-O aligns a common symbol to at most 32,768 bytes";
            return Err(Error::InvalidObject(reason));
        }
        let mut entries = Vec::new();
        let counts = [Class::Local, Class::Exported, Class::Undefined].map(|class| {
            let start = entries.len();
            let members = symbols.iter().filter(|(_, it)| class_of(it) == Some(class));
            entries.extend(members.map(|(id, _)| id));
            if class != Class::Local {
                entries[start..].sort_unstable_by_key(|&id| (symbols.name(id), id));
            }
            entries.len() - start
        });
        Ok(Self {
            symbols,
            entries,
            counts,
        })
    }

    /// Replaces each [`SymbolId`] in the records of relocations with its index in the table.
    pub fn renumber(&self, records: &mut [Vec<RelocationInfo>]) -> Result<(), Error> {
        let mut indices = vec![0; self.symbols.len()];
        for (index, id) in (0..).zip(&self.entries) {
            indices[id.0 as usize] = index;
        }
        for record in records.iter_mut().flatten().filter(|it| it.r_extern) {
            record.r_symbolnum = indices[record.r_symbolnum as usize];
            if record.r_symbolnum >= 1 << 24 {
                let reason = "Mach-O's relocations reach only the first 16,777,216 symbols";
                return Err(Error::InvalidObject(reason));
            }
        }
        Ok(())
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|&id| self.symbols.name(id))
    }

    pub fn entries_size(&self) -> u64 {
        self.entries.len() as u64 * size_of::<Nlist64<LittleEndian>>() as u64
    }

    pub fn strings_size(&self) -> u64 {
        1 + self.names().map(|name| name.len() as u64 + 1).sum::<u64>()
    }

    /// Appends the entries, and then the strings. The first of those is empty.
    pub fn write(&self, addresses: &[u64], bytes: &mut Vec<u8>) {
        let mut name_offset = 1;
        for (&id, name) in self.entries.iter().zip(self.names()) {
            bytes.extend(bytes_of(&entry(&self.symbols[id], name_offset, addresses)));
            name_offset += name.len() as u32 + 1;
        }
        bytes.push(0);
        for name in self.names() {
            bytes.extend(name.as_bytes());
            bytes.push(0);
        }
    }
}

fn entry(symbol: &Symbol, name_offset: u32, addresses: &[u64]) -> Nlist64<LittleEndian> {
    let is_weak = matches!(symbol.binding, Binding::Weak | Binding::Unique);
    let weak = |flag| if is_weak { flag } else { 0 };
    let (kind, n_sect, value, flags) = match symbol.definition {
        Definition::Section(id) => {
            let address = addresses[id.0 as usize].wrapping_add(symbol.value);
            (N_SECT, id.0 as u8 + 1, address, weak(N_WEAK_DEF))
        }
        Definition::Constant => (N_ABS, NO_SECT, symbol.value, 0),
        Definition::Undefined => (N_UNDF | N_EXT, NO_SECT, 0, weak(N_WEAK_REF)),
        // It is an undefined symbol that has a size.
        Definition::Common => {
            let alignment = (symbol.value.ilog2() as u16) << 8;
            (N_UNDF | N_EXT, NO_SECT, symbol.size, alignment)
        }
    };
    let scope = match (symbol.binding, symbol.visibility) {
        (Binding::Temporary | Binding::Local, _) => 0,
        (_, Visibility::Hidden | Visibility::Internal) => N_EXT | N_PEXT,
        _ => N_EXT,
    };
    Nlist64 {
        n_strx: U32::new(LittleEndian, name_offset),
        n_type: kind | scope,
        n_sect,
        n_desc: U16::new(LittleEndian, symbol.flags | flags),
        n_value: U64Bytes::new(LittleEndian, value),
    }
}
