//! The parts of a file that are to be listed.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use super::demangle::demangle;
use super::symbols::Name;
use super::{Listing, Section};
use crate::text::{self, Harmless};

/// What is listed must satisfy each kind of option that is given.
#[derive(Debug, clap::Args)]
#[group(multiple = true, conflicts_with = "hex")]
pub struct Selection {
    /// List only this function, by its name in the file or in the source; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    symbol: Vec<String>,
    /// List only this section; may be repeated
    #[arg(long, value_name = "NAME", conflicts_with = "raw")]
    section: Vec<String>,
    /// List nothing before this address
    #[arg(long, value_name = "ADDRESS", value_parser = text::address)]
    start: Option<u64>,
    /// List nothing from this address on
    #[arg(long, value_name = "ADDRESS", value_parser = text::address)]
    end: Option<u64>,
}

impl Selection {
    /// Narrows each section, and drops those and the members that have nothing left.
    pub fn apply(&self, listing: &mut Listing<'_>) -> Result<()> {
        if self.symbol.is_empty() && self.section.is_empty() && self.start.or(self.end).is_none() {
            return Ok(());
        }
        let mut has_symbol = vec![false; self.symbol.len()];
        let mut has_section = vec![false; self.section.len()];
        listing.members.retain_mut(|member| {
            let Ok(program) = &mut member.program else {
                return false;
            };
            program.sections.retain_mut(|section| {
                let is_named = |wanted: &str| section.name.as_deref() == Some(wanted.as_bytes());
                let is_wanted = note_matches(&self.section, &mut has_section, is_named);
                let Some(whole) = section.addresses() else {
                    return false;
                };
                let mut ranges = vec![whole.clone()];
                if !self.symbol.is_empty() {
                    let extents = program.symbols.extents(section.space, whole);
                    let wanted = extents.filter(|(name, _)| {
                        note_matches(&self.symbol, &mut has_symbol, answers_to(name))
                    });
                    ranges = wanted.map(|(_, range)| range).collect();
                }
                let ranges = Vec::from_iter(ranges.iter().filter_map(|range| self.clip(range)));
                let is_kept = (is_wanted || self.section.is_empty()) && !ranges.is_empty();
                section.selected = Some(ranges);
                is_kept
            });
            !program.sections.is_empty()
        });

        let names = self
            .symbol
            .iter()
            .zip(has_symbol)
            .map(|it| ("symbol in its code", it));
        let sections = self
            .section
            .iter()
            .zip(has_section)
            .map(|it| ("section of code", it));
        for (what, (name, is_found)) in names.chain(sections) {
            ensure!(
                is_found,
                "it has no {what} called `{}`",
                Harmless(name.as_bytes())
            );
        }
        ensure!(
            !listing.members.is_empty(),
            "none of its code is in what the options select"
        );
        Ok(())
    }

    fn clip(&self, range: &RangeInclusive<u64>) -> Option<RangeInclusive<u64>> {
        let last = self.end.map_or(Some(u64::MAX), |end| end.checked_sub(1))?;
        let clipped = self.start.unwrap_or(0).max(*range.start())..=last.min(*range.end());
        (!clipped.is_empty()).then_some(clipped)
    }
}

impl Section<'_> {
    fn addresses(&self) -> Option<RangeInclusive<u64>> {
        let last = self.bytes.len().checked_sub(1)?;
        Some(self.address..=self.address.saturating_add(last as u64))
    }
}

/// Whether any of `wanted` passes `test`. Those that do are noted in `found`.
fn note_matches(wanted: &[String], found: &mut [bool], test: impl Fn(&str) -> bool) -> bool {
    let matching = wanted.iter().zip(found).filter(|(name, _)| test(name));
    matching.map(|(_, found)| *found = true).count() > 0
}

/// A function is called as the file has it, or as its source does, with or without parameters.
fn answers_to(name: &Name<'_>) -> impl Fn(&str) -> bool {
    let demangled = demangle(&name.bytes);
    move |wanted| {
        let Some(wanted) = wanted.strip_suffix(name.suffix) else {
            return false;
        };
        let rest = demangled.as_ref().and_then(|it| it.strip_prefix(wanted));
        *name.bytes == *wanted.as_bytes()
            || rest.is_some_and(|it| it.is_empty() || it.starts_with('('))
    }
}
