//! The third column of a row, but for the notes about effects.

use anyhow::{Context, Result, bail, ensure};

use super::first_word;
use super::pattern::Pattern;

/// Whether and when the disassembler prints a row.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    /// In preference to the plain row of the same word.
    Alias,
    #[default]
    Plain,
    /// Never.
    Sibling,
}

/// As `arm64_asm::internal::Sequel`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Sequel {
    #[default]
    Any,
    Unreached,
    Keep(u32),
    Prefixed,
}

/// Alternatives, each a list of variants of `Feature`. With none, nothing is needed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs(pub Vec<Vec<String>>);

impl Needs {
    pub fn parse(text: &str) -> Result<Self> {
        if text == "nothing" {
            return Ok(Self::default());
        }
        let feature = |name: &str| {
            let is_name = name.starts_with(char::is_uppercase) && !name.contains([' ', '(']);
            ensure!(is_name, "`{name}` is not the name of a feature");
            Ok(name.to_owned())
        };
        let all = |text: &str| text.split('&').map(str::trim).map(feature).collect();
        Ok(Self(text.split(" or ").map(all).collect::<Result<_>>()?))
    }

    /// Adds `feature` to every alternative.
    pub fn and(mut self, feature: &str) -> Self {
        if self.0.is_empty() {
            self.0.push(Vec::new());
        }
        for all in self
            .0
            .iter_mut()
            .filter(|all| !all.iter().any(|known| known == feature))
        {
            all.push(feature.to_owned());
        }
        self
    }

    /// Each feature as `name` writes it, joined by the two operators.
    pub fn join(&self, name: impl Fn(&str) -> String, and: &str, or: &str) -> String {
        let all = |all: &Vec<String>| all.iter().map(|f| name(f)).collect::<Vec<_>>().join(and);
        self.0.iter().map(all).collect::<Vec<_>>().join(or)
    }
}

#[derive(Debug, Default)]
pub struct Notes {
    pub role: Role,
    pub is_spaced: bool,
    /// How many bytes must stay together from here on.
    pub keeps: Option<u32>,
    pub method: Option<String>,
    pub needs: Option<Needs>,
    pub when: Vec<(u32, u32)>,
    pub rules: Vec<String>,
    /// The bits that the rules fill.
    pub copied: u32,
}

impl Notes {
    pub fn parse(list: &[&str], pattern: &Pattern) -> Result<Self> {
        let mut notes = Self::default();
        for note in list {
            match first_word(note) {
                ("alias", "") => notes.role = Role::Alias,
                ("sibling", "") => notes.role = Role::Sibling,
                ("spaced", "") => notes.is_spaced = true,
                ("keeps", bytes) => notes.keeps = Some(bytes.parse()?),
                ("as", name) => notes.method = Some(name.to_owned()),
                ("needs", text) => notes.needs = Some(Needs::parse(text)?),
                ("when", text) => {
                    let cases = text.split(" or ").map(|case| field_value(case, pattern));
                    notes.when = cases.collect::<Result<_>>()?;
                }
                _ => notes.add_rule(note, pattern)?,
            }
        }
        Ok(notes)
    }

    fn add_rule(&mut self, note: &str, pattern: &Pattern) -> Result<()> {
        let register = |letter| {
            let (lsb, len) = pattern.run(letter)?;
            ensure!(
                len == 5,
                "`{note}` compares fields of 5 bits, but `{letter}` has {len}"
            );
            Ok(lsb)
        };
        let rule = match note.chars().collect::<Vec<_>>()[..] {
            [a, '!', '=', b] => format!("Distinct({}, {})", register(a)?, register(b)?),
            [a, '<', '>', b] => format!("Apart({}, {})", register(a)?, register(b)?),
            [a, '!', '=', b, '/', 's', 'p'] => {
                format!("DistinctFromBase({}, {})", register(a)?, register(b)?)
            }
            [to, '=', from] => {
                let ((to_lsb, len), (from_lsb, from_len)) = (pattern.run(to)?, pattern.run(from)?);
                ensure!(len == from_len, "the fields of `{note}` differ in length");
                self.copied |= pattern.mask_of(&to.to_string());
                format!("Copy({to_lsb}, {from_lsb}, {len})")
            }
            _ => bail!("`{note}` is not a note"),
        };
        self.rules.push(format!("Rule::{rule}"));
        Ok(())
    }
}

/// `d=31`, or several such joined by `&`, as a mask and its bits.
pub fn field_value(text: &str, pattern: &Pattern) -> Result<(u32, u32)> {
    let (mut mask, mut bits) = (0, 0);
    for part in text.split('&') {
        let (field, value) = part
            .trim()
            .split_once('=')
            .context("expected `field=value`")?;
        let places: Vec<u32> = field
            .chars()
            .rev()
            .flat_map(|letter| pattern.places(letter))
            .collect();
        let value: u32 = value.parse()?;
        ensure!(
            !places.is_empty() && value >> places.len() == 0,
            "`{field}` cannot be {value}"
        );
        for (bit, place) in places.into_iter().enumerate() {
            mask |= 1 << place;
            bits |= (value >> bit & 1) << place;
        }
    }
    Ok((mask, bits))
}
