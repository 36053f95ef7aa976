//! The table as Rust data: a static for each form, in the format of arm64-asm's `table::packed`.

use anyhow::{Context, Result};

use super::Constants;
use crate::isa::effects::Numbered;
use crate::isa::{Encoding, Form, Operand};

/// Stands for the usage of an encoding whose words do not all have the same, such as `msr`. It is
/// the index of no usage.
const USAGE_BY_WORD: u16 = u16::MAX;

/// What the encodings of one cargo feature share.
#[derive(Default)]
pub struct Shared {
    slots: Numbered<String>,
    needs: Numbered<String>,
    rules: Numbered<String>,
}

impl Shared {
    /// The file of a group's forms. What they share goes into `module`.
    pub fn group(
        &mut self,
        forms: &[&Form],
        module: &str,
        constants: &mut Constants,
    ) -> Result<String> {
        let mut text = format!(
            "use crate::Reference;\nuse crate::generated::{module}::SHARED;\n\
             use crate::table::packed::unpack;\nuse crate::table::{{Form, Sequel}};\n"
        );
        for form in forms {
            text += &(self.form(form, constants))
                .with_context(|| format!("`{}` does not fit the packed table", form.name))?;
        }
        let all = forms.iter().map(|form| form.name.to_uppercase());
        let all = String::from_iter(all.map(|name| format!("    &{name},\n")));
        Ok(text + &format!("\npub(super) const FORMS: &[&Form] = &[\n{all}];\n"))
    }

    fn form(&mut self, form: &Form, constants: &mut Constants) -> Result<String> {
        let Form {
            mnemonic, sequel, ..
        } = form;
        let reference = (form.reference.as_ref())
            .map_or("None".to_owned(), |name| format!("Some(Reference::{name})"));
        let encodings = (form.encodings.iter())
            .map(|encoding| self.encoding(encoding, constants))
            .collect::<Result<String>>()?;
        Ok(format!(
            "\npub static {}: Form = Form {{ mnemonic: {mnemonic:?}, sequel: Sequel::{sequel:?}, reference: {reference}, encodings: &unpack(SHARED, [\n{encodings}]) }};\n",
            form.name.to_uppercase()
        ))
    }

    fn encoding(&mut self, encoding: &Encoding, constants: &mut Constants) -> Result<String> {
        let Encoding {
            bits,
            mask,
            operands,
            rules,
            needs,
            effects,
            ..
        } = encoding;
        let slot = |operand: &Operand| constants.slot(operand);
        let slots = Vec::from_iter(operands.iter().map(slot)).join(", ");
        let slots = u16::try_from(self.slots.index_of(format!("&[{slots}]")))?;
        let needs = match needs.join(|name| format!("Feature::{name}"), ", ", "], &[") {
            none if none.is_empty() => "Requirement(&[])".to_owned(),
            alternatives => format!("Requirement(&[&[{alternatives}]])"),
        };
        let needs = u16::try_from(self.needs.index_of(needs))?;
        let usage = match effects.is_generic || !effects.cases.is_empty() {
            true => USAGE_BY_WORD,
            false => u16::try_from(effects.usage)?,
        };
        let rules = u8::try_from(self.rules.index_of(format!("&[{}]", rules.join(", "))))?;
        let roles = u8::try_from(effects.roles)?;
        Ok(format!(
            "    {bits:#010x}_{mask:08x}_{slots:04x}_{needs:04x}_{usage:04x}_{rules:02x}_{roles:02x},\n"
        ))
    }

    pub fn to_rust(&self) -> String {
        let [slots, needs, rules] = [&self.slots, &self.needs, &self.rules].map(|list| {
            let lines = list.values.iter().enumerate();
            String::from_iter(
                lines.map(|(index, value)| format!("        {value}, // {index:x}\n")),
            )
        });
        format!(
            "\npub const SHARED: &Shared = &Shared {{\n    slots: &[\n{slots}    ],\n    \
             needs: &[\n{needs}    ],\n    rules: &[\n{rules}    ],\n}};\n"
        )
    }
}
