//! What directives have said of each symbol.

use std::num::NonZeroU32;

use arm64_object::{Binding, SymbolKind, Visibility};

use super::report::Site;
use crate::symbols::{Symbol, Value};

#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    pub binding: Option<Binding>,
    pub kind: SymbolKind,
    pub visibility: Visibility,
    /// The format's own.
    pub flags: u16,
    pub size: Option<(Value, Site)>,
    /// For a common symbol.
    pub alignment: u64,
    /// Whether `.weakref` has named it, so that it is weak unless it is used by its own name.
    pub is_weakly_referenced: bool,
}

impl Attributes {
    /// As in GNU as, a weak symbol stays weak.
    pub fn make_global(&mut self) {
        if !matches!(self.binding, Some(Binding::Weak | Binding::Unique)) {
            self.binding = Some(Binding::Global);
        }
    }

    pub fn make_hidden(&mut self) {
        self.visibility = Visibility::Hidden;
    }
}

/// Most symbols have no attributes, and so take only an empty slot.
#[derive(Default)]
pub struct AttributeTable {
    /// For each symbol, its position in `list`, from 1.
    slots: Vec<Option<NonZeroU32>>,
    list: Vec<Attributes>,
}

impl AttributeTable {
    #[inline]
    pub fn get(&self, symbol: Symbol) -> Option<&Attributes> {
        let position = (*self.slots.get(symbol.index())?)?;
        Some(&self.list[position.get() as usize - 1])
    }

    /// It gets the default ones if it has none.
    pub fn of(&mut self, symbol: Symbol) -> &mut Attributes {
        let next = NonZeroU32::MIN.saturating_add(self.list.len() as u32);
        let position = *self.slot(symbol).get_or_insert(next);
        if position == next {
            self.list.push(Attributes::default());
        }
        &mut self.list[position.get() as usize - 1]
    }

    /// Takes those of `old` away, and gives them to `new`.
    pub fn transfer(&mut self, old: Symbol, new: Symbol) {
        if let Some(position) = self.slots.get_mut(old.index()).and_then(Option::take) {
            *self.slot(new) = Some(position);
        }
    }

    fn slot(&mut self, symbol: Symbol) -> &mut Option<NonZeroU32> {
        if self.slots.len() <= symbol.index() {
            self.slots.resize(symbol.index() + 1, None);
        }
        &mut self.slots[symbol.index()]
    }
}
