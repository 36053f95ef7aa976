//! The trait of each group, with a method for each mnemonic that first occurs in it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::shapes::identity;
use super::{Families, advice};
use crate::isa::{Encoding, Form, Table, camel_case};

pub struct Methods<'a> {
    table: &'a Table,
    /// Each method's forms. The first one's group has the method.
    forms: BTreeMap<&'a str, Vec<&'a Form>>,
}

impl<'a> Methods<'a> {
    pub fn new(table: &'a Table) -> Result<Self> {
        let mut forms: BTreeMap<&str, Vec<&Form>> = BTreeMap::new();
        for form in &table.forms {
            forms.entry(&form.method).or_default().push(form);
        }
        let mut errors = Vec::new();
        for (method, forms) in &forms {
            let first = forms[0];
            if !table.docs.contains_key(&first.mnemonic) && !table.docs.contains_key(*method) {
                errors.push(format!("`{}` has no doc line", first.mnemonic));
            }
            for form in forms.iter().filter(|form| {
                (form.kinds.len(), &form.mnemonic) != (first.kinds.len(), &first.mnemonic)
            }) {
                let module = |form: &Form| &table.groups[form.group].module;
                errors.push(format!(
                    "`{}` in {} cannot share the method `{method}` with `{}` in {}: name another with `as`",
                    form.name, module(form), first.name, module(first)
                ));
            }
        }
        ensure!(
            errors.is_empty(),
            "the table has errors:\n{}",
            errors.join("\n")
        );
        Ok(Self { table, forms })
    }

    pub fn forms_of(&self, method: &str) -> &[&'a Form] {
        &self.forms[method]
    }

    pub fn has_any(&self, group: usize) -> bool {
        self.forms.values().any(|forms| forms[0].group == group)
    }

    /// The path of the trait that the tuples of the method's operands implement.
    pub fn operands_trait(&self, method: &str) -> String {
        let group = &self.table.groups[self.forms[method][0].group];
        format!("super::{}::{}Operands", group.module, camel_case(method))
    }

    pub fn of_group(&self, position: usize, families: &Families) -> String {
        if !self.has_any(position) {
            return String::new();
        }
        let own = || {
            self.forms
                .values()
                .filter(|forms| forms[0].group == position)
        };
        let methods: String = own().map(|forms| self.method(forms, families)).collect();
        let traits: String = own()
            .filter(|forms| families.trait_of(&forms[0].method).is_none())
            .map(|forms| {
                let method = &forms[0].method;
                let name = camel_case(method) + "Operands";
                operands_trait(forms, &name, &format!("`{method}`"), "")
            })
            .collect();
        let group = &self.table.groups[position];
        format!(
            "\n/// {}\npub trait {name}: Emitter {{{methods}}}\n\nimpl<Any: Emitter> {name} for Any {{}}\n{traits}",
            escaped(&group.doc),
            name = group.name
        )
    }

    fn method(&self, forms: &[&Form], families: &Families) -> String {
        let Form {
            method, mnemonic, ..
        } = forms[0];
        let docs = &self.table.docs;
        let mut text = format!(
            "\n    /// {}\n    ///\n    /// ```text\n",
            escaped(docs.get(method).unwrap_or_else(|| &docs[mnemonic]))
        );
        for line in form_lines(forms) {
            text += &format!("    /// {line}\n");
        }
        text += "    /// ```\n";
        if method != mnemonic {
            text += &format!("    #[doc(alias = {mnemonic:?})]\n");
        }

        let names = parameter_names(forms[0]);
        let types: Vec<String> = (1..=names.len())
            .map(|position| format!("T{position}"))
            .collect();
        let reminder = advice::reminder(forms);
        let parameters: String = names
            .iter()
            .zip(&types)
            .map(|(name, type_name)| format!(", {name}: {type_name}"))
            .collect();
        let (operands_trait, extra) = match families.trait_of(method) {
            Some(name) => (name.to_owned(), format!(", {}", identity(forms[0]))),
            None => (camel_case(method) + "Operands", String::new()),
        };
        let generics = types.join(", ");
        text + &format!(
            "    #[inline(always)]\n    #[track_caller]\n    \
             fn {method}<{generics}>({reminder}&mut self{parameters}) where {}: {operands_trait} {{\n        \
             {operands_trait}::emit({}, self{extra})\n    }}\n",
            tuple(&types),
            tuple(&names),
        )
    }
}

/// Doc text in which brackets and angles are not read as links or tags.
pub fn escaped(text: &str) -> String {
    let parts = text
        .split('`')
        .enumerate()
        .map(|(position, part)| match position % 2 {
            0 => part
                .replace('[', "\\[")
                .replace(']', "\\]")
                .replace('<', "\\<"),
            _ => part.to_owned(),
        });
    parts.collect::<Vec<_>>().join("`")
}

pub fn tuple(items: &[String]) -> String {
    format!(
        "({}{})",
        items.join(", "),
        if items.len() == 1 { "," } else { "" }
    )
}

/// The trait `name` for the operands of `forms`, which errors call `subject`. Its method has the
/// `extra` parameters.
pub fn operands_trait(forms: &[&Form], name: &str, subject: &str, extra: &str) -> String {
    let notes: String = advice::notes(forms)
        .map(|note| format!("note = {note:?}, "))
        .collect();
    format!(
        "\n#[diagnostic::on_unimplemented(message = \"{subject} has no form for these operands\", \
         label = \"the operands are `{{Self}}`\", {notes}note = \"the doc of {subject} lists its forms\")]\n\
         pub trait {name} {{\n    #[track_caller]\n    fn emit(self, sink: &mut impl Sink{extra});\n}}\n"
    )
}

/// A line for each row: its syntax, the values of its variables, and its features.
fn form_lines(forms: &[&Form]) -> Vec<String> {
    let mut lines = Vec::new();
    for form in forms {
        for row in form.encodings.chunk_by(|a, b| a.row == b.row) {
            let Encoding {
                syntax: (operands, variables),
                ..
            } = &row[0];
            // What a system register needs is in its own doc.
            let row = row[0].system_register().map_or(row, |_| &row[..1]);
            let mut needs: Vec<String> = row
                .iter()
                .map(|encoding| encoding.needs.join(str::to_owned, " & ", " or "))
                .collect();
            needs.dedup();
            needs.retain(|text| !text.is_empty());
            let needs = if needs.is_empty() {
                String::new()
            } else {
                format!("needs {}", needs.join(", or by size "))
            };
            let remarks: Vec<&str> = [variables.as_str(), &needs]
                .into_iter()
                .filter(|text| !text.is_empty())
                .collect();
            let line = format!(
                "{:<48} {}",
                format!("{} {operands}", form.mnemonic),
                remarks.join("; ")
            );
            let line = line.trim_end().to_owned();
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines
}

fn parameter_names(form: &Form) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for (operand, position) in form.encodings[0].operands.iter().zip(1..) {
        let is_taken = names.contains(&operand.name);
        names.push(if is_taken {
            format!("{}{position}", operand.name)
        } else {
            operand.name.clone()
        });
    }
    names
}
