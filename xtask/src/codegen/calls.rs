//! The generated part of the `vectors` test: a call of each form's method and of its encoder.

use super::Output;
use super::asm::{Constants, Shapes};
use crate::isa::{Form, Kind, Table};

const FOLDER: &str = "crates/tools/vectors/tests/typed/generated";

pub fn generate(table: &Table, output: &mut Output) {
    let mut modules = String::new();
    for (place, group) in table.groups.iter().enumerate() {
        let module = &group.module;
        let forms = table.forms.iter().filter(|form| form.group == place);
        let forms: Vec<&Form> = forms.collect();
        let shapes = Shapes::new(&forms, &mut Constants::default());
        let calls: String = forms.iter().map(|form| call(form, &shapes)).collect();
        let test = format!(
            "use super::*;\nuse shapes::{module}::*;\n\nstatic CALLS: &[Call] = &[\n{calls}];\n\n\
             #[test]\nfn agrees_with_llvm() {{\n    check({module:?}, CALLS);\n}}\n"
        );
        output.add(&format!("{FOLDER}/{module}.rs"), &test);
        modules += &format!("mod {module};\n");
    }
    let index = format!(
        "#![allow(unused_imports, unused_variables)]

use arm64_asm::instructions::*;
use arm64_asm::internal::{{forms, shapes}};
use arm64_asm::operand::*;

use crate::{{Call, check, get, keyword}};

{modules}"
    );
    output.add(&format!("{FOLDER}/mod.rs"), &index);
}

fn call(form: &Form, shapes: &Shapes) -> String {
    let typed = form
        .kinds
        .iter()
        .enumerate()
        .map(|(place, kind)| match kind {
            Kind::Keyword(name) => format!("keyword::<names::{name}>(o[{place}])"),
            _ => format!("get::<{}>(o[{place}])", kind.erased()),
        });
    let typed = typed.collect::<Vec<_>>().join(", ");
    let erased: String = (0..form.kinds.len())
        .map(|place| format!(", get(o[{place}])"))
        .collect();
    let encode = shapes.encode(form, "f", &erased);
    let Form { name, method, .. } = form;
    format!(
        "    Call {{ form: &forms::{}, method: |a, o| a.{method}({typed}), encoder: |f, o| {encode} }},\n",
        name.to_uppercase()
    )
}
