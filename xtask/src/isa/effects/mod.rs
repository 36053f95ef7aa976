//! What each encoding reads and writes.

mod notes;
mod registers;
mod usage;

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Context, Result};
pub use notes::{EffectNotes, Transfer};
pub use registers::{Access, Bank, Field, FixedRegisters, OperandRegisters};
pub use usage::{Memory, OperandRole, Prefix, Usage};

use super::notes::field_value;
use super::pattern::Pattern;
use super::reader::Declarations;
use super::variables::Binding;
use super::{Kind, Operand, snake_case};

/// The effects of one encoding, by their indices in [`EffectTables`].
#[derive(Clone, Debug)]
pub struct Effects {
    pub usage: usize,
    pub roles: usize,
    /// The words that differ from the rest: a mask, its bits, and their usage.
    pub cases: Vec<(u32, u32, usize)>,
    /// Whether other rows have some of its words, and give them other effects.
    pub is_generic: bool,
    pub is_prefix: bool,
    pub transfer: Transfer,
}

/// Distinct values, numbered in the order in which they came.
#[derive(Debug)]
pub struct Numbered<T> {
    pub values: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            indices: HashMap::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn index_of(&mut self, value: T) -> usize {
        *self.indices.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }
}

#[derive(Debug, Default)]
pub struct EffectTables {
    pub usages: Numbered<Usage>,
    pub roles: Numbered<Vec<OperandRole>>,
}

/// One encoding of a row, as far as its effects depend on it.
pub struct EffectReader<'a> {
    pub declarations: &'a Declarations,
    pub binding: &'a Binding<'a>,
    pub pattern: &'a Pattern,
    pub operands: &'a [Operand],
    pub reference: Option<&'a String>,
}

impl EffectReader<'_> {
    pub fn read(&self, notes: &[&str], tables: &mut EffectTables) -> Result<Effects> {
        let mut common = EffectNotes::default();
        let mut for_some_words = Vec::new();
        for note in notes {
            let Some((note, conditions)) = note.split_once(" if ") else {
                common.add(note, self.binding, self.declarations)?;
                continue;
            };
            for condition in conditions.split(" or ") {
                let (name, value) = condition.split_once('=').context("expected `name=value`")?;
                if name.starts_with(char::is_lowercase) {
                    for_some_words.push((self.words_with(name, value)?, note));
                } else if self.binding.has(name, value)? {
                    common.add(note, self.binding, self.declarations)?;
                }
            }
        }

        let (usage, roles) = usage::resolve(self.operands, self.reference, &common)?;
        let mut cases = Vec::new();
        for &((mask, bits), _) in &for_some_words {
            let mut notes = common.clone();
            for (_, note) in (for_some_words.iter()).filter(|(words, _)| *words == (mask, bits)) {
                notes.add(note, self.binding, self.declarations)?;
            }
            let (mut usage, own_roles) = usage::resolve(self.operands, self.reference, &notes)?;
            usage.roles = (own_roles != roles).then_some(own_roles);
            cases.push((mask, bits, tables.usages.index_of(usage)));
        }
        Ok(Effects {
            usage: tables.usages.index_of(usage),
            roles: tables.roles.index_of(roles),
            cases,
            is_generic: common.is_generic,
            is_prefix: common.is_prefix,
            transfer: common.transfer,
        })
    }

    /// The mask and the bits of the words whose `field` is a number, a system register, or a
    /// keyword of one of the operands.
    fn words_with(&self, field: &str, value: &str) -> Result<(u32, u32)> {
        let registers = self.declarations.system_registers.iter();
        let enums = self.operands.iter().filter_map(|one| match &one.kind {
            Kind::Keyword(name) => self.declarations.enums.get(&snake_case(name)),
            _ => None,
        });
        let keywords = enums.flat_map(|known| known.sets.values().flatten());
        let number = (keywords.map(|(name, bits)| (name, *bits)))
            .chain(registers.map(|register| (&register.name, register.bits)))
            .find(|(name, _)| *name == value)
            .map_or(value.to_owned(), |(_, bits)| bits.to_string());
        field_value(&format!("{field}={number}"), self.pattern)
    }
}
