//! The table as patterns of bits, each with its usage.

use std::cmp::Reverse;

use anyhow::{Result, ensure};

use crate::isa::{Encoding, Role, Table};

/// The words that have `bits` under `mask`, and their usage.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Words {
    pub mask: u32,
    pub bits: u32,
    pub usage: u16,
}

impl Words {
    fn of(encoding: &Encoding) -> Self {
        let mask = encoding.mask & !encoding.should_be;
        Self {
            mask,
            bits: encoding.bits & mask,
            usage: encoding.effects.usage as u16,
        }
    }

    pub fn overlaps(self, mask: u32, bits: u32) -> bool {
        (self.bits ^ bits) & self.mask & mask == 0
    }
}

/// An alias has the effects of its plain row, unless that is generic.
pub fn most_specific_first(table: &Table) -> Result<Vec<Words>> {
    let usages = table.effects.usages.values.len();
    ensure!(usages <= i16::MAX as usize, "there are too many usages");
    let encodings = || table.forms.iter().flat_map(|form| &form.encodings);
    let generic = Vec::from_iter(encodings().filter(|one| one.effects.is_generic));
    let mut all = Vec::new();
    for encoding in encodings() {
        let words = Words::of(encoding);
        let is_in_generic = |other: &&Encoding| words.overlaps(other.mask, other.bits);
        match encoding.role {
            Role::Plain => {}
            Role::Alias if generic.iter().any(is_in_generic) => {}
            _ => continue,
        }
        let cases = encoding.effects.cases.iter();
        all.extend(cases.map(|&(mask, bits, usage)| Words {
            mask: words.mask | mask,
            bits: words.bits | bits,
            usage: usage as u16,
        }));
        all.push(words);
    }
    all.sort_by_key(|words| Reverse(words.mask.count_ones()));
    Ok(all)
}
