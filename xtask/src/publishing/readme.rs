//! The examples and links of a crate's README.

/// The lines of the first fenced block in `language`.
fn first_block<'a>(readme: &'a str, language: &str) -> Option<Vec<&'a str>> {
    let mut lines = readme.lines();
    lines.find(|line| line.strip_prefix("```") == Some(language))?;
    Some(lines.take_while(|line| *line != "```").collect())
}

/// The first Rust example, if it is a whole program.
///
/// crates.io shows the lines that rustdoc hides, so it may have none.
pub fn first_program(readme: &str) -> Option<String> {
    let lines = first_block(readme, "rust")?;
    let has_main = lines.iter().any(|line| line.starts_with("fn main("));
    let hides = lines.iter().any(|line| line.trim_start().starts_with("# "));
    (has_main && !hides).then(|| lines.join("\n"))
}

/// The first console session, as a shell script and what that prints.
pub fn first_session(readme: &str) -> Option<(String, String)> {
    let (mut script, mut output) = (String::new(), String::new());
    for line in first_block(readme, "console")? {
        match line.strip_prefix("$ ") {
            Some(command) => script.extend([command, "\n"]),
            None => output.extend([line, "\n"]),
        }
    }
    Some((script, output))
}

/// Whether a link names a file, which neither crates.io nor docs.rs could show.
pub fn links_to_files(readme: &str) -> bool {
    let targets = readme.split("](").skip(1);
    targets
        .filter_map(|rest| rest.split(')').next())
        .any(|target| !target.contains("://") && target.contains(['/', '.']))
}

#[cfg(test)]
mod tests {
    use super::*;

    const README: &str = "# Title\n```console\n$ a\n1\n$ b\n2\n```\n\
                          ```rust\n#[inline]\nfn main() {}\n```\n```rust\nsecond\n```\n";

    #[test]
    fn the_first_example_of_each_kind_is_taken() {
        assert_eq!(first_program(README).unwrap(), "#[inline]\nfn main() {}");
        assert_eq!(
            first_session(README),
            Some(("a\nb\n".into(), "1\n2\n".into()))
        );
        assert_eq!(first_program("```text\nwords\n```"), None);
    }

    #[test]
    fn an_example_that_cannot_be_pasted_is_no_program() {
        for body in ["let x = 1;", "fn main() {\n    # hidden();\n}"] {
            assert_eq!(first_program(&format!("```rust\n{body}\n```")), None);
        }
    }

    #[test]
    fn only_links_to_files_are_noticed() {
        assert!(links_to_files("[a](#b) and [c](../../docs/c.md)"));
        assert!(!links_to_files(
            "[a](#b), [c](C::new) and [d](https://docs.rs/d)"
        ));
    }
}
