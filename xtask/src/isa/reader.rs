//! Reading the table's files, line by line.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::row::Forms;
use super::variables::Variables;
use super::{Enum, Group, Needs, SystemRegister, Table, first_word, system_registers};

/// What any file may declare for all of them.
#[derive(Default)]
pub struct Declarations {
    pub codecs: BTreeMap<String, Codec>,
    /// The notes that each `effect` line stands for.
    pub effects: BTreeMap<String, String>,
    pub enums: BTreeMap<String, Enum>,
    pub system_registers: Vec<SystemRegister>,
}

pub struct Codec {
    pub kind: String,
    pub doc: String,
    /// What its line says of the registers that it names.
    pub registers: String,
}

/// What holds from a line to the end of its file.
#[derive(Default)]
pub struct FileState {
    pub group: Option<usize>,
    pub variables: Variables,
    pub needs: Needs,
    /// The notes of the last `effects` line.
    pub effects: String,
}

/// Reads the table. The error lists every bad line.
pub fn load() -> Result<Table> {
    let root = crate::workspace_root().join("crates/arm64-asm/isa");
    let read = |extension: &str| -> Result<Vec<(PathBuf, String)>> {
        let mut files = Vec::new();
        for path in table_files(&root, extension)? {
            let text = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
            files.push((path.strip_prefix(&root)?.to_owned(), text));
        }
        Ok(files)
    };
    let files = read("isa")?;

    let mut errors = Vec::new();
    let mut declarations = Declarations::default();
    for (path, text) in &files {
        each_line(path, text, &mut errors, |line| declarations.read(line));
    }
    for (path, text) in &read("regs")? {
        let mut needs = Needs::default();
        each_line(path, text, &mut errors, |line| match first_word(line) {
            ("needs", text) => Needs::parse(text).map(|parsed| needs = parsed),
            _ => system_registers::add(line, &needs, &mut declarations.system_registers),
        });
    }
    let (mut table, mut forms) = (Table::default(), Forms::default());
    for (path, text) in &files {
        let mut file = FileState::default();
        each_line(path, text, &mut errors, |line| match first_word(line) {
            ("codec" | "effect" | "enum" | "names", _) => Ok(()),
            ("effects", notes) => {
                file.effects = if notes == "none" { "" } else { notes }.to_owned();
                Ok(())
            }
            ("size", rest) => file.variables.define(rest),
            ("needs", rest) => Needs::parse(rest).map(|needs| file.needs = needs),
            ("group", rest) => {
                ensure!(
                    file.group.replace(table.groups.len()).is_none(),
                    "a file has one group"
                );
                table.add_group(path, rest)
            }
            (word, doc) if word.ends_with(':') => {
                let mnemonic = word.trim_end_matches(':');
                for binding in file.variables.bindings(mnemonic)? {
                    table
                        .docs
                        .entry(binding.mnemonic(mnemonic))
                        .or_insert_with(|| binding.doc(doc));
                }
                Ok(())
            }
            _ => forms.add_row(line, &file, &declarations),
        });
    }
    ensure!(
        errors.is_empty(),
        "the table has errors:\n{}",
        errors.join("\n")
    );
    Ok(Table {
        forms: forms.list,
        effects: forms.effects,
        enums: declarations.enums,
        system_registers: declarations.system_registers,
        ..table
    })
}

fn table_files(folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(table_files(&path, extension)?);
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

fn each_line(
    path: &Path,
    text: &str,
    errors: &mut Vec<String>,
    mut read: impl FnMut(&str) -> Result<()>,
) {
    for (line, number) in text.lines().zip(1..) {
        // In an operand, no space follows the `#`.
        let line = line.split(" # ").next().unwrap_or(line).trim();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        if let Err(error) = read(line) {
            errors.push(format!("{}:{number}: {error:#}", path.display()));
        }
    }
}

impl Declarations {
    fn read(&mut self, line: &str) -> Result<()> {
        let (directive, rest) = first_word(line);
        let (name, rest) = first_word(rest);
        match directive {
            "codec" => {
                let (rest, registers) = rest.split_once(" | ").unwrap_or((rest, ""));
                let (kind, doc) = first_word(rest);
                let codec = Codec {
                    kind: kind.to_owned(),
                    doc: doc.to_owned(),
                    registers: registers.to_owned(),
                };
                ensure!(
                    self.codecs.insert(name.to_owned(), codec).is_none(),
                    "`{name}` is declared twice"
                );
            }
            "effect" => ensure!(
                (self.effects.insert(name.to_owned(), rest.to_owned())).is_none(),
                "`{name}` is declared twice"
            ),
            "enum" => self.enums.entry(name.to_owned()).or_default().doc = rest.to_owned(),
            "names" => {
                let (name, set) = name.split_once('.').unwrap_or((name, ""));
                let set = self
                    .enums
                    .entry(name.to_owned())
                    .or_default()
                    .sets
                    .entry(set.to_owned());
                let set = set.or_default();
                for pair in rest.split_whitespace() {
                    let Some((keyword, bits)) = pair.split_once('=') else {
                        bail!("expected `keyword=bits`, not `{pair}`");
                    };
                    set.push((
                        keyword.to_owned(),
                        u32::from_str_radix(&bits.replace('_', ""), 2)?,
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Table {
    fn add_group(&mut self, path: &Path, text: &str) -> Result<()> {
        let (name, doc) = first_word(text);
        let path = path.with_extension("");
        let parts = path.iter().map(|part| part.to_string_lossy());
        let parts: Vec<String> = parts.map(|part| part.replace('-', "_")).collect();
        // The folder's number only orders the files.
        let module = parts
            .join("_")
            .trim_start_matches(|c: char| !c.is_alphabetic())
            .to_owned();
        let cargo_feature = ["sve", "sme"]
            .into_iter()
            .find(|feature| parts[0].ends_with(feature));
        let is_new = self.groups.iter().all(|group| group.name != name);
        self.groups.push(Group {
            name: name.to_owned(),
            doc: doc.to_owned(),
            module,
            cargo_feature,
        });
        ensure!(is_new, "another group is called `{name}`");
        ensure!(!doc.is_empty(), "the group has no doc");
        Ok(())
    }
}
