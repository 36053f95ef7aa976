//! A user may import the prelude beside all of any enum or module of ours.
//!
//! The compiler complains of two globs that give one name two meanings only where the name is used,
//! or where both are exported. So this exports each pair from a module, and reads the warnings.

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use common::{diagnostics, line_of, root};

const CRATES: [&str; 12] = [
    "arm64-bits",
    "arm64-cpu",
    "arm64-asm",
    "arm64-masm",
    "arm64-regalloc",
    "arm64-link",
    "arm64-object",
    "arm64-jit",
    "arm64-disasm",
    "arm64-move",
    "arm64-parse",
    "arm64-sim",
];

/// The names that are given twice, as the README of `arm64-asm` says. Add none: each is a published
/// name that only a break could change.
const KNOWN: [(&str, &str); 13] = [
    // A variant that is named for the type that it holds.
    ("arm64_asm::operand::Destination", "Absolute Label Relative"),
    (
        "arm64_asm::operand::Operand",
        "Cond Cr FpReg Mem Nzcv Pattern Reg SysReg Tile TileList",
    ),
    ("arm64_asm::RelocationTarget", "Absolute"),
    ("arm64_masm::Callee", "Absolute Label"),
    ("arm64_masm::Value", "Label"),
    ("arm64_masm::runtime::Address", "Absolute"),
    // Arm's name for an instruction, its feature or its group, and also for its keywords.
    ("arm64_asm::instructions", "SmeState"),
    ("arm64_cpu::Feature", "Bti"),
    (
        "arm64_disasm::Mnemonic",
        "At Brb Bti Dc Gic Gicr Gsb Ic Mlbi Plbi Tlbi",
    ),
    // The same word for another thing.
    ("arm64_asm::Patch", "Target"),
    ("arm64_masm::runtime::Word", "At"),
    ("arm64_parse::Placement", "At"),
    ("arm64_sim::Register", "Nzcv"),
];

/// Compiles `source` with all the crates, and with the names that cargo features add.
fn compile(source: &str) -> Vec<serde_json::Value> {
    let crates = CRATES.map(|name| match name {
        "arm64-masm" => "arm64-masm/sme",
        "arm64-asm" => "arm64-asm/serde",
        "arm64-sim" => "arm64-sim/traps",
        _ => name,
    });
    diagnostics("globs", source, &crates)
}

/// The names that follow `keywords` at the start of a line, in any Rust file under `path`.
fn declared(path: &Path, keywords: &str) -> BTreeSet<String> {
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries
            .flat_map(|entry| declared(&entry.unwrap().path(), keywords))
            .collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines()
        .filter_map(|line| line.trim_start().strip_prefix(keywords))
        .filter_map(|rest| rest.split([' ', ';', '<']).next())
        .filter(|name| !name.starts_with('$'))
        .map(str::to_owned)
        .collect()
}

/// Those of `paths` that are modules or enums to a user.
fn public(paths: Vec<String>) -> Vec<String> {
    let import = |path| format!("const _: () = {{ use {path}::*; }};\n");
    let source = String::from_iter(paths.iter().map(import));
    let refused: BTreeSet<usize> = compile(&source)
        .iter()
        .filter(|message| message["level"] == "error")
        .flat_map(|message| message["spans"].as_array().unwrap())
        .map(|span| span["line_start"].as_u64().unwrap() as usize)
        .collect();
    let numbered = (1..).zip(paths);
    numbered
        .filter_map(|(line, path)| (!refused.contains(&line)).then_some(path))
        .collect()
}

/// The path of every module and enum that users are meant to see.
fn modules_and_enums() -> Vec<String> {
    let children = |parents: &[String], keywords| {
        let mut paths = Vec::new();
        for name in CRATES {
            let names = declared(&root().join("crates").join(name).join("src"), keywords);
            let is_inside = |parent: &&String| parent.starts_with(&name.replace('-', "_"));
            for parent in parents.iter().filter(is_inside) {
                let visible = names.iter().filter(|&name| name != "internal");
                paths.extend(visible.map(|name| format!("{parent}::{name}")));
            }
        }
        public(paths)
    };
    let mut level = Vec::from(CRATES.map(|name| name.replace('-', "_")));
    let mut modules = Vec::new();
    while !level.is_empty() {
        level.retain(|path| !path.ends_with("::prelude"));
        modules.extend(level.clone());
        level = children(&level, "pub mod ");
    }
    [children(&modules, "pub enum "), modules].concat()
}

#[test]
fn no_glob_collides_with_the_prelude() {
    let globs = modules_and_enums();
    for sample in [
        "arm64_asm::operand::Arrangement",
        "arm64_asm::operand::names::Bti",
        "arm64_masm::runtime",
        "arm64_sim::Check",
    ] {
        assert!(globs.contains(&sample.to_owned()), "{sample} is missed");
    }
    let pair = |(number, glob)| {
        format!("pub mod m{number} {{ pub use arm64_masm::prelude::*; pub use {glob}::*; }}\n")
    };
    let source = String::from_iter(globs.iter().enumerate().map(pair));

    let mut found = BTreeSet::new();
    for message in compile(&source) {
        assert_ne!(message["level"], "error", "{}", message["rendered"]);
        if message["code"]["code"] == "ambiguous_glob_reexports" {
            // "the name `B8` in the value namespace is ..."
            let label = message["spans"][0]["label"].as_str().unwrap();
            let name = label.split('`').nth(1).unwrap();
            found.insert(format!("{}::{name}", globs[line_of(&message).unwrap() - 1]));
        }
    }
    let known = KNOWN
        .iter()
        .flat_map(|(glob, names)| names.split(' ').map(move |name| format!("{glob}::{name}")));
    assert_eq!(found, known.collect());
}
