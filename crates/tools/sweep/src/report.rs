//! The differences, grouped by their kind and mnemonic.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use crate::pattern::Pattern;

/// A way in which we and LLVM disagree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Missing,
    Extra,
    Text,
    Unmarked,
    Reassembly,
    Alias,
    Effects,
    Unreached,
}

impl Fault {
    fn heading(self) -> &'static str {
        match self {
            Self::Missing => "only LLVM decodes",
            Self::Extra => "only we decode",
            Self::Text => "the text differs",
            Self::Unmarked => "LLVM warns, but we call it predictable",
            Self::Reassembly => "it assembles to another word",
            Self::Alias => "without aliases it is another instruction",
            Self::Effects => "its effects depend on how it is decoded",
            Self::Unreached => "no word decodes as this encoding",
        }
    }
}

struct Group {
    count: u64,
    /// The bits that all its words share.
    shared: Pattern,
    examples: Vec<String>,
}

pub struct Report {
    pub words: u64,
    pub valid: u64,
    /// How many examples of a group are kept.
    examples: usize,
    groups: BTreeMap<(Fault, String), Group>,
}

impl Report {
    pub fn new(examples: usize) -> Self {
        Self {
            words: 0,
            valid: 0,
            examples,
            groups: BTreeMap::new(),
        }
    }

    /// Notes a difference in the instruction `text`.
    pub fn add(&mut self, fault: Fault, word: u32, text: &str, example: impl FnOnce() -> String) {
        let mnemonic = text.split([' ', '.']).next().unwrap_or(text);
        let limit = self.examples;
        let group = self.group((fault, mnemonic.to_owned()), Pattern::prefix(word, 32));
        group.count += 1;
        if group.examples.len() < limit {
            group.examples.push(format!("{word:08x}  {}", example()));
        }
    }

    /// The group under `key`, widened to cover `words`.
    fn group(&mut self, key: (Fault, String), words: Pattern) -> &mut Group {
        let group = self.groups.entry(key).or_insert(Group {
            count: 0,
            shared: words,
            examples: Vec::new(),
        });
        group.shared.mask &= words.mask & !(group.shared.bits ^ words.bits);
        group.shared.bits &= group.shared.mask;
        group
    }

    pub fn merge(&mut self, other: Self) {
        self.words += other.words;
        self.valid += other.valid;
        let limit = self.examples;
        for (key, new) in other.groups {
            let group = self.group(key, new.shared);
            group.count += new.count;
            group.examples.extend(new.examples);
            group.examples.truncate(limit);
        }
    }

    pub fn differences(&self) -> u64 {
        self.groups.values().map(|group| group.count).sum()
    }

    /// Each group, with its examples.
    pub fn details(&self) -> String {
        let mut text = String::new();
        for ((fault, mnemonic), group) in &self.groups {
            let (heading, Group { count, shared, .. }) = (fault.heading(), group);
            text += &format!("{mnemonic}: {heading}: {count} in {shared}\n");
            text.extend(group.examples.iter().map(|line| format!("    {line}\n")));
        }
        text
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (words, valid, differences) = (self.words, self.valid, self.differences());
        write!(
            f,
            "{words} words, {valid} valid for us, {differences} differences"
        )
    }
}
