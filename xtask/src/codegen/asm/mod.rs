//! The generated part of `arm64-asm`. Each group has a file of typed methods, and one of data under
//! `forms/`. They have separate cargo features, as the decoder and the parser need only the data.

mod advice;
mod constants;
mod encoders;
mod families;
mod forms;
mod methods;
mod names;
mod overloads;
mod shapes;
mod sizes;
mod system_registers;

use anyhow::Result;
pub use constants::Constants;
use families::Families;
use forms::Shared;
use methods::Methods;
pub use shapes::Shapes;
use sizes::SizeBounds;

use super::Output;
use crate::isa::{Form, Group, Table};

const FOLDER: &str = "crates/arm64-asm/src/generated";

/// The names of the operands in generated functions.
pub const OPERANDS: [&str; 7] = ["a", "b", "c", "d", "e", "g", "h"];

/// The groups whose encoders and traits of operands the macro assembler calls by name.
const WIDENED: [&str; 6] = [
    "base_arithmetic",
    "base_conditional",
    "base_logic",
    "base_memory",
    "base_moves",
    "base_pairs",
];

/// The module of the constants that each cargo feature adds, after those that it builds on.
const TIERS: [(&str, Option<&str>); 3] = [
    ("core_data", None),
    ("sve_data", Some("sve")),
    ("sme_data", Some("sme")),
];

const VOCABULARY: &str = "use super::vocabulary::*;\n";

pub fn generate(table: &Table, output: &mut Output) -> Result<()> {
    let methods = Methods::new(table)?;
    let mut bounds = SizeBounds::default();
    // Groups share their constants, since each one costs users build time.
    let mut constants = Constants::default();
    for (module, cargo_feature) in TIERS {
        constants.begin_module(module);
        let mut shared = Shared::default();
        let groups = table.groups.iter().enumerate();
        for (index, group) in groups.filter(|(_, group)| group.cargo_feature == cargo_feature) {
            let forms = Vec::from_iter(table.forms.iter().filter(|form| form.group == index));
            let shapes = Shapes::new(&forms, &mut constants);
            let families = match is_widened(group) {
                true => Families::default(),
                false => Families::new(&forms, &methods, &shapes, &mut bounds),
            };
            let text = [
                VOCABULARY.to_owned(),
                methods.of_group(index, &families),
                families.to_rust().to_owned(),
                forms
                    .iter()
                    .filter(|form| families.trait_of(&form.method).is_none())
                    .map(|form| overloads::of_form(form, &methods, &shapes, &mut bounds))
                    .collect(),
                encoders_of(group, &forms, &shapes),
            ];
            let file = format!("{}.rs", group.module);
            output.add(&format!("{FOLDER}/{file}"), &text.concat());
            let data = shared.group(&forms, module, &mut constants)?;
            output.add(&format!("{FOLDER}/forms/{file}"), &data);
        }
        let text = format!("{VOCABULARY}\n{}{}", constants.to_rust(), shared.to_rust());
        output.add(&format!("{FOLDER}/{module}.rs"), &text);
    }
    output.add(&format!("{FOLDER}/names.rs"), &names::enums(table)?);
    output.add(&format!("{FOLDER}/sizes.rs"), &bounds.to_rust());
    output.add(
        &format!("{FOLDER}/system_registers.rs"),
        &system_registers::constants(table)?,
    );
    output.add(&format!("{FOLDER}/mod.rs"), &index(table, &methods));
    Ok(())
}

/// The inlined encoders behind a group's methods.
fn encoders_of(group: &Group, forms: &[&Form], shapes: &Shapes) -> String {
    let module = |name: &str, text: &str| format!("\n{name} {{\n    use super::*;\n{text}}}\n");
    let mut text = module("pub mod shapes", shapes.to_rust());
    if is_widened(group) {
        let encoders = String::from_iter(forms.iter().map(|form| shapes.named_encoder(form)));
        text += &module("pub(super) mod encode", &encoders);
    }
    text
}

fn is_widened(group: &Group) -> bool {
    WIDENED.contains(&group.module.as_str())
}

