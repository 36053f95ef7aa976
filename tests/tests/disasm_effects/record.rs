//! The result of the last whole run, which `cargo xtask codegen` puts into docs/coverage.md.

/// Lines of `name: value`.
pub const RECORD: &str = include_str!("../../data/effects-run.txt");

pub const STALE: &str = "the record is stale: run `ARM64_EFFECTS_RECORD=1 cargo xtask cross-test \
    -p arm64-disasm --cpu max every_claim`, and then `cargo xtask codegen`";

pub fn field(name: &str) -> &'static str {
    let value = |line: &'static str| line.strip_prefix(name)?.strip_prefix(": ");
    let found = RECORD.lines().find_map(value);
    found.unwrap_or_else(|| panic!("no `{name}`: {STALE}"))
}
