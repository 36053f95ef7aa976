//! The encodings that a word may be decoded as, in the order in which they are preferred.

use crate::isa::{Encoding, Form, Role, Table};

/// An encoding, with the bits that a word must have for it to be tried.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub form: &'a Form,
    /// The encoding's index in the form.
    pub index: usize,
    pub mask: u32,
    pub bits: u32,
}

impl<'a> Candidate<'a> {
    pub fn encoding(&self) -> &'a Encoding {
        &self.form.encodings[self.index]
    }

    pub fn is_alias(&self) -> bool {
        self.encoding().role == Role::Alias
    }

    /// The rules that a word must keep to be decoded as it. Breaking another makes it unpredictable.
    pub fn vital_rules(&self) -> impl Iterator<Item = &'a String> {
        let rules = self.encoding().rules.iter();
        rules.filter(|rule| !rule.starts_with("Rule::Distinct"))
    }

    /// Whether it takes any word that has `bits` under `mask`.
    pub fn overlaps(&self, mask: u32, bits: u32) -> bool {
        (self.bits ^ bits) & self.mask & mask == 0
    }
}

/// Aliases first, and otherwise as in the table. Each case of a `when` is one candidate.
pub fn in_order(table: &Table) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    for form in &table.forms {
        for (index, encoding) in form.encodings.iter().enumerate() {
            let cases = match &encoding.when[..] {
                _ if encoding.role == Role::Sibling => &[],
                [] => &[(0, 0)][..],
                cases => cases,
            };
            let fixed = encoding.mask & !encoding.should_be;
            candidates.extend(cases.iter().map(|(mask, bits)| Candidate {
                form,
                index,
                mask: fixed | mask,
                bits: encoding.bits & fixed | bits,
            }));
        }
    }
    candidates.sort_by_key(|candidate| (candidate.encoding().role, candidate.encoding().row));
    candidates
}

/// Those that take any word that has `bits` under `mask`.
pub fn within<'a>(candidates: &[Candidate<'a>], mask: u32, bits: u32) -> Vec<Candidate<'a>> {
    let overlaps = |candidate: &&Candidate<'a>| candidate.overlaps(mask, bits);
    candidates.iter().filter(overlaps).copied().collect()
}