/// The attribute that compiles a group's methods only with its cargo feature.
fn methods_gate(cargo_feature: Option<&str>) -> String {
    cargo_feature.map_or(String::new(), |name| format!("#[cfg(feature = {name:?})] "))
}

/// The same for its data.
fn data_gate(cargo_feature: Option<&str>) -> String {
    methods_gate(cargo_feature.map(|name| format!("{name}-table")).as_deref())
}

fn index(table: &Table, methods: &Methods<'_>) -> String {
    let lines = |indent: &str, line: &dyn Fn(usize, &Group) -> Option<String>| -> String {
        let groups = table.groups.iter().enumerate();
        groups
            .filter_map(|(index, group)| {
                let gate = methods_gate(group.cargo_feature);
                Some(format!("{indent}{gate}{}\n", line(index, group)?))
            })
            .collect()
    };
    let data_lines = |indent: &str, line: &dyn Fn(&str) -> String| -> String {
        let gated = |group: &Group| {
            let gate = data_gate(group.cargo_feature);
            format!("{indent}{gate}{}\n", line(&group.module))
        };
        table.groups.iter().map(gated).collect()
    };
    let tiers = |indent: &str, keywords: &str| {
        let line =
            |(module, feature)| format!("{indent}{}{keywords}{module};\n", data_gate(feature));
        TIERS.map(line).concat()
    };
    let traits = |alias: &str| {
        lines("    ", &|index, Group { module, name, .. }| {
            methods
                .has_any(index)
                .then(|| format!("pub use super::{module}::{name}{alias};"))
        })
    };
    format!(
        "#![allow(ambiguous_glob_reexports, missing_docs, unused_imports, unused_variables, unused_labels, unreachable_code, clippy::all)]

{modules}{data}pub mod effects;
pub mod names;
pub mod sizes;
pub mod system_registers;

mod vocabulary {{
{data_paths}    pub use super::{{forms, names}};
    pub use super::sizes::*;
    pub use crate::buffer::Features;
    pub use crate::codec::*;
    pub use crate::emit::sink::Sink;
    pub use crate::emit::slow_path::*;
    pub use crate::emit::{{put, put_reference}};
    pub use crate::operand::bounds::*;
    pub use crate::operand::parts::{{Erased, Size}};
    pub use crate::operand::size::{{FloatSize, GeneralSize}};
    pub use crate::operand::*;
    pub use crate::table::packed::Shared;
    pub use crate::table::{{Form, Requirement, Rule, Slot}};
    pub use crate::{{Emitter, Feature, Reference}};
}}

pub mod groups {{
{named}}}

pub mod anonymous_groups {{
{anonymous}}}

pub mod overloads {{
{overloads}}}

pub mod encode {{
{encoders}}}

pub mod shapes {{
{shapes}}}

pub mod forms {{
{form_modules}
{forms}
    /// The forms of each group that is compiled in, under the group's file name.
    pub const GROUPS: &[(&str, &[&crate::table::Form])] = &[
{lists}    ];

    /// Every form that is compiled in.
    #[inline]
    pub fn all() -> impl Iterator<Item = &'static crate::table::Form> {{
        GROUPS.iter().flat_map(|(_, forms)| forms.iter().copied())
    }}
}}
",
        modules = lines("", &|_, group| Some(format!("mod {};", group.module))),
        data = tiers("", "pub mod "),
        data_paths = tiers("    ", "pub use super::"),
        named = traits(""),
        anonymous = traits(" as _"),
        overloads = lines("    ", &|_, group| Some(format!("pub use super::{}::*;", group.module))),
        encoders = lines("    ", &|_, group| is_widened(group).then(|| format!("pub use super::{}::encode::*;", group.module))),
        shapes = lines("    ", &|_, Group { module, .. }| Some(format!("pub use super::{module}::shapes as {module};"))),
        form_modules = data_lines("    ", &|module| format!("mod {module};")),
        forms = data_lines("    ", &|module| format!("pub use {module}::*;")),
        lists = data_lines("        ", &|module| format!("({module:?}, {module}::FORMS),")),
    )
}
