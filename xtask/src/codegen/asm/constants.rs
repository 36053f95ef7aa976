//! The operands' codecs as Rust data. Each is written once, as a constant.

use std::collections::HashMap;

use crate::isa::{Operand, Value};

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

    /// The name of the operand's size and codec together.
    pub fn slot(&mut self, operand: &Operand) -> String {
        let (size, codec) = (operand.size.constant(), self.codec(operand));
        self.intern("SLOT", "Slot", format!("Slot({size}, &{codec})"))
    }

    pub fn to_rust(&self) -> &str {
        &self.text
    }
}
