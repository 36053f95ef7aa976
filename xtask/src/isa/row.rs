//! From one row to its encodings, each in its form.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use super::effects::{EffectNotes, EffectReader, EffectTables, Transfer};
use super::notes::{Notes, Sequel};
use super::operand::{OperandReader, split_operands};
use super::pattern::Pattern;
use super::reader::{Declarations, FileState};
use super::{Encoding, Form, Kind, docs, first_word, split_list, system_registers};

/// The forms so far.
#[derive(Default)]
pub struct Forms {
    pub list: Vec<Form>,
    by_name: HashMap<String, usize>,
    pub effects: EffectTables,
    rows: usize,
}

impl Forms {
    pub fn add_row(
        &mut self,
        line: &str,
        file: &FileState,
        declarations: &Declarations,
    ) -> Result<()> {
        let (text, bits, notes) = match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
            [text, bits] => (text, bits, ""),
            [text, bits, notes] => (text, bits, notes),
            _ => bail!("a row is `mnemonic operands | bits | notes`"),
        };
        let (mnemonic, operands) = first_word(text);
        let group = file
            .group
            .context("a `group` line must come before the rows")?;
        let shown = docs::syntax(operands, declarations);
        let syntax = (
            shown.clone(),
            file.variables.describe(&variable_letters(operands)),
        );
        let notes = [split_list(&file.effects), split_list(notes)].concat();
        let (effect_notes, notes): (Vec<_>, Vec<_>) =
            (notes.into_iter()).partition(|note| EffectNotes::takes(note, declarations));

        for binding in file.variables.bindings(&format!("{text} {bits}"))? {
            let pattern = Pattern::parse(&binding.pattern(bits)?)?;
            let notes = Notes::parse(&notes, &pattern)?;
            let mut reader = OperandReader::new(declarations, &pattern);
            let operands = split_operands(&binding.operands(operands));
            let operands = operands
                .iter()
                .map(|text| reader.read(text))
                .collect::<Result<Vec<_>>>()?;
            let mask = pattern.mask_of("01+-");
            let unused = !(mask | pattern.mask_of("?") | reader.claimed | notes.copied);
            ensure!(
                unused == 0,
                "no operand has the field `{}`",
                pattern.letter_in(unused)
            );

            let mnemonic = binding.mnemonic(mnemonic);
            let method = notes
                .method
                .as_deref()
                .map_or_else(|| mnemonic.replace('.', "_"), |name| binding.mnemonic(name));
            let kinds: Vec<Kind> = operands
                .iter()
                .map(|operand| operand.kind.clone())
                .collect();
            let words = [method.trim_end_matches('_').to_owned()]
                .into_iter()
                .chain(kinds.iter().map(Kind::word));
            let name = words.collect::<Vec<_>>().join("_");
            let needs = notes.needs.unwrap_or_else(|| file.needs.clone());
            let effect_reader = EffectReader {
                declarations,
                binding: &binding,
                pattern: &pattern,
                operands: &operands,
                reference: reader.reference.as_ref(),
            };
            let effects = effect_reader.read(&effect_notes, &mut self.effects)?;
            let sequel = match (effects.transfer, notes.keeps) {
                (Transfer::Jump | Transfer::Return, _) => Sequel::Unreached,
                _ if effects.is_prefix => Sequel::Prefixed,
                (_, Some(bytes)) => Sequel::Keep(bytes),
                _ => Sequel::Any,
            };
            let encoding = Encoding {
                row: self.rows,
                syntax: syntax.clone(),
                bits: pattern.mask_of("1+"),
                mask,
                should_be: pattern.mask_of("+-"),
                operands,
                rules: notes.rules,
                needs: binding
                    .features()
                    .fold(needs, |needs, feature| needs.and(feature)),
                effects,
                role: notes.role,
                is_spaced: notes.is_spaced,
                register_group: 0,
                when: notes.when,
            };
            let encodings = system_registers::by_group(encoding, &declarations.system_registers);
            let reference = reader.reference;
            let (method, name) = (identifier(method), identifier(name));
            self.add(Form {
                mnemonic,
                method,
                name,
                kinds,
                group,
                sequel,
                reference,
                encodings,
            })?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Adds a form, or its encodings to the one that has its name.
    fn add(&mut self, new: Form) -> Result<()> {
        let Some(&place) = self.by_name.get(&new.name) else {
            self.by_name.insert(new.name.clone(), self.list.len());
            self.list.push(new);
            return Ok(());
        };
        let form = &mut self.list[place];
        ensure!(
            (&form.mnemonic, form.sequel, &form.reference)
                == (&new.mnemonic, new.sequel, &new.reference)
                && form.kinds.len() == new.kinds.len(),
            "the rows of the form `{}` differ in mnemonic, sequel or reference",
            form.name
        );
        for (kind, new) in form.kinds.iter_mut().zip(new.kinds) {
            if new == Kind::Constant {
                *kind = new;
            }
        }
        form.encodings.extend(new.encodings);
        Ok(())
    }
}

/// The letters in `operands` that may be variables.
fn variable_letters(operands: &str) -> String {
    operands.chars().filter(char::is_ascii_uppercase).collect()
}

/// `name`, with an underscore if Rust has reserved it.
fn identifier(name: String) -> String {
    if name == "yield" { name + "_" } else { name }
}
