//! The generated part of `arm64-disasm`: the mnemonics, their forms, and a tree for each page.
//!
//! A page is the words that share their top seven bits. Pages refer to nothing of each other's, so
//! a new row changes few files.

mod candidates;
mod choice;
mod direct;
mod recipe;
mod tree;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use candidates::Candidate;

use super::Output;
use crate::isa::{Role, Table, camel_case};

const FOLDER: &str = "crates/arm64-disasm/src/generated";

/// The lowest bit of a word that is part of its page's number.
const PAGE_SHIFT: u32 = 25;

/// What an `Instruction` has room for.
const MAX_OPERANDS: usize = 6;

pub fn generate(table: &Table, output: &mut Output) -> Result<()> {
    for form in &table.forms {
        ensure!(
            form.kinds.len() <= MAX_OPERANDS,
            "`{}` has more than {MAX_OPERANDS} operands",
            form.name
        );
    }
    let candidates = candidates::in_order(table);
    let mut files: BTreeMap<String, String> = BTreeMap::new();
    let mut pages = String::new();
    for number in 0..1 << (32 - PAGE_SHIFT) {
        let (mask, bits) = (!0 << PAGE_SHIFT, number << PAGE_SHIFT);
        let rows = candidates::within(&candidates, mask, bits);
        if rows.is_empty() {
            pages += "    &Page::EMPTY,\n";
            continue;
        }
        let (file, name) = (file_of(bits), format!("PAGE_{:02X}", bits >> 24));
        let tree = tree::build(&rows, mask).with_context(|| name.clone())?;
        pages += &format!("    &{file}::{name},\n");
        // With the tree on one line, git cannot merge two changes of a page into a wrong one.
        *files.entry(file).or_default() += &format!(
            "\npub static {name}: Page = Page {{ tree: &{tree:?}, rows: &[\n{}] }};\n",
            rows.iter()
                .map(|one| format!("    {},\n", row(one)))
                .collect::<String>()
        );
    }
    for (file, text) in &files {
        output.add(
            &format!("{FOLDER}/{file}.rs"),
            &format!("use super::*;\n{text}"),
        );
    }
    let modules: String = files.keys().map(|file| format!("mod {file};\n")).collect();
    let index = format!(
        "pub mod direct;
pub mod forms;
pub mod mnemonic;
{modules}
use arm64_asm::internal::forms::*;
use mnemonic::Mnemonic as M;

use crate::table::{{Page, alias, plain}};

pub static PAGES: [&Page; 128] = [\n{pages}];\n"
    );
    output.add(&format!("{FOLDER}/mod.rs"), &index);
    output.add(
        &format!("{FOLDER}/direct.rs"),
        &direct::generate(table, &candidates)?,
    );
    let printed = printed_mnemonics(table);
    output.add(&format!("{FOLDER}/mnemonic.rs"), &mnemonics(&printed));
    output.add(&format!("{FOLDER}/forms.rs"), &forms(table, &printed));
    Ok(())
}

/// The file of a word's page: the architecture's top-level class, split further where it is large.
fn file_of(word: u32) -> String {
    let top = word >> 24;
    match word >> PAGE_SHIFT & 0b1111 {
        0b0000 if top < 0x80 => "reserved".to_owned(),
        0b0000 => format!("sme_{top:02x}"),
        0b0001..=0b0011 => format!("sve_{top:02x}"),
        0b1000 | 0b1001 => "immediate".to_owned(),
        0b1010 | 0b1011 => "control".to_owned(),
        0b0101 | 0b1101 => "register".to_owned(),
        0b0111 => "vector".to_owned(),
        0b1111 => "scalar".to_owned(),
        0b0110 | 0b1110 => "vector_memory".to_owned(),
        _ => "memory".to_owned(),
    }
}

fn row(candidate: &Candidate<'_>) -> String {
    let Candidate {
        form,
        index,
        mask,
        bits,
    } = candidate;
    let role = match candidate.is_alias() {
        true => "alias",
        false => "plain",
    };
    let spacing = match candidate.encoding().is_spaced {
        true => ".spaced()",
        false => "",
    };
    format!(
        "{role}({mask:#010x}, {bits:#010x}, M::{}, &{}, {index}){spacing}",
        camel_case(&form.mnemonic),
        form.name.to_uppercase()
    )
}

/// The mnemonics that some word is decoded as.
fn printed_mnemonics(table: &Table) -> BTreeSet<&str> {
    let is_printed = |form: &&crate::isa::Form| {
        form.encodings
            .iter()
            .any(|encoding| encoding.role != Role::Sibling)
    };
    let forms = table.forms.iter().filter(is_printed);
    forms.map(|form| form.mnemonic.as_str()).collect()
}

fn forms(table: &Table, names: &BTreeSet<&str>) -> String {
    let mut forms: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for form in &table.forms {
        let reference = format!("&{}", form.name.to_uppercase());
        forms.entry(&form.mnemonic).or_default().push(reference);
    }
    let lines: String = names
        .iter()
        .map(|name| format!("    &[{}],\n", forms[name].join(", ")))
        .collect();
    format!(
        "use arm64_asm::internal::Form;
use arm64_asm::internal::forms::*;

/// The forms of each mnemonic, in the order of `Mnemonic`.
pub static FORMS: &[&[&Form]] = &[\n{lines}];\n"
    )
}

fn mnemonics(names: &BTreeSet<&str>) -> String {
    let lines: String = names
        .iter()
        .map(|name| format!("    {} {name:?}\n", camel_case(name)))
        .collect();
    format!("crate::mnemonic::mnemonics! {{\n{lines}}}\n")
}
