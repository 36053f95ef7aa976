//! From a pattern to a deterministic automaton over bytes.

use std::error::Error;

use anyhow::{Result, anyhow};
use regex_automata::dfa::{StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::syntax;

pub type Dfa = dense::DFA<Vec<u32>>;

/// A DFA can be exponentially larger than its pattern, so each stage has this much memory.
const MEMORY_LIMIT: usize = 16 << 20;

pub fn build(pattern: &[u8]) -> Result<Dfa> {
    // As in grep, each line is a pattern of its own, and each byte a character.
    let escaped = |&byte: &u8| match byte.is_ascii() {
        true => char::from(byte).to_string(),
        false => format!(r"\x{byte:02x}"),
    };
    let lines = pattern.split(|&byte| byte == b'\n');
    let patterns: Vec<String> = lines
        .map(|line| line.iter().map(escaped).collect())
        .collect();

    let limit = Some(MEMORY_LIMIT);
    let config = dense::Config::new().start_kind(StartKind::Unanchored);
    dense::Builder::new()
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .thompson(thompson::Config::new().utf8(false).nfa_size_limit(limit))
        .configure(config.dfa_size_limit(limit).determinize_size_limit(limit))
        .build_many(&patterns)
        .map_err(|error| match is_too_large(&error) {
            true => anyhow!(
                "the pattern is too large: its automaton needs over {} MiB",
                MEMORY_LIMIT >> 20
            ),
            false => anyhow!(error).context("bad pattern"),
        })
}

/// The DFA's error knows of its own limits, but not of the NFA's.
fn is_too_large(error: &dense::BuildError) -> bool {
    let nfa = error.source().and_then(|cause| cause.downcast_ref());
    error.is_size_limit_exceeded() || nfa.and_then(thompson::BuildError::size_limit).is_some()
}
