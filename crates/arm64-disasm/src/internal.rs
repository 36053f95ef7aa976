//! What the tests need of this crate's insides. Any release may change it, so a published crate
//! that used it would have to pin this one exactly.

use arm64_asm::internal::{Encoding, Form};

use crate::decode::{Spelling, search};
use crate::generated::PAGES;
use crate::{Instruction, Undefined};

/// The form that the instruction was decoded as.
#[inline]
pub fn form(instruction: &Instruction) -> &'static Form {
    instruction.row.form
}

/// The encoding of that form.
#[inline]
pub fn encoding(instruction: &Instruction) -> &'static Encoding {
    instruction.row.encoding()
}

/// As [`decode`](crate::decode), by the trees alone.
pub fn decode_by_trees(word: u32) -> Result<Instruction, Undefined> {
    search(word, Spelling::Preferred)
}

/// As [`decode_without_aliases`](crate::decode_without_aliases), by the trees alone.
pub fn decode_without_aliases_by_trees(word: u32) -> Result<Instruction, Undefined> {
    search(word, Spelling::Plain)
}

/// An encoding that the decoder tries for the words that have `bits` under `mask`.
#[derive(Clone, Copy, Debug)]
pub struct Candidate {
    /// Its form.
    pub form: &'static Form,
    /// The encoding.
    pub encoding: &'static Encoding,
    /// The bits that are compared.
    pub mask: u32,
    /// Their values.
    pub bits: u32,
}

/// Every candidate, some more than once.
pub fn candidates() -> impl Iterator<Item = Candidate> {
    PAGES.iter().flat_map(|page| page.rows).map(|row| {
        let (mask, bits) = row.pattern();
        Candidate {
            form: row.form,
            encoding: row.encoding(),
            mask,
            bits,
        }
    })
}
