//! Follows the tutorial as its reader does. The sentence before a block says what to do with it.

use std::collections::BTreeMap;
use std::ops::Range;

pub const MAIN: &str = "src/main.rs";

/// The reader's project, at a block that runs it.
#[derive(Clone, Default)]
pub struct Step {
    pub files: BTreeMap<String, String>,
    /// The lines under `[dependencies]`, by crate.
    pub dependencies: BTreeMap<String, String>,
    /// Where the commands and their output are in the page.
    pub session: Range<usize>,
}

pub fn steps(page: &str) -> Vec<Step> {
    let (mut project, mut steps) = (Step::default(), Vec::new());
    let mut position = 0;
    while let Some((prose, rest)) = page[position..].split_once("```") {
        let (language, rest) = rest.split_once('\n').unwrap();
        let (block, rest) = rest.split_once("```").expect("a block has no end");
        position = page.len() - rest.len();
        match language {
            "console" => {
                let end = position - "```".len();
                project.session = end - block.len()..end;
                steps.push(project.clone());
            }
            "toml" => project.dependencies.extend(block.lines().map(|line| {
                let (name, _) = line.split_once(' ').unwrap();
                (name.to_owned(), line.to_owned())
            })),
            "sh" => assert_eq!(block, "cargo new toy\ncd toy\n"),
            _ => project.paste(prose, block),
        }
    }
    steps
}

impl Step {
    fn paste(&mut self, prose: &str, block: &str) {
        let words = Vec::from_iter(
            prose
                .split_whitespace()
                .map(|it| it.trim_matches(['`', ':'])),
        );
        let (file, text) = match words[..] {
            [.., "Save", _, "as", file] => (file, block.to_owned()),
            [.., "Add"] => (MAIN, format!("{}\n{block}", self.files[MAIN])),
            [.., "Replace", name] => (MAIN, replace_function(&self.files[MAIN], name, block)),
            _ => panic!("the text does not say where this block goes:\n{block}"),
        };
        self.files.insert(file.to_owned(), text);
    }
}

/// A function reaches from the empty line before it to the first brace that is not indented.
fn replace_function(source: &str, name: &str, new: &str) -> String {
    let found = source.find(&format!("\nfn {name}("));
    let header = found.unwrap_or_else(|| panic!("there is no function {name} to replace"));
    let (before, _) = source[..=header].rsplit_once("\n\n").unwrap();
    let (_, after) = source[header..].split_once("\n}\n").unwrap();
    format!("{before}\n\n{new}{after}")
}
