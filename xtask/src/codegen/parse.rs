//! The generated part of `arm64-parse`: the forms of each mnemonic, and the keywords.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::Output;
use crate::isa::{Form, Kind, Table};

const FOLDER: &str = "crates/arm64-parse/src/generated";

pub fn generate(table: &Table, output: &mut Output) -> Result<()> {
    let mut mnemonics: BTreeMap<&str, String> = BTreeMap::new();
    for form in &table.forms {
        *mnemonics.entry(&form.mnemonic).or_default() += &shape(form)?;
    }
    let entries: String = mnemonics
        .iter()
        .map(|(name, shapes)| format!("    ({name:?}, &[\n{shapes}    ]),\n"))
        .collect();
    let index = format!(
        "use arm64_asm::internal::forms::*;

use crate::instruction::shape::Kind::*;
use crate::instruction::shape::{{Shape, shape}};

pub static MNEMONICS: &[(&str, &[Shape])] = &[\n{entries}];\n"
    );
    output.add(&format!("{FOLDER}/mnemonics.rs"), &index);
    output.add(&format!("{FOLDER}/keywords.rs"), &keywords(table));
    output.add(
        &format!("{FOLDER}/mod.rs"),
        "pub mod keywords;\npub mod mnemonics;\n",
    );
    Ok(())
}

fn shape(form: &Form) -> Result<String> {
    let kinds: Vec<&str> = form.kinds.iter().map(kind).collect::<Result<_>>()?;
    let mut syntaxes: Vec<&str> = Vec::new();
    for encoding in &form.encodings {
        if !syntaxes.contains(&encoding.syntax.0.as_str()) {
            syntaxes.push(&encoding.syntax.0);
        }
    }
    Ok(format!(
        "        shape(&{}, &[{}], {:?}),\n",
        form.name.to_uppercase(),
        kinds.join(", "),
        syntaxes.join("\n")
    ))
}

/// The variant of the parser's `Kind`.
fn kind(kind: &Kind) -> Result<&'static str> {
    Ok(match kind.erased() {
        "Reg" | "Shifted" | "Extended" | "Updated" => "General",
        "FpReg" => "Scalar",
        "Vector" | "Lane" | "VectorList" | "LaneList" => "Vector",
        "Tile" | "TileSlice" | "TileList" | "ZaVectors" | "LookupTable" | "TablePart" => "Matrix",
        "Mem" | "VectorMem" => "Address",
        "Imm" | "ShiftedImm" => "Integer",
        "f64" => "Float",
        "Nzcv" => "Flags",
        "Pattern" => "Pattern",
        "Destination" => "Destination",
        "Cond" => "Condition",
        "Name" => "Keyword",
        "SysReg" => "SystemRegister",
        "Cr" => "Control",
        "ZLaneList" => "Scalable",
        "PredicateElement" => "Predicate",
        name if name.ends_with("<bank::Z>") => "Scalable",
        name if name.contains("<bank::P") => "Predicate",
        name => bail!("arm64-parse has no syntax for an operand of type `{name}`"),
    })
}

fn keywords(table: &Table) -> String {
    let sets = table.enums.values().flat_map(|one| one.sets.values());
    let sorted: BTreeSet<(String, &str)> = sets
        .flatten()
        .map(|(keyword, _)| (keyword.to_lowercase(), keyword.as_str()))
        .collect();
    let lines: String = sorted
        .iter()
        .map(|(_, keyword)| format!("    {keyword:?},\n"))
        .collect();
    format!("/// Sorted as if in lower case.\npub static KEYWORDS: &[&str] = &[\n{lines}];\n")
}
