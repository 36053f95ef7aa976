//! The recorded answers: a file for each file of the table, and in it a line for each form.

use std::path::{Path, PathBuf};

use arm64_asm::internal::Form;

use crate::Sample;
use crate::digest::Digest;

/// The folder of the records.
pub fn records_folder() -> PathBuf {
    // Cargo does not rebuild a checkout that was moved, so its word at run time comes first.
    let package = std::env::var_os("CARGO_MANIFEST_DIR");
    Path::new(
        package
            .as_deref()
            .unwrap_or(env!("CARGO_MANIFEST_DIR").as_ref()),
    )
    .join("recorded")
}

/// The record of a file of the table, which is named as in `forms::GROUPS`.
pub fn record_path(group: &str) -> PathBuf {
    records_folder().join(format!("{group}.txt"))
}

/// An assembler's answers to the samples of one form.
#[derive(Debug)]
pub struct Tally {
    /// The first sample, which stands for the form.
    example: Option<String>,
    accepted: usize,
    refused: usize,
    digest: Digest,
}

impl Tally {
    /// No answers yet. The features that the form needs count too, as they are checked with them.
    pub fn new(form: &Form) -> Self {
        let mut digest = Digest::default();
        for encoding in form.encodings {
            digest.add(format!("{};", encoding.needs).as_bytes());
        }
        Self {
            example: None,
            accepted: 0,
            refused: 0,
            digest,
        }
    }

    /// Adds the word for `sample`, or a refusal.
    pub fn add(&mut self, sample: &Sample, word: Option<u32>) {
        self.example.get_or_insert_with(|| sample.text.clone());
        self.digest.add(sample.text.as_bytes());
        match word {
            Some(word) => {
                self.accepted += 1;
                self.digest.add(&word.to_le_bytes());
            }
            None => self.refused += 1,
        }
        self.digest.add(b"\n");
    }

    /// The record's line for the form.
    pub fn line(&self) -> String {
        let Self {
            example,
            accepted,
            refused,
            digest: Digest(digest),
        } = self;
        format!(
            "{digest:016x} {accepted:4} {refused:4}  {}",
            example.as_deref().unwrap_or_default()
        )
    }
}
