//! The table as Rust data. What occurs more than once is written once, as a constant.

use std::collections::HashMap;

use crate::isa::{Encoding, Form, Operand, Value};

#[derive(Default)]
pub struct Constants {
    /// Each constant's name, by its type and value.
    names: HashMap<(String, String), String>,
    counts: HashMap<&'static str, usize>,
    /// The module that takes new constants, unless they go beside their uses.
    module: Option<String>,
    text: String,
}

impl Constants {
    /// Puts the constants from here on in a module of their own. Earlier ones keep their paths.
    pub fn begin_module(&mut self, name: &str) {
        self.module = Some(name.to_owned());
        self.text.clear();
    }

    fn intern(&mut self, prefix: &'static str, type_name: &str, value: String) -> String {
        let name = self
            .names
            .entry((type_name.to_owned(), value))
            .or_insert_with_key(|(_, value)| {
                let count = self.counts.entry(prefix).or_default();
                *count += 1;
                let (visibility, path) = match &self.module {
                    Some(module) => ("pub ", format!("{module}::")),
                    None => ("", String::new()),
                };
                self.text +=
                    &format!("{visibility}const {prefix}{count}: {type_name} = {value};\n");
                format!("{path}{prefix}{count}")
            });
        name.clone()
    }

    fn value(&mut self, value: &Value) -> String {
        match value {
            Value::Number(number) => self.intern("NUMBER", "Number", number.to_rust()),
            Value::Text(text) => text.clone(),
            Value::Call(function, arguments) => {
                let arguments: Vec<String> =
                    arguments.iter().map(|value| self.value(value)).collect();
                format!("{function}({})", arguments.join(", "))
            }
        }
    }

    /// The name of the operand's codec.
    pub fn codec(&mut self, operand: &Operand) -> String {
        let value = self.value(&operand.codec);
        self.intern("CODEC", &operand.codec_type, value)
    }

    fn encoding(&mut self, encoding: &Encoding) -> String {
        let Encoding {
            bits,
            mask,
            operands,
            rules,
            needs,
            effects,
            ..
        } = encoding;
        let slots = operands.iter().map(|operand| {
            format!(
                "Slot({}, &{})",
                operand.size.constant(),
                self.codec(operand)
            )
        });
        let slots = format!("&[{}]", slots.collect::<Vec<_>>().join(", "));
        let slots = self.intern("SLOTS", "&[Slot]", slots);
        let needs = match needs.join(|name| format!("Feature::{name}"), ", ", "], &[") {
            none if none.is_empty() => "Requirement(&[])".to_owned(),
            alternatives => format!("Requirement(&[&[{alternatives}]])"),
        };
        let needs = self.intern("NEEDS", "Requirement", needs);
        let rules = self.intern("RULES", "&[Rule]", format!("&[{}]", rules.join(", ")));
        let usage = match effects.is_generic || !effects.cases.is_empty() {
            true => "Encoding::USAGE_BY_WORD".to_owned(),
            false => effects.usage.to_string(),
        };
        let roles = effects.roles;
        format!(
            "        Encoding {{ bits: {bits:#010x}, mask: {mask:#010x}, slots: {slots}, rules: {rules}, needs: {needs}, usage: {usage}, roles: {roles} }},\n"
        )
    }

    /// The form's static.
    pub fn form(&mut self, form: &Form) -> String {
        let Form {
            mnemonic, sequel, ..
        } = form;
        let reference = form
            .reference
            .as_ref()
            .map_or("None".to_owned(), |name| format!("Some(Reference::{name})"));
        let encodings: String = form
            .encodings
            .iter()
            .map(|encoding| self.encoding(encoding))
            .collect();
        format!(
            "\n    pub static {}: Form = Form {{ mnemonic: {mnemonic:?}, sequel: Sequel::{sequel:?}, reference: {reference}, encodings: &[\n{encodings}    ] }};\n",
            form.name.to_uppercase()
        )
    }

    pub fn to_rust(&self) -> &str {
        &self.text
    }
}
