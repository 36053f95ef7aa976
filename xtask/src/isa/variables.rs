//! The upper-case letters by which one row stands for several encodings.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::{Size, first_word};

const LETTERS: &str = "ACEFGIJKLMORTUY";

/// One `size` line: letters that change together. The first has the bits.
#[derive(Clone, Debug)]
struct Variable {
    letters: Vec<char>,
    choices: Vec<Choice>,
}

#[derive(Clone, Debug)]
struct Choice {
    values: Vec<String>,
    bits: String,
    feature: Option<String>,
}

/// The variables that a file has so far, under each of their letters.
#[derive(Debug, Default)]
pub struct Variables(BTreeMap<char, Variable>);

/// One choice for each variable of a row.
#[derive(Clone, Debug, Default)]
pub struct Binding<'a>(Vec<(&'a Variable, &'a Choice)>);

impl Variables {
    /// Reads what follows `size`.
    pub fn define(&mut self, text: &str) -> Result<()> {
        let (names, choices) = first_word(text);
        let letters: Vec<char> = names.chars().filter(|&letter| letter != ',').collect();
        for letter in &letters {
            ensure!(
                LETTERS.contains(*letter),
                "a variable is one of {LETTERS}, not `{letter}`"
            );
        }
        let choices = choices.split_whitespace().map(|text| {
            let (values, rest) = text.split_once('=').unwrap_or((text, ""));
            let (bits, feature) = rest
                .split_once(':')
                .map_or((rest, None), |(a, b)| (a, Some(b)));
            let values: Vec<String> = values.split(',').map(str::to_owned).collect();
            ensure!(
                values.len() == letters.len(),
                "`{text}` needs a value for each of {names}"
            );
            Ok(Choice {
                values,
                bits: bits.replace('_', ""),
                feature: feature.map(str::to_owned),
            })
        });
        let variable = Variable {
            choices: choices.collect::<Result<_>>()?,
            letters,
        };
        ensure!(!variable.choices.is_empty(), "the variable has no values");
        for &letter in &variable.letters {
            self.0.insert(letter, variable.clone());
        }
        Ok(())
    }

    /// Every combination of the variables that occur in `text`.
    pub fn bindings(&self, text: &str) -> Result<Vec<Binding<'_>>> {
        let mut bindings = vec![Binding::default()];
        for letter in text.chars().filter(|&letter| LETTERS.contains(letter)) {
            let variable = self
                .0
                .get(&letter)
                .with_context(|| format!("`{letter}` has no `size` line"))?;
            if bindings[0].0.iter().any(|(known, _)| known.is(variable)) {
                continue;
            }
            let is_clash =
                |other: &char| bindings[0].value(*other).is_some() && text.contains(*other);
            ensure!(
                !variable.letters.iter().any(is_clash),
                "`{letter}` goes with a letter that a later `size` line has taken"
            );
            bindings = bindings
                .iter()
                .flat_map(|binding| {
                    variable
                        .choices
                        .iter()
                        .map(move |choice| binding.with(variable, choice))
                })
                .collect();
        }
        Ok(bindings)
    }

    /// The values of the variables in `text`, for the docs: `T = 8b, 16b`.
    pub fn describe(&self, text: &str) -> String {
        let used = self.0.iter().filter(|(letter, _)| text.contains(**letter));
        let lines = used.map(|(letter, variable)| {
            let column = variable
                .letters
                .iter()
                .position(|other| other == letter)
                .unwrap_or(0);
            let values = variable
                .choices
                .iter()
                .map(|choice| choice.values[column].as_str());
            format!("{letter} = {}", values.collect::<Vec<_>>().join(", "))
        });
        lines.collect::<Vec<_>>().join("; ")
    }
}

impl Variable {
    fn is(&self, other: &Self) -> bool {
        let values = |variable: &Self| {
            variable
                .choices
                .iter()
                .map(|c| c.values.clone())
                .collect::<Vec<_>>()
        };
        self.letters == other.letters && values(self) == values(other)
    }
}

impl<'a> Binding<'a> {
    fn with(&self, variable: &'a Variable, choice: &'a Choice) -> Self {
        Self([&self.0[..], &[(variable, choice)]].concat())
    }

    fn value(&self, letter: char) -> Option<&str> {
        self.0.iter().find_map(|(variable, choice)| {
            let column = variable.letters.iter().position(|&other| other == letter)?;
            Some(choice.values[column].as_str()).map(|value| if value == "-" { "" } else { value })
        })
    }

    /// Whether the variable `name` has this value.
    pub fn has(&self, name: &str, value: &str) -> Result<bool> {
        let found = name.parse().ok().and_then(|letter| self.value(letter));
        let found = found.with_context(|| format!("the row has no variable `{name}`"))?;
        Ok(found == value.trim_matches('-'))
    }

    /// `text` with the values in it. Sizes become upper case, as the letters of registers are.
    pub fn operands(&self, text: &str) -> String {
        let replace = |letter: char| match self.value(letter) {
            Some(value) if Size::parse(value).is_ok() => value.to_uppercase(),
            Some(value) => value.to_owned(),
            None => letter.to_string(),
        };
        text.chars().map(replace).collect()
    }

    pub fn mnemonic(&self, text: &str) -> String {
        self.operands(text).to_lowercase()
    }

    /// A doc line, with the values in the mnemonics that it quotes.
    pub fn doc(&self, text: &str) -> String {
        let parts = text.split('`').enumerate().map(|(place, part)| {
            let is_mnemonic = place % 2 == 1
                && part.starts_with(char::is_lowercase)
                && part.chars().all(char::is_alphanumeric);
            match is_mnemonic {
                true => self.mnemonic(part),
                false => part.to_owned(),
            }
        });
        parts.collect::<Vec<_>>().join("`")
    }

    /// `text` with each variable's bits in it.
    pub fn pattern(&self, text: &str) -> Result<String> {
        let mut pattern = text.to_owned();
        for (variable, choice) in &self.0 {
            let (letter, bits) = (variable.letters[0], &choice.bits);
            let count = text.matches(letter).count();
            ensure!(
                count == bits.len() || (bits.len() == 1 && count > 0),
                "`{letter}` has {} bits, but the pattern has {count}",
                bits.len()
            );
            for bit in bits.chars().cycle().take(count) {
                pattern = pattern.replacen(letter, &bit.to_string(), 1);
            }
        }
        Ok(pattern)
    }

    /// The features that the chosen values need.
    pub fn features(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|(_, choice)| choice.feature.as_deref())
    }
}
